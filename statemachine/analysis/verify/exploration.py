"""One list of events, searched a little at a time, and what that shows of each claim."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from statemachine.analysis.verify.claims import Claim, readings_of
from statemachine.analysis.verify.clock import ClockOracle
from statemachine.analysis.verify.search import Horizon, Node, Search
from statemachine.analysis.verify.space import Choice, Space
from statemachine.analysis.verify.sufficiency import undersampled
from statemachine.analysis.verify.traces import Player
from statemachine.analysis.verify.verdicts import Coverage, Outcome, Verdict
from statemachine.definition.checking.properties import sendable_events
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import (
    MOST_STIMULI,
    Given,
    Sampler,
    Stimulus,
    stimulus,
    variations,
)

NEVER_TRUE = "the search never made the condition true"
TRAPPED = "after this, neither waiting nor any event makes the condition true"
MAY_BE_TRAPPED = "after this, no way was found to make the condition true, but there may be one"
_PAST_BOUNDS = "reaching it may take larger counts or collections than the search's bounds allow"
_FEW_IDS = f"{NEVER_TRUE}, but more ids might; list them under 'samples'"
_CUT_SHORT = "the search was cut short; give fewer events or samples, or raise --max-steps"
_TIMING = "the result depends on timing that the search cannot resolve"
_CLOCK = "it depends on 'now', which only the random runs vary; use a timer instead"
_HOURS = "a way back waits for a calendar to change, and the real hours may not allow it"
_SLICE = 500
_EVERY_PATH = Horizon()


class Exploration:
    """It searches loosely, and then exactly for whatever turns on the timers' real lengths."""

    def __init__(
        self,
        player: Player,
        claims: Sequence[Claim],
        over: Sequence[str | Stimulus],
        samples: Given,
        limit: int,
        horizon: Horizon = _EVERY_PATH,
    ) -> None:
        """`over` holds the names of the events to send, or else each with its data."""
        self._player, self.claims, self._limit = player, list(claims), limit
        self._events = sendable_events(player.definition)
        influence, oracle = Influence(player.definition, readings_of(claims)), None
        sampler = Sampler(influence, samples)
        choices = {it: sampler.choices(self._events[it]) for it in over if isinstance(it, str)}
        self._stimuli = [it for it in over if isinstance(it, Stimulus)]
        sampled = sorted(undersampled(influence, choices))
        self.coverage = Coverage(choices, sampled)
        self._sizes = {name: prod(map(len, fields.values())) for name, fields in choices.items()}
        self.size = sum(self._sizes.values())
        # Whether what it finds is so for all events together, with any values.
        self.is_whole = choices.keys() == self._events.keys() and not sampled
        self._lacks_ids, self._timed = sampler.lacks_ids, list[Claim]()
        if influence.reads_clock:
            oracle = ClockOracle(player.definition)
            self._timed = [claim for claim in claims if oracle.affects(readings_of([claim]))]
            others = (claim for claim in claims if claim not in self._timed)
            influence = Influence(oracle.definition, readings_of(others))
            self._timed = list(claims) if influence.reads_clock else self._timed
        self._space = Space(player, influence, oracle)
        # Explorations of one shape go through the same states, whatever their claims.
        self.shape = repr(choices), *sampled, self._lacks_ids, bool(self._timed), self._space.shape
        self._slices = self._run(horizon)

    def advance(self) -> list[Verdict]:
        """Searches a little further. Each claim leaves `claims` as it gets its verdict."""
        verdicts = next(self._slices)
        self.claims = [it for it in self.claims if all(it is not v.claim for v in verdicts)]
        return [replace(verdict, searches=[self.coverage]) for verdict in verdicts]

    def _run(self, horizon: Horizon) -> Iterator[list[Verdict]]:
        if self.size > MOST_STIMULI:
            name = max(self._sizes, key=self._sizes.__getitem__)
            why = f"'{name}' has too many combinations of values; give it fewer 'samples'"
            yield [Verdict(claim, "undecided", why) for claim in self.claims]
        for name, choices in self.coverage.events.items():
            with_values = partial(stimulus, self._player.intake, self._events[name])
            self._stimuli += filter(None, map(with_values, variations(choices)))
        for exact in (False,) if self._space.loses_lengths else (False, True):
            search = Search(self._space, self._stimuli, self.claims, exact=exact, horizon=horizon)
            self.coverage.exact, has_ended = exact, False
            while not has_ended:
                search.claims = [claim for claim in search.claims if claim in self.claims]
                search.run(search.effort + _SLICE, self._limit)
                has_ended = search.is_complete or search.effort >= self._limit or not search.claims
                self.coverage.states, self.coverage.steps = len(search.nodes), search.steps
                self.coverage.bounds = sorted(search.bounds)
                found = [self._replayed(*search.found.popitem()) for _ in list(search.found)]
                rest = [self._unfound(claim, search) for claim in search.claims if has_ended]
                yield list(filter(None, found + rest))
        why = _CLOCK if self._space.oracle else _TIMING
        yield [Verdict(claim, "undecided", why) for claim in self.claims]

    def _replayed(self, claim: Claim, path: list[Choice]) -> Verdict | None:
        """None if it does not happen on the real clock."""
        traces = (
            self._player.until(claim.sought, it) for it in self._player.schedules(self._space, path)
        )
        trace = next(filter(None, traces), None)
        outcome: Outcome = "holds" if claim.kind == "reachable" else "fails"
        return Verdict(claim, outcome, trace=trace) if trace else None

    def _unfound(self, claim: Claim, search: Search) -> Verdict | None:
        """None if the timers' real lengths may change the answer."""
        if claim in self._timed or search.has_gaps:
            return Verdict(claim, "undecided", _CLOCK)
        may_stick = claim.kind == "always_reachable" and not search.always_returns(claim)
        if may_stick and (trap := search.first_trap(claim)):
            return self._trapped(claim, trap)
        if not search.is_complete:
            return Verdict(claim, "undecided", _CUT_SHORT)
        if may_stick:
            return Verdict(claim, "undecided", _PAST_BOUNDS) if search.bounds else None
        if claim.kind == "reachable" and (search.bounds or self._lacks_ids):
            return Verdict(claim, "undecided", _PAST_BOUNDS if search.bounds else _FEW_IDS)
        if claim.kind == "reachable":
            return Verdict(claim, "fails", NEVER_TRUE)
        if claim.kind == "always_reachable" and self._rests_on_hours(claim, search):
            return Verdict(claim, "partial", _HOURS)
        return Verdict(claim, "holds" if self.is_whole and not search.bounds else "partial")

    def _rests_on_hours(self, claim: Claim, search: Search) -> bool:
        """One calendar that opens and closes can be waited for. Two may never be open together."""
        calendars = self._player.definition.calendars.values()
        is_certain = len(calendars) <= 1 and not any(it.is_always_open for it in calendars)
        return not (is_certain or search.always_returns(claim, by_calendars=False))

    def _trapped(self, claim: Claim, trap: Node) -> Verdict | None:
        """It is certain only if the search had every event and value at hand."""
        for trace in self._player.schedules(self._space, trap.path()):
            if self._space.key(self._player.end_of(trace)) == trap.key:
                if self.is_whole:
                    return Verdict(claim, "fails", TRAPPED, trace)
                return Verdict(claim, "undecided", MAY_BE_TRAPPED, trace)
        return None
