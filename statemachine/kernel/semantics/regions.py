"""Exits and entries, as the `transitions` library works them out.

The library is right inside a plain hierarchy and wrong across parallel states, so the chart is cut
into regions at those and at the overlays. Each region is one `HierarchicalMachine`.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from transitions.extensions.nesting import HierarchicalMachine

from statemachine.kernel.semantics.tree import StateNode, Tree

_OFF = "off"
_REMEMBERED_MOVES = 20_000


@dataclass
class _Probe:
    """A throwaway model on which the library makes one move."""

    state: str
    exited: int = 0
    entered: int = 0


def _note(side: str, bit: int, event: Any) -> None:
    setattr(event.model, side, getattr(event.model, side) | bit)


class Region:
    """A hierarchy whose leaves are atomic or parallel states. It is `off` when none is active."""

    def __init__(self, tops: list[StateNode]) -> None:
        self._names: dict[int, str] = {0: _OFF}
        self.states = 0
        self.leaves = 0
        self._states = [self._describe(top, "") for top in tops]

    def _describe(self, node: StateNode, prefix: str) -> dict[str, Any]:
        # The library splits names at `_`, which ours may hold, so it gets numbers.
        name = f"s{node.bit.bit_length()}"
        children = [] if node.is_parallel else node.children
        self.states |= node.bit
        if not children:
            self.leaves |= node.bit
            self._names[node.bit] = prefix + name
        return {
            "name": name,
            "children": [self._describe(child, f"{prefix}{name}_") for child in children],
            "on_exit": [partial(_note, "exited", node.bit)],
            "on_enter": [partial(_note, "entered", node.bit)],
        }

    @cached_property
    def _machine(self) -> HierarchicalMachine:
        states: list[Any] = [_OFF, *self._states]
        return HierarchicalMachine(None, states, _OFF, auto_transitions=False, send_event=True)

    def move(self, leaf: int, goal: int) -> tuple[int, int]:
        """The states exited and entered between two leaves. 0 stands for `off`."""
        source, probe = self._names[leaf], _Probe(self._names[leaf])
        self._machine.add_transition("move", source, self._names[goal])
        try:
            self._machine.trigger_event(probe, "move")
        finally:
            del self._machine.events["move"]
        return probe.exited, probe.entered


class Regions:
    """Not safe from threads: the caller holds a lock."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        tops = [tree.root.children, *([overlay] for overlay in tree.overlays)]
        for node in tree.nodes.values():
            tops += [[child] for child in node.children if node.is_parallel]
        regions = map(Region, tops)
        self._region_of = {node: region for region in regions for node in tree.each(region.leaves)}
        self._moves: dict[tuple[int, int], tuple[int, int]] = {}

    def move(self, active: int, goal: int, scope: int) -> tuple[int, int]:
        """The states exited and entered when the active states within `scope` become `goal`."""
        touched = self._tree.each((active | goal) & scope)
        exited = entered = 0
        for region in {self._region_of[node] for node in touched if node in self._region_of}:
            left, came = self._remembered(region, active & region.leaves, goal & region.leaves)
            # The library keeps a shared ancestor; SCXML re-enters it if it is inside the domain.
            kept = active & region.states & scope & ~left
            exited |= left | kept
            entered |= came | kept
        return exited, entered

    def _remembered(self, region: Region, leaf: int, goal: int) -> tuple[int, int]:
        if (leaf, goal) not in self._moves:
            if len(self._moves) >= _REMEMBERED_MOVES:
                self._moves.clear()
            self._moves[leaf, goal] = region.move(leaf, goal)
        return self._moves[leaf, goal]
