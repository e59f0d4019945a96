"""What SQLite and PostgreSQL share: the tables of store format 1, and the queries on them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import DecodeError
from msgspec.json import decode as from_json
from msgspec.json import encode as to_json

from statemachine.definition.model import Definition
from statemachine.errors import StoreError
from statemachine.kernel.codec import dump_state, restore_state
from statemachine.kernel.state import NEVER, AgentState
from statemachine.records import Snapshot, StoredSnapshot, dump_snapshot
from statemachine.runtime.batch import Change
from statemachine.runtime.stores.base import (
    Entry,
    StaleKernelError,
    Store,
    journal_data,
    stored_form,
)

FORMAT = 1
Row = Sequence[Any]

TABLES = """
CREATE TABLE statemachine_store (
    format INTEGER NOT NULL, definition TEXT, numbered BIGINT NOT NULL);
CREATE TABLE statemachine_definitions (digest TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE statemachine_agents (id TEXT PRIMARY KEY, deadline BIGINT, state TEXT);
CREATE INDEX statemachine_due ON statemachine_agents (deadline, id) WHERE deadline IS NOT NULL;
CREATE TABLE statemachine_journal (
    position {serial}, at BIGINT NOT NULL, agent TEXT NOT NULL, seq BIGINT NOT NULL,
    event TEXT, data TEXT, id TEXT, snapshot TEXT);
CREATE INDEX statemachine_past ON statemachine_journal ({past});
CREATE UNIQUE INDEX statemachine_ids ON statemachine_journal (agent, id) WHERE id IS NOT NULL;
INSERT INTO statemachine_store VALUES (1, NULL, 0)
"""
VERSION = "SELECT definition FROM statemachine_store"
DUE = "SELECT id, state FROM statemachine_agents WHERE deadline <= ? ORDER BY deadline, id LIMIT ?"
APPEND = (
    "INSERT INTO statemachine_journal (at, agent, seq, event, data, id, snapshot)"
    " VALUES (?, ?, ?, ?, ?, ?, ?)"
)
_PAGE = 2_000
_CACHED_STATES = 10_000
_LATEST = 2**62


@dataclass(slots=True)
class _Known:
    """An agent's row as this process last wrote it."""

    text: str
    state: AgentState
    deadline: int | None


class SqlStore(Store):
    shared = True
    # The journal's column that orders the feed.
    _feed_column = "position"
    # How to find one agent's journal, and to read it backwards, through its index.
    _of_agent, _newest = "agent = ?", "position DESC"

    def __init__(self, name: str) -> None:
        self.name = name
        # Decoding is skipped when a row still reads as this process wrote it.
        self._cache: dict[str, _Known] = {}
        # The agents whose rows are sure to match the cache.
        self._verified: set[str] = set()

    @abstractmethod
    def _run(self, query: str, args: Row = ()) -> list[Row]:
        """Runs a query in the transaction."""

    @abstractmethod
    def _run_many(self, query: str, rows: list[Row]) -> None: ...

    @abstractmethod
    def _query(self, query: str, args: Row = ()) -> list[Row]:
        """Runs a query on a connection of its own, so that it never waits for a write."""

    @abstractmethod
    def _stream(self, query: str, args: Row) -> Iterator[Row]:
        """Like `_query`, for more rows than fit in memory."""

    def _check_format(self, found: int) -> None:
        if found > FORMAT:
            raise StoreError(
                f"{self.name} has format {found}, from a newer release; this one reads {FORMAT}"
            )

    def _states(self, rows: Iterable[Row]) -> dict[str, AgentState]:
        return {agent: self._state(agent, text) for agent, text in rows if text is not None}

    def _state(self, agent: str, text: str) -> AgentState:
        cached = self._cache.get(agent)
        if cached and cached.text == text and cached.state.configuration.kernel is self.kernel:
            return cached.state
        try:
            return restore_state(self.kernel, from_json(text))
        except (DecodeError, ValueError, LookupError, TypeError) as error:
            raise StoreError(f"{self.name}: the agent {agent!r} is damaged ({error!r})") from None

    def _due(self, rows: list[Row]) -> dict[str, AgentState]:
        """A damaged agent loses its place in the queue, where it would hold up every other."""
        states = {}
        for agent, text in rows:
            try:
                states[agent] = self._state(agent, text)
            except StoreError:
                self._run("UPDATE statemachine_agents SET deadline = NULL WHERE id = ?", (agent,))
        return states

    def has_event(self, agent: str, id_: str) -> bool:
        return bool(
            self._run("SELECT 1 FROM statemachine_journal WHERE agent = ? AND id = ?", (agent, id_))
        )

    def write(self, states: Mapping[str, AgentState], steps: Sequence[Change]) -> None:
        if len(self._cache) > _CACHED_STATES:
            self._cache.clear()
            self._verified.clear()
        rescheduled: list[Row] = []
        changed: list[Row] = []
        for agent, state in states.items():
            text, known = to_json(dump_state(state)).decode(), self._cache.get(agent)
            deadline = None if state.deadline == NEVER else int(state.deadline)
            # Leaving a deadline alone saves rewriting its index.
            if known and known.deadline == deadline and agent in self._verified:
                changed.append((text, agent))
            else:
                rescheduled.append((agent, deadline, text))
            self._cache[agent] = _Known(text, state, deadline)
            self._verified.add(agent)
        self._run_many("UPDATE statemachine_agents SET state = ? WHERE id = ?", changed)
        self._run_many(
            "INSERT INTO statemachine_agents VALUES (?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET deadline = excluded.deadline, state = excluded.state",
            rescheduled,
        )
        self._append([*map(_journal_row, steps)])

    def _append(self, rows: list[Row]) -> None:
        self._run_many(APPEND, rows)

    def everyone(self) -> Iterator[dict[str, AgentState]]:
        query, last = (
            "SELECT id, state FROM statemachine_agents WHERE id > ? ORDER BY id LIMIT ?",
            "",
        )
        while rows := self._run(query, (last, _PAGE)):
            last = rows[-1][0]
            yield self._states(rows)

    def set_definition(self, definition: Definition) -> None:
        self._run(
            "INSERT INTO statemachine_definitions VALUES (?, ?) ON CONFLICT DO NOTHING",
            (definition.version, to_json(stored_form(definition)).decode()),
        )
        self._run("UPDATE statemachine_store SET definition = ?", (definition.version,))

    def remove(self, agent: str) -> None:
        self._verified.discard(agent)
        self._run("DELETE FROM statemachine_agents WHERE id = ?", (agent,))
        self._run(f"DELETE FROM statemachine_journal WHERE {self._of_agent}", (agent,))

    def prune(self, before: int, most: int) -> int:
        old = "SELECT position FROM statemachine_journal WHERE at < ? ORDER BY position LIMIT ?"
        query = f"DELETE FROM statemachine_journal WHERE position IN ({old}) RETURNING 1"
        return len(self._run(query, (before, most)))

    def version(self) -> str | None:
        version: str | None = self._query(VERSION)[0][0]
        return version

    def document(self, version: str) -> Mapping[str, Any]:
        rows = self._query(
            "SELECT document FROM statemachine_definitions WHERE digest = ?", (version,)
        )
        return dict(from_json(rows[0][0]))

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        query = f"SELECT id, state, ({VERSION}) FROM statemachine_agents"
        rows = (
            self._query(query) if agent is None else self._query(f"{query} WHERE id = ?", (agent,))
        )
        if rows and rows[0][2] != self.kernel.definition.version:
            raise StaleKernelError
        return self._states(sorted((row[0], row[1]) for row in rows))

    def has_agent(self, agent: str) -> bool:
        return bool(self._query("SELECT 1 FROM statemachine_agents WHERE id = ?", (agent,)))

    def next_deadline(self) -> float:
        first = self._query(
            "SELECT min(deadline) FROM statemachine_agents WHERE deadline IS NOT NULL"
        )
        return NEVER if first[0][0] is None else float(first[0][0])

    def history(self, agent: str, since: int, until: float, last: int | None) -> list[Snapshot]:
        rows = self._query(
            f"SELECT agent, seq, snapshot FROM statemachine_journal WHERE {self._of_agent}"
            f" AND at BETWEEN ? AND ? AND snapshot IS NOT NULL ORDER BY {self._newest} LIMIT ?",
            (agent, since, int(min(until, _LATEST)), _LATEST if last is None else last),
        )
        return [_snapshot(*row) for row in reversed(rows)]

    def feed(self, after: int, most: int) -> list[tuple[int, Snapshot]]:
        column = self._feed_column
        rows = self._query(
            f"SELECT {column}, agent, seq, snapshot FROM statemachine_journal"
            f" WHERE {column} > ? AND snapshot IS NOT NULL ORDER BY {column} LIMIT ?",
            (min(after, _LATEST), most),
        )
        return [(cursor, _snapshot(*row)) for cursor, *row in rows]

    def cursor(self) -> int:
        return int(
            self._query(f"SELECT max({self._feed_column}) FROM statemachine_journal")[0][0] or 0
        )

    def journal(self, agent: str | None = None) -> Iterator[Entry]:
        where, args = (
            ("WHERE agent != ''", ()) if agent is None else (f"WHERE {self._of_agent}", (agent,))
        )
        query = f"SELECT at, agent, seq, event, data, id FROM statemachine_journal {where}"
        for at, name, seq, event, data, id_ in self._stream(f"{query} ORDER BY at, position", args):
            yield Entry(at, name, seq, event, data and from_json(data), id_)


def _journal_row(step: Change) -> Row:
    agent, state, has_snapshot, event, _, id_, _ = step
    data = journal_data(step)
    snapshot = to_json(dump_snapshot(state)).decode() if has_snapshot else None
    return state.now, agent, state.seq, event, data and to_json(data).decode(), id_, snapshot


def _snapshot(agent: str, seq: int, text: str) -> Snapshot:
    return StoredSnapshot(agent, seq, from_json(text))
