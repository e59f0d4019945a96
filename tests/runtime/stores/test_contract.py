"""What every store does."""

import io

import pytest

from statemachine import Engine, InputError, ManualClock, StepError, StoreError, UnknownAgentError
from statemachine.records import trace_of
from statemachine.runtime.replay import Replay, journal_lines, read_events
from tests.agents.office.days import random_day
from tests.support import Agent

LAMP = """
    events: {press: {}, divide: {by: int}}
    vars: {presses: int}
    record:
      - {on: press, do: [presses += 1]}
      - {on: divide, do: [presses = presses // event.by]}
    states:
      dark: {transitions: [{on: press, to: lit}]}
      lit: {transitions: [{after: 60s, to: dark}]}
"""


@pytest.fixture
def lamp(store):
    agent = Agent(LAMP, store=store)
    with agent.engine:
        yield agent


def test_history_and_the_state_at_a_past_time(lamp):
    lamp.wait(10)
    lamp.send("press")
    lamp.wait("1h")
    history = lamp.engine.history
    assert history("a") == lamp.snapshots
    assert [trace_of(item) for item in history("a")] == [trace_of(item) for item in lamp.snapshots]
    assert history("a", since="2026-03-02T09:00:10Z") == lamp.snapshots[1:]
    assert history("a", until="2026-03-02T09:01:09.999Z", last=1)[0].state == "lit"
    assert history("a", until="2026-03-02T09:01:10Z", last=1)[0].state == "dark"


def test_an_id_applies_once_for_its_agent(lamp):
    press = {"agent": "a", "event": "press", "id": "x"}
    results = lamp.engine.send_all([press, press, press | {"agent": "b"}])
    assert [result.duplicate for result in results] == [False, True, False]
    assert lamp.engine.send("a", "press", id="x").duplicate
    assert lamp.vars == {"presses": 1}


@pytest.mark.parametrize(("data", "error"), [({"by": 0}, StepError), ({}, InputError)])
def test_a_batch_commits_whole_or_not_at_all(lamp, data, error):
    good = [{"agent": agent, "event": "press", "id": "x"} for agent in "ab"]
    with pytest.raises(error):
        lamp.engine.send_all([*good, {"agent": "a", "event": "divide", "data": data}])
    assert lamp.engine.snapshots() == lamp.snapshots == lamp.engine.history("a")
    assert not any(result.duplicate for result in lamp.engine.send_all(good))


def test_a_subscriber_hears_only_what_has_committed(lamp):
    stored = []
    lamp.engine.subscribe(lambda snapshot: stored.append(snapshot in lamp.engine.history("a")))
    lamp.send("press")
    lamp.wait(60)
    assert stored == [True, True]


def test_the_feed_resumes_from_any_cursor(lamp):
    for agent in "abc":
        lamp.engine.send(agent, "press")
    end = lamp.engine.cursor()
    lamp.wait(60)
    first = lamp.engine.feed(limit=2)
    rest = lamp.engine.feed(first[-1][0])
    assert [snapshot for _, snapshot in first + rest] == lamp.snapshots
    assert [snapshot.state for _, snapshot in lamp.engine.feed(end)] == ["dark"] * 3


def test_pruning_drops_old_history_and_ids_but_no_agent_or_cursor(lamp):
    lamp.engine.send("a", "press", id="x")
    end = lamp.engine.cursor()
    lamp.wait(30)
    assert lamp.engine.prune(lamp.clock.now) == 2
    assert (lamp.engine.history("a"), lamp.now.state) == ([], "lit")
    lamp.wait(30)
    assert [snapshot.state for _, snapshot in lamp.engine.feed(end)] == ["dark"]
    assert not lamp.engine.send("a", "press", id="x").duplicate


def test_retention_keeps_a_store_from_growing(store):
    lamp = Agent(LAMP, store=store, retain="1h")
    with lamp.engine:
        for _ in range(30):
            lamp.send("press")
            lamp.wait("10m")
        assert len(lamp.engine.history("a")) == 12


def test_a_removed_agent_leaves_nothing(lamp):
    lamp.engine.send("a", "press", id="x")
    lamp.engine.remove("a")
    lamp.wait("1h")
    assert lamp.engine.snapshots() == lamp.engine.feed() == []
    with pytest.raises(UnknownAgentError):
        lamp.engine.history("a")
    assert [item.seq for item in lamp.engine.send("a", "press", id="x").snapshots] == [1, 2]


def test_a_cursor_is_never_given_out_twice(lamp):
    engine = lamp.engine
    for gone, new in ("ab", "bc", "cd", "de"):
        end = engine.cursor()
        engine.remove(gone) if gone in "ad" else engine.prune(2**33)
        assert list(engine.journal()) == []
        started = engine.start(new).snapshots
        assert [snapshot for _, snapshot in engine.feed(end)] == started != []


def test_names_and_notes_stay_text(office, store):
    name, note = "o'; DROP TABLE x; -- %s ? 🙂", "nul \0 %(x)s \\"
    agent = Agent(office, name, store=store)
    with agent.engine:
        agent.engine.send(name, "run.failed", {"run": "r", "note": note}, id=name)
        assert (agent.engine.history(name)[-1].note, agent.now.agent) == (note, name)


def test_the_journal_replays_to_the_same_snapshots(office, store):
    agent = Agent(office, store=store)
    with agent.engine:
        for number, (gap, event, data) in enumerate(random_day(3, 300)):
            agent.wait(gap)
            agent.engine.send(
                "ab"[number % 2], event, data, at=agent.clock.now.timestamp() - number % 7
            )
        agent.wait("3h")
        lines = "\n".join(journal_lines(agent.engine.journal()))
    clock, again = ManualClock(), []
    engine = Engine(office, clock=clock)
    engine.subscribe(again.append)
    list(Replay(engine, clock, None).run(read_events(io.BytesIO(lines.encode()))))

    def by_agent(snapshots):
        return sorted(snapshots, key=lambda snapshot: snapshot.agent)

    assert by_agent(again) == by_agent(agent.snapshots)


def test_an_engine_with_no_store_says_that_it_has_no_history():
    with pytest.raises(StoreError, match="keeps no history"):
        Agent(LAMP).engine.history("a")
