"""Where a set of transitions leads: conflicts, domains and history, as in SCXML.

What happens inside each region is the answer of the `transitions` library: see `regions.py`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from operator import itemgetter

from statemachine.definition.model import Transition
from statemachine.kernel.semantics.regions import Region
from statemachine.kernel.semantics.tree import StateNode, Tree

_REMEMBERED_MOVES = 2_000

Defaults = list[tuple[StateNode, Transition]]


@dataclass
class Microstep:
    taken: list[Transition]
    # The states exited and entered: in order, and then as sets.
    exits: list[StateNode] = field(default_factory=list)
    entries: list[StateNode] = field(default_factory=list)
    exited: int = 0
    entered: int = 0
    # For each transition, the states that it entered.
    arrivals: dict[Transition, int] = field(default_factory=dict)
    # New history records, by slot.
    records: dict[int, int] = field(default_factory=dict)
    # Initial and default transitions followed, by the state whose entry runs their actions.
    defaults: Defaults = field(default_factory=list)


class Resolver:
    """Not safe from threads: the caller holds a lock."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._region_under = cache(Region)
        # Regions multiply configurations, but each transition does the same in most of them.
        self._move = lru_cache(_REMEMBERED_MOVES)(self._work_out)

    def resolve(self, active: int, history: tuple[int, ...], chosen: list[Transition]) -> Microstep:
        scopes = self._without_conflicts(active, history, chosen)
        step, leaving = Microstep(list(scopes)), sum(active & scope for scope in scopes.values())
        for memory, slot in self._tree.history_slots.items():
            if memory.parent and memory.parent.bit & leaving:
                step.records[slot] = self.record(memory, active)
        history = tuple(step.records.get(slot, old) for slot, old in enumerate(history))
        # Scopes do not overlap, so this is file order. Exits run the other way.
        for transition, scope in sorted(scopes.items(), key=itemgetter(1)):
            move = self._move(transition, scope, active & scope, history)
            step.exits[:0] = move.exits
            step.entries += move.entries
            step.exited |= move.exited
            step.entered |= move.entered
            step.arrivals[transition] = move.entered
            step.defaults += move.defaults
        if self.is_finished(active & ~step.exited | step.entered):
            self._close_overlays(step, active)
        return step

    def default_entry(self, targets: Iterable[str]) -> Microstep:
        """The entry of these states by an agent that is in none, and has recorded no history.

        It covers the layer of each target from its top. Where two targets exclude each other, only
        the later in the file is entered.
        """
        step, history = Microstep([]), (0,) * len(self._tree.history_slots)
        wanted = self._wanted(targets, history, step.defaults)
        for top in (self._tree.root, *self._tree.overlays):
            if top.bit & wanted:
                self._enter(top, None, wanted, history, step)
        step.entered = _bits(step.entries)
        return step

    def is_finished(self, active: int) -> bool:
        main = active & self._tree.root.below
        top = self._tree.each(main & -main)
        return bool(top) and top[0].state.kind == "final"

    def _close_overlays(self, step: Microstep, active: int) -> None:
        """A finished machine hears nothing more, so an overlay left open would hide it for good."""
        overlays = [top for top in reversed(self._tree.overlays) if top.bit & active]
        closed = [node for top in overlays for node in self._exits(top, None, active)]
        step.exits = closed + [node for node in step.exits if not node.layer]
        step.entries = [node for node in step.entries if not node.layer]
        step.exited, step.entered = _bits(step.exits), _bits(step.entries)

    def _work_out(
        self, transition: Transition, scope: int, active: int, history: tuple[int, ...]
    ) -> Microstep:
        """What one transition does by itself. `active` holds only the states within `scope`."""
        step = Microstep([transition])
        if not scope:
            return step
        first = self._tree.each(scope & -scope)[0]
        domain = first.parent
        top = _top_of_region(domain or first)
        if active:
            step.exits = self._exits(top, domain, active)
        if transition.kind != "close":
            wanted = self._wanted(transition.targets, history, step.defaults)
            self._enter(top, domain, wanted, history, step)
        step.exited, step.entered = _bits(step.exits), _bits(step.entries)
        return step

    def _exits(self, top: StateNode, domain: StateNode | None, active: int) -> list[StateNode]:
        """The active states below `domain`, which is in the region under `top` or around it."""
        region = self._region_under(top)
        leaf = domain if domain and domain.is_parallel else self._tree.last(active & region.leaves)
        inner = [it for child in reversed(leaf.children) for it in self._exits(child, None, active)]
        return inner if leaf is domain else inner + region.exits(leaf, domain)

    def _enter(
        self,
        top: StateNode,
        domain: StateNode | None,
        wanted: int,
        history: tuple[int, ...],
        step: Microstep,
    ) -> None:
        """Adds to `step` the entries below `domain` that make the `wanted` states active."""
        region, here = self._region_under(top), domain
        while here is None or not here.bit & region.leaves:
            ahead = region.states & here.below if here else region.states
            if here and here.state.initial and not wanted & ahead:
                # The library stopped here: the initial state is deeper than a child, or a history.
                step.defaults.insert(0, (here, here.state.initial))
                wanted |= self._wanted(here.state.initial.targets, history, step.defaults)
            first = here.children[0] if here else top
            target = self._tree.last(wanted & ahead or first.bit)
            entries = region.entries(here, target)
            passed = entries[entries.index(target) : -1]
            step.defaults[:0] = [(it, it.state.initial) for it in passed if it.state.initial]
            step.entries += entries
            here = entries[-1]
        for child in here.children:
            self._enter(child, None, wanted, history, step)

    def _without_conflicts(
        self, active: int, history: tuple[int, ...], chosen: list[Transition]
    ) -> dict[Transition, int]:
        """Of two that would exit the same state, a descendant's wins, and else the earlier.

        Gives the scope of each winner.
        """
        kept: dict[Transition, int] = {}
        leaving = 0
        for transition in dict.fromkeys(chosen):
            scope = self._scope(transition, active, history)
            exits = active & scope
            rivals = [it for it in kept if kept[it] & exits] if exits & leaving else []
            source = self._tree.nodes[transition.source]
            if all(source.bit & self._tree.nodes[rival.source].below for rival in rivals):
                for rival in rivals:
                    del kept[rival]
                kept[transition] = scope
                leaving |= exits
        return kept

    def _scope(self, transition: Transition, active: int, history: tuple[int, ...]) -> int:
        """The states that the transition may exit and enter: those below its domain."""
        source = self._tree.nodes[transition.source]
        if transition.kind == "close" or (transition.kind == "open" and not active & source.bit):
            return source.bit | source.below
        if transition.kind == "open" or not transition.targets:
            return 0
        targets = self._effective_targets(transition.targets, history, [])
        if not targets & ~source.below and not transition.reenter:
            return source.below
        for node in source.lineage():
            is_top = node.parent is None
            if is_top or not (node is source or node.is_parallel or targets & ~node.below):
                return node.below
        raise AssertionError("a lineage ends at the top")

    def _effective_targets(
        self, paths: Iterable[str], history: tuple[int, ...], defaults: Defaults
    ) -> int:
        """The targets, with each history state replaced by its record or default, if any."""
        targets = 0
        for node in map(self._tree.nodes.__getitem__, paths):
            if not node.state.is_history:
                targets |= node.bit
            elif record := history[self._tree.history_slots[node]]:
                targets |= record
            elif node.state.initial and node.parent:
                defaults.append((node.parent, node.state.initial))
                targets |= self._effective_targets(node.state.initial.targets, history, defaults)
            else:
                targets |= node.bit
        return targets

    def record(self, memory: StateNode, active: int) -> int:
        assert memory.parent is not None
        if memory.state.kind == "deep_history":
            return sum(leaf.bit for leaf in self._tree.leaves(active & memory.parent.below))
        return sum(child.bit for child in memory.parent.children) & active

    def _wanted(self, paths: Iterable[str], history: tuple[int, ...], defaults: Defaults) -> int:
        """The effective targets and their ancestors."""
        wanted = 0
        for target in self._tree.each(self._effective_targets(paths, history, defaults)):
            wanted |= target.above
        return wanted


def _top_of_region(node: StateNode) -> StateNode:
    return next(it for it in node.lineage() if it.parent is None or it.parent.is_parallel)


def _bits(nodes: list[StateNode]) -> int:
    return sum(node.bit for node in nodes)
