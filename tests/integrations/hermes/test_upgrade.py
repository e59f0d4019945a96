"""A store that the first release filled from a board goes on with today's machine."""

import shutil

from statemachine import Engine, ManualClock
from statemachine.integrations.hermes.board.follower import BoardFollower
from tests.integrations.hermes.boards import GO, RECORDED, asking


def write_the_past(board):
    """The board as it was when the store was made. Each task is named for its true state."""
    for task in ("dispatched", "accepted", "escalated", "in_progress", "blocked", "in_review"):
        board.create(task)
    board.complete("accepted", GO)
    board.complete("escalated", asking("go"))
    for task in ("in_progress", "blocked"):
        board.event(task, "gave_up", "blocked")
        board.event(task, "promoted", "ready")
        board.claim(task)
    board.event("blocked", "blocked", "blocked", reason="No key")
    board.request_review("in_review")
    board.create("needs_handoff")
    board.request_review("needs_handoff")
    board.send_back("needs_handoff")
    board.claim("needs_handoff")
    board.complete("needs_handoff", None)


def test_each_task_reaches_its_true_state_and_keeps_its_history(board, home, delegation):
    write_the_past(board)
    store, clock = shutil.copy(RECORDED / "tasks-format-1.db", home), ManualClock(board.now)
    with Engine(delegation, clock=clock, store=store) as engine:

        def read():
            follower = BoardFollower(board.path, "delegation")
            engine.send_all(event.to_dict() for event in follower.poll())
            engine.send_all(item.value.to_dict() for item in follower.missed(engine))
            return {snapshot.agent: snapshot.state for snapshot in engine.snapshots()}

        assert engine.snapshot("in_progress").state == "blocked"
        states = read()
        assert (len(states), list(states)) == (7, list(states.values()))
        past = [item for item in engine.history("accepted") if item.event != "definition.changed"]
        assert [item.state for item in past] == ["new", "dispatched", "accepted"]
        board.sql("DELETE FROM tasks WHERE id = 'blocked'")
        assert read() == states | {"blocked": "cancelled"}
        clock.advance("2h")
        assert engine.snapshot("dispatched").state == "unclaimed"
