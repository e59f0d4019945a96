import pytest

from tests.runtime.stores.database import Postgres, find_postgres
from tests.support import unavailable


@pytest.fixture(scope="session")
def postgres():
    if not find_postgres():
        unavailable("PostgreSQL's server programs are not installed")
    with Postgres() as server:
        yield server


def location(kind, request, tmp_path):
    if kind == "postgres":
        return request.getfixturevalue("postgres").new_database()
    if kind == "none":
        return None
    return ":memory:" if kind == "memory" else str(tmp_path / "agents.db")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    return location(request.param, request, tmp_path)


@pytest.fixture(params=["none", "memory", "sqlite", "postgres"])
def any_store(request, tmp_path):
    """No store is among them, since only that takes the engine's shortcut."""
    return location(request.param, request, tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def durable(request, tmp_path):
    return location(request.param, request, tmp_path)
