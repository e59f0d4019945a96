"""A live board, and the faults that users of other boards have met."""

import json

import pytest

from statemachine import InputError, StoreError, load
from statemachine.agents.delegation.packet import HEADING
from statemachine.integrations.hermes.board.database import board_path
from statemachine.integrations.hermes.machines import family_of
from tests.integrations.hermes.boards import GO, NO_GO, FakeBoard, asking


def test_a_killed_workers_claim_has_a_deadline(board, tasks, desks):
    board.create("a")
    board.claim("a")
    tasks.wait(800)
    board.event("a", "heartbeat")
    tasks.wait(899)
    assert tasks.now("a").state == "in_progress"
    tasks.wait(1)
    assert tasks.now("a").state == "stalled"
    desks.wait(3600)
    assert desks.states("cto")[-2:] == ["degraded", "idle"]


def test_being_made_ready_again_and_again_ends_no_wait_for_a_person(board, tasks, desks):
    board.create("a")
    for _ in range(3):
        board.event("a", "block_loop_detected", "triage", reason="Which bank?")
        board.event("a", "specified", "todo")
        board.event("a", "promoted", "ready")
    assert (tasks.now("a").state, tasks.now("a").meta["loops"]) == ("blocked", 3)
    assert desks.now("cto").state == "blocked"
    board.event("a", "promoted_manual", "ready")
    assert (tasks.now("a").state, desks.now("cto").state) == ("dispatched", "idle")


def test_a_block_that_comes_and_goes_between_two_polls_is_seen(board, tasks):
    board.create("a")
    tasks.poll()
    board.event("a", "blocked", "blocked", reason="No access")
    board.event("a", "unblocked", "ready")
    assert tasks.states("a") == ["new", "dispatched", "blocked", "dispatched"]
    assert tasks.follower.poll() == []


@pytest.mark.parametrize("metadata", [None, "Go for it!", {"tests": 3}, {"x": float("nan")}])
def test_done_without_an_envelope_is_no_verdict(board, tasks, metadata):
    board.create("a")
    board.complete("a", metadata)
    assert (tasks.now("a").state, tasks.now("a").meta["verdict"]) == ("needs_handoff", None)


@pytest.mark.parametrize(
    ("metadata", "flagged"),
    [(GO, None), (NO_GO, "no_go"), (None, "missing"), (asking("go"), "escalated")],
)
def test_a_task_released_without_a_go_is_flagged(board, tasks, metadata, flagged):
    board.create("parent")
    board.create("waited", status="todo", parents=["parent"])
    board.complete("parent", metadata)
    board.event("waited", "promoted", "ready")
    board.create("late", parents=["parent"])
    board.create("linked")
    board.event("linked", "linked", parent="parent")
    note = flagged and f"Released by parent, whose verdict was {flagged}"
    assert [tasks.now(task).meta["flagged"] for task in ("waited", "late", "linked")] == [note] * 3


def test_an_edited_verdict_is_judged_again_and_flags_what_it_released(board, tasks):
    board.create("a")
    run = board.complete("a", GO)
    board.create("b", parents=["a"])
    assert tasks.now("a").state == "accepted"
    board.sql("UPDATE task_runs SET metadata = ?", json.dumps(NO_GO))
    board.event("a", "edited", run=run, fields=["result", "metadata"])
    assert tasks.now("a").state == "rejected"
    assert "no_go" in tasks.now("b").note


def test_an_edit_made_while_nothing_followed_is_not_missed(board, tasks):
    board.create("a")
    run = board.complete("a", GO)
    tasks.poll()
    board.sql("UPDATE task_runs SET metadata = ?", json.dumps(NO_GO))
    board.event("a", "edited", run=run, fields=["metadata"])
    tasks.restart()
    assert tasks.now("a").state == "rejected"


@pytest.mark.parametrize("carrier", ["reason", "comment"])
def test_an_escalation_to_the_owner_is_waiting_until_it_is_answered(board, tasks, desks, carrier):
    envelope = json.dumps(asking("blocked"))
    board.create("a")
    board.claim("a")
    if carrier == "comment":
        board.comment("a", f"I need a decision.\n```json\n{envelope}\n```", "cto")
    board.event("a", "blocked", "blocked", reason=envelope if carrier == "reason" else "See above")
    assert tasks.now("a").note == "For the owner: Pay?"
    # The wait opens, and then the run ends.
    assert desks.states("cto") == ["idle", "working", "waiting", "waiting"]
    desks.wait(30 * 86_400)
    assert (desks.now("cto").state, desks.now("cto").reason) == ("blocked", "approval_pending")
    board.event("a", "unblocked", "ready")
    assert (tasks.now("a").state, desks.now("cto").state) == ("dispatched", "idle")


@pytest.mark.parametrize(
    ("answer", "state", "brief"),
    [("APPROVED: yes", "accepted", "Agreed"), ("DECLINED", "rejected", "")],
)
def test_a_comment_answers_a_finished_tasks_question(
    cli, board, tasks, desks, answer, state, brief
):
    board.create("a")
    board.complete("a", asking("go"))
    board.comment("a", "Let me think.")
    board.comment("a", "APPROVED: by myself", author="cto")
    assert (tasks.now("a").state, desks.now("cto").state) == ("escalated", "waiting")
    assert "**Decide:** Pay? (cto)" in cli("brief", board.path).out
    board.comment("a", answer)
    assert (tasks.now("a").state, desks.now("cto").state) == (state, "idle")
    assert cli("brief", board.path).out.partition("\n\n")[2].partition(":")[0] == brief


