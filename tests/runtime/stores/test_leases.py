"""Leases say who is alive: who may switch the machine, and who runs a consumer."""

import asyncio
import logging
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from statemachine import (
    AsyncEngine,
    Engine,
    InputError,
    ManualClock,
    StoreError,
    UnknownAgentError,
    read_store,
)
from statemachine.runtime import consumers, editing, leases
from tests.runtime.bell import BELL, PATIENCE
from tests.runtime.stores.test_formats import contents, query
from tests.server.served import eventually
from tests.support import ROOT, Agent, machine

EDITED = BELL.replace("60s", "61s")
OTHER_WORKER = """
import signal, sys
from statemachine import Engine
from statemachine.runtime import leases
from statemachine.runtime.stores import postgres
from tests.runtime.bell import BELL
from tests.support import machine

leases.RENEW_EVERY_SECONDS = 0.05
engine = Engine(machine(BELL), store=sys.argv[1])
engine.start("first")
engine.consume("mail", lambda step: None).wait()
print("open", flush=True)
moment = input()
# Only now is the lease short, since a stall would have made the live worker seem frozen.
leases.LEASE_SECONDS = 1.5
engine._leases.renew_all()
if moment == "in a transaction":
    postgres._BEGIN = postgres._BEGIN.replace("'60s'", "'2s'")
    engine._commits.run(lambda transaction: signal.raise_signal(signal.SIGSTOP))
else:
    # No other thread of the engine is in a transaction while this lock is held.
    with engine._commits._lock:
        signal.raise_signal(signal.SIGSTOP)
"""


@contextmanager
def other_worker(store):
    command, pipe = [sys.executable, "-c", OTHER_WORKER, store], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            assert process.stdout.readline() == "open\n"
            yield process
        finally:
            process.kill()


def freeze(process, moment):
    """The worker stops itself, since nothing outside can tell which locks it is about to get."""
    print(moment, file=process.stdin, flush=True)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


@pytest.mark.parametrize("options", [{"definition": EDITED}, {"params": {"n": 2}}])
def test_opening_does_not_switch_a_running_worker_unless_asked(durable, options, caplog):
    definition = machine(options.get("definition", BELL) + "    params: {n: 1}\n")
    options = {"params": options.get("params"), "store": durable, "clock": ManualClock()}
    first = Agent(BELL + "    params: {n: 1}\n", store=durable)
    with first.engine:
        version = first.engine.definition.version
        with pytest.raises(StoreError, match=r"swap=True.*read_store"):
            Engine(definition, **options)
        first.send("wind")
        assert first.engine.definition.version == version
        with (
            caplog.at_level(logging.INFO, "statemachine"),
            Engine(definition, swap=True, **options) as second,
        ):
            first.send("wind")
            assert first.engine.definition.version == second.definition.version != version
    logged = [it for it in caplog.records if it.name == "statemachine"]
    assert [(it.levelname, it.getMessage().split(" put ")[0]) for it in logged] == [
        ("INFO", "definition_changed: this engine"),
        ("WARNING", "definition_changed: another worker"),
    ]


def test_a_parameter_that_is_left_out_is_named(durable, office, caplog):
    words = "the parameter queue_limit goes back to its default"
    running = Engine(office, store=durable, params={"queue_limit": 4})
    with running, pytest.raises(StoreError, match=words):
        Engine(office, store=durable)
    with caplog.at_level(logging.INFO, "statemachine"), Engine(office, store=durable):
        assert caplog.messages[-1].endswith(f"in force: {words}")


def test_an_engine_that_was_dropped_unclosed_is_gone(durable):
    Engine(machine(BELL), store=durable, clock=ManualClock()).start("a")
    with Engine(machine(EDITED), store=durable) as engine:
        assert engine.definition.version == machine(EDITED).version


