"""A store in one SQLite file, which processes on one machine may share."""

import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from hashlib import sha256
from itertools import chain
from pathlib import Path

from statemachine.definition.model import Definition
from statemachine.errors import StoreError
from statemachine.kernel.state import AgentState
from statemachine.runtime.locks import StoreTimeoutError
from statemachine.runtime.stores.base import LATEST, Claim
from statemachine.runtime.stores.formats import FORMAT_1, STEP_COLUMNS, TO_FORMAT_2, Row
from statemachine.runtime.stores.sql import UPSERT, VERSION, SqlStore

_APPLICATION_ID = int.from_bytes(b"AgSM")
LOCK_WAIT_SECONDS = 5.0
# An index on the agent alone would cost a commit one page for each agent in it. Indexing each block
# of 512 steps by agent keeps the writes together, and a read looks into every block.
_FORMAT_1 = FORMAT_1.format(serial="INTEGER PRIMARY KEY", past="position >> 9, agent")
_OF_AGENT = """agent = ? AND position >> 9 IN (
    WITH RECURSIVE blocks (block) AS (
        SELECT min(position) >> 9 FROM statemachine_steps
        UNION ALL SELECT block + 1 FROM blocks
        WHERE block < (SELECT max(position) >> 9 FROM statemachine_steps))
    SELECT block FROM blocks)"""
