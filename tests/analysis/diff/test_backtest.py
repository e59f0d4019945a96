"""The back-test against plain replays, on whole and pruned stores."""

import json
import random
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from statemachine import Engine, ManualClock, RefusedError, load
from tests.analysis.refund import REFUND, edited
from tests.support import rounds, source

MINUTE, HOUR = 60, 3600
# A Monday, at ten in Berlin.
START = 1_772_442_000
EDIT = "extends: office\nparams: {blocked_after: 3m, cooldown_time: 20m, focus_after: 30s}\n"
EVENTS = [
    *[(name, "run") for name in ("run.started", "run.assign", "run.finished", "run.failed")],
    *[(name, "approval") for name in ("approval.requested", "approval.resolved")],
    ("error.cleared", None),
]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new.yaml").write_text(EDIT)


def day(seed):
    pick, at = random.Random(seed), START
    for _ in range(300):
        at += pick.choice([0, 5, 40, 400])
        event, field = pick.choice(EVENTS)
        yield at, pick.choice("abcd"), event, {field: f"x{pick.randrange(4)}"} if field else {}


def assignment_after_a_failure(at):
    """Only the edit's longer cool-down refuses it. A random day may have no such command."""
    for number in range(4):
        yield at, "a", "approval.resolved", {"approval": f"x{number}"}
        yield at, "a", "run.finished", {"run": f"x{number}"}
    yield at, "a", "run.failed", {"run": "failed"}
    yield at, "a", "error.cleared", {}
    yield at + 5 * MINUTE, "a", "run.assign", {"run": "next"}


def played(machine, script, store=None, prune=None, **options):
    """The snapshots, outputs and refusals of a plain run, each with its time in seconds."""
    clock, snapshots, outputs, refusals = ManualClock(script[0][0]), [], [], []
    with Engine(load(machine), clock=clock, store=store, **options) as engine:
        engine.subscribe(snapshots.append, on_output=outputs.append)
        for at, agent, event, data, *id_ in script:
            clock.advance_to(at)
            try:
                engine.send(agent, event, data, id=next(iter(id_), None))
            except RefusedError as refusal:
                refusals.append((at, f"{event} ({refusal.reason})"))
        if prune:
            assert engine.prune(prune)
    return snapshots, [(it.at.timestamp(), it.output) for it in outputs], refusals


def plain_totals(machine, script, since, **options):
    snapshots, outputs, refusals = played(machine, script, **options)
    seconds = Counter()
    for agent in {snapshot.agent for snapshot in snapshots}:
        own = [(it.updated_at.timestamp(), it.state) for it in snapshots if it.agent == agent]
        for (came, state), (left, _) in pairwise([*own, (script[-1][0], None)]):
            seconds[state] += max(0, left - max(came, since))
    return {
        "seconds": dict(+seconds),
        "outputs": Counter(name for at, name in outputs if at >= since),
        "refusals": Counter(name for at, name in refusals if at >= since),
        "failures": {},
        "tasks": {},
    }


@pytest.fixture
def backtest(cli):
    def run(old, new, since, *options):
        ran = cli("diff", old, new, "--store", "s.db", "--since", since, "--json", *options)
        [result] = ran.json
        return result

    return run


@pytest.mark.parametrize("seed", range(rounds(1, 6)))
def test_the_totals_of_an_edit_equal_those_of_a_plain_replay(backtest, seed):
    script, params = list(day(seed)), {"run_limit": {"employee": 1}}
    script += assignment_after_a_failure(script[-1][0])
    played("office", script, "s.db", params=params)
    result, since = backtest("office", "new.yaml", "5h"), script[-1][0] - 5 * HOUR
    assert result["before"] == plain_totals("office", script, since, params=params)
    assert result["after"] == plain_totals("new.yaml", script, since, params=params)
    assert result["before"]["refusals"] != result["after"]["refusals"]
    assert (len(result["changed"]), result["agents"], result["notes"]) == (4, 4, [])
    assert result["events"] == sum(at >= since for at, *_ in script)


def test_a_machine_against_itself_has_no_change_on_a_pruned_store(cli, backtest):
    played("office", list(day(5)), "s.db", START + 4 * HOUR)
    before = Path("s.db").read_bytes()
    result = backtest("office", "office", "7d")
    assert (result["changed"], result["before"]) == ([], result["after"])
    assert (
        ": no change.\n" in cli("diff", "office", "office", "--store", "s.db", "--since", "7d").out
    )
    assert Path("s.db").read_bytes() == before


