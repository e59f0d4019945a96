"""The life of a task's invocation, which an agent keeps in the variable of its `invoke`.

An attempt is `ready` until a worker claims it, and then `running`, with its timeout as a pending
timer. After a failure the next attempt is `backing_off`, until another timer makes it `ready`.
`tasks.py` has the calls by which a runtime reports on attempts.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple

from statemachine import limits
from statemachine.definition.model import Definition, TaskInvoke, Term, endings
from statemachine.errors import Place
from statemachine.kernel.state import AgentState, Data, Pending, timer_key
from statemachine.times import format_duration

Phase = Literal["ready", "running", "backing_off"]
# More doublings than this would pass the longest duration from any back-off.
_DOUBLINGS = 64


class Invocation(NamedTuple):
    invoke: str
    task: str
    # As JSON.
    args: Data
    # It differs between the invocations of one invoke, and stays the same through their attempts.
    serial: str
    # It counts from 1, and includes attempts that were lost. Only `failures` use up `attempts`.
    attempt: int
    failures: int
    phase: Phase
    # When this phase began, who claimed a running attempt, and why the last one failed.
    since: int
    holder: str | None = None
    error: str | None = None


def start_task(state: AgentState, invoke: str, task: str, args: Data) -> Data:
    """Each step that enters a state makes a snapshot, so no two share a time and a number."""
    serial = f"{state.now}-{state.seq}"
    return Invocation(invoke, task, args, serial, 1, 0, "ready", state.now)._asdict()


class Invocations:
    """Its methods change the state that they are given, which must be a fresh copy."""

    def __init__(self, definition: Definition, evaluate: Callable[[Term, Place], Any]) -> None:
        slots = {name: slot for slot, name in enumerate(definition.variables)}
        self._invokes, self._evaluate = definition.task_invokes, cache(evaluate)
        self.slots = {key: slots[invoke.variable] for key, invoke in self._invokes.items()}
        self.by_timer = {timer_key(invoke.variable): key for key, invoke in self._invokes.items()}
        self.by_ending = {event: key for key in self._invokes for event in endings(key)}

    def get(self, state: AgentState, invoke: str) -> Invocation | None:
        value = state.values[self.slots[invoke]] if invoke in self.slots else None
        return Invocation(**value) if value else None

    def mark_edit(self, state: AgentState, invoke: str) -> None:
        """An edit can start a task with no snapshot, so the next step's could share its serial."""
        if invocation := self.get(state, invoke):
            self._enter(state, invocation._replace(serial=f"{invocation.serial}-edit"))

    def end(self, state: AgentState, invoke: str) -> None:
        self._cancel_timer(state, invoke)
        state.values[self.slots[invoke]] = {}

    def run(self, state: AgentState, invocation: Invocation, holder: str) -> None:
        self._enter(state, invocation._replace(phase="running", holder=holder))
        self._set_timeout(state, invocation)

    def carry(self, state: AgentState, invocation: Invocation, timer: Pending | None) -> None:
        """Takes over an invocation, and its timer, from before an edit."""
        state.values[self.slots[invocation.invoke]] = invocation._asdict()
        if invocation.phase == "running":
            self._set_timeout(state, invocation, timer)
        elif timer:
            state.set_timer(timer)

    def replace_attempt(self, state: AgentState, invocation: Invocation) -> None:
        attempt = invocation.attempt + 1
        self._enter(state, invocation._replace(phase="ready", attempt=attempt, holder=None))

    def back_off(self, state: AgentState, invocation: Invocation, error: str) -> None:
        invoke, failures = self._invokes[invocation.invoke], invocation.failures
        waiting = invocation._replace(phase="backing_off", holder=None, error=error)
        self._enter(state, waiting._replace(attempt=invocation.attempt + 1, failures=failures + 1))
        wait = self._setting(invoke, invoke.task.backoff) * 2 ** min(failures, _DOUBLINGS)
        self._set_timer(state, invoke, wait, f"retry.invoke.{invoke.id}", {})

    def is_last(self, invocation: Invocation) -> bool:
        invoke = self._invokes[invocation.invoke]
        return invocation.failures + 1 >= self._setting(invoke, invoke.task.attempts)

    def fire(self, state: AgentState, timer: Pending) -> bool:
        """Applies a timeout or the end of a back-off. Gives whether the task has ended."""
        invoke = self.by_timer[timer.key]
        invocation = self.get(state, invoke)
        if invocation is None or timer.event in self.by_ending:
            self.end(state, invoke)
            return invocation is not None
        if invocation.phase == "running":
            self.back_off(state, invocation, (timer.data or {})["error"])
        else:
            self._enter(state, invocation._replace(phase="ready"))
        return False

    def _set_timeout(
        self, state: AgentState, invocation: Invocation, earlier: Pending | None = None
    ) -> None:
        """The last attempt's timeout is the task's end, so its timer is the event for that."""
        invoke = self._invokes[invocation.invoke]
        if invoke.task.timeout is None:
            return
        event = f"{'error' if self.is_last(invocation) else 'timeout'}.invoke.{invoke.id}"
        if earlier:
            state.set_timer(earlier._replace(event=event))
        else:
            timeout = self._setting(invoke, invoke.task.timeout)
            error = f"timed out after {format_duration(timeout)}"
            self._set_timer(state, invoke, timeout, event, {"error": error})

    def _enter(self, state: AgentState, invocation: Invocation) -> None:
        self._cancel_timer(state, invocation.invoke)
        state.values[self.slots[invocation.invoke]] = invocation._replace(since=state.now)._asdict()

    def _setting(self, invoke: TaskInvoke, term: Term) -> int:
        value: int = self._evaluate(term, invoke.start.place)
        return value

    def _set_timer(
        self, state: AgentState, invoke: TaskInvoke, wait: int, event: str, data: Data
    ) -> None:
        due = state.now + min(max(wait, 0), limits.LONGEST_DURATION_MS)
        state.set_timer(Pending(due, timer_key(invoke.variable), event, data))

    def _cancel_timer(self, state: AgentState, invoke: str) -> None:
        state.cancel_timer(timer_key(self._invokes[invoke].variable))
