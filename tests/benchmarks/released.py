"""This tree beside the last release: the same work, taking turns, in two processes."""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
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
        old_file = str(RELEASED / "definitions" / "office.yaml")
        compare(workers, "the release's office.yaml in both", machine=old_file, events=20_000)
        compare(workers, "each one's own office.yaml", events=20_000)
        compare(workers, "SQLite, singly", files, events=4_000)
        compare(workers, "SQLite, batches of 100", files, events=10_000, batch=100)
        if find_postgres():
            databases = iter(stack.enter_context(Postgres(fsync=True)).new_database, None)
            compare(workers, "PostgreSQL, singly", databases, events=500)
            compare(workers, "PostgreSQL, batches of 100", databases, events=3_000, batch=100)
