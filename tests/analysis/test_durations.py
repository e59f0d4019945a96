"""Time in a state, against a count of every second."""

import random
from collections import Counter

from statemachine import Engine, ManualClock
from statemachine.analysis.durations import Span, SpanTracker, spans, totals
from tests.support import machine

LAMP = """
machine: lamp
reasons: [switched]
reason: switched
events: {dark: {}, dim: {}, bright: {}}
transitions: [{on: dark, to: dark}, {on: dim, to: dim}, {on: bright, to: bright}]
states: {dark: {}, dim: {}, bright: {}}
"""


def snapshots(script):
    """Of (second, agent, event), in order."""
    seen = []
    with Engine(machine(LAMP), clock=ManualClock(0)) as engine:
        for second, agent, event in script:
            seen += engine.send(agent, event, at=second).snapshots
    return seen


def test_a_period_cuts_through_a_state_and_the_last_state_stands_to_its_end():
    seen = snapshots([(0, "a", "dim"), (10, "a", "bright"), (12, "a", "bright"), (20, "a", "dim")])
    assert list(spans(seen, 4_000, 60_000)) == [
        Span("a", "dim", 4_000, 10_000),
        Span("a", "bright", 10_000, 20_000),
        Span("a", "dim", 20_000, 60_000),
    ]
    assert list(totals(spans(seen, 4_000, 15_000)).items()) == [("dim", 6_000), ("bright", 5_000)]


def test_a_closed_agent_has_no_more_time():
    tracker = SpanTracker(0, 60_000, lambda snapshot: snapshot.state != "dark")
    for snapshot in snapshots([(0, "a", "dim"), (5, "a", "bright")]):
        assert tracker.add(snapshot) is None
    assert tracker.close("a", 9_000) == Span("a", True, 0, 9_000)
    assert tracker.finish() == []


def test_mixed_agents_agree_with_a_count_of_every_second():
    for seed in range(20):
        pick = random.Random(seed)
        seconds = sorted(pick.randrange(50) for _ in range(30))
        script = [(at, pick.choice("ab"), pick.choice(["dark", "dim", "bright"])) for at in seconds]
        start, end = sorted(pick.sample(range(60), 2))
        expected = Counter()
        for second in range(start, end):
            standing = {agent: event for at, agent, event in script if at <= second}
            expected.update(dict.fromkeys(standing.items(), 1000))
        found = Counter()
        for span in spans(snapshots(script), start * 1000, end * 1000):
            found[span.agent, span.value] += span.length
        assert found == expected, seed
