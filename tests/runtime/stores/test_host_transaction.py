"""With `connection=`, a step commits or rolls back with the host's own rows."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest
from psycopg.rows import dict_row
from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session

from statemachine import Engine, ManualClock, RefusedError, StoreError
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item, Replay
from tests.runtime.bell import BELL, PATIENCE
from tests.runtime.refund import REFUND
from tests.runtime.stores.test_formats import query
from tests.server.served import eventually
from tests.support import ROOT, START, Agent, machine


def connect(store):
    if "://" in store:
        return closing(psycopg.connect(store, row_factory=dict_row))
    connection = sqlite3.connect(store)
    connection.row_factory = lambda cursor, row: dict(enumerate(row))
    return closing(connection)


@pytest.fixture
def bell(durable):
    agent = Agent(BELL, store=durable)
    query(durable, "CREATE TABLE jobs (name TEXT)")
    with agent.engine:
        yield agent


def test_a_replay_waits_for_an_agent_that_the_host_holds(postgres, monkeypatch):
    def commit_and_wait(work):
        connection.commit()
        return wait(work)

    store, clock = postgres.new_database(), ManualClock(START)
    with Engine(machine(BELL), clock=clock, store=store) as engine, connect(store) as connection:
        engine.send("b", "wind", id="first", connection=connection)
        wait = engine._commits.run
        monkeypatch.setattr(engine._commits, "run", commit_and_wait)
        at = round(clock.now.timestamp() * 1000)
        items = [Item(1, Incoming(agent, "wind", None, at, "replayed")) for agent in "abc"]
        outcomes = list(Replay(engine, clock, None).run(items, together=3))
        assert [outcome.event.agent for outcome in outcomes] == [*"abc"]
        sent = [(step.agent, step.id) for step in engine.steps() if step.event]
        assert sorted(sent) == sorted([("b", "first"), *((agent, "replayed") for agent in "abc")])


@pytest.mark.parametrize("is_kept", [False, True])
@pytest.mark.parametrize("host_writes_first", [False, True])
def test_the_step_goes_with_the_hosts_rows(bell, durable, is_kept, host_writes_first):
    engine, heard = bell.engine, []
    consumer = engine.consume("mail", heard.append)
    assert consumer.wait(PATIENCE)
    with connect(durable) as connection:
        if host_writes_first:
            connection.execute("INSERT INTO jobs VALUES ('j')")
        assert engine.send("a", "wind", id="w", connection=connection).snapshots[0].state == "wound"
        events = [{"agent": "a", "event": "wind", "id": "w"}, {"agent": "new", "event": "wind"}]
        assert engine.send_all(events, connection=connection)[0].duplicate
        if not host_writes_first:
            connection.execute("INSERT INTO jobs VALUES ('j')")
        assert ([it.state for it in engine.snapshots()], engine.cursor()) == (["still"], 1)
        connection.commit() if is_kept else connection.rollback()
    assert query(durable, "SELECT name FROM jobs") == [("j",)] * is_kept
    bell.wait(60)
    assert consumer.wait(PATIENCE)
    assert [it.agent for step in heard for it in step.outputs] == ["a", "new"] * is_kept
    assert engine.send("a", "wind", id="w").duplicate == is_kept


def test_a_refusal_leaves_the_hosts_transaction_usable_and_a_task_waits_for_the_commit(durable):
    refund, paid = Agent(REFUND, store=durable), []
    with refund.engine as engine, connect(durable) as connection:
        engine.handle("pay", lambda task: paid.append(task.key) or "r")
        with pytest.raises(RefusedError):
            engine.send("a", "approve", connection=connection)
        engine.send("a", "propose", {"amount": 5}, connection=connection)
        engine.send("a", "approve", connection=connection)
        assert (engine.tasks(), paid) == ([], [])
        connection.commit()
        eventually(lambda: refund.now.state == "paid")


KILLED = """
import os, signal, sys
from statemachine import Engine
from tests.runtime.bell import BELL
from tests.runtime.stores.test_host_transaction import connect
from tests.support import machine

