"""A copy of a store as it was at one moment, which appears whole or not at all.

From one SQLite file to another, the pages are copied, so the format stays as it is. Any other copy
is made row by row, in today's format. Leases stay behind, since their holders work on the source.
"""

import glob
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from statemachine.errors import StoreError
from statemachine.runtime.stores import Location, is_url, open_store, open_url
from statemachine.runtime.stores.base import Row
from statemachine.runtime.stores.formats import FORMAT, STEP_COLUMNS, STEP_WIDTH, STEPS_OF_FORMAT
from statemachine.runtime.stores.sql import LATEST, Read, SqlStore, Table
from statemachine.runtime.stores.sqlite import IN_MEMORY, SqliteStore

# Told how many agents and steps are done, and how many there are.
OnProgress = Callable[[int, int], object]

_PAGES_AT_ONCE = 2_000


class Copied(NamedTuple):
    # With no password.
    target: str
    agents: int
    steps: int
    is_upgraded: bool


def copy_store(
    source: Location, target: Location, progress: OnProgress = lambda done, total: None
) -> Copied:
    """Changes nothing in the source, and holds up none of its workers."""
    name = os.fspath(target)
    with closing(open_store(source, create=False)) as store:
        # Such is the file that `cp` makes of a live store, with everything still in the WAL.
        store.version_in_force()
        if is_url(name):
            with store.one_moment() as read:
                contents = _Contents(store, read)
                tables = contents.tables(progress, has_cursors=True)
                with closing(open_url(name, create=True, contents=tables)) as made:
                    return contents.summary(made.name)
        with _new_file(name) as path:
            if isinstance(store, SqliteStore):
                return _copy_pages(store, path, progress)._replace(target=name)
            with store.one_moment() as read:
                contents = _Contents(store, read)
                _fill_file(path, contents.tables(progress, has_cursors=False))
            return contents.summary(name)


class _Contents:
    """A store of any format, as the rows of today's."""

    def __init__(self, store: SqlStore, read: Read) -> None:
        self._store, self._read = store, read
        [(self.format, self._version, numbered, *self._pruned)] = read(
            "SELECT * FROM statemachine_store"
        )
        self._from = f"FROM {STEPS_OF_FORMAT[self.format]} AS steps"
        cursor = store.cursor_sql
        [(self._agents,)] = read("SELECT count(*) FROM statemachine_agents")
        [(self._steps, first, last, self._last_position, self._last_numbered_position)] = read(
            f"SELECT count(nullif(agent, '')), min({cursor}) FILTER (WHERE agent != ''),"
            f" max({cursor}), max(position), max(position) FILTER (WHERE {cursor} IS NOT NULL)"
            f" {self._from}"
        )
        self._last_cursor = max(numbered, last or 0)
        if self.format == 1:
            self._pruned = [self._last_cursor if first is None else first - 1] * 2

    def summary(self, target: str) -> Copied:
        return Copied(target, self._agents, self._steps, self.format < FORMAT)

    def tables(self, progress: OnProgress, *, has_cursors: bool) -> Iterator[Table]:
        """`has_cursors` is false for SQLite, where a step's position is its cursor."""
        done, total = count(1), self._agents + self._steps

        def counted(rows: Iterable[Row]) -> Iterator[Row]:
            for row in rows:
                try:
                    "".join(value for value in row if type(value) is str).encode()
                except UnicodeError:
                    where = next(value for value in row if type(value) is str)
                    message = f"{self._store.name}: a row of {where!r} is damaged"
                    raise StoreError(f"{message}; nothing was copied") from None
                progress(min(next(done), total), total)
                yield row

        tasks = "tasks" if self.format >= 3 else "NULL"
        agents = self._read(f"SELECT id, deadline, state, {tasks} FROM statemachine_agents")
        yield Table("statemachine_agents", "id, deadline, state, tasks", counted(agents))
        columns = f"{STEP_COLUMNS}, removed, position"
        if has_cursors:
            yield Table("statemachine_steps", f"{columns}, cursor", counted(self._numbered()))
        else:
            yield Table("statemachine_steps", columns, counted(self._at_their_cursors()))
        for name, columns, since in (
            ("statemachine_definitions", "digest, document", 1),
            ("statemachine_consumers", "name, cursor", 2),
            ("statemachine_checkpoints", "name, value", 3),
        ):
            if self.format >= since:
                yield Table(name, columns, self._read(f"SELECT {columns} FROM {name}"))
        # Last, since the steps may have taken more cursors.
        row = (FORMAT, self._version, self._last_cursor if has_cursors else 0, *self._pruned)
        yield Table(
            "statemachine_store", "format, version, numbered, pruned, pruned_snapshot", [row]
        )

    def _numbered(self) -> Iterator[Row]:
        """Each step ends with its position and its cursor, which is 0 if it can never have one.

        PostgreSQL numbers a step after its commit. This gives the numbers that the source would.
        """
        for *step, position, cursor, is_shown in self._read(
            f"SELECT {STEP_COLUMNS}, removed, position, {self._store.cursor_sql},"
            f" snapshot IS NOT NULL {self._from} WHERE agent != '' ORDER BY position"
        ):
            if cursor is not None:
                yield *step, position, max(cursor, 0)
            elif (
                self.format == 1 and not is_shown and position < (self._last_numbered_position or 0)
            ):
                # Format 1 numbered only snapshots, and left no cursor free between them.
                yield *step, position, 0
            else:
                self._last_cursor += 1
                yield *step, position, self._last_cursor

    def _at_their_cursors(self) -> Iterator[Row]:
        """Steps with no cursor go below zero, where no reader that follows cursors looks."""
        highest = 0
        for *step, position, cursor in self._numbered():
            highest = max(highest, cursor)
            yield *step, cursor or position - max(self._last_position, 0) - 1
        if highest < self._last_cursor:
            # The blank step that keeps SQLite from giving out a deleted step's cursor again.
            yield LATEST, "", 0, *[None] * (STEP_WIDTH - 2), self._last_cursor


