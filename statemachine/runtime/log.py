"""The engine's log: structlog if the host has configured it, and otherwise Python's `logging`."""

import logging
import sys
from functools import cache
from typing import Any

from statemachine.definition.model import Definition
from statemachine.definition.parameters import differences
from statemachine.records import Snapshot

_logger = logging.getLogger("statemachine")


def uses_structlog() -> bool:
    """A host that has not imported it has not configured it, and importing it is slow."""
    return "structlog" in sys.modules and _structlog().is_configured()


@cache
def _structlog() -> Any:
    import structlog

    return structlog


def transition(snapshot: Snapshot) -> None:
    _structlog().get_logger("statemachine").info(
        "transition",
        agent=snapshot.agent,
        machine=snapshot.machine,
        seq=snapshot.seq,
        state=snapshot.state,
        previous=snapshot.previous,
        reason=snapshot.reason,
        trigger=snapshot.event,
    )


def failure(event: str, error: BaseException, *, trace: bool = False, **facts: object) -> None:
    """`trace` is for an exception in the host's own code, which its message does not locate."""
    if uses_structlog():
        _structlog().get_logger("statemachine").error(event, exc_info=error, **facts)
    else:
        about = "".join(f" {key}={value!r}" for key, value in facts.items())
        text = repr(error) if trace else str(error)
        _logger.warning("%s%s: %s", event, about, text, exc_info=error if trace else None)


def definition_changed(old: Definition, new: Definition, *, by_another_worker: bool) -> None:
    name, version, changes = new.name, new.version[:12], differences(old, new)
    level = logging.WARNING if by_another_worker else logging.INFO
    if uses_structlog():
        facts = {"machine": name, "version": version, "by_another_worker": by_another_worker}
        logger = _structlog().get_logger("statemachine")
        logger.log(level, "definition_changed", changes=changes, **facts)
    else:
        who = "another worker" if by_another_worker else "this engine"
        text = f"{who} put {name} {version} in force: {changes or 'nothing differs'}"
        _logger.log(level, "definition_changed: %s", text)
