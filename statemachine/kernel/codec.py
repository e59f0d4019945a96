"""An agent's state as data for JSON, with absolute deadlines, and back.

This is part of the store format. Variables, history records and causes are listed in the order in
which the definition declares them. Restoring runs no actions and emits nothing.
"""

from collections.abc import Sequence
from typing import Any

from statemachine.kernel.members import LargeSet
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel


def dump_state(state: AgentState) -> Sequence[Any]:
    kernel, values = Kernel.of(state), state.values
    for slot in kernel.timers.set_slots:
        if type(values[slot]) is LargeSet:
            values = [*values[:slot], dict(values[slot].items()), *values[slot + 1 :]]
    for slot in kernel.timers.marked_sets:
        if values[slot]:
            # JSON's keys are text, which would turn a nameless member into a named one.
            values = [*values[:slot], list(values[slot].items()), *values[slot + 1 :]]
    history = [*map(kernel.tree.paths, state.history)] if any(state.history) else ()
    return (
        state.configuration.leaves, values, history, state.pending, state.causes,
        state.now, state.seq, state.view, state.last_snapshot,
    )  # fmt: skip


def restore_state(kernel: Kernel, data: Sequence[Any]) -> AgentState:
    """The inverse of `dump_state`, for the same definition."""
    leaves, values, history, pending, causes, now, seq, view, last_snapshot = data
    nodes, state = kernel.tree.nodes, kernel.blank(now)
    for path in leaves:
        state.active |= nodes[path].above
    state.configuration = kernel.planner.configuration(state.active)
    state.values = [
        {member: tuple(rest) for member, rest in dict(value).items()}
        if variable.type.kind == "set"
        else value
        for variable, value in zip(kernel.definition.variables.values(), values, strict=True)
    ]
    state.history = (
        tuple(sum(nodes[path].bit for path in record) for record in history) or state.history
    )
    state.pending, state.causes = tuple(pending), tuple(causes)
    state.seq, state.view, state.last_snapshot = seq, view, last_snapshot
    state.deadline = kernel.timers.earliest(state)
    return state
