"""Where agents are kept: in memory, in SQLite or in PostgreSQL.

Start at `base.py`, the interface for agents. `step_log.py` is their history, which only a SQL
database keeps. `formats.py` has the tables.
"""

from os import PathLike, fspath
from typing import TYPE_CHECKING

from statemachine.errors import StoreError

if TYPE_CHECKING:
    from statemachine.runtime.stores.sql import SqlStore

Location = str | PathLike[str]


def open_store(
    location: Location, *, create: bool = True, fsync: bool = True, adopt: bool = False
) -> "SqlStore":
    """Opens a store without changing one that exists, whatever its format."""
    where = fspath(location)
    scheme, is_url, _ = where.partition("://")
    if not is_url:
        from statemachine.runtime.stores.sqlite import SqliteStore

        return SqliteStore(where, create=create, fsync=fsync, adopt=adopt)
    if scheme not in ("postgres", "postgresql"):
        raise StoreError(
            f"unknown kind of store '{scheme}://'; give a file's path or postgresql://…"
        )
    try:
        from statemachine.runtime.stores.postgres import PostgresStore
    except ImportError:
        raise StoreError(
            "PostgreSQL needs an extra: pip install '.[postgres]' in the project's folder"
        ) from None
    return PostgresStore(where, create=create)
