"""A program that used the engine ends without a word on stderr, whatever it left open."""

import subprocess
import sys

import pytest

PROGRAM = """
from statemachine import Engine, ManualClock, load

engine = Engine(load("office"), {arguments})
engine.subscribe(lambda snapshot: None)
engine.send("alice", "run.started", dict(run="r1")).explain()
print(engine.snapshot("alice").state)
{ending}
"""


@pytest.mark.parametrize("ending", ["", "engine.close()"])
@pytest.mark.parametrize("arguments", ["", "store='office.db', clock=ManualClock()"])
def test_exit_is_silent(arguments, ending, tmp_path):
    program = PROGRAM.format(arguments=arguments, ending=ending)
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "working\n", "")
