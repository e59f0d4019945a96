"""A store in one SQLite file, which processes on one machine may share, or in SQLite's memory."""

import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path

from statemachine.errors import StoreError
from statemachine.kernel.step import Kernel
from statemachine.runtime.locks import StoreTimeoutError
from statemachine.runtime.stores.base import Row
from statemachine.runtime.stores.formats import (
    FORMAT,
    FORMAT_1,
    STEP_COLUMNS,
    STEP_WIDTH,
    TO_FORMAT_2,
    TO_FORMAT_3,
)
from statemachine.runtime.stores.sql import (
    CACHED_STATES,
    LATEST,
    UPSERT,
    AgentRow,
    Read,
    SqlStore,
    SqlWriter,
)

IN_MEMORY = ":memory:"
LOCK_WAIT_SECONDS = 5.0
# Longer than an engine holds the lock for an ordinary commit.
_BRIEF_LOCK_MS = 250
_APPLICATION_ID = int.from_bytes(b"AgSM")
# The WAL is checkpointed after so many commits, since writing over it syncs faster than making it
# longer. So is one that is past this size, which is looked at after so many rows.
_COMMITS_A_CHECKPOINT = 200
WAL_BYTES = 4_000_000
_ROWS_BETWEEN_LOOKS = 64
# An index on the agent alone would cost a commit one page for each agent in it. Indexing each block
# of 512 steps by agent keeps the writes together, and a read looks into every block.
_FORMAT_1 = FORMAT_1.format(serial="INTEGER PRIMARY KEY", past="position >> 9, agent")
_OF_AGENT = """agent = ? AND position >> 9 IN (
    WITH RECURSIVE blocks (block) AS (
        SELECT min(position) >> 9 FROM statemachine_steps
        UNION ALL SELECT block + 1 FROM blocks
        WHERE block < (SELECT max(position) >> 9 FROM statemachine_steps))
    SELECT block FROM blocks)"""
_EXISTS = "SELECT 1 FROM sqlite_master WHERE name = 'statemachine_store'"
_LAST = "SELECT coalesce(max(position), 0) FROM statemachine_steps"
_PRUNED_IN_FORMAT_1 = (
    "SELECT coalesce((SELECT position - 1 FROM statemachine_steps WHERE agent != ''"
    f" ORDER BY position LIMIT 1), ({_LAST}))"
)
_UPGRADES = {2: TO_FORMAT_2.format(pruned=_PRUNED_IN_FORMAT_1), 3: TO_FORMAT_3}
_BLANK = f"INSERT INTO statemachine_steps (position, at, agent, seq) VALUES (?, {LATEST}, '', 0)"
_ROWS_A_STATEMENT = 25
_STEP = "(?, ?, ?" + ", nullif(?, '')" * (STEP_WIDTH - 3) + ")"
_APPENDS = [
    f"INSERT INTO statemachine_steps ({STEP_COLUMNS}) VALUES {', '.join([_STEP] * count)}"
    for count in range(_ROWS_A_STATEMENT + 1)
]
_ADVICE = {
    "SQLITE_BUSY": "another connection has held it locked for too long",
    "SQLITE_BUSY_SNAPSHOT": "another connection has written since your transaction first read;"
    " roll it back, and start the next with BEGIN IMMEDIATE",
    "SQLITE_FULL": "the disk is full",
    "SQLITE_IOERR": "the disk failed, or is full",
    "SQLITE_NOTADB": "it is not a statemachine store",
    "SQLITE_CANTOPEN": "it cannot be opened; check that its folder exists and is writable",
}


