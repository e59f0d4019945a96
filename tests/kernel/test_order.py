"""The order of exits, actions and entries, and which transition wins."""

import re

import pytest

from statemachine import StepError
from tests.support import Agent


def traced(text):
    """In `text`, `~name` is an action that logs the name."""
    return Agent(
        re.sub(r"~([\w-]+)", r"log.append('\1')", text) + '\n        vars: {log: "list[str]"}'
    )


def trace(agent, event):
    before = len(agent.vars["log"])
    agent.send(event)
    return agent.vars["log"][before:]


NESTED = """
        events: {across: {}, down: {}, again: {}, up: {}, stay: {}, both: {}}
        transitions: [{on: stay, do: [~machine]}]
        states:
          outer:
            entry: [~in-outer]
            exit: [~out-outer]
            transitions:
              - {on: down, to: second}
              - {on: again, to: second, reenter: true}
              - {on: both, to: other}
            states:
              first:
                entry: [~in-first]
                exit: [~out-first]
                transitions:
                  - {on: across, to: inner, do: [~move]}
                  - {on: up, to: outer}
                  - {on: both, to: second}
                  - {on: both, to: inner}
              second: {entry: [~in-second]}
          other:
            entry: [~in-other]
            states: {inner: {entry: [~in-inner]}}"""


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("across", ["out-first", "out-outer", "move", "in-other", "in-inner"]),
        ("down", ["out-first", "in-second"]),
        ("again", ["out-first", "out-outer", "in-outer", "in-second"]),
        ("up", ["out-first", "out-outer", "in-outer", "in-first"]),
        ("both", ["out-first", "in-second"]),
    ],
)
def test_the_whole_trace(event, expected):
    assert trace(traced(NESTED), event) == expected


def test_a_machine_wide_event_with_no_target_leaves_the_child_where_it_is():
    agent = traced(NESTED)
    agent.send("down")
    assert trace(agent, "stay") == ["machine"]
    assert agent.now.configuration == ["outer.second"]
    assert len(agent.snapshots) == 2


def test_an_entry_that_sends_an_event_finishes_first():
    agent = traced("""
        events: {go: {}}
        record: [{on: later, do: [~recorded]}]
        states:
          a: {transitions: [{on: go, to: b}]}
          b:
            entry: [send: later, raise: sooner, ~entry-ends]
            transitions: [{on: sooner, to: c, do: [~raised]}]
          c: {transitions: [{on: later, to: d, do: [~sent]}]}
          d:""")
    result = agent.send("go")
    assert agent.vars["log"] == ["entry-ends", "raised", "recorded", "sent"]
    assert [(item.seq, item.state, item.event) for item in result.snapshots] == [
        (2, "c", "go"),
        (3, "d", "later"),
    ]


def test_ignore_then_records_in_order_then_transitions():
    agent = traced("""
        events: {job.go: {}, job.skip: {}}
        ignore: [{on: job.skip}]
        record: [{on: "*", do: [~any]}, {on: job.*, do: [~job]}]
        states: {a: {transitions: [{on: "*", when: len(log) == 2, do: [~taken]}]}}""")
    assert trace(agent, "job.skip") == []
    assert trace(agent, "job.go") == ["any", "job", "taken"]


def test_a_parallel_state_is_done_when_all_its_regions_are():
    agent = Agent("""
        events: {left: {}, right: {}}
        states:
          both:
            type: parallel
            transitions: [{on: done.state.both, to: over}]
            states:
              l: {states: {l1: {transitions: [{on: left, to: l2}]}, l2: {type: final}}}
              r: {states: {r1: {transitions: [{on: right, to: r2}]}, r2: {type: final}}}
          over: {type: final}
    """)
    agent.send("right")
    assert agent.now.configuration == ["both.l.l1", "both.r.r2"]
    agent.send("left")
    assert [snapshot.state for snapshot in agent.snapshots] == ["l1", "l1", "over"]


def test_an_eventless_cycle_is_named_and_changes_nothing():
    agent = Agent("""
        events: {go: {}}
        states:
          rest: {transitions: [{on: go, to: ping}]}
          ping: {transitions: [{to: pong}]}
          pong: {transitions: [{to: ping}]}
    """)
    with pytest.raises(StepError, match=r"m.yaml:\d+:\d+: .*1,000 steps, in the cycle p.ng → p.ng"):
        agent.send("go")
    assert agent.now.state == "rest"


def test_more_configurations_than_the_tables_hold(monkeypatch):
    monkeypatch.setattr("statemachine.kernel.codegen.planner._REMEMBERED_ENTRIES", 7)
    regions = "".join(
        f"\n      r{n}: {{states: {{a{n}: {{transitions: [{{on: e{n}, to: b{n}}}]}},"
        f" b{n}: {{transitions: [{{on: e{n}, to: a{n}}}]}}}}}}"
        for n in range(5)
    )
    agent = Agent(
        f"undeclared_events: accept\nstates:\n  p:\n    type: parallel\n    states:{regions}"
    )
    for count in range(1, 64):
        agent.send(f"e{min((count & -count).bit_length() - 1, 4)}")
    assert agent.now.configuration == ["p.r0.a0", "p.r1.a1", "p.r2.a2", "p.r3.a3", "p.r4.b4"]
