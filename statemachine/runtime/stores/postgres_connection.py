"""A connection to PostgreSQL that gives up on a silent server, and suits a pooler."""

import time
from collections.abc import Generator
from typing import Any, Self

import psycopg
from psycopg.errors import ConnectionTimeout, LockNotAvailable
from psycopg.rows import tuple_row

from statemachine.errors import StoreError
from statemachine.runtime.locks import StoreTimeoutError
from statemachine.runtime.stores.base import Row

# Longer than the server's wait for a lock, whose error says more.
ANSWER_SECONDS = 15.0


class Connection(psycopg.Connection[tuple[Any, ...]]):
    # Lifts the time limit, for work that grows with the store.
    is_patient = False

    @classmethod
    def open(cls, settings: dict[str, Any]) -> Self:
        connection = cls.connect(autocommit=True, **settings)
        # A pooler may run each transaction in another session, without our prepared statements.
        if rows_of(connection, "SELECT pg_backend_pid()") != [(connection.info.backend_pid,)]:
            connection.prepare_threshold = None
        return connection

    def wait(self, gen: Generator[Any, Any, Any], *args: Any, **kwargs: Any) -> Any:
        return super().wait(gen if self.is_patient else self._limited(gen), *args, **kwargs)

    def _limited(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes an exchange ten times a second, with no readiness if nothing came."""
        heard = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() - heard > ANSWER_SECONDS:
                    self.close()
                    raise ConnectionTimeout(f"the server gave no answer for {ANSWER_SECONDS:g} s")
                awaited = exchange.send(ready)
        except StopIteration as end:
            return end.value


def rows_of(connection: psycopg.Connection[Any], query: str, args: Row = ()) -> list[Row]:
    """The rows of the last statement in `query`, whatever factories the connection has."""
    cursor = psycopg.Cursor(connection, row_factory=tuple_row)
    # Several statements cannot be prepared, which a host's connection may be set to do at once.
    cursor.execute(query.replace("?", "%s"), args or None, prepare=None if args else False)
    while cursor.nextset():
        pass
    return list(cursor.fetchall()) if cursor.rownumber is not None else []


def failure(store: str, error: psycopg.Error, outcome: str = "nothing was changed") -> StoreError:
    is_timeout = isinstance(error, ConnectionTimeout | LockNotAvailable)
    cause = str(error).strip().partition("\n")[0]
    return (StoreTimeoutError if is_timeout else StoreError)(f"{store}: {cause}; {outcome}")
