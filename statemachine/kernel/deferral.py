"""The queue of an agent's deferred events, which it keeps in a variable."""

from typing import Any

from statemachine import limits
from statemachine.definition.model import DEFERRED, Definition, matches
from statemachine.errors import StepError
from statemachine.kernel.semantics.tree import StateNode, Tree
from statemachine.kernel.state import AgentState, Data, Pending

# The key of the pending event that stands for the first in the queue that is free to go.
RELEASE = " "


class Deferrals:
    def __init__(self, definition: Definition, tree: Tree) -> None:
        self._events = definition.events
        self._nodes = [node for node in tree.nodes.values() if node.state.defer]
        self.are_possible = bool(self._nodes)
        self._slot = list(definition.variables).index(DEFERRED) if self._nodes else None

    def holders(self, state: AgentState, event: str) -> list[StateNode]:
        """The active states that defer the event."""
        if (known := self._events.get(event)) and not known.can_wait:
            return []
        active = (node for node in self._nodes if node.bit & state.active)
        return [node for node in active if matches(node.state.defer, event)]

    def queue(self, state: AgentState) -> list[Any]:
        """Each entry is an event and its data, as a list, which is how a store gives it back."""
        return [] if self._slot is None else state.values[self._slot]

    def replace(self, state: AgentState, queue: list[Any]) -> None:
        if self._slot is not None:
            state.values[self._slot] = queue

    def keep(self, state: AgentState, event: str, data: Data) -> None:
        if len(queue := self.queue(state)) >= limits.DEFERRED:
            holder = self.holders(state, event)[0].state
            raise StepError(
                f"{event} was refused, since {limits.DEFERRED} deferred events already wait;"
                f" send it again when '{holder.name}' has been left",
                holder.place,
            )
        self.replace(state, [*queue, [event, data]])

    def call_next(self, state: AgentState) -> None:
        """Makes the first event that no state defers any more fall due, before any other."""
        state.pending = tuple(item for item in state.pending if item.key != RELEASE)
        if (index := self._first_free(state)) is not None:
            state.pending = (Pending(state.now, RELEASE, *self.queue(state)[index]), *state.pending)
            state.deadline = min(state.deadline, state.now)

    def drop_next(self, state: AgentState) -> None:
        index, queue = self._first_free(state), self.queue(state)
        self.replace(state, [item for place, item in enumerate(queue) if place != index])

    def _first_free(self, state: AgentState) -> int | None:
        names = [event for event, _ in self.queue(state)]
        free = (name for name in dict.fromkeys(names) if not self.holders(state, name))
        return next(map(names.index, free), None)
