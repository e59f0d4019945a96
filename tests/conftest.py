import gc
import io
import json
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from statemachine import load
from statemachine.cli.app import main
from tests.support import rounds

# A worker's heap grows large, and at the usual threshold it would be searched over and over.
gc.set_threshold(100_000, 20, 100)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=rounds(30, 100)
)
settings.load_profile("seeded")


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def snapshots(self):
        return [line for line in self.json if "output" not in line]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process."""
    monkeypatch.setenv("STATEMACHINE_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "300")

    def run(*args, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        return Ran(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def office():
    return load("office")
