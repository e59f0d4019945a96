"""A store in PostgreSQL, shared by many workers through the database's own locks."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from msgspec.json import encode as to_json
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import ConnectionTimeout, LockNotAvailable

from statemachine.errors import StoreError
from statemachine.kernel.state import AgentState
from statemachine.runtime.locks import StoreTimeoutError
from statemachine.runtime.stores.base import Claim
from statemachine.runtime.stores.formats import FORMAT_1, STEP_COLUMNS, TO_FORMAT_2, Row
from statemachine.runtime.stores.postgres_connection import Connection
from statemachine.runtime.stores.sql import UPSERT, VERSION, SqlStore

# Advisory locks, per schema: one that an edit takes alone, and one for changing old steps.
_EDIT_LOCK = "1097290573, hashtext(current_schema())"
_LOCK_STEPS = "SELECT pg_advisory_xact_lock(1097290574, hashtext(current_schema()))"
# Messages would lock agents in no one order, so the workers of a machine that has them take turns.
_TAKE_TURN = "SELECT pg_advisory_xact_lock(1097290576, hashtext(current_schema()))"
_NOW = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
# A worker that froze holding an agent is cut off, and no worker waits on it for ever.
# Nothing is set for a session, which a pooler would not keep.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s';"
    " SET LOCAL idle_in_transaction_session_timeout = '60s'"
)
# A claim is an open transaction that holds no row. The server ends it if our machine goes silent.
_BEGIN_CLAIM = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0;"
    " SET LOCAL tcp_keepalives_idle = 15; SET LOCAL tcp_keepalives_interval = 5;"
    " SET LOCAL tcp_keepalives_count = 3"
)
_TRY_CLAIM = "SELECT pg_try_advisory_xact_lock(hashtextextended(current_schema() || ?, 1097290575))"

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
_NUMBER_SOME = f"{_BEGIN}; {_LOCK_STEPS}; {_NUMBER.format(most=5_000)}; COMMIT"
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
# Format 1 without an upgrade, with the cursors that its own reader would give the snapshots.
_AS_NUMBERED = """WITH statemachine_steps AS (
    SELECT at, agent, seq, event, data, id, snapshot, NULL AS outputs, NULL AS removed,
        coalesce(cursor, numbered + count(*) FILTER (WHERE cursor IS NULL) OVER (ORDER BY position))
        AS cursor
    FROM statemachine_journal, statemachine_store WHERE snapshot IS NOT NULL) """
_TEXTS = ", ".join(f"nullif(step->>{index}, '')" for index in range(3, 8))
_WRITE = f"""
WITH agents AS (
    INSERT INTO statemachine_agents SELECT agent->>0, (agent->>1)::bigint, agent->>2
    FROM jsonb_array_elements(?::jsonb) AS agent {UPSERT})
