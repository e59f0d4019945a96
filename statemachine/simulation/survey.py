"""Every way from one public state to another, found by running the kernel.

There are too many agents to visit, so it works in two passes. The first goes on from an agent only
if that has a trait which no earlier one had. The second combines what the first found: it replays
each way out with the story of each other state put before it, or before its last step.

Every way that it finds can really happen. It may miss a rare one. It draws no random numbers.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count, groupby, islice

from statemachine.definition.model import Definition, matches
from statemachine.errors import StepError
from statemachine.kernel.deferral import RELEASE
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.samples import Stimulus
from statemachine.simulation.sightings import Moment, Sighting, Sightings, Trigger
from statemachine.simulation.traits import Traits
from statemachine.simulation.trials import Allowance, Trials, is_made_up, timer_steps

MOST_EXPLORING_STEPS = 12_000
MOST_COMBINING_STEPS = 100_000
_MOST_SETUPS = 50
# An event with no more variations of its data than this is always tried with them all.
_FEW_VARIATIONS = 10
_TIMERS_IN_A_ROW = 20
# A story is put in this long before a timer, so that what it starts is still running then.
_LAST_MOMENT = 1000


def survey(definition: Definition) -> dict[str, Sighting]:
    """By card, the first being where an agent starts. Raises StepError if none can."""
    search = _Search(definition)
    search.explore()
    search.combine()
    return dict(search.sightings.by_card)


class _Search:
    def __init__(self, definition: Definition) -> None:
        self._kernel = Kernel(definition)
        self._trials = Trials(self._kernel)
        self._ignoring = [
            (entry.on, entry.when and self._kernel.compiler.evaluator(entry.when, entry.place))
            for entry in definition.ignore
        ]
        self._start = Moment(self._kernel.start(0))
        self._allowance = Allowance(MOST_EXPLORING_STEPS)
        self.sightings = Sightings(self._kernel, self._start.state)
        # The first agent to have each public state and reason, and to be in each state.
        self._arrivals: dict[object, Moment] = {}
        self._traits = Traits(self._kernel, self._trials.influence)
        # For each variation of an event, the states in which it did only what a plainer one did.
        # It is None for good once the variation has made a difference.
        self._redundant_in: dict[str, int | None] = {}

    def explore(self) -> None:
        """Goes on first from agents with a new card or trait, then with a trait new to the card."""
        traits, order = self._traits, count()
        seen: set[tuple[str, int]] = set()
        known: dict[str | None, int] = defaultdict(int)
        turns = Counter[tuple[str, int]]()
        waiting = [(0, 0, 0, self._start)]
        while waiting and not self._allowance.is_spent:
            for moment in self._try_everything(heapq.heappop(waiting)[-1]):
                key = card, bits = self.sightings.card_of(moment.state), traits.of(moment.state)
                # An agent that has finished never moves, so one for each card is enough.
                if key in seen or (moment.state.configuration.finished and known[card]):
                    continue
                seen.add(key)
                is_new = bits & ~known[None] or not known[card]
                rank = 0 if is_new else 1 if bits & ~known[card] else 2
                known[None] |= bits
                known[card] |= bits
                # Cards take turns, so that one with many agents starves no other.
                turns[card, rank] += 1
                heapq.heappush(waiting, (rank, turns[card, rank], next(order), moment))
                self._note_arrival(card, moment)

    def combine(self) -> None:
        self._allowance = Allowance(MOST_COMBINING_STEPS)
        arrivals = {id(moment): moment for moment in self._arrivals.values()}
        setups = [self._with_other_ids(item) for item in islice(arrivals.values(), _MOST_SETUPS)]
        prepared = [self._play(self._start, setup) for setup in setups]
        card_of, arrived = self.sightings.card_of, set()
        # Ways that this loop finds are appended to the list, and so are combined too.
        for way in self.sightings.ways:
            *_, before, last = self._start, *(story := way.example.story())
            late = before
            if last.trigger.is_timer:
                late = before._replace(state=before.state.successor(last.state.now - _LAST_MOMENT))
            for setup, ready in zip(setups, prepared, strict=True):
                self._play(ready, story)
                end = self._play(late, [*setup, last])
                if last.trigger.is_timer and card_of(end.state) == card_of(before.state):
                    # The setup put the move off, perhaps until a timer of its own.
                    next(self._wait(end), None)
            for moment in self._try_everything(before):
                # An event that changed nothing in view may have used up a retry, so send it again.
                if moment.stimulus and moment.state.seq == before.state.seq:
                    self._send(moment, moment.stimulus)
            timer = last.trigger.is_timer and last.trigger
            if (arrival := (card_of(before.state), timer, card_of(last.state))) not in arrived:
                arrived.add(arrival)
                self._try_everything(last)
            else:
                next(self._wait(last), None)
            if self._allowance.is_spent:
                return

    def _note_arrival(self, card: str, moment: Moment) -> None:
        for key in ((card, moment.state.shown[1]), *moment.state.configuration.leaves):
            if key not in self._arrivals or self._arrivals[key].depth > moment.depth:
                self._arrivals[key] = moment

    def _with_other_ids(self, moment: Moment) -> list[Moment]:
        """Its story, with ids that no other story has, so that both can be played on one agent."""
        story = moment.story()
        for index, step in enumerate(story):
            if stimulus := step.stimulus:
                ids = {key: f"{id_}00" for key, id_ in stimulus.written.items() if is_made_up(id_)}
                data = {key: ids.get(key, value) for key, value in stimulus.data.items()}
                renamed = Stimulus(stimulus.event, stimulus.written | ids, data)
                story[index] = step._replace(stimulus=renamed)
        return story

    def _try_everything(self, moment: Moment) -> list[Moment]:
        found: list[Moment] = []
        for _, group in groupby(self._trials.on(moment.state), lambda stimulus: stimulus.event):
            if len(variations := list(group)) > _FEW_VARIATIONS:
                found += self._try_telling_ones(moment, variations)
            else:
                found += (self._send(moment, stimulus) for stimulus in variations)
        found += self._wait(moment)
        if not self._allowance.is_spent:
            self.sightings.by_card[self.sightings.card_of(moment.state)].is_tried = True
        return found

    def _try_telling_ones(self, moment: Moment, variations: list[Stimulus]) -> Iterator[Moment]:
        """Most of an event's variations do the same, and would use up the allowance."""
        results, active = set(), moment.state.active
        for stimulus in variations:
            key = f"{stimulus.event}{stimulus.written}"
            states = self._redundant_in.get(key, 0)
            if states is not None and not active & ~states:
                continue
            after = self._send(moment, stimulus)
            outputs = (name for name, _ in after.state.outputs)
            result = self._traits.of(after.state), *after.state.shown[:2], *outputs
            is_telling = states is None or result not in results
            self._redundant_in[key] = None if is_telling else (states or 0) | active
            results.add(result)
            yield after

    def _play(self, moment: Moment, story: list[Moment]) -> Moment:
        for step in story:
            if step.stimulus:
                moment = self._send(moment, step.stimulus)
                continue
            for moment in self._wait(moment):  # noqa: B020
                if moment.trigger == step.trigger:
                    break
        return moment

    def _send(self, earlier: Moment, stimulus: Stimulus) -> Moment:
        # Each event takes 1 ms, so that timers which two events start do not run out together.
        now = earlier.state.now + 1
        if now >= earlier.state.deadline or self._allowance.is_spent:
            return earlier
        if not self._trials.can_come(earlier.state, stimulus):
            return earlier
        try:
            state = self._kernel.step(earlier.state, stimulus.event, stimulus.data, now)
        except StepError:
            self._allowance.charge_failure()
            return earlier
        self._allowance.charge(state)
        if state.mail:
            # Mail leaves a step due at once, which only an engine needs.
            state.deadline = self._kernel.timers.earliest(state)
        if state.seq == earlier.state.seq and self._ignores(earlier.state, stimulus):
            return earlier
        moment = Moment(state, earlier, Trigger(stimulus.event), stimulus, earlier.depth + 1)
        self.sightings.note(earlier.state, moment)
        return moment

    def _ignores(self, state: AgentState, stimulus: Stimulus) -> bool:
        return any(
            matches(on, stimulus.event) and (not test or test(state.values, stimulus.data, state))
            for on, test in self._ignoring
        )

    def _wait(self, moment: Moment) -> Iterator[Moment]:
        variables = self._kernel.definition.variables
        for after in islice(timer_steps(moment.state, self._allowance), _TIMERS_IN_A_ROW):
            before = moment.state
            # As in the kernel, variables go before an `after` of the same instant.
            due = min(self._kernel.timers.each(before), key=lambda t: t.deadline, default=None)
            if due is None or due.deadline > after.now:
                moment = moment._replace(state=after)
                continue
            event = f"{due.name}.expired" if due.name in variables else due.name
            event = (after.seq != before.seq and after.latest[2]) or event
            # A deferred event is offered as if by a timer, but is none.
            is_timer = all(item.key != RELEASE for item in before.pending)
            trigger = Trigger(event, is_timer, due.transition)
            moment = Moment(after, moment, trigger, None, moment.depth + 1)
            self.sightings.note(before, moment)
            yield moment
