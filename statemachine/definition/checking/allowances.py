"""`allow`: the warnings that a designer has marked as deliberate."""

from collections.abc import Sequence

from statemachine.definition.checking.report import Report
from statemachine.definition.listener import listener
from statemachine.definition.names import unknown
from statemachine.definition.yaml.document import Node

WARNING_KINDS = (
    "unreachable", "dead_end", "shadowed", "overlap", "impossible", "cycle", "unused",
    "not_public", "no_effect", "hidden", "unhandled",
)  # fmt: skip


def read_allowances(written: Sequence[str], node: Node, report: Report) -> tuple[str, ...]:
    """Each is a kind of warning, alone or followed by the one name that it is allowed for."""
    allowances = tuple(" ".join(text.split()) for text in written)
    for index, text in enumerate(allowances):
        kind, _, name = text.partition(" ")
        listener.get().allows(kind, name, node[index])
        if kind not in WARNING_KINDS:
            report.add(node[index].place, unknown("kind of warning", kind, WARNING_KINDS))
    return allowances
