"""A store in one SQLite file, which processes on one machine may share."""

import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from threading import Lock

from statemachine.definition.model import Definition
from statemachine.errors import StoreError
from statemachine.kernel.state import AgentState
from statemachine.runtime.stores.sql import APPEND, DUE, TABLES, VERSION, Row, SqlStore

_APPLICATION_ID = int.from_bytes(b"AgSM")
LOCK_WAIT_SECONDS = 5.0
# An index on the agent alone would cost a commit one page for each agent in it. Indexing each block
# of 512 lines by agent keeps the writes together, and a read looks into every block.
_TABLES = TABLES.format(serial="INTEGER PRIMARY KEY", past="position >> 9, agent")
_OF_AGENT = """agent = ? AND position >> 9 IN (
    WITH RECURSIVE blocks (block) AS (
        SELECT min(position) >> 9 FROM statemachine_journal
        UNION ALL SELECT block + 1 FROM blocks
        WHERE block < (SELECT max(position) >> 9 FROM statemachine_journal))
    SELECT block FROM blocks)"""
_ROWS_A_STATEMENT = 25
_APPENDS = [APPEND + ", (?, ?, ?, ?, ?, ?, ?)" * more for more in range(_ROWS_A_STATEMENT)]
_LAST = "SELECT max(position) FROM statemachine_journal"
_BLANK = "INSERT INTO statemachine_journal (position, at, agent, seq) VALUES (?, 1 << 62, '', 0)"
_ADVICE = {
    "SQLITE_BUSY": "another program has held it locked for too long",
    "SQLITE_FULL": "the disk is full",
    "SQLITE_IOERR": "the disk failed, or is full",
    "SQLITE_NOTADB": "it is not a statemachine store",
    "SQLITE_CANTOPEN": "it cannot be opened; check that its folder exists and is writable",
}


class SqliteStore(SqlStore):
    _of_agent, _newest = _OF_AGENT, "position >> 9 DESC, position DESC"

    def __init__(self, path: str, *, create: bool, fsync: bool) -> None:
        super().__init__(path)
        self._path = Path(path).expanduser().absolute()
        if not create and not self._path.exists():
            raise StoreError(f"{path}: there is no such store")
        # SQLite takes a file of one byte for an empty database, and would write over it.
        if self._path.is_file() and self._path.stat().st_size == 1:
            raise StoreError(f"{path}: it is not a statemachine store")
        self._reading = Lock()
        self._generation: list[Row] = []
        self._version: str | None = None
        try:
            self._writer = self._connect()
            try:
                self._prepare(create=create, fsync=fsync)
                self._reader = self._connect()
            except BaseException:
                self._writer.close()
                raise
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )

    def _prepare(self, *, create: bool, fsync: bool) -> None:
        """Writes nothing until the file is known to be ours, or empty."""
        if create and self._is_empty():
            # Each commit rewrites whole pages, and ours change only a row or two of each.
            self._writer.execute("PRAGMA page_size = 2048")
            self._writer.execute("BEGIN IMMEDIATE")
            if self._is_empty():
                self._writer.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                for statement in _TABLES.split(";"):
                    self._writer.execute(statement)
            self._writer.execute("COMMIT")
        if self._run("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise StoreError(f"{self.name}: it is not a statemachine store")
        self._check_format(self._run("SELECT format FROM statemachine_store")[0][0])
        if create:
            self._use_wal()
        self._run(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
        self._run("PRAGMA wal_autocheckpoint = 8000")

    def _is_empty(self) -> bool:
        return not self._run("SELECT 1 FROM sqlite_master") and self._run(
            "PRAGMA application_id"
        ) == [(0,)]

    def _use_wal(self) -> None:
        # SQLite does not wait its turn for this one, which processes starting together all ask for.
        for _ in range(int(LOCK_WAIT_SECONDS * 100)):
            with suppress(sqlite3.OperationalError):
                self._writer.execute("PRAGMA journal_mode = WAL")
                return
            time.sleep(0.01)
        self._run("PRAGMA journal_mode = WAL")

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[str | None]:
        self._run("BEGIN IMMEDIATE")
        try:
            # It changes only when another connection commits.
            if (generation := self._run("PRAGMA data_version")) != self._generation:
                self._verified.clear()
                self._generation, self._version = generation, self._run(VERSION)[0][0]
            yield self._version
            self._run("COMMIT")
        except BaseException:
            self._generation = []
            with suppress(sqlite3.Error):
                self._writer.rollback()
            raise

    def set_definition(self, definition: Definition) -> None:
        super().set_definition(definition)
        self._generation = []

    def remove(self, agent: str) -> None:
        with self._keeping_the_count():
            super().remove(agent)

    def prune(self, before: int, most: int) -> int:
        with self._keeping_the_count():
            return super().prune(before, most)

    @contextmanager
    def _keeping_the_count(self) -> Iterator[None]:
        """A cursor must never be given out twice, so a blank line takes the last one's place.

        AUTOINCREMENT would do the same, at the cost of one more page in every commit.
        """
        last = self._run(_LAST)
        yield
        if self._run(_LAST) != last:
            super().remove("")
            self._run(_BLANK, last[0])

    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        states, query = {}, "SELECT id, state FROM statemachine_agents WHERE id = ?"
        for agent in agents:
            state = self._cache[agent].state if agent in self._verified else None
            if state and state.configuration.kernel is self.kernel:
                states[agent] = state
            else:
                states |= self._states(self._run(query, (agent,)))
        return states

    def lock_due(self, now: int, most: int) -> dict[str, AgentState]:
        return self._due(self._run(DUE, (now, most)))

    def close(self) -> None:
        with self._reading:
            self._reader.close()
        self._writer.close()

    def _run(self, query: str, args: Row = ()) -> list[Row]:
        try:
            return self._writer.execute(query, args).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _append(self, rows: list[Row]) -> None:
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            some = rows[start : start + _ROWS_A_STATEMENT]
            self._run(_APPENDS[len(some) - 1], [*chain.from_iterable(some)])

    def _run_many(self, query: str, rows: list[Row]) -> None:
        try:
            if rows:
                self._writer.executemany(query, rows)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _query(self, query: str, args: Row = ()) -> list[Row]:
        try:
            with self._reading:
                return self._reader.execute(query, args).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _stream(self, query: str, args: Row) -> Iterator[Row]:
        try:
            with closing(self._connect()) as connection:
                yield from connection.execute(query, args)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> StoreError:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        return StoreError(f"{self.name}: {_ADVICE.get(code, error)}; nothing was changed")
