"""Gemini CLI's hooks under Claude Code's names."""

import json
from zlib import crc32

from statemachine.integrations.fields import Json, mapping, text

_NAMES = {
    "BeforeAgent": "UserPromptSubmit",
    "AfterAgent": "Stop",
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
}


def renamed(payload: Json) -> Json:
    hook = text(payload.get("hook_event_name"))
    new: Json = {"hook_event_name": _NAMES.get(hook, hook)}
    if hook in ("BeforeAgent", "AfterAgent"):
        # No sub-agent outlives its turn. A turn that failed ends like any other, with no text.
        new["background_tasks"] = []
        new["is_empty"] = payload.get("prompt_response") == "[no response text]"
    elif payload.get("notification_type") == "ToolPermission":
        kind = text(mapping(payload.get("details")).get("type"))
        tool = "run_shell_command" if kind == "exec" else kind
        new = {"hook_event_name": "PermissionRequest", "tool_name": tool}
    elif hook in ("BeforeTool", "AfterTool"):
        # A call has no id, but both of its hooks carry its input.
        tool, given = text(payload.get("tool_name")), mapping(payload.get("tool_input"))
        new["tool_use_id"] = call = f"{crc32(json.dumps([tool, given]).encode()):08x}"
        if tool == "invoke_agent":
            shown = mapping(mapping(payload.get("tool_response")).get("returnDisplay"))
            ending = "StopFailure" if shown.get("state") == "error" else "SubagentStop"
            new["hook_event_name"] = "SubagentStart" if hook == "BeforeTool" else ending
            new |= {"agent_id": call, "agent_type": given.get("agent_name")}
    return payload | new
