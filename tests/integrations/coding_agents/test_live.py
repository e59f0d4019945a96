"""What each hook means."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

from statemachine import Engine, load
from statemachine.server import create_app
from tests.integrations.coding_agents.desk import Desk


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


def test_an_approval_left_for_weeks_still_needs_a_person(desk):
    desk.tool("PermissionRequest", None)
    assert (desk.wait("21d"), desk.shown.meta["needs_person"]) == ("blocked", "approval")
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


def test_with_no_word_of_an_esc_the_confidence_falls(desk):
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


@pytest.mark.parametrize("ids", [(None, None), ("1", "2")])
def test_two_forms_from_one_server_are_two_needs(desk, ids):
    for form in ids:
        desk.hook("Elicitation", mcp_server_name="tickets", elicitation_id=form)
    results = [{"mcp_server_name": "tickets", "elicitation_id": form} for form in reversed(ids)]
    assert [desk.hook("ElicitationResult", **each) for each in results] == ["waiting", "working"]


def test_a_release_says_what_was_decided(desk):
    desk.tool("PreToolUse", "a")
    desk.tool("PermissionRequest", None)
    desk.tool("PostToolUse", "a")
    for reason in ("permission_denied", "stop"):
        desk.tool("PermissionRequest", None)
        desk.hook("Interrupt", reason=reason, source="user")
    assert desk.told[1::2] == ["approved", "denied", "withdrawn"]


def test_a_finished_turn_is_told_from_an_interrupted_one(desk):
    for ending, expected in (("Stop", "finished"), ("Interrupt", "interrupted")):
        desk.hook("UserPromptSubmit")
        desk.hook(ending)
        assert desk.shown.meta["last_turn"] == expected


def test_a_workflow_keeps_its_agents_and_their_prompts_and_works_between_them(desk):
    workflow = [{"id": "w", "type": "workflow"}]
    desk.hook("UserPromptSubmit")
    desk.tool("PermissionRequest", None, agent_id="a")
    assert desk.hook("Stop", background_tasks=workflow) == "waiting"
    desk.tool("PostToolUse", "c", agent_id="a")
    assert desk.hook("SubagentStop", agent_id="a") == "working"
    assert desk.shown.note == "Running a workflow"
    desk.hook("UserPromptSubmit")
    assert desk.hook("Stop", background_tasks=[]) == "idle"
    assert desk.told == ["approval", "approved"]


@pytest.mark.parametrize(("kind", "state"), [("monitor", "working"), ("shell", "idle")])
def test_a_monitor_is_work_and_a_background_shell_is_none(desk, kind, state):
    desk.hook("UserPromptSubmit")
    assert desk.hook("Stop", background_tasks=[{"id": "t", "type": kind}]) == state


def test_compaction_is_work_and_does_not_end_the_turn_that_it_is_in(desk):
    assert (desk.hook("PreCompact"), desk.shown.note) == ("working", "Compacting")
    assert desk.hook("PostCompact") == "idle"
    desk.hook("UserPromptSubmit")
    desk.hook("PreCompact")
    assert (desk.hook("PostCompact"), desk.shown.note) == ("working", "Thinking")


def test_a_notification_is_a_need_only_if_no_hook_has_told_of_it(desk):
    desk.tool("PreToolUse", "a")
    assert desk.hook("Notification", notification_type="permission_prompt") == "waiting"
    desk.tool("PermissionRequest", None)
    desk.hook("Notification", notification_type="permission_prompt")
    assert desk.tool("PostToolUse", "a") == "working"
    assert desk.told == ["approval", "approved"]


def test_a_prompt_after_the_turn_stands_until_the_next_one(desk):
    for kind in ("permission_prompt", "idle_prompt"):
        assert desk.hook("Notification", notification_type=kind) == "waiting"
    assert (desk.hook("UserPromptSubmit"), desk.told) == ("working", ["approval", "answered"])


def test_the_name_follows_a_move_to_another_project_but_not_into_a_subfolder(desk):
    for folder, name in (("shop", "shop"), ("shop/src", "shop"), ("billing", "billing")):
        desk.hook("UserPromptSubmit", cwd=f"/code/{folder}")
        assert desk.engine.variables(desk.agent)["name"] == name


OFFICE = load("office")
HOOKS = """SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolBatch Stop
    StopFailure SubagentStart SubagentStop Interrupt Notification Elicitation BeforeAgent AfterAgent
    BeforeTool AfterTool BeforeModel SessionEnd
    PreCompact PostCompact PreCompress ElicitationResult"""
FIELDS = """agent_id agent_type tool_name tool_use_id tool_input tool_response turn_id cwd details
    transcript_path background_tasks notification_type error reason elicitation_id"""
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
def test_any_hooks_are_taken_and_none_of_their_words_are_kept(program, hooks):
    desk = Desk(OFFICE, program)
    for name, fields in hooks:
        desk.hook(name, **WORDS | fields)
        desk.wait("1s")
    assert "SECRET" not in str([step.to_dict() for step in desk.engine.steps()])
    assert "SECRET" not in str(desk.engine.checkpoints())
    desk.hook("SessionStart")
    assert desk.hook("SessionEnd", reason="clear") is None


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
