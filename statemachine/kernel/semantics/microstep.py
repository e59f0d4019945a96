"""Where a set of transitions leads: conflicts, domains, history and default entry, as in SCXML."""

from dataclasses import dataclass, field
from functools import lru_cache

from statemachine.definition.model import Transition
from statemachine.kernel.semantics.regions import Regions
from statemachine.kernel.semantics.tree import StateNode, Tree

_REMEMBERED_MOVES = 2_000

Defaults = list[tuple[StateNode, Transition]]


@dataclass
class Microstep:
    taken: list[Transition]
    exited: int = 0
    entered: int = 0
    # For each transition, the states that it entered.
    arrivals: dict[Transition, int] = field(default_factory=dict)
    # New history records, by slot.
    records: dict[int, int] = field(default_factory=dict)
    # Initial and default transitions followed, by the state whose entry runs their actions.
    defaults: Defaults = field(default_factory=list)


class Resolver:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._regions = Regions(tree)
        # Regions multiply configurations, but each transition does the same in most of them.
        self._move = lru_cache(_REMEMBERED_MOVES)(self._work_out)

    def resolve(self, active: int, history: tuple[int, ...], chosen: list[Transition]) -> Microstep:
        scopes = self._without_conflicts(active, history, chosen)
        step, leaving = Microstep(list(scopes)), sum(active & scope for scope in scopes.values())
        for memory, slot in self._tree.history_slots.items():
            if memory.parent and memory.parent.bit & leaving:
                step.records[slot] = self.record(memory, active)
        history = tuple(step.records.get(slot, old) for slot, old in enumerate(history))
        for transition, scope in scopes.items():
            exited, entered, defaults = self._move(transition, scope, active & scope, history)
            step.exited |= exited
            step.entered |= entered
            step.arrivals[transition] = entered
            step.defaults += defaults
        if self.is_finished(active & ~step.exited | step.entered):
            # A finished machine hears nothing more, so an overlay left open would hide it for good.
            step.exited |= active & ~self._tree.root.below & ~self._tree.root.bit
            step.entered &= self._tree.root.below
        return step

    def is_finished(self, active: int) -> bool:
        main = active & self._tree.root.below
        top = self._tree.each(main & -main)
        return bool(top) and top[0].state.kind == "final"

    def _work_out(
        self, transition: Transition, scope: int, active: int, history: tuple[int, ...]
    ) -> tuple[int, int, Defaults]:
        """The states that one transition exits and enters, and the defaults that it follows."""
        defaults: Defaults = []
        goal = self._goal(transition, scope, history, defaults) if scope else 0
        return *self._regions.move(active, goal, scope), defaults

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
        targets = self._effective_targets(transition, history, [])
        if not targets & ~source.below and not transition.reenter:
            return source.below
        for node in source.lineage():
            is_top = node.parent is None
            if is_top or not (node is source or node.is_parallel or targets & ~node.below):
                return node.below
        raise AssertionError("a lineage ends at the top")

    def _effective_targets(
        self, transition: Transition, history: tuple[int, ...], defaults: Defaults
    ) -> int:
        """The targets, with each history state replaced by its record or default, if any."""
        targets = 0
        for node in map(self._tree.nodes.__getitem__, transition.targets):
            if not node.state.is_history:
                targets |= node.bit
            elif record := history[self._tree.history_slots[node]]:
                targets |= record
            elif node.state.initial and node.parent:
                defaults.append((node.parent, node.state.initial))
                targets |= self._effective_targets(node.state.initial, history, defaults)
            else:
                targets |= node.bit
        return targets

    def record(self, memory: StateNode, active: int) -> int:
        assert memory.parent is not None
        if memory.state.kind == "deep_history":
            return sum(leaf.bit for leaf in self._tree.leaves(active & memory.parent.below))
        return sum(child.bit for child in memory.parent.children) & active

    def _goal(
        self, transition: Transition, scope: int, history: tuple[int, ...], defaults: Defaults
    ) -> int:
        """Every state that is active within `scope` once the transition is done."""
        if transition.kind == "close":
            return 0
        wanted = self._wanted(transition, history, defaults)
        first = self._tree.each(scope & -scope)[0]
        goal, waiting = 0, [first.parent or first]
        while waiting:
            node = waiting.pop()
            goal |= node.bit
            if node.is_parallel or not node.children:
                waiting += node.children
                continue
            if node.state.initial and not any(child.bit & wanted for child in node.children):
                defaults.insert(0, (node, node.state.initial))
                wanted |= self._wanted(node.state.initial, history, defaults)
            waiting.append(next((c for c in node.children if c.bit & wanted), node.children[0]))
        return goal & scope

    def _wanted(self, transition: Transition, history: tuple[int, ...], defaults: Defaults) -> int:
        wanted = 0
        for target in self._tree.each(self._effective_targets(transition, history, defaults)):
            wanted |= target.above
        return wanted
