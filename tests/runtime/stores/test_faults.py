"""A store that cannot be used gives a clear error, and nothing changes."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from statemachine import Engine, StoreError
from statemachine.runtime.stores import open_store
from tests.runtime.stores.test_contract import LAMP
from tests.runtime.stores.test_formats import query
from tests.support import ROOT, Agent, machine


def newer(store):
    Agent(LAMP, store=store).engine.close()
    query(store, "UPDATE statemachine_store SET format = format + 1")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("Dear diary\n" * 100), "not a statemachine store"),
        (lambda path: path.write_text("x"), "not a statemachine store"),
        (lambda path: query(path, "CREATE TABLE tasks (id)"), "not a statemachine store"),
        (newer, "from a newer release"),
    ],
)
def test_a_file_that_is_not_ours_to_use_is_refused_untouched(tmp_path, make, message):
    make(path := tmp_path / "file")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        Engine(machine(LAMP), store=path)
    assert [(item, item.read_bytes()) for item in tmp_path.iterdir()] == [(path, before)]


def test_a_newer_database_is_refused(postgres):
    newer(url := postgres.new_database())
    with pytest.raises(StoreError, match="from a newer release"):
        Engine(machine(LAMP), store=url)


def test_a_running_worker_stops_writing_once_a_newer_one_has_upgraded(durable):
    lamp = Agent(LAMP, store=durable)
    with lamp.engine as engine:
        query(durable, "UPDATE statemachine_store SET format = format + 1")
        with pytest.raises(StoreError, match="from a newer release"):
            engine.start("b")
    assert query(durable, "SELECT id FROM statemachine_agents") == [("a",)]


def test_a_locked_file_leaves_the_agent_as_it_was_and_readable(tmp_path, monkeypatch):
    monkeypatch.setattr("statemachine.runtime.stores.sqlite.LOCK_WAIT_SECONDS", 0.05)
    lamp = Agent(LAMP, store=tmp_path / "a.db")
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="held it locked for too long; nothing was changed"):
            lamp.send("press")
        assert (lamp.now.state, len(lamp.snapshots)) == ("dark", 1)
    assert lamp.send("press").snapshots[0].seq == 2


FILLING = """
import resource, signal, sys
from statemachine import StoreError
from tests.runtime.stores.test_contract import LAMP
from tests.support import Agent

lamp, sent = Agent(LAMP, store=sys.argv[1]), 0
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
try:
    while True:
        lamp.send("press")
        sent += 1
except StoreError as error:
    print(error, lamp.vars["presses"] - sent)
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
lamp.send("press")
print(lamp.vars["presses"] - sent)
"""


def test_a_full_disk_leaves_the_agent_as_it_was_and_work_resumes(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", FILLING, tmp_path / "a.db"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.endswith("full; nothing was changed 0\n1\n")


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("no/such/folder/a.db", "check that its folder exists"),
        ("redis://127.0.0.1", "unknown kind of store"),
        ("postgresql://me:hunter2@[bad/db", "not a valid"),
    ],
)
def test_a_bad_location_is_named_without_its_password(location, message):
    with pytest.raises(StoreError, match=message) as caught:
        open_store(location)
    assert "hunter2" not in str(caught.value)


def test_a_damaged_agent_is_named_and_stops_no_other(tmp_path):
    lamp = Agent(LAMP, store=tmp_path / "a.db")
    for agent in "ab":
        lamp.engine.send(agent, "press")
    query(tmp_path / "a.db", "UPDATE statemachine_agents SET state = '[1' WHERE id = 'a'")
    with pytest.raises(StoreError, match="the agent 'a' is damaged"):
        lamp.send("press")
    lamp.wait(60)
    assert (lamp.snapshots[-1].agent, lamp.snapshots[-1].state) == ("b", "dark")
    lamp.engine.remove("a")
    assert [snapshot.agent for snapshot in lamp.engine.snapshots()] == ["b"]
