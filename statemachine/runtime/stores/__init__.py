"""Where agents are kept: in memory, in SQLite or in PostgreSQL.

Start at `base.py`, the interface for agents. `step_log.py` is their history, which only a SQL
database keeps. `formats.py` has the tables, and `copying.py` copies a whole store.
"""

import re
from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from statemachine.errors import StoreError

if TYPE_CHECKING:
    from statemachine.runtime.stores.sql import SqlStore, Table

Location = str | PathLike[str]
_KEYWORDS = re.compile(r"\s*(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")


def is_url(location: str) -> bool:
    """Raises for libpq's other form, which would make a file with the password in its name."""
    if _KEYWORDS.match(location) and not Path(location).exists():
        raise StoreError("give PostgreSQL as a URL, such as postgresql://user@host/database")
    return "://" in location


def open_store(
    location: Location, *, create: bool = True, fsync: bool = True, adopt: bool = False
) -> "SqlStore":
    """Opens a store without changing one that exists, whatever its format."""
    if not isinstance(location, str | PathLike):
        raise StoreError(f"a store is a file's path or a URL, not {type(location).__name__}")
    where = fspath(location)
    if not is_url(where):
        from statemachine.runtime.stores.sqlite import SqliteStore

        return SqliteStore(where, create=create, fsync=fsync, adopt=adopt)
    return open_url(where, create=create)


def open_url(url: str, *, create: bool, contents: "Iterable[Table]" = ()) -> "SqlStore":
    if (scheme := url.partition("://")[0]) not in ("postgres", "postgresql"):
        raise StoreError(
            f"unknown kind of store '{scheme}://'; give a file's path or postgresql://…"
        )
    try:
        from statemachine.runtime.stores.postgres import PostgresStore
    except ImportError:
        raise StoreError(
            "PostgreSQL needs an extra: pip install '.[postgres]' in the project's folder"
        ) from None
    return PostgresStore(url, create=create, contents=contents)
