"""The condition of a way out, put together from the guards that were passed on it."""

from collections.abc import Iterator
from typing import TypeVar

from statemachine.definition.model import Term, Transition
from statemachine.simulation.findings import BENEATH
from statemachine.simulation.wording import all_of

_Item = TypeVar("_Item")
_MOST_ALTERNATIVES = 2


def tests_passed(path: list[Transition], target: str) -> list[Term]:
    """The guards on a path. That of a closing overlay counts only if closing is the way out."""
    moves = (move for move in path if move.kind != "close" or target == BENEATH)
    return [test for move in moves if move.when for test in _conjuncts(move.when)]


def in_all(lists: list[list[_Item]]) -> list[_Item]:
    return [item for item in dict.fromkeys(lists[0]) if all(item in other for other in lists)]


def condition(passed: list[list[Term]], known: list[Term]) -> str:
    """The tests that every path passed, less the `known` ones. If none, a few alternatives."""
    cases = [[test for test in dict.fromkeys(tests) if test not in known] for tests in passed]
    if common := in_all(cases):
        return all_of(common)
    plainest = (case for case in cases if not any(set(other) < set(case) for other in cases))
    texts = dict.fromkeys(map(all_of, plainest))
    return ", or ".join(texts) if len(texts) <= _MOST_ALTERNATIVES else ""


def _conjuncts(test: Term) -> Iterator[Term]:
    if test.op == "and":
        for part in test.args:
            yield from _conjuncts(part)
    else:
        yield test
