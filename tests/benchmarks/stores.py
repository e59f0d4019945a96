"""The office machine on SQLite and PostgreSQL, in wall time, since waiting on the disk counts."""

import statistics
import tempfile
import time
from pathlib import Path

from statemachine import Engine, ManualClock, load
from tests.benchmarks.traffic import rate
from tests.stores.database import Postgres, find_postgres

BATCH = 100


def store_rate(store, events, *, batch=None, **options):
    clock = ManualClock()
    with Engine(load("office"), clock=clock, store=store, **options) as engine:

        def send_batches(events):
            for first in range(0, len(events), batch):
                chunk = events[first : first + batch]
                engine.send_all(
                    {"agent": agent, "event": event, "data": data} for agent, event, data in chunk
                )

        return rate(
            engine,
            clock,
            100,
            events,
            send=send_batches if batch else None,
            timer=time.perf_counter,
        )


def report(name, stores, events, **options):
    median = statistics.median(store_rate(next(stores), events, **options) for _ in range(3))
    print(f"{name}: {median:,.0f} events/s")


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
    with tempfile.TemporaryDirectory() as folder:
        files = (Path(folder, f"{number}.db") for number in range(100))
        report("SQLite, singly", files, 20_000)
        report(f"SQLite, batches of {BATCH}", files, 50_000, batch=BATCH)
        report("SQLite with fsync, singly", files, 2_000, fsync=True)
        opening_time(next(files))
    if find_postgres():
        with Postgres(fsync=True) as server:
            databases = iter(server.new_database, None)
            report("PostgreSQL, one worker, singly", databases, 2_000)
            report(f"PostgreSQL, one worker, batches of {BATCH}", databases, 20_000, batch=BATCH)