_LAST = "SELECT coalesce(max(position), 0) FROM statemachine_steps"
_TO_FORMAT_2 = TO_FORMAT_2.format(
    pruned=f"SELECT coalesce((SELECT position - 1 FROM statemachine_steps WHERE agent != ''"
    f" ORDER BY position LIMIT 1), ({_LAST}))"
)
_BLANK = f"INSERT INTO statemachine_steps (position, at, agent, seq) VALUES (?, {LATEST}, '', 0)"
_ROWS_A_STATEMENT = 25
_STEP = "(?, ?, ?" + ", nullif(?, '')" * 5 + ")"
_APPENDS = [
    f"INSERT INTO statemachine_steps ({STEP_COLUMNS}) VALUES {', '.join([_STEP] * count)}"
    for count in range(_ROWS_A_STATEMENT + 1)
]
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
        if sqlite3.sqlite_version_info < (3, 35):
            found = sqlite3.sqlite_version
            raise StoreError(f"{path}: a store needs SQLite 3.35, and this Python has {found}")
        self._path, self._fsync = Path(path).expanduser().resolve(), fsync
        if not create and not self._path.exists():
            raise StoreError(f"{path}: there is no such store")
        if self._path.is_file():
            # SQLite takes a file of one byte for an empty database, and would write over it.
            if self._path.stat().st_size == 1:
                raise StoreError(f"{path}: it is not a statemachine store")
            needed = (self._path, self._path.parent)
            self.is_read_only = not all(os.access(item, os.W_OK) for item in needed)
        # A cursor, since a connection would make a new one for every statement.
        self._writer: sqlite3.Cursor | None = None
        self._reader: sqlite3.Connection | None = None
        self._claims: set[sqlite3.Connection] = set()
        self._generation: list[Row] = []
        self._version: str | None = None
        # The deadline of each agent whose row is sure to match the cache.
        self._verified: dict[str, int | None] = {}
        try:
            self._prepare(create=create and not self.is_read_only)
        except BaseException:
            self.close()
            raise

    def _connect(self) -> sqlite3.Connection:
        self._check_open()
        address = self._path.as_uri()
        if self.is_read_only:
            # Left to itself, SQLite would need to make the log's files, which it may not do here.
            has_log = Path(f"{self._path}-wal").exists()
            address += "?mode=ro" if has_log else "?immutable=1"
        connection = sqlite3.connect(
            address, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        # One damaged row must not fail a query for all of them.
        connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
        return connection

    def _open_writer(self) -> sqlite3.Cursor:
        self._writer, self._generation = self._connect().cursor(), []
        self._writer.executescript(
            # macOS honours only the full kind of fsync.
            f"PRAGMA synchronous = {'FULL' if self._fsync else 'NORMAL'};"
            f"PRAGMA fullfsync = {self._fsync:d}; PRAGMA wal_autocheckpoint = 8000"
        )
        return self._writer

    def _prepare(self, *, create: bool) -> None:
        """Writes nothing until the file is known to be ours, or empty."""
        if create and self._is_empty():
            # Each commit rewrites whole pages, and ours change only a row or two of each.
            self._run("PRAGMA page_size = 2048")
            with self._writing():
                if self._is_empty():
                    self._run_script(f"PRAGMA application_id = {_APPLICATION_ID}; {_FORMAT_1}")
        if self._query("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise StoreError(f"{self.name}: it is not a statemachine store")
        self._read_format()
        if create:
            self._use_wal()
            self.upgrade()

    def upgrade(self) -> None:
        if self._is_old():
            with self._writing():
                if self._run("SELECT format FROM statemachine_store") == [(1,)]:
                    self._run_script(_TO_FORMAT_2)
            self._read_format()

    def _run_script(self, script: str) -> None:
        # `executescript` would commit first.
        for statement in script.split(";"):
            self._run(statement)

    def _is_empty(self) -> bool:
        has_tables = self._run("SELECT 1 FROM sqlite_master")
        return not has_tables and self._run("PRAGMA application_id") == [(0,)]

    def _use_wal(self) -> None:
        # This pragma ignores the busy timeout, and processes that start together all run it.
        end = time.monotonic() + LOCK_WAIT_SECONDS
        while time.monotonic() < end:
            with suppress(StoreError):
                self._run("PRAGMA journal_mode = WAL")
                return
            time.sleep(0.01)
        self._run("PRAGMA journal_mode = WAL")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._check_writable()
        self._run("BEGIN IMMEDIATE")
        try:
            yield
            self._run("COMMIT")
        except BaseException:
            self._roll_back()
            raise

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[str | None]:
        self._check_writable()
        self._run("BEGIN IMMEDIATE")
        try:
            # It changes only when another connection commits.
            if (generation := self._run("PRAGMA data_version")) != self._generation:
                self._verified.clear()
                self._generation, self._version = generation, self._run(VERSION)[0][0]
            yield self._version
            self._run("COMMIT")
        except BaseException:
            self._roll_back()
            raise

    def _roll_back(self) -> None:
        self._generation = []
        with suppress(StoreError):
            self._run("ROLLBACK")

    def set_definition(self, definition: Definition) -> None:
        super().set_definition(definition)
        self._generation = []

    def remove(self, agent: str) -> None:
        self._verified.pop(agent, None)
        super().remove(agent)

    def _delete_steps(self, where: str, args: Row, returning: str = "") -> list[Row]:
        """A cursor must never be given out twice, so a blank row takes the last one's place.

        AUTOINCREMENT would do the same, at the cost of one more page in every commit.
        """
        last = self._run(_LAST)
        gone = super()._delete_steps(where, args, returning)
        if self._run(_LAST) != last:
            super()._delete_steps(self._of_agent, ("",))
            self._run(_BLANK, last[0])
        return gone

    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        states = {}
        for agent in agents:
            cached = self._cache.get(agent) if agent in self._verified else None
            if cached and cached[1].configuration.kernel is self.kernel:
                states[agent] = cached[1]
            elif state := self.fetch(agent):
                states[agent] = state
        return states

    def _write(self, agents: list[Row], steps: list[Row]) -> None:
        verified, changed, rescheduled = self._verified, [], []
        if len(verified) > len(self._cache):
            verified.clear()
        for row in agents:
            agent, deadline, text = row
            # Leaving a deadline alone saves rewriting its index.
            if verified.get(agent, -1) == deadline:
                changed.append((text, agent))
            else:
                rescheduled.append(row)
                verified[agent] = deadline
        try:
            writer = self._writer or self._open_writer()
            if changed:
                writer.executemany("UPDATE statemachine_agents SET state = ? WHERE id = ?", changed)
            if rescheduled:
                query = f"INSERT INTO statemachine_agents VALUES (?, ?, ?) {UPSERT}"
                writer.executemany(query, rescheduled)
            for start in range(0, len(steps), _ROWS_A_STATEMENT):
                some = steps[start : start + _ROWS_A_STATEMENT]
                writer.execute(_APPENDS[len(some)], [*chain.from_iterable(some)])
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def cursor(self) -> int:
        return int(self._query(self._preface(numbered=True) + _LAST)[0][0])

    def claim(self, name: str) -> Claim | None:
        """Locks an empty file beside the store, as SQLite knows how to on every system."""
        path = f"{self._path}-consumer-{sha256(name.encode()).hexdigest()[:12]}"
        holder = None
        try:
            holder = sqlite3.connect(path, 0, isolation_level=None, check_same_thread=False)
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if holder:
                holder.close()
            if isinstance(failure := self._failure(error), StoreTimeoutError):
                return None
            raise failure from error
        self._claims.add(holder)
        return Claim(lambda: True, partial(self._release, holder))

    def _release(self, holder: sqlite3.Connection) -> None:
        self._claims.discard(holder)
        holder.close()

    def after_fork(self) -> None:
        # A file lock is its process's own, so the parent keeps it.
        for holder in list(self._claims):
            self._release(holder)

    def disconnect(self) -> None:
        for connection in filter(None, (self._reader, self._writer and self._writer.connection)):
            connection.close()
        self._reader = self._writer = None

    def _run(self, query: str, args: Row = ()) -> list[Row]:
        try:
            return (self._writer or self._open_writer()).execute(query, args).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _query(self, query: str, args: Row = ()) -> list[Row]:
        if self.is_read_only:
            # A connection that takes the file for unchanging must not outlive one query.
            return list(self._stream(query, args))
        with self.reading:
            try:
                self._reader = self._reader or self._connect()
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
        kind = StoreTimeoutError if code == "SQLITE_BUSY" else StoreError
        return kind(f"{self.name}: {_ADVICE.get(code, error)}; nothing was changed")
