"""A log of hook calls: a line for each, with `hook`, `t` in epoch seconds, and `kwargs`."""

from collections.abc import Iterator
from typing import BinaryIO

from statemachine import limits
from statemachine.errors import InputError
from statemachine.integrations.fields import Json, agent_id, mapping
from statemachine.integrations.hermes.family import Family
from statemachine.integrations.hermes.hooks.delegated_tasks import DelegatedTasks
from statemachine.integrations.hermes.hooks.reader import HookEvents
from statemachine.integrations.hermes.hooks.turns import Turns
from statemachine.kernel.state import NEVER
from statemachine.runtime.replay import Item, json_lines
from statemachine.times import parse_time

# Hermes does not tell a turn's hooks which profile they belong to. A line may, as `profile`.
_UNNAMED = "hermes"


def read_hook_log(file: BinaryIO, family: Family) -> Iterator[Item]:
    readers: dict[str, HookEvents] = {}
    line = 0
    # A hook may carry a whole conversation.
    for line, value in json_lines(file, limits.GATEWAY_LINE_BYTES):
        try:
            now, fields = _checked(value)
        except InputError as error:
            yield Item(line, error)
            continue
        profile = agent_id(fields.get("profile")) or _UNNAMED
        if profile not in readers:
            readers[profile] = Turns(profile) if family == "office" else DelegatedTasks(profile)
        yield from _advanced(readers, line, now)
        readers[profile].hear(now, fields["hook"], fields["kwargs"])
        yield from (Item(line, event) for event in readers[profile].take())
        yield Item(line, now)
    yield from _advanced(readers, line, NEVER)


def _advanced(readers: dict[str, HookEvents], line: int, until: float) -> Iterator[Item]:
    for reader in readers.values():
        reader.advance(until)
        yield from (Item(line, event) for event in reader.take())


def _checked(value: object) -> tuple[int, Json]:
    if isinstance(value, InputError):
        raise value
    fields = mapping(value)
    if not isinstance(fields.get("hook"), str) or "t" not in fields:
        hint = "; this looks like an event file, so leave out --from" if "agent" in fields else ""
        raise InputError(f"expected an object with hook, t and kwargs{hint}")
    if not isinstance(fields.setdefault("kwargs", {}), dict):
        raise InputError(f"kwargs must be an object, not {type(fields['kwargs']).__name__}")
    return parse_time(fields["t"]), fields
