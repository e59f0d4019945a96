"""A log of hooks: a line for each, with `t` in epoch seconds, and `payload`."""

from collections.abc import Iterator
from typing import BinaryIO

from statemachine import limits
from statemachine.errors import InputError
from statemachine.integrations.coding_agents.session import Session, agent_of
from statemachine.integrations.fields import mapping
from statemachine.integrations.recent import Recent
from statemachine.runtime.replay import Item, json_lines
from statemachine.times import parse_time


def read_payloads(file: BinaryIO, program: str) -> Iterator[Item]:
    sessions: Recent[str, Session] = Recent()
    for line, value in json_lines(file, limits.GATEWAY_LINE_BYTES):
        try:
            if isinstance(value, InputError):
                raise value
            if not (fields := mapping(value)).keys() >= {"t", "payload"}:
                raise InputError("expected an object with t and payload")
            now, agent = parse_time(fields["t"]), agent_of(program, fields["payload"])
        except InputError as error:
            yield Item(line, error)
            continue
        if agent not in sessions:
            sessions[agent] = Session(program, agent)
        yield from (Item(line, event) for event in sessions[agent].hear(now, fields["payload"]))
        yield Item(line, now)
