import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

from statemachine import Engine, ManualClock, StoreError, load
from statemachine.integrations.coding_agents.live import LiveSessions
from statemachine.server import create_app
from statemachine.times import parse_duration, parse_time
from tests.support import START


class Desk:
    """One session, and the office that hears of it."""

    def __init__(self, office, program="claude-code"):
        self.program, self.agent, self.now = program, f"{program}:s", parse_time(START)
        self.clock, self.outputs = ManualClock(START), []
        self.engine = Engine(office, clock=self.clock, store=":memory:")
        self.engine.subscribe(on_output=self.outputs.append)
        self.restart()

    def restart(self):
        self.live = LiveSessions(self.engine, lambda events: self.engine.send_all(events))
        self.live.recall(self.now)

    def hook(self, name, **fields):
        payload = {"hook_event_name": name, "session_id": "s", "cwd": "/code/shop"} | fields
        self.live.hear(self.program, payload, self.now)
        return self.state

    def tool(self, name, call, command="make", **fields):
        named = {"tool_name": "Bash", "tool_use_id": call, "tool_input": {"command": command}}
        return self.hook(name, **named | fields)

    def wait(self, duration):
        self.clock.advance(duration)
        self.now += parse_duration(duration)
        self.live.look(self.now)
        return self.state

    @property
    def state(self):
        return next((each.state for each in self.engine.snapshots()), None)

    @property
    def shown(self):
        return self.engine.snapshot(self.agent)


@pytest.fixture
def desk(office):
    return Desk(office)


def test_an_approval_outlasts_the_calls_beside_it(desk):
    desk.tool("PreToolUse", "a", "rm x")
    desk.tool("PreToolUse", "b", "ls")
    assert desk.tool("PermissionRequest", None, "rm x") == "waiting"
    assert desk.tool("PostToolUse", "b", "ls") == "waiting"
    assert desk.tool("PostToolUse", "c", agent_id="helper") == "waiting"
    assert desk.tool("PostToolUseFailure", "a", "rm x") == "working"


def test_a_refusal_with_advice_lets_the_turn_go_on(desk):
    desk.tool("PreToolUse", "a")
    desk.tool("PermissionRequest", None)
    assert desk.hook("PostToolBatch") == "working"


def test_an_approval_left_overnight_still_needs_a_person(desk):
    desk.tool("PermissionRequest", None)
    assert (desk.wait("12h"), desk.shown.meta["needs_person"]) == ("blocked", "approval")
    assert desk.tool("PostToolUse", "a") == "working"


def test_an_mcp_servers_form_is_a_question(desk):
    desk.hook("Elicitation", mcp_server_name="tickets", message="SECRET")
    assert desk.shown.note == "Needs an answer: tickets"
    assert desk.hook("ElicitationResult", mcp_server_name="tickets") == "working"


def test_a_prompt_typed_during_a_turn_does_not_end_it(desk):
    desk.hook("UserPromptSubmit", prompt_id="p")
    desk.wait("3m")
    assert desk.hook("UserPromptSubmit", prompt_id="p") == "focused"
    assert desk.hook("UserPromptSubmit", prompt_id="q") == "working"


def test_with_no_sign_of_an_esc_the_confidence_falls(desk):
    desk.hook("UserPromptSubmit")
    assert (desk.wait("10m"), desk.shown.confidence) == ("degraded", 0.5)
    assert desk.hook("Notification", notification_type="idle_prompt") == "idle"


def test_a_sub_agent_that_fails_is_named_and_is_no_error(desk):
    desk.hook("UserPromptSubmit")
    desk.hook("SubagentStart", agent_id="a", agent_type="Explore")
    assert desk.hook("StopFailure", agent_id="a", error="rate_limit") == "working"
    assert desk.shown.note == "A sub-agent failed: The provider failed: rate_limit"


def test_a_sub_agent_that_is_no_longer_listed_has_ended(desk):
    desk.hook("SubagentStart", agent_id="a")
    assert desk.hook("Stop", background_tasks=[{"id": "a"}]) == "working"
    assert desk.hook("Stop", background_tasks=[]) == "idle"


def test_a_late_hook_opens_no_turn_and_brings_back_no_session(desk):
    desk.hook("UserPromptSubmit")
    desk.hook("Stop")
    assert desk.tool("PostToolUse", "a") == "idle"
    assert desk.hook("SessionEnd") is None
    assert desk.hook("Stop") is None
    assert desk.hook("SessionStart", source="resume") == "idle"
    assert desk.engine.variables(desk.agent)["name"] == "shop"


@pytest.mark.parametrize("need", ["PermissionRequest", "StopFailure"])
@pytest.mark.parametrize("says_goodbye", [True, False])
def test_a_session_that_leaves_releases_its_person(desk, need, says_goodbye):
    desk.hook(need)
    assert (desk.hook("SessionEnd") if says_goodbye else desk.wait("24h")) is None
    assert [each.output for each in desk.outputs] == ["person_needed", "person_released"]


