"""Writes one process's hooks to the office that all profiles share."""

import json
import logging
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from statemachine.agents.registry import load, with_shipped_functions
from statemachine.errors import REFUSALS, StoreError
from statemachine.integrations.hermes.board.database import hermes_root
from statemachine.integrations.hermes.board.history import run_name
from statemachine.integrations.hermes.hooks.turns import Turns
from statemachine.integrations.hermes.plugin.calls import Call
from statemachine.kernel.state import NEVER
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming
from statemachine.runtime.stores import open_store

_MOST_PENDING = 10_000
_RETRY_MS = 5_000
# The digests of office.yaml as it was shipped before. A store that holds one holds no edit.
_EARLIER_OFFICES = (
    "27b8ac13d75234ae4b0e17e7eaefe5d4e1a348c8e92f4fd67b691acead572dc7",
    "1b2eea02bd0d0a08e830fc80098a0d0d588bbb0bc3e7539e7cb7a051075fa7cb",
)

_log = logging.getLogger(__name__)


def store_location() -> str:
    return os.environ.get("STATEMACHINE_STORE") or str(hermes_root() / "office.db")


def open_office() -> Engine:
    """A store keeps the machine that it has. A designer's edit must outlast Hermes' next start."""
    location = store_location()
    store = open_store(location)
    try:
        version = store.version()
        held = with_shipped_functions(store.kernel_for(version).definition) if version else None
    finally:
        store.close()
    if held and "run.started" not in held.events:
        raise StoreError(f"the store holds the machine '{held.name}', and not the office")
    if held and held.digest in _EARLIER_OFFICES:
        return Engine(load("office"), params=held.settings, store=location, swap=True)
    return Engine(held or load("office"), store=location)


class OfficeWriter:
    """While the store cannot be written, events wait here with their own times."""

    def __init__(self, profile: str) -> None:
        task, run = (os.environ.get(f"HERMES_KANBAN_{name}") for name in ("TASK", "RUN_ID"))
        self._profile = profile
        self._turns = {profile: Turns(profile, run_name(task, run) if task and run else "")}
        self._pending: deque[Incoming] = deque(maxlen=_MOST_PENDING)
        self._engine: Engine | None = None
        self._retry_at, self._last_warning = 0, ""

    def seconds_until_due(self, now: int) -> float | None:
        """The seconds until there is something to do, even if no hook comes."""
        due = min(turns.deadline for turns in self._turns.values())
        due = min(due, self._retry_at if self._pending else NEVER)
        return None if due == NEVER else max(0, due - now) / 1000

    def record(self, calls: list[Call], now: int, *, exiting: bool = False) -> None:
        self._log_calls([self._hear(call) for call in calls])
        for turns in self._turns.values():
            turns.advance(now)
            if exiting:
                turns.exit(now)
            self._pending += turns.take()
        if self._pending and (exiting or now >= self._retry_at):
            self._write(now)

    def _hear(self, call: Call) -> Call:
        """Some of Hermes' threads lose the profile, so a known turn keeps the one it began with."""
        owners = (name for name, turns in self._turns.items() if turns.has(call.args))
        profile = next(owners, call.profile or self._profile)
        if profile not in self._turns:
            self._turns[profile] = Turns(profile)
        self._turns[profile].hear(call.at, call.hook, call.args)
        return call._replace(profile=profile)

    def _write(self, now: int) -> None:
        self._retry_at = now + _RETRY_MS
        try:
            self._engine = self._engine or open_office()
            self._send_pending(self._engine)
        except StoreError as error:
            self._warn_once(str(error))
        else:
            self._retry_at, self._last_warning = 0, ""

    def _send_pending(self, engine: Engine) -> None:
        """One commit if the office takes them all. Otherwise only those it refuses are lost."""
        with suppress(*REFUSALS):
            engine.send_all(event.to_dict() for event in self._pending)
            self._pending.clear()
        while self._pending:
            try:
                engine.send_all([self._pending[0].to_dict()])
            except REFUSALS as error:
                self._warn_once(f"skipped an event: {error}")
            self._pending.popleft()

    def _log_calls(self, calls: list[Call]) -> None:
        if not (calls and (path := os.environ.get("STATEMACHINE_HOOK_LOG"))):
            return
        lines = (
            {"hook": call.hook, "t": call.at / 1000, "profile": call.profile, "kwargs": call.args}
            for call in calls
        )
        try:
            # One write, so that several processes can share the file.
            with Path(path).expanduser().open("ab", buffering=0) as file:
                file.write("".join(json.dumps(line) + "\n" for line in lines).encode())
        except OSError as error:
            self._warn_once(f"{path}: {error.strerror}")

    def _warn_once(self, message: str) -> None:
        if message != self._last_warning:
            self._last_warning = message
            _log.warning("statemachine: %s", message)
