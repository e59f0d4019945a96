"""Seeded random runs over all of a machine's events, on the real clock."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from random import Random

from statemachine.analysis.verify.claims import Claim, Observed
from statemachine.analysis.verify.traces import Line, Player, Trace
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import matches
from statemachine.kernel.state import NEVER, AgentState
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Sampler, stimulus

_RUN_LENGTH = 100
_IDS = 5
_SHARE_OF_WIDE_RUNS = 0.3


class Walker:
    def __init__(self, player: Player, influence: Influence, seed: int) -> None:
        properties = player.definition.properties.values()
        self.player, self._starts = player, player.starts()
        self._events = list(sendable_events(player.definition).values())
        given = {repr(it.samples): it.samples for it in properties if it.samples}
        samplers = [Sampler(influence, samples, _IDS) for samples in ({}, *given.values())]
        wide = Sampler(influence, {}, wide=True)
        self._usual = {it.name: [one.choices(it) for one in samplers] for it in self._events}
        self._wide = {it.name: [wide.choices(it)] for it in self._events}
        self.seed, self.steps = seed, 0
        # How many runs had each list of leads, and each run with the state in which it ended.
        self.made = Counter[tuple[str, ...]]()
        self.runs: list[tuple[Trace, AgentState]] = []
        self._latest: Observed

    def run(self, claims: Sequence[Claim], leads: tuple[str, ...] = ()) -> dict[Claim, Trace]:
        """Makes one run, and gives the way to what each claim seeks, if it came upon that.

        With `leads`, it favours the events that match them, and ends at the first fault.
        """
        played: Trace = []
        found: dict[Claim, Trace] = {}
        for line, step in self.player.play(self._lines(leads)):
            self._latest = step
            played.append(line)
            for claim in claims:
                if claim not in found and claim.sought(step):
                    found[claim] = played.copy()
            if leads and any(claim.kind != "reachable" for claim in found):
                break
        self.steps += len(played)
        self.runs.append((played, self._latest.after))
        return found

    def _lines(self, leads: tuple[str, ...]) -> Iterator[Line]:
        """Each run favours a few events, since an even mix undoes as fast as it does."""
        # A seed of its own keeps a run the same, whatever runs other claims were given before it.
        random = Random(f"{self.seed} {sorted(leads)} {self.made[leads]}")
        self.made[leads] += 1
        favour = (matches(leads, it.name) if leads else random.random() ** 4 for it in self._events)
        weights = list(accumulate(weight + 0.001 for weight in favour))
        patience = random.choice((0.05, 0.2, 0.5))
        samples = self._wide if random.random() < _SHARE_OF_WIDE_RUNS else self._usual
        yield Line(now := random.choice(self._starts))
        for _ in range(_RUN_LENGTH):
            due = self.player.timers.earliest(self._latest.after)
            if due != NEVER and (random.random() < patience or not self._events):
                yield Line(now := max(now, int(due) - random.choice((0, 0, 1))))
            elif self._events:
                now = int(min(due, now + random.choice((0, 1000, 1000, 10_000, 60_000))))
                event = random.choices(self._events, cum_weights=weights)[0]
                choices = random.choice(samples[event.name])
                values = {name: random.choice(options) for name, options in choices.items()}
                if sent := stimulus(self.player.intake, event, values):
                    yield Line(now, sent)


def shortened(trace: Trace, still_shows: Callable[[Trace], Trace | None]) -> Trace:
    """Drops events until every one that is left is needed, and then the waits if it can."""
    size = len(trace)
    while size := size // 2:
        for start in reversed(range(1, len(trace), size)):
            if any(line.stimulus for line in trace[start : start + size]):
                waited = Line(trace[start : start + size][-1].at)
                trace = still_shows([*trace[:start], waited, *trace[start + size :]]) or trace
    stimuli = [None, *(line.stimulus for line in trace if line.stimulus)]
    hurried = [Line(trace[0].at + 1000 * index, it) for index, it in enumerate(stimuli)]
    return still_shows(hurried) or trace
