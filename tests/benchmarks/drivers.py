"""Each store beside its bare driver, which is handed the rows that the engine worked out."""

import itertools
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import Manager
from pathlib import Path
from unittest.mock import patch

import psycopg

from statemachine import Engine, ManualClock, load
from statemachine.runtime.stores.formats import STEP_COLUMNS, STEP_WIDTH
from statemachine.runtime.stores.sql import UPSERT
from statemachine.runtime.stores.sqlite import _SqliteWriter
from tests.benchmarks.figures import print_ratio
from tests.benchmarks.stores import AGENTS, store_rate
from tests.benchmarks.traffic import rounds, send_singly
from tests.runtime.stores.database import Postgres, find_postgres

ROUNDS = 9
INSERT = f"INSERT INTO statemachine_steps ({STEP_COLUMNS}) VALUES ({', '.join('?' * STEP_WIDTH)})"


def commits_of(store, events, batch=None):
    """The agents' and the steps' rows of each commit, those of timers included."""
    write = _SqliteWriter._write
    with patch.object(_SqliteWriter, "_write", autospec=True, side_effect=write) as spy:
        store_rate(store, events, batch=batch)
    return [
        (agents, [[None if value == "" else value for value in step] for step in steps])
        for (_, agents, steps), _ in spy.call_args_list
        if steps or agents
    ]


def emptied(store, machine="office"):
    """With the engine's own tables and indexes."""
    Engine(load(machine), store=store).close()
    return store


def bare_sqlite_rate(store, events, commits):
    with closing(sqlite3.connect(emptied(store), isolation_level=None)) as connection:
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 2000")
        upsert = f"INSERT INTO statemachine_agents VALUES (?, ?, ?, ?) {UPSERT}"
        # The commits that start the agents are not timed, here or in the engine.
        for some in (commits[:AGENTS], commits[AGENTS:]):
            started = time.process_time()
            for agents, steps in some:
                connection.execute("BEGIN IMMEDIATE")
                connection.executemany(upsert, agents)
                connection.executemany(INSERT, steps)
                connection.execute("COMMIT")
        return events / (time.process_time() - started)


def bare_postgres_worker(store, prefix, events, ready, rows):
    with psycopg.connect(store, autocommit=True) as connection:
        for (agent, *rest), _ in rows[:AGENTS]:
            query = "INSERT INTO statemachine_agents VALUES (%s, %s, %s, %s)"
            connection.execute(query, (prefix + agent, *rest))
        ready.wait()
        started, insert = time.monotonic(), INSERT.replace("?", "%s")
        for (name, deadline, state, _), (at, _, *step) in rows[AGENTS : AGENTS + events]:
            agent = prefix + name
            with connection.transaction():
                query = "SELECT state FROM statemachine_agents WHERE id = %s FOR UPDATE"
                connection.execute(query, (agent,)).fetchone()
                query = "UPDATE statemachine_agents SET deadline = %s, state = %s WHERE id = %s"
                connection.execute(query, (deadline, state, agent))
                connection.execute(insert, (at, agent, *step))
        return started, time.monotonic()


def engine_worker(store, prefix, events, ready):
    """Its clock stands still, so that it fires no other worker's timers."""
    traffic = itertools.chain.from_iterable(rounds(AGENTS))
    own = [(prefix + agent, *rest) for agent, *rest in itertools.islice(traffic, AGENTS + events)]
    with Engine(load("office"), clock=ManualClock(), store=store) as engine:
        send_singly(engine, own[:AGENTS])
        ready.wait()
        started = time.monotonic()
        send_singly(engine, own[AGENTS:])
        return started, time.monotonic()


def rate_together(worker, count, store, events, machine="office"):
    """Processes that share a store, each with agents of its own."""
    emptied(store, machine)
    with Manager() as manager, ProcessPoolExecutor(count) as pool:
        ready = manager.Barrier(count, timeout=120)
        jobs = [pool.submit(worker, store, f"{n}-", events // count, ready) for n in range(count)]
        starts, ends = zip(*(job.result() for job in jobs), strict=True)
    return events / (max(ends) - min(starts))


def compare(name, stores, ours, bare):
    pairs = [(ours(next(stores)), bare(next(stores))) for _ in range(ROUNDS)]
    print_ratio(name, *zip(*pairs, strict=True))


def main():
    print(
        "Events a second in the engine and in the bare driver, and the engine's time as a multiple"
    )
    with tempfile.TemporaryDirectory() as folder:
        files = (Path(folder, f"{number}.db") for number in itertools.count())
        print("In CPU time")
        for name, events, batch in [("singly", 3_000, None), ("batches of 100", 6_000, 100)]:
            commits = commits_of(next(files), events, batch)
            ours = partial(store_rate, events=events, batch=batch, timer=time.process_time)
            bare = partial(bare_sqlite_rate, events=events, commits=commits)
            compare(f"SQLite, {name}", files, ours, bare)
        print("In wall time")
        for count in (1, 2, 4):
            rates = [rate_together(engine_worker, count, next(files), 4_000) for _ in range(3)]
            print(f"  {f'SQLite, workers: {count}':<34} {statistics.median(rates):>10,.0f}")
        commits = commits_of(next(files), 400)
    rows = [(agents[0], steps[-1]) for agents, steps in commits if steps and steps[-1][3]]
    if find_postgres():
        with Postgres(fsync=True) as server:
            for count in (1, 2, 4):
                ours, bare = (
                    partial(rate_together, worker, count, events=400)
                    for worker in (engine_worker, partial(bare_postgres_worker, rows=rows))
                )
                databases = iter(server.new_database, None)
                compare(f"PostgreSQL, workers: {count}", databases, ours, bare)
