"""What SQLite and PostgreSQL share: the queries on the tables in `formats`."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.json import decode as from_json
from msgspec.json import encode as to_json

from statemachine.definition.model import Definition
from statemachine.errors import InputError, StoreError
from statemachine.kernel.codec import dump_state
from statemachine.kernel.state import NEVER, AgentState
from statemachine.records import Step
from statemachine.runtime.batch import Change
from statemachine.runtime.stores import formats
from statemachine.runtime.stores.base import (
    LATEST,
    Begin,
    Selection,
    StaleKernelError,
    Store,
    stored_form,
)
from statemachine.runtime.stores.formats import DAMAGE, FORMAT, Row

VERSION = "SELECT definition FROM statemachine_store"
UPSERT = "ON CONFLICT (id) DO UPDATE SET deadline = excluded.deadline, state = excluded.state"
_READ_BY_ALL = f"(SELECT coalesce(min(cursor), {LATEST}) FROM statemachine_consumers)"
_PAGE = 2_000
_PRUNED_AT_ONCE = 20_000
_CACHED_STATES = 10_000


class SqlStore(Store):
    shared = True
    # The steps' column that holds their cursors.
    _cursor = "position"
    # How to find one agent's steps, and to read them backwards, through its index.
    _of_agent, _newest = "agent = ?", "position DESC"
    _skip_locked = ""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self._format = FORMAT
        self._is_closed = False
        # Each agent's row as this process last wrote it, so that the same text is not decoded.
        self._cache: dict[str, tuple[str, AgentState]] = {}

    @abstractmethod
    def _run(self, query: str, args: Row = ()) -> list[Row]:
        """Runs a query in the transaction."""

    @abstractmethod
    def _write(self, agents: list[Row], steps: list[Row]) -> None:
        """Stores each (id, deadline, state), and appends each `step_row`."""

    @abstractmethod
    def _query(self, query: str, args: Row = ()) -> list[Row]:
        """Runs a query on a connection of its own, so that it never waits for a write."""

    @abstractmethod
    def _stream(self, query: str, args: Row) -> Iterator[Row]:
        """Like `_query`, for more rows than fit in memory."""

    def _read_format(self) -> int:
        self._format = int(self._query("SELECT format FROM statemachine_store")[0][0])
        if self._format > FORMAT:
            raise StoreError(
                f"{self.name} has format {self._format}, from a newer release;"
                f" this one reads {FORMAT}, so upgrade agent-statemachine"
            )
        return self._format

    def _is_old(self) -> bool:
        """Another process may upgrade the store while this one only reads it."""
        return self._format < FORMAT and self._read_format() < FORMAT

    def _check_writable(self) -> None:
        if self.is_read_only:
            raise StoreError(f"{self.name}: it is read-only; nothing was changed")

    def _check_open(self) -> None:
        if self._is_closed:
            raise StoreError(f"{self.name}: the store is closed")

    def _state(self, agent: str, text: str) -> AgentState:
        cached = self._cache.get(agent)
        if cached and cached[0] == text and cached[1].configuration.kernel is self.kernel:
            return cached[1]
        try:
            return formats.read_state(self.kernel.locate(agent).kernel, text)
        except DAMAGE as error:
            raise StoreError(
                f"{self.name}: the agent {agent!r} is damaged ({error!r});"
                " restore it from a backup, or remove it with 'statemachine prune --agent'"
            ) from None

    def _states(self, rows: Iterable[Row]) -> dict[str, AgentState]:
        return {agent: self._state(agent, text) for agent, text in rows if text is not None}

    def _sound_states(self, rows: Iterable[Row]) -> dict[str, AgentState]:
        states: dict[str, AgentState] = {}
        for row in rows:
            try:
                states |= self._states([row])
            except StoreError as error:
                self.report(error)
        return states

    def lock_due(self, now: int, most: int, latest_first: bool = False) -> dict[str, AgentState]:
        order = "deadline DESC, id DESC" if latest_first else "deadline, id"
        rows = self._run(
            "SELECT id, state FROM statemachine_agents WHERE deadline <= ?"
            f" ORDER BY {order} LIMIT ? {self._skip_locked}",
            (now, most),
        )
        states = self._sound_states(rows)
        # A damaged agent loses its place in the queue, where it would hold up every other.
        for agent in {agent for agent, _ in rows} - states.keys():
            self._run("UPDATE statemachine_agents SET deadline = NULL WHERE id = ?", (agent,))
        return states

    def fetch(self, agent: str) -> AgentState | None:
        query = "SELECT id, state FROM statemachine_agents WHERE id = ?"
        return self._states(self._run(query, (agent,))).get(agent)

    def due(self, by: int) -> list[str]:
        query = "SELECT id FROM statemachine_agents WHERE deadline <= ?"
        return [row[0] for row in self._run(query, (by,))]

    def family(self, agent: str) -> list[str]:
        query = "SELECT id FROM statemachine_agents WHERE substr(id || '/', 1, ?) = ?"
        return [row[0] for row in self._run(query, (len(agent) + 1, f"{agent}/"))]

    def has_event(self, agent: str, id_: str) -> bool:
        query = "SELECT 1 FROM statemachine_steps WHERE agent = ? AND id = ?"
        return bool(self._run(query, (agent, id_)))

    def write(self, states: Mapping[str, AgentState], changes: Sequence[Change]) -> None:
        if len(self._cache) > _CACHED_STATES:
            self._cache.clear()
        agents: list[Row] = []
        for agent, state in states.items():
            text = to_json(dump_state(state)).decode()
            self._cache[agent] = text, state
            agents.append((agent, None if state.deadline == NEVER else int(state.deadline), text))
        if agents:
            self._write(agents, [*map(formats.step_row, changes)])

    def everyone(self) -> Iterator[dict[str, AgentState]]:
        query, last = "SELECT id, state FROM statemachine_agents WHERE id > ? ORDER BY id", ""
        while rows := self._run(f"{query} LIMIT {_PAGE}", (last,)):
            last = rows[-1][0]
            yield self._sound_states(rows)

    def set_definition(self, definition: Definition) -> None:
        self._run(
            "INSERT INTO statemachine_definitions VALUES (?, ?) ON CONFLICT DO NOTHING",
            (definition.version, to_json(stored_form(definition)).decode()),
        )
        self._run("UPDATE statemachine_store SET definition = ?", (definition.version,))

    def remove(self, agent: str) -> None:
        self._run("DELETE FROM statemachine_agents WHERE id = ?", (agent,))
        is_read = f"coalesce({self._cursor}, {LATEST}) <= {_READ_BY_ALL}"
        self._delete_steps(f"{self._of_agent} AND {is_read}", (agent,))
        self._run(
            "UPDATE statemachine_steps SET removed = coalesce(removed, id, ''), id = NULL"
            f" WHERE {self._of_agent}",
            (agent,),
        )

    def prune(self, before: int, begin: Begin) -> Iterator[int]:
        self.cursor()
        following = "SELECT min(position) FROM statemachine_steps WHERE position >= ?"
        last = self._query("SELECT max(position) FROM statemachine_steps")[0][0]
        start = self._query(following, (0,))[0][0]
        while start is not None and start <= last:
            with begin():
                count = self._prune_between(start, start + _PRUNED_AT_ONCE, before)
            yield count
            start = self._query(following, (start + _PRUNED_AT_ONCE,))[0][0]

    def _prune_between(self, start: int, end: int, before: int) -> int:
        gone = self._delete_steps(
            "position >= ? AND position < ? AND (at < ? OR removed IS NOT NULL)"
            f" AND {self._cursor} <= {_READ_BY_ALL}",
            (start, end, before),
            f"RETURNING {self._cursor}, snapshot IS NOT NULL, removed",
        )
        old = [(cursor, cursor * shown) for cursor, shown, removed in gone if removed is None]
        if old:
            before_now = self._run("SELECT pruned, pruned_snapshot FROM statemachine_store")
            highest = [*map(max, zip(*old, *before_now, strict=True))]
            self._run("UPDATE statemachine_store SET pruned = ?, pruned_snapshot = ?", highest)
        return len(old)

    def _delete_steps(self, where: str, args: Row, returning: str = "") -> list[Row]:
        return self._run(f"DELETE FROM statemachine_steps WHERE {where} {returning}", args)

    def add_consumer(self, name: str, cursor: int) -> int:
        query = (
            "INSERT INTO statemachine_consumers VALUES (?, ?)"
            " ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING cursor"
        )
        return int(self._run(query, (name, cursor))[0][0])

    def move_consumer(self, name: str, cursor: int) -> None:
        query = "UPDATE statemachine_consumers SET cursor = ? WHERE name = ? AND cursor < ?"
        self._run(query, (cursor, name, cursor))

    def remove_consumer(self, name: str) -> None:
        self._run("DELETE FROM statemachine_consumers WHERE name = ?", (name,))

    def version(self) -> str | None:
        version: str | None = self._query(VERSION)[0][0]
        return version

    def document(self, version: str) -> Mapping[str, Any]:
        query = "SELECT document FROM statemachine_definitions WHERE digest = ?"
        try:
            return dict(from_json(self._query(query, (version,))[0][0]))
        except DAMAGE as error:
            raise StoreError(f"{self.name}: its definition is damaged ({error!r})") from None

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        query = f"SELECT id, state, ({VERSION}) FROM statemachine_agents"
        rows = (
            self._query(query) if agent is None else self._query(f"{query} WHERE id = ?", (agent,))
        )
        if rows and rows[0][2] != self.kernel.definition.version:
            raise StaleKernelError
        found = sorted((row[0], row[1]) for row in rows)
        return self._sound_states(found) if agent is None else self._states(found)

    def has_agent(self, agent: str) -> bool:
        return bool(self._query("SELECT 1 FROM statemachine_agents WHERE id = ?", (agent,)))

    def next_deadline(self) -> float:
        first = self._query(
            "SELECT min(deadline) FROM statemachine_agents WHERE deadline IS NOT NULL"
        )
        return NEVER if first[0][0] is None else float(first[0][0])

    def select(self, wanted: Selection) -> Iterator[Step]:
        tests: dict[str, Row] = {"agent != '' AND at BETWEEN ? AND ?": (wanted.since, wanted.until)}
        if wanted.order == "cursor":
            tests[f"{self._cursor} > ?"] = (wanted.after,)
        if wanted.agent is not None:
            tests[self._of_agent] = (wanted.agent,)
        if wanted.snapshots_only:
            tests["snapshot IS NOT NULL"] = ()
        if not wanted.with_removed:
            tests["removed IS NULL"] = ()
        order = {"cursor": self._cursor, "newest": self._newest, "time": "at, position"}
        query = (
            f"{self._preface(numbered=wanted.order == 'cursor')}"
            f"SELECT {self._cursor}, at, agent, seq, event, data,"
            " coalesce(id, nullif(removed, '')), snapshot, outputs FROM statemachine_steps"
            f" WHERE {' AND '.join(tests)} ORDER BY {order[wanted.order]} LIMIT ?"
        )
        args = [*(arg for some in tests.values() for arg in some), wanted.most]
        return map(
            self._step, (self._stream if wanted.order == "time" else self._query)(query, args)
        )

    def _preface(self, *, numbered: bool) -> str:
        """Makes `statemachine_steps` ready to read, and gives what a query on it begins with."""
        return formats.AS_FORMAT_2 if self._is_old() else ""

    def _step(self, row: Row) -> Step:
        machine = self.kernel.definition.name
        if self.kernel.children:
            with suppress(InputError):
                machine = self.kernel.locate(row[2]).kernel.definition.name
        try:
            return formats.read_step(machine, row)
        except DAMAGE as error:
            self.report(StoreError(f"{self.name}: a step of {row[2]!r} is damaged ({error!r})"))
            return formats.read_step(machine, (*row[:5], None, row[6], None, None))

    def pruned(self) -> tuple[int, int]:
        query = "SELECT pruned, pruned_snapshot FROM statemachine_store"
        return (0, 0) if self._is_old() else tuple(self._query(query)[0])

    def consumers(self) -> dict[str, int]:
        query = "SELECT name, cursor FROM statemachine_consumers ORDER BY name"
        return {} if self._is_old() else {row[0]: row[1] for row in self._query(query)}

    def close(self) -> None:
        with self.reading.plain:
            self._is_closed = True
            self.disconnect()
