"""Reports the end of every turn, since most ways out of Hermes' loop fire no hook.

Hermes looks up `conversation_loop.run_conversation` afresh for each turn, so a wrapper put there
sees every return and exception. It passes both on unchanged.
"""

import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from statemachine.integrations.fields import Json, mapping

# The flags of a turn's result, the most telling first. Its message is left out: it may quote a key.
_FAILURES = {
    "compression_exhausted": "The conversation is too long for the model",
    "compaction_disabled": "The conversation is too long for the model",
    "partial": "The model's reply was cut short or unusable",
    "failed": "Hermes gave up on the turn",
}


def watch_turns(report: Callable[..., object]) -> None:
    """`report` gets keywords, as a hook does, and must not raise."""
    if not find_spec("run_agent"):
        return
    loop: Any = import_module("agent.conversation_loop")
    # Hermes registers its plugins again when it reloads them.
    run_turn = getattr(loop.run_conversation, "unwatched", loop.run_conversation)

    @wraps(run_turn)
    def watched(agent: Any, *args: Any, **kwargs: Any) -> Any:
        outcome: Json = {"interrupted": True}
        try:
            result = run_turn(agent, *args, **kwargs)
            outcome = _outcome(mapping(result))
            return result
        except Exception as error:
            outcome = {"failure": f"The turn raised {type(error).__name__}"}
            raise
        finally:
            session, turn = (getattr(agent, key, "") for key in ("session_id", "_current_turn_id"))
            report(session_id=session, turn_id=turn, **outcome)

    watched.unwatched = run_turn  # type: ignore[attr-defined]
    loop.run_conversation = watched


def before_one_shot_exit(callback: Callable[[], None]) -> None:
    """`hermes -z` ends with `os._exit`, which skips `atexit`. This wraps the function that does."""
    # The module goes by the second name under `python -m hermes_cli.main`.
    for name in ("hermes_cli.main", "__main__"):
        main: Any = sys.modules.get(name)
        if leave := getattr(main, "_exit_after_oneshot", None):
            main._exit_after_oneshot = partial(_call_and_leave, callback, leave)


def _call_and_leave(callback: Callable[[], None], leave: Callable[..., None], *args: Any) -> None:
    try:
        callback()
    finally:
        leave(*args)


def _outcome(result: Json) -> Json:
    if result.get("partial") and not result.get("error"):
        # This is all that the Codex app-server runtime says of an interrupted turn.
        return {"interrupted": True}
    failure = next((words for flag, words in _FAILURES.items() if result.get(flag)), None)
    return {key: result.get(key) for key in ("completed", "interrupted")} | {"failure": failure}
