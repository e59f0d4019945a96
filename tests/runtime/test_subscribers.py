"""Subscribers, threads, asyncio, the real clock and the log."""

import asyncio
import gc
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import structlog

from statemachine import Engine, InputError, StoreError
from tests.support import Agent, machine

COUNTER = """
    events: {add: {}, arm: {}}
    vars: {n: int}
    meta: {n: "{n}"}
    record: [{on: add, do: [n += 1]}]
    states:
      idle: {transitions: [{on: arm, to: armed}]}
      armed: {transitions: [{after: 20ms, to: idle}]}
"""
PATIENCE = 20


@pytest.fixture
def eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.usefixtures("eager_switching")
def test_500_events_during_a_slow_subscriber_all_count_and_reading_does_not_wait():
    agent, entered, release = Agent(COUNTER), threading.Event(), threading.Event()
    agent.engine.subscribe(lambda snapshot: (entered.set(), release.wait(PATIENCE)))
    with ThreadPoolExecutor(6) as pool:
        stuck = pool.submit(agent.send, "add")
        assert entered.wait(PATIENCE)
        list(pool.map(lambda _: agent.send("add"), range(499)))
        assert agent.now.meta == {"n": 500}
        assert not stuck.done()
        release.set()
    assert [snapshot.meta["n"] for snapshot in agent.snapshots] == list(range(501))


def test_a_subscriber_that_raises_or_sends_harms_nothing():
    agent, heard = Agent(COUNTER), []
    agent.engine.subscribe(lambda snapshot: 1 / 0)
    agent.engine.subscribe(lambda snapshot: snapshot.meta["n"] < 3000 and agent.send("add"))
    stop = agent.engine.subscribe(lambda snapshot: heard.append(snapshot.meta["n"]))
    agent.send("add")
    stop()
    agent.send("add")
    assert heard == list(range(1, 3001))


def test_an_async_subscriber_hears_in_order_on_its_own_loop():
    async def main():
        engine, heard = Engine(machine(COUNTER)), asyncio.Queue()

        async def listen(snapshot):
            for _ in range(5 - snapshot.seq):
                await asyncio.sleep(0)
            heard.put_nowait(snapshot.seq)

        engine.subscribe(listen)
        engine.send("a", "add")
        await asyncio.to_thread(engine.send, "a", "arm")
        return [await asyncio.wait_for(heard.get(), PATIENCE) for _ in range(4)]

    assert asyncio.run(main()) == [1, 2, 3, 4]


def timer_threads():
    return {thread for thread in threading.enumerate() if thread.name == "statemachine-timers"}


def test_on_the_real_clock_one_thread_fires_every_timer():
    others, heard = timer_threads(), queue.Queue()
    with Engine(machine(COUNTER)) as engine:
        engine.subscribe(lambda snapshot: snapshot.event == "after.armed" and heard.put(snapshot))
        armed = {f"a{n}": engine.send(f"a{n}", "arm").snapshots[-1] for n in range(50)}
        fired = [heard.get(timeout=PATIENCE) for _ in armed]
        assert len(timer_threads() - others) == 1
    assert {(item.updated_at - armed[item.agent].updated_at).total_seconds() for item in fired} == {
        0.02
    }
    assert not timer_threads() - others
    with pytest.raises(StoreError, match="closed"):
        engine.send("a0", "add")


def test_the_thread_ends_with_an_engine_that_was_never_closed():
    others, engine = timer_threads(), Engine(machine(COUNTER.replace("20ms", "1h")))
    engine.send("a", "arm")
    [thread] = timer_threads() - others
    del engine
    gc.collect()
    thread.join(PATIENCE)
    assert not thread.is_alive()


def test_an_unconfigured_host_gets_no_output(capfd):
    agent = Agent(COUNTER)
    agent.engine.subscribe(lambda snapshot: 1 / 0)
    agent.send("arm")
    assert capfd.readouterr() == ("", "")
    assert not structlog.is_configured()


def test_one_log_event_for_each_transition():
    capture, agent = structlog.testing.LogCapture(), Agent(COUNTER)
    structlog.configure(processors=[capture])
    try:
        agent.send("arm")
        agent.send("arm")
    finally:
        structlog.reset_defaults()
    assert capture.entries == [
        {
            "event": "transition",
            "log_level": "info",
            "agent": "a",
            "machine": "m",
            "seq": 2,
            "state": "armed",
            "previous": "idle",
            "reason": "r",
            "trigger": "arm",
        }
    ]


def test_a_subscriber_that_is_cancelled_harms_nothing():
    def cancelled(_):
        raise asyncio.CancelledError

    agent = Agent(COUNTER)
    agent.engine.subscribe(cancelled)
    assert agent.send("add").snapshots[-1].meta == {"n": 1}


def test_a_plain_callback_may_give_a_coroutine():
    async def listen():
        heard, engine = asyncio.Queue(), Engine(machine(COUNTER))
        engine.subscribe(lambda snapshot: heard.put(snapshot.agent))
        engine.start("a")
        return await asyncio.wait_for(heard.get(), 20)

    assert asyncio.run(listen()) == "a"


def test_the_wrong_kind_of_argument_is_named(office):
    with pytest.raises(InputError, match="ManualClock"):
        Engine(office, clock=float)
    with pytest.raises(InputError, match=r"load\('office'\)"):
        Engine(office).swap("office")
