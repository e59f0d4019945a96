from contextlib import closing

import pytest

from statemachine.integrations.notices import receiver
from statemachine.runtime import consumers
from tests.integrations.notices.receiving import Receiving
from tests.server.conftest import clock, engine, serve  # noqa: F401


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(consumers, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(receiver, "_POLL_SECONDS", 0.005)


@pytest.fixture
def hook():
    with closing(Receiving()) as receiving:
        yield receiving


@pytest.fixture
def chat():
    with closing(Receiving()) as receiving:
        yield receiving
