"""Whatever is wrong with one agent, the others' timers, reads and consumers go on."""

import logging
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from statemachine import Engine, InputError, ManualClock, StoreError, load
from statemachine.runtime import commits
from statemachine.runtime.stores import sql
from tests.runtime.bell import BELL, PATIENCE
from tests.runtime.stores.test_formats import query
from tests.support import Agent, machine, source

DIGEST = """
    functions: {count: {args: {n: int}, returns: int}}
    vars: {pages: "map[str, str]", to: "str?", n: int, copy: "map[str, str]"}
    events:
      page: {key: str, text: str}
      start: {to: "str?", n: {type: int, default: 1}}
      report: {pages: "map[str, str]"}
    outputs: {rested: {}}
    record:
      - {on: page, do: ["pages[event.key] = event.text"]}
      - {on: start, do: [to = event.to, n = event.n]}
    states:
      idle: {transitions: [{on: start, to: busy}]}
      busy:
        transitions:
          - after: 1s
            when: to is not None
            to: idle
            do: [{send: report, to: "{to}", data: {pages: "{pages}"}}]
          - {after: 1s, to: idle, do: [n = count(n), copy = pages, {emit: rested}]}
"""
OTHERS = [f"{letter}{number}" for letter in "az" for number in range(3)]


def fill(engine, pages, size):
    for number in range(pages):
        engine.send("bad", "page", {"key": str(number), "text": "x" * size})


def oversized_message(engine, store, monkeypatch):
    fill(engine, 11, 99_000)
    engine.send("bad", "start", {"to": "boss"})
    return "at most 996,000 bytes"


def failing_function(engine, store, monkeypatch):
    engine.send("bad", "start", {"n": 0})
    return "division"


def message_to_a_bad_name(engine, store, monkeypatch):
    engine.send("bad", "start", {"to": " "})
    return "must be text that is not empty"


def state_too_large_to_store(engine, store, monkeypatch):
    monkeypatch.setattr(sql, "LONGEST_STATE", 3_000)
    fill(engine, 1, 2_000)
    engine.send("bad", "start")
    return "cannot be stored"


def damaged_row(engine, store, monkeypatch):
    engine.send("bad", "start")
    query(store, "UPDATE statemachine_agents SET state = '[1' WHERE id = 'bad'")
    return "the agent 'bad' is damaged"


def damaged_receiver(engine, store, monkeypatch):
    engine.start("boss")
    engine.send("bad", "start", {"to": "boss"})
    query(store, "UPDATE statemachine_agents SET state = '{}' WHERE id = 'boss'")
    return "the agent 'boss' is damaged"


ANYWHERE = [oversized_message, failing_function, message_to_a_bad_name]
IN_A_DATABASE = [state_too_large_to_store, damaged_row, damaged_receiver]


