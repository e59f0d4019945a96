"""On random days of every shipped machine, the forecast and the cards tell what then happens."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from random import Random

import pytest

from statemachine import RefusedError
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.walks import view_terms
from statemachine.definition.yaml.locations import shipped_names
from statemachine.diagram.frames import card_of
from statemachine.simulation.findings import BENEATH
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Sampler
from statemachine.times import parse_time
from tests.support import Agent, shipped

each_machine = pytest.mark.parametrize("name", shipped_names())


@cache
def standing_alone(name):
    """A shipped machine to which the test can send what its children would."""
    definition = shipped(name)
    events = {
        key: replace(event, origin="declared") if event.origin == "child" else event
        for key, event in definition.events.items()
    }
    return definition if events == definition.events else replace(definition, events=events)


@cache
def vocabulary(definition):
    """By event, several sets of values for its fields. Most are ones that no trial sends."""
    influence = Influence(
        definition, [*view_terms(definition, "shows"), *view_terms(definition, "reason")]
    )
    given = [{}, *(item.samples for item in definition.properties.values() if item.samples)]
    samplers = [Sampler(influence, samples, 3) for samples in given]
    return {
        name: (
            [sampler.choices(event) for sampler in samplers],
            Sampler(influence, {}, wide=True).choices(event),
        )
        for name, event in sendable_events(definition).items()
    }


class Day(Agent):
    def __init__(self, definition, seed):
        super().__init__(definition)
        self.chance, self.events = Random(seed), vocabulary(definition)
        # Each day favours a few events, since an even mix undoes as fast as it does.
        self.weights = [self.chance.random() ** 4 + 0.001 for _ in self.events]

    def pause(self):
        longest = self.chance.choice([1000, 1000, 20_000, 200_000, 2_000_000, 50_000_000])
        self.wait(self.chance.randrange(1, longest) / 1000)

    def anything(self):
        event = self.chance.choices(list(self.events), self.weights)[0]
        usual, wide = self.events[event]
        choices = wide if self.chance.random() < 0.2 else self.chance.choice(usual)
        data = {field: self.chance.choice(values) for field, values in choices.items()}
        agents = {snapshot.agent for snapshot in self.snapshots}
        if "item" in data and f"{self.name}/{event.split('.')[0]}/{data['item']}" not in agents:
            return self.anything()  # There is no such child to send it.
        derived = self.engine.definition.events[event].derived
        with suppress(RefusedError):
            self.send(event, **{k: v for k, v in data.items() if v is not None or k in derived})
        return event, data

    @property
    def own_snapshots(self):
        return [snapshot for snapshot in self.snapshots if snapshot.agent == self.name]

    def forecast(self):
        return self.engine.forecast(self.name)


def check_forecasts(day, steps):
    """Gives the number of changes that it saw come true."""
    foreseen = 0
    for _ in range(steps):
        forecast, first = day.forecast(), len(day.own_snapshots) - 1
        day.pause()
        happened = [
            (parse_time(new.updated_at), new.state, new.reason)
            for old, new in pairwise(day.own_snapshots[first:])
            if (old.state, old.reason) != (new.state, new.reason)
        ]
        now = day.forecast()
        timed = [(it.at, it.state, it.reason) for it in forecast.if_nothing_happens]
        assert happened == [change for change in timed if change[0] <= now.now]
        before = day.shows
        if now.on_event and day.chance.random() < 0.4:
            change = day.chance.choice(now.on_event)
            day.send(change.event, **change.data)
            assert day.shows == (change.state, change.reason)
        else:
            event, data = day.anything()
            listed = {(it.state, it.reason) for it in now.on_event if it.event == event}
            # A forecast does not try what would lapse in the instant that it arrives.
            assert day.shows in {before, *listed} or data.get("expires_in") == 0, event
        foreseen += len(happened) + (day.shows != before)
    return foreseen


def public_moves(day, steps):
    for _ in range(steps):
        day.pause()
        day.anything()
    carded = [(card_of(shipped(item.machine), item), item) for item in day.own_snapshots]
    return [(old, new, snapshot) for (old, _), (new, snapshot) in pairwise(carded) if old != new]


def is_on_card(old, new, snapshot):
    ways = (way for way in old.ways if snapshot.event in (*way.events, *way.timers))
    targets = {target.name: target for way in ways for target in way.targets}
    if new.name in targets:
        return snapshot.reason in targets[new.name].reasons
    is_revealed = any(note.startswith("If") and new.name in note for note in old.notes)
    return BENEATH in targets or (is_revealed and snapshot.beneath in targets)


@each_machine
def test_the_forecast_is_what_then_happens(name):
    definition = standing_alone(name)
    foreseen = sum(check_forecasts(Day(definition, seed), 15) for seed in range(6))
    # A council ends early in most days, so it has fewer changes to show.
    assert foreseen > (5 if name == "council" else 10)


@each_machine
def test_every_public_move_is_on_a_card(name):
    definition = standing_alone(name)
    moves = [move for seed in range(25) for move in public_moves(Day(definition, seed), 40)]
    assert len(moves) > (20 if name == "council" else 40)
    assert {
        (old.name, item.event, new.name)
        for old, new, item in moves
        if not is_on_card(old, new, item)
    } == set()
