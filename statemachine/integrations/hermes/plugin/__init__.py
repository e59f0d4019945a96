"""The Hermes plugin. Hermes imports this at every start, so all else is imported when first used.

Nothing here may break or stall an agent: a hook only queues its arguments, and a check that cannot
be made lets the call through.
"""

import json
import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from statemachine.errors import StateMachineError
from statemachine.integrations.hermes.plugin.calls import HOOKS
from statemachine.integrations.hermes.plugin.feeder import Feeder
from statemachine.integrations.hermes.plugin.tool_schemas import SCHEMAS
from statemachine.integrations.hermes.plugin.turn_ends import before_one_shot_exit, watch_turns

_log = logging.getLogger(__name__)


def register(ctx: Any) -> None:
    feeder = Feeder(str(ctx.profile_name))

    def listener(hook: str) -> Callable[..., object]:
        return _shielded(lambda args: feeder.hear(hook, args, str(ctx.profile_name)))

    for hook in HOOKS:
        ctx.register_hook(hook, listener(hook))
    before_one_shot_exit(feeder.drain)
    try:
        watch_turns(listener("turn_returned"))
    except Exception:
        _log.warning("statemachine: a turn that ends with no hook will go unseen", exc_info=True)
    ctx.register_hook("pre_tool_call", _shielded(_check_completion))
    for schema in SCHEMAS:
        ctx.register_tool(schema["name"], "statemachine", schema, partial(_call, schema["name"]))


def _shielded(callback: Callable[[dict[str, Any]], object]) -> Callable[..., object]:
    def shielded(**args: Any) -> object:
        try:
            return callback(args)
        except Exception:
            _log.warning("statemachine: a hook failed, and was skipped", exc_info=True)
            return None

    return shielded


def _check_completion(call: dict[str, Any]) -> dict[str, str] | None:
    if call.get("tool_name") != "kanban_complete":
        return None
    from statemachine.integrations.hermes.plugin.gate import objection

    message = objection(call.get("args"), os.environ.get("HERMES_KANBAN_TASK", ""))
    return {"action": "block", "message": message} if message else None


def _call(name: str, args: object = None, **_: object) -> str:
    """Hermes takes only text from a tool."""
    try:
        from statemachine.integrations.hermes.plugin.tools import TOOLS

        return json.dumps(TOOLS[name](args if isinstance(args, dict) else {}))
    except StateMachineError as error:
        return json.dumps({"error": str(error)})
    except Exception as error:
        _log.warning("statemachine: %s failed", name, exc_info=True)
        return json.dumps({"error": f"internal error: {error!r}"})
