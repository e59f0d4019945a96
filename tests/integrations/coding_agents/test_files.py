"""What the programs' own files and processes add to their hooks."""

import json
import os
import subprocess
import sys

import pytest

from statemachine.integrations.coding_agents import processes
from statemachine.runtime.clocks import real_time
from tests.integrations.coding_agents.desk import Desk
from tests.server.served import eventually


@pytest.fixture
def claude(office, tmp_path, monkeypatch):
    # The manual clock is behind the real one, so this process would seem to have reused an id.
    monkeypatch.setattr(processes, "runs_program", lambda *_: True)
    return Desk(office, folder=tmp_path)


@pytest.fixture
def codex(office, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "runs_program", lambda *_: True)
    return Desk(office, "codex", tmp_path, pid=os.getpid())


@pytest.fixture
def spawn():
    children = []

    def spawned(*words, **environment):
        command = [sys.executable, "-S", "-c", "input()", *words]
        children.append(subprocess.Popen(command, stdin=subprocess.PIPE, env=environment))
        return children[-1]

    yield spawned
    for child in children:
        child.kill()
        child.communicate()


def test_an_earlier_turns_status_does_not_end_this_one(claude):
    claude.status("idle", ago=1)
    claude.hook("UserPromptSubmit")
    assert claude.wait("1s") == "working"
    claude.status("idle")
    assert claude.wait("1s") == "idle"


def test_a_status_that_is_written_late_still_ends_the_work(claude):
    claude.hook("SessionStart")
    claude.wait("1s")
    claude.status("busy")
    assert claude.wait("1s") == "working"
    claude.status("idle", ago=100)
    assert claude.wait("1s") == "idle"


def test_the_status_gives_a_hook_time_to_say_how_the_turn_ended(claude):
    claude.hook("UserPromptSubmit")
    claude.wait("1s")
    claude.status("idle")
    claude.wait("500ms")
    claude.hook("Stop")
    assert claude.shown.meta["last_turn"] == "finished"


@pytest.mark.parametrize(
    ("waiting_for", "note"),
    [
        ("sandbox request", "Needs approval: network access"),
        ("permission prompt", "Needs approval: Bash"),
        ("input needed", "Needs an answer: Bash"),
        ("dialog open", "Using Bash"),
    ],
)
def test_the_status_tells_of_a_prompt_that_has_no_hook(claude, waiting_for, note):
    claude.tool("PreToolUse", "a")
    claude.wait("1s")
    claude.status("waiting", waiting_for)
    claude.wait("1s")
    assert claude.shown.note == note
    claude.status("busy", ago=100)
    assert claude.wait("1s") == "working"


def test_a_long_tool_call_stays_at_work_while_its_process_lives(claude, office, tmp_path):
    claude.tool("PreToolUse", "a")
    claude.status("busy")
    other = Desk(office, "codex", tmp_path / "codex", pid=os.getpid())
    other.tool("PreToolUse", "a")
    for desk in (claude, other):
        assert {desk.wait("4m") for _ in range(30)} == {"focused"}
        assert desk.shown.confidence == 1


@pytest.mark.parametrize("is_reaped", [True, False])
def test_a_session_whose_process_dies_withdraws_its_need(claude, spawn, is_reaped):
    child = spawn()
    claude.tool("PermissionRequest", None)
    claude.status("waiting", "permission prompt", pid=child.pid)
    assert claude.wait("1s") == "waiting"
    child.kill()
    if is_reaped:
        child.wait()
    eventually(lambda: claude.wait("1s") is None)
    assert claude.told == ["approval", "withdrawn"]


def test_a_process_on_another_computer_is_not_taken_for_dead(office, tmp_path, spawn):
    (child := spawn()).kill()
    child.wait()
    desk = Desk(office, "codex", tmp_path, pid=child.pid, host="elsewhere")
    desk.tool("PermissionRequest", None)
    assert desk.wait("1s") == "waiting"


