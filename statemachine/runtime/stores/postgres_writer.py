"""A transaction on PostgreSQL, which locks only the families that it touches.

A family's lock is that of its root agent's row or, while the root has no row, an advisory lock on
its name. A transaction does not wait for one: `get` raises BusyError, and that call is tried again
later. So workers cannot deadlock, and the calls that share a commit never wait for another's agent.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, Self

import psycopg
from msgspec.json import encode as to_json

from statemachine.errors import BusyError, InputError, quoted
from statemachine.runtime.locks import StoreTimeoutError
from statemachine.runtime.stores.base import EventKey, Row
from statemachine.runtime.stores.formats import STEP_COLUMNS, STEP_WIDTH
from statemachine.runtime.stores.postgres_connection import failure, rows_of
from statemachine.runtime.stores.sql import (
    UPSERT,
    AgentRow,
    SqlStore,
    SqlWriter,
    why_it_was_ignored,
)

# An advisory lock for each schema, held to change steps that have committed.
LOCK_STEPS = "SELECT pg_advisory_xact_lock(1097290574, hashtext(current_schema()))"

_NAMES = "jsonb_array_elements_text(?::jsonb)"
_ROWS = f"SELECT * FROM statemachine_agents WHERE id = ANY(ARRAY(SELECT {_NAMES}))"
# Names share 1,024 locks, since the server has room for only a few thousand.
_LOCK_NEW = f"""
WITH new AS MATERIALIZED (
    SELECT name FROM {_NAMES} AS name
    WHERE NOT EXISTS (SELECT FROM statemachine_agents WHERE id = name))
SELECT name FROM new
WHERE pg_try_advisory_xact_lock(1097290576, hashtext(current_schema() || name) & 1023)
"""
_EVENTS = """
SELECT agent, id, details FROM jsonb_array_elements(?::jsonb) AS key, LATERAL (
    SELECT * FROM statemachine_steps WHERE agent = key->>0 AND id = key->>1 LIMIT 1) AS step
"""
_TEXTS = ", ".join(f"nullif(step->>{index}, '')" for index in range(3, STEP_WIDTH))
_WRITE = f"""
WITH agents AS (
    INSERT INTO statemachine_agents SELECT agent->>0, (agent->>1)::bigint, agent->>2, agent->>3
    FROM jsonb_array_elements(?::jsonb) AS agent {UPSERT})
INSERT INTO statemachine_steps ({STEP_COLUMNS})
SELECT (step->>0)::bigint, step->>1, (step->>2)::bigint, {_TEXTS}
FROM jsonb_array_elements(?::jsonb) WITH ORDINALITY AS given (step, place) ORDER BY place
"""


class PostgresWriter(SqlWriter):
    def __init__(
        self, store: SqlStore, connection: psycopg.Connection[Any], *, is_exclusive: bool = False
    ) -> None:
        super().__init__(store)
        self._connection, self._is_exclusive = connection, is_exclusive
        # Whether this transaction holds the family, for each root agent that it has tried.
        self._holds: dict[str, bool] = {}
        self._events: dict[EventKey, str | None] = {}

    def begin(self, found: int, version: str | None, time: int) -> Self:
        self.store.refuse_newer(found)
        self.time = time
        self.follow(version)
        return self

    def run(self, query: str, args: Row = ()) -> list[Row]:
        try:
            return rows_of(self._connection, query, args)
        except psycopg.Error as error:
            raise failure(self.store.name, error) from error

    def prepare(self, agents: Collection[str], ids: Collection[EventKey], *, wait: bool) -> None:
        roots = {agent: self._root(agent) for agent in agents}
        if wanted := {root for root in roots.values() if not self._holds.get(root)}:
            if wait:
                self._wait_for(wanted)
            self._lock(wanted)
        unread = [agent for agent in roots.keys() - self._rows.keys() if self._holds[roots[agent]]]
        if unread:
            self._rows |= dict.fromkeys(unread) | self._fetch(unread)
        if keys := [key for key in ids if self._holds.get(roots[key[0]])]:
            self._events |= dict.fromkeys(keys)
            for agent, id_, details in self.run(_EVENTS, (_json(keys),)):
                self._events[agent, id_] = why_it_was_ignored(details)

    def _root(self, agent: str) -> str:
        with suppress(InputError):
            if self.kernel and self.kernel.children:
                return self.kernel.locate(agent).root
        return agent

    def _fetch(self, agents: Collection[str], locking: str = "") -> dict[str, AgentRow]:
        rows = self.run(f"{_ROWS} {locking}", (_json(list(agents)),))
        return {row[0]: AgentRow(*row) for row in rows}

    def _wait_for(self, roots: set[str]) -> None:
        """Queues for the locks for a moment, so that a large batch cannot starve."""
        before = self.run("SAVEPOINT waiting; SHOW lock_timeout")[0][0]
        try:
            self.run("SET LOCAL lock_timeout = '100ms'")
            self._fetch(roots, "ORDER BY id FOR UPDATE")
        except StoreTimeoutError:
            self.run("ROLLBACK TO waiting")
        self.run("SELECT set_config('lock_timeout', ?, true)", (before,))

    def _lock(self, roots: set[str]) -> None:
        held = self._fetch(roots, "FOR UPDATE SKIP LOCKED")
        self._rows |= held
        new: set[str] = set()
        if others := roots - held.keys():
            new = {row[0] for row in self.run(_LOCK_NEW, (_json(list(others)),))}
            # Another worker may have committed such a row just before we got its lock.
            new -= self._fetch(new).keys() if new else set()
            self._rows |= dict.fromkeys(new)
        self._holds |= {root: root in held or root in new for root in roots}

    def _load(self, agent: str) -> AgentRow | None:
        if self._is_exclusive:
            return self._fetch([agent]).get(agent)
        if self._holds.get(self._root(agent)) is not False:
            self.prepare([agent], (), wait=False)
        if agent not in self._rows:
            raise BusyError(
                f"{self.store.name}: another worker has held {quoted(agent)} for too long;"
                " nothing was changed",
                agent,
            )
        return self._rows[agent]

    def find_event(self, key: EventKey) -> str | None:
        return self._events[key] if key in self._events else super().find_event(key)

    def remove(self, agent: str, *, keep_history: bool) -> None:
        self._events.clear()
        super().remove(agent, keep_history=keep_history)

    def _write(self, agents: list[AgentRow], steps: list[Row]) -> None:
        self._events.clear()
        self.run(_WRITE, (_json(agents), _json(steps)))

    def delete_steps(self, where: str, args: Row = (), returning: str = "") -> list[Row]:
        self.run(LOCK_STEPS)
        return super().delete_steps(where, args, returning)


def _json(value: object) -> str:
    return to_json(value).decode()
