"""`run --store`, `status`, `history`, `journal` and `prune`."""

import json
import time

import pytest

from statemachine import Engine, ManualClock, RefusedError
from tests.cli.test_run import SAMPLE, STARTED
from tests.runtime.bell import BELL
from tests.support import START, Agent, machine, source


@pytest.fixture
def stored(cli, tmp_path):
    store = ("--store", tmp_path / "office.db")
    snapshots = cli("run", "office", SAMPLE, "--json", *store).snapshots
    return snapshots, store


def test_two_runs_on_a_store_give_what_one_run_gives(cli, tmp_path):
    lines = SAMPLE.read_bytes().splitlines(keepends=True)
    command = ("run", "office", "-", "--json", "--store", tmp_path / "a.db")
    halves = [cli(*command, stdin=b"".join(half)).json for half in (lines[:7], lines[7:])]
    assert halves[0] + halves[1] == cli("run", "office", SAMPLE, "--json").json


def test_status_and_history(cli, stored):
    snapshots, store = stored
    assert cli("status", "--json", *store).json == snapshots[-1:]
    assert cli("status", *store).out.startswith("alice  2026-03-02T09:41:00.000Z  ○ idle")
    assert cli("history", "alice", "--json", *store).json == snapshots
    [then] = cli("history", "alice", "--json", "--at", "2026-03-02T09:33:00Z", *store).json
    assert then["state"] == "blocked"


def test_the_time_in_each_state(cli, stored):
    _, store = stored
    assert "\n  meeting     10m\n" in cli("history", "alice", *store).out
    span = ("--since", "2026-03-02T09:10:00Z", "--until", "2026-03-02T09:20:30Z")
    assert cli("history", "alice", "--totals", "--json", *span, *store).json == [
        {"agent": "alice", "seconds": {"meeting": 300, "idle": 300, "working": 30}}
    ]


def test_the_journal_is_an_event_file(cli, stored):
    snapshots, store = stored
    assert (
        cli("run", "office", "-", "--json", stdin=cli("journal", *store).out.encode()).snapshots
        == snapshots
    )


def test_prune(cli, stored):
    snapshots, store = stored
    assert cli("prune", "--before", "2026-03-02T09:40:00Z", *store).status == 0
    assert cli("history", "alice", "--json", *store).json == snapshots[-2:]
    assert "a replay may give different results" in cli("journal", *store).err
    assert cli("prune", "--agent", "alice", *store).out == "Removed alice\n"
    assert cli("status", *store).out == ""
    assert cli("prune", *store).status == 2
    assert "30d" in cli("prune", "--keep", "30", *store).err


def test_reading_makes_no_store_and_names_an_unknown_agent(cli, stored, tmp_path):
    assert "no such store" in cli("status", "--store", tmp_path / "typo.db").err
    assert not (tmp_path / "typo.db").exists()
    assert "did you mean 'alice'?" in cli("history", "alicia", *stored[1]).err


def test_history_gives_a_state_that_outlasted_its_line_and_warns_of_unfired_timers(cli, tmp_path):
    store = ("--store", tmp_path / "a.db")
    cli("run", "office", "-", *store, stdin=STARTED.encode())
    cli("prune", "--before", "2026-03-02T09:01:00Z", *store)
    ran = cli("history", "alice", "--json", "--at", "2026-03-02T09:05:00Z", *store)
    assert ran.json[0]["state"] == "working"
    assert "No engine has run its timers since 2026-03-02T09:02" in ran.err


def test_history_prints_outputs_beside_the_snapshots(cli, tmp_path):
    bell = Agent(BELL, store=(path := tmp_path / "a.db"))
    bell.send("wind")
    bell.wait(60)
    printed = cli("history", "a", "--outputs", "--json", "--store", path).json
    assert printed == [item.to_dict() for item in (*bell.snapshots, *bell.outputs)]
    assert '» ring {"count": 1}' in cli("history", "a", "--outputs", "--store", path).out
    assert "ring" not in cli("history", "a", "--store", path).out


def test_prune_names_the_consumer_that_holds_it_back_and_can_remove_it(cli, tmp_path):
    bell = Agent(BELL, store=(path := tmp_path / "a.db"))
    bell.engine.consume("mail", print, after=1).stop()
    bell.send("wind")
    prune = ("prune", "--store", path)
    assert "the consumer 'mail' has not read" in cli(*prune, "--before", "2100-01-01").out
    assert "did you mean 'mail'" in cli(*prune, "--consumer", "mial").err
    assert cli(*prune, "--consumer", "mail").out == "Removed mail\n"
    assert cli(*prune, "--before", "2100-01-01").out == "Dropped 1 journal lines\n"


@pytest.fixture
def forty_days(office, tmp_path):
    """Ann was blocked at the start, and Bob passed QA forty days later."""
    clock = ManualClock(START)
    with Engine(office, clock=clock, store=tmp_path / "a.db") as engine:
        engine.send("ann", "blocker.raised", {"blocker": "credentials"})
        engine.start("bob")
        clock.advance("40d")
        engine.send("bob", "qa.passed")
    return "--store", tmp_path / "a.db"


def test_totals_count_a_state_that_still_stands_though_its_step_is_pruned(cli, forty_days):
    totals = ("history", "ann", "--totals", "--json", *forty_days)
    for _ in range(2):
        assert cli(*totals).json[0]["seconds"]["blocked"] >= 40 * 86_400
        assert cli(*totals, "--since", "9d").json[0]["seconds"] == {"blocked": 9 * 86_400}
        cli("prune", "--before", "2026-03-12", *forty_days)


