"""The delegation machine alone says who a task waits for, and every view of a board agrees."""

import json

import pytest

from statemachine.agents.delegation.packet import HEADING
from tests.integrations.hermes.boards import GO, FakeBoard, Watcher, asking

REFINE = {"role": "cto", "verdict": "refine"}
OURS, OTHER = "t_0000aa01", "t_0000aa02"


@pytest.fixture
def ends(cli, board):
    """Each agent's last state, after `run`."""

    def run(machine, *options, path=board.path):
        ran = cli("run", machine, path, "--from", "kanban", "--json", *options)
        assert ran.status == 0, ran.err
        return {line["agent"]: line["state"] for line in ran.snapshots}

    return run


def decisions(cli, *args):
    return [item["text"] for item in cli("brief", *args, "--json").json[0]["decision_needed"]]


def test_one_refine_too_many_is_a_question_in_every_view(cli, board, tasks, desks):
    board.create("a")
    for _ in range(4):
        board.event("a", "status", "ready", status="ready")
        board.complete("a", REFINE)
    assert (tasks.now("a").state, desks.now("cto").state) == ("escalated", "waiting")
    assert decisions(cli, board.path) == ["Still not settled after 3 rounds of refining"]
    board.event("a", "status", "ready", status="ready")
    assert (tasks.now("a").state, desks.now("cto").state) == ("dispatched", "idle")


def test_every_view_follows_the_hosts_parameters(cli, board, ends):
    board.create("a")
    board.complete("a", REFINE)
    assert (ends("office"), decisions(cli, board.path)) == ({"cto": "idle"}, [])
    strict = "--param", "refine_rounds=0"
    assert ends("delegation", *strict) == {"a": "escalated"}
    assert ends("office", *strict) == {"cto": "waiting"}
    both = "--param", "blocked_after=1s", "--until", "+2s"
    assert ends("office", *strict, *both) == {"cto": "blocked"}
    assert len(decisions(cli, board.path, *strict)) == 1
    assert cli("brief", board.path, "--param", "refine_rounds=-1").status == 2


def test_every_view_follows_the_hosts_variant(cli, board, office, home, monkeypatch):
    board.create("a")
    board.complete("a", asking("go", target="Juno"))
    assert Watcher(board, office).now("cto").reason == "approval_pending"
    (home / "ours.yaml").write_text("extends: delegation\nparams: {orchestrator: Juno}")
    monkeypatch.setenv("STATEMACHINE_DELEGATION", str(home / "ours.yaml"))
    assert Watcher(board, office).now("cto").reason == "dependency_wait"
    assert decisions(cli, board.path) == []
    monkeypatch.setenv("STATEMACHINE_DELEGATION", "role")
    assert "is not a delegation machine" in cli("brief", board.path).err


@pytest.mark.parametrize(
    ("named", "state"),
    [(OURS, "accepted"), (f"Kanban {OURS}", "accepted"), ("launch", "accepted"), (OTHER, "")],
)
def test_an_envelope_that_names_another_task_counts_nowhere(cli, board, tasks, named, state):
    board.create(OURS)
    board.complete(OURS, {"role": "cto", "verdict": "go", "task_id": named})
    assert tasks.now(OURS).state == (state or "needs_handoff")
    assert (f"it names '{OTHER}'" in cli("brief", board.path).err) == (not state)


def test_a_block_with_another_tasks_envelope_is_still_a_block(board, tasks):
    board.create(OURS)
    reason = json.dumps({"role": "cto", "verdict": "blocked", "task_id": OTHER})
    board.event(OURS, "blocked", "blocked", reason=reason)
    assert tasks.now(OURS).state == "blocked"


@pytest.mark.parametrize(
    "metadata",
    ['{"n": 1e999}', '{"n": "\\ud800"}', f'{{"n": 1{"0" * 400}}}', "[" * 300 + "]" * 300],
)
def test_metadata_that_is_no_json_for_an_engine_still_ends_its_task(board, tasks, metadata):
    board.create("a")
    board.complete("a", None)
    board.sql("UPDATE task_runs SET metadata = ?", metadata)
    assert tasks.now("a").state == "needs_handoff"


def test_a_review_passes_between_the_role_and_its_reviewer(board, tasks, desks):
    def now():
        return tasks.now("a").state, desks.now("cto").state, desks.now("qa").state

    board.create("a")
    board.claim("a")
    board.request_review("a")
    assert now() == ("in_review", "idle", "idle")
    board.claim("a")
    assert now() == ("in_review", "idle", "working")
    board.send_back("a")
    assert (tasks.now("a").note, tasks.now("a").meta["role"]) == ("No test", "cto")
    board.claim("a")
    assert now() == ("in_progress", "working", "idle")
    board.request_review("a", GO)
    board.claim("a")
    board.complete("a", {"checked": True})
    assert now() == ("accepted", "idle", "idle")
    assert tasks.now("a").meta["interruptions"] == 0


def test_work_that_was_sent_back_is_not_accepted_on_its_old_envelope(board, tasks):
    board.create("a")
    board.request_review("a", GO)
    board.send_back("a", "review_reopened")
    board.complete("a", None)
    assert tasks.now("a").state == "needs_handoff"


