"""The report, against an independent calculation on random months."""

import csv
import io
import random
import statistics
from collections import Counter, defaultdict
from itertools import groupby, pairwise

import pytest

from statemachine import Engine, ManualClock, load, read_store
from statemachine.analysis.report import report_on
from statemachine.runtime.period import Period
from statemachine.times import parse_time
from tests.runtime.stores.conftest import durable, postgres  # noqa: F401
from tests.support import START, rounds

HOUR, MONTH, ZERO = 3_600_000, 30 * 24, parse_time(START)
AGENTS = ["ann", "bob", "cy", "di"]
EVENTS = [
    ("blocker.raised", {"blocker": "b"}),
    ("blocker.cleared", {"blocker": "b"}),
    ("blocker.cleared", {"blocker": "b"}),
    ("approval.requested", {"approval": "p"}),
    ("approval.resolved", {"approval": "p"}),
    ("run.started", {"run": "r"}),
    ("run.finished", {"run": "r"}),
    ("qa.passed", {}),
]


def random_month(office, store, seed):
    """Gives each agent's changes, as (ms, state, needs a person) from a subscriber."""
    pick, clock, changes = random.Random(seed), ManualClock(START), defaultdict(list)

    def note(snapshot):
        seen = parse_time(snapshot.updated_at), snapshot.state, snapshot.meta["needs_person"]
        changes[snapshot.agent].append(seen)

    with Engine(office, clock=clock, store=store, fsync=False) as engine:
        engine.subscribe(note)
        for hour in sorted(pick.sample(range(MONTH), 120)):
            clock.advance_to((ZERO + hour * HOUR) / 1000)
            engine.send(agent := pick.choice(AGENTS), *pick.choice(EVENTS))
            if pick.random() < 0.05:
                clock.advance("20m")
                engine.remove(agent, keep_history=True)
                changes[agent].append((ZERO + hour * HOUR + HOUR // 3, None, None))
        clock.advance_to((ZERO + MONTH * HOUR) / 1000)
    return changes


def by_looking(changes, start, end):
    """Cuts the period at every change, and looks up what was shown in each piece."""
    cuts = sorted({start, end, *(at for at, _, _ in changes if start < at < end)})
    states, needs = Counter(), []
    for left, right in pairwise(cuts):
        _, state, need = [(0, None, None), *(it for it in changes if it[0] <= left)][-1]
        if state:
            states[state] += right - left
        # A need that ends and comes back in the same instant is a new wait.
        ends = sum(not other for at, _, other in changes if at <= left)
        needs.append((bool(need) and (ends,), right - left))
    waits = [sum(n for _, n in group) for key, group in groupby(needs, lambda it: it[0]) if key]
    return states, waits


@pytest.mark.parametrize("seed", range(rounds(2, 30)))
def test_it_agrees_with_an_independent_count_on_a_random_month(office, durable, seed):  # noqa: F811
    month, pick = random_month(office, durable, seed), random.Random(seed)
    periods = [sorted(pick.sample(range(-HOUR, MONTH * HOUR), 2)) for _ in range(12)]
    with read_store(durable) as reader:
        for start, end in ((ZERO + a, ZERO + b) for a, b in [(0, MONTH * HOUR), *periods]):
            expected = {agent: by_looking(seen, start, end) for agent, seen in month.items()}
            spans = []
            found = report_on(Period(reader, start, end), on_wait=spans.append)
            assert {
                row.agent: (row.totals, row.waits, row.waited, row.longest) for row in found.rows
            } == {
                agent: (states, len(waits), sum(waits), max(waits, default=0))
                for agent, (states, waits) in expected.items()
                if states
            }
            waits = [wait for _, some in expected.values() for wait in some]
            assert sorted(span.length for span in spans) == sorted(waits)
            assert found.totals == sum((states for states, _ in expected.values()), Counter())
            assert (found.waits, found.waited) == (len(waits), sum(waits))
            assert found.median == round(statistics.median(waits or [0]))
            assert found.longest == max(waits, default=0)
            assert found.warnings == []


@pytest.mark.parametrize("seed", range(rounds(3, 30)))
def test_pruning_changes_no_state_in_a_later_period(office, tmp_path, seed):
    random_month(office, store := tmp_path / "a.db", seed)
    end = ZERO + MONTH * HOUR
    with Engine(office, clock=ManualClock(end / 1000), store=store) as engine:
        start = parse_time(next(engine.journal(since=(ZERO + 200 * HOUR) / 1000)).at)
        whole = report_on(Period(engine, start, end))
        assert engine.prune(start / 1000)
        pruned = report_on(Period(engine, start, end))
        # Nothing tells the state of an agent whose oldest kept step is its removal.
        oldest = {
            step.agent: step for step in engine.steps()[::-1] if step.snapshot or step.removed
        }
        unknown = {agent for agent, step in oldest.items() if step.removed}
        assert {row.agent: row.totals for row in pruned.rows if row.agent not in unknown} == {
            row.agent: row.totals for row in whole.rows if row.agent not in unknown
        }
        assert bool(pruned.warnings) == bool(unknown)
        assert "Pruning may have taken" in report_on(Period(engine, ZERO, end)).warnings[0]


def test_a_wait_whose_start_was_pruned_is_counted_whether_it_has_ended_or_not(office):
    clock = ManualClock(START)
    with Engine(office, clock=clock, store=":memory:") as engine:
        for agent in ("ann", "bob"):
            engine.send(agent, "blocker.raised", {"blocker": "b"})
        clock.advance("10d")
        engine.start("cy")
        engine.prune(clock.now)
        clock.advance("3d")
        engine.send("bob", "blocker.cleared", {"blocker": "b"})
        clock.advance("1d")
        found = report_on(Period(engine, ZERO + 12 * 24 * HOUR))
    assert [(row.agent, row.totals["blocked"], row.waited) for row in found.rows] == [
        ("ann", 48 * HOUR, 48 * HOUR),
        ("bob", 24 * HOUR, 24 * HOUR),
        ("cy", 0, 0),
    ]


def test_the_future_is_not_counted(office):
    clock = ManualClock(START)
    with Engine(office, clock=clock, store=":memory:") as engine:
        engine.send("ann", "blocker.raised", {"blocker": "b"})
        clock.advance("2h")
        assert report_on(Period(engine, 0, ZERO + MONTH * HOUR)).waited == 2 * HOUR


def test_a_childs_wait_is_counted_once_and_its_time_stops_when_it_ends():
    clock = ManualClock(START)
    with Engine(load("council"), clock=clock, store=":memory:") as engine:
        engine.send("c", "council.convened", {"question": "Ship?", "roles": ["qa"]})
        engine.send("c/task/qa", "task.claimed")
        engine.send("c/task/qa", "task.blocked", {"reason": "No key"})
        clock.advance("1m")
        assert engine.snapshot("c").meta["needs_person"]
        engine.send("c", "council.cancelled")
        clock.advance("1h")
        found = report_on(Period(engine))
    child, parent = found.rows
    assert (child.agent, child.totals, child.waits) == ("c/task/qa", {"blocked": 60_000}, 1)
    assert (parent.waits, found.waits, found.waited) == (0, 1, 60_000)
    assert found.totals == parent.totals == {"asking": 60_000, "cancelled": HOUR}


def test_no_name_is_a_formula_in_the_csv(office):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", 'a,"b";=1', "zoë"]
    clock = ManualClock(START)
    with Engine(office, clock=clock, store=":memory:") as engine:
        for name in names:
            engine.send(name, "blocker.raised", {"blocker": "b"})
        clock.advance(1.5)
        text = report_on(Period(engine)).to_csv()
    rows = list(csv.DictReader(io.StringIO(text.encode().decode("utf-8-sig"))))
    assert {row["agent"] for row in rows} == {f"'{name}" for name in names[:4]} | {*names[4:]}
    assert {(row["seconds_blocked"], row["waits"]) for row in rows} == {("1.5", "1")}
    assert text.startswith("\ufeffagent,")
