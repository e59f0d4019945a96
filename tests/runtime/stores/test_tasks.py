"""Handlers run an agent's tasks: retried, timed out, cancelled, and ended exactly once."""

import asyncio
import queue
import threading

import pytest

from statemachine import AsyncEngine, Engine, InputError, ManualClock
from statemachine.runtime import tasks
from tests.runtime.bell import PATIENCE
from tests.runtime.refund import REFUND
from tests.server.served import eventually
from tests.support import START, Agent, machine, source


@pytest.fixture
def refund(any_store):
    agent = Agent(REFUND, store=any_store)
    with agent.engine:
        yield agent


def approve(engine, agent="a", amount=5):
    engine.send(agent, "propose", {"amount": amount})
    engine.send(agent, "approve")


def reaches(refund, phase, attempt):
    eventually(
        lambda: [(it.phase, it.attempt) for it in refund.engine.tasks()] == [(phase, attempt)]
    )


@pytest.mark.parametrize("is_async", [False, True])
def test_a_result_ends_the_task(refund, is_async):
    async def pay_later(task):
        await asyncio.sleep(0)
        return pay(task)

    def pay(task):
        return f"{task.agent} {task.args['amount']} {task.attempt}"

    approve(refund.engine)
    assert [(it.task, it.phase, it.handled) for it in refund.engine.tasks("a")] == [
        ("pay", "ready", False)
    ]
    refund.engine.handle("pay", pay_later if is_async else pay)
    eventually(lambda: refund.now.state == "paid")
    assert (refund.vars["receipt"], refund.engine.tasks()) == ("a 5 1", [])


def test_failures_back_off_with_one_key_until_the_attempts_are_used_up(refund):
    keys = []

    def pay(task):
        keys.append(task.key)
        raise OSError(f"declined {task.attempt}")

    refund.engine.handle("pay", pay)
    approve(refund.engine)
    for attempt, pause in ((2, 1), (3, 2)):
        reaches(refund, "backing_off", attempt)
        refund.wait(pause - 0.001)
        assert refund.engine.tasks()[0].phase == "backing_off"
        refund.wait(0.001)
    eventually(lambda: refund.shows == ("open", "failed"))
    assert refund.now.note == "OSError: declined 3"
    approve(refund.engine)
    reaches(refund, "backing_off", 2)
    assert keys[:3] == [keys[0]] * 3
    assert keys[3] != keys[0]


@pytest.mark.parametrize("result", [7, None, object()], ids=["int", "None", "object"])
def test_a_result_of_the_wrong_type_is_a_failure_that_says_so(refund, result):
    refund.engine.handle("pay", lambda task: result)
    approve(refund.engine)
    reaches(refund, "backing_off", 2)
    assert refund.engine.tasks()[0].error.startswith("pay gave a bad result")


@pytest.mark.parametrize("cause", ["left", "timeout", "removed"])
def test_an_async_handler_is_really_cancelled(refund, cause):
    news = queue.Queue()

    async def pay(task):
        news.put("started")
        try:
            await asyncio.Event().wait()
        finally:
            news.put("cancelled")

    refund.engine.handle("pay", pay)
    approve(refund.engine)
    assert news.get(timeout=PATIENCE) == "started"
    {
        "left": lambda: refund.send("withdraw"),
        "timeout": lambda: refund.wait(30),
        "removed": lambda: refund.engine.remove("a"),
    }[cause]()
    assert news.get(timeout=PATIENCE) == "cancelled"


@pytest.mark.parametrize("first", ["timers", "runner"])
def test_a_result_that_came_in_time_counts_however_long_its_commit_waits(
    refund, first, monkeypatch
):
    may_report, report = threading.Event(), tasks.TaskRunner._report_and_claim

    def held_up(runner, **options):
        return report(runner, **options) if may_report.is_set() else False

    def pay(task):
        monkeypatch.setattr(tasks.TaskRunner, "_report_and_claim", held_up)
        idle.wait(PATIENCE)
        return "r-1"

    idle, engine = threading.Event(), refund.engine
    engine.handle("pay", pay)
    approve(engine)
    reaches(refund, "running", 1)
    began = refund.clock.now
    idle.set()
    eventually(lambda: engine._tasks._signals.ended)
    if first == "timers":
        refund.wait(60)
    else:
        refund.clock._time += 60_000
    may_report.set()
    eventually(lambda: not engine.tasks())
    assert (refund.now.state, refund.now.updated_at) == ("paid", began)