def test_agents_of_a_pruned_store_start_warm(backtest):
    late = START + 48 * HOUR
    script = [
        (START, "quiet", "blocker.raised", {"blocker": "disk"}),
        (START, "stuck", "blocker.raised", {"blocker": "disk"}),
        (START, "freed", "blocker.raised", {"blocker": "disk"}),
        (START, "intern", "agent.configured", {"tier": "intern"}),
        (START, "failed", "run.failed", {"run": "a"}),
        (late, "stuck", "qa.passed", {}),
        (late, "intern", "run.started", {"run": "a"}),
        (late + MINUTE, "intern", "run.started", {"run": "b"}),
        (late + 10 * MINUTE, "freed", "blocker.cleared", {"blocker": "disk"}),
        (late + 20 * MINUTE, "failed", "error.cleared", {}),
        (late + 50 * MINUTE, "stuck", "qa.passed", {}),
    ]
    played("office", script, "s.db", prune=late - HOUR)
    result = backtest("office", "new.yaml", "7d")
    for side, machine in (("before", "office"), ("after", "new.yaml")):
        assert result[side]["seconds"] == plain_totals(machine, script, late)["seconds"]
    assert result["notes"] == [
        "4 agents began in a state estimated from the store, since pruning took the first steps."
    ]


class TestCommandsAndTasks:
    @pytest.fixture(autouse=True)
    def _store(self, cli):
        Path("old.yaml").write_text(REFUND)
        lines = [
            (0, "propose", {"amount": 700}, "p"),
            (60, "propose", {"amount": 400}, "p"),
            (120, "approve", {}, None),
            (180, "done.invoke.payment", {"result": "r1"}, None),
            (600, "approve", {}, None),
        ]
        events = (
            {"at": START + at, "agent": "a", "event": event, "data": data, "id": id_}
            for at, event, data, id_ in lines
        )
        Path("day.jsonl").write_text("\n".join(map(json.dumps, events)))
        assert cli("run", "old.yaml", "day.jsonl", "--store", "s.db").status == 0

    def test_a_refused_command_is_tried_again_and_uses_its_id_if_it_is_accepted(self, backtest):
        Path("new.yaml").write_text(edited("limit: 500", "limit: 900"))
        result = backtest("old.yaml", "new.yaml", "1d")
        assert result["before"]["seconds"] == {
            "open": 60,
            "proposed": 60,
            "paying": 60,
            "paid": 420,
        }
        assert result["after"]["seconds"] == {"proposed": 120, "paying": 60, "paid": 420}
        assert result["before"]["refusals"] == {"propose (too_much)": 1, "approve (paid)": 1}
        assert result["after"]["refusals"] == {"approve (paid)": 1}

    def test_a_pruned_agent_starts_in_the_state_that_it_was_in(self, cli, backtest):
        cli("prune", "--store", "s.db", "--before", START + 100)
        result = backtest("old.yaml", "old.yaml", "1d")
        assert result["before"]["seconds"] == {"paying": 60, "paid": 420}
        assert len(result["notes"]) == 1

    def test_the_tables_are_printed_and_put_on_the_review_page(self, cli):
        Path("new.yaml").write_text(edited("min: 1", "max: 450", "limit: 500", "limit: 300"))
        ran = cli("diff", "old.yaml", "new.yaml", "--store", "s.db", "--since", "1d", "-o", "r.md")
        rows = [" ".join(line.split()) for line in ran.out.splitlines()]
        assert {"open 1m 10m +9m", "paid 7m 0s -7m", "propose 0 1 +1"} <= {*rows}
        page = Path("r.md").read_text("utf-8")
        assert "**Back-test:** 5 events for 1 agent, from 2026-03-02T09:00:00.000Z to" in page
        assert "| approve (asked) | 0 | 2 | +2 |" in page

    def test_a_refusal_is_where_two_timelines_part(self, cli):
        Path("new.yaml").write_text(edited("limit: 500", "limit: 900"))
        ran = cli("diff", "old.yaml", "new.yaml", "--events", "day.jsonl")
        assert (ran.status, ran.err) == (0, "")
        assert "old   2026-03-02T09:00:00.000Z  propose refused (too_much)" in ran.out

    @pytest.mark.parametrize(
        ("options", "status", "message"),
        [
            (("--since", "7d"), 2, "needs --store"),
            (("--store", "s.db", "--json"), 2, "needs --since"),
            (("--store", "s.db", "--since", "soon"), 2, "or a duration such as 7d"),
            (
                ("--store", "s.db", "--since", "2030-01-01"),
                1,
                "the store has steps from 2026-03-02",
            ),
        ],
    )
    def test_wrong_usage_says_what_to_give(self, cli, options, status, message):
        ran = cli("diff", "old.yaml", "old.yaml", *options)
        assert (ran.status, message in ran.err) == (status, True), ran.err


