"""Beside the engines that keep state on disk: every commit synced, in wall time, taking turns."""

import asyncio
import itertools
import json
import sqlite3
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from statemachine import AsyncEngine, Engine, load
from tests.benchmarks.drivers import rate_together
from tests.benchmarks.figures import print_ratio, spread
from tests.runtime.stores.database import Postgres, find_postgres
from tests.support import machine

AGENTS, ROUNDS = [f"agent{number}" for number in range(50)], 7
WORKER = Path(__file__).parent / "engines" / "durable_worker.py"
CYCLE = machine("""
    events: {go: {}}
    states:
      s0: {transitions: [{on: go, to: s1}]}
      s1: {transitions: [{on: go, to: s2}]}
      s2: {transitions: [{on: go, to: s3}]}
      s3: {transitions: [{on: go, to: s0}]}
""")
CHAIN = machine("""
    events: {begin: {count: int}}
    vars: {left: int}
    outputs: {finished: {}}
    tasks: {nothing: {timeout: 1m}}
    states:
      idle: {transitions: [{on: begin, to: working, do: [left = event.count]}]}
      working:
        invoke: {id: job, task: nothing}
        transitions:
          - {on: done.invoke.job, when: left > 1, to: working, do: [left -= 1]}
          - {on: done.invoke.job, to: idle, do: [{emit: finished}]}
""")


def timed(events, work):
    started = time.perf_counter()
    work()
    return events / (time.perf_counter() - started)


def started(store):
    engine = Engine(CYCLE, store=store)
    engine.send_all({"agent": agent} for agent in AGENTS)
    return engine


def bare(store, events=2_000):
    def work():
        for number in range(events):
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("UPDATE agents SET state = ? WHERE id = ?", (number, number % 50))
            connection.execute("INSERT INTO steps VALUES (?, ?)", (number % 50, "go"))
            connection.execute("COMMIT")

    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE agents (id PRIMARY KEY, state); CREATE TABLE steps (agent, event)"
        )
        connection.executemany("INSERT INTO agents VALUES (?, 0)", zip(range(50)))
        return timed(events, work)


def one_sender(store, events=2_000):
    with started(store) as engine:
        return timed(events, lambda: [engine.send(AGENTS[n % 50], "go") for n in range(events)])


def threads(store, events=5_000):
    def send(agent):
        for _ in range(events // len(AGENTS)):
            engine.send(agent, "go")

    with started(store) as engine, ThreadPoolExecutor(len(AGENTS)) as pool:
        return timed(events, lambda: list(pool.map(send, AGENTS)))


def coroutines(store, events=5_000):
    async def send(shared, agent):
        for _ in range(events // len(AGENTS)):
            await shared.send(agent, "go")

    async def everyone(shared):
        await asyncio.gather(*(send(shared, agent) for agent in AGENTS))

    with started(store) as engine:
        return timed(events, lambda: asyncio.run(everyone(AsyncEngine(engine))))


def tasks(store, events=1_600):
    """Eight agents each invoke one task after another."""
    finished = threading.Semaphore(0)

    def work():
        begin = {"event": "begin", "data": {"count": events // 8}}
        engine.send_all(begin | {"agent": agent} for agent in AGENTS[:8])
        for _ in range(8):
            finished.acquire()

    with Engine(CHAIN, store=store) as engine:
        engine.subscribe(on_output=lambda output: finished.release())
        engine.handle("nothing", lambda task: None)
        return timed(events, work)


def councils(store, prefix, events, ready):
    """Each event starts three children."""
    data = {"question": "?", "roles": ["a", "b", "c"]}
    with Engine(load("council"), store=store) as engine:
        engine.send(prefix, "council.convened", data)
        ready.wait()
        began = time.monotonic()
        for number in range(events):
            engine.send(f"{prefix}{number}", "council.convened", data)
        return began, time.monotonic()


def ask(worker, peer, events, store):
    job = {"peer": peer, "store": str(store), "events": events}
    print(json.dumps(job), file=worker.stdin, flush=True)
    return next(float(line.split()[1]) for line in worker.stdout if line.startswith("rate "))


def take_turns(cases, stores, rounds=ROUNDS):
    rates = {name: [] for name in cases}
    for _, (name, measure) in itertools.product(range(rounds), cases.items()):
        rates[name].append(measure(next(stores)))
    return rates


def main():
    command = ["build/durable/bin/python", WORKER]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
    ):
        files = (Path(folder, f"{number}.db") for number in itertools.count())
        peers = {name: partial(ask, peer, name, 1_000) for name in ("harel", "burr", "langgraph")}
        ours = {"one sender": one_sender, "50 threads": threads, "50 coroutines": coroutines}
        others = {"bare sqlite3": bare, "burr in WAL": partial(ask, peer, "burr in WAL", 1_000)}
        rates = take_turns(others | peers | ours, files)
        print("Events a second")
        for name, measured in rates.items():
            print(f"  {name:<34} {spread(measured)}")
        print("The best peer's rate and ours, and the ratio in each round")
        best = [*map(max, *(rates[name] for name in peers))]
        for name in ("bare sqlite3", *ours):
            print_ratio(name, best, rates[name])
        print("The same for Burr in WAL mode")
        for name in ours:
            print_ratio(name, rates["burr in WAL"], rates[name])
        print("DBOS's steps and our tasks, a second")
        empty = {"DBOS": partial(ask, peer, "dbos", 400), "ours": tasks}
        print_ratio("SQLite", *take_turns(empty, files, 5).values())
        if find_postgres():
            with Postgres(fsync=True) as server:
                databases = iter(server.new_database, None)
                print_ratio("PostgreSQL", *take_turns(empty, databases, 5).values())
                print("Councils convened a second on PostgreSQL, by one worker and by two")
                workers = {
                    count: partial(rate_together, councils, count, events=600, machine="council")
                    for count in (1, 2)
                }
                print_ratio("three children each", *take_turns(workers, databases, 5).values())
