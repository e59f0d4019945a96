"""`copy`: one moment of a live store, whole or not at all."""

import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from statemachine import Engine, ManualClock, PrunedError, StoreError, load, read_store
from statemachine.runtime.stores import copying
from statemachine.runtime.stores.copying import copy_store
from tests.runtime.bell import BELL, PATIENCE
from tests.runtime.stores.test_formats import THEN, as_it_was, copy_of, query
from tests.support import START, Agent, machine, source

SHOP = """
    params: {patience: 1h}
    vars: {rung: int}
    events: {rung: {}, ordered: {}, noted: {}}
    outputs: {late: {}}
    tasks: {pay: {returns: str}}
    transitions: [{on: rung, do: [rung += 1]}]
    states:
      open: {transitions: [{on: ordered, to: paying}]}
      paying:
        invoke: [{id: payment, task: pay}, {id: bell, machine: bell.yaml, start: wind}]
        transitions: [{on: done.invoke.payment, to: shipping, note: "{event.result}"}]
      shipping: {transitions: [{after: patience, to: open, do: [{emit: late}]}]}
"""


NUMBERS = count()


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def new_place(request, tmp_path):
    """A file or a schema. So each test also shows that one database can hold many stores."""

    def make(kind):
        name = f"store{next(NUMBERS)}"
        if kind == "sqlite":
            return str(tmp_path / f"{name}.db")
        query(url := request.getfixturevalue("database"), f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    return make


@pytest.fixture(params=["sqlite", "postgres"])
def durable(request, new_place):
    return new_place(request.param)


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, new_place):
    return new_place(request.param)


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "bell.yaml").write_text(source(BELL).replace("machine: m", "machine: bell"))
    (tmp_path / "shop.yaml").write_text(source(SHOP))
    return load(tmp_path / "shop.yaml")


def as_read(store):
    """All that a reader can learn."""
    with read_store(store) as reader:
        try:
            lost = reader.steps(1, 1)
        except PrunedError as error:
            lost = str(error)
        agents = {it.agent: (it, reader.variables(it.agent)) for it in reader.snapshots()}
        marks = reader.cursor(), reader.consumers(), reader.checkpoints(), lost
        return reader.definition.version, agents, reader.steps(), marks


def contents(store):
    listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if "://" in store:
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    tables = [name for (name,) in query(store, listing)]
    assert tables
    return {name: set(query(store, f"SELECT * FROM {name}")) for name in tables}


def wait_until(is_done):
    end = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < end
        time.sleep(0.005)


def carry_on(store, clock_at):
    """What the store does next, and what its consumer hears of it."""
    clock, heard = ManualClock(clock_at), []
    definition = as_it_was(store)
    with Engine(definition, params=definition.settings, clock=clock, store=store) as engine:
        assert engine.send("ann", "rung", id="kept").duplicate
        assert not engine.send("ann", "rung", id="pruned").duplicate
        engine.handle("pay", lambda task: f"attempt {task.attempt}")
        wait_until(lambda: engine.snapshot("bob").state == "shipping")
        clock.advance("3h")
        assert engine.consume("mail", heard.append).wait(PATIENCE)
    return heard, as_read(store)