class SqliteStore(SqlStore):
    now_sql = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"
    of_agent_sql, newest_sql = _OF_AGENT, "position >> 9 DESC, position DESC"

    def __init__(self, path: str, *, create: bool, fsync: bool, adopt: bool) -> None:
        super().__init__(path)
        if sqlite3.sqlite_version_info < (3, 35):
            found = sqlite3.sqlite_version
            raise StoreError(f"{path}: a store needs SQLite 3.35, and this Python has {found}")
        self.shared = path != IN_MEMORY
        self._path, self._fsync = Path(path).expanduser().resolve(), fsync
        self._writer: _SqliteWriter | None = None
        self._reader: sqlite3.Connection | None = None
        self._unchecked_rows, self._commits = _ROWS_BETWEEN_LOOKS, 0
        if self.shared:
            self._find_file(create=create)
        try:
            self._prepare(create=create and not self.is_read_only, adopt=adopt)
        except BaseException:
            self.close()
            raise

    def _find_file(self, *, create: bool) -> None:
        if self._path.is_file():
            # SQLite takes a file of one byte for an empty database, and would write over it.
            if self._path.stat().st_size == 1:
                raise StoreError(f"{self.name}: it is not a statemachine store")
            needed = (self._path, self._path.parent)
            self.is_read_only = not all(os.access(item, os.W_OK) for item in needed)
        elif not create:
            raise StoreError(f"{self.name}: there is no such store")
        else:
            # SQLite gives its other files the same mode, and says why it cannot open this one.
            with suppress(OSError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))

    def _connect(self) -> sqlite3.Connection:
        self._check_open()
        address = self._path.as_uri() if self.shared else IN_MEMORY
        if self.is_read_only:
            # We may not create the -wal and -shm files. `immutable` keeps SQLite from trying.
            has_log = Path(f"{self._path}-wal").exists()
            address += "?mode=ro" if has_log else "?immutable=1"
        try:
            connection = sqlite3.connect(
                address, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
        except sqlite3.Error as error:
            raise self.failure(error) from error
        # One damaged row must not fail a query for all of them.
        connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
        return connection

    def _own_writer(self) -> "_SqliteWriter":
        if self._writer is None:
            self._writer = _SqliteWriter(self, self._connect())
            # macOS honours only the full kind of fsync.
            self._writer.run_script(
                f"PRAGMA synchronous = {'FULL' if self._fsync else 'NORMAL'};"
                f"PRAGMA fullfsync = {self._fsync:d}; PRAGMA wal_autocheckpoint = 0;"
                f"PRAGMA journal_size_limit = {WAL_BYTES}"
            )
        return self._writer

    def _prepare(self, *, create: bool, adopt: bool) -> None:
        """Writes nothing until the file is known to be ours, empty, or given to us."""
        if create and not self.query(_EXISTS) and (adopt or self._own_writer().is_empty()):
            writer = self._own_writer()
            # Each commit rewrites whole pages, and ours change only a row or two of each.
            writer.run("PRAGMA page_size = 2048")
            writer.run("BEGIN IMMEDIATE")
            if writer.is_empty():
                writer.run(f"PRAGMA application_id = {_APPLICATION_ID}")
            if not writer.run(_EXISTS):
                writer.run_script(_FORMAT_1)
                writer.upgrade(_UPGRADES)
            writer.run("COMMIT")
        if not self.query(_EXISTS):
            raise StoreError(
                f"{self.name}: it is not a statemachine store. To add one to a database of your"
                " own, open it once with Engine(…, adopt=True)"
            )
        self._read_format()
        if create and self.shared:
            self._use_wal()

    def _use_wal(self) -> None:
        # This pragma ignores the busy timeout, and processes that start together all run it.
        end = time.monotonic() + LOCK_WAIT_SECONDS
        while time.monotonic() < end:
            with suppress(StoreError):
                self._own_writer().run("PRAGMA journal_mode = WAL")
                return
            time.sleep(0.01)
        self._own_writer().run("PRAGMA journal_mode = WAL")

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[SqlWriter]:
        self._check_writable()
        writer, is_old = self._own_writer(), exclusive and self.format() < FORMAT
        if not self.shared:
            # There is one connection, so a read would see what has not committed.
            self.reading.__enter__()
        try:
            writer.run("BEGIN IMMEDIATE")
            if is_old:
                writer.upgrade(_UPGRADES)
            writer.catch_up()
            yield writer
            writer.run("COMMIT")
        except BaseException:
            writer.undo("ROLLBACK")
            raise
        finally:
            if not self.shared:
                self.reading.__exit__(None, None, None)
        if is_old:
            self._make_private()
        self._unchecked_rows += 1 + writer.rows_written
        self._commits += writer.rows_written > 0
        if self._unchecked_rows >= _ROWS_BETWEEN_LOOKS and self.shared:
            self._unchecked_rows = 0
            self._checkpoint(writer)

    def _make_private(self) -> None:
        """Older releases left the file readable by everyone. Any other mode was a choice."""
        for ending in ("", "-wal", "-shm"):
            with suppress(OSError):
                file = Path(f"{self._path}{ending}")
                if stat.S_IMODE(file.stat().st_mode) in (0o644, 0o664):
                    file.chmod(0o600)

    def _checkpoint(self, writer: "_SqliteWriter") -> None:
        """Copies a long WAL into the database, while a second connection holds the write lock.

        In SQLite up to 3.51.2, a checkpoint can lose commits if another connection restarts the WAL
        just as it begins. Automatic checkpoints run with no lock, so ours are turned off.
        """
        with suppress(OSError, sqlite3.Error, StoreError):
            is_due = self._commits >= _COMMITS_A_CHECKPOINT
            if is_due or Path(f"{self._path}-wal").stat().st_size > WAL_BYTES:
                self._commits = 0
                with closing(self._connect()) as guard:
                    guard.execute("BEGIN IMMEDIATE")
                    writer.run("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def join(self, connection: object) -> Iterator[SqlWriter]:
        if not isinstance(connection, sqlite3.Connection):
            kind = type(connection).__name__
            raise StoreError(f"the store is SQLite, and {kind} is not a sqlite3 connection")
        if connection.text_factory is bytes:
            raise StoreError("the connection reads text as bytes; set its text_factory to str")
        writer = _SqliteWriter(self, connection)
        file = writer.run("PRAGMA database_list")[0][2]
        if not (file and self.shared and self._path.samefile(file)):
            raise StoreError(f"the connection is to {file or IN_MEMORY}, not the store {self.name}")
        commits_itself = connection.isolation_level is None or (
            getattr(connection, "autocommit", None) is True
        )
        is_ours = not connection.in_transaction and commits_itself
        if not connection.in_transaction:
            writer.run("BEGIN IMMEDIATE")
        try:
            writer.run("SAVEPOINT statemachine")
            # A write takes the lock, with the host's own time limit. A later one could not wait.
            writer.run("UPDATE statemachine_store SET format = format WHERE 0")
            writer.catch_up()
            yield writer
            writer.run("COMMIT" if is_ours else "RELEASE statemachine")
        except BaseException:
            writer.undo("ROLLBACK" if is_ours else "ROLLBACK TO statemachine; RELEASE statemachine")
            raise

    def is_locked(self) -> bool:
        if not self.shared:
            return False
        with closing(self._connect()) as connection:
            try:
                script = f"PRAGMA busy_timeout = {_BRIEF_LOCK_MS}; BEGIN IMMEDIATE"
                _SqliteWriter(self, connection).run_script(script)
            except StoreTimeoutError:
                return True
        return False

    def disconnect(self) -> None:
        if self.shared or self._is_closed:
            if self._writer:
                self._writer.connection.close()
            if self._reader:
                self._reader.close()
            self._reader = self._writer = None

    def query(self, query: str, args: Row = ()) -> list[Row]:
        if self.is_read_only:
            # A connection that takes the file for unchanging must not outlive one query.
            return list(self.stream(query, args))
        if self.reading.is_mine():
            return self._own_writer().run(query, args)
        with self.reading:
            if self._reader is None:
                self._reader = self._connect() if self.shared else self._own_writer().connection
            try:
                return self._reader.execute(query, args).fetchall()
            except sqlite3.Error as error:
                raise self.failure(error) from error

    def stream(self, query: str, args: Row = ()) -> Iterator[Row]:
        if not self.shared:
            yield from self.query(query, args)
            return
        try:
            with closing(self._connect()) as connection:
                yield from connection.execute(query, args)
        except sqlite3.Error as error:
            raise self.failure(error) from error

    @contextmanager
    def one_moment(self) -> Iterator[Read]:
        def read(query: str) -> Iterator[Row]:
            try:
                # An abandoned generator would close the cursor itself, after its connection.
                yield from iter(connection.execute(query).fetchone, None)
            except sqlite3.Error as error:
                raise self.failure(error) from error

        with self.held_still() as connection:
            yield read

    @contextmanager
    def held_still(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees no later commit."""
        with closing(self._connect()) as connection:
            reader = _SqliteWriter(self, connection)
            reader.run_script("BEGIN; SELECT format FROM statemachine_store")
            yield connection

    def failure(self, error: sqlite3.Error) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        code = name if name in _ADVICE else "_".join(name.split("_")[:2])
        kind = StoreTimeoutError if code == "SQLITE_BUSY" else StoreError
        return kind(f"{self.name}: {_ADVICE.get(code, error)}; nothing was changed")


class _SqliteWriter(SqlWriter):
    """It outlasts its transactions, and so do its rows while no other connection commits."""

    store: SqliteStore

    def __init__(self, store: SqliteStore, connection: sqlite3.Connection) -> None:
        super().__init__(store)
        self.connection, self.rows_written = connection, 0
        try:
            # One cursor, since the connection would make a new one for every statement.
            self._cursor = connection.cursor()
        except sqlite3.Error as error:
            raise store.failure(error) from error
        self._cursor.row_factory = None
        self._generation: list[Row] = []
        self._version: str | None = None

    def run(self, query: str, args: Row = ()) -> list[Row]:
        try:
            return self._cursor.execute(query, args).fetchall()
        except sqlite3.Error as error:
            raise self.store.failure(error) from error

    def run_script(self, script: str) -> None:
        # `executescript` would commit first.
        for statement in script.split(";"):
            self.run(statement)

    def is_empty(self) -> bool:
        has_tables = self.run("SELECT 1 FROM sqlite_master")
        return not has_tables and self.run("PRAGMA application_id") == [(0,)]

    def catch_up(self) -> None:
        """Begins a transaction's work by noticing what other connections have committed."""
        generation = self.run("PRAGMA data_version")
        if generation != self._generation or len(self._rows) > CACHED_STATES:
            self._rows.clear()
            [(found, self._version)] = self.run("SELECT format, version FROM statemachine_store")
            self.store.refuse_newer(found)
        self._generation, self.rows_written = generation, 0
        self.follow(self._version)

    def undo(self, script: str) -> None:
        self._generation = []
        with suppress(StoreError):
            self.run_script(script)

    def set_kernel(self, kernel: Kernel) -> None:
        super().set_kernel(kernel)
        self._version = kernel.definition.version

    def delete_steps(self, where: str, args: Row = (), returning: str = "") -> list[Row]:
        """A cursor must never be given out twice, so a blank row takes the last one's place.

        AUTOINCREMENT would do the same, at the cost of one more page in every commit.
        """
        last = self.run(_LAST)
        gone = super().delete_steps(where, args, returning)
        if self.run(_LAST) != last:
            super().delete_steps(_OF_AGENT, ("",))
            self.run(_BLANK, last[0])
        self.rows_written += len(gone)
        return gone

    def _load(self, agent: str) -> AgentRow | None:
        rows = self.run("SELECT * FROM statemachine_agents WHERE id = ?", (agent,))
        return AgentRow(*rows[0]) if rows else None

    def _write(self, agents: list[AgentRow], steps: list[Row]) -> None:
        changed, requeued, cursor = [], [], self._cursor
        for row in agents:
            old = self._rows.get(row.id)
            # Leaving the indexed columns alone saves rewriting their indexes.
            if old and old.deadline == row.deadline and old.tasks == row.tasks:
                changed.append((row.state, row.id))
            else:
                requeued.append(row)
        self.rows_written += len(steps)
        try:
            if changed:
                cursor.executemany("UPDATE statemachine_agents SET state = ? WHERE id = ?", changed)
            if requeued:
                query = f"INSERT INTO statemachine_agents VALUES (?, ?, ?, ?) {UPSERT}"
                cursor.executemany(query, requeued)
            for start in range(0, len(steps), _ROWS_A_STATEMENT):
                some = steps[start : start + _ROWS_A_STATEMENT]
                cursor.execute(_APPENDS[len(some)], [*chain.from_iterable(some)])
        except sqlite3.Error as error:
            raise self.store.failure(error) from error
