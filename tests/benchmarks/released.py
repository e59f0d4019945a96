"""This tree beside the last release: the same work, taking turns, in two processes."""

import compileall
import itertools
import json
import resource
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.benchmarks.figures import print_ratio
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
    print_ratio(name, *rates.values())


def check_time(tree):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "statemachine", "check", "office"]
    subprocess.run(command, cwd=tree, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_checks():
    print("Seconds of CPU time in the release and now, and the ratio of each pair of rounds")
    trees = (RELEASED, Path.cwd())
    for tree in trees:
        # As an installed package is.
        compileall.compile_dir(tree / "statemachine", quiet=1)
    pairs = [[*map(check_time, trees)] for _ in range(ROUNDS)]
    print_ratio("check office", *zip(*pairs, strict=True), form=".2f")


def main():
    compare_checks()
    print("Events a second in the release and now, and the ratio of each pair of rounds")
    with ExitStack() as stack:
        workers = [stack.enter_context(start(tree)) for tree in (RELEASED, Path.cwd())]
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        files = (f"{folder}/{number}.db" for number in itertools.count())
        for chart in ("nested", "parallel"):
            compare(workers, f"the {chart} chart", chart=chart, events=80_000)
        for surface in ("text", "voice"):
            compare(
                workers, f"{surface} turns, 2,000 contexts", turn=f"{surface}_turn", events=16_000
            )
        on_disk = {"SQLite, synced": (files, 2_000, 10_000)}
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