def check_others_go_on(poison, store, monkeypatch, caplog):
    clock, heard = ManualClock(), []
    with Engine(machine(DIGEST, count=lambda n: 1 // n), clock=clock, store=store) as engine:
        trouble = poison(engine, store, monkeypatch)
        engine.send_all({"agent": agent, "event": "start"} for agent in OTHERS)
        clock.advance("1m")
        states = {item.agent: item.state for item in engine.snapshots()}
        assert [states[agent] for agent in OTHERS] == ["idle"] * len(OTHERS)
        assert any(trouble in message for message in engine.troubles())
        warnings = [it.getMessage() for it in caplog.records if it.levelno == logging.WARNING]
        assert any(trouble in message for message in warnings)
        if store:
            assert engine.consume("all", heard.append).wait(PATIENCE)
            assert {it.agent for step in heard for it in step.outputs} >= set(OTHERS)
            failed = [step.error for step in heard if step.agent == "bad" and step.error]
            assert [trouble in error for error in failed] == [True] * (poison is not damaged_row)


@pytest.mark.parametrize("poison", ANYWHERE)
def test_a_step_that_cannot_run_fails_alone(poison, any_store, monkeypatch, caplog):
    check_others_go_on(poison, any_store, monkeypatch, caplog)


@pytest.mark.parametrize("poison", IN_A_DATABASE)
def test_a_step_that_cannot_be_read_or_stored_fails_alone(poison, durable, monkeypatch, caplog):
    check_others_go_on(poison, durable, monkeypatch, caplog)


def test_a_receivers_own_failing_timer_does_not_fail_a_message_to_it(any_store):
    text = DIGEST.replace("events:\n", "events:\n      tell: {}\n").replace(
        "    record:\n", "    record:\n      - {on: tell, do: [{send: start, to: bad}]}\n"
    )
    with Engine(machine(text, count=abs), clock=ManualClock(), store=any_store) as engine:
        engine.send("bad", "start", {"to": " "})
        engine.send("good", "tell", at=60)
        assert engine.variables("bad")["to"] is None


def test_of_two_timers_at_one_instant_only_the_one_at_fault_is_dropped(any_store):
    agent = Agent(
        """
        events: {hello: {}}
        vars: {n: int}
        states:
          s:
            transitions:
              - {after: 1s, do: [n = 1]}
              - {after: 1s, do: [{send: hello, to: "{' ' if n > 0 else 'b'}"}]}
        """,
        store=any_store,
    )
    with agent.engine:
        agent.wait(1)
        assert (agent.vars, len(agent.errors)) == ({"n": 1}, 1)


def test_calls_that_share_a_commit_fail_alone(durable, monkeypatch):
    monkeypatch.setattr(sql, "LONGEST_STATE", 3_000)
    entered, release = threading.Event(), threading.Event()
    text = """
        functions: {hold: {args: {}, returns: int}}
        events: {hold: {}, put: {text: str, parts: {type: int, default: 1}}}
        vars: {n: float, text: str}
        record:
          - {on: hold, do: [n = hold()]}
          - {on: put, do: [text = event.text, n = 1 / event.parts]}
        states: {s: {}}
    """
    definition = machine(text, hold=lambda: entered.set() or int(release.wait(PATIENCE)))
    datas = [{"text": "a"}, {"text": "x" * 5_000}, {"text": "b", "parts": 0}, {"text": "c"}]
    with Engine(definition, store=durable) as engine, ThreadPoolExecutor(5) as pool:
        pool.submit(engine.send, "first", "hold")
        assert entered.wait(PATIENCE)
        calls = [pool.submit(engine.send, f"n{n}", "put", data) for n, data in enumerate(datas)]
        while len(engine._commits._queue) < len(calls):
            release.wait(0.001)
        release.set()
        errors = [type(call.exception()).__name__ for call in calls]
        assert errors == ["NoneType", "UnstorableError", "StepError", "NoneType"]
        assert [item.agent for item in engine.snapshots()] == ["first", "n0", "n3"]


def test_a_family_that_another_worker_holds_delays_no_other(postgres, monkeypatch):
    monkeypatch.setattr(commits, "BUSY_SECONDS", 0.2)
    bell = Agent(BELL, store=(url := postgres.new_database()))
    with bell.engine as engine, psycopg.connect(url) as frozen:
        engine.send_all({"agent": agent, "event": "wind"} for agent in "ab")
        frozen.execute("SELECT FROM statemachine_agents WHERE id = 'a' FOR UPDATE")
        bell.wait(60)
        assert [(item.agent, item.state) for item in engine.snapshots()] == [
            ("a", "wound"),
            ("b", "still"),
        ]
        with pytest.raises(StoreError, match="another worker has held 'a' for too long"):
            bell.send("wind")
        frozen.rollback()
        assert bell.now.state == "still"


def test_reads_give_what_was_committed_while_the_store_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr("statemachine.runtime.stores.sqlite.LOCK_WAIT_SECONDS", 0.01)
    with Engine(machine(BELL), clock=ManualClock(), store=tmp_path / "a.db") as engine:
        engine.send("a", "wind")
    with Engine(machine(BELL), clock=ManualClock(600), store=tmp_path / "a.db") as engine:
        other = sqlite3.connect(tmp_path / "a.db", isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        found = engine.snapshot("a"), engine.snapshots()[0], engine.history("a")[-1]
        assert {item.state for item in found} == {"wound"}
        assert "locked" in engine.troubles()[0]
        other.close()


@pytest.fixture
def boss(tmp_path):
    (tmp_path / "job.yaml").write_text(
        source("""
        vars: {share: float, parts: int}
        events: {finish: {}}
        states:
          running:
            transitions: [{after: 5s, to: over, do: [share = 1 / parts]}, {on: finish, to: over}]
          over: {type: final}
        """)
    )
    (tmp_path / "boss.yaml").write_text(
        source("""
        states:
          waiting:
            invoke: {id: job, machine: job.yaml}
            transitions:
              - {on: done.invoke.job, to: pleased}
              - {on: error.invoke.job, to: failed, note: "{event.error}"}
          pleased: {}
          failed: {}
        """)
    )
    return load(tmp_path / "boss.yaml")


def test_a_parent_hears_that_its_childs_timer_failed(boss, any_store):
    agent = Agent(boss, store=any_store)
    agent.wait(5)
    assert (agent.now.state, "division by zero" in agent.now.note) == ("failed", True)
    agent.engine.close()


def test_reading_a_parent_fires_its_childrens_overdue_timers(boss, durable):
    Agent(boss, store=durable).engine.close()
    with Engine(boss, clock=ManualClock("2026-03-03"), store=durable) as engine:
        assert engine.snapshot("a").state == "failed"


def test_a_child_goes_only_once_its_parent_no_longer_waits_for_it(boss, any_store):
    agent = Agent(boss, store=any_store)
    with agent.engine as engine:
        with pytest.raises(InputError, match="'a' is waiting for its child 'a/job'"):
            engine.remove("a/job")
        engine.start("b")
        engine.send("a/job", "finish")
        agent.wait(1)
        engine.prune(agent.clock.now)
        assert [item.agent for item in engine.snapshots()] == ["a", "b", "b/job"]
