"""A state invokes a task. The agent keeps its attempts, and a runtime reports on them."""

import pytest
from msgspec.json import encode as to_json
from msgspec.structs import astuple

from statemachine import InputError
from statemachine.kernel import tasks
from statemachine.kernel.advance import advance_alone
from statemachine.kernel.codec import dump_state
from statemachine.kernel.migration import Migration, MisfitError
from statemachine.kernel.step import Kernel
from statemachine.runtime.stores.formats import read_state
from tests.support import machine, problems

PAYING = """
params: {tries: 3}
vars: {amount: {type: int, initial: 5}, receipt: "str?"}
events: {again: {}, stop: {}}
tasks:
  pay: {args: {amount: int}, returns: str, timeout: 30s, attempts: tries, backoff: 1s}
states:
  paying:
    invoke: {id: payment, task: pay, data: {amount: "{amount}"}}
    transitions:
      - {on: done.invoke.payment, to: paid, do: [receipt = event.result]}
      - {on: error.invoke.payment, to: failed, note: "{event.error}"}
      - {on: again, to: paying}
      - {on: stop, to: failed}
  paid: {}
  failed: {}
"""


class Worker:
    """Drives one agent as a runtime would, through the store's form of its state at each call."""

    def __init__(self, text=PAYING):
        self.now, self.state = 0, Kernel(machine(text)).start(0)

    @property
    def current(self):
        (invocation,) = tasks.invocations(self.state)
        return invocation

    @property
    def timers(self):
        return [timer[:2] for timer in Kernel.of(self.state).timers.each(self.state)]

    def send(self, event, data=None):
        state = read_state(Kernel.of(self.state), to_json(dump_state(self.state)))
        self.state, _ = advance_alone(state, self.now, event, data or {})

    def wait(self, milliseconds):
        self.now += milliseconds
        self.send(None)

    def report(self, call, seen, *args):
        progress = call(self.state, seen, *args, self.now)
        if progress:
            self.state = progress.state
            self.send(progress.event, progress.data)
        return progress is not None

    def claim(self):
        assert self.report(tasks.claimed, self.current, "w1")
        return self.current

    def edit(self, text):
        new = Kernel(machine(text))
        self.state = Migration(Kernel.of(self.state), new).carry(self.state, self.now)


def test_a_task_waits_with_no_timer_until_it_is_claimed():
    worker = Worker()
    worker.wait(3_600_000)
    assert worker.current[:3] == ("payment", "pay", {"amount": 5})
    assert (worker.current.phase, worker.current.attempt, worker.timers) == ("ready", 1, [])
    seen = worker.claim()
    assert (seen.phase, seen.holder, worker.state.seq) == ("running", "w1", 1)
    assert worker.timers == [(3_630_000, "timeout.invoke.payment")]
    assert not worker.report(tasks.claimed, seen, "w2")


def test_its_result_is_applied_once():
    worker = Worker()
    seen = worker.claim()
    assert worker.report(tasks.succeeded, seen, "r-1")
    assert (worker.state.view.shows, worker.state.values[1], worker.timers) == ("paid", "r-1", [])
    assert tasks.invocations(worker.state) == ()
    assert not worker.report(tasks.succeeded, seen, "r-2")


def test_the_back_off_doubles_until_the_attempts_are_used_up():
    worker = Worker()
    serial = worker.current.serial
    for attempt, wait in ((2, 1000), (3, 2000)):
        worker.report(tasks.failed, worker.claim(), "declined")
        assert worker.timers == [(worker.now + wait, "retry.invoke.payment")]
        assert (worker.current.phase, worker.current.error) == ("backing_off", "declined")
        assert not worker.report(tasks.claimed, worker.current, "w1")
        worker.wait(wait)
        assert (worker.current.attempt, worker.current.serial) == (attempt, serial)
    worker.report(tasks.failed, worker.claim(), "declined \ud800")
    assert astuple(worker.state.view)[:3] == ("failed", "r", "declined ?")


def test_a_timeout_is_a_failure_and_makes_the_attempt_stale():
    worker = Worker()
    for _ in range(3):
        seen = worker.claim()
        worker.wait(40_000)
        assert not worker.report(tasks.succeeded, seen, "late")
    assert astuple(worker.state.view)[:3] == ("failed", "r", "timed out after 30s")
    assert worker.state.last_snapshot.event == "error.invoke.payment"


def test_a_lost_attempt_is_replaced_and_uses_up_nothing():
    worker = Worker()
    for _ in range(5):
        seen = worker.claim()
        assert worker.report(tasks.lost, seen)
        assert (worker.current.phase, worker.current.failures, worker.timers) == ("ready", 0, [])
    worker.claim()
    assert not worker.report(tasks.succeeded, seen, "from the dead worker")


def test_a_task_that_keeps_killing_its_worker_fails_in_the_end():
    worker = Worker()
    for _ in range(20):
        worker.report(tasks.lost, worker.claim())
    assert worker.current.failures == 0
    for _ in range(3):
        worker.report(tasks.lost, worker.claim())
        worker.wait(10_000)
    view = worker.state.view
    assert (view.shows, view.note) == ("failed", "its worker stopped during 21 attempts")


def test_a_result_of_the_wrong_type_is_a_failure_that_says_so():
    worker = Worker()
    worker.report(tasks.succeeded, worker.claim(), 7)
    assert worker.current.error == "pay gave a bad result: expected str, found 7"