@pytest.mark.parametrize(("status", "state"), [("review", "in_review"), ("ready", "dispatched")])
def test_after_a_reviewers_crash_the_row_says_whether_the_review_goes_on(
    board, tasks, status, state
):
    board.create("a")
    board.event("a", "claimed", "running", source_status="review")
    board.event("a", "crashed", status)
    assert (tasks.now("a").state, tasks.now("a").meta["interruptions"]) == (state, 1)


def test_hermes_may_lift_its_own_block_but_not_a_persons(board, tasks, desks):
    for task, assignee in (("own", "cto"), ("asked", "ops")):
        board.create(task, assignee)
        if task == "asked":
            board.event(task, "block_loop_detected", "triage", reason="Which bank?")
        board.event(task, "gave_up", "blocked", error="pid 11 not alive")
        assert tasks.now(task).state == "blocked"
        board.event(task, "promoted", "ready")
        board.claim(task)
    assert (tasks.now("own").state, desks.now("cto").state) == ("in_progress", "working")
    assert (tasks.now("asked").state, desks.now("ops").state) == ("blocked", "blocked")


@pytest.mark.parametrize("release", ["promoted", "unblocked", "promoted_manual"])
def test_a_task_created_on_hold_is_flagged_unless_a_person_releases_it(
    board, tasks, desks, release
):
    board.create("a", status="blocked")
    board.event("a", release, "ready")
    board.claim("a")
    notes = tasks.now("a").meta["flagged"] or "", desks.now("cto").note
    assert ["nobody's approval" in note for note in notes] == [release == "promoted"] * 2


def test_a_reopened_parent_answers_no_question(board, tasks):
    board.create("a")
    board.event("a", "block_loop_detected", "triage", reason=json.dumps(asking("blocked")))
    board.event("a", "status", "todo", status="todo", reason="parent_reopened")
    assert tasks.now("a").state == "escalated"


def test_an_assignee_that_changes_with_no_event_is_followed(board, tasks):
    board.create("a", status="triage")
    board.event("a", "specified", "todo", changed_fields=["assignee"])
    board.sql("UPDATE tasks SET assignee = 'ops'")
    assert tasks.now("a").meta["role"] == "ops"


def test_a_task_that_comes_back_from_the_archive_can_block_its_assignee(board, desks):
    board.create("a")
    board.event("a", "archived", "archived")
    board.event("a", "status", "ready", status="ready")
    board.event("a", "blocked", "blocked", reason="No key")
    assert desks.now("cto").state == "blocked"


@pytest.mark.parametrize(
    ("machine", "change"), [("delegation", {OURS: "cancelled"}), ("office", {"cto": "idle"})]
)
def test_a_task_deleted_between_readings_ends_and_another_boards_does_not(
    board, home, ends, machine, change
):
    (folder := home / "kanban" / "boards" / "launch").mkdir(parents=True)
    other, store = FakeBoard(folder / "kanban.db"), ("--store", home / "agents.db")
    for each, task, assignee in ((board, OURS, "cto"), (other, OTHER, "ops")):
        each.create(task, assignee)
        each.event(task, "blocked", "blocked", reason="No key")
        assert set(ends(machine, *store, path=each.path).values()) == {"blocked"}
    board.sql("DELETE FROM tasks")
    board.sql("DELETE FROM task_events")
    assert ends(machine, *store) == change
    assert ends(machine, *store) == ends(machine, *store, path=other.path) == {}


def test_a_wait_that_other_parameters_raised_is_not_left_behind(board, home, ends):
    board.create("a")
    board.complete("a", REFINE)
    store = "--store", home / "office.db"
    assert ends("office", *store, "--param", "refine_rounds=0") == {"cto": "waiting"}
    assert ends("office", *store) == {"cto": "idle"}


@pytest.mark.parametrize("reason", ["No key", json.dumps(asking("blocked")), json.dumps(GO)])
@pytest.mark.parametrize("then", [None, "unblocked"])
def test_a_shown_task_gives_the_brief_that_its_board_gives(cli, board, reason, then):
    board.create("a", body=HEADING)
    board.event("a", "blocked", "blocked", reason=reason)
    if then:
        board.event("a", then, "ready")
    shown = cli("brief", "-", stdin=json.dumps(board.shown("a")).encode())
    whole = cli("brief", board.path)
    assert (shown.status, shown.out) == (whole.status, whole.out)
    assert ("Held: blocked from cto." in shown.out) == (not then)


def test_every_report_from_a_board_names_its_sender(board, delegation):
    board.create("t")
    board.claim("t")
    board.event("t", "heartbeat")
    board.event("t", "crashed", "ready")
    board.event("t", "blocked", "blocked", reason="No key")
    board.event("t", "unblocked", "ready")
    board.request_review("t")
    board.complete("t", GO)
    events = Watcher(board, delegation).follower.poll()
    assert [(event.event, event.data["by"]) for event in events if "by" in event.data] == [
        ("task.claimed", "cto"),
        ("task.progressed", "cto"),
        ("task.interrupted", "cto"),
        ("task.blocked", "cto"),
        ("review.requested", "qa"),
        ("output.received", "qa"),
    ]
