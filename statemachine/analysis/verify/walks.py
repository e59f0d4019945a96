"""Seeded random runs over all of a machine's events, on the real clock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random

from statemachine.analysis.verify.claims import Claim, Step
from statemachine.analysis.verify.traces import START, Moment, play, until_sought
from statemachine.definition.checking.properties import sendable_events
from statemachine.errors import StepError
from statemachine.kernel.state import NEVER
from statemachine.kernel.step import Kernel
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Choices, Sampler, Stimulus, WideSampler

RUN_LENGTH = 100
_IDS = 5
_SHARE_OF_WIDE_RUNS = 0.3


@dataclass
class Walked:
    runs: int
    seed: int
    steps: int = 0
    found: dict[Claim, list[Moment]] = field(default_factory=dict)


class Walker:
    def __init__(self, kernel: Kernel, claims: list[Claim], seed: int) -> None:
        definition = kernel.definition
        self._kernel, self._claims, self._seed = kernel, claims, seed
        self._random, self._intake = Random(seed), kernel.intake
        influence = Influence(definition, (item for claim in claims for item in claim.readings))
        given = [{}, *(item.samples for item in definition.properties.values() if item.samples)]
        self._events = list(sendable_events(definition).values())
        self._choices = {
            event.name: [Sampler(influence, samples, _IDS).choices(event) for samples in given]
            for event in self._events
        }
        wide = WideSampler(influence)
        self._wide_choices = {event.name: [wide.choices(event)] for event in self._events}
        self._latest: Step

    def run(self, runs: int, progress: Callable[[int], None]) -> Walked:
        walked = Walked(runs, self._seed)
        for run in range(runs):
            played: list[Moment] = []
            for moment, step in play(self._kernel, self._moments()):
                # A run ends only as time moves, so an endless chain of zero timers is still found.
                if len(played) >= RUN_LENGTH and moment.at > played[-1].at:
                    break
                self._latest = step
                played.append(moment)
                for claim in self._claims:
                    if claim not in walked.found and claim.sought(step):
                        walked.found[claim] = self._shortened(claim, played[1:])
            walked.steps += len(played)
            progress(run)
        return walked

    def _moments(self) -> Iterator[Moment]:
        """Each run favours a few events, since an even mix undoes as fast as it does."""
        random, now = self._random, START
        weights = [random.random() ** 4 + 0.001 for _ in self._events]
        patience = random.choice((0.05, 0.2, 0.5))
        samples = self._wide_choices if random.random() < _SHARE_OF_WIDE_RUNS else self._choices
        for _ in range(RUN_LENGTH):
            due = self._kernel.timers.earliest(self._latest.after)
            if due != NEVER and (random.random() < patience or not self._events):
                now = max(now, random.choice((int(due), int(due), int(due) - 1)))
                yield Moment(now, None)
            elif self._events:
                now += random.choice((0, 1000, 1000, 10_000, 60_000))
                yield Moment(now, self._stimulus(weights, samples))

    def _stimulus(self, weights: list[float], samples: dict[str, list[Choices]]) -> Stimulus | None:
        event = self._random.choices(self._events, weights)[0]
        choices = self._random.choice(samples[event.name])
        values = {name: self._random.choice(options) for name, options in choices.items()}
        try:
            return Stimulus.of(self._intake, event, values)
        except StepError:
            # A derived field failed, so an engine would have refused the event.
            return None

    def _shortened(self, claim: Claim, moments: list[Moment]) -> list[Moment]:
        """Drops events until every one that is left is needed."""
        for index in reversed(range(len(moments))):
            if index < len(moments) and moments[index].stimulus:
                fewer = [*moments[:index], Moment(moments[index].at, None), *moments[index + 1 :]]
                if (shorter := until_sought(self._kernel, claim, fewer)) is not None:
                    return self._shortened(claim, shorter)
        return moments
