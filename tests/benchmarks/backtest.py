"""The back-test, which replays a store twice, against one plain replay of its journal by `run`."""

import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from statemachine import Engine, ManualClock, load
from tests.benchmarks.figures import print_ratio

AGENTS, EVENTS, ROUNDS = 200, 50_000, 3
FIELDS = {
    "run.started": "run", "run.progressed": "run", "run.finished": "run",
    "approval.requested": "approval", "approval.resolved": "approval",
}  # fmt: skip


def fill(store):
    pick, clock = random.Random(0), ManualClock("2026-03-02T09:00:00Z")
    with Engine(load("office"), clock=clock, store=store, fsync=False) as engine:
        for number in range(EVENTS):
            event = pick.choice(list(FIELDS))
            data = {FIELDS[event]: f"x{number // 2_000}"}
            engine.send(f"agent{pick.randrange(AGENTS)}", event, data)
            clock.advance(1)


def cpu_seconds(*args, output=os.devnull):
    command = [sys.executable, "-m", "statemachine", *map(str, args)]
    with (
        Path(output).open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL) as child,
    ):
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"statemachine {args[0]} failed")
    return usage.ru_utime + usage.ru_stime


def main():
    with TemporaryDirectory() as folder:
        store, journal, edit = (Path(folder, name) for name in ("s.db", "s.jsonl", "edit.yaml"))
        fill(store)
        edit.write_text("extends: office\nparams: {blocked_after: 3m}\n")
        cpu_seconds("journal", "--store", store, output=journal)
        plain, both = [], []
        for _ in range(ROUNDS):
            plain.append(cpu_seconds("run", edit, journal, "--json"))
            both.append(cpu_seconds("diff", "office", edit, "--store", store, "--since", "7d"))
    print(
        f"CPU seconds for {EVENTS:,} events and {AGENTS} agents: `run`, the back-test, their ratio"
    )
    print_ratio("office", plain, both, ".1f")
