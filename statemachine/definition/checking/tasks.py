"""The `tasks` section. The `invoke` entries that start a task are checked in `cooperation`."""

import re
from collections.abc import Mapping

from statemachine.definition.checking.declarations import Declarations
from statemachine.definition.checking.report import Report
from statemachine.definition.datatypes import DURATION, INT, Type
from statemachine.definition.expressions import operators
from statemachine.definition.expressions.terms import FAULTY, check_duration, check_expression
from statemachine.definition.listener import listener
from statemachine.definition.model import Task, Term
from statemachine.definition.ops import OF_AGENT, Op
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.shape import TaskShape
from statemachine.errors import quoted

_NAME = re.compile(r"\w[\w-]{0,63}")


def check_tasks(
    written: Mapping[str, TaskShape | None], node: Node, declared: Declarations, report: Report
) -> dict[str, Task]:
    return {
        name: _task(name, shape or TaskShape(), node[name], declared, report)
        for name, shape in written.items()
    }


def _task(name: str, shape: TaskShape, node: Node, declared: Declarations, report: Report) -> Task:
    def setting(key: str, wanted: Type) -> Term:
        with report.at(node[key]):
            term = _fixed(getattr(shape, key), node[key], declared, wanted)
            if term.op == Op.CONST and term.value <= 0 and key != "backoff":
                raise ValueError(f"'{key}' must be more than 0")
            return term
        return FAULTY

    if not _NAME.fullmatch(name):
        report.add(node.heading, f"{quoted(name)} cannot name a task; use letters, digits, _ and -")
    elif name in declared.functions:
        report.add(node.heading, f"the name '{name}' is already a function")
    task = Task(
        name,
        declared.fields(shape.args, node["args"]),
        None if shape.returns is None else declared.named_type(shape.returns, node["returns"]),
        None if shape.timeout is None else setting("timeout", DURATION),
        setting("attempts", INT),
        setting("backoff", DURATION),
        shape.description,
    )
    listener.get().declares("task", name, node, task)
    return task


def _fixed(text: str, node: Node, declared: Declarations, wanted: Type) -> Term:
    """A value that is the same for every agent."""
    check = check_duration if wanted == DURATION else check_expression
    term = operators.expect(check(text, declared.scope, node), wanted)
    for part in term.walk():
        if part.op in OF_AGENT or part.op == Op.CALL:
            raise ValueError(f"a task's settings read only parameters, not {quoted(part.text)}")
    return term
