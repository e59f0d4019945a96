"""Random days of councils give the same steps however they are stored, batched and restarted."""

import random

import pytest

from statemachine import Engine, ManualClock, load

ROLES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def council():
    return load("council")


def day(seed):
    chance, now = random.Random(seed), 1000
    for name in "xyz":
        asked = {"question": "?", "roles": ROLES, "deadline": chance.choice(["40m", "3h"])}
        asked |= {"quorum": chance.choice([None, 2]), "durable": chance.random() < 0.3}
        yield {"at": now, "agent": name, "event": "council.convened", "data": asked}
    for _ in range(60):
        now += chance.choice([0, 1, 60, 900])
        name, role = chance.choice("xyz"), chance.choice(ROLES)
        said = {"role_output": {"role": role, "verdict": chance.choice(["go", "no_go", "refine"])}}
        event, data = chance.choice(
            [("task.claimed", {}), ("task.interrupted", {}), ("output.received", said)] * 5
            + [("council.closed", {})]
        )
        agent = name if event == "council.closed" else f"{name}/task/{role}"
        yield {"at": now, "agent": agent, "event": event, "data": data}


def by_agent(engine):
    found = {}
    for step in engine.steps():
        found.setdefault(step.agent, []).append(step.to_dict() | {"cursor": None})
    return found


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(council, tmp_path, seed):
    events, clock = list(day(seed)), ManualClock()
    with Engine(council, clock=clock, store=":memory:") as engine:
        for event in events:
            clock.advance_to(event["at"])
            engine.send_all([event])
        clock.advance("1d")
        expected = by_agent(engine)
    for first in range(0, len(events), 21):
        with Engine(council, clock=ManualClock(), store=tmp_path / "s.db") as engine:
            engine.send_all(events[first : first + 21])
    with Engine(council, clock=(clock := ManualClock()), store=tmp_path / "s.db") as engine:
        clock.advance_to(events[-1]["at"] + 86_400)
        assert by_agent(engine) == expected
    assert len(expected) == 12
