"""An event that the office refuses, or an agent that cannot be read, costs nothing else."""

import pytest

from statemachine import InputError, StepError, StoreError, load
from statemachine.errors import DamagedAgentError
from statemachine.integrations.coding_agents.live import LiveSessions
from tests.integrations.coding_agents.desk import Desk

VARIANTS = {
    InputError: "events: {agent.configured: {team: str}}",
    StepError: "record: [{on: agent.configured, do: [queued = 1 // queued]}]",
}
TURN = ("PreToolUse", "PermissionRequest", "PostToolUse", "PreToolUse", "PermissionRequest")


@pytest.fixture(params=VARIANTS)
def error(request):
    return request.param


@pytest.fixture
def strict(error, tmp_path):
    """An office that refuses the event which names a session."""
    (tmp_path / "strict.yaml").write_text(f"extends: office\n{VARIANTS[error]}")
    return load(tmp_path / "strict.yaml")


def spool_a_turn(desk):
    desk.is_serving = False
    for name in TURN:
        desk.tool(name, "a")
    desk.restart()


def test_the_rest_of_a_backlog_is_applied(strict, tmp_path):
    spool_a_turn(desk := Desk(strict, folder=tmp_path))
    assert (desk.wait("1s"), desk.told) == ("waiting", ["approval", "approved", "approval"])
    assert desk.live.trouble.startswith("Skipped events of claude-code:s: ")
    assert list(desk.spool.iterdir()) == []


def test_a_crash_among_the_rest_repeats_none(strict, tmp_path):
    def crash_at_the_end(events, checkpoint):
        if not events:
            raise StoreError("killed")
        desk.engine.send_all(events, checkpoint=checkpoint)

    spool_a_turn(desk := Desk(strict, folder=tmp_path))
    with pytest.raises(StoreError, match="killed"):
        LiveSessions(desk.engine, crash_at_the_end).drain(desk.spool)
    assert (desk.wait("1s"), desk.told) == ("waiting", ["approval", "approved", "approval"])


def test_a_posted_hook_is_told_of_the_refusal_and_its_other_events_count(strict, error):
    desk = Desk(strict)
    with pytest.raises(error):
        desk.tool("PermissionRequest", None)
    assert (desk.state, desk.tool("PostToolUse", "a")) == ("waiting", "working")


def test_a_check_of_the_files_loses_only_the_refused_event(tmp_path):
    (tmp_path / "strict.yaml").write_text("{extends: office, events: {link.lost: {why: str}}}")
    desk = Desk(load(tmp_path / "strict.yaml"))
    desk.hook("SessionStart")
    assert desk.wait("25h") is None


def test_a_damaged_agent_holds_up_no_other_session(office, tmp_path):
    def send(events, checkpoint):
        if checkpoint[0].endswith(":damaged"):
            raise DamagedAgentError("it is damaged")
        desk.engine.send_all(events, checkpoint=checkpoint)

    desk = Desk(office, folder=tmp_path)
    desk.live = LiveSessions(desk.engine, send)
    desk.hook("PermissionRequest", session_id="damaged")
    assert desk.hook("PermissionRequest") == "waiting"
    assert (desk.live.trouble, len(list(desk.spool.iterdir()))) == ("it is damaged", 1)
