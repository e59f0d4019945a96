"""The stream, reloading and shutting down, in a real process."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from statemachine import Engine
from statemachine.server import limits
from statemachine.server.feed import Feed
from tests.server.served import eventually
from tests.support import ROOT, source

OFFICE = (ROOT / "definitions" / "office.yaml").read_text()


def test_the_stream_is_live_and_resumes_across_a_restart(serve):
    served = serve()
    with served.stream() as events:
        assert next(events) == (0, None)
        served.send("alice", "run.started", run="r1")
        (seen, first), (_, second) = next(events), next(events)
        assert (first["state"], second["state"]) == ("idle", "working")
        # An open stream must not hold up the shutdown.
        served.process.send_signal(signal.SIGINT)
        assert list(events) == []
    assert served.process.wait(20) == 0
    again = serve()
    again.send("alice", "run.finished", run="r1")
    with again.stream(after=seen) as events:
        assert [next(events)[1]["seq"] for _ in range(2)] == [2, 3]
        assert next(events)[1] is None


@pytest.mark.parametrize("path", ["api/agents/alice/diagram.svg", "api/page/diagram?name=alice"])
def test_stopping_does_not_wait_for_a_drawing(serve, tmp_path, path):
    # The child process that lays diagrams out imports this in place of Graphviz, and so hangs.
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow" / "pygraphviz.py").write_text(
        "import pathlib, sys\npathlib.Path('began').touch()\nsys.stdin.read()\n"
    )
    (tmp_path / "m.yaml").write_text(source("states: {a: }"))
    served = serve("m.yaml", PYTHONPATH=str(tmp_path / "slow"))
    served.send("alice")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(served.http.get, path)
        eventually((tmp_path / "began").exists)
        served.process.terminate()
        assert served.process.wait(10) == 0
        assert asking.result().json() == {"error": "the service is stopping"}


def test_a_cursor_from_another_store_gets_everyone(serve):
    served = serve("--demo")
    eventually(lambda: served.get("api/agents"))
    with served.stream(after=10**9) as events:
        assert next(events)[1]["agent"] == "alice"


def test_what_another_process_writes_is_streamed(serve, office, tmp_path):
    with serve().stream() as events, Engine(office, store=tmp_path / "office.db") as other:
        next(events)
        other.send("bob", "run.failed", {"run": "r1"})
        assert [next(events)[1]["state"] for _ in range(2)] == ["idle", "error"]


def test_a_slow_reader_is_dropped_and_can_resume(engine, monkeypatch):
    monkeypatch.setattr(limits, "READER_BACKLOG_BYTES", 1000)

    async def read():
        feed = Feed(engine)
        slow, quick = await feed.follow(None), await feed.follow(None)
        await anext(slow), await anext(quick)
        for number in range(10):
            engine.start(f"agent-{number}")
            assert f"agent-{number}".encode() in await anext(quick)
        dropped_with = b"".join([chunk async for chunk in slow])
        resumed = await anext(await feed.follow(0))
        feed.close()
        return dropped_with, resumed

    dropped_with, resumed = asyncio.run(read())
    assert (dropped_with.count(b"data: "), resumed.count(b"data: ")) == (0, 10)


def test_a_saved_file_is_reloaded_and_a_broken_one_is_not(serve, tmp_path):
    file, text = tmp_path / "mine.yaml", OFFICE
    file.write_text(text)
    served = serve("mine.yaml")
    served.send("alice", "load.reported", queued=5)
    file.write_text(text.replace("to: blocked", "to: bloked"))
    eventually(lambda: "did you mean 'blocked'" in served.log)
    assert served.send("bob", "blocker.raised", blocker="b")["snapshots"][-1]["state"] == "blocked"
    # As an editor that saves by renaming does it.
    (tmp_path / "draft").write_text(text.replace("queue_limit: 10", "queue_limit: 4"))
    (tmp_path / "draft").replace(file)
    served.shows("alice", "overloaded")
    eventually(lambda: served.get("api/page/status")["problems"] == {})


def test_a_variant_is_reloaded_with_the_file_that_it_extends(serve, tmp_path):
    (tmp_path / "common").mkdir()
    (base := tmp_path / "common" / "base.yaml").write_text(OFFICE)
    (tmp_path / "mine.yaml").write_text("extends: common/base.yaml")
    served = serve("mine.yaml")
    served.send("alice", "load.reported", queued=5)
    base.write_text(OFFICE.replace("queue_limit: 10", "queue_limit: 4"))
    served.shows("alice", "overloaded")


def test_a_save_does_not_undo_what_another_worker_deployed(serve, tmp_path):
    (tmp_path / "old.yaml").write_text("extends: office")
    (tmp_path / "new.yaml").write_text("{extends: office, params: {queue_limit: 4}}")
    old = serve("old.yaml")
    old.send("alice", "load.reported", queued=5)
    new = serve("new.yaml", "--swap")
    old.shows("alice", "overloaded")
    (tmp_path / "old.yaml").touch()
    eventually(lambda: "restart with --swap" in old.log)
    assert old.agent("alice")["state"] == "overloaded"
    (tmp_path / "new.yaml").write_text("{extends: office, params: {queue_limit: 6}}")
    new.shows("alice", "idle")

    # Nor does it undo a rollback to what its own file held before.
    (tmp_path / "back.yaml").write_text("{extends: office, params: {queue_limit: 4}}")
    serve("back.yaml", "--swap")
    new.shows("alice", "overloaded")
    (tmp_path / "new.yaml").touch()
    eventually(lambda: "restart with --swap" in new.log)
    assert new.agent("alice")["state"] == "overloaded"


def test_a_store_with_no_history_is_pointed_out(serve):
    first = serve()
    first.send("alice")
    assert "The store office.db is new" in first.log
    assert "is new" not in serve().log


def test_a_busy_port_is_named(serve, cli):
    ran = cli("serve", "--demo", "--port", urlsplit(serve().url).port)
    assert (ran.status, "try another --port" in ran.err) == (1, True)


def test_a_saved_file_gets_its_functions_and_handlers(serve, tmp_path):
    text = source("""
        events: {go: {}}
        functions: {answer: {returns: int}}
        states: {idle: {note: "{answer()}", transitions: [{on: go, to: busy}]}, busy: {}}
    """)
    (tmp_path / "m.yaml").write_text(text)
    (tmp_path / "host.py").write_text("def answer():\n    return 42\ndef pay(task):\n    pass\n")
    served = serve("m.yaml", "--functions", "host.py")
    paying = "busy: {invoke: {id: p, task: pay}, transitions: [{on: done.invoke.p, to: idle}]}"
    (tmp_path / "host.py").unlink()
    (tmp_path / "draft").write_text(text.replace("busy: {}", paying) + "tasks: {pay: {}}\n")
    (tmp_path / "draft").replace(tmp_path / "m.yaml")
    eventually(lambda: "Reloaded" in served.log)
    served.send("a", "go")
    eventually(lambda: served.agent("a")["event"] == "done.invoke.p")
    assert served.agent("a")["note"] == "42"


def test_a_stream_from_the_start_has_the_agents_whose_steps_were_pruned(serve, cli, tmp_path):
    served = serve()
    served.send("alice", "approval.requested", approval="a")
    cli("prune", "--store", tmp_path / "office.db", "--before", "2100-01-01")
    with served.stream(after=0) as events:
        _, snapshot = next(events)
    assert (snapshot["agent"], snapshot["state"]) == ("alice", "waiting")
