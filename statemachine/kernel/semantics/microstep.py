"""Where a set of transitions leads: conflicts, domains, history and default entry, as in SCXML."""

from dataclasses import dataclass, field

from statemachine.definition.model import Transition
from statemachine.kernel.semantics.regions import Regions
from statemachine.kernel.semantics.tree import StateNode, Tree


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
    defaults: list[tuple[StateNode, Transition]] = field(default_factory=list)


class Resolver:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._regions = Regions(tree)

    def resolve(self, active: int, history: tuple[int, ...], chosen: list[Transition]) -> Microstep:
        step = Microstep(self._without_conflicts(active, history, chosen))
        scopes = {transition: self._scope(transition, active, history) for transition in step.taken}
        for node in self._tree.each(sum(active & scope for scope in scopes.values())):
            for memory in node.histories:
                step.records[self._tree.history_slots[memory]] = self.record(memory, active)
        history = tuple(step.records.get(slot, old) for slot, old in enumerate(history))
        for transition, scope in scopes.items():
            goal = self._goal(transition, scope, history, step) if scope else 0
            exited, step.arrivals[transition] = self._regions.move(active, goal, scope)
            step.exited |= exited
            step.entered |= step.arrivals[transition]
        if self.is_finished(active & ~step.exited | step.entered):
            # A finished machine hears nothing more, so an overlay left open would hide it for good.
            step.exited |= active & ~self._tree.root.below & ~self._tree.root.bit
            step.entered &= self._tree.root.below
        return step

    def is_finished(self, active: int) -> bool:
        main = active & self._tree.root.below
        top = self._tree.each(main & -main)
        return bool(top) and top[0].state.kind == "final"

    def _without_conflicts(
        self, active: int, history: tuple[int, ...], chosen: list[Transition]
    ) -> list[Transition]:
        """Of two that would exit the same state, a descendant's wins, and else the earlier."""
        kept: dict[Transition, int] = {}
        leaving = 0
        for transition in dict.fromkeys(chosen):
            exits = active & self._scope(transition, active, history)
            rivals = [it for it in kept if kept[it] & exits] if exits & leaving else []
            source = self._tree.nodes[transition.source]
            if all(source.bit & self._tree.nodes[rival.source].below for rival in rivals):
                for rival in rivals:
                    del kept[rival]
                kept[transition] = exits
                leaving |= exits
        return list(kept)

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
        self,
        transition: Transition,
        history: tuple[int, ...],
        defaults: list[tuple[StateNode, Transition]],
    ) -> int:
        """The targets, with history replaced by its record or default. With neither, it stays."""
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
        self, transition: Transition, scope: int, history: tuple[int, ...], step: Microstep
    ) -> int:
        """Every state that is active within `scope` once the transition is done."""
        if transition.kind == "close":
            return 0
        wanted = self._wanted(transition, history, step)
        first = self._tree.each(scope & -scope)[0]
        goal, waiting = 0, [first.parent or first]
        while waiting:
            node = waiting.pop()
            goal |= node.bit
            if node.is_parallel or not node.children:
                waiting += node.children
                continue
            if node.state.initial and not any(child.bit & wanted for child in node.children):
                step.defaults.insert(0, (node, node.state.initial))
                wanted |= self._wanted(node.state.initial, history, step)
            waiting.append(next((c for c in node.children if c.bit & wanted), node.children[0]))
        return goal & scope

    def _wanted(self, transition: Transition, history: tuple[int, ...], step: Microstep) -> int:
        wanted = 0
        for target in self._tree.each(self._effective_targets(transition, history, step.defaults)):
            wanted |= target.above
        return wanted
