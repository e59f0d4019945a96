"""An agent's state as plain JSON data, by name and with absolute deadlines, and back.

This is part of the store format. Restoring runs no actions and emits nothing.
"""

from typing import Any

from statemachine.kernel.state import NO_CAUSE, AgentState, Data, Move, Pending
from statemachine.kernel.step import Kernel


def dump_state(state: AgentState) -> Data:
    """Variables at their initial values, empty history and empty causes are left out."""
    kernel = state.configuration.kernel
    tree = kernel.tree
    variables = {}
    for variable, value in zip(kernel.definition.variables.values(), state.values, strict=True):
        if value != variable.default:
            is_set = variable.type.kind == "set"
            variables[variable.name] = (
                [[key, *rest] for key, rest in value.items()] if is_set else value
            )
    layers = (tree.root, *tree.overlays)
    return {
        "configuration": state.configuration.leaves,
        "vars": variables,
        "history": {
            node.state.path: [remembered.state.path for remembered in tree.each(record)]
            for node, record in zip(tree.history_slots, state.history, strict=True)
            if record
        },
        "pending": state.pending,
        "causes": {
            layer.state.path: cause
            for layer, cause in zip(layers, state.causes, strict=True)
            if cause != NO_CAUSE
        },
        "now": state.now,
        "seq": state.seq,
        "shown": state.shown,
        "latest": state.latest,
    }


def restore_state(kernel: Kernel, data: Data) -> AgentState:
    """The inverse of `dump_state`, for the same definition."""
    tree, state = kernel.tree, kernel.blank(data["now"])
    for path in data["configuration"]:
        state.active |= tree.nodes[path].above
    state.configuration = kernel.planner.configuration(state.active)
    for name, value in data["vars"].items():
        is_set = kernel.definition.variables[name].type.kind == "set"
        state.values[kernel.compiler.slots[name]] = _members(value) if is_set else value
    state.history = tuple(
        sum(tree.nodes[path].bit for path in data["history"].get(node.state.path, ()))
        for node in tree.history_slots
    )
    state.pending = tuple(Pending(*pending) for pending in data["pending"])
    state.causes = tuple(
        tuple(data["causes"].get(layer.state.path, NO_CAUSE))
        for layer in (tree.root, *tree.overlays)
    )
    at, previous, event, moves = data["latest"]
    state.latest = (at, previous, event, tuple(Move(*move) for move in moves))
    state.seq, state.shown = data["seq"], tuple(data["shown"])
    state.deadline = kernel.timers.earliest(state)
    return state


def _members(rows: list[list[Any]]) -> dict[Any, Any]:
    return {member: (deadline, note) for member, deadline, note in rows}
