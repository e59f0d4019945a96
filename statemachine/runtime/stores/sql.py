"""What SQLite and PostgreSQL share: the tables of store format 1, and the queries on them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import from_json, to_json

from statemachine.definition.model import Definition
from statemachine.errors import StoreError
from statemachine.kernel.codec import dump_state, restore_state
from statemachine.kernel.snapshot import Snapshot, StoredSnapshot, Trace, trace_of
from statemachine.kernel.state import NEVER, AgentState
from statemachine.kernel.timers import Timer
from statemachine.runtime.steps import Step
from statemachine.runtime.stores.base import Entry, StaleKernelError, Store, journal_entry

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
    event TEXT, data TEXT, id TEXT, snapshot TEXT, trace TEXT);
CREATE INDEX statemachine_past ON statemachine_journal (agent, position);
CREATE UNIQUE INDEX statemachine_ids ON statemachine_journal (agent, id) WHERE id IS NOT NULL;
INSERT INTO statemachine_store VALUES (1, NULL, 0)
"""
VERSION = "SELECT definition FROM statemachine_store"
DUE = "SELECT id, state FROM statemachine_agents WHERE deadline <= ? ORDER BY deadline, id LIMIT ?"

_PAGE = 2_000
_CACHED_STATES = 10_000
_LATEST = 2**62


def _json(value: object) -> str:
    return to_json(value).decode()


class SqlStore(Store):
    shared = True
    # The journal's column that orders the feed.
    _feed_column = "position"

    def __init__(self, name: str) -> None:
        self.name = name
        # Decoding is skipped when a row still reads as this process wrote it.
        self._cache: dict[str, tuple[str, AgentState]] = {}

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
        if cached and cached[0] == text and cached[1].configuration.kernel is self.kernel:
            return cached[1]
        try:
            return restore_state(self.kernel, from_json(text))
        except (ValueError, LookupError, TypeError) as error:
            raise StoreError(f"{self.name}: the agent {agent!r} is damaged ({error!r})") from None

    def has_event(self, agent: str, id_: str) -> bool:
        return bool(
            self._run("SELECT 1 FROM statemachine_journal WHERE agent = ? AND id = ?", (agent, id_))
        )

    def write(self, states: Mapping[str, AgentState], steps: Sequence[Step]) -> None:
        if len(self._cache) > _CACHED_STATES:
            self._cache.clear()
        agents: list[Row] = []
        for agent, state in states.items():
            text = _json(dump_state(state))
            self._cache[agent] = text, state
            agents.append((agent, None if state.deadline == NEVER else int(state.deadline), text))
        self._run_many(
            "INSERT INTO statemachine_agents VALUES (?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET deadline = excluded.deadline, state = excluded.state",
            agents,
        )
        self._run_many(
            "INSERT INTO statemachine_journal (at, agent, seq, event, data, id, snapshot, trace)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [_journal_row(step) for step in steps],
        )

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
            (definition.digest, _json(definition.document)),
        )
        self._run("UPDATE statemachine_store SET definition = ?", (definition.digest,))

    def remove(self, agent: str) -> None:
        self._run("DELETE FROM statemachine_agents WHERE id = ?", (agent,))
        self._run("DELETE FROM statemachine_journal WHERE agent = ?", (agent,))

    def prune(self, before: int, most: int) -> int:
        old = "SELECT position FROM statemachine_journal WHERE at < ? ORDER BY position LIMIT ?"
        query = f"DELETE FROM statemachine_journal WHERE position IN ({old}) RETURNING 1"
        return len(self._run(query, (before, most)))

    def version(self) -> str | None:
        digest: str | None = self._query(VERSION)[0][0]
        return digest

    def document(self, digest: str) -> Mapping[str, Any]:
        rows = self._query(
            "SELECT document FROM statemachine_definitions WHERE digest = ?", (digest,)
        )
        return dict(from_json(rows[0][0]))

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        query = f"SELECT id, state, ({VERSION}) FROM statemachine_agents"
        rows = (
            self._query(query) if agent is None else self._query(f"{query} WHERE id = ?", (agent,))
        )
        if rows and rows[0][2] != self.kernel.definition.digest:
            raise StaleKernelError
        return self._states(sorted((row[0], row[1]) for row in rows))

    def next_deadline(self) -> float:
        first = self._query(
            "SELECT min(deadline) FROM statemachine_agents WHERE deadline IS NOT NULL"
        )
        return NEVER if first[0][0] is None else float(first[0][0])

    def history(self, agent: str, since: int, until: float, last: int | None) -> list[Snapshot]:
        rows = self._query(
            "SELECT snapshot, trace FROM statemachine_journal WHERE agent = ?"
            " AND at BETWEEN ? AND ? AND snapshot IS NOT NULL ORDER BY position DESC LIMIT ?",
            (agent, since, int(min(until, _LATEST)), _LATEST if last is None else last),
        )
        return [_snapshot(*row) for row in reversed(rows)]

    def feed(self, after: int, most: int) -> list[tuple[int, Snapshot]]:
        column = self._feed_column
        rows = self._query(
            f"SELECT {column}, snapshot, trace FROM statemachine_journal"
            f" WHERE {column} > ? AND snapshot IS NOT NULL ORDER BY {column} LIMIT ?",
            (min(after, _LATEST), most),
        )
        return [(cursor, _snapshot(fields, trace)) for cursor, fields, trace in rows]

    def cursor(self) -> int:
        return int(
            self._query(f"SELECT max({self._feed_column}) FROM statemachine_journal")[0][0] or 0
        )

    def journal(self, agent: str | None = None) -> Iterator[Entry]:
        where, args = ("", ()) if agent is None else ("WHERE agent = ?", (agent,))
        query = f"SELECT at, agent, seq, event, data, id FROM statemachine_journal {where}"
        for at, name, seq, event, data, id_ in self._stream(f"{query} ORDER BY at, position", args):
            yield Entry(at, name, seq, event, data and from_json(data), id_)


def _journal_row(step: Step) -> Row:
    at, agent, seq, event, data, id_ = journal_entry(step)
    fields = trace = None
    if step.has_snapshot:
        snapshot = Snapshot(agent, step.state)
        fields, trace = _json(snapshot.to_dict()), _json(trace_of(snapshot))
    return at, agent, seq, event, data and _json(data), id_, fields, trace


def _snapshot(fields: str, trace: str) -> Snapshot:
    version, transitions, timers = from_json(trace)
    return StoredSnapshot(
        from_json(fields), Trace(version, transitions, [Timer(*row) for row in timers])
    )
