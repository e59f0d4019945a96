"""For `always_reachable`: a way back from one agent's state to the goal, or a proof of none."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import NamedTuple

from statemachine.analysis.verify.claims import Condition, Observed
from statemachine.analysis.verify.exploration import TRAPPED
from statemachine.analysis.verify.induction.prover import Prover
from statemachine.analysis.verify.space import Key, Space
from statemachine.analysis.verify.traces import Line, Player, Trace
from statemachine.analysis.verify.verdicts import Verdict
from statemachine.analysis.verify.walks import shortened
from statemachine.kernel.state import DONE, AgentState
from statemachine.simulation.agent_samples import AgentSampler
from statemachine.simulation.influence import Influence

_MOST_STEPS = 5_000
_MOST_DOUBTS = 3


class _Visit(NamedTuple):
    size: int
    order: int
    key: Key
    state: AgentState
    untried: Iterator[Line]
    # How it was reached.
    line: Line | None
    parent: "_Visit | None"


class Traps:
    """A trap is a state from which nothing leads to the goal. Only a proof makes one a failure."""

    def __init__(self, player: Player, prover: Prover, claim: Condition) -> None:
        self._player, self._prover, self._claim = player, prover, claim
        self._way_back = _WayBack(player, claim)

    def examined(self, suspicion: Verdict) -> Verdict:
        """A trap for the events and values of one search may be none for all of them."""
        trace = suspicion.trace or []
        if self._way_back.exists(self._player.end_of(trace)):
            why = "one of its lists leads to a state from which only other events lead back"
            return replace(suspicion, outcome="partial", why=why, trace=None)
        is_proved = self._way_in(trace) is not None
        return replace(suspicion, outcome="fails", why=TRAPPED) if is_proved else suspicion

    def among(self, runs: Iterable[tuple[Trace, AgentState]]) -> Verdict | None:
        """A trap holds an agent for good, so it is enough to look at where each run ended."""
        stuck = (trace for trace, end in runs if not self._way_back.exists(end))
        doubted = None
        for trace in islice(stuck, _MOST_DOUBTS):
            if way_in := self._way_in(trace):
                return Verdict(self._claim, "fails", TRAPPED, shortened(way_in, self._way_in))
            why = "no way back was found from where a random run ended, but there may be one"
            doubted = Verdict(self._claim, "partial", why)
        return doubted

    def _way_in(self, trace: Trace) -> Trace | None:
        """The lines up to the first state that is proved to be a trap, if the last one is."""
        lines, steps = zip(*self._player.play(trace), strict=True)
        is_trap = partial(self._prover.is_trap, self._claim)
        if not is_trap(steps[-1].after):
            return None
        first = bisect_left(steps, True, hi=len(steps) - 1, key=lambda step: is_trap(step.after))
        return list(lines[: first + 1])


class _WayBack:
    """A best-first search for the goal.

    It prefers states whose variables are nearest their initial values, and events that were part
    of an earlier way back.
    """

    def __init__(self, player: Player, claim: Condition) -> None:
        self._player, self._claim = player, claim
        influence = Influence(player.definition, claim.readings)
        self._space, self._sampler = Space(player, influence), AgentSampler(player, influence)
        variables = enumerate(player.definition.variables.values())
        self._initial = [
            (slot, it.default) for slot, it in variables if it.name in influence.variables
        ]
        # The states from which a way is known. Their timers may differ, so this is only a guide.
        self._good: set[Key] = set()
        self._uses, self._order = Counter[str](), count()

    def exists(self, start: AgentState) -> bool:
        """False does not prove that there is none."""
        waiting = [self._visit(start, self._space.key(start), None, None)]
        seen, steps = {waiting[0].key}, 0
        if self._claim.sought(Observed(start, start, ())):
            return True
        while waiting and steps < _MOST_STEPS:
            visit = waiting[0]
            if (line := next(visit.untried, None)) is None:
                heapq.heappop(waiting)
                continue
            taken = self._player.advance(visit.state, line)
            steps += len(taken)
            if not taken or taken[-1].error:
                continue
            key = self._space.key(taken[-1].after, visit.state, visit.key)
            if key in self._good or any(map(self._claim.sought, taken)):
                self._learn(self._visit(taken[-1].after, visit.key, line, visit))
                return True
            if key not in seen:
                seen.add(key)
                heapq.heappush(waiting, self._visit(taken[-1].after, key, line, visit))
        return False

    def _visit(
        self, state: AgentState, key: Key, line: Line | None, parent: _Visit | None
    ) -> _Visit:
        held = [
            state.values[slot]
            for slot, initial in self._initial
            if state.values[slot] not in (initial, DONE)
        ]
        size = sum(
            len(it) if isinstance(it, Sized) and not isinstance(it, str) else 1 for it in held
        )
        return _Visit(size, next(self._order), key, state, self._lines(state), line, parent)

    def _lines(self, state: AgentState) -> Iterator[Line]:
        """It waits for the last timer, or sends an event, or waits for the first timer."""
        deadlines = [timer.deadline for timer in self._player.timers.each(state)]
        if deadlines:
            yield Line(max(deadlines))
        stimuli = self._sampler.on(state, [event for event, _ in self._uses.most_common()])
        yield from (Line(state.now, stimulus) for stimulus in stimuli)
        if deadlines:
            yield Line(min(deadlines))

    def _learn(self, visit: _Visit | None) -> None:
        while visit:
            self._good.add(visit.key)
            if visit.line and visit.line.stimulus:
                self._uses[visit.line.stimulus.event] += 1
            visit = visit.parent
