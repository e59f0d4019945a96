"""A store in PostgreSQL, shared by many workers. `postgres_writer.py` has its locks."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import ConnectionTimeout

from statemachine.errors import StoreError
from statemachine.runtime.stores.base import Row
from statemachine.runtime.stores.formats import FORMAT, FORMAT_1, TO_FORMAT_2, TO_FORMAT_3
from statemachine.runtime.stores.postgres_connection import Connection, failure, rows_of
from statemachine.runtime.stores.postgres_writer import LOCK_STEPS, PostgresWriter
from statemachine.runtime.stores.sql import Read, SqlStore, SqlWriter, Table

# An advisory lock for each schema, which every transaction shares and an edit takes alone.
_EDIT_LOCK = "1097290573, hashtext(current_schema())"
_NOW = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
_VERSION = f"SELECT format, version, {_NOW} FROM statemachine_store"
_HOSTS_VERSION = (
    f"SELECT format, version, {_NOW}, current_setting('transaction_isolation')"
    " FROM statemachine_store"
)
_SHARE = f"SELECT pg_advisory_xact_lock_shared({_EDIT_LOCK})"
# A worker that froze holding an agent is cut off, and no worker waits on it for ever.
# Nothing is set for a session, which a pooler would not keep.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s';"
    " SET LOCAL idle_in_transaction_session_timeout = '60s'"
)
# The same from two connections only if they reach one store on one server.
_IDENTITY = (
    "SELECT current_database(), to_regclass('statemachine_store')::oid,"
    " extract(epoch FROM pg_postmaster_start_time())"
)

_FORMAT_1 = f"""
{FORMAT_1.format(serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", past="agent, position")};
ALTER TABLE statemachine_journal ADD COLUMN cursor BIGINT;
CREATE INDEX statemachine_feed ON statemachine_journal (cursor) WHERE cursor IS NOT NULL;
CREATE INDEX statemachine_unnumbered ON statemachine_journal (position)
    WHERE cursor IS NULL AND snapshot IS NOT NULL
"""
# Positions are given out before commit, so a reader that followed them would skip a late commit.
# Rows get their cursors once they are visible, from one worker at a time.
_NUMBER = """
WITH fresh AS (
    SELECT position,
        row_number() OVER (ORDER BY position) + (SELECT numbered FROM statemachine_store) AS cursor
    FROM statemachine_steps WHERE cursor IS NULL ORDER BY position LIMIT {most}
), done AS (
    UPDATE statemachine_steps AS steps SET cursor = fresh.cursor FROM fresh
    WHERE steps.cursor IS NULL AND steps.position = fresh.position
)
UPDATE statemachine_store SET numbered = (SELECT max(cursor) FROM fresh)
WHERE EXISTS (SELECT FROM fresh)
"""
_NUMBER_SOME = f"{_BEGIN}; {LOCK_STEPS}; {_NUMBER.format(most=5_000)}; COMMIT"
_UNNUMBERED = "SELECT min(position), max(position) FROM statemachine_steps WHERE cursor IS NULL"
# Format 1 numbered only snapshots. No cursor is free for the other steps among those.
_TO_FORMAT_2 = f"""
{TO_FORMAT_2.format(pruned="coalesce((SELECT min(cursor) - 1 FROM statemachine_steps), numbered)")};
UPDATE statemachine_steps SET cursor = 0 WHERE cursor IS NULL AND snapshot IS NULL
    AND position < (SELECT max(position) FROM statemachine_steps WHERE cursor IS NOT NULL);
DROP INDEX statemachine_unnumbered;
CREATE INDEX statemachine_unnumbered ON statemachine_steps (position) WHERE cursor IS NULL;
{_NUMBER.format(most="ALL")}
"""
_UPGRADES = {2: _TO_FORMAT_2, 3: TO_FORMAT_3}
# Format 1 without an upgrade, with the cursors that its own reader would give the snapshots.
_NUMBERED_FORMAT_1 = """(
    SELECT at, agent, seq, event, data, id, snapshot,
        NULL AS outputs, NULL AS removed, NULL AS details,
        coalesce(cursor, numbered + count(*) FILTER (WHERE cursor IS NULL) OVER (ORDER BY position))
        AS cursor
    FROM statemachine_journal, statemachine_store WHERE snapshot IS NOT NULL)"""
_AFTER_THE_LAST_POSITION = (
    "SELECT setval(pg_get_serial_sequence('statemachine_steps', 'position'), max(position))"
    " FROM statemachine_steps WHERE position > 0"
)
_EXISTS = (
    "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'statemachine_store'"
)
_IS_READ_ONLY = (
    "SELECT current_setting('transaction_read_only') = 'on'"
    " OR NOT has_table_privilege('statemachine_store', 'UPDATE')"
)


class PostgresStore(SqlStore):
    now_sql, cursor_sql, skip_locked_sql = _NOW, "cursor", "FOR UPDATE SKIP LOCKED"

    def __init__(self, url: str, *, create: bool, contents: Iterable[Table] = ()) -> None:
        """With `contents`, the store must be new, and it appears with all of them or not at all."""
        try:
            self._settings: dict[str, Any] = {"connect_timeout": 10} | conninfo_to_dict(url)
        except psycopg.Error:
            # The driver's message would repeat the URL, password and all.
            raise StoreError("the store's URL is not a valid postgresql:// URL") from None
        self._settings["client_encoding"] = "utf8"
        super().__init__(
            f"postgresql://{self._settings.get('host', '')}/{self._settings.get('dbname', '')}"
        )
        self._connections: dict[str, Connection] = {}
        self._identity: Row = ()
        self._has_written = False
        try:
            self._prepare(contents, create=create)
        except BaseException:
            self.close()
            raise

    def _prepare(self, contents: Iterable[Table], *, create: bool) -> None:
        is_new = False
        if not self.query(_EXISTS):
            if not create:
                raise StoreError(f"{self.name}: it holds no statemachine store")
            if (found := self.query("SHOW server_encoding")[0][0]) != "UTF8":
                raise StoreError(f"{self.name}: its encoding is {found}, and a store needs UTF8")
            with self._alone() as writer:
                if is_new := not writer.run(_EXISTS):
                    writer.run(_FORMAT_1)
                    writer.upgrade(_UPGRADES)
                    for table in contents:
                        self._fill(table)
                    writer.run(_AFTER_THE_LAST_POSITION)
        if contents and not is_new:
            raise StoreError(
                f"{self.name}: it is not empty, as it holds a store; use a new database or schema"
            )
        self._read_format()
        self.is_read_only = self.query(_IS_READ_ONLY)[0][0]

    def _fill(self, table: Table) -> None:
        cursor = self._connections["writer"].cursor()
        try:
            cursor.execute(f"DELETE FROM {table.name}")
            with cursor.copy(f"COPY {table.name} ({table.columns}) FROM STDIN") as copy:
                for row in table.rows:
                    copy.write_row(row)
            cursor.execute(f"ANALYZE {table.name}")
        except psycopg.Error as error:
            raise failure(self.name, error) from error

    @contextmanager
    def _begun(self, first: str) -> Iterator[tuple[Connection, list[Row]]]:
        self._check_writable()
        rows = self._first("writer", f"{_BEGIN}; {first}")
        connection = self._connections["writer"]
        try:
            yield connection, rows
        except BaseException:
            with suppress(psycopg.Error):
                connection.rollback()
            raise
        try:
            connection.commit()
        except psycopg.Error as error:
            outcome = "the commit may or may not have happened; send again with the same id"
            raise failure(self.name, error, outcome) from error
        self._has_written = True

    @contextmanager
    def _alone(self) -> Iterator[PostgresWriter]:
        locks = f"SELECT pg_advisory_xact_lock({_EDIT_LOCK}); {LOCK_STEPS}"
        with self._begun(locks) as (connection, _):
            connection.is_patient = True
            try:
                yield PostgresWriter(self, connection, is_exclusive=True)
            finally:
                connection.is_patient = False

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[SqlWriter]:
        if exclusive:
            is_old = self.format() < FORMAT
            with self._alone() as writer:
                if is_old:
                    writer.upgrade(_UPGRADES)
                yield writer.begin(*writer.run(_VERSION)[0])
        else:
            with self._begun(f"{_SHARE}; {_VERSION}") as (connection, rows):
                yield PostgresWriter(self, connection).begin(*rows[0])

    @contextmanager
    def join(self, connection: object) -> Iterator[SqlWriter]:
        if not isinstance(connection, psycopg.Connection):
            kind = type(connection).__name__
            raise StoreError(f"the store is PostgreSQL, and {kind} is not a psycopg connection")
        if connection.pgconn.pipeline_status:
            raise StoreError("the connection is in pipeline mode; send outside 'with pipeline()'")
        writer = PostgresWriter(self, connection)
        # Unless the connection is in autocommit, this query also begins the host's transaction.
        if (theirs := writer.run(_IDENTITY)[0]) != self._identity:
            self._identity = self.query(_IDENTITY)[0]
            if theirs != self._identity:
                raise StoreError(
                    f"the connection is to the database '{theirs[0]}', and does not reach the"
                    f" store {self.name}; check its server, database and search_path"
                )
        try:
            with connection.transaction():
                found, version, now, isolation = writer.run(f"{_SHARE}; {_HOSTS_VERSION}")[0]
                # At a stricter level, the host's snapshot may be older than the lock just taken.
                if isolation != "read committed" and version != self.version():
                    raise StoreError(
                        "the machine has been edited since your transaction began;"
                        " roll it back and try again"
                    )
                yield writer.begin(found, version, now)
        except psycopg.Error as error:
            raise failure(self.name, error) from error

    def steps_sql(self, *, numbered: bool) -> str:
        if numbered and self.format() == 1:
            return _NUMBERED_FORMAT_1
        if numbered and not self.is_read_only:
            first, last = self.query(_UNNUMBERED)[0]
            while first is not None and first <= last:
                first = self.query(f"{_NUMBER_SOME}; {_UNNUMBERED}")[0][0]
        return super().steps_sql(numbered=numbered)

    def tidy(self) -> None:
        """Numbers new steps, which a reader with no right to write cannot do for itself."""
        if self.query(_UNNUMBERED)[0][0] is not None:
            self.query(_NUMBER_SOME)

    def disconnect(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def close(self) -> None:
        if self._has_written and not any(item.closed for item in self._connections.values()):
            with suppress(StoreError):
                self.steps_sql(numbered=True)
        super().close()

    def _connect(self) -> Connection:
        self._check_open()
        return Connection.open(self._settings)

    def _first(self, role: str, query: str, args: Row = ()) -> list[Row]:
        """Runs a query that is safe to repeat, reconnecting if the database dropped us."""
        try:
            if connection := self._connections.get(role):
                try:
                    return rows_of(connection, query, args)
                except ConnectionTimeout:
                    raise
                except psycopg.Error:
                    if not connection.closed:
                        raise
            self._connections[role] = self._connect()
            return rows_of(self._connections[role], query, args)
        except psycopg.Error as error:
            with suppress(KeyError, psycopg.Error):
                self._connections[role].rollback()
            raise failure(self.name, error) from error

    def query(self, query: str, args: Row = ()) -> list[Row]:
        with self.reading:
            return self._first("reader", query, args)

    def stream(self, query: str, args: Row = ()) -> Iterator[Row]:
        try:
            with self._connect() as connection:
                connection.is_patient = True
                yield from connection.cursor().stream(query.replace("?", "%s"), args)
        except psycopg.Error as error:
            raise failure(self.name, error) from error

    @contextmanager
    def one_moment(self) -> Iterator[Read]:
        def read(query: str) -> Iterator[Row]:
            try:
                cursor = held.enter_context(connection.cursor(f"rows{next(numbers)}"))
                cursor.itersize = 2_000
                yield from cursor.execute(query)
            except psycopg.Error as error:
                raise failure(self.name, error) from error

        numbers = count()
        try:
            with closing(self._connect()) as connection, ExitStack() as held:
                connection.is_patient = True
                connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield read
        except psycopg.Error as error:
            raise failure(self.name, error) from error
