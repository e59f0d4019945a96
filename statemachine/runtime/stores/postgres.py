"""A store in PostgreSQL, shared by many workers through the database's own locks."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from statemachine.errors import StoreError
from statemachine.kernel.state import AgentState
from statemachine.records import Snapshot
from statemachine.runtime.stores.sql import DUE, TABLES, VERSION, Row, SqlStore

# Advisory locks, per schema: one that an edit takes alone, and one for numbering the feed.
_EDIT_LOCK = "1097290573, hashtext(current_schema())"
_FEED_LOCK = "1097290574, hashtext(current_schema())"
_NOW = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
# A worker that froze holding an agent is cut off, and no worker waits on it for ever.
_SETTINGS = "SET lock_timeout = '10s'; SET idle_in_transaction_session_timeout = '60s'"

_FEED_TABLES = """
ALTER TABLE statemachine_journal ADD COLUMN cursor BIGINT;
CREATE INDEX statemachine_feed ON statemachine_journal (cursor) WHERE cursor IS NOT NULL;
CREATE INDEX statemachine_unnumbered ON statemachine_journal (position)
    WHERE cursor IS NULL AND snapshot IS NOT NULL
"""
# Positions are given out before commit, so a reader that followed them would skip a late commit.
# Rows get their cursors once they are visible, from one reader at a time.
_NUMBER = f"""
BEGIN;
SELECT pg_advisory_xact_lock({_FEED_LOCK});
WITH fresh AS (
    SELECT position, row_number() OVER (ORDER BY position) + (SELECT numbered FROM statemachine_store) AS cursor
    FROM statemachine_journal WHERE cursor IS NULL AND snapshot IS NOT NULL
), done AS (
    UPDATE statemachine_journal AS journal SET cursor = fresh.cursor
    FROM fresh WHERE journal.position = fresh.position
)
UPDATE statemachine_store SET numbered = (SELECT max(cursor) FROM fresh) WHERE EXISTS (SELECT 1 FROM fresh);
COMMIT
"""  # noqa: E501

Connection = psycopg.Connection[tuple[Any, ...]]


class PostgresStore(SqlStore):
    _feed_column = "cursor"

    def __init__(self, url: str, *, create: bool) -> None:
        try:
            self._settings: dict[str, Any] = {"connect_timeout": 10} | conninfo_to_dict(url)
        except psycopg.Error:
            # The driver's message would repeat the URL, password and all.
            raise StoreError("the store's URL is not a valid postgresql:// URL") from None
        super().__init__(
            f"postgresql://{self._settings.get('host', '')}/{self._settings.get('dbname', '')}"
        )
        self._connections: dict[str, Connection] = {}
        self._reading = Lock()
        self._closed = False
        try:
            self._prepare(create=create)
        except BaseException:
            self.close()
            raise

    def _prepare(self, *, create: bool) -> None:
        exists = (
            "SELECT 1 FROM pg_tables"
            " WHERE schemaname = current_schema() AND tablename = 'statemachine_store'"
        )
        if not self._query(exists):
            if not create:
                raise StoreError(f"{self.name}: it holds no statemachine store")
            self._first("writer", f"BEGIN; SELECT pg_advisory_xact_lock({_EDIT_LOCK})")
            if not self._run(exists):
                self._run(
                    TABLES.format(
                        serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
                        past="agent, position",
                    )
                )
                self._run(_FEED_TABLES)
            self._run("COMMIT")
        self._check_format(self._query("SELECT format FROM statemachine_store")[0][0])

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[str | None]:
        self._verified.clear()
        lock = f"pg_advisory_xact_lock{'' if exclusive else '_shared'}({_EDIT_LOCK})"
        try:
            begin = (
                f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {lock}; SELECT ({VERSION}), {_NOW}"
            )
            version, self.time = self._first("writer", begin)[0]
            yield version
        except BaseException:
            with suppress(KeyError, psycopg.Error):
                self._connections["writer"].execute("ROLLBACK")
            raise
        try:
            self._connections["writer"].execute("COMMIT")
        except psycopg.Error as error:
            outcome = "the commit may or may not have happened; send again with the same id"
            raise self._failure(error, outcome) from error

    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        # One statement locks old and new agents in one order, so batches cannot deadlock.
        rows = self._run(
            "INSERT INTO statemachine_agents (id) SELECT unnest(?::text[])"
            " ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING id, state",
            (sorted(agents),),
        )
        return self._states(rows)

    def lock_due(self, now: int, most: int) -> dict[str, AgentState]:
        return self._due(self._run(f"{DUE} FOR UPDATE SKIP LOCKED", (now, most)))

    def feed(self, after: int, most: int) -> list[tuple[int, Snapshot]]:
        self._query(_NUMBER)
        return super().feed(after, most)

    def cursor(self) -> int:
        self._query(_NUMBER)
        return super().cursor()

    def close(self) -> None:
        self._closed = True
        for connection in self._connections.values():
            connection.close()

    def _connect(self) -> Connection:
        if self._closed:
            raise StoreError(f"{self.name}: the store is closed")
        connection = psycopg.connect(autocommit=True, **self._settings)
        connection.execute(_SETTINGS)
        return connection

    def _first(self, role: str, query: str, args: Row = ()) -> list[Row]:
        """Runs a query that is safe to repeat, reconnecting if the database dropped us."""
        try:
            if connection := self._connections.get(role):
                try:
                    return _rows(connection, query, args)
                except psycopg.Error:
                    if not connection.closed:
                        connection.execute("ROLLBACK")
                        raise
            self._connections[role] = self._connect()
            return _rows(self._connections[role], query, args)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _run(self, query: str, args: Row = ()) -> list[Row]:
        try:
            return _rows(self._connections["writer"], query, args)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _run_many(self, query: str, rows: list[Row]) -> None:
        if len(rows) < 2:
            for row in rows:
                self._run(query, row)
            return
        try:
            self._connections["writer"].cursor().executemany(query.replace("?", "%s"), rows)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _query(self, query: str, args: Row = ()) -> list[Row]:
        with self._reading:
            return self._first("reader", query, args)

    def _stream(self, query: str, args: Row) -> Iterator[Row]:
        try:
            with self._connect() as connection:
                yield from connection.cursor().stream(query.replace("?", "%s"), args)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: psycopg.Error, outcome: str = "nothing was changed") -> StoreError:
        cause = str(error).strip().partition("\n")[0]
        return StoreError(f"{self.name}: {cause}; {outcome}")


def _rows(connection: Connection, query: str, args: Row) -> list[Row]:
    """The rows of the last statement in `query`."""
    cursor = connection.execute(query.replace("?", "%s"), args or None)
    while cursor.nextset():
        pass
    return list(cursor.fetchall()) if cursor.description else []
