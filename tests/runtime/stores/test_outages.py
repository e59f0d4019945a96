"""Stores as they are really run: locked, silent, damaged, pooled, or set up in another way."""

import json
import select
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from statemachine import Engine, InputError, ManualClock, StoreError
from statemachine.runtime.locks import OutageLock, StoreTimeoutError
from tests.ports import reserved_port
from tests.runtime.bell import BELL, PATIENCE
from tests.runtime.stores.test_formats import query
from tests.server.served import eventually
from tests.support import Agent, machine, unavailable


def test_those_who_wait_behind_a_call_that_times_out_fail_with_it():
    lock, waiting = OutageLock(), threading.Semaphore(0)
    plain = lock.plain

    class Watched:
        release = plain.release

        def acquire(self, *args):
            return plain.acquire(*args) or waiting.release()

    def call():
        with lock:
            return "it had a turn of its own"

    lock.plain = Watched()
    with ThreadPoolExecutor(1) as pool:
        with suppress(StoreTimeoutError), lock:
            behind = pool.submit(call)
            assert waiting.acquire(timeout=PATIENCE)
            raise StoreTimeoutError("locked")
        assert str(behind.exception()) == "locked"
    assert call() == "it had a turn of its own"


def test_a_locked_file_is_such_a_time_out(tmp_path, monkeypatch):
    monkeypatch.setattr("statemachine.runtime.stores.sqlite.LOCK_WAIT_SECONDS", 0.01)
    bell = Agent(BELL, store=tmp_path / "a.db")
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreTimeoutError):
            bell.send("wind")


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.35"):
        Agent(BELL, store=tmp_path / "a.db")


@pytest.mark.parametrize(("options", "wanted"), [({}, [1, 2]), ({"fsync": False}, [0, 1])])
def test_commits_get_the_full_kind_of_sync_by_default(tmp_path, options, wanted):
    writer = Agent(BELL, store=tmp_path / "a.db", **options).engine._store._own_writer()
    assert [writer.run(f"PRAGMA {name}")[0][0] for name in ("fullfsync", "synchronous")] == wanted


@pytest.mark.parametrize("damage", ["'[1'", "'null'", """replace(state, '"still"', '7')"""])
def test_a_damaged_agent_is_named_and_the_rest_are_served(durable, damage, cli):
    bell = Agent(BELL, store=durable)
    bell.engine.start("b")
    query(durable, f"UPDATE statemachine_agents SET state = {damage} WHERE id = 'a'")
    with bell.engine:
        for _ in range(2):
            assert [snapshot.agent for snapshot in bell.engine.snapshots()] == ["b"]
        [said] = bell.errors
        assert "the agent 'a' is damaged" in str(said)
        bell.engine.swap(machine(BELL.replace("60s", "61s")))
    status = cli("status", "--store", durable)
    assert (status.status, status.out[0], "'a' is damaged" in status.err) == (1, "b", True)


def test_a_damaged_step_is_named_and_stops_no_reader(durable):
    bell = Agent(BELL, store=durable)
    with bell.engine:
        bell.send("wind")
        query(durable, "UPDATE statemachine_steps SET snapshot = '[1]' WHERE seq = 1")
        assert [bool(step.snapshot) for step in bell.engine.steps()] == [False, True]
        bell.wait(0)
        assert "a step of 'a' is damaged" in str(bell.errors[0])


def test_whatever_a_store_accepts_its_journal_replays(tmp_path, cli):
    text = "machine: m\nreasons: [r]\nreason: r\nevents: {put: {a: json}}\nstates: {open: {}}\n"
    (path := tmp_path / "m.yaml").write_text(text)
    box = Agent(text, store=tmp_path / "a.db")
    box.send("put", a=["🙂" * 100_000, "\u2028\x85", *[0] * 9_000])
    with pytest.raises(InputError, match="at most 996,000 bytes"):
        box.send("put", a=["🙂" * 100_000] * 3)
    journal = cli("journal", "--store", tmp_path / "a.db").out.encode()
    assert (cli("run", path, "-", stdin=journal).status, journal.count(b"\n")) == (0, 2)
    assert json.loads(journal.split(b"\n")[1])["data"] == box.engine.steps()[-1].data


@contextmanager
def relay_to(port):
    """A port on loopback that passes bytes on, for as long as its event is set."""
    passing, ended, pairs = threading.Event(), threading.Event(), {}

    def carry():
        while not ended.is_set():
            for ready in select.select([listener, *pairs], [], [], 0.05)[0]:
                if ready is listener:
                    near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                    pairs.update({near: far, far: near})
                elif ready in pairs and not (data := ready.recv(65536)):
                    for end in (pairs.pop(ready), ready):
                        pairs.pop(end, None), end.close()
                elif ready in pairs and passing.is_set():
                    pairs[ready].sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        passing.set()
        pool.submit(carry)
        try:
            yield listener.getsockname()[1], passing
        finally:
            ended.set()


def test_a_silent_server_gives_an_error_and_work_resumes(postgres, monkeypatch):
    # A renewal could meet the silence first, and leave a call to fail as it connects again.
    monkeypatch.setattr("statemachine.runtime.leases.RENEW_EVERY_SECONDS", 3600)
    with relay_to(postgres.port) as (port, passing):
        bell = Agent(BELL, store=postgres.new_database().replace(str(postgres.port), str(port)))
        with bell.engine, monkeypatch.context() as patch:
            patch.setattr("statemachine.runtime.stores.postgres_connection.ANSWER_SECONDS", 0.05)
            passing.clear()
            for call in (lambda: bell.send("wind"), lambda: bell.now):
                with pytest.raises(StoreTimeoutError, match=r"gave no answer for 0\.05 s"):
                    call()
            patch.undo()
            passing.set()
            assert bell.send("wind").snapshots[0].seq == 2


def work_side_by_side(url):
    clock, heard = ManualClock(), []

    def work(name):
        with Engine(machine(BELL), clock=clock, store=url) as engine:
            for number in range(15):
                engine.send("a", "say", {"text": "Zoë 🙂"}, id=f"{name}{number}")
                engine.feed()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "xyz"))
    with Engine(machine(BELL), clock=clock, store=url) as engine:
        assert engine.consume("mail", heard.append).wait(PATIENCE)
    assert [step.cursor for step in heard] == list(range(1, 47))
    assert heard[-1].data == {"text": "Zoë 🙂"}


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
def test_a_database_with_another_default_isolation_and_client_encoding(postgres, isolation):
    name = (url := postgres.new_database()).rpartition("/")[2]
    query(url, f"ALTER DATABASE {name} SET default_transaction_isolation = '{isolation}'")
    query(url, f"ALTER DATABASE {name} SET client_encoding = 'LATIN1'")
    work_side_by_side(url)


def test_a_database_that_is_not_utf8_is_refused(postgres):
    with psycopg.connect(url := postgres.new_database(), autocommit=True) as connection:
        name = f"{url.rpartition('/')[2]}latin"
        connection.execute(f"CREATE DATABASE {name} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(StoreError, match="its encoding is LATIN1, and a store needs UTF8"):
        Agent(BELL, store=f"{url}latin")


def test_pgbouncer_in_transaction_mode(postgres):
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        unavailable("PgBouncer is not installed")

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with reserved_port() as port, tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", settings], user=postgres.user) as pooler:
            try:
                eventually(is_listening)
                work_side_by_side(postgres.new_database().replace(str(postgres.port), str(port)))
            finally:
                pooler.kill()
