"""One receiver's unsent messages, kept as checkpoints so that they outlive a restart."""

import json
from typing import Any, NamedTuple

from statemachine.errors import ConflictError
from statemachine.runtime.engine import Engine
from statemachine.runtime.reader import StoreReader
from statemachine.runtime.sending import Checkpoint
from statemachine.runtime.stores.step_log import Selection

KINDS = ("webhook-", "notify-")
# The key of the entry that says a receiver is turned off. It is no message, and is never due.
OFF = "off"


class Entry(NamedTuple):
    """`due` is when to send it next, or None if it is set aside. `problem` says why it failed."""

    content: dict[str, Any]
    due: int | None
    tries: int = 0
    problem: str | None = None


def receivers_in(store: StoreReader) -> list[str]:
    """The names of the receivers that have a cursor or an outbox in the store."""
    names = {name.partition("/")[0] for kind in KINDS for name in store.checkpoints(kind)}
    return sorted(names | {name for name in store.consumers() if name.startswith(KINDS)})


def entries(store: StoreReader, receiver: str, prefix: str = "") -> dict[str, Entry]:
    """A receiver's entries by key."""
    found = store.checkpoints(f"{receiver}/{prefix}").items()
    return {name.partition("/")[2]: Entry(**json.loads(text)) for name, text in found}


def unread_outputs(store: StoreReader, receiver: str) -> int:
    """How many outputs lie past a receiver's cursor. One that is turned off has no cursor."""
    if (cursor := store.consumers().get(receiver)) is None:
        return 0
    unread = store._log.select(Selection("cursor", after=cursor, with_removed=True))
    return sum(len(step.outputs) for step in unread)


def replacement(receiver: str, key: str, old: Entry | None, new: Entry | None) -> Checkpoint:
    before, after = (None if it is None else json.dumps(it._asdict()) for it in (old, new))
    return Checkpoint(f"{receiver}/{key}", before, after)


class Outbox:
    def __init__(self, engine: Engine, receiver: str) -> None:
        self._engine, self._receiver = engine, receiver

    def all(self) -> dict[str, Entry]:
        return entries(self._engine, self._receiver)

    def get(self, key: str) -> Entry | None:
        return entries(self._engine, self._receiver, key).get(key)

    def replace(self, key: str, old: Entry | None, new: Entry | None) -> bool:
        """Returns False, and changes nothing, if another thread or worker got there first."""
        try:
            self._engine.send_all([], checkpoint=replacement(self._receiver, key, old, new))
        except ConflictError:
            return False
        return True

    def put(self, key: str, new: Entry | None) -> None:
        """Sets the entry, or deletes it, whatever it held."""
        while (old := self.get(key)) != new and not self.replace(key, old, new):
            continue
