"""What makes a machine move, found by running it on sample events.

An agent can be in too many states to visit, so there are two passes. `explore` is a search that
prefers agents for which some predicate has a value not seen before. `combine` then replays each
move between public states together with the event sequence that reaches each other state, put
first or just before the move's last step. That finds what needs two things to be true at once.
It also repeats each cycle, and tries each overlay over each state that it hides, since the ways out
differ between them.

Everything that it finds can really happen. It may miss something rare. It draws no random numbers.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count, groupby, islice
from operator import itemgetter

from statemachine.definition.model import Definition
from statemachine.kernel.deferral import RELEASE
from statemachine.kernel.state import NEVER, AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.agent_samples import AgentSampler, is_made_up
from statemachine.simulation.allowance import Allowance
from statemachine.simulation.findings import Findings, Trigger, Visit
from statemachine.simulation.predicates import Predicates
from statemachine.simulation.samples import Stimulus

MOST_EXPLORING_STEPS = 12_000
MOST_COMBINING_STEPS = 100_000
# A setup is the shortest sequence of steps that reaches some state.
_MOST_SETUPS = 50
# An event with no more variations of its data than this is always tried with them all.
_FEW_VARIATIONS = 10
_TIMERS_IN_A_ROW = 20
_LAPS = 10
_TIMERS_AT_ONE_INSTANT = 100
# `combine` sends a sequence this long before a timer is due, so that the timers which the sequence
# starts are still running when that one fires.
_LEAD_MS = 1000


def survey(definition: Definition) -> Findings:
    """Raises StepError if no agent can start."""
    search = _Survey(definition)
    search.explore()
    search.combine()
    return search.findings


class _Survey:
    def __init__(self, definition: Definition) -> None:
        # A calendar may open or close at any moment, so its events are sent like any others.
        self._kernel = Kernel(definition.unscheduled(opened=definition.calendars))
        self._calendar_events = [
            Stimulus(name, {}, {})
            for name, it in definition.events.items()
            if it.origin == "calendar"
        ]
        self._sampler = AgentSampler(self._kernel)
        self._start = Visit(self._kernel.start(0))
        self._allowance = Allowance(MOST_EXPLORING_STEPS, _TIMERS_AT_ONE_INSTANT)
        self.findings = Findings(self._kernel, self._start.state)
        # The first agent to have each public state and reason, and to be in each state.
        self._arrivals: dict[object, Visit] = {}
        self._counters = [
            slot
            for slot, (name, variable) in enumerate(definition.variables.items())
            if variable.type.kind == "int" and name in self._sampler.influence.variables
        ]
        self._tried_over: set[tuple[str, str]] = set()
        self._predicates = Predicates(self._kernel, self._sampler.influence)
        # For each variation of an event's data, the states (as bits) in which an earlier variation
        # had the same result. It is None once the variation has had a result of its own.
        self._redundant_in: dict[str, int | None] = {}

    def explore(self) -> None:
        """Best-first: agents with a card or bit never seen, then with a bit new to their card."""
        predicates, order = self._predicates, count()
        seen: set[tuple[str, int]] = set()
        known: dict[str | None, int] = defaultdict(int)
        turns = Counter[tuple[str, int]]()
        waiting = [(0, 0, 0, self._start)]
        while waiting and not self._allowance.is_spent:
            for visit in self._try_everything(heapq.heappop(waiting)[-1]):
                key = card, bits = self.findings.card_of(visit.state), predicates.of(visit.state)
                # An agent that has finished never moves, so one for each card is enough.
                if key in seen or (visit.state.configuration.finished and known[card]):
                    continue
                seen.add(key)
                is_new = bits & ~known[None] or not known[card]
                rank = 0 if is_new else 1 if bits & ~known[card] else 2
                known[None] |= bits
                known[card] |= bits
                # Cards take turns, so that one with many agents starves no other.
                turns[card, rank] += 1
                heapq.heappush(waiting, (rank, turns[card, rank], next(order), visit))
                self._note_arrival(card, visit)

    def combine(self) -> None:
        self._allowance = Allowance(MOST_COMBINING_STEPS, _TIMERS_AT_ONE_INSTANT)
        arrivals = {id(visit): visit for visit in self._arrivals.values()}
        setups = [self._with_other_ids(item) for item in islice(arrivals.values(), _MOST_SETUPS)]
        prepared = [self._play(self._start, setup) for setup in setups]
        card_of, arrived, tried = self.findings.card_of, set(), set()
        # Ways that this loop finds are appended to the list, and so are combined too.
        for way in self.findings.ways:
            *_, before, last = self._start, *(trace := way.example.trace())
            if self.findings.by_card[card_of(before.state)].is_implied(way):
                continue
            late = before
            if last.trigger.is_timer:
                state = before.state.successor(last.state.now - last.pause - _LEAD_MS)
                pause = before.pause + state.now - before.state.now
                late = before._replace(state=state, pause=pause)
            for setup, ready in zip(setups, prepared, strict=True):
                self._play(ready, trace)
                end = self._play(late, [*setup, last])
                if last.trigger.is_timer and card_of(end.state) == card_of(before.state):
                    # The setup prevented the move, which one of the setup's timers may now make.
                    card = card_of(end.state)
                    next((it for it in self._wait(end) if card_of(it.state) != card), None)
            retried = [] if before.state in tried else self._try_everything(before)
            tried.add(before.state)
            for visit in retried:
                # An event with no snapshot may have used up a retry, so a second may do more.
                if visit.stimulus and visit.state.seq == before.state.seq:
                    self._send(visit, visit.stimulus)
            timer = last.trigger.is_timer and last.trigger
            if (arrival := (card_of(before.state), timer, card_of(last.state))) not in arrived:
                arrived.add(arrival)
                self._try_everything(last)
            else:
                next(self._wait(last), None)
            self._repeat_cycle([self._start, *trace])
            self._try_over_hidden_states()
            if self._allowance.is_spent:
                return

    def _repeat_cycle(self, trace: list[Visit]) -> None:
        """If a trace comes back to a card, goes round again while that counts towards a limit."""
        *earlier, visit = trace
        card_of, cycle = self.findings.card_of, [visit]
        while earlier and card_of(earlier[-1].state) != card_of(visit.state):
            cycle.insert(0, earlier.pop())
        before = earlier[-1] if earlier else visit
        for _ in range(_LAPS):
            old, new = before.state.values, visit.state.values
            if all(old[slot] == new[slot] for slot in self._counters):
                break
            before, visit = visit, self._play(visit, cycle)

    def _try_over_hidden_states(self) -> None:
        """Tries every event, and each way out of the state beneath, once for each such state."""
        by_card = self.findings.by_card
        for card, seen in list(by_card.items()):
            for beneath, visit in list(seen.hides.items()):
                if (card, beneath) not in self._tried_over:
                    self._tried_over.add((card, beneath))
                    self._try_everything(visit)
                    found = by_card[beneath].moves.values() if beneath in by_card else ()
                    for way in [it for moves in found for to, it in moves.items() if to]:
                        self._play(visit, self._with_other_ids(way.example))

    def _note_arrival(self, card: str, visit: Visit) -> None:
        for key in ((card, visit.state.view.reason), *visit.state.configuration.leaves):
            if key not in self._arrivals or self._arrivals[key].depth > visit.depth:
                self._arrivals[key] = visit

    def _with_other_ids(self, visit: Visit) -> list[Visit]:
        """Its trace, with ids that no other trace has, so that both can be played on one agent."""
        trace = visit.trace()
        for index, step in enumerate(trace):
            if stimulus := step.stimulus:
                ids = {key: f"{id_}00" for key, id_ in stimulus.written.items() if is_made_up(id_)}
                data = {key: ids.get(key, value) for key, value in stimulus.data.items()}
                renamed = Stimulus(stimulus.event, stimulus.written | ids, data)
                trace[index] = step._replace(stimulus=renamed)
        return trace

    def _try_everything(self, visit: Visit) -> list[Visit]:
        found: list[Visit] = []
        for _, group in groupby(self._sampler.on(visit.state), lambda stimulus: stimulus.event):
            if len(variations := list(group)) > _FEW_VARIATIONS:
                found += self._try_distinct(visit, variations)
            else:
                found += (self._send(visit, stimulus) for stimulus in variations)
        found += (self._send(visit, stimulus) for stimulus in self._calendar_events)
        found += self._wait(visit)
        if not self._allowance.is_spent:
            self.findings.by_card[self.findings.card_of(visit.state)].is_tried = True
        return found

    def _try_distinct(self, visit: Visit, variations: list[Stimulus]) -> Iterator[Visit]:
        """Skips the variations that have only repeated others' results in these states."""
        results, active = set(), visit.state.active
        for stimulus in variations:
            key = f"{stimulus.event}{stimulus.written}"
            states = self._redundant_in.get(key, 0)
            if states is not None and not active & ~states:
                continue
            after = self._send(visit, stimulus)
            view, outputs = after.state.view, (name for name, _ in after.state.outputs)
            result = self._predicates.of(after.state), view.shows, view.reason, *outputs
            is_distinct = states is None or result not in results
            self._redundant_in[key] = None if is_distinct else (states or 0) | active
            results.add(result)
            yield after

    def _play(self, visit: Visit, trace: list[Visit]) -> Visit:
        for step in trace:
            if step.stimulus:
                visit = self._send(visit, step.stimulus)
            # A step at the same instant as the one before it follows that one by itself.
            elif step.earlier and step.earlier.state.now < step.state.now:
                for visit in self._wait(visit):  # noqa: B020
                    if visit.trigger == step.trigger:
                        break
        return visit

    def _send(self, earlier: Visit, stimulus: Stimulus) -> Visit:
        """Gives `earlier` itself if the event cannot come now, or is ignored or refused."""
        # Each event takes 1 ms, so that timers which two events start do not run out together.
        now = earlier.state.now + 1
        if now >= earlier.state.deadline or not self._sampler.can_come(earlier.state, stimulus):
            return earlier
        state, steps = self._allowance.advance(earlier.state, now, stimulus.event, stimulus.data)
        if not steps or steps[0].state.is_ignored or steps[0].state.refusal:
            return earlier
        visit = Visit(steps[0].state, earlier, Trigger(stimulus.event), stimulus, earlier.depth + 1)
        self.findings.note(earlier.state, visit)
        for step in steps[1:]:
            visit = self._timer_visit(visit, step.state)
        return visit if visit.state is state else visit._replace(state=state)

    def _wait(self, visit: Visit) -> Iterator[Visit]:
        """The agent after each of its next timers."""
        for _ in range(_TIMERS_IN_A_ROW):
            before = visit.state
            if (due := self._kernel.timers.earliest(before)) == NEVER:
                return
            state, steps = self._allowance.advance(before, int(due))
            if state is before:
                return
            # A timer that changes nothing in view has no step of its own.
            for after in [step.state for step in steps] or [state]:
                visit = self._timer_visit(visit, after)
            yield (visit := visit._replace(state=state))

    def _timer_visit(self, earlier: Visit, state: AgentState) -> Visit:
        before, variables = earlier.state, self._kernel.definition.variables
        # As in the kernel, variables go before an `after` of the same instant.
        due = [
            Trigger(f"{name}.expired" if name in variables else name, True, after)
            for _, name, after in sorted(self._kernel.timers.rows(before), key=itemgetter(0))
        ]
        event = state.last_snapshot.event if state.seq != before.seq else None
        trigger = next((it for it in due if event in (None, it.event)), Trigger(event or "", True))
        # A deferred event is offered as if by a timer, but is none.
        if any(item.key == RELEASE for item in before.pending):
            trigger = Trigger(trigger.event)
        visit = Visit(state, earlier, trigger, None, earlier.depth + 1)
        self.findings.note(before, visit)
        return visit