INSERT INTO statemachine_steps ({STEP_COLUMNS})
SELECT (step->>0)::bigint, step->>1, (step->>2)::bigint, {_TEXTS}
FROM jsonb_array_elements(?::jsonb) WITH ORDINALITY AS given (step, place) ORDER BY place
"""
_EXISTS = (
    "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'statemachine_store'"
)
_IS_READ_ONLY = (
    "SELECT current_setting('transaction_read_only') = 'on'"
    " OR NOT has_table_privilege('statemachine_store', 'UPDATE')"
)


class PostgresStore(SqlStore):
    _cursor, _skip_locked = "cursor", "FOR UPDATE SKIP LOCKED"

    def __init__(self, url: str, *, create: bool) -> None:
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
        self._claims: set[Connection] = set()
        self._has_written = False
        try:
            self._prepare(create=create)
        except BaseException:
            self.close()
            raise

    def _prepare(self, *, create: bool) -> None:
        if not self._query(_EXISTS):
            if not create:
                raise StoreError(f"{self.name}: it holds no statemachine store")
            if (found := self._query("SHOW server_encoding")[0][0]) != "UTF8":
                raise StoreError(f"{self.name}: its encoding is {found}, and a store needs UTF8")
            with self._alone():
                if not self._run(_EXISTS):
                    self._run(_FORMAT_1)
        self._read_format()
        self.is_read_only = self._query(_IS_READ_ONLY)[0][0]
        if create and not self.is_read_only:
            self.upgrade()

    def upgrade(self) -> None:
        if self._is_old():
            with self._alone():
                if self._run("SELECT format FROM statemachine_store") == [(1,)]:
                    self._run(_TO_FORMAT_2)
            self._read_format()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._begun(f"SELECT pg_advisory_xact_lock({_EDIT_LOCK}); {_LOCK_STEPS}"):
            writer = self._connections["writer"]
            writer.is_patient = True
            try:
                yield
            finally:
                writer.is_patient = False

    @contextmanager
    def _begun(self, first: str) -> Iterator[list[Row]]:
        self._check_writable()
        try:
            yield self._first("writer", f"{_BEGIN}; {first}")
        except BaseException:
            with suppress(KeyError, psycopg.Error):
                self._connections["writer"].rollback()
            raise
        try:
            self._connections["writer"].commit()
        except psycopg.Error as error:
            outcome = "the commit may or may not have happened; send again with the same id"
            raise self._failure(error, outcome) from error

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[str | None]:
        lock = f"pg_advisory_xact_lock{'' if exclusive else '_shared'}({_EDIT_LOCK})"
        with self._begun(f"SELECT {lock}; SELECT ({VERSION}), {_NOW}") as rows:
            version, self.time = rows[0]
            yield version

    def take_turn(self) -> None:
        self.time = self._run(f"{_TAKE_TURN}; SELECT {_NOW}")[0][0]

    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        # One statement locks old and new agents in one order, so batches cannot deadlock.
        rows = self._run(
            "INSERT INTO statemachine_agents (id) SELECT jsonb_array_elements_text(?::jsonb)"
            " ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING id, state",
            (to_json(sorted(agents)).decode(),),
        )
        return self._states(rows)

    def _write(self, agents: list[Row], steps: list[Row]) -> None:
        self._has_written = True
        self._run(_WRITE, (to_json(agents).decode(), to_json(steps).decode()))

    def _delete_steps(self, where: str, args: Row, returning: str = "") -> list[Row]:
        self._run(_LOCK_STEPS)
        return super()._delete_steps(where, args, returning)

    def _preface(self, *, numbered: bool) -> str:
        if self._is_old():
            return _AS_NUMBERED if numbered else super()._preface(numbered=False)
        if numbered and not self.is_read_only:
            first, last = self._query(_UNNUMBERED)[0]
            while first is not None and first <= last:
                first = self._query(f"{_NUMBER_SOME}; {_UNNUMBERED}")[0][0]
        return ""

    def cursor(self) -> int:
        preface = self._preface(numbered=True)
        last = "greatest(numbered, (SELECT max(cursor) FROM statemachine_steps))"
        return int(self._query(f"{preface}SELECT {last} FROM statemachine_store")[0][0])

    def tidy(self) -> None:
        """Numbers new steps, which a reader with no right to write cannot do for itself."""
        if self._query(_UNNUMBERED)[0][0] is not None:
            self._query(_NUMBER_SOME)

    def claim(self, name: str) -> Claim | None:
        try:
            self._claims.add(holder := self._connect())
            try:
                holder.rows(_BEGIN_CLAIM)
                if holder.rows(_TRY_CLAIM, (name,))[0][0] and _answers(holder):
                    return Claim(partial(_answers, holder), partial(self._release, holder))
                holder.rollback()
            except psycopg.Error:
                self._release(holder)
                raise
        except psycopg.Error as error:
            raise self._failure(error) from error
        self._release(holder)
        return None

    def _release(self, holder: Connection) -> None:
        self._claims.discard(holder)
        holder.close()

    def after_fork(self) -> None:
        # `close` would tell the server to end the parent's session.
        while self._claims:
            with suppress(psycopg.Error):
                os.close(self._claims.pop().fileno())

    def disconnect(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def close(self) -> None:
        if self._has_written and not any(item.closed for item in self._connections.values()):
            with suppress(StoreError):
                self._preface(numbered=True)
        super().close()

    def _connect(self) -> Connection:
        self._check_open()
        return Connection.open(self._settings)

    def _first(self, role: str, query: str, args: Row = ()) -> list[Row]:
        """Runs a query that is safe to repeat, reconnecting if the database dropped us."""
        try:
            if connection := self._connections.get(role):
                try:
                    return connection.rows(query, args)
                except ConnectionTimeout:
                    raise
                except psycopg.Error:
                    if not connection.closed:
                        connection.rollback()
                        raise
            self._connections[role] = self._connect()
            return self._connections[role].rows(query, args)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _run(self, query: str, args: Row = ()) -> list[Row]:
        try:
            return self._connections["writer"].rows(query, args)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _query(self, query: str, args: Row = ()) -> list[Row]:
        with self.reading:
            return self._first("reader", query, args)

    def _stream(self, query: str, args: Row) -> Iterator[Row]:
        try:
            with self._connect() as connection:
                connection.is_patient = True
                yield from connection.cursor().stream(query.replace("?", "%s"), args)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: psycopg.Error, outcome: str = "nothing was changed") -> StoreError:
        is_timeout = isinstance(error, ConnectionTimeout | LockNotAvailable)
        cause = str(error).strip().partition("\n")[0]
        return (StoreTimeoutError if is_timeout else StoreError)(f"{self.name}: {cause}; {outcome}")


def _answers(holder: Connection) -> bool:
    """A plain query also drops the last one's snapshot, which would hold back vacuuming."""
    with suppress(psycopg.Error):
        holder.execute("SELECT 1", prepare=False)
        return True
    return False