def test_a_block_follows_its_task_to_a_new_assignee(board, desks):
    board.create("a")
    board.event("a", "blocked", "blocked", reason="No access")
    board.sql("UPDATE tasks SET assignee = 'ops'")
    board.event("a", "assigned", assignee="ops")
    assert (desks.now("cto").state, desks.now("ops").state) == ("idle", "blocked")


def test_a_task_moved_back_from_done_is_open_again(board, tasks):
    board.create("a")
    board.complete("a", GO)
    board.event("a", "status", "ready", status="ready")
    board.claim("a")
    board.complete("a", NO_GO)
    assert tasks.states("a")[2:] == ["accepted", "dispatched", "in_progress", "rejected"]


def test_unknown_kinds_and_columns_are_passed_over_and_the_row_has_the_last_word(
    board, tasks, desks
):
    board.sql("ALTER TABLE task_events ADD COLUMN mood TEXT")
    board.sql("ALTER TABLE tasks DROP COLUMN current_run_id")
    board.create("a")
    board.claim("a")
    board.event("a", "review_requested", "in_review", anything=[1])
    assert tasks.now("a").note == "Its status on the board is in_review"
    board.event("a", "vetoed", "blocked")
    assert (tasks.now("a").state, desks.now("cto").state) == ("blocked", "blocked")
    board.event("a", "unblocked", "ready")
    desks.restart()
    assert desks.now("cto").state == "idle"


def test_a_deleted_task_is_cancelled_and_frees_its_assignee(board, tasks, desks):
    board.create("kept", assignee="ops")
    board.create("a")
    board.event("a", "blocked", "blocked", reason="No access")
    assert (tasks.now("a").state, desks.now("cto").state) == ("blocked", "blocked")
    board.sql("DELETE FROM tasks WHERE id = 'a'")
    board.sql("DELETE FROM task_events WHERE task_id = 'a'")
    assert (tasks.now("a").state, desks.now("cto").state) == ("cancelled", "idle")
    board.claim("kept")
    assert tasks.states("kept") == ["new", "dispatched", "in_progress"]


def test_a_restart_applies_nothing_twice_even_after_old_events_are_dropped(board, tasks, desks):
    board.create("a")
    board.claim("a")
    board.complete("a", {"role": "cto", "verdict": "refine"})
    for watcher in (tasks, desks):
        watcher.poll()
        watcher.restart()
        assert [result.snapshots for result in watcher.poll() if result.snapshots] == []
    board.sql("DELETE FROM task_events")
    tasks.restart()
    assert tasks.now("a").note == "Round 1 of 3"


def test_nothing_is_lost_while_the_board_cannot_be_read(board, tasks):
    board.create("a")
    hidden = board.path.rename(board.path.with_suffix(".away"))
    with pytest.raises(StoreError, match="there is no such board"):
        tasks.poll()
    assert not board.path.exists()
    hidden.rename(board.path)
    assert tasks.now("a").state == "dispatched"


def test_a_board_that_is_replaced_is_read_from_its_start(board, tasks):
    board.create("a")
    board.claim("a")
    tasks.poll()
    board.path.unlink()
    FakeBoard(board.path).create("b")
    assert (tasks.now("a").state, tasks.now("b").state) == ("cancelled", "dispatched")


def test_a_block_with_no_envelope_is_a_decision_in_the_brief(cli, board):
    board.create("a", body=HEADING)
    board.event("a", "blocked", "blocked", reason="No key")
    assert cli("brief", board.path, "--json").json[0]["decision_needed"] == [
        {"label": "Unblock", "text": "No key", "roles": ["cto"]}
    ]


def test_a_brief_of_a_board_names_our_tasks_that_have_handed_nothing_back(cli, board):
    board.create("a")
    board.complete("a", GO)
    board.create("ours", body=HEADING)
    board.create("theirs")
    ran = cli("brief", board.path, "--json")
    assert ran.json[0]["left_out"] == ["ours (Task ours): it has handed nothing back, and is ready"]
    assert cli("brief", board.path, "--task", "a").status == 0
    assert "there is no task 'b'" in cli("brief", board.path, "--task", "b").err


def test_what_is_not_a_board_gets_a_clear_error(cli, board, tmp_path):
    (text := tmp_path / "board.json").write_text('{"tasks": []}' * 20)
    (empty := tmp_path / "empty.db").touch()
    for file in (text, empty):
        assert "it is not a Hermes board" in cli("run", "office", file, "--from", "kanban").err
    assert "cannot be read from stdin" in cli("run", "office", "-", "--from", "kanban").err
    assert "not 'role'" in cli("run", "role", board.path, "--from", "kanban").err
    with pytest.raises(InputError, match="not 'attention'"):
        family_of(load("attention"))


def test_a_board_is_found_as_hermes_finds_it(home, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(home / "profiles" / "cto"))
    assert board_path() == home / "kanban.db"
    (launch := home / "kanban" / "boards" / "launch").mkdir(parents=True)
    (home / "kanban" / "current").write_text("launch\n")
    assert (board_path(), board_path("default")) == (launch / "kanban.db", home / "kanban.db")
    with pytest.raises(InputError, match="is not a board's name"):
        board_path("../launch")
    monkeypatch.setenv("HERMES_KANBAN_DB", "pinned.db")
    assert board_path("launch").name == "pinned.db"
