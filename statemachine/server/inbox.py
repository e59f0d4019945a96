"""The way into the engine for requests and sources alike, which bounds the number of agents."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

from statemachine.errors import InputError
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.runtime.result import Result
from statemachine.server import limits
from statemachine.times import parse_time

# Other processes add and remove agents too, so the count is taken again when it is this old.
_RECOUNT_SECONDS = 5.0


def _not_ahead(event: Any, now: int) -> Any:
    """An agent's time never runs backwards, so a sender's fast clock would freeze its timers."""
    with suppress(InputError):
        if isinstance(event, dict) and "at" in event and parse_time(event["at"]) > now:
            return event | {"at": None}
    return event


class Inbox:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, Lock()
        self._known: set[str] = set()
        self._recount_at = 0.0

    def send(self, events: Sequence[Any]) -> list[Result]:
        """Commits all of them or none. It blocks on the store."""
        now = real_time()
        events = [_not_ahead(event, now) for event in events]
        named = (event.get("agent") for event in events if isinstance(event, Mapping))
        agents = {agent for agent in named if isinstance(agent, str)}
        if agents <= self._known:
            return self._engine.send_all(events)
        with self._lock:
            if time.monotonic() >= self._recount_at:
                self._known = {snapshot.agent for snapshot in self._engine.snapshots()}
                self._recount_at = time.monotonic() + _RECOUNT_SECONDS
            new = agents - self._known
            if new and len(self._known) + len(new) > limits.AGENTS:
                raise InputError(
                    f"the service holds at most {limits.AGENTS:,} agents;"
                    " remove some with 'statemachine prune --agent'"
                )
            results = self._engine.send_all(events)
            self._known |= new
            return results
