"""Giving out runs: the command `run.assign`, and the helper that picks an agent for it."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Barrier

import pytest

from statemachine import Engine, ManualClock, RefusedError, load
from statemachine.agents import routing
from statemachine.agents.routing import assign, route
from tests.agents.office.days import random_day
from tests.runtime.stores.conftest import location, postgres  # noqa: F401
from tests.support import Agent, rounds

BREAK = """
extends: office
reasons: {on_break: Taking a break.}
events: {break.began: {}}
public: {coffee: {description: Back soon.}}
overlays:
  coffee: {covers: [on_duty], reason: on_break, open: [on: break.began], close: [after: 15m]}
"""


@pytest.mark.parametrize("kind", ["none", "memory", "sqlite", "postgres"])
def test_four_racing_workers_take_no_agent_past_its_limit(office, kind, request, tmp_path):
    store = None if kind == "none" else location(kind, request, tmp_path)
    limits, together = {"intern": 1, "probation": 2, "employee": 3}, Barrier(4)

    def ranked_by_all_at_once(engine):
        ranking = route(engine)
        together.wait(30)
        return ranking

    def work(number):
        runs = [f"{number}-{n}" for n in range(3)]
        return [(assign(engines[number % len(engines)], run), run) for run in runs]

    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(routing, "route", ranked_by_all_at_once)
        count = 4 if kind in ("sqlite", "postgres") else 1
        engines = [stack.enter_context(Engine(office, store=store)) for _ in range(count)]
        for tier in limits:
            engines[0].send(tier, "agent.configured", {"tier": tier})
        with ThreadPoolExecutor(4) as pool:
            given = [pair for pairs in pool.map(work, range(4)) for pair in pairs]
        for tier, limit in limits.items():
            runs = sorted(engines[0].variables(tier)["runs"])
            assert runs == sorted(run for agent, run in given if agent == tier)
            assert len(runs) == limit


@pytest.mark.parametrize("kind", ["none", "memory", "sqlite", "postgres"])
def test_racing_workers_give_one_run_to_one_agent(office, kind, request, tmp_path, monkeypatch):
    store = None if kind == "none" else location(kind, request, tmp_path)
    together = Barrier(4)

    def ranked_differently_by_each(engine):
        ranking, first = route(engine), together.wait(30)
        return ranking._replace(ranked=ranking.ranked[first:] + ranking.ranked[:first])

    monkeypatch.setattr(routing, "route", ranked_differently_by_each)
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        count = 4 if kind in ("sqlite", "postgres") else 1
        engines = [stack.enter_context(Engine(office, store=store)) for _ in range(count)]
        for agent in "abcd":
            engines[0].start(agent)
        for run in ("r1", "r2"):
            answers = list(pool.map(assign, (engines * 4)[:4], [run] * 4))
            holders = [agent for agent in "abcd" if run in engines[0].variables(agent)["runs"]]
            assert len(holders) == 1
            assert answers == holders * 4


def test_a_run_assigned_twice_in_the_hosts_transaction_reaches_one_agent(office, tmp_path):
    path = tmp_path / "office.db"
    with Engine(office, store=path) as engine, closing(sqlite3.connect(path)) as host:
        engine.send("alice", "agent.configured", {"tier": "intern"})
        engine.send("bob", "agent.configured", {"tier": "intern"})
        with host:
            assert [assign(engine, "r", connection=host) for _ in "12"] == ["alice", "alice"]
        assert [snapshot.state for snapshot in engine.snapshots()] == ["working", "idle"]


def test_the_command_is_accepted_exactly_when_routing_says_so(office):
    answers = set()
    for seed in range(rounds(3, 30)):
        agent = Agent(office)
        for number, (gap, event, data) in enumerate(random_day(seed, 300)):
            agent.wait(gap)
            agent.send(event, **data)
            is_routed = agent.now.meta["routing"] is not None
            assert bool(agent.engine.allowed(agent.now.agent)) == is_routed
            try:
                agent.send("run.assign", run=f"new-{number}")
                agent.send("run.finished", run=f"new-{number}")
                answer = None
            except RefusedError as refusal:
                answer = refusal.reason
            assert (answer is None) == is_routed, (seed, number)
            answers.add(answer)
    assert answers == {None, *office.reasons}


@pytest.mark.parametrize(
    ("event", "data"), [("signal.reported", {"state": "idle"}), ("provider.degraded", {})]
)
def test_a_variants_break_keeps_work_away_beneath_another_overlay(tmp_path, event, data):
    (tmp_path / "break.yaml").write_text(BREAK)
    alice = Agent(load(tmp_path / "break.yaml"), "alice")
    alice.send("break.began")
    alice.send(event, **data)
    assert alice.now.state != "coffee"
    assert assign(alice.engine, "r") is None
    assert route(alice.engine).unavailable[0].why == "In a meeting, or otherwise away."
    alice.wait("15m")
    assert assign(alice.engine, "r") == "alice"


def test_a_repeated_call_finds_the_agent_that_took_the_run(office):
    engine = Engine(office, clock=ManualClock())
    for agent in ("alice", "bob"):
        engine.start(agent)
    assert [assign(engine, "r", focus=True, id="job-1") for _ in "12"] == ["alice", "alice"]
    assert (engine.snapshot("alice").state, assign(engine, "r")) == ("focused", "alice")
    engine.send("alice", "run.finished", {"run": "r"})
    assert assign(engine, "r", id="job-1") == "alice"
    assert [snapshot.state for snapshot in engine.snapshots()] == ["idle", "idle"]


@pytest.mark.parametrize("is_anyone_free", [True, False])
@pytest.mark.parametrize("kind", ["none", "memory", "sqlite", "postgres"])
def test_an_id_still_names_its_agent_once_the_run_is_forgotten(
    office, kind, is_anyone_free, request, tmp_path
):
    store = location(kind, request, tmp_path)
    with Engine(office, store=store, clock=(clock := ManualClock())) as engine:
        engine.send_all({"agent": agent} for agent in ("alice", "bob"))
        assert assign(engine, "r", id="job-1") == "alice"
        clock.advance("2h")
        for agent in ("alice",) if is_anyone_free else ("alice", "bob"):
            engine.send(agent, "meeting.joined", {"meeting": "m"})
        assert assign(engine, "r", id="job-1") == "alice"
        if store:
            engine.remove("alice", keep_history=True)
            assert assign(engine, "r", id="job-1") == "alice"
        assert not engine.variables("bob")["runs"]


def test_an_assignment_rolls_back_with_the_hosts_transaction(office, tmp_path):
    path, clock = tmp_path / "office.db", ManualClock()
    with Engine(office, store=path, clock=clock) as engine, closing(sqlite3.connect(path)) as host:
        engine.start("alice")
        for end, state in [(host.rollback, "idle"), (host.commit, "working")]:
            host.execute("BEGIN IMMEDIATE")
            assert assign(engine, "r", connection=host) == "alice"
            end()
            assert engine.snapshot("alice").state == state


@pytest.mark.parametrize(
    "careless",
    [
        "unhindered: (active('idle') or active('working')) and not set_aside",
        "unhindered: (active('on_duty') or active('signal')) and not away",
    ][:: rounds(2, 1)],
)
def test_verify_catches_a_rule_that_admits_a_run_at_a_bad_time(cli, tmp_path, careless):
    (tmp_path / "ours.yaml").write_text(f"extends: office\nlet:\n  {careless}")
    name = "no_run_is_admitted_at_a_bad_time"
    ran = cli("verify", tmp_path / "ours.yaml", "--only", name, "--runs", 0, "-o", tmp_path)
    assert (ran.status, f"fails     {name}" in ran.out) == (1, True)


def test_an_agents_child_is_no_candidate(tmp_path):
    (tmp_path / "aide.yaml").write_text("{machine: aide, reasons: [r], reason: r, states: {a: {}}}")
    (tmp_path / "aided.yaml").write_text(
        "{extends: office, states: {engaged: {invoke: {id: aide, machine: aide.yaml}}}}"
    )
    with Engine(load(tmp_path / "aided.yaml")) as engine:
        engine.start("a")
        engine.start("b")
        assert [assign(engine, "r1"), assign(engine, "r2")] == ["a", "b"]
        assert route(engine).unavailable == []