def test_a_hung_handler_frees_its_place_and_its_late_result_is_dropped(refund):
    started, release = queue.Queue(), threading.Event()

    def pay(task):
        started.put(task)
        if (task.agent, task.attempt) == ("a", 1):
            release.wait(PATIENCE)
        return f"attempt {task.attempt}"

    refund.engine.handle("pay", pay, concurrency=1)
    approve(refund.engine)
    hung = started.get(timeout=PATIENCE)
    approve(refund.engine, "b")
    assert refund.engine.tasks("b")[0].phase == "ready"
    refund.wait(30)
    assert hung.cancelled.wait(PATIENCE)
    eventually(lambda: refund.engine.snapshot("b").state == "paid")
    release.set()
    refund.wait(1)
    eventually(lambda: refund.now.state == "paid")
    assert refund.vars["receipt"] == "attempt 2"


def test_a_result_whose_step_fails_becomes_the_tasks_error(any_store):
    text = REFUND.replace("do: [receipt = event.result]", "do: [amount = 1 // (amount - 5)]")
    refund = Agent(text, store=any_store)
    with refund.engine as engine:
        engine.handle("pay", lambda task: "r")
        approve(engine)
        eventually(lambda: refund.shows == ("open", "failed"))
        assert "its end could not be applied" in refund.now.note


def test_no_sender_can_forge_an_end_and_no_handler_can_be_misnamed(refund):
    approve(refund.engine)
    with pytest.raises(InputError, match=r"done\.invoke\.payment comes only from"):
        refund.send("done.invoke.payment", result="forged")
    with pytest.raises(InputError, match="no task 'pays'; did you mean 'pay'"):
        refund.engine.handle("pays", print)


def test_another_worker_takes_over_an_attempt_when_an_engine_closes(durable):
    first, started = Agent(REFUND, store=durable), queue.Queue()
    first.engine.handle("pay", lambda task: started.put(task) or task.cancelled.wait(PATIENCE))
    approve(first.engine)
    lost = started.get(timeout=PATIENCE)
    with Engine(machine(REFUND), clock=first.clock, store=durable) as second:
        assert second.tasks()[0].handled
        second.handle("pay", lambda task: f"{task.key == lost.key} {task.attempt}")
        first.engine.close()
        eventually(lambda: second.variables("a")["receipt"] == "True 2")


def test_a_task_that_nobody_handles_is_a_trouble_until_somebody_does(monkeypatch, caplog):
    monkeypatch.setattr(tasks, "_SWEEP_SECONDS", 0.2)
    with Engine(machine(REFUND)) as engine:
        approve(engine)
        eventually(lambda: "the task 'pay' waits, since no worker handles it" in caplog.text)
        # The trouble lapses if a sweep is late, and the next sweep brings it back.
        assert "engine.handle('pay'" in eventually(engine.troubles)[0]
        engine.handle("pay", lambda task: "r")
        eventually(lambda: engine.troubles() == [])


def test_an_async_engines_handler_runs_on_its_loop(any_store):
    async def main():
        async def pay(task):
            return str(asyncio.get_running_loop() is loop)

        loop = asyncio.get_running_loop()
        async with AsyncEngine(machine(REFUND), store=any_store) as engine:
            engine.handle("pay", pay)
            await engine.send("a", "propose", {"amount": 5})
            await engine.send("a", "approve")
            await engine.wait_for("a", "paid", timeout=PATIENCE)
            return (await engine.variables("a"))["receipt"]

    assert asyncio.run(main()) == "True"


def test_a_journal_replays_results_and_timeouts_without_a_handler(tmp_path, cli):
    text = REFUND.replace("attempts: 3", "attempts: 1")
    (file := tmp_path / "m.yaml").write_text(source(text))
    clock = ManualClock(START)
    with Engine(machine(text), clock=clock, store=tmp_path / "a.db") as engine:
        engine.handle("pay", lambda task: "r" if task.agent == "a" else task.cancelled.wait())
        approve(engine)
        eventually(lambda: engine.snapshot("a").state == "paid")
        approve(engine, "b")
        eventually(lambda: engine.tasks("b")[0].phase == "running")
        clock.advance(30)
        expected = [snapshot.to_dict() for _, snapshot in engine.feed()]
    assert expected[-1]["reason"] == "failed"
    journal = cli("journal", "--store", tmp_path / "a.db").out.encode()
    assert cli("run", file, "-", "--json", stdin=journal).json == expected
