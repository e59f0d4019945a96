"""A log of hook calls: a line for each, with `hook`, `t` in epoch seconds, and `kwargs`."""

from collections.abc import Iterator
from typing import BinaryIO

from statemachine.errors import InputError
from statemachine.integrations.fields import Json, agent_id
from statemachine.integrations.hermes.family import Family
from statemachine.integrations.hermes.hooks.delegated_tasks import DelegatedTasks
from statemachine.integrations.hermes.hooks.reader import HookEvents
from statemachine.integrations.hermes.hooks.turns import Turns
from statemachine.integrations.logs import read_log
from statemachine.kernel.state import NEVER
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import AFTER_THE_END, Item
from statemachine.times import parse_time

# Hermes does not tell a turn's hooks which profile they belong to. A line may, as `profile`.
_UNNAMED = "hermes"


def read_hook_log(file: BinaryIO, family: Family) -> Iterator[Item]:
    readers: dict[str, HookEvents] = {}

    def advance(until: float) -> list[Incoming]:
        for reader in readers.values():
            reader.advance(until)
        return [event for reader in readers.values() for event in reader.take()]

    def translate(fields: Json) -> tuple[int, list[Incoming]]:
        now, profile = _checked_time(fields), agent_id(fields.get("profile")) or _UNNAMED
        if profile not in readers:
            readers[profile] = Turns(profile) if family == "office" else DelegatedTasks(profile)
        overdue = advance(now)
        readers[profile].hear(now, fields["hook"], fields["kwargs"])
        return now, overdue + readers[profile].take()

    yield from read_log(file, translate)
    yield from (Item(AFTER_THE_END, event) for event in advance(NEVER))


def _checked_time(fields: Json) -> int:
    if not isinstance(fields.get("hook"), str) or "t" not in fields:
        hint = "; this looks like an event file, so leave out --from" if "agent" in fields else ""
        raise InputError(f"expected an object with hook, t and kwargs{hint}")
    if not isinstance(fields.setdefault("kwargs", {}), dict):
        raise InputError(f"kwargs must be an object, not {type(fields['kwargs']).__name__}")
    return parse_time(fields["t"])
