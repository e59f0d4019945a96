"""What a machine stores, sends or emits by itself obeys its declarations, as a host's data does."""

import pytest

from statemachine import StepError
from statemachine.kernel.migration import Migration
from statemachine.kernel.state import Pending
from statemachine.kernel.step import Kernel
from tests.support import Agent, machine

CLEARED = """
events: {finished: {}, later: {task: str}}
outputs: {completed: {task: str}, maybe: {task: "str?"}}
functions: {size: {args: {text: str}, returns: int}}
vars:
  task: {type: "str?", initial: t1}
  last: str
  kept: "str?"
  all: list[str]
  seen: set
  by: map[str, str]
  n: int
states:
  busy:
    exit: [task = None]
    transitions: [{on: finished, when: task is not None, to: idle, do: [ACTION]}]
  idle: {}
"""


def finishing(action):
    return Agent(machine(CLEARED.replace("ACTION", action), size=lambda text: 1))


@pytest.mark.parametrize(
    "action",
    [
        "last = task",
        "last = task if n == 0 else 'x'",
        "'last = default(kept, task)'",
        "'all = all + [task]'",
        "all.append(task)",
        "seen.add(task)",
        "'by[last] = task'",
        "n = size(task)",
        "{emit: completed, data: {task: '{task}'}}",
        "{send: later, data: {task: '{task}'}}",
    ],
)
def test_none_never_lands_where_an_exit_has_cleared_what_the_guard_tested(action):
    agent = finishing(action)
    with pytest.raises(StepError, match="task has become None since it was tested"):
        agent.send("finished")
    assert agent.vars["task"] == "t1"


@pytest.mark.parametrize(
    "action", ["kept = task", "last = task or 'x'", "{emit: maybe, data: {task: '{task}'}}"]
)
def test_a_place_that_can_hold_none_still_takes_it(action):
    agent = finishing(action)
    agent.send("finished")
    assert agent.now.state == "idle"


LIMITED = """
events: {failed: {}, retry: {n: {type: int, max: 1}}}
outputs: {told: {n: {type: int, max: 1}}}
tasks: {job: {args: {n: {type: int, max: 1}}}}
vars: {n: int}
states:
  a: {transitions: [{on: failed, to: a, do: [n += 1]}], ENTRY}
"""


@pytest.mark.parametrize(
    "entry",
    [
        "entry: {send: retry, after: 1h, data: {n: '{n}'}}",
        "entry: {raise: retry, data: {n: '{n}'}}",
        "entry: {emit: told, data: {n: '{n}'}}",
        "invoke: {id: job, task: job, data: {n: '{n}'}}",
    ],
)
def test_data_that_a_machine_makes_obeys_min_and_max(entry):
    agent = Agent(LIMITED.replace("ENTRY", entry))
    agent.send("failed")
    with pytest.raises(StepError, match="the field 'n': 2 is above the maximum, 1"):
        agent.send("failed")


def test_an_event_that_was_stored_beyond_its_limits_does_not_block_an_edit():
    old, new = (Kernel(machine(LIMITED.replace("ENTRY", f"note: {it}"))) for it in "ab")
    state = old.start(0)
    state.set_timer(Pending(5, "retry", "retry", {"n": 2}))
    assert Migration(old, new).carry(state, 0).pending == state.pending
