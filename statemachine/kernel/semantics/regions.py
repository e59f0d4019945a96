"""Exits and entries, in order, as the `transitions` library makes them.

The library is right inside a plain hierarchy and wrong across parallel states, so the chart is cut
into regions at those and at the overlays. Each region is one `HierarchicalMachine`, which decides
which states are exited and entered, in what order, and the descent to initial states.
"""

from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from transitions.extensions.nesting import HierarchicalMachine, NestedState

from statemachine.kernel.semantics.tree import StateNode

# The library keeps an ancestor that source and target share, where SCXML exits all that is below
# the transition's domain. So a move is made in two halves, through this extra child of the domain.
_EMPTY = "empty"


@dataclass
class _Probe:
    """A throwaway model on which the library makes one move."""

    state: str
    passed: list[StateNode] = field(default_factory=list)


def _note(node: StateNode, event: Any) -> None:
    event.model.passed.append(node)


class Region:
    """The hierarchy from `top` down to atomic and parallel states, which are its `leaves`.

    A `domain` of None stands for what is around `top`. Not safe from threads.
    """

    def __init__(self, top: StateNode) -> None:
        self.states = self.leaves = 0
        self._names: dict[StateNode | None, str] = {None: ""}
        states: list[Any] = [_EMPTY, self._state(top, None)]
        self._machine = HierarchicalMachine(
            None, states, _EMPTY, auto_transitions=False, send_event=True
        )
        # One entry for each state and each of its ancestors at most, so these need no bound.
        self.exits, self.entries = cache(self._exits), cache(self._entries)

    def _state(self, node: StateNode, parent: StateNode | None) -> NestedState:
        self._names[node] = f"{self._names[parent]}{_name(node)}{NestedState.separator}"
        self.states |= node.bit
        note = partial(_note, node)
        state = NestedState(_name(node), on_enter=note, on_exit=note)
        if node.is_parallel or not node.children:
            self.leaves |= node.bit
            return state
        children = (self._state(child, node) for child in node.children)
        state.add_substates([NestedState(_EMPTY), *children])
        # The library knows only a child as initial state. It stops at a state that has another.
        targets = node.state.initial.targets if node.state.initial else ()
        state.initial = next(
            (_name(it) for it in node.children if targets == (it.state.path,)), None
        )
        return state

    def _exits(self, leaf: StateNode, domain: StateNode | None) -> list[StateNode]:
        """The states exited when `leaf` is active and everything below `domain` is left."""
        return self._move(self._names[leaf][:-1], self._names[domain] + _EMPTY)

    def _entries(self, domain: StateNode | None, target: StateNode) -> list[StateNode]:
        """The states entered from `domain` down to `target`, and on through initial states."""
        return self._move(self._names[domain] + _EMPTY, self._names[target][:-1])

    def _move(self, source: str, target: str) -> list[StateNode]:
        probe = _Probe(source)
        self._machine.to_state(probe, target)
        return probe.passed


def _name(node: StateNode) -> str:
    """The library splits names at `_`, which ours may hold, so it gets numbers."""
    return f"s{node.bit.bit_length()}"