def test_a_younger_process_of_another_program_has_only_reused_the_id(spawn):
    an_hour_ago = real_time() - 3_600_000
    assert processes.is_alive(os.getpid(), "gemini", real_time())
    assert not processes.is_alive(spawn().pid, "gemini", an_hour_ago)


def test_codexs_approved_command_is_work_once_it_runs(codex, spawn):
    codex.tool("PreToolUse", "a")
    codex.tool("PermissionRequest", None)
    spawn(CODEX_TOOL_CALL_ID="another session's")
    assert codex.wait("1s") == "waiting"
    spawn(CODEX_TOOL_CALL_ID="a")
    eventually(lambda: codex.wait("1s") == "working")
    assert codex.told == ["approval", "approved"]


def test_geminis_approved_command_is_work_once_it_runs(codex, spawn):
    codex.program = "gemini"
    codex.hook("BeforeTool", tool_name="run_shell_command")
    codex.hook("Notification", notification_type="ToolPermission", details={"type": "exec"})
    spawn("a hook")
    assert codex.wait("1s") == "waiting"
    spawn("/tmp/gemini-shell-1/bgpids.tmp")
    eventually(lambda: codex.wait("1s") == "working")


@pytest.mark.parametrize(("reviewer", "state"), [("auto_review", "working"), ("user", "waiting")])
def test_a_request_that_a_model_reviews_needs_nobody(codex, reviewer, state):
    codex.transcribe("turn_context", turn_id="earlier", approvals_reviewer="auto_review")
    codex.transcribe("turn_context", turn_id="t", approvals_reviewer=reviewer)
    assert codex.tool("PermissionRequest", None, turn_id="t") == state


def test_a_turn_with_no_stop_ends_with_its_transcript(codex):
    codex.hook("UserPromptSubmit", turn_id="t")
    codex.transcribe("event_msg", type="task_complete", turn_id="t")
    assert (codex.wait("1s"), codex.shown.meta["last_turn"]) == ("idle", "finished")


def test_the_question_after_a_plan_is_asked_once_and_the_next_prompt_answers_it(codex):
    codex.hook("UserPromptSubmit", turn_id="t")
    codex.hook("Stop", turn_id="t")
    codex.transcribe("event_msg", type="item_completed", turn_id="t", item={"type": "Plan"})
    assert [codex.wait("1s") for _ in range(2)] == ["waiting"] * 2
    codex.hook("UserPromptSubmit", turn_id="u")
    codex.hook("Stop", turn_id="u")
    assert (codex.wait("1s"), codex.told) == ("idle", ["answer", "answered"])


def test_a_transcript_is_read_in_whole_lines_and_only_if_it_is_a_file(codex):
    os.mkfifo(file := codex.transcript)
    codex.hook("UserPromptSubmit", turn_id="t")
    assert codex.wait("1s") == "working"
    file.unlink()
    failure = {"type": "task_complete", "turn_id": "t", "error": {"message": "SECRET"}}
    line = json.dumps({"payload": failure}) + "\n"
    before = "[\n" + line.replace('"t"', '"earlier"')
    file.write_text(before + line[:30])
    assert codex.wait("1s") == "working"
    file.write_text(before + line)
    assert (codex.wait("1s"), codex.shown.note) == ("error", "The provider failed")


@pytest.mark.parametrize(("is_shared", "left"), [(False, "new busy"), (True, "new busy s")])
def test_one_process_is_one_agent_unless_it_serves_many_or_they_are_at_work(codex, is_shared, left):
    codex.process["is_shared"] = is_shared
    codex.hook("SessionStart")
    codex.hook("UserPromptSubmit", session_id="busy")
    codex.wait("1s")
    codex.hook("SessionStart", session_id="new")
    codex.wait("1s")
    assert {each.agent for each in codex.engine.snapshots()} == {f"codex:{n}" for n in left.split()}
