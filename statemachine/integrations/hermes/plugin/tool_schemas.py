"""The orchestrator's tools, as the model sees them."""

from typing import Any

_FLAGS = {
    "perspective": "It needs one role's point of view.",
    "parallel": "It is short reasoning that can run beside yours, within this turn.",
    "durable": "It must survive an interruption or a restart.",
    "multi_role": "It passes between roles.",
    "human_input": "It may need a person's answer.",
    "audit": "It needs an audit trail.",
    "role_memory": "It needs the role's own memory and identity.",
}


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _texts(description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string"}, "description": description}


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}


_PACKET = {
    "goal": _text("What the role is to achieve."),
    "context": _text("All that it needs to know. It sees nothing of this conversation."),
    "role": _text("The role that it plays, such as cto."),
    "expected_output": _text("What it should hand back."),
    "constraints": _texts("Limits on the work."),
    "artifacts": _texts("Files or links to read."),
}

SCHEMAS: list[dict[str, Any]] = [
    {
        "name": "statemachine_choose_mode",
        "description": (
            "Choose the lightest way to get a task done: yourself, a role card, delegate_task,"
            " Kanban or a live profile. It starts nothing. Given a packet, it returns the tool"
            " call to make next."
        ),
        "parameters": _object(
            {
                "title": _text("The task, in a line."),
                "role": _text("The role that it is for. Default: the packet's role."),
                **{name: {"type": "boolean", "description": text} for name, text in _FLAGS.items()},
                "packet": _object(_PACKET, "goal", "context", "role", "expected_output"),
                "assignee": _text("The profile to give it to. Default: the packet's role."),
            },
            "title",
        ),
    },
    {
        "name": "statemachine_routing",
        "description": "See which profiles can take work now, best first, and why others cannot.",
        "parameters": _object({}),
    },
    {
        "name": "statemachine_brief",
        "description": (
            "Compare role outputs. Returns the decision needed, the plan, the team, the first"
            " milestone, the kill criteria, any conflicts, and the findings and evidence. Use it"
            " instead of joining the outputs yourself."
        ),
        "parameters": _object(
            {
                "task_ids": _texts("Kanban tasks whose outputs to compare."),
                "outputs": _texts("Role outputs as text, such as delegate_task's summaries."),
                "board": _text("The board's name, if it is not the current one."),
            }
        ),
    },
]
