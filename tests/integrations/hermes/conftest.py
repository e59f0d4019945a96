import os

import pytest

from statemachine import load
from tests.integrations.hermes.boards import FakeBoard, Watcher


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test may find the developer's own boards or store."""
    for name in [name for name in os.environ if name.startswith("HERMES_")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("STATEMACHINE_DELEGATION", raising=False)
    monkeypatch.delenv("STATEMACHINE_ROLES", raising=False)
    monkeypatch.delenv("STATEMACHINE_STORE", raising=False)
    monkeypatch.delenv("STATEMACHINE_HOOK_LOG", raising=False)
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture(scope="session")
def delegation():
    return load("delegation")


@pytest.fixture
def board(home):
    return FakeBoard(home / "kanban.db")


@pytest.fixture
def tasks(board, delegation):
    return Watcher(board, delegation)


@pytest.fixture
def desks(board, office):
    return Watcher(board, office)
