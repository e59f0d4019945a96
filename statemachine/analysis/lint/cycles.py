"""Eventless transitions that can lead round for ever, which would make a step fail."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from statemachine.analysis.lint.finding import Finding
from statemachine.analysis.lint.logic import Formula, Solver, Translator, negated
from statemachine.analysis.lint.paths import Paths
from statemachine.definition.model import ROOT, Action, Definition, Transition
from statemachine.errors import quoted


class Edge(NamedTuple):
    """A move with no event. `passed_over` holds the negated guards of the moves tried first."""

    transition: Transition
    target: str
    guard: Formula
    passed_over: tuple[Formula, ...]
    reads: frozenset[str]
    writes: frozenset[str]


# Stands for every state among what a guard reads and a move changes. No variable has this name.
_STATES = "active()"


class Cycles:
    def __init__(self, definition: Definition, paths: Paths) -> None:
        self._definition, self._paths, self._solver = definition, paths, Solver()
        # Two thresholds keep a pair of moves apart by their values, so those have to count.
        # Leaves inherit transitions, so the same guards recur.
        logic = Translator(definition, fixed_params=True)
        self._guard = cache(lambda transition: logic.formula(transition.when))
        leaves = [
            path
            for path, state in definition.states.items()
            if path in paths.reached and not state.children and not state.is_history
        ]
        self._edges = {leaf: list(self._from_leaf(leaf)) for leaf in leaves}
        for overlay in definition.overlays:
            opens = [item for item in overlay.transitions if item.kind == "open"]
            self._edges[_closed(overlay.path)] = list(self._choices(opens, overlay.path))

    def findings(self) -> Iterator[Finding]:
        reported: set[Transition] = set()
        for start in list(self._edges):
            for cycle in self._cycles_from(start):
                transitions = tuple(edge.transition for edge in cycle)
                if reported.isdisjoint(transitions):
                    reported.update(transitions)
                    yield Finding(
                        transitions[0].place, "cycle", self._message(cycle), "", transitions
                    )
            del self._edges[start]

    def _cycles_from(self, start: str) -> Iterator[tuple[Edge, ...]]:
        """The shortest first."""
        waiting: deque[tuple[Edge, ...]] = deque((edge,) for edge in self._edges[start])
        while waiting and self._solver.spend(len(waiting[0])):
            path = waiting.popleft()
            writes = frozenset().union(*(edge.writes for edge in path))
            # An action that changes what a guard reads may well be what ends the round.
            if any(edge.reads & writes for edge in path):
                continue
            guards, here = [edge.guard for edge in path], path[-1].target
            if not self._solver.allows(*guards):
                continue
            if here == start:
                if self._solver.allows(*guards, *(it for edge in path for it in edge.passed_over)):
                    yield path
            elif all(edge.target != here for edge in path[:-1]):
                waiting += [(*path, edge) for edge in self._edges.get(here, ())]

    def _from_leaf(self, leaf: str) -> Iterator[Edge]:
        lineage = self._definition.lineage(leaf)
        if lineage[0].kind != "final" or len(lineage) > 2 or lineage[-1].kind == "overlay":
            chain = [item for state in lineage for item in state.transitions if item.kind != "open"]
            yield from self._choices(chain, leaf)

    def _choices(self, chain: list[Transition], leaf: str) -> Iterator[Edge]:
        passed_over: tuple[Formula, ...] = ()
        reads: frozenset[str] = frozenset()
        for transition in (item for item in chain if item.is_eventless):
            if not self._solver.spend(1 + len(passed_over)):
                return
            guard = self._guard(transition)
            if transition.when:
                reads |= transition.when.reads
                reads |= {_STATES for op in transition.when.ops if op in ("active", "call")}
            for target, actions in self._outcomes(transition, leaf):
                writes = {name for action in actions for name in action.writes}
                writes |= {_STATES} if transition.moves else set()
                yield Edge(transition, target, guard, passed_over, reads, frozenset(writes))
            passed_over += (negated(guard),)

    def _outcomes(
        self, transition: Transition, leaf: str
    ) -> Iterator[tuple[str, Iterable[Action]]]:
        """Each leaf that it ends in, with the actions that may run."""
        states = self._definition.states
        if not transition.moves:
            yield leaf, transition.do
            return
        entered = [states[path] for path in sorted(self._may_enter(transition))]
        actions = list(transition.do)
        for state in (*entered, *self._definition.lineage(leaf)):
            actions += (*state.entry, *state.exit, *(state.initial.do if state.initial else ()))
        if transition.kind == "close":
            yield _closed(transition.source), actions
        else:
            ends = (state.path for state in entered if not state.children and not state.is_history)
            yield from ((end, actions) for end in ends if not self._beside(transition, end))

    def _may_enter(self, transition: Transition) -> set[str]:
        states = self._definition.states
        entered = self._paths.entered_by(transition.targets)
        for memory in [states[path] for path in entered if states[path].is_history]:
            parent = states[memory.parent or ROOT]
            if memory.kind == "history":
                entered = entered.union(*(self._paths.entered_by((c,)) for c in parent.children))
            else:
                entered = entered | {it for it in states if parent in self._definition.lineage(it)}
        return entered

    def _beside(self, transition: Transition, leaf: str) -> bool:
        """Whether the leaf is in another parallel region, which the move leaves alone."""
        if transition.kind == "open":
            return False
        lineage = {state.path for state in self._definition.lineage(leaf)}
        forks = (
            next(state for state in self._definition.lineage(path) if state.path in lineage)
            for path in (transition.source, *transition.targets)
        )
        return all(fork.kind == "parallel" for fork in forks)

    def _message(self, cycle: tuple[Edge, ...]) -> str:
        known = self._definition.states
        stops = [edge.target for edge in (cycle[-1], *cycle)]
        names = " → ".join(
            self._definition.label(stop) if stop in known else stop for stop in stops
        )
        guards = dict.fromkeys(quoted(e.transition.when.text) for e in cycle if e.transition.when)
        condition = f" while {' and '.join(guards)} {'are' if len(guards) > 1 else 'is'} true"
        return f"{names} loops forever{condition if guards else ''}"


def _closed(overlay: str) -> str:
    return f"{overlay} closed"
