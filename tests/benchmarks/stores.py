"""The office machine on SQLite and PostgreSQL, in wall time, since waiting on the disk counts."""

import itertools
import tempfile
import time
from pathlib import Path

from statemachine import Engine, ManualClock, load
from tests.benchmarks.figures import spread
from tests.benchmarks.traffic import rate, send_together
from tests.runtime.stores.database import Postgres, find_postgres

AGENTS, REPEATS = 100, 9


def store_rate(store, events, *, batch=None, machine="office", timer=time.perf_counter, **options):
    """A batch holds the same number of events for each agent."""
    clock = ManualClock()
    with Engine(load(machine), clock=clock, store=store, **options) as engine:
        batches = {"send": send_together, "at_once": batch // AGENTS} if batch else {}
        return rate(engine, clock, AGENTS, events, timer=timer, **batches)


def report(stores, cases):
    """The cases take turns, so that a slow minute falls on them all."""
    rates = {name: [] for name in cases}
    for _ in range(REPEATS):
        for name, options in cases.items():
            rates[name].append(store_rate(next(stores), **options))
    for name, measured in rates.items():
        print(f"{name}: {spread(measured)} events/s")


def opening_time(path):
    with Engine(load("office"), store=path) as engine:
        for first in range(0, 100_000, 1000):
            agents = (f"agent-{number}" for number in range(first, first + 1000))
            engine.send_all({"agent": agent, "event": "provider.degraded"} for agent in agents)
    started = time.perf_counter()
    with Engine(load("office"), store=path) as engine:
        engine.send("agent-50000", "run.started", {"run": "r1"})
        print(
            f"load, open 100,000 agents and send one event: {time.perf_counter() - started:.2f} s"
        )


def main():
    on_sqlite = {
        "SQLite, singly": {"events": 3_000},
        "SQLite, batches of 100": {"events": 30_000, "batch": 100},
        "SQLite, batches of 1,000": {"events": 30_000, "batch": 1000},
        "SQLite without fsync, singly": {"events": 10_000, "fsync": False},
    }
    on_postgres = {
        "PostgreSQL, one worker, singly": {"events": 500},
        "PostgreSQL, one worker, batches of 100": {"events": 5_000, "batch": 100},
    }
    with tempfile.TemporaryDirectory() as folder:
        files = (Path(folder, f"{number}.db") for number in itertools.count())
        report(files, on_sqlite)
        opening_time(next(files))
    if find_postgres():
        with Postgres(fsync=True) as server:
            report(iter(server.new_database, None), on_postgres)
