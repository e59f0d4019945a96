"""A definition's states as linked nodes. A set of states is an int with one bit for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from statemachine.definition.model import ROOT, Definition, State

_REMEMBERED_SETS = 1_000


@dataclass(eq=False)
class StateNode:
    state: State
    bit: int
    parent: "StateNode | None" = field(repr=False)
    # 0 for the main states, then one for each overlay.
    layer: int
    # History states are left out.
    children: "list[StateNode]" = field(default_factory=list, repr=False)
    # The bits of its descendants, and of itself with its ancestors.
    below: int = 0
    above: int = 0

    @property
    def is_parallel(self) -> bool:
        return self.state.kind == "parallel"

    def lineage(self) -> "Iterator[StateNode]":
        node: StateNode | None = self
        while node:
            yield node
            node = node.parent


class Tree:
    """Bits are in file order, which is the order of entry."""

    def __init__(self, definition: Definition) -> None:
        self.nodes: dict[str, StateNode] = {}
        self.overlays: list[StateNode] = []
        for index, state in enumerate(definition.states.values()):
            self._add(state, 1 << index)
        self.root = self.nodes[ROOT]
        self._in_order = list(self.nodes.values())
        histories = [node for node in self._in_order if node.state.is_history]
        self.history_slots = {node: slot for slot, node in enumerate(histories)}
        # A store asks for each history record's paths with every write.
        self.paths = lru_cache(_REMEMBERED_SETS)(self._paths)
        # The planner asks several times about each new configuration.
        self.leaves = lru_cache(4)(self._leaves)

    def each(self, states: int) -> list[StateNode]:
        """The nodes of a set, in file order."""
        nodes = []
        while states:
            lowest = states & -states
            nodes.append(self._in_order[lowest.bit_length() - 1])
            states ^= lowest
        return nodes

    def last(self, states: int) -> StateNode:
        """The node of a set that comes last in the file. Of one lineage, that is the innermost."""
        return self._in_order[states.bit_length() - 1]

    def _paths(self, states: int) -> tuple[str, ...]:
        return tuple(node.state.path for node in self.each(states))

    def _leaves(self, active: int) -> Sequence[StateNode]:
        return [node for node in self.each(active) if not node.below & active]

    def first_leaf(self, active: int) -> StateNode:
        """The same as `leaves(active)[0]`, without visiting the others."""
        while True:
            node = self._in_order[(active & -active).bit_length() - 1]
            if not (active := active & node.below):
                return node

    def _add(self, state: State, bit: int) -> None:
        parent = None if state.parent is None else self.nodes[state.parent]
        node = self.nodes[state.path] = StateNode(state, bit, parent, parent.layer if parent else 0)
        node.above = bit | (parent.above if parent else 0)
        if state.kind == "overlay":
            self.overlays.append(node)
            node.layer = len(self.overlays)
        if parent:
            if not state.is_history:
                parent.children.append(node)
            for ancestor in parent.lineage():
                ancestor.below |= bit
