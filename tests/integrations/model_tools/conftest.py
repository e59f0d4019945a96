from pathlib import Path

import pytest

from statemachine import Engine, ManualClock, load
from tests.support import START


@pytest.fixture(scope="session")
def refund_file():
    return Path(__file__).with_name("refund.yaml")


@pytest.fixture(scope="session")
def refund(refund_file):
    return load(refund_file)


@pytest.fixture
def clock():
    return ManualClock(START)


@pytest.fixture
def engine(refund, clock):
    with Engine(refund, clock=clock, store=":memory:") as engine:
        yield engine
