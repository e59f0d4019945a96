"""A log of hook calls: a line for each, with `hook`, `t` in epoch seconds, and `kwargs`."""

from collections.abc import Iterator
from typing import BinaryIO

from statemachine.errors import InputError
from statemachine.integrations.fields import Json, agent_id
from statemachine.integrations.hermes.hooks.delegated_tasks import DelegatedTasks
from statemachine.integrations.hermes.hooks.turns import Turns
from statemachine.integrations.hermes.machines import Family
from statemachine.integrations.logs import other_format, read_log
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item
from statemachine.times import parse_time

# Hermes does not tell a turn's hooks which profile they belong to. A line may, as `profile`.
_UNNAMED = "hermes"


def read_hook_log(file: BinaryIO, family: Family) -> Iterator[Item]:
    readers: dict[str, Turns | DelegatedTasks] = {}

    def advance(until: float) -> Iterator[Incoming]:
        """A task needs none of this, since the machine keeps a claim's deadline itself."""
        for reader in readers.values():
            if isinstance(reader, Turns):
                reader.advance(until)
                yield from reader.take()

    def translate(fields: Json) -> tuple[int, list[Incoming]]:
        if not isinstance(fields.get("hook"), str) or "t" not in fields:
            raise other_format(fields, "hook, t and kwargs")
        if not isinstance(args := fields.get("kwargs", {}), dict):
            raise InputError(f"kwargs must be an object, not {type(args).__name__}")
        now, profile = parse_time(fields["t"]), agent_id(fields.get("profile")) or _UNNAMED
        if profile not in readers:
            readers[profile] = Turns(profile) if family == "office" else DelegatedTasks()
        overdue = list(advance(now))
        readers[profile].hear(now, fields["hook"], args)
        return now, overdue + readers[profile].take()

    return read_log(file, translate, advance)
