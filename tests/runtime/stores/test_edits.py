"""Editing the YAML under agents that already exist."""

from queue import Queue
from textwrap import dedent

import pytest

from statemachine import Engine, ManualClock, StoreError
from tests.runtime.bell import PATIENCE
from tests.support import Agent, machine

DESK = """
    events: {start: {}, pause: {}, resume: {}, flag: {}, extra: {}}
    vars: {count: int, spare: int}
    record: [{on: start, do: [count += 7]}]
    states:
      idle: {transitions: [{on: start, to: busy}]}
      work:
        transitions: [{on: pause, to: paused}]
        states:
          back: {type: history}
          warming: {}
          busy: {transitions: [{after: 60s, to: idle}]}
      paused: {transitions: [{on: resume, to: back}]}
    overlays:
      flagged: {covers: [], open: [{on: flag}]}
"""


def edited(*changes, plus=""):
    text = DESK
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return machine(text + (f"    {plus}\n" if plus else ""))


@pytest.fixture
def desk(store):
    agent = Agent(DESK, store=store)
    with agent.engine:
        agent.send("start")
        agent.engine.send_all(
            {"agent": "p", "event": event} for event in ("start", "pause", "flag")
        )
        agent.wait(20)
        agent.snapshots.clear()
        yield agent


def test_an_unrelated_edit_just_loads_and_timers_keep_their_deadlines(desk):
    desk.engine.swap(
        edited("[{after: 60s", "[{on: extra, to: warming}, {after: 1h, to: paused}, {after: 60s")
    )
    assert desk.snapshots == []
    desk.wait(40)
    assert desk.now.state == "idle"


def test_an_undeclared_rename_is_refused_and_nothing_changes(desk):
    desk.engine.send("b", "start")
    with pytest.raises(StoreError, match=r"2 agents in the state 'work.busy', which is gone"):
        desk.engine.swap(edited("busy", "active"))
    assert "work.busy" in desk.engine.definition.states
    desk.wait(40)
    assert desk.now.state == "idle"


def test_a_declared_rename_carries_state_timers_history_and_values(desk):
    renames = "renamed: {states: {busy: active, work: job}, vars: {count: total}}"
    desk.engine.swap(edited("busy", "active", "work:", "job:", "count", "total", plus=renames))
    assert [(item.state, item.event) for item in desk.snapshots] == [
        ("active", "definition.changed")
    ]
    assert desk.engine.history("a")[-1] == desk.now
    assert desk.vars["total"] == 7
    assert desk.engine.send("p", "resume").snapshots[0].configuration == ["job.active", "flagged"]
    desk.wait(40)
    assert desk.now.state == "idle"


def test_a_declared_removal_moves_agents_and_closes_an_overlay(desk):
    changes = (
        "      paused: {transitions: [{on: resume, to: back}]}\n",
        "",
        "to: paused",
        "to: idle",
        "flagged",
        "other",
    )
    desk.engine.swap(edited(*changes, plus="removed: {states: {paused: work, flagged: null}}"))
    assert desk.engine.snapshot("p").configuration == ["work.warming"]


@pytest.mark.parametrize(
    ("changes", "trouble"),
    [
        (("count", "total"), "2 agents with a value in the variable 'count', which is gone"),
        (
            ("count: int", "count: str", "+= 7", "= 'x'"),
            "2 agents whose 'count' is not a valid str",
        ),
        (("flagged", "other"), "1 agent in the state 'flagged', which is gone"),
    ],
)
def test_what_would_be_lost_is_refused(desk, changes, trouble):
    with pytest.raises(StoreError, match=trouble):
        desk.engine.swap(edited(*changes))


def test_unused_variables_come_and_go_and_types_may_widen(desk):
    desk.engine.swap(
        edited("count: int, spare: int", "fresh: {type: str, initial: hi}, count: float")
    )
    assert desk.vars == {"fresh": "hi", "count": 7}


def test_a_new_timer_and_a_new_guard_apply_to_agents_already_there(desk):
    desk.engine.swap(
        edited(
            "{on: resume, to: back}",
            "{after: 10s, to: idle}",
            "after: 60s, to: idle",
            "when: count > 5, to: warming",
        )
    )
    assert desk.now.state == "warming"
    desk.wait(10)
    assert desk.engine.snapshot("p").state == "idle"


