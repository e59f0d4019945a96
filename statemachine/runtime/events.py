"""An event as it is written in a file, a batch or a request."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from unicodedata import normalize

from statemachine import limits
from statemachine.errors import InputError, quoted, suggestion
from statemachine.kernel.names import check_name
from statemachine.times import format_time, parse_time


class Incoming(NamedTuple):
    """With no `event`, it only starts the agent and moves its time. `at` is in milliseconds."""

    agent: str
    event: str | None = None
    data: Mapping[str, Any] | None = None
    at: int | None = None
    id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """As a line of an event file."""
        at = None if self.at is None else format_time(self.at)
        fields = {
            "at": at,
            "agent": self.agent,
            "event": self.event,
            "data": self.data or None,
            "id": self.id,
        }
        return {key: value for key, value in fields.items() if value is not None}


_KEYS = frozenset(Incoming._fields)


def check_id(value: object) -> str | None:
    if value is None:
        return None
    is_number = isinstance(value, int) and not isinstance(value, bool)
    return check_name("an event's id", str(value) if is_number else value)


def read_event(written: object) -> Incoming:
    """Checks the outer keys. The machine checks the name and the data."""
    if type(written) is not dict and not isinstance(written, Mapping):
        # It is not quoted, since it may hold a transient field.
        found = type(written).__name__
        raise InputError(f"expected an object with 'agent' and 'event', found {found}")
    if not _KEYS.issuperset(written):
        key = next(key for key in written if key not in _KEYS)
        hint = suggestion(str(key), Incoming._fields)
        hint = hint if "did you mean" in hint else "; an event's own fields go in 'data'"
        raise InputError(f"unknown key {quoted(key)}{hint}")
    if "agent" not in written:
        raise InputError("the key 'agent' is missing")
    event, data, at = written.get("event"), written.get("data"), written.get("at")
    if event is None and data:
        raise InputError("there is 'data' but no 'event'")
    if event is not None and not isinstance(event, str):
        raise InputError(f"an event's name is text, not {quoted(event)}")
    agent = check_name("an agent's id", written["agent"])
    return Incoming(
        agent, event, data, None if at is None else parse_time(at), check_id(written.get("id"))
    )


class Spellings:
    """Finds names that look the same and are not, which would make two agents, or two runs."""

    def __init__(self) -> None:
        self._seen: dict[str, set[str]] = {}

    def warnings(self, event: Incoming) -> list[str]:
        values = event.data.values() if isinstance(event.data, dict) else ()
        found = []
        for name in (event.agent, event.id, *values):
            if type(name) is str and not name.isascii() and len(name) <= limits.NAME_LENGTH:
                spelt = self._seen.setdefault(normalize("NFC", name), set())
                if spelt and name not in spelt:
                    found.append(
                        f"{quoted(name)} was written before with other Unicode code points (NFC"
                        " and NFD), so the two are different names; save the file in one form"
                    )
                spelt.add(name)
        return found
