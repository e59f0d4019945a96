import asyncio
import threading

import pytest

from statemachine import AsyncEngine, Engine, InputError, ManualClock, load
from tests.runtime.bell import BELL, PATIENCE
from tests.support import Agent, machine


def run(test, store):
    async def main():
        clock = ManualClock()
        async with asyncio.timeout(PATIENCE):
            async with AsyncEngine(machine(BELL), clock=clock, store=store) as engine:
                return await test(engine, clock)

    return asyncio.run(main())


def test_it_has_every_call_of_the_engine():
    calls = {name for name in vars(Engine) if not name.startswith("_")}
    assert calls <= set(dir(AsyncEngine(machine(BELL))))


def test_follow_gives_the_past_then_the_news_and_ends_on_closing():
    async def test(engine, clock):
        await engine.send("a", "wind")
        heard = []
        async for step in engine.follow(after=1):
            heard.append((step.event, [output.data for output in step.outputs]))
            clock.advance(60) if step.event else await engine.close()
        return heard

    assert run(test, ":memory:") == [("wind", []), (None, [{"count": 1}])]


@pytest.mark.parametrize("store", [None, ":memory:", "bell.db"])
def test_wait_for_sees_a_state_that_came_and_went(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def test(engine, clock):
        await engine.start("a")
        assert (await engine.wait_for("a", state=["still", "wound"])).seq == 1
        with pytest.raises(TimeoutError):
            await engine.wait_for("nobody", state="wound", timeout="10ms")
        waiting = asyncio.create_task(engine.wait_for("a", state="wound"))
        while not waiting.done():
            await engine.send_all([{"agent": "a", "event": "wind"}, {"agent": "a", "at": later()}])
        return (await waiting).state, (await engine.snapshot("a")).state

    later = iter(range(60, 10**9, 60)).__next__
    assert run(test, store) == ("wound", "still")


def test_wait_for_refuses_a_state_that_the_machine_does_not_declare():
    with pytest.raises(InputError, match="did you mean 'waiting'"):
        asyncio.run(AsyncEngine(load("office")).wait_for("a", state="wating"))


def test_wait_for_takes_the_states_of_a_childs_own_machine():
    engine = AsyncEngine(load("council"), clock=ManualClock())
    engine.engine.send("c", "council.convened", {"question": "?", "roles": ["cto"]})
    assert asyncio.run(engine.wait_for("c/task/cto", "dispatched")).machine == "delegation"


@pytest.mark.parametrize("store", [None, "bell.db"])
def test_closing_ends_a_wait_that_has_no_timeout(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def test(engine, clock):
        # The wait begins by reading the agent, so this closes the engine in the middle of it.
        monkeypatch.setattr(Engine, "_state", lambda self, agent: self.close() or state)
        with pytest.raises(TimeoutError, match="the engine closed"):
            await engine.wait_for("a", "wound")

    state = Agent(BELL).engine._state("a")
    run(test, store)


def test_follow_ends_quietly_if_the_engine_closes_as_it_reads(tmp_path):
    async def test(engine, clock):
        read = engine.engine.steps
        engine.engine.steps = lambda *args, **more: engine.engine.close() or read(*args, **more)
        return [step async for step in engine.follow()]

    assert run(test, tmp_path / "bell.db") == []


def test_a_step_is_read_only_once_an_async_callback_has_ended():
    async def test(engine, clock):
        tries = []

        async def flaky(step):
            await asyncio.sleep(0)
            tries.append(step.cursor)
            assert len(tries) > 1

        consumer = await engine.consume("mail", flaky)
        await engine.send("a", "wind")
        assert await asyncio.to_thread(consumer.wait, PATIENCE)
        return tries

    assert run(test, ":memory:") == [1, 1, 2]


def test_waiting_for_a_consumer_cannot_block_its_own_loop():
    async def main():
        heard = asyncio.Queue()
        async with AsyncEngine(machine(BELL), store=":memory:") as engine:
            consumer = await engine.consume("log", heard.put)
            await engine.start("a")
            with pytest.raises(InputError, match="would block the event loop"):
                consumer.wait("1s")
            assert await asyncio.to_thread(consumer.wait, "10s")
            return heard.get_nowait().agent

    assert asyncio.run(main()) == "a"


def test_a_cancelled_send_is_dropped_or_keeps_its_place():
    entered, release = threading.Event(), threading.Event()

    def classify(text):
        entered.set()
        release.wait(PATIENCE)
        return text

    definition = machine(
        """
        functions: {classify: {args: {text: str}, returns: str}}
        events: {said: {text: str, kind: {type: str, derived: classify(event.text)}}}
        states: {idle: {}}
        """,
        classify=classify,
    )

    async def main():
        async with AsyncEngine(definition, store=":memory:") as engine:
            begun = asyncio.create_task(engine.send("a", "said", {"text": "begun"}))
            await asyncio.to_thread(entered.wait, PATIENCE)
            queued = asyncio.create_task(engine.send("a", "said", {"text": "queued"}))
            await asyncio.sleep(0)
            begun.cancel(), queued.cancel(), release.set()
            await engine.send("a", "said", {"text": "last"})
            return [step.data["text"] for step in await engine.steps() if step.event]

    assert asyncio.run(main()) == ["begun", "last"]
