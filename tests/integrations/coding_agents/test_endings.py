"""Sessions that end, and a service that stops, lose nothing."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from statemachine import Engine, InputError, ManualClock, StoreError
from statemachine.integrations.coding_agents.hook import append, spool_folder
from statemachine.integrations.coding_agents.live import LiveSessions
from statemachine.times import format_time
from tests.integrations.coding_agents.desk import Desk
from tests.ports import reserved_port
from tests.server.served import Served


@pytest.fixture
def desk(office, tmp_path):
    return Desk(office, folder=tmp_path)


def states(desk):
    return [each.state for each in desk.engine.history(desk.agent)]


def test_a_session_that_ends_leaves_the_floor_and_keeps_its_history(desk):
    desk.hook("PermissionRequest")
    desk.hook("SessionEnd")
    assert (desk.wait("1h"), desk.told) == (None, ["approval", "withdrawn"])
    assert "waiting" in states(desk)
    assert desk.engine.checkpoints() == {}


def test_a_failure_that_nobody_saw_stays_until_it_is_cleared(desk):
    desk.hook("StopFailure")
    desk.hook("SessionEnd", reason="other")
    assert (desk.wait("3d"), desk.told) == ("error", ["error"])
    desk.engine.send(desk.agent, "error.cleared")
    assert (desk.wait("1s"), desk.told) == (None, ["error", "cleared"])


@pytest.mark.parametrize(("is_error", "state"), [([True], "error"), ([True, False], None)])
def test_a_failure_whose_hook_was_killed_is_found_in_the_transcript(desk, is_error, state):
    desk.hook("UserPromptSubmit")
    lines = ({"type": "assistant", "isApiErrorMessage": each} for each in is_error)
    stamp = {"timestamp": format_time(desk.now)}
    desk.transcript.write_text("".join(json.dumps(line | stamp) + "\n" for line in lines))
    desk.hook("SessionEnd", reason="other")
    assert desk.wait("1s") == state


def test_a_failure_whose_hook_trails_the_sessions_end_is_told(desk):
    for name in ("UserPromptSubmit", "SessionEnd", "StopFailure"):
        desk.hook(name)
    assert (desk.wait("1s"), desk.told) == ("error", ["error"])


@pytest.mark.parametrize(("after", "reason"), [("1m", "other"), ("1s", "prompt_input_exit")])
def test_a_failure_that_a_person_has_seen_goes_with_its_session(desk, after, reason):
    desk.hook("StopFailure")
    desk.wait(after)
    desk.hook("SessionEnd", reason=reason)
    assert (desk.wait("1s"), desk.told) == (None, ["error", "cleared"])


def test_only_a_session_that_needs_nobody_is_dropped_for_being_quiet(desk):
    desk.hook("PermissionRequest")
    desk.hook("SessionStart", session_id="quiet")
    desk.engine.start("gemini:researcher")
    desk.restart()
    desk.wait("25h")
    assert [each.agent for each in desk.engine.snapshots()] == [desk.agent, "gemini:researcher"]
    assert desk.told == ["approval"]


def test_hooks_wait_for_the_service_and_keep_their_own_times(desk):
    desk.tool("PreToolUse", "a")
    desk.is_serving = False
    desk.wait("10s")
    desk.tool("PermissionRequest", None)
    desk.wait("20s")
    desk.tool("PostToolUse", "a")
    desk.wait("1m")
    desk.restart()
    assert (desk.wait("1s"), desk.told) == ("working", ["approval", "approved"])
    needed, released = (step.snapshot.updated_at for step in desk.engine.steps() if step.outputs)
    assert (released - needed).total_seconds() == 20
    assert list(desk.spool.iterdir()) == []


def test_hooks_that_the_store_refused_stay_in_the_spool(desk):
    def refuse(events, checkpoint):
        raise StoreError("locked")

    desk.live = LiveSessions(desk.engine, refuse)
    with pytest.raises(StoreError):
        desk.hook("PermissionRequest")
    desk.restart()
    assert desk.wait("1s") == "waiting"


def test_hooks_that_were_applied_but_not_deleted_are_not_applied_again(desk, monkeypatch):
    desk.is_serving = False
    for name in ("PreToolUse", "PermissionRequest", "PostToolUse", "Stop"):
        desk.tool(name, "a")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", lambda *_, **__: None)
        desk.live.drain(desk.spool)
    desk.restart()
    assert (desk.wait("1s"), desk.told) == ("idle", ["approval", "approved"])


def test_of_two_services_that_take_the_same_hooks_one_applies_them(desk):
    def overtaken(events, checkpoint):
        LiveSessions(desk.engine, desk.engine.send_all).drain(desk.spool)
        desk.engine.send_all(events, checkpoint=checkpoint)

    desk.is_serving = False
    for name in ("PermissionRequest", "PostToolUse"):
        desk.tool(name, "a")
    LiveSessions(desk.engine, overtaken).drain(desk.spool)
    assert desk.told == ["approval", "approved"]


def test_one_sessions_trouble_holds_up_no_other(desk):
    def send(events, checkpoint):
        if "bad" in checkpoint[0]:
            raise InputError("too many agents")
        desk.engine.send_all(events, checkpoint=checkpoint)

    desk.is_serving = False
    desk.hook("SessionStart", session_id="bad")
    (desk.spool / "0-cut-short.json").write_text('{"program": "co')
    desk.hook("PermissionRequest")
    (live := LiveSessions(desk.engine, send)).drain(desk.spool)
    assert live.trouble == "Skipped events of claude-code:bad: too many agents"
    assert (desk.state, list(desk.spool.iterdir())) == ("waiting", [])


def test_a_session_of_an_earlier_release_loses_its_old_runs_at_its_next_hook(desk):
    desk.engine.send(desk.agent, "run.started", {"run": "old"})
    desk.engine.send(desk.agent, "approval.requested", {"approval": "a", "run": "old"})
    assert desk.wait("1s") == "waiting"
    assert desk.tool("PostToolUse", "a") == "working"
    assert desk.hook("Stop") == "idle"


def test_a_session_that_someone_removed_returns_with_its_next_hook(desk):
    desk.hook("UserPromptSubmit")
    desk.engine.remove(desk.agent)
    assert desk.wait("1s") is None
    assert desk.hook("PermissionRequest") == "waiting"
    assert desk.engine.variables(desk.agent)["name"] == "shop"


def test_a_long_spool_comes_before_the_timers_that_fell_due_meanwhile(office, tmp_path):
    def spooled(name, seconds, session="s"):
        hook = {"hook_event_name": name, "session_id": session, "tool_name": "Bash"}
        append(spool, "codex", hook, {}, int((then + seconds) * 10**9))

    then = time.time() - 3 * 3600
    with reserved_port() as port, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        spool = spool_folder(port)
        with Engine(office, store=tmp_path / "office.db", clock=ManualClock(then)) as engine:
            spooled("PermissionRequest", 0)
            LiveSessions(engine, engine.send_all).drain(Path(spool))
        for number in range(1, 3_000):
            spooled("PreToolUse", number / 100, "other")
        spooled("Stop", 60)
        served = Served(tmp_path, "--port", port)
        try:
            served.shows("codex:s", "idle")
            assert served.states("codex:s") == "idle working waiting idle"
        finally:
            served.stop()


def test_a_session_that_resumes_in_a_new_process_loses_the_dead_ones_request(office, tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        desk = Desk(office, "codex", tmp_path, pid=gone.pid)
    assert desk.tool("PermissionRequest", None) == "waiting"
    assert desk.hook("SessionStart", source="compact") == "waiting"
    desk.process["pid"] = os.getpid()
    assert desk.hook("SessionStart", source="resume") == "idle"
    assert desk.told == ["approval", "withdrawn"]
