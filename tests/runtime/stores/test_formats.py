"""Every released format opens whole: upgraded, upgraded under a kill, or only read."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from statemachine import Engine, ManualClock, PrunedError, RefusedError, StoreError, read_store
from tests.runtime.bell import BELL, PATIENCE
from tests.runtime.stores.test_restarts import as_postgres
from tests.support import FIXTURES, ROOT, Agent, machine

AGENTS = "SELECT id, deadline, state FROM statemachine_agents ORDER BY id"
THEN = "2026-03-02T09:05:00Z"


def copy_of(name, request, folder):
    if name.endswith(".db"):
        return str(shutil.copy(FIXTURES / name, folder))
    return as_postgres(FIXTURES / name, request.getfixturevalue("postgres"))


@pytest.fixture(params=["db", "sql"])
def old(request, tmp_path):
    return copy_of(f"store-format-1.{request.param}", request, tmp_path)


def query(store, text):
    connect = psycopg.connect if "://" in str(store) else sqlite3.connect
    with closing(connect(store)) as connection:
        found = connection.execute(text)
        rows = found.fetchall() if found.description else None
        connection.commit()
        return rows


def as_it_was(store):
    with read_store(store) as reader:
        return reader.definition


def old_feed(store):
    column = "cursor" if "://" in store else "position"
    rows = f"SELECT {column}, agent, seq FROM statemachine_journal WHERE snapshot IS NOT NULL"
    return query(store, f"{rows} ORDER BY 1")


def feed_of(engine, after=0):
    return [(cursor, item.agent, item.seq) for cursor, item in engine.feed(after)]


def test_an_upgrade_keeps_every_cursor_event_and_deadline(old):
    feed, agents = old_feed(old), query(old, AGENTS)
    events = query(old, "SELECT event FROM statemachine_journal ORDER BY at, position")
    with Engine(as_it_was(old), clock=ManualClock(THEN), store=old) as engine:
        assert query(old, "SELECT format FROM statemachine_store") == [(3,)]
        assert query(old, AGENTS) == agents
        assert [(step.event,) for step in engine.journal()] == events
        assert (feed_of(engine), feed_of(engine, feed[2][0])) == (feed, feed[3:])
        heard = []
        consumer = engine.consume("mail", heard.append, after=feed[-1][0])
        engine.start("carol")
        assert consumer.wait(PATIENCE)
        assert [step.agent for step in heard] == ["carol"]


def test_a_cursor_that_format_1_had_pruned_is_told(old):
    query(old, "DELETE FROM statemachine_journal WHERE position < 6")
    engine = Engine(as_it_was(old), clock=ManualClock(THEN), store=old)
    with engine, pytest.raises(PrunedError):
        engine.feed(1)


DYING = """
import os, signal, sys
from statemachine import Engine, read_store
from statemachine.runtime.leases import Leases

# The last thing that an opening does in its transaction.
Leases.announce = lambda *args: os.kill(os.getpid(), signal.SIGKILL)
Engine(read_store(sys.argv[1]).definition, store=sys.argv[1])
"""


def contents(store):
    """Every table with its rows."""
    listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if "://" in store:
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    tables = [name for (name,) in query(store, listing)]
    return {name: sorted(map(repr, query(store, f"SELECT * FROM {name}"))) for name in tables}


@pytest.fixture(params=["1.db", "1.sql", "2.db", "2.sql"])
def released(request, tmp_path):
    return copy_of(f"store-format-{request.param}", request, tmp_path)


def test_a_kill_during_the_upgrade_leaves_the_store_as_it_was(released):
    before = contents(released)
    assert subprocess.run([sys.executable, "-c", DYING, released]).returncode == -signal.SIGKILL
    assert contents(released) == before
    with read_store(released) as reader:
        feed = feed_of(reader)
    with Engine(as_it_was(released), clock=ManualClock(THEN), store=released) as engine:
        assert feed_of(engine) == feed != []


def test_an_open_that_is_refused_upgrades_nothing(released):
    before, name = contents(released), as_it_was(released).name
    other = machine(f"machine: {name}\nreasons: [r]\nreason: r\nstates: {{elsewhere: {{}}}}")
    with pytest.raises(StoreError, match="do not fit"):
        Engine(other, clock=ManualClock(THEN), store=released)
    assert contents(released) == before


def test_a_worker_of_the_older_release_can_no_longer_begin_a_transaction(released):
    Engine(as_it_was(released), clock=ManualClock(THEN), store=released).close()
    with pytest.raises((sqlite3.Error, psycopg.Error), match="definition"):
        query(released, "SELECT definition FROM statemachine_store")


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o640, 0o640)])
def test_an_upgrade_makes_the_file_private_unless_its_mode_was_chosen(tmp_path, before, after):
    path = Path(shutil.copy(FIXTURES / "store-format-2.db", tmp_path))
    path.chmod(before)
    with Engine(machine(BELL), clock=ManualClock(THEN), store=path):
        assert {item.stat().st_mode & 0o777 for item in tmp_path.iterdir()} == {after}


def test_reading_commands_leave_format_1_to_the_workers_that_still_use_it(old, cli):
    assert len(cli("status", "--json", "--store", old).json) == 2
    assert len(cli("history", "alice", "--json", "--outputs", "--store", old).json) == 4
    assert len(cli("journal", "--store", old).json) == 8
    assert query(old, "SELECT format FROM statemachine_store") == [(1,)]
    assert cli("prune", "--agent", "bob", "--store", old).out == "Removed bob\n"


READING = """
import contextlib, io, os, sys
from statemachine import Engine, StoreError, load
from statemachine.cli.app import main