def test_a_copy_carries_on_as_its_source_would_there_and_back(shop, new_place):
    clock, first = ManualClock(START), new_place("sqlite")
    started, finish = threading.Event(), threading.Event()
    with Engine(shop, params={"patience": "2h"}, clock=clock, store=first) as engine:
        engine.send("ann", "rung", id="pruned")
        engine.send("cy", "noted")
        clock.advance("1d")
        engine.send("ann", "rung", id="kept")
        engine.prune(clock.now)
        engine.consume("mail", print, after=engine.cursor()).stop()
        engine.handle("pay", lambda task: started.set() or finish.wait(PATIENCE))
        engine.send("bob", "ordered")
        assert started.wait(PATIENCE)
        engine.send_all([], checkpoint=("spool", None, "7"))
        engine.send("gone", "noted", id="unread")
        engine.remove("gone")
        copies = [new_place(kind) for kind in ("postgres", "sqlite", "sqlite", "postgres")]
        for origin, copy in zip([first, copies[0], first, copies[0]], copies, strict=True):
            copy_store(origin, copy)
            assert as_read(copy) == as_read(first)
            assert query(copy, "SELECT * FROM statemachine_leases") == []
        # No table or column is lost on the way through PostgreSQL.
        assert contents(copies[1]) == contents(copies[2])
        # The source's worker is still alive, and holds the task there.
        futures = [carry_on(copy, clock.now) for copy in copies]
        # The source as a crash would leave it.
        with closing(sqlite3.connect(first)) as connection:
            connection.execute("VACUUM INTO ?", (crashed := new_place("sqlite"),))
        finish.set()
    expected = carry_on(crashed, clock.now)
    assert futures == [expected] * 4
    heard = [(step.agent, step.event, *(it.output for it in step.outputs)) for step in expected[0]]
    assert {("bob/bell", "wind"), ("gone", "noted"), ("bob", None, "late")} <= set(heard)
    assert (expected[0][-1].at - clock.now).total_seconds() == 2 * 3600


def test_a_copy_is_one_moment_of_a_store_that_is_written_meanwhile(
    shop, durable, target, monkeypatch
):
    monkeypatch.setattr(copying, "_PAGES_AT_ONCE", 4)
    with Engine(shop, clock=ManualClock(START), store=durable, fsync=False) as engine:
        for number in range(10):
            engine.send(f"a{number}", "rung")
        before, numbers = as_read(durable), count()

        def write(done, total):
            engine.send(f"a{next(numbers) % 20}", "rung")
            engine.send_all([], checkpoint=(f"c{next(numbers)}", None, "x"))

        copy_store(durable, target, write)
        assert engine.cursor() > before[-1][0] + 2
    assert as_read(target) == before


def test_steps_that_postgres_has_yet_to_number_get_the_same_cursors(new_place, target):
    bell = Agent(BELL, store=(url := new_place("postgres")))
    bell.send("wind")
    bell.engine.close()
    query(url, "UPDATE statemachine_steps SET cursor = NULL WHERE position > 1")
    query(url, "UPDATE statemachine_store SET numbered = 1")
    before = contents(url)
    copy_store(url, target)
    assert contents(url) == before
    assert as_read(target) == as_read(url)


def test_a_cursor_is_not_given_out_twice_after_everything_was_pruned(durable, target):
    bell = Agent(BELL, store=durable)
    bell.send("wind")
    bell.engine.prune("2100-01-01")
    last = bell.engine.cursor()
    bell.engine.close()
    copy_store(durable, target)
    with Engine(machine(BELL), clock=bell.clock, store=target) as engine:
        engine.start("b")
        assert [step.cursor for step in engine.steps(last)] == [last + 1]


@pytest.mark.parametrize("name", ["1.db", "1.sql", "2.db", "2.sql"])
def test_an_older_format_is_copied_as_it_would_be_upgraded(name, target, request, tmp_path):
    old = copy_of(f"store-format-{name}", request, tmp_path)
    if name.startswith("1"):
        # This format has no mark of pruning, so the copy must work one out.
        query(old, "DELETE FROM statemachine_journal WHERE position < 3")
    before = contents(old)
    copied = copy_store(old, target)
    assert contents(old) == before
    # A backup of a file stays fit for the release that wrote it.
    assert copied.is_upgraded == ("://" in old + target)
    found = []
    for store in (old, target):
        with Engine(as_it_was(store), clock=ManualClock(THEN), store=store) as engine:
            engine.snapshots()
            journal = sorted((step.at, step.agent, step.event or "") for step in engine.journal())
            found.append((as_read(store), journal, engine.prune("2100-01-01")))
    assert found[0] == found[1]