@pytest.mark.parametrize(
    ("durable", "moment"),
    [("sqlite", "at rest"), ("postgres", "at rest"), ("postgres", "in a transaction")],
    indirect=["durable"],
)
def test_a_live_worker_blocks_an_edit_and_a_frozen_one_is_waited_out(durable, moment):
    heard = []
    with other_worker(durable) as process:
        with pytest.raises(StoreError, match="another engine has it open"):
            Engine(machine(EDITED), store=durable)
        freeze(process, moment)
        with Engine(machine(EDITED), store=durable) as engine:
            engine.start("second")
            assert engine.consume("mail", heard.append).wait(PATIENCE)
    assert [step.agent for step in heard] == ["second"]


def test_read_store_writes_nothing_and_fires_no_timer(durable):
    bell = Agent(BELL, store=durable)
    bell.send("wind")
    bell.engine.close()
    before = contents(durable)
    with read_store(durable) as reader:
        assert reader.snapshots() == [reader.snapshot("a")] == bell.snapshots[-1:]
        assert (reader.history("a"), reader.variables("a")) == (bell.snapshots, {"rung": 0})
        assert [step.event for step in reader.journal()] == [None, "wind"]
        assert (reader.allowed("a"), reader.tasks(), reader.cursor()) == ([], [], 2)
        assert not hasattr(reader, "send")
    assert contents(durable) == before


