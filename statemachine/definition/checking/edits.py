"""The `renamed` and `removed` sections, which carry stored agents across an edit."""

from types import MappingProxyType

from statemachine.definition.checking.outline import Outline
from statemachine.definition.checking.report import Report
from statemachine.definition.listener import listener
from statemachine.definition.model import Edits
from statemachine.definition.names import unknown
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.shape import MachineShape, RemovedShape, RenamedShape
from statemachine.errors import quoted


def read_edits(shape: MachineShape, root: Node, outline: Outline, report: Report) -> Edits:
    renamed, removed = shape.renamed or RenamedShape(), shape.removed or RemovedShape()
    states: dict[str, str | None] = {}
    for section, written in (("renamed", renamed.states), ("removed", removed.states)):
        for old, new in written.items():
            with report.at(root[section]["states"][old]):
                path = states[old] = None if new is None else outline.find(new)
                if path:
                    listener.get().refers("state", path, root[section]["states"][old])
                if path and outline.drafts[path].is_history:
                    raise ValueError(
                        f"an agent cannot be moved to the history state {quoted(new)};"
                        " name an ordinary state"
                    )
    for old, name in renamed.vars.items():
        listener.get().refers("name", name, node := root["renamed"]["vars"][old])
        if name not in shape.vars:
            report.add(node.place, unknown("variable", name, shape.vars))
    variables = {**dict.fromkeys(removed.vars), **renamed.vars}
    return Edits(MappingProxyType(states), MappingProxyType(variables), frozenset(removed.states))
