"""The Python behind the functions that the delegation machine declares."""

import re
from collections.abc import Callable
from typing import Any

from statemachine.agents.delegation.extraction import read_envelope, valid_envelope
from statemachine.agents.delegation.loose import word
from statemachine.agents.delegation.packet import Packet
from statemachine.errors import InputError, quoted

_LONGEST_NOTE = 1_000


def read_role_output(written: object) -> dict[str, Any]:
    try:
        envelope = read_envelope(written)
    except InputError as error:
        return {"remark": str(error)[:_LONGEST_NOTE]}
    return {
        "verdict": envelope.verdict,
        "remark": (envelope.summary or envelope.recommendation)[:_LONGEST_NOTE],
        "question": envelope.question[:_LONGEST_NOTE],
        "target": envelope.escalation.target,
    }


def envelope_role(written: object) -> str | None:
    envelope = valid_envelope(written)
    return envelope.role if envelope else None


def packet_faults(written: object) -> str:
    try:
        Packet.read(written)
    except InputError as error:
        return f"In the packet, {error}"
    return ""


def is_one_of(name: str | None, names: list[str]) -> bool:
    return bool(name) and word(name or "") in map(word, names)


def escalates_about(written: object, topics: list[str], but_not: list[str]) -> bool:
    envelope = valid_envelope(written)
    if not envelope or not envelope.question:
        return False
    said = _stems(f"{envelope.question} {envelope.escalation.reason or ''}")
    return any(topic in said for topic in set(map(_stems, topics)) - set(map(_stems, but_not)))


def _stems(text: str) -> str:
    """Whole words, each between underscores, with a plural and its singular spelled alike."""
    return re.sub(r"(?:ies|y|s)_", "_", f"_{word(text)}_")


def task_id_fault(written: object, task: str | None) -> str:
    """Empty unless the envelope names another task. Its own id may come amid other words."""
    envelope = valid_envelope(written) if task else None
    if not (task and envelope and envelope.task_id):
        return ""
    if f"_{word(task)}_" in f"_{word(envelope.task_id)}_":
        return ""
    return f"task_id: it names {quoted(envelope.task_id)}, but this task is {quoted(task)}"


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        read_role_output,
        envelope_role,
        packet_faults,
        is_one_of,
        escalates_about,
        task_id_fault,
    )
}