office = load("office")
# A rehearsal on another store imports everything, since the user below may not read the checkout.
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    main(["status", "--store", sys.argv[2]])
# Permissions do not bind root.
os.geteuid() or os.seteuid(65534) or os.setresuid(65534, 65534, 65534)
with Engine(office, store=sys.argv[1]) as engine:
    print(len(engine.feed()), len(engine.history("alice")), engine.snapshot("bob").state)
    try:
        engine.start("carol")
    except StoreError as error:
        print(error)
main(["status", "--store", sys.argv[1]])
"""


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize(("of_file", "of_folder"), [(0o444, 0o777), (0o666, 0o555)])
def test_a_read_only_file_is_read_and_left_as_it_is(upgraded, of_file, of_folder, tmp_path):
    other = shutil.copy(FIXTURES / "store-format-1.db", tmp_path)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(FIXTURES / "store-format-1.db", folder))
        if upgraded:
            Engine(as_it_was(path), clock=ManualClock(), store=path).close()
        before = path.read_bytes()
        path.chmod(of_file)
        os.chmod(folder, of_folder)  # noqa: PTH101
        done = subprocess.run(
            [sys.executable, "-c", READING, path, other], cwd=ROOT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        counts, refusal, *status = done.stdout.splitlines()
        assert (counts, len(status)) == ("6 4 error", 2)
        assert refusal.endswith("it is read-only; nothing was changed")
        assert [(item, item.read_bytes()) for item in path.parent.iterdir()] == [(path, before)]


def read_only(url):
    return f"{url}?options=-cdefault_transaction_read_only%3Don"


def test_a_read_only_database_of_format_1_gives_the_feed_that_no_reader_had_numbered(
    office, postgres
):
    url = as_postgres(FIXTURES / "store-format-1.sql", postgres)
    feed = old_feed(url)
    query(url, "UPDATE statemachine_journal SET cursor = NULL WHERE cursor > 2")
    query(url, "UPDATE statemachine_store SET numbered = 2")
    with Engine(office, store=read_only(url)) as engine:
        assert (feed_of(engine), engine.cursor(), len(engine.history("alice"))) == (feed, 6, 4)
        with pytest.raises(StoreError, match="read-only"):
            engine.start("carol")


def test_a_read_only_database_follows_a_writer_that_reads_nothing(postgres):
    bell = Agent(BELL, store=(url := postgres.new_database()))
    with Engine(machine(BELL), store=read_only(url)) as reader:
        bell.send("wind")
        bell.engine.close()
        assert [snapshot for _, snapshot in reader.feed()] == bell.snapshots


@pytest.mark.parametrize("kind", ["db", "sql"])
def test_a_store_of_format_2_opens_whole(kind, request, tmp_path):
    store, heard = copy_of(f"store-format-2.{kind}", request, tmp_path), []
    with Engine(machine(BELL), clock=(clock := ManualClock(THEN)), store=store) as engine:
        assert engine.send("a", "wind", id="second").duplicate
        with pytest.raises(PrunedError):
            engine.steps(1)
        consumer = engine.consume("mail", heard.append)
        clock.advance(0)
        assert consumer.wait(PATIENCE)
    rung = [(item.agent, item.data) for step in heard for item in step.outputs]
    assert rung == [("a", {"count": 1}), ("gone", {"count": 1}), ("a", {"count": 2})]


@pytest.mark.parametrize("kind", ["db", "sql"])
def test_a_store_of_format_3_opens_whole(kind, request, tmp_path):
    store = copy_of(f"store-format-3.{kind}", request, tmp_path)
    definition, clock = as_it_was(store), ManualClock(THEN)
    with Engine(definition, clock=clock, store=store) as engine:
        steps = engine.steps()
        assert [step.refused["note"] for step in steps if step.refused] == ["Too much"]
        assert [step.agent for step in steps if step.removed] == ["gone"]
        assert engine.send("a", "noise", id="first").ignored
        assert engine.checkpoints() == {"queue": "17"}
        with pytest.raises(RefusedError, match="Too much"):
            engine.send("b", "propose", {"amount": 101})
        paid = threading.Event()
        engine.subscribe(lambda snapshot: snapshot.state == "paid" and paid.set())
        engine.handle("pay", lambda task: f"paid {task.args['amount']}")
        assert paid.wait(PATIENCE)
        assert engine.variables("a")["receipt"] == "paid 70"
        clock.advance_to("2026-03-02T16:00:00Z")
        assert engine.snapshot("a").state == "open"
