"""`serve --kanban`, on a board that the test writes as Hermes would."""

import asyncio
import time

import pytest

from statemachine import Engine
from statemachine.integrations.hermes.board.live import LiveBoard
from statemachine.integrations.host import Host
from tests.integrations.hermes.boards import GO, FakeBoard, asking
from tests.server.served import eventually


@pytest.fixture
def board(tmp_path):
    board = FakeBoard(tmp_path / "kanban.db")
    board.now = int(time.time()) - 60
    board.create("t1")
    board.claim("t1")
    return board


def test_a_board_drives_its_assignees_and_shows_when_it_is_gone(serve, board):
    served = serve("--kanban", board.path)
    served.shows("cto", "working")
    away = board.path.rename(board.path.with_name("away.db"))
    served.shows("cto", "working", stale=True)
    served.source("board", connected=False, saying="kanban.db")
    away.rename(board.path)
    board.complete("t1", GO)
    served.shows("cto", "idle")


def test_a_board_drives_its_tasks(serve, board):
    served = serve("delegation", "--kanban", board.path)
    eventually(lambda: served.agent("t1").get("state") == "in_progress")
    board.complete("t1", GO)
    eventually(lambda: served.agent("t1").get("state") == "accepted")


def test_a_restart_sees_a_deletion_and_follows_the_parameters_of_delegation(serve, board):
    board.create("t_0000aa01", "ops")
    board.event("t_0000aa01", "blocked", "blocked", reason="No key")
    first = serve("--kanban", board.path)
    first.shows("ops", "blocked")
    first.stop()
    board.sql("DELETE FROM tasks WHERE assignee = 'ops'")
    board.complete("t1", {"role": "cto", "verdict": "refine"})
    second = serve("--kanban", board.path, "--param", "refine_rounds=0")
    second.shows("cto", "waiting")
    second.shows("ops", "idle")


def test_an_assignee_with_no_task_left_is_live_again_after_a_restart(serve, board):
    board.complete("t1", GO)
    first = serve("--kanban", board.path)
    first.shows("cto", "idle")
    first.stop()
    board.sql("DELETE FROM tasks")
    serve("--kanban", board.path).shows("cto", "idle")


def test_an_assignee_that_is_deleted_does_not_return_when_the_service_stops(serve, board):
    board.complete("t1", GO)
    served = serve("--kanban", board.path)
    served.shows("cto", "idle")
    board.sql("DELETE FROM tasks")
    served.stop()
    served = serve("--kanban", board.path)
    served.shows("cto", "idle")
    served.http.delete("api/agents/cto").raise_for_status()
    served.stop()
    assert serve().http.get("api/agents/cto").status_code == 404


def test_a_restart_repeats_nothing_even_once_history_is_pruned(serve, board, office, tmp_path):
    board.event("t1", "blocked", "blocked", reason="No key")
    board.event("t1", "unblocked", "ready")
    first = serve("--kanban", board.path)
    eventually(lambda: first.agent("cto").get("previous") and "blocked" in first.states("cto"))
    first.stop()
    with Engine(office, store=tmp_path / "office.db") as engine:
        engine.prune(time.time() - 30)
    second = serve("--kanban", board.path, "--retain", "30s")
    second.shows("cto", "idle")
    assert second.states("cto") == "idle"


def test_what_was_pruned_is_read_once_at_the_start(board, office, monkeypatch):
    source, reads = LiveBoard(board.path, "office", retain=30_000), []
    monkeypatch.setattr(source, "_pruned", lambda host: reads.append(host) or {})

    async def start(host):
        await source.catch_up(host)
        following = asyncio.create_task(source.follow(host))
        while not (source.connected or following.done()):
            await asyncio.sleep(0)

    with Engine(office, store=":memory:") as engine:
        asyncio.run(start(Host(engine, engine.send_all, print)))
    assert (source.connected, len(reads)) == (True, 1)


def test_the_boards_events_from_the_downtime_come_before_overdue_timers(serve, cli, tmp_path):
    board = FakeBoard(tmp_path / "kanban.db")
    board.now = int(time.time()) - 3 * 3600
    board.create("t1")
    board.claim("t1")
    cli("run", "office", board.path, "--from", "kanban", "--store", tmp_path / "office.db")
    for number in range(300):
        board.create(f"later{number}", "legal")
    board.now = int(time.time()) - 3 * 3600 + 60
    board.complete("t1", GO)
    served = serve("--kanban", board.path)
    assert "degraded" not in served.states("cto")
    assert served.agent("cto")["meta"]["last_turn"] == "finished"


def test_a_rolling_restart_leaves_no_agent_stale(serve, board):
    old, new = serve("--kanban", board.path), serve("--kanban", board.path)
    new.source("board", connected=True)
    old.stop()
    assert new.agent("cto")["meta"]["stale"] is False
    new.stop()
    assert serve().agent("cto")["meta"]["stale"] is True


@pytest.mark.parametrize("history", ["too old to send", "sent before a removal"])
def test_a_block_that_stands_is_shown(serve, office, tmp_path, history):
    board = FakeBoard(tmp_path / "kanban.db")
    board.now = int(time.time()) - 40 * 86_400
    board.create("t1")
    board.event("t1", "blocked", "blocked", reason="No key")
    if history == "sent before a removal":
        serve("--kanban", board.path).stop()
    with Engine(office, store=tmp_path / "office.db") as engine:
        engine.send("cto", "run.finished", {"run": "chat"})
        if history == "sent before a removal":
            engine.remove("cto", keep_history=True)
    retain = ("--retain", "30d") if history == "too old to send" else ()
    serve("--kanban", board.path, *retain).shows("cto", "blocked")


@pytest.mark.parametrize("is_answered_first", [True, False])
def test_an_answer_counts_though_gc_has_deleted_the_tasks_events(board, cli, is_answered_first):
    board.complete("t1", asking("go"))
    board.sql("UPDATE tasks SET completed_at = ?", board.now)
    board.now += 5
    if is_answered_first:
        board.comment("t1", "DECLINED: too dear")
    board.sql("DELETE FROM task_events")
    if not is_answered_first:
        board.comment("t1", "DECLINED: too dear")
    replayed = cli("run", "delegation", board.path, "--from", "kanban", "--json")
    assert replayed.snapshots[-1]["state"] == "rejected"