def test_a_new_store_is_private(tmp_path):
    with Engine(machine(BELL), store=tmp_path / "a.db") as engine:
        engine.start("a")
        assert {item.stat().st_mode & 0o777 for item in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_a_consumer_that_cannot_work_hands_over(durable, trouble, monkeypatch):
    usual_lease = leases.LEASE_SECONDS
    monkeypatch.setattr(leases, "LEASE_SECONDS", 1)
    monkeypatch.setattr(leases, "RENEW_EVERY_SECONDS", 0.05)
    monkeypatch.setattr(consumers, "HUNG_SECONDS", 0.1)
    monkeypatch.setattr(consumers, "FIRST_PAUSE_SECONDS", 1)
    called, release, heard = threading.Event(), threading.Event(), []

    def broken(step):
        called.set()
        if trouble == "fails":
            raise OSError("no route")
        release.wait(PATIENCE)

    with Engine(machine(BELL), store=durable) as one, Engine(machine(BELL), store=durable) as two:
        one.start("a")
        stuck = one.consume("mail", broken)
        assert called.wait(PATIENCE)
        if trouble == "hangs":
            eventually(lambda: not stuck._is_working())
        # If a stall cost the next holder its lease, it would rightly be given a step again.
        monkeypatch.setattr(leases, "LEASE_SECONDS", usual_lease)
        two.start("b")
        assert two.consume("mail", heard.append).wait(PATIENCE)
        assert [step.agent for step in heard] == ["a", "b"]
        release.set()
        stuck.stop()
        # The old holder's late save is fenced off.
        assert two.consumers() == {"mail": 2}


def test_a_running_consumer_cannot_be_removed(durable, cli):
    with Engine(machine(BELL), store=durable) as engine:
        engine.start("a")
        consumer = engine.consume("mail", lambda step: None)
        assert consumer.wait(PATIENCE)
        refused = cli("prune", "--store", durable, "--consumer", "mail")
        assert (refused.status, "is running; stop it first" in refused.err) == (1, True)
        with pytest.raises(InputError, match="is running"):
            engine.consume("mail", print).remove()
        consumer.remove()
        assert engine.consumers() == {}


def test_a_removed_agents_steps_go_as_soon_as_they_have_been_read(store):
    heard = []
    with Engine(machine(BELL), store=store) as engine:
        engine.consume("mail", heard.append).stop()
        engine.send("a", "say", {"text": "private"})
        engine.remove("a")
        assert engine.consume("mail", heard.append).wait(PATIENCE)
        assert ([step.removed for step in heard], engine.steps()) == ([False, False, True], [])


def test_an_agent_can_be_removed_with_its_history_kept(store):
    bell = Agent(BELL, store=store)
    with bell.engine as engine:
        bell.send("wind")
        engine.remove("a", keep_history=True)
        bell.wait(600)
        assert (engine.snapshots(), engine.history("a")) == ([], bell.snapshots)
        assert [step.removed for step in engine.steps()] == [False, False, True]


def test_the_history_that_a_removal_kept_can_be_deleted_later(store):
    with Engine(machine(BELL), store=store) as engine:
        for agent in ("a", "a/b"):
            engine.send(agent, "say", {"text": "private"})
            engine.remove(agent, keep_history=True)
        engine.remove("a")
        assert {step.agent for step in engine.steps()} == {"a/b"}
        with pytest.raises(UnknownAgentError):
            engine.remove("a")


def test_workers_that_open_a_new_store_together_with_one_machine_both_start(tmp_path, monkeypatch):
    def after_a_twin_has_opened(opened):
        monkeypatch.undo()
        twins.append(Engine(machine(BELL), store=store))
        return editing._still_alive(opened)

    twins, store = [], tmp_path / "a.db"
    monkeypatch.setattr(editing, "_still_alive", after_a_twin_has_opened)
    with Engine(machine(BELL), store=store) as engine, twins[0] as twin:
        twin.start("a")
        assert engine.snapshot("a").seq == 1


def test_a_consumer_goes_back_with_the_database(postgres):
    url, heard, tables = postgres.new_database(), [], ("store", "agents", "steps", "consumers")
    with Engine(machine(BELL), store=url) as engine:
        consumer = engine.consume("mail", lambda step: heard.append(step.agent))
        engine.start("kept")
        assert consumer.wait(PATIENCE)
        query(url, ";".join(f"CREATE TABLE old_{it} AS TABLE statemachine_{it}" for it in tables))
        engine.send_all({"agent": f"lost{number}"} for number in range(5))
        assert consumer.wait(PATIENCE)
        restore = "DELETE FROM statemachine_{0}; INSERT INTO statemachine_{0} {1} TABLE old_{0}"
        query(url, ";".join(restore.format(it, "OVERRIDING SYSTEM VALUE") for it in tables))
        engine.start("new")
        assert consumer.wait(PATIENCE)
        eventually(lambda: heard[-1] == "new")


def test_follow_yields_the_last_steps_before_a_close(store):
    async def main():
        engine = AsyncEngine(machine(BELL), store=store)
        await engine.start("first")
        steps = engine.follow()
        agents = [(await anext(steps)).agent]
        await engine.send_all({"agent": f"a{number}"} for number in range(1_200))
        await engine.close()
        return agents + [step.agent async for step in steps]

    assert asyncio.run(main()) == ["first", *(f"a{number}" for number in range(1_200))]


def test_checkpoints_commit_with_their_events_or_not_at_all(store):
    with Engine(machine(BELL), store=store) as engine:
        engine.send_all([{"agent": "a"}], checkpoint=("spool/1", None, "10"))
        for old in (None, "9"):
            with pytest.raises(StoreError, match="has changed the checkpoint 'spool/1'"):
                engine.send_all([{"agent": "b"}], checkpoint=("spool/1", old, "20"))
        assert ([it.agent for it in engine.snapshots()], engine.checkpoints("spool/")) == (
            ["a"],
            {"spool/1": "10"},
        )
        engine.send_all([], checkpoint=("spool/1", "10", None))
        assert engine.checkpoints() == {}


def test_the_wal_is_checkpointed_and_stays_short(tmp_path, monkeypatch):
    monkeypatch.setattr("statemachine.runtime.stores.sqlite.WAL_BYTES", 100_000)
    with Engine(machine(BELL), store=tmp_path / "a.db", fsync=False) as engine:
        for _ in range(1_000):
            engine.send("a", "say", {"text": "x" * 500})
        assert (tmp_path / "a.db-wal").stat().st_size < 500_000
        assert (tmp_path / "a.db").stat().st_size > 500_000
