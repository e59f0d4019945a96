"""`report` on ten times the steps: its time should grow in step, and its memory hardly at all."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from statemachine import Engine, ManualClock, load

AGENTS, SEED, SIZES = 100, 10_000, (100_000, 1_000_000)
# One more round of the seed's steps, later by so many milliseconds and snapshots.
REPEAT = """
INSERT INTO statemachine_steps (at, agent, seq, event, data, snapshot, outputs)
SELECT at + :later, agent, seq + :more, event, data,
    json_set(snapshot, '$[3][0]', at + :later), outputs
FROM statemachine_steps WHERE position <= :seed ORDER BY position
"""


def seed(store):
    """Every step changes the state, and every other one starts a wait: the report's worst case."""
    clock = ManualClock(0)
    with Engine(load("office"), clock=clock, store=store, fsync=False) as engine:
        for number in range(SEED - AGENTS):
            event = "blocker.cleared" if number // AGENTS % 2 else "blocker.raised"
            engine.send(f"agent{number % AGENTS}", event, {"blocker": "b"})
            clock.advance(0.001 * (1 + number % 7))
        assert engine.cursor() == SEED


def grow(store, steps):
    with closing(sqlite3.connect(store)) as connection, connection:
        [(length,)] = connection.execute("SELECT count(*) FROM statemachine_steps")
        for lap in range(length // SEED, steps // SEED):
            connection.execute(REPEAT, {"later": lap * 60_000, "more": lap * SEED, "seed": SEED})


def measure(*args):
    """CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", "statemachine", *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"statemachine {args[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    figures = []
    with TemporaryDirectory() as folder:
        seed(store := Path(folder, "office.db"))
        for steps in SIZES:
            grow(store, steps)
            seconds, megabytes = measure("report", "--store", store, "--json")
            print(f"  {steps:>9,} steps: {seconds:5.1f} s of CPU, {megabytes:.0f} MB", flush=True)
            figures.append((seconds, megabytes))
    time, memory = (large / small for small, large in zip(*figures, strict=True))
    print(f"  Ten times the steps take {time:.1f} times as long, and {memory:.2f} times the memory")