KILLED = """
import os, signal, sys
from statemachine.runtime.stores import copying

copying._PAGES_AT_ONCE = 2
copying.copy_store(*sys.argv[1:], lambda done, total: done > 2 and os.kill(os.getpid(), 9))
"""


def interrupt(done, total):
    if done > 2:
        raise KeyboardInterrupt


def test_an_interrupted_or_killed_copy_leaves_no_store_and_can_be_run_again(
    durable, target, tmp_path
):
    bell = Agent(BELL, store=durable)
    for _ in range(5):
        bell.send("say", text="hello")
    bell.engine.close()
    files = set(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt):
        copy_store(durable, target, interrupt)
    assert set(tmp_path.iterdir()) == files
    killed = subprocess.run([sys.executable, "-c", KILLED, durable, target])
    assert killed.returncode == -signal.SIGKILL
    for left in [target, *tmp_path.glob("*.partial")]:
        with pytest.raises(StoreError, match=r"no such store|no statemachine store|not a|is empty"):
            read_store(left)
    copy_store(durable, target)
    assert as_read(target) == as_read(durable)
    assert not list(tmp_path.glob("*partial*"))
    if "://" not in target:
        assert Path(target).stat().st_mode & 0o777 == 0o600


def test_a_target_that_is_not_empty_is_left_alone(durable, target, cli):
    for store in (durable, target):
        Agent(BELL, name=store[-1], store=store).engine.close()
    before = contents(target)
    for origin in (durable, target):
        ran = cli("copy", origin, target)
        assert (ran.status, "it is not empty" in ran.err) == (1, True)
    assert contents(target) == before


def test_a_place_that_cannot_take_a_copy_is_named(tmp_path, cli):
    Agent(BELL, store=(store := tmp_path / "a.db")).engine.close()
    (tmp_path / "restored.db-wal").write_bytes(b"of a store that crashed")
    for target, message in {
        tmp_path / "restored.db": "restored.db-wal belongs to an earlier store",
        tmp_path / "typo" / "b.db": "its folder does not exist",
        tmp_path: "needs the name of a new file",
        ":memory:": "needs the name of a new file",
        "mysql://x/y": "unknown kind of store",
        "host=db password=hunter2": "give PostgreSQL as a URL",
    }.items():
        assert message in cli("copy", store, target).err
    assert "no such store" in cli("copy", tmp_path / "typo.db", tmp_path / "b.db").err
    assert {item.name for item in tmp_path.iterdir()} == {"a.db", "restored.db-wal"}


def test_a_file_that_was_taken_without_its_wal_is_no_source(tmp_path, cli):
    with Agent(BELL, store=tmp_path / "a.db").engine:
        subprocess.run(["cp", tmp_path / "a.db", tmp_path / "b.db"], check=True)
    assert "the store is empty" in cli("copy", tmp_path / "b.db", tmp_path / "c.db").err
    assert not (tmp_path / "c.db").exists()


def test_a_damaged_row_is_kept_in_a_file_and_named_for_postgres(new_place):
    Agent(BELL, name="ann", store=(store := new_place("sqlite"))).engine.close()
    query(store, "UPDATE statemachine_agents SET state = CAST(x'ff' AS TEXT)")
    assert copy_store(store, new_place("sqlite")).agents == 1
    with pytest.raises(StoreError, match="a row of 'ann' is damaged; nothing was copied"):
        copy_store(store, new_place("postgres"))


def test_the_command_says_what_it_copied_and_shows_no_password(new_place, cli):
    Agent(BELL, store=(store := new_place("sqlite"))).engine.close()
    ran = cli("copy", store, new_place("postgres").replace("postgres@", "postgres:hunter2@"))
    assert ran.out.startswith("Copied 1 agent and 1 step to postgresql://")
    assert "hunter2" not in ran.out + ran.err