def test_leaving_cancels_it_and_entering_again_starts_another_in_the_same_instant():
    worker = Worker()
    seen = worker.claim()
    worker.send("again")
    assert worker.claim().serial != seen.serial
    assert not worker.report(tasks.succeeded, seen, "old")
    worker.send("stop")
    assert (tasks.invocations(worker.state), worker.timers) == ((), [])


def test_an_agent_made_again_has_another_serial():
    kernel = Kernel(machine(PAYING))
    first, second = (tasks.invocations(kernel.start(now))[0] for now in (0, 1))
    assert first.serial != second.serial


def test_a_tool_ends_a_task_with_its_event_but_a_host_cannot():
    worker = Worker(PAYING.replace("to: paid, do: [receipt = event.result]", "do: [amount += 1]"))
    intake = Kernel.of(worker.state).intake
    with pytest.raises(InputError, match="comes only from a task"):
        intake.check("done.invoke.payment", {"result": "r"})
    for _ in range(2):
        worker.send(
            "done.invoke.payment", intake.check_report("done.invoke.payment", {"result": ""})
        )
    assert (worker.state.values[0], tasks.invocations(worker.state)) == (6, ())


def test_a_task_can_be_given_up_whatever_attempts_remain():
    worker = Worker()
    assert tasks.invocations(tasks.dropped(worker.state, "payment")) == ()
    worker.report(tasks.abandoned, worker.claim(), "its result could not be applied")
    assert astuple(worker.state.view)[:3] == ("failed", "r", "its result could not be applied")


def test_a_deferred_end_waits_but_does_not_outlive_its_state():
    text = """
        events: {free: {}, again: {}}
        tasks: {job: {}}
        states:
          outer:
            invoke: {id: job, task: job}
            transitions: [{on: done.invoke.job, to: over}, {on: again, to: outer}]
            states: {held: {defer: done.*, transitions: [{on: free, to: loose}]}, loose: {}}
          over: {}
    """
    for events, expected in ((["free"], "over"), (["again", "free"], "loose")):
        worker = Worker(text)
        worker.report(tasks.succeeded, worker.claim(), "unwanted")
        assert (worker.state.view.shows, tasks.invocations(worker.state)) == ("held", ())
        for event in events:
            worker.send(event)
        assert worker.state.view.shows == expected


def test_an_edit_keeps_a_running_attempt_with_its_deadline():
    worker = Worker()
    seen = worker.claim()
    worker.wait(1000)
    edited = PAYING.replace("tries: 3", "tries: 1").replace("30s", "5m")
    worker.edit(edited.replace("{amount: int}", "{amount: float, memo: {type: str, default: x}}"))
    assert worker.current == seen._replace(args={"amount": 5.0, "memo": "x"})
    assert worker.timers == [(30_000, "error.invoke.payment")]


def test_an_edit_does_not_silently_cancel_a_task():
    worker, renamed = Worker(), PAYING.replace("payment", "transfer")
    with pytest.raises(MisfitError, match="running the task 'pay' as 'payment', which is gone"):
        worker.edit(renamed)
    invoke = '{id: payment, task: pay, data: {amount: "{amount}"}}'
    moved = PAYING.replace(f"invoke: {invoke}", "").replace(
        "paid: {}", f"paid: {{invoke: {invoke}}}"
    )
    with pytest.raises(MisfitError, match="which is gone"):
        worker.edit(moved)
    with pytest.raises(MisfitError, match="whose args have changed"):
        worker.edit(PAYING.replace("{amount: int}", "{amount: {type: int, min: 9}}"))
    worker.edit(renamed + "removed: {vars: [task.payment]}")
    started_by_the_edit = worker.current
    worker.send("again")
    assert worker.current.invoke == started_by_the_edit.invoke == "transfer"
    assert worker.current.serial != started_by_the_edit.serial


def test_an_edit_that_removes_the_state_cancels_its_task():
    worker = Worker()
    worker.claim()
    worker.edit(
        'vars: {amount: int, receipt: "str?"}\nstates: {failed: {}}\n'
        "removed: {states: {paying: failed}}"
    )
    assert (tasks.invocations(worker.state), worker.timers) == ((), [])


@pytest.mark.parametrize(
    ("invoke", "task", "expected"),
    [
        ("task: pya", "", "1:37: unknown task 'pya'; did you mean 'pay'?"),
        ("task: pay, machine: office", "", "1:14: an invoke has exactly one of 'task' and"),
        ("task: pay, for_each: x", "", "1:42: the invoke of a task does not take 'for_each'"),
        ("task: pay", "args: {n: int}", "1:14: the field 'n' is missing"),
        ("task: pay, data: {n: x}", "args: {n: int}", "1:52: expected int"),
        ("task: pay", "attempts: 0", "2:25: 'attempts' must be more than 0"),
        ("task: pay", "timeout: soon", "2:24: unknown name 'soon'"),
        ("task: pay", "attempts: n", "2:25: a task's settings read only parameters, not 'n'"),
        ("task: pay", "returns: text", "2:24: unknown type 'text'"),
    ],
)
def test_a_faulty_task_is_reported_at_its_place(invoke, task, expected):
    text = f"states: {{a: {{invoke: {{id: it, {invoke}}}}}}}\ntasks: {{pay: {{{task}}}}}\n"
    (problem,) = problems(text + "vars: {n: int}")
    assert problem.startswith(f"m.yaml:{expected}")
