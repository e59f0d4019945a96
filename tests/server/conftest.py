import pytest
from starlette.testclient import TestClient

from statemachine import Engine, ManualClock
from statemachine.server import create_app
from tests.server.served import Served
from tests.support import START


@pytest.fixture
def serve(tmp_path):
    """Starts real processes, which must all stop cleanly."""
    started = []

    def start(*args, **environment):
        started.append(Served(tmp_path, *args, **environment))
        return started[-1]

    yield start
    statuses = [served.stop() for served in started if served.process.poll() is None]
    assert not any(statuses)
    assert [served.log for served in started if "Traceback" in served.log] == []


@pytest.fixture
def clock():
    return ManualClock(START)


@pytest.fixture
def engine(office, clock):
    with Engine(office, clock=clock, store=":memory:") as engine:
        yield engine


@pytest.fixture
def client(engine):
    return TestClient(create_app(engine), base_url="http://127.0.0.1:8750")
