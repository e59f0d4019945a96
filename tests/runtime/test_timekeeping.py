"""Nothing stops a timer: not a subscriber, a clock set back, nor another agent's catch-up."""

import queue
import threading
import time
from datetime import datetime
from unittest.mock import Mock

import pytest

from statemachine import Engine, InputError, limits
from statemachine.runtime import clocks, scheduler
from tests.runtime.bell import PATIENCE
from tests.support import Agent, machine

TICKER = """
    events: {tick: {}, arm: {}}
    functions: {fired: {args: {}, returns: int}}
    vars: {n: int}
    states:
      idle: {transitions: [{on: tick, to: ticking}, {on: arm, to: armed}]}
      ticking: {transitions: [{after: 1s, to: ticking, do: [n += 1]}]}
      armed: {transitions: [{after: 20ms, to: spent, do: [n = fired()]}]}
      spent: {}
"""


@pytest.fixture
def fired():
    """Reading a snapshot would fire the timer, so a host function tells of it."""
    return queue.Queue()


@pytest.fixture
def ticker(fired):
    return machine(TICKER, fired=lambda: fired.put(threading.current_thread().name) or 1)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("leaves", [False, True])
def test_a_subscriber_that_blocks_or_exits_delays_no_timer(fired, leaves):
    sent, entered, release, heard = threading.Event(), threading.Event(), threading.Event(), []

    def fire():
        # A sender that is still running subscribers would run `trouble` for the timer too.
        sent.wait(PATIENCE)
        fired.put(threading.current_thread().name)
        return 1

    def trouble(snapshot):
        if (snapshot.agent, snapshot.state) == ("a", "spent"):
            entered.set()
            if leaves:
                raise SystemExit
            release.wait(PATIENCE)

    with Engine(machine(TICKER, fired=fire)) as engine:
        engine.subscribe(trouble)
        engine.subscribe(
            lambda snapshot: snapshot.state == "spent" and heard.append(snapshot.agent)
        )
        engine.send("a", "arm")
        sent.set()
        assert entered.wait(PATIENCE)
        engine.send("b", "arm")
        assert [fired.get(timeout=PATIENCE) for _ in "ab"] == ["statemachine-timers"] * 2
        release.set()
    assert heard == ["a", "b"]


def test_a_timer_is_set_before_the_sender_runs_a_slow_subscriber(ticker, fired):
    seen = []
    with Engine(ticker, store=":memory:") as engine:
        engine.subscribe(lambda item: item.state == "armed" and seen.append(fired.get(timeout=20)))
        engine.send("a", "arm")
    assert seen == ["statemachine-timers"]


def test_an_interrupt_while_timers_fire_loses_none_of_them():
    fired = Mock(side_effect=[1, KeyboardInterrupt, 1, 1])
    agent = Agent(machine(TICKER, fired=fired))
    for name in "ab":
        agent.engine.send(name, "arm")
    with pytest.raises(KeyboardInterrupt):
        agent.wait(1)
    agent.wait(0)
    assert [item.agent for item in agent.snapshots if item.state == "spent"] == ["a", "b"]


def test_time_runs_on_past_a_small_step_back_and_follows_a_large_one(monkeypatch):
    wall, steady = [5000], [0]
    monkeypatch.setattr(clocks, "time", type("Time", (), {}))
    clocks.time.time_ns, clocks.time.monotonic = lambda: wall[0] * 10**9, lambda: steady[0]
    clock = clocks._SteadyClock()

    def after(seconds, jump=0):
        wall[0], steady[0] = wall[0] + seconds + jump, steady[0] + seconds
        return clock.time() / 1000

    assert [after(0), after(10), after(20, -30)] == [5000, 5010, 5029]
    assert after(1000) == wall[0]
    assert after(1, 3600) == wall[0]
    assert (after(1, -3600), clock.set_back) == (wall[0], 3_599_950)


def test_a_timer_fires_after_the_system_clock_is_set_back(ticker, fired, monkeypatch):
    with Engine(ticker) as engine:
        engine.send("a", "arm")
        true_time = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: true_time() - 3600 * 10**9)
        assert fired.get(timeout=PATIENCE)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "CATCH_UP", 500)
    monkeypatch.setattr(scheduler, "TIMERS_A_SLICE", 200)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("store", [None, ":memory:"])
def test_an_event_too_far_from_its_agents_time_is_refused(ticker, store):
    agent = Agent(ticker, store=store)
    agent.send("tick")
    now = agent.clock.now.timestamp()
    for name, at in (("a", now + 10**9), ("new", now - 10**9)):
        with pytest.raises(InputError, match=f"timers of '{name}' would fire over 500 times"):
            agent.engine.send(name, "tick", at=at)
    assert (agent.vars, agent.engine.snapshots()) == ({"n": 0}, agent.snapshots[-1:])
    assert len(agent.engine.send("a", "tick", at=now + 400).snapshots) == 400
    agent.engine.send("new", "tick", at=now - 400)
    agent.wait(0)
    assert agent.engine.variables("new") == {"n": 400}


@pytest.mark.usefixtures("small_limits")
def test_one_agents_long_catch_up_holds_up_no_other(ticker, fired, tmp_path):
    # It ticks from long ago, and the other's timer is overdue too.
    with Engine(ticker, store=tmp_path / "a.db", clock=clocks.ManualClock()) as engine:
        engine.send("behind", "tick")
        engine.send("overdue", "arm", at=time.time() - 3600)
    with Engine(ticker, store=tmp_path / "a.db") as engine:
        assert fired.get(timeout=PATIENCE)
        engine.send("live", "arm")
        assert fired.get(timeout=PATIENCE)
        assert 0 < engine.variables("behind")["n"] < 10**9
        assert len(engine.snapshots()) == 3


def test_an_agent_stepped_while_the_clock_was_far_ahead_comes_back(fired, monkeypatch):
    next_year = time.time_ns() + 365 * 86_400 * 10**9
    slow = machine(TICKER.replace("20ms", "300ms"), fired=lambda: fired.put(time.time()) or 1)
    with Engine(slow, store=":memory:", retain="30d") as engine:
        engine.start("old")
        with monkeypatch.context() as patch:
            # It stands still there, so that the timer cannot fire before the clock is back.
            patch.setattr(time, "time_ns", lambda: next_year)
            engine.send("a", "arm")
            engine._scheduler._retention.prune_if_due(print)
        assert fired.get(timeout=PATIENCE)
        assert len(engine.history("old")) == 1
        for agent in ("a", "new"):
            engine.start(agent)
            assert abs(engine.snapshot(agent).updated_at.timestamp() - time.time()) < 60


@pytest.mark.parametrize("store", [None, ":memory:"])
def test_a_time_in_the_future_or_without_a_zone_is_refused(ticker, store):
    with Engine(ticker, store=store) as engine:
        engine.start("a")
        with pytest.raises(InputError, match="over a minute in the future"):
            engine.send("a", "tick", at=time.time() + 120)
        with pytest.raises(InputError, match=r"has no time zone; use datetime\.now\(UTC\)"):
            engine.send("a", "tick", at=datetime.now())
        assert engine.send("a", "tick", at=time.time() + 30).snapshots[0].seq == 2
