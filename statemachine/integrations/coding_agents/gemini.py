"""Gemini CLI's hooks under Claude Code's names."""

from statemachine.integrations.fields import Json

_NAMES = {
    "BeforeAgent": "UserPromptSubmit",
    "AfterAgent": "Stop",
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
}
# A request names the kind of its prompt. These are the kinds that belong to one tool.
_APPROVAL_TOOLS = {
    "exec": "run_shell_command",
    "ask_user": "ask_user",
    "exit_plan_mode": "exit_plan_mode",
}


def renamed(hook: Json) -> Json:
    name, tool = hook.get("hook_event_name", ""), hook.get("tool_name", "")
    new: Json = {"hook_event_name": _NAMES.get(name, name)}
    if name in ("BeforeAgent", "AfterAgent"):
        # No sub-agent outlives its turn.
        new["tasks"] = {}
    elif name == "PreCompress" and hook.get("trigger") == "manual":
        # The automatic one fires before every model call, whether or not it compresses.
        new["hook_event_name"] = "PreCompact"
    elif hook.get("notification_type") == "ToolPermission":
        tool = _APPROVAL_TOOLS.get(hook.get("approval_type", ""), "")
        new = {"hook_event_name": "PermissionRequest", "tool_name": tool}
    elif name in ("BeforeTool", "AfterTool"):
        # A call has no id, but both of its hooks carry its input.
        new["tool_use_id"] = call = f"{tool[:40]}:{hook.get('checksum', '')}"
        if tool == "invoke_agent":
            ending = "StopFailure" if hook.get("status") == "error" else "SubagentStop"
            new["hook_event_name"] = "SubagentStart" if name == "BeforeTool" else ending
            new["agent_id"] = call
    return hook | new