def _copy_pages(store: SqliteStore, path: str, progress: OnProgress) -> Copied:
    def report(status: int, left: int, pages: int) -> None:
        rows = copied.agents + copied.steps
        progress(rows * (pages - left) // pages, rows)

    with store.held_still() as source, closing(sqlite3.connect(path)) as copy:
        contents = _Contents(store, source.execute)
        copied = contents.summary(path)
        source.backup(copy, pages=_PAGES_AT_ONCE, progress=report)
        if contents.format >= 3:
            with copy:
                copy.execute("DELETE FROM statemachine_leases")
        # An error here, as on a full disk, would go unnoticed if it were left to `close`.
        copy.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return copied._replace(is_upgraded=False)


def _fill_file(path: str, tables: Iterable[Table]) -> None:
    open_store(path).close()
    with closing(sqlite3.connect(path)) as copy:
        # With a WAL, every page would be written twice.
        copy.execute("PRAGMA journal_mode = DELETE")
        with copy:
            for name, columns, rows in tables:
                marks = ", ".join("?" for _ in columns.split(","))
                copy.execute(f"DELETE FROM {name}")
                copy.executemany(f"INSERT INTO {name} ({columns}) VALUES ({marks})", rows)
        copy.execute("PRAGMA journal_mode = WAL")


@contextmanager
def _new_file(name: str) -> Iterator[str]:
    """Gives a private file to write, which takes the name only if the block succeeds."""
    target = Path(name).expanduser().resolve()
    _require_empty(name, target)
    _remove_partial_copies(target, "?" * 8)
    handle, path = tempfile.mkstemp(".partial", f"{target.name}.", target.parent)
    os.close(handle)
    try:
        yield path
        _require_empty(name, target)
        Path(path).replace(target)
    except sqlite3.Error as error:
        raise StoreError(f"{name}: {error}; nothing was copied") from error
    finally:
        _remove_partial_copies(target, path.removesuffix(".partial").rpartition(".")[2])
    # The new name must outlast a power cut too. Not every system can sync a folder.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _remove_partial_copies(target: Path, middle: str) -> None:
    for ending in ("", "-journal", "-wal", "-shm"):
        for file in target.parent.glob(f"{glob.escape(target.name)}.{middle}.partial{ending}"):
            file.unlink(missing_ok=True)


def _require_empty(name: str, target: Path) -> None:
    if name == IN_MEMORY or (target.exists() and not target.is_file()):
        raise StoreError(f"{name}: a copy needs the name of a new file, or a postgresql:// URL")
    if not os.access(target.parent, os.W_OK):
        raise StoreError(f"{name}: its folder does not exist, or is not writable")
    if target.exists() and target.stat().st_size:
        raise StoreError(f"{name}: it is not empty; give a new name, or move that file away")
    for ending in ("-wal", "-journal"):
        # SQLite would apply it to the copy, which it does not fit.
        if Path(f"{target}{ending}").exists():
            raise StoreError(
                f"{name}{ending} belongs to an earlier store of that name; stop any program that"
                " uses that store, and move this file away with it"
            )
