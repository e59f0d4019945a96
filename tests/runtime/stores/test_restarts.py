"""Closing and opening a store loses and invents nothing."""

import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from statemachine import Engine, ManualClock, read_store
from tests.agents.office.days import random_day
from tests.runtime.stores.test_contract import LAMP
from tests.support import FIXTURES, START, Agent, machine


def reopened(store, text, seconds):
    clock = ManualClock(START)
    clock.advance(seconds)
    return Engine(machine(text), clock=clock, store=store), clock


def story(engine):
    return [(item.state, item.updated_at.strftime("%M:%S")) for item in engine.history("a")]


@pytest.mark.parametrize("restarts", [[30], [3600], [60], [30, 30, 3600, 3600]])
def test_a_timer_fires_once_at_its_deadline_however_it_is_restored(durable, restarts):
    lamp = Agent(LAMP, store=durable)
    lamp.send("press")
    lamp.wait(20)
    lamp.engine.close()
    for seconds in restarts:
        reopened(durable, LAMP, seconds)[0].close()
    engine, clock = reopened(durable, LAMP, restarts[-1])
    with engine:
        clock.advance(30)
        assert story(engine) == [("dark", "00:00"), ("lit", "00:00"), ("dark", "01:00")]


def test_an_id_is_remembered_across_a_restart(durable):
    with reopened(durable, LAMP, 0)[0] as engine:
        engine.send("a", "press", id=7)
    with reopened(durable, LAMP, 1)[0] as engine:
        assert engine.send("a", "press", id="7").duplicate


def test_history_is_remembered_and_restoring_runs_no_action(durable):
    text = """
        events: {next: {}, pause: {}, resume: {}}
        vars: {entries: int}
        states:
          on:
            transitions: [{on: pause, to: off}]
            states: {back: {type: history}, one: {transitions: [{on: next, to: two}]}, two: }
          off: {entry: [entries += 1], transitions: [{on: resume, to: back}]}
    """
    with reopened(durable, text, 0)[0] as engine:
        engine.send_all({"agent": "a", "event": event} for event in ("next", "pause"))
    with reopened(durable, text, 0)[0] as engine:
        assert [snapshot.state for snapshot in engine.send("a", "resume").snapshots] == ["two"]
        assert engine.variables("a") == {"entries": 1}


def test_two_engines_that_take_turns_on_a_store_match_one_in_memory(office, durable):
    alone = Agent(office)
    pair = [Engine(office, clock=alone.clock, store=durable) for _ in range(2)]
    pair[0].start("a")
    for number, (gap, event, data) in enumerate(random_day(5, 300)):
        alone.wait(gap)
        alone.send(event, **data)
        pair[number % 2].send("a", event, data)
    assert pair[0].history("a") == alone.snapshots
    assert pair[1].variables("a") == alone.vars
    for engine in pair:
        engine.close()


def as_postgres(path, postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute(path.read_text())
    return url


@pytest.mark.parametrize("kind", ["db", "sql"])
@pytest.mark.parametrize("with_todays_office", [False, True])
def test_a_store_of_format_1_opens_whole(office, tmp_path, request, kind, with_todays_office):
    path = FIXTURES / f"store-format-1.{kind}"
    store = (
        shutil.copy(path, tmp_path)
        if kind == "db"
        else as_postgres(path, request.getfixturevalue("postgres"))
    )
    with read_store(store) as reader:
        definition = office if with_todays_office else reader.definition
    clock = ManualClock("2026-03-02T09:05:00Z")
    with Engine(definition, clock=clock, store=store) as engine:
        assert [item.state for item in engine.history("alice")][:4] == [
            "idle",
            "focused",
            "waiting",
            "meeting",
        ]
        assert engine.snapshot("bob").note == "HTTP 401"
        assert engine.send("alice", "link.lost", id="first").duplicate
        assert (
            engine.send("alice", "meeting.left", {"meeting": "m"}).snapshots[0].note
            == "Needs approval: deploy"
        )
        assert (
            engine.send("alice", "approval.resolved", {"approval": "p"}).snapshots[0].state
            == "focused"
        )
        assert engine.send("alice", "qa.failed").snapshots[0].state == "degraded"
        clock.advance("2h")
        assert (engine.snapshot("alice").reason, engine.snapshot("alice").updated_at.hour) == (
            "unknown",
            10,
        )


def test_sqlite_runs_in_wal_mode(tmp_path):
    Agent(LAMP, store=tmp_path / "a.db").engine.close()
    assert sqlite3.connect(tmp_path / "a.db").execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_store_of_format_1_keeps_its_parameters(tmp_path):
    store = shutil.copy(FIXTURES / "store-format-1-params.db", tmp_path)
    with read_store(store) as reader:
        definition, version = reader.definition, reader._store.version()
    assert (definition.params["stays_on"].default, definition.version) == (90_000, version)


ASKING = """
    events: {ask: {}, request: {}, reply: {}, give_up: {}}
    states:
      idle:
        transitions:
          - {on: ask, to: waiting, do: [{send: request, to: b}]}
          - {on: request, to: working}
      working: {transitions: [{after: 2m, to: idle, do: [{send: reply, to: a}]}]}
      waiting:
        transitions:
          - {on: reply, to: answered}
          - {on: give_up, to: unanswered}
          - {after: 5m, to: unanswered}
      answered: {}
      unanswered: {}
"""


@pytest.mark.parametrize("seconds", [180, 600])
@pytest.mark.parametrize("first", ["snapshot", "send", "send with a time"])
def test_the_first_call_does_not_overtake_another_agents_overdue_message(durable, first, seconds):
    with reopened(durable, ASKING, 0)[0] as engine:
        engine.send("a", "ask")
    with reopened(durable, ASKING, seconds)[0] as engine:
        if first != "snapshot":
            at = None if first == "send" else engine._now() / 1000
            engine.send("a", "give_up", at=at)
        assert engine.snapshot("a").state == "answered"


@pytest.mark.parametrize(("at", "state"), [(None, "answered"), ("2026-03-02T09:01Z", "unanswered")])
def test_a_send_in_the_hosts_transaction_keeps_that_order_too(tmp_path, at, state):
    store = str(tmp_path / "app.db")
    with reopened(store, ASKING, 0)[0] as engine:
        engine.send("a", "ask")
    with reopened(store, ASKING, 180)[0] as engine, closing(sqlite3.connect(store)) as connection:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            engine.send("a", "give_up", at=at, connection=connection)
        assert (engine.snapshot("a").state, engine.snapshot("b").state) == (state, "idle")


def test_overdue_timers_that_send_nothing_stay_out_of_the_hosts_transaction(tmp_path):
    store, heard = str(tmp_path / "app.db"), []
    silent = ASKING.replace(", do: [{send: reply, to: a}]", "")
    with reopened(store, silent, 0)[0] as engine:
        engine.send("b", "request")
    engine, clock = reopened(store, silent, 180)
    with engine, closing(sqlite3.connect(store)) as connection:
        engine.subscribe(heard.append)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            engine.send("a", "give_up", connection=connection)
        clock.advance(0)
    assert [(it.agent, it.state) for it in heard] == [("b", "idle")]


def test_a_first_event_from_before_an_overdue_message_comes_before_it(durable):
    with reopened(durable, ASKING, 0)[0] as engine:
        engine.send("a", "ask")
    with reopened(durable, ASKING, 600)[0] as engine:
        engine.send("a", "give_up", at="2026-03-02T09:01:00Z")
        assert (engine.snapshot("a").state, engine.snapshot("b").state) == ("unanswered", "idle")
