"""`after`, timer variables, expiring sets and events sent for later."""

import pytest

from statemachine import StepError
from tests.support import Agent

KETTLE = """
    events: {heat: {}, off: {}, poke: {}}
    params: {boil: 60s}
    states:
      cold: {transitions: [{on: heat, to: heating}]}
      heating: {transitions: [{after: boil, to: hot}, {on: off, to: cold}]}
      hot: {transitions: [{after: 5m, to: cold}]}
"""


def stamps(snapshots):
    return [(item.state, item.updated_at.strftime("%M:%S")) for item in snapshots]


def test_due_timers_fire_before_an_event_each_at_its_own_deadline():
    agent = Agent(KETTLE)
    agent.send("heat")
    result = agent.engine.send("a", "heat", at="2026-03-02T09:06:00Z")
    assert stamps(result.snapshots) == [("hot", "01:00"), ("cold", "06:00"), ("heating", "06:00")]


def test_leaving_a_state_cancels_its_timer():
    agent = Agent(KETTLE)
    agent.send("heat")
    agent.wait(59.999)
    agent.send("off")
    agent.wait("1h")
    assert [snapshot.state for snapshot in agent.snapshots] == ["cold", "heating", "cold"]


def test_a_late_event_applies_at_the_agents_own_time():
    agent = Agent(KETTLE)
    agent.wait("10m")
    agent.send("poke")
    assert stamps(agent.engine.send("a", "heat", at="2026-03-02T08:00:00Z").snapshots) == [
        ("heating", "10:00")
    ]


def test_timers_of_many_agents_fire_in_the_order_of_their_deadlines():
    agent = Agent(KETTLE)
    for number in range(450):
        agent.engine.send(f"k{number}", "heat", at=1772442000 + number * 7 % 450)
    agent.snapshots.clear()
    agent.wait("1h")
    times = [snapshot.updated_at for snapshot in agent.snapshots]
    assert len(times) == 900
    assert times == sorted(times)


def test_members_expire_apart_and_adding_again_moves_the_deadline():
    agent = Agent("""
        events: {add: {id: str}}
        outputs: {gone: {ids: "list[str]"}}
        vars: {live: set}
        record:
          - {on: add, do: ["live.add(event.id, 10s)"]}
          - {on: live.expired, do: [{emit: gone, data: {ids: "{event.members}"}}]}
        states: {a: }
    """)
    for member in "xyz":
        agent.send("add", id=member)
    agent.wait(4)
    agent.send("add", id="x")
    agent.wait(60)
    assert [(item.at.second, item.data) for item in agent.outputs] == [
        (10, {"ids": ["y", "z"]}),
        (14, {"ids": ["x"]}),
    ]


def test_a_timer_variable_outlives_states():
    agent = Agent("""
        events: {go: {}}
        vars: {t: timer}
        meta: {running: "{t.running}", done: "{t.done}"}
        states:
          a: {entry: [t.start(5s)], transitions: [{on: go, to: b}]}
          b: {transitions: [{on: t.expired, to: c}]}
          c: {transitions: [{on: go, do: [t.stop()]}]}
    """)
    agent.send("go")
    agent.wait(5)
    agent.send("go")
    assert [(item.state, *item.meta.values()) for item in agent.snapshots] == [
        ("a", True, False),
        ("b", True, False),
        ("c", False, True),
        ("c", False, False),
    ]


def test_a_sent_event_carries_data_and_can_be_cancelled():
    agent = Agent("""
        events: {ask: {}, never_mind: {}, remind: {about: str}}
        states:
          a:
            transitions:
              - {on: ask, do: [{send: remind, after: 1m, data: {about: tea}}]}
              - {on: never_mind, do: [cancel: remind]}
              - {on: remind, to: a, note: "{event.about}"}
    """)
    for event in ("ask", "never_mind", "ask"):
        agent.send(event)
    agent.wait("5m")
    assert [snapshot.note for snapshot in agent.snapshots] == [None, "tea"]


def test_a_timer_that_fails_is_dropped_and_reported_and_the_agent_lives_on():
    agent = Agent("""
        events: {go: {}}
        vars: {n: int}
        states:
          a: {transitions: [{after: 1s, to: b, do: [n = 5, n = 1 // 0]}, {on: go, to: b}]}
          b:
    """)
    agent.wait(5)
    [error] = agent.errors
    assert "m.yaml:4:52: 'n = 1 // 0' failed: division by zero" in str(error)
    assert (agent.now.state, agent.vars) == ("a", {"n": 0})
    assert agent.send("go").snapshots[0].state == "b"


def test_timers_with_no_delay_cannot_spin_for_ever():
    agent = Agent("""
        events: {go: {}}
        states:
          rest: {transitions: [{on: go, to: ping}]}
          ping: {transitions: [{after: 0s, to: pong}]}
          pong: {transitions: [{after: 0s, to: ping}]}
    """)
    assert [snapshot.state for snapshot in agent.send("go").snapshots] == ["ping"]
    assert "keep firing forever" in str(agent.errors[0])


def test_a_full_set_refuses_the_event(monkeypatch):
    monkeypatch.setattr("statemachine.limits.COLLECTION_SIZE", 40)
    agent = Agent("""
        events: {add: {id: str}}
        vars: {live: set}
        record: [{on: add, do: [live.add(event.id)]}]
        states: {a: }
    """)
    members = [f"m{number}" for number in range(40)]
    for member in [*members, "m0"]:
        agent.send("add", id=member)
    with pytest.raises(StepError, match="passed the limit of 40 members"):
        agent.send("add", id="z")
    assert agent.vars == {"live": members}