engine = Engine(machine(BELL), store=sys.argv[1])
with connect(sys.argv[1]) as connection:
    connection.execute("INSERT INTO jobs VALUES ('j')")
    engine.send("a", "wind", connection=connection)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_transaction_that_read_too_early_is_told_how_to_begin(tmp_path):
    agent = Agent(BELL, store=(store := str(tmp_path / "s.db")))
    with agent.engine, connect(store) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT * FROM statemachine_agents").fetchall()
        agent.engine.start("other")
        with pytest.raises(StoreError, match="start the next with BEGIN IMMEDIATE"):
            agent.engine.send("a", "wind", connection=connection)


def test_a_host_killed_before_its_commit_leaves_neither_its_row_nor_the_step(bell, durable):
    heard = []
    consumer = bell.engine.consume("mail", heard.append)
    killed = subprocess.run([sys.executable, "-c", KILLED, durable], cwd=ROOT)
    assert (killed.returncode, consumer.wait(PATIENCE)) == (-signal.SIGKILL, True)
    assert (query(durable, "SELECT * FROM jobs"), bell.now.state) == ([], "still")
    assert [step.event for step in heard] == [None]


def test_a_connection_to_another_database_is_refused_with_the_cause(bell, durable, request):
    is_postgres = "://" in durable
    other = request.getfixturevalue("postgres").new_database() if is_postgres else f"{durable}2"
    Agent(BELL, store=other).engine.close()
    with connect(other) as connection, pytest.raises(StoreError, match="the connection is to"):
        bell.engine.send("a", "wind", connection=connection)
    with pytest.raises(StoreError, match=r"object is not a (sqlite3|psycopg) connection"):
        bell.engine.send("a", "wind", connection=object())
    with pytest.raises(StoreError, match="needs an engine whose store is that database"):
        Agent(BELL).engine.send("a", "wind", connection=object())


@pytest.mark.parametrize("is_kept", [False, True])
def test_the_recipe_for_sqlalchemy(bell, durable, is_kept):
    is_postgres = "://" in durable
    url = durable.replace("://", "+psycopg://") if is_postgres else f"sqlite:///{durable}"
    with Session(database := create_engine(url)) as session:
        session.execute(text("INSERT INTO jobs VALUES ('j')"))
        bell.engine.send("a", "wind", connection=session.connection().connection.driver_connection)
        session.commit() if is_kept else session.rollback()
    database.dispose()
    expected = ([("j",)], "wound") if is_kept else ([], "still")
    assert (query(durable, "SELECT name FROM jobs"), bell.now.state) == expected


def test_a_read_does_not_wait_for_the_hosts_lock_to_fire_a_timer(durable):
    clock = ManualClock(START)
    with Engine(machine(BELL), store=durable, clock=clock) as engine:
        wound = engine.send("a", "wind").snapshots[-1]
    clock.advance(60)
    with Engine(machine(BELL), store=durable, clock=clock) as engine, connect(durable) as host:
        engine.send("b", "wind", connection=host)
        assert [snapshot.agent for snapshot in engine.snapshots()] == ["a"]
        assert (engine.snapshot("a").seq >= wound.seq, engine.troubles()) == (True, [])
        host.commit()
        assert engine.snapshot("a").seq > wound.seq


def test_a_transaction_that_began_before_an_edit_cannot_send_by_the_old_rules(postgres):
    url = postgres.new_database()
    with Engine(machine(BELL), store=url) as engine, psycopg.connect(url) as host:
        host.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        host.execute("SELECT 1")
        engine.swap(machine(BELL.replace("wound", "tight")))
        with pytest.raises(StoreError, match="edited since your transaction began"):
            engine.send("a", "wind", connection=host)
        host.rollback()
        engine.send("a", "wind", connection=host)
        host.commit()
        assert engine.snapshot("a").state == "tight"


def test_a_connection_that_prepares_everything_works_and_a_pipeline_is_refused(postgres):
    url = postgres.new_database()
    with (
        Engine(machine(BELL), store=url) as engine,
        psycopg.connect(url, prepare_threshold=0) as host,
    ):
        with host.pipeline(), pytest.raises(StoreError, match="pipeline mode"):
            engine.send("a", "wind", connection=host)
        engine.send("b", "wind", connection=host)
        host.commit()
        assert [snapshot.agent for snapshot in engine.snapshots()] == ["b"]
