"""Answers each job with a rate, for the engines that keep state on disk. It runs in their venv.

Each runs a four-state cycle on a new SQLite file, with every commit synced. Burr is the only one
that does not choose WAL mode itself, so it runs both ways.
"""

import json
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypedDict

AGENTS = 50
MOVES = [(f"s{number}", f"s{(number + 1) % 4}") for number in range(4)]


def synced(connection, in_wal=True):
    if in_wal:
        connection.execute("PRAGMA journal_mode = WAL")
    assert connection.execute("PRAGMA synchronous").fetchone()[0] == 2
    return connection


def harel(path):
    from harel import DurableRunner, Event, definition_from_dsl
    from harel.engine.store.sqlite import SqliteStore

    states = "\n".join(f"state {name} {{}}" for name, _ in MOVES)
    moves = "\n".join(f"from {source} to {target} on Go" for source, target in MOVES)
    text = f"event Go {{}}\nmachine cycle {{\ninitial s0\n{states}\n{moves}\n}}"
    definition, store = definition_from_dsl(text, "cycle"), SqliteStore(path)
    synced(store._conn)
    runner = DurableRunner(store, {definition.id: definition})
    ids = [runner.create(definition.id).id for _ in range(AGENTS)]
    return lambda agent: runner.process(ids[agent], Event(kind="Go")).active_path


def burr(path, in_wal=False):
    from burr.core import ApplicationBuilder, action
    from burr.core.persistence import SQLitePersister

    @action(reads=[], writes=[])
    def stay(state):
        return state

    persister = SQLitePersister(path)
    synced(persister.connection, in_wal)
    persister.initialize()
    agents = [
        ApplicationBuilder()
        .with_actions(**{name: stay for name, _ in MOVES})
        .with_transitions(*MOVES)
        .with_entrypoint("s0")
        .with_state_persister(persister)
        .with_identifiers(app_id=str(number), partition_key="office")
        .build()
        for number in range(AGENTS)
    ]
    return lambda agent: agents[agent].step()[0].name


def langgraph(path):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import StateGraph

    class State(TypedDict):
        name: str

    graph = StateGraph(State)
    for name, _ in MOVES:
        graph.add_node(name, lambda state, name=name: {"name": name})
    for source, target in MOVES:
        graph.add_edge(source, target)
    graph.set_entry_point("s0")
    saver = SqliteSaver(synced(sqlite3.connect(path, check_same_thread=False)))
    compiled = graph.compile(checkpointer=saver, interrupt_after="*")
    threads = [{"configurable": {"thread_id": str(number)}} for number in range(AGENTS)]
    for thread in threads:
        compiled.invoke({"name": ""}, thread)
    return lambda agent: compiled.invoke(None, threads[agent], durability="sync")["name"]


def dbos(store, count):
    """Steps that do nothing, a second: one workflow at a time, or eight, whichever is quicker."""
    from dbos import DBOS

    DBOS.destroy(destroy_registry=True)
    if "://" not in store:
        synced(sqlite3.connect(store)).close()
    url = store if "://" in store else f"sqlite:///{store}"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})

    @DBOS.step()
    def nothing():
        return None

    @DBOS.workflow()
    def steps(number):
        for _ in range(number):
            nothing()

    DBOS.launch()
    steps(5)
    rates = []
    for workflows in (1, 8):
        started = time.perf_counter()
        with ThreadPoolExecutor(workflows) as pool:
            list(pool.map(steps, [count // workflows] * workflows))
        rates.append(count / (time.perf_counter() - started))
    DBOS.destroy(destroy_registry=True)
    return max(rates)


def rate(peer, store, events):
    if peer == "dbos":
        return dbos(store, events)
    tuned = partial(burr, in_wal=True)
    send = {"harel": harel, "burr": burr, "langgraph": langgraph, "burr in WAL": tuned}[peer](store)
    assert send(0) != send(0)
    started = time.perf_counter()
    for number in range(events):
        send(number % AGENTS)
    return events / (time.perf_counter() - started)


for line in sys.stdin:
    print("rate", rate(**json.loads(line)), flush=True)