def test_a_state_that_gains_children_puts_its_agents_in_the_first(desk):
    desk.engine.swap(edited("busy: {", "busy: {states: {reading: , writing: }, "))
    assert desk.now.configuration == ["work.busy.reading"]


def test_an_edit_applies_on_opening_and_other_workers_follow_it(durable):
    first = Agent(DESK, store=durable)
    first.send("start")
    with pytest.raises(StoreError, match="1 agent in the state"):
        Engine(edited("busy", "active"), clock=first.clock, store=durable, swap=True)
    assert first.now.state == "busy"
    Engine(
        edited("busy", "active", plus="renamed: {states: {busy: active}}"),
        clock=first.clock,
        store=durable,
        swap=True,
    ).close()
    with first.engine:
        assert first.now.state == "active"
        assert first.engine.send("b", "start").snapshots[-1].state == "active"


def test_a_store_holds_one_machine(office, durable):
    Agent(DESK, store=durable).engine.close()
    with pytest.raises(StoreError, match="holds the machine 'm', not 'office'"):
        Engine(office, store=durable)


def test_an_edit_at_opening_comes_after_the_timers_that_were_due(durable, office):
    clock, heard = ManualClock(0), []
    with Engine(office, clock=clock, store=durable) as engine:
        engine.send("a", "run.started", {"run": "r"})
        engine.send("a", "load.reported", {"queued": 5})
    clock.advance("5m")
    with Engine(office, clock=clock, store=durable, params={"queue_limit": 2}) as engine:
        engine.subscribe(heard.append)
        clock.advance(0)
        assert engine.history("a")[-2:] == heard
    assert [(item.state, item.updated_at.minute) for item in heard] == [
        ("focused", 2),
        ("overloaded", 5),
    ]


def test_workers_share_the_parameters_that_are_in_force(durable, office):
    options = {"clock": ManualClock(0), "store": durable}
    params = {"run_limit": {"employee": 1}, "focus_after": "1s"}
    with Engine(office, **options) as first, Engine(office, params=params, swap=True, **options):
        first.send("a", "run.started", {"run": "r1"})
        assert first.send("a", "run.started", {"run": "r2"}).snapshots[-1].state == "overloaded"
        assert first.snapshot("a").state == "overloaded"


LATER = """
    events: {go: {}, pay: {amount: int}}
    vars: {paid: int}
    record:
      - {on: pay, do: [paid += event.amount]}
      - {on: go, do: [{send: pay, to: b, after: 1m, data: {amount: 5}}]}
    states: {open: {}}
"""


def test_an_edit_is_refused_if_a_delayed_message_would_no_longer_arrive(store):
    sender = Agent(LATER, store=store)
    with sender.engine as engine:
        sender.send("go")
        with pytest.raises(StoreError, match="1 agent about to send a 'pay' that its receiver"):
            engine.swap(machine(LATER.replace("amount", "cents")))
        sender.wait("1m")
        assert (engine.variables("b"), sender.errors) == ({"paid": 5}, [])


def test_a_delayed_message_loses_a_field_that_an_edit_has_dropped(store):
    without = LATER.replace("{amount: int}", "{}").replace("event.amount", "7")
    sender = Agent(LATER, store=store)
    with sender.engine as engine:
        sender.send("go")
        engine.swap(machine(without.replace(", data: {amount: 5}", "")))
        sender.wait("1m")
        assert (engine.variables("b"), sender.errors) == ({"paid": 7}, [])


def test_a_task_whose_args_have_changed_can_be_cancelled_on_purpose(store):
    paying = """
        tasks: {pay: {args: {amount: int}}}
        states: {paying: {invoke: {id: p, task: pay, data: {amount: 1}}}}
    """
    edited, got = dedent(paying.replace("amount", "cents")), Queue()
    with Engine(machine(paying), store=store) as engine:
        engine.start("a")
        with pytest.raises(StoreError, match="whose args have changed"):
            engine.swap(machine(edited))
        engine.swap(machine(f"{edited}removed: {{vars: [task.p]}}\n"))
        engine.handle("pay", lambda task: got.put(task.args))
        assert got.get(timeout=PATIENCE) == {"cents": 1}
