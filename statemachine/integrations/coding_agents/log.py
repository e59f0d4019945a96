"""A log of hooks: a line for each, with `t` in epoch seconds, and `payload`."""

from collections.abc import Iterator
from typing import BinaryIO

from statemachine.integrations.coding_agents.hook import kept
from statemachine.integrations.coding_agents.session import Session, SessionState, agent_of
from statemachine.integrations.fields import Json, mapping
from statemachine.integrations.logs import other_format, read_log
from statemachine.integrations.recent import Recent
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item
from statemachine.times import parse_time


def read_payloads(file: BinaryIO, program: str) -> Iterator[Item]:
    sessions: Recent[str, Session] = Recent()

    def translate(fields: Json) -> tuple[int, list[Incoming]]:
        if not fields.keys() >= {"t", "payload"}:
            raise other_format(fields, "t and payload")
        now, hook = parse_time(fields["t"]), kept(mapping(fields["payload"]))
        if (agent := agent_of(program, hook)) not in sessions:
            sessions[agent] = Session(SessionState(program, agent))
        sessions[agent].hear(now, hook)
        return now, sessions[agent].take()

    return read_log(file, translate)
