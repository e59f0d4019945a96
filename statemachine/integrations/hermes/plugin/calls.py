"""The hooks that the office listens to, and what is taken from each call."""

from typing import Any, NamedTuple

HOOKS = (
    "on_session_start", "on_session_end", "on_session_finalize", "pre_llm_call", "post_llm_call",
    "pre_api_request", "post_api_request", "api_request_error", "pre_tool_call", "post_tool_call",
    "pre_approval_request", "post_approval_response", "subagent_start", "subagent_stop",
)  # fmt: skip
# Messages, commands and results are never taken from a hook.
_KEPT = (
    "session_id", "turn_id", "platform", "model", "completed", "interrupted", "failure", "reason",
    "status_code", "retry_count", "max_retries", "retryable", "tool_name", "tool_call_id",
    "surface", "description", "parent_session_id", "parent_turn_id", "child_session_id",
    "child_status", "choice",
)  # fmt: skip


class Call(NamedTuple):
    at: int
    hook: str
    args: dict[str, Any]
    # The profile in force on the calling thread, if known. One gateway may serve several.
    profile: str = ""


def kept(args: dict[str, Any]) -> dict[str, Any]:
    return {key: args[key] for key in _KEPT if isinstance(args.get(key), str | int | float)}
