"""Targets for what roles and Hermes write. Only our own errors may come back."""

import io
import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from statemachine import Engine, InputError, ManualClock, StateMachineError, load
from statemachine.agents.delegation import Packet, make_brief, read_envelope
from statemachine.definition.values import has_surrogate
from statemachine.integrations.hermes.board.follower import BoardFollower
from statemachine.integrations.hermes.board.handoffs import Handoffs
from statemachine.integrations.hermes.hooks.log import read_hook_log
from statemachine.runtime.replay import Replay
from tests.fuzz.mutations import mutate_data, mutate_text
from tests.integrations.hermes.boards import RECORDED, FakeBoard

machine = cache(load)


@cache
def answers():
    result = json.loads((RECORDED / "delegate-result.json").read_text())
    fenced = result["results"][0]["summary"]
    packet = Packet(goal="g", context="c", role="cto", expected_output="e").to_markdown()
    filled = packet.replace('role: ""', "role: cto").replace("go|no_go|refine|blocked", "refine")
    shown = json.loads((RECORDED / "kanban-show.json").read_text())
    return [fenced, filled, packet + "\n" + fenced], [
        read_envelope(fenced).to_dict(),
        result,
        shown,
    ]


def envelopes(chance):
    texts, data = answers()
    written = mutate_data(chance.choice([data[0], *data]), chance)
    if chance.random() < 0.6:
        written = mutate_text(chance.choice([*texts, json.dumps(written, indent=1)]), chance)
    try:
        envelope = read_envelope(written)
    except InputError:
        envelope = None
    else:
        assert read_envelope(json.dumps(envelope.to_dict())).to_dict() == envelope.to_dict()
    with Engine(machine("delegation"), clock=ManualClock()) as engine:
        engine.send("t", "task.found", {"title": "t"})
        if has_surrogate(json.dumps(written, ensure_ascii=False)):
            with pytest.raises(InputError):
                engine.send("t", "output.received", {"role_output": written})
        else:
            engine.send("t", "output.received", {"role_output": written})
            assert (engine.snapshot("t").state == "needs_handoff") == (envelope is None)
    handoffs = Handoffs()
    handoffs.add("fuzz", written)
    assert handoffs.envelopes or handoffs.faults
    if handoffs.envelopes:
        make_brief(handoffs.envelopes, left_out=handoffs.faults).to_markdown().encode()


@cache
def logs():
    paths = sorted(RECORDED.glob("hooks-*"))
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]


def hook_logs(chance):
    lines = [line for _ in range(2) for line in chance.choice(logs()) if chance.random() < 0.9]
    damaged = [mutate_data(line, chance) if chance.random() < 0.3 else line for line in lines]
    text = mutate_text("\n".join(map(json.dumps, damaged)), chance)
    name, clock = chance.choice(["office", "delegation"]), ManualClock()
    with Engine(machine(name), clock=clock) as engine:
        items = read_hook_log(io.BytesIO(text.encode(errors="replace")), name)
        for outcome in Replay(engine, clock, None).run(items):
            # Whatever the reader makes of a hook, the machine must take it.
            assert not (outcome.event and isinstance(outcome.result, StateMachineError)), outcome


def boards(chance):
    recording = chance.choice(["board-manual", "board-workers"])
    name, clock = chance.choice(["office", "delegation"]), ManualClock()
    with (
        TemporaryDirectory() as folder,
        Engine(machine(name), clock=clock, store=":memory:") as engine,
    ):
        board = FakeBoard(Path(folder, "kanban.db"), recording)
        follower = BoardFollower(board.path, name)
        for _ in range(3):
            damage(board, chance)
            engine.send_all(event.to_dict() for event in follower.poll())
            assert follower.poll() == []


COLUMNS = {
    "tasks": "id title assignee status created_at completed_at current_run_id",
    "task_events": "task_id run_id kind kind payload payload created_at",
    "task_runs": "task_id profile outcome summary metadata",
    "task_comments": "task_id author body created_at",
    "task_links": "parent_id child_id",
}
ODD = [None, "", " ", -1, 2**62, 1.5, b"\xff", "[]", "{", "a\nb", "x" * 300_000, '"\\ud800"']


def damage(board, chance):
    for _ in range(4):
        table = chance.choice(list(COLUMNS))
        column = chance.choice(COLUMNS[table].split())
        rows = 48 if table == "task_events" else 8
        row, other = (f"WHERE rowid = {chance.randint(1, rows)}" for _ in range(2))
        change = f"UPDATE OR IGNORE {table} SET {column} ="
        if (roll := chance.random()) < 0.1:
            board.sql(f"DELETE FROM {table} {row}")
        elif roll < 0.5:
            board.sql(f"{change} (SELECT {column} FROM {table} {other}) {row}")
        else:
            board.sql(f"{change} ? {row}", chance.choice(ODD))