def test_after_a_restart_a_session_is_stale_until_its_next_hook(desk):
    desk.tool("PermissionRequest", None)
    desk.restart()
    assert (desk.wait("1s"), desk.shown.meta["stale"]) == ("waiting", True)
    assert desk.tool("PostToolUse", "a", cwd="/code/shop/src") == "working"
    assert (desk.shown.meta["stale"], desk.engine.variables(desk.agent)["name"]) == (False, "shop")
    assert desk.hook("Stop") == "idle"


def test_after_a_restart_only_sessions_that_stay_unheard_leave(desk):
    desk.hook("SessionStart")
    desk.engine.start("alice")
    desk.restart()
    desk.wait("1h")
    assert [(each.agent, each.meta["stale"]) for each in desk.engine.snapshots()] == [
        ("alice", False)
    ]


def test_a_hook_that_the_store_refused_leaves_no_run_open(desk, monkeypatch):
    def refuse(events):
        raise StoreError("locked")

    desk.hook("UserPromptSubmit")
    with monkeypatch.context() as patch:
        patch.setattr(desk.engine, "send_all", refuse)
        with pytest.raises(StoreError):
            desk.hook("Stop")
    desk.hook("UserPromptSubmit")
    assert desk.hook("Stop") == "idle"


def test_an_earlier_turns_status_does_not_end_this_one(desk, tmp_path):
    def write(at):
        status = {"sessionId": "s", "status": "idle", "statusUpdatedAt": at}
        (tmp_path / "sessions/1.json").write_text(json.dumps(status))

    (tmp_path / "sessions").mkdir()
    write(desk.now - 1)
    desk.hook("UserPromptSubmit", transcript_path=str(tmp_path / "projects/shop/s.jsonl"))
    assert desk.wait("1s") == "working"
    write(desk.now)
    assert desk.wait("1s") == "idle"


def test_a_transcript_is_read_in_whole_lines_and_only_if_it_is_a_file(office, tmp_path):
    desk, file = Desk(office, "codex"), tmp_path / "rollout.jsonl"
    os.mkfifo(file)
    desk.hook("UserPromptSubmit", turn_id="t", transcript_path=str(file))
    assert desk.wait("1s") == "working"
    file.unlink()
    failure = {"type": "task_complete", "turn_id": "t", "error": {"message": "SECRET"}}
    line = json.dumps({"payload": failure}) + "\n"
    before = "[\n" + line.replace('"t"', '"earlier"')
    file.write_text(before + line[:30])
    assert desk.wait("1s") == "working"
    file.write_text(before + line)
    assert (desk.wait("1s"), desk.shown.note) == ("error", "The provider failed")


HOOKS = """SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolBatch Stop
    StopFailure SubagentStart SubagentStop Interrupt Notification Elicitation BeforeAgent AfterAgent
    BeforeTool AfterTool BeforeModel SessionEnd"""
FIELDS = """agent_id agent_type tool_name tool_use_id tool_input tool_response turn_id cwd details
    transcript_path background_tasks notification_type error"""
ODD = [
    None,
    3,
    "",
    "a",
    "\ud800\0",
    "x" * 5000,
    [],
    [[]],
    [{"id": []}],
    {"type": []},
    "invoke_agent",
]
WORDS = dict.fromkeys(["prompt", "message", "last_assistant_message", "prompt_response"], "SECRET")
WORDS |= dict.fromkeys(["tool_input", "tool_response", "details"], {"command": "SECRET"})  # noqa: RUF024
ANY_FIELDS = st.dictionaries(st.sampled_from(FIELDS.split()), st.sampled_from(ODD), max_size=4)


@settings(max_examples=60)
@given(
    st.sampled_from(["claude-code", "codex", "gemini"]),
    st.lists(st.tuples(st.sampled_from(HOOKS.split()), ANY_FIELDS), min_size=5, max_size=15),
)
def test_any_hooks_are_taken_and_none_of_their_words_are_kept(office, program, hooks):
    desk = Desk(office, program)
    for name, fields in hooks:
        desk.hook(name, **WORDS | fields)
        desk.wait("1s")
    assert "SECRET" not in str([step.to_dict() for step in desk.engine.steps()])
    assert desk.hook("SessionEnd") is None


def test_the_route_decides_nothing_and_refuses_what_is_no_hook(desk):
    client = TestClient(create_app(desk.engine), base_url="http://localhost")
    payload = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_input": "x" * 2_000_000}
    answer = client.post("/api/hooks/codex", json=payload)
    assert (answer.status_code, answer.json(), desk.state) == (200, {}, "working")
    assert "'claude-code'" in client.post("/api/hooks/claude", json=payload).json()["error"]
    assert client.post("/api/hooks/codex", json=[1]).status_code == 422
    assert client.post("/api/hooks/codex", content="{").status_code == 400
    assert client.post("/api/hooks/codex", content=bytes(32_000_001)).status_code == 413
    with Engine(load("role"), store=":memory:") as other:
        client = TestClient(create_app(other), base_url="http://localhost")
        assert client.post("/api/hooks/codex", json=payload).status_code == 404
