"""Where agents are kept: in memory, in SQLite or in PostgreSQL."""

from os import PathLike, fspath

from statemachine.errors import StoreError
from statemachine.runtime.stores.base import Store
from statemachine.runtime.stores.memory import MemoryStore

Location = str | PathLike[str]


def open_store(location: Location | None, *, create: bool = True, fsync: bool = False) -> Store:
    """None keeps agents alone in memory; ":memory:" keeps their journal there too."""
    where = None if location is None else fspath(location)
    if where is None or where == ":memory:":
        return MemoryStore(keeps_journal=where is not None)
    scheme, is_url, _ = where.partition("://")
    if not is_url:
        from statemachine.runtime.stores.sqlite import SqliteStore

        return SqliteStore(where, create=create, fsync=fsync)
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
