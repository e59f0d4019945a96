"""What sending one event did."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from weakref import WeakKeyDictionary

from msgspec import Struct

from statemachine.errors import StepError
from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.records import Output, Snapshot, outputs_of
from statemachine.runtime.locks import around_forks
from statemachine.simulation.explanation import Explainer, Explanation

_new_snapshot = object.__new__


class _Explainers:
    """One for each kernel, used by one thread at a time."""

    def __init__(self) -> None:
        self._by_kernel: WeakKeyDictionary[Kernel, Explainer] = WeakKeyDictionary()
        self._lock = RLock()
        around_forks(self)

    @contextmanager
    def of(self, state: AgentState) -> Iterator[Explainer]:
        with self._lock:
            if (kernel := Kernel.of(state)) not in self._by_kernel:
                self._by_kernel[kernel] = Explainer(kernel.definition)
            yield self._by_kernel[kernel]

    @contextmanager
    def around_fork(self) -> Iterator[None]:
        parent = os.getpid()
        yield
        # Another thread may have been using one, and does not exist in the child.
        if os.getpid() != parent:
            self._by_kernel, self._lock = WeakKeyDictionary(), RLock()


_explainers = _Explainers()


class Result(Struct, eq=False):
    """What one `send` did to its agent, including any due timers that fired before the event."""

    # A Struct, since an __init__ in Python would be a tenth of the cost of a whole send.
    _agent: str
    # One state for the event's own step; or a list of all the steps, or None for a repeat.
    _steps: AgentState | list[AgentStep] | None
    # The state that the event met, or None if there was no event or it was a repeat.
    _before: AgentState | None = None
    _event: str = ""
    _data: Data = NO_DATA
    _now: int = 0
    # For a repeat: why the first event with this id was ignored, if it was.
    _ignored: str = ""

    @property
    def snapshots(self) -> list[Snapshot]:
        """The new snapshots. It is empty if there was no move and no change to the public view."""
        steps = self._steps
        if type(steps) is AgentState:
            if self._before is None or steps.seq == self._before.seq:
                return []
            snapshot = _new_snapshot(Snapshot)
            snapshot._agent = self._agent
            snapshot._state = steps
            return [snapshot]
        return [Snapshot(step.agent, step.state) for step in self._all() if step.has_snapshot]

    @property
    def outputs(self) -> list[Output]:
        """The outputs that the agent emitted, in order."""
        if type(self._steps) is AgentState:
            return outputs_of(self._agent, self._steps) if self._steps.outputs else []
        return [item for step in self._all() for item in outputs_of(step.agent, step.state)]

    @property
    def duplicate(self) -> bool:
        """True if the event was skipped because the agent had already received its id."""
        return self._steps is None

    @property
    def ignored(self) -> str | None:
        """Why an `ignore` entry dropped the event, or None if none did. A repeat says it too."""
        steps = self._steps
        if isinstance(steps, AgentState):
            own = AgentStep(self._agent, steps, False, self._event, self._data, None, self._before)
            return why_ignored(own)
        sent = (step for step in self._all() if step.event and not step.sender)
        return self._ignored or next(map(why_ignored, sent), None)

    def explain(self) -> Explanation:
        """Explains which transitions were tried, and which values decided each guard."""
        if self._before is None:
            repeat = "An event with this id was applied before."
            return Explanation(repeat if self.duplicate else "There was no event to take.")
        with _explainers.of(self._before) as explainer:
            return explainer.event(self._before, self._event, self._data, self._now)

    def _all(self) -> list[AgentStep]:
        steps = self._steps if isinstance(self._steps, list) else []
        return [step for step in steps if step.agent == self._agent]

    def __repr__(self) -> str:
        mark = "duplicate " if self.duplicate else "ignored " if self.ignored else ""
        return f"<Result {mark}snapshots={self.snapshots} outputs={self.outputs}>"


def explain_agent(state: AgentState, now: int) -> Explanation:
    with _explainers.of(state) as explainer:
        return explainer.agent(state, now)


def why_ignored(step: AgentStep) -> str | None:
    if not (step.state.is_ignored and step.before and step.event):
        return None
    try:
        with _explainers.of(step.before) as explainer:
            why = explainer.event(step.before, step.event, step.data or NO_DATA, step.state.now)
    except StepError:
        # A host function gave another answer this time.
        return "ignored"
    return next((str(item) for item in why.attempts if item.outcome == "ignored"), "ignored")