def test_a_family_is_replayed_with_its_children(cli, backtest):
    sample = Path(load("council").file).parent / "samples" / "council.jsonl"
    cli("run", "council", sample, "--store", "s.db")
    result = backtest("council", "council", "7d")
    assert (result["changed"], result["notes"], result["before"]["failures"]) == ([], [], {})
    assert result["before"]["seconds"]["delegation: in_progress"] == 11 * MINUTE


def test_a_task_that_only_the_edit_would_start_is_counted(backtest):
    deploy = """
machine: deploy
reasons: [r]
reason: r
events: {asked: {}, approved: {}, noted: {}}
tasks: {ship: {args: {}}}
states:
  idle: {transitions: [{on: asked, to: pending}]}
  pending: {transitions: [{on: approved, to: shipping}, {after: 1m, to: idle}]}
  shipping: {invoke: {id: ship, task: ship}}
"""
    Path("old.yaml").write_text(deploy)
    Path("new.yaml").write_text(deploy.replace("1m, to: idle", "1m, to: shipping"))
    events = [(0, "a", "asked"), (1, "b", "asked"), (2, "b", "approved"), (90, "b", "noted")]
    played("old.yaml", [(START + at, *rest, {}) for at, *rest in events], "s.db")
    result = backtest("old.yaml", "new.yaml", "1d")
    assert (result["before"]["tasks"], result["after"]["tasks"]) == ({"ship": 1}, {"ship": 2})


def test_a_removed_agent_stops_counting_at_its_last_step(backtest):
    script = [(START, "a", "qa.passed", {}), (START + 60, "a", "qa.passed", {})]
    with Engine(load("office"), clock=ManualClock(START), store="s.db") as engine:
        for at, agent, event, data in script:
            engine.send(agent, event, data, at=at)
        engine.remove("a", keep_history=True)
        engine.send("b", "qa.passed", at=START + HOUR)
    assert backtest("office", "office", "1d")["before"]["seconds"] == {"idle": 60}


def test_the_preview_keeps_the_host_s_parameters_as_swap_does(cli):
    played(
        "office", [(START, "a", "load.reported", {"queued": 5})], "s.db", params={"queue_limit": 3}
    )
    ran = cli("diff", "office", "new.yaml", "--store", "s.db")
    assert (ran.out.splitlines()[-1], ran.err) == ("  1 would show no change", "")
    Path("new.yaml").write_text("extends: office\nparams: {queue_limit: 20}\n")
    ran = cli("diff", "office", "new.yaml", "--store", "s.db")
    assert ran.out.endswith("  1 would show no change\n")
    assert ran.err == "The host sets 'queue_limit' to 3, which overrides this edit.\n"


def test_other_arguments_for_a_task_are_a_change(backtest):
    till = """
        events: {asked: {}}
        tasks: {pay: {args: {amount: int}}}
        states:
          idle: {transitions: [{on: asked, to: paying}]}
          paying: {invoke: {id: p, task: pay, data: {amount: 3}}}
    """
    Path("old.yaml").write_text(source(till))
    Path("new.yaml").write_text(source(till.replace("3", "300")))
    played("old.yaml", [(START, "a", "asked", {}), (START + 1, "b", "asked", {})], "s.db")
    assert [it["agent"] for it in backtest("old.yaml", "new.yaml", "1d")["changed"]] == ["a", "b"]


def test_the_time_between_a_removal_and_a_new_start_is_not_counted(backtest):
    with Engine(load("office"), clock=(clock := ManualClock(START)), store="s.db") as engine:
        engine.send("a", "run.started", {"run": "r"})
        clock.advance(60)
        engine.remove("a", keep_history=True)
        clock.advance(HOUR)
        engine.start("a")
        clock.advance(30)
        engine.send("a", "qa.passed")
    assert backtest("office", "office", "1d")["before"]["seconds"] == {"working": 60, "idle": 30}
