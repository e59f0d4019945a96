"""The shipped machines stay readable: a long choice is written as `cases`."""

import ast

import pytest

from statemachine.definition.listener import Listener, listener
from statemachine.definition.loader import load_file
from tests.support import ROOT

SHIPPED = [*(ROOT / "definitions").glob("*.yaml"), ROOT / "definitions/starter/starter.yaml"]


class Expressions(Listener):
    def __init__(self):
        self.found = set()

    def reads(self, source, syntax, term, scope):
        self.found.add(source)


def nests_conditionals(source):
    conditionals = [node for node in ast.walk(source.tree) if isinstance(node, ast.IfExp)]
    return any(o is not c and o in conditionals for c in conditionals for o in ast.walk(c))


def lines(source):
    span = source.node.spelling.span()
    return span.end.line - span.start.line + 1


@pytest.mark.parametrize("path", sorted(SHIPPED), ids=lambda path: path.stem)
def test_no_expression_nests_conditionals_or_runs_past_three_lines(path):
    token = listener.set(expressions := Expressions())
    try:
        load_file(path)
    finally:
        listener.reset(token)
    assert expressions.found
    assert [item.text for item in expressions.found if nests_conditionals(item)] == []
    assert [item.text for item in expressions.found if lines(item) > 3] == []
