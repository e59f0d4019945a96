"""The office machine against a plain reading of its table."""

from tests.agents.office.days import STATES, random_day
from tests.agents.office.reference import Office
from tests.support import Agent, rounds


def view(snapshot):
    presence, need = snapshot.meta["presence"], snapshot.meta["needs_person"]
    return snapshot.state, snapshot.reason, snapshot.confidence, presence, need


def moments(reference, agent, gap):
    """Moves both through `gap`, stopping a second before and at each deadline."""
    end = reference.now + gap
    while reference.now < end:
        stops = (stop for due in (*reference.deadlines(), end) for stop in (due - 1, due))
        stop = min(stop for stop in stops if stop > reference.now)
        agent.wait(stop - reference.now)
        reference.move_to(stop)
        yield


def test_they_agree_at_every_moment_of_long_random_days(office):
    seen = set()
    for seed in range(rounds(6, 30)):
        agent, reference = Agent(office), Office(0)
        for number, (gap, event, data) in enumerate(random_day(seed, 500)):
            for _ in moments(reference, agent, gap):
                assert view(agent.now) == reference.view(), f"day {seed}, before event {number}"
            agent.send(event, **data)
            reference.apply(event, data)
            assert view(agent.now) == reference.view(), (
                f"day {seed}, event {number}: {event} {data}"
            )
        seen |= {(snapshot.state, snapshot.reason) for snapshot in agent.snapshots}
    assert {state for state, _ in seen} == set(STATES) == set(office.public)
    assert {reason for _, reason in seen} == set(office.reasons)
    assert len(office.reasons) == 9
