"""This tree beside the last release: the same work, taking turns, in two processes."""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.benchmarks.figures import spread
from tests.runtime.stores.database import Postgres, find_postgres

ROUNDS = 15
RELEASED = Path("build/released").absolute()
WORKER = Path(__file__).parent / "engines" / "release_worker.py"


def start(tree):
    command = [sys.executable, WORKER, tree]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def compare(workers, name, stores=None, **job):
    rates = {worker: [] for worker in workers}
    for number in range(ROUNDS):
        for worker in workers[:: -1 if number % 2 else 1]:
            print(
                json.dumps(job | {"store": stores and next(stores)}), file=worker.stdin, flush=True
            )
            rates[worker].append(float(worker.stdout.readline()))
    before, now = rates.values()
    ratios = spread((new / old for old, new in zip(before, now, strict=True)), ".2f")
    medians = (f"{statistics.median(rates):>10,.0f}" for rates in (before, now))
    print(f"  {name:<34}", *medians, "", ratios, flush=True)


def main():
    print("Events a second in the release and now, and the ratio of each pair of rounds")
    with ExitStack() as stack:
        workers = [stack.enter_context(start(tree)) for tree in (RELEASED, Path.cwd())]
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        files = (f"{folder}/{number}.db" for number in itertools.count())
        for chart in ("nested", "parallel"):
            compare(workers, f"the {chart} chart", chart=chart, events=80_000)
        on_disk = {"SQLite": (files, 4_000, 10_000)}
        if find_postgres():
            databases = iter(stack.enter_context(Postgres(fsync=True)).new_database, None)
            on_disk["PostgreSQL"] = (databases, 500, 3_000)
        # The first isolates the engine. The second adds what the office machine has learnt since.
        for title, machine in [
            ("The release's office.yaml in both", str(RELEASED / "definitions" / "office.yaml")),
            ("Each one's own office.yaml", "office"),
        ]:
            print(title)
            office = partial(compare, workers, machine=machine)
            office("in memory", events=20_000)
            for name, (stores, singly, batched) in on_disk.items():
                office(f"{name}, singly", stores, events=singly)
                office(f"{name}, batches of 100", stores, events=batched, batch=100)