def test_the_journal_says_when_pruning_has_left_an_agent_out(cli, forty_days):
    assert cli("journal", *forty_days).err == ""
    cli("prune", "--before", "2026-03-12", *forty_days)
    assert "leaves out 1 agent whose events have all been pruned" in cli("journal", *forty_days).err
    assert "such as 'ann'" in cli("journal", "--agent", "ann", *forty_days).err


def test_the_journal_since_a_time(cli, forty_days):
    ran = cli("journal", "--since", "2026-04-01", *forty_days)
    assert [(line["agent"], line["event"]) for line in ran.json] == [("bob", "qa.passed")]
    assert "Older events of 1 of these agents are before --since" in ran.err
    assert "leaves out" not in ran.err


def test_status_shows_a_task_that_nobody_handles(cli, tmp_path):
    paying = "tasks: {pay: {}}\nstates: {paying: {invoke: {id: payment, task: pay}}}"
    Agent(paying, store=(path := tmp_path / "a.db")).engine.close()
    agent, task = cli("status", "--store", path).out.splitlines()
    assert agent.startswith("a ")
    assert task.strip() == "2026-03-02T09:00:00.000Z  task pay is ready; no live worker handles it"
    assert len(cli("status", "--json", "--store", path).json) == 1


DOOR = """
    commands: {open: {fields: {key: "str?"}}}
    events: {unlock: {}, pay: {}}
    tasks: {charge: {returns: str}}
    states:
      locked: {transitions: [{on: unlock, to: shut}, {on: pay, to: paying}]}
      shut: {transitions: [{on: open, to: opened}]}
      opened: {}
      paying:
        invoke: {id: fee, task: charge}
        transitions: [{on: done.invoke.fee, to: locked, note: "{event.result}"}]
"""


def replay_onto(cli, store, journal):
    replayed = cli("run", "door.yaml", "-", "--store", store, stdin=journal.encode())
    assert replayed.status == 0, replayed.err
    return cli("status", "--json", "--store", store).json


@pytest.fixture
def door_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "door.yaml").write_text(source(DOOR))


def test_a_journal_that_overlaps_a_backup_repeats_no_refusal_and_no_tasks_end(cli, door_file):
    lines = [
        {"agent": "a", "event": "open", "id": "1"},
        {"agent": "a", "event": "unlock", "id": "2"},
        {"agent": "b", "event": "pay", "id": "1"},
        {"agent": "b", "event": "done.invoke.fee", "data": {"result": "first"}},
        {"agent": "b", "event": "pay", "id": "2"},
        {"agent": "b", "event": "done.invoke.fee", "data": {"result": "second"}},
    ]
    day = [f"{json.dumps(line | {'at': 1_800_000_000 + at})}\n" for at, line in enumerate(lines)]
    live = replay_onto(cli, "live.db", "".join(day))
    assert [(it["state"], it["note"]) for it in live] == [("shut", None), ("locked", "second")]
    replay_onto(cli, "backup.db", "".join(day[:-1]))
    assert replay_onto(cli, "backup.db", cli("journal", "--store", "live.db").out) == live


def test_prune_deletes_the_history_of_an_agent_that_has_gone(cli, door_file):
    with Agent(DOOR, store="live.db").engine as engine:
        engine.send("a", "unlock")
        engine.remove("a", keep_history=True)
    assert cli("prune", "--store", "live.db", "--agent", "a").out == "Removed a\n"
    assert cli("journal", "--store", "live.db").out == ""


def test_a_journal_has_the_removals(cli, door_file):
    door = Agent(DOOR, store="live.db")
    with door.engine as engine:
        engine.start("gone")
        engine.send("a", "unlock", id="1")
        door.wait(1)
        for agent in ("a", "gone"):
            engine.remove(agent, keep_history=True)
        door.wait(1)
        engine.start("a")
    live, journal = (cli(*it, "--store", "live.db") for it in (("status", "--json"), ["journal"]))
    assert ([it["state"] for it in live.json], journal.err) == (["locked"], "")
    for _ in range(2):
        assert replay_onto(cli, "new.db", journal.out) == live.json


def test_a_refused_batch_is_not_taken_for_pruned_history(cli, door_file):
    with Engine(machine(DOOR), store="live.db") as engine, pytest.raises(RefusedError):
        engine.send_all([{"agent": "a"}, {"agent": "b", "event": "open"}])
    assert cli("journal", "--store", "live.db").err == ""


def test_only_the_very_command_that_was_refused_is_skipped(cli, door_file):
    def line(event, **more):
        return f"{json.dumps({'at': then, 'agent': 'a', 'event': event, **more})}\n"

    then, wrong = time.time() - 60, {"data": {"key": "wrong"}, "id": "1"}
    with Engine(machine(DOOR), store="live.db") as engine:
        with pytest.raises(RefusedError):
            engine.send("a", "open", at=then, **wrong)
        engine.send("a", "unlock", at=then, id="2")
    sent = line("open", **wrong) + line("unlock", id="2")
    assert replay_onto(cli, "live.db", sent)[0]["state"] == "shut"
    mended = line("open", data={"key": "right"}, id="1")
    assert replay_onto(cli, "live.db", mended)[0]["state"] == "opened"


def test_a_removal_comes_before_a_late_event_that_started_the_agent_anew(cli, door_file):
    door = Agent(DOOR, store="live.db")
    with door.engine as engine:
        door.wait(60)
        engine.remove("a", keep_history=True)
        engine.send("a", "unlock", at="2026-03-02T09:00:30Z")
        door.send("open")
    journal = cli("journal", "--store", "live.db").out
    live = cli("status", "--json", "--store", "live.db").json
    assert replay_onto(cli, "new.db", journal) == replay_onto(cli, "live.db", journal) == live
