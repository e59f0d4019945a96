"""What `send` takes, what it refuses, and what it says about why."""

from datetime import timedelta

import pytest

import statemachine
from statemachine import Engine, InputError, StepError, UnknownAgentError
from tests.support import Agent, machine

GATE = """
    events: {enter: {}, weigh: {load: int}, other: {}}
    vars: {load: int, healthy: {type: bool, initial: true}}
    record: [{on: weigh, do: [load = event.load]}]
    ignore: [{on: weigh, when: event.load < 0}]
    states:
      outside: {transitions: [{on: enter, when: load < 3 and healthy, to: inside}]}
      inside: {transitions: [{after: 1m, to: outside}]}
"""


@pytest.mark.parametrize(
    ("agent", "event", "data", "message"),
    [
        ("a", "run.startd", {}, "unknown event 'run.startd'; did you mean 'run.started'?"),
        ("a", "cooldown.expired", {}, "unknown event"),
        ("a", "run.opened", {}, "unknown event"),
        ("a", "run.started", None, "run.started: the field 'run' is missing"),
        ("a", "run.started", {"run": 7}, "the field 'run': expected str, found 7"),
        ("a", "run.started", {"run": "r", "fokus": True}, "did you mean 'focus'?"),
        ("a", "run.started", ["r"], "expected an object"),
        ("a", "run.started", {"run": "r" * 100_001}, "longer than the limit of 100,000"),
        ("a", "load.reported", {"context": 2.28}, "2.28 is above the maximum, 1"),
        ("a", "load.reported", {"context": float("nan")}, "the field 'context'"),
        ("a", "load.reported", {"queued": 10**5000}, "the field 'queued'"),
        ("a", "override.set", {"state": "focussed"}, "did you mean 'focused'?"),
        ("a", "override.set", {"state": "focused", "expires_in": "soon"}, "is not a duration"),
        ("a", ["x"], None, "must be text"),
        ("", "link.lost", None, "must be text that is not empty"),
        (7, "link.lost", None, "must be text"),
        ("b\nc", "link.lost", None, "control character"),
        ("a ", "link.lost", None, "starts or ends with a space"),
        ("b" * 257, "link.lost", None, "longer than 256"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_event_is_refused_and_changes_nothing(office, agent, event, data, message):
    engine = Agent(office).engine
    with pytest.raises(InputError) as caught:
        engine.send(agent, event, data)
    assert message in str(caught.value)
    assert [(snapshot.agent, snapshot.seq) for snapshot in engine.snapshots()] == [("a", 1)]


def test_null_means_left_out(office):
    agent = Agent(office)
    agent.send("run.started", run="r", focus=None, note=None)
    assert agent.now.state == "working"


def test_an_unknown_agent_has_no_snapshot(office):
    with pytest.raises(UnknownAgentError, match="no agent 'zed'"):
        Agent(office).engine.snapshot("zed")


def test_parameters_can_be_set_and_a_map_is_merged(office):
    agent = Agent(office, params={"focus_after": timedelta(seconds=5), "run_limit": {"lead": 1}})
    agent.send("run.started", run="r")
    agent.wait(5)
    assert agent.now.state == "focused"
    with pytest.raises(InputError, match="did you mean 'focus_after'"):
        Engine(office, params={"focus_afte": 1})


HOSTED = """
    events: {ask: {text: {type: str, transient: true}, size: {type: int, derived: len(event.text)}}}
    functions: {allowed: {args: {size: int}, returns: bool}}
    vars: {asked: int}
    record: [{on: ask, do: [asked += 1]}]
    states: {a: {transitions: [{on: ask, when: allowed(event.size), to: b}]}, b: }
"""


@pytest.mark.parametrize(
    ("allowed", "cause"), [(lambda size: 1 / 0, "ZeroDivision"), (str, "expected bool")]
)
def test_a_host_function_that_fails_leaves_the_agent_as_it_was(allowed, cause):
    agent = Agent(machine(HOSTED, allowed=allowed))
    with pytest.raises(StepError, match=rf"m.yaml:5:\d+: 'allowed\(event.size\)' failed.*{cause}"):
        agent.send("ask", text="hello")
    assert (agent.now.state, agent.vars) == ("a", {"asked": 0})


def test_a_derived_field_may_be_given_in_place_of_its_source():
    agent = Agent(machine(HOSTED, allowed=lambda size: size == 2))
    with pytest.raises(InputError, match="'text' is missing"):
        agent.send("ask")
    assert agent.send("ask", text="abc").snapshots == []
    assert agent.send("ask", size=2).snapshots[0].state == "b"


def test_a_replay_may_lack_a_derived_field_that_has_a_default():
    later = "len(event.text)}, loud: {type: bool, default: false, derived: \"'!' in event.text\"}"
    agent = Agent(machine(HOSTED.replace("len(event.text)}", later), allowed=lambda size: True))
    with pytest.raises(InputError, match="'text' is missing"):
        agent.send("ask", loud=True)
    assert agent.send("ask", size=2).snapshots[0].state == "b"


def test_an_engine_needs_every_function_bound():
    with pytest.raises(InputError, match="not supplied: allowed"):
        Engine(machine(HOSTED))


def test_the_answer_names_the_clause_that_refused_and_its_value():
    agent = Agent(GATE)
    agent.send("weigh", load=4)
    result = agent.send("enter")
    agent.send("weigh", load=0)
    assert str(result.explain()) == (
        "enter moved nothing in outside: a guard refused each transition tried.\n"
        "  outside → inside on enter: a guard refused: it needs `load < 3`, but load = 4"
    )


@pytest.mark.parametrize(
    ("event", "data", "summary"),
    [
        ("enter", {}, "enter led from outside to inside."),
        ("other", {}, "other moved nothing in outside: no transition takes it."),
        ("weigh", {"load": 1}, "weigh was recorded, but moved nothing in outside"),
        ("weigh", {"load": -1}, "weigh was ignored."),
    ],
)
def test_every_outcome_is_explained(event, data, summary):
    assert Agent(GATE).send(event, **data).explain().summary.startswith(summary)


def test_an_agent_says_why_and_what_would_move_it():
    agent = Agent(GATE)
    agent.send("enter")
    agent.wait(20)
    assert str(agent.engine.explain("a")).splitlines() == [
        "Shows inside (r). Last changed at 2026-03-02T09:00:00.000Z, by enter.",
        "  inside → outside after 1m",
        "  after.inside falls due in 40s",
    ]


def test_every_export_can_be_imported():
    assert all(getattr(statemachine, name) for name in statemachine.__all__)


def test_explaining_an_agent_survives_a_guard_that_would_fail():
    agent = Agent("""
        vars: {n: int}
        events: {go: {}}
        states: {a: {transitions: [{on: go, when: 1 / n > 0, to: b}]}, b: }
    """)
    assert "a → b on go: needs `1 / n > 0` (n = 0)" in str(agent.engine.explain("a"))
