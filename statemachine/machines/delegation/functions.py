"""The Python behind the functions that the delegation machine declares."""

from collections.abc import Callable
from functools import cache
from typing import Any

from statemachine.errors import InputError
from statemachine.machines.delegation.envelope import RoleOutput, is_one_of
from statemachine.machines.delegation.extraction import read_envelope
from statemachine.machines.delegation.packet import Packet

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


def packet_faults(written: object) -> str:
    try:
        Packet.read(written)
    except InputError as error:
        return f"In the packet, {error}"
    return ""


def asks_the_owner(envelope: RoleOutput) -> bool:
    """As the shipped machine would decide it."""
    target = envelope.escalation.target
    return envelope.escalation.needed and not is_one_of(target, _orchestrators_targets())


@cache
def _orchestrators_targets() -> list[str]:
    from statemachine.definition.loader import load_file

    params = load_file("delegation").params
    return [params["orchestrator"].default, *params["orchestrator_topics"].default]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (read_role_output, packet_faults, is_one_of)
}
