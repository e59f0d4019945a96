"""What sending one event did."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from weakref import WeakKeyDictionary

from msgspec import Struct

from statemachine.kernel.state import NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.records import Output, Snapshot, outputs_of
from statemachine.runtime.batch import Change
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
        with self._lock:
            yield


_explainers = _Explainers()


class Result(Struct, eq=False):
    """What one `send` did to its agent, including any due timers that fired before the event."""

    # A Struct, since an __init__ in Python would be a tenth of the cost of a whole send.
    _agent: str
    # One state for the event's own step; or a list of all the steps, or None for a repeat.
    _steps: AgentState | list[Change] | None
    # The state that the event met, or None if there was no event or it was a repeat.
    _before: AgentState | None = None
    _event: str = ""
    _data: Data = NO_DATA
    _now: int = 0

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
        return [Snapshot(self._agent, step.state) for step in self._all() if step.has_snapshot]

    @property
    def outputs(self) -> list[Output]:
        """The outputs that the agent emitted, in order."""
        if type(self._steps) is AgentState:
            return outputs_of(self._agent, self._steps) if self._steps.outputs else []
        return [item for step in self._all() for item in outputs_of(self._agent, step.state)]

    @property
    def duplicate(self) -> bool:
        """True if the event was skipped because the agent had already received its id."""
        return self._steps is None

    @property
    def ignored(self) -> str | None:
        """Why an `ignore` entry dropped the event, or None if none did."""
        before, steps = self._before, self._steps
        if before is None or not steps:
            return None
        # Explaining is slow, and an event that changed anything was not ignored.
        after = self._all()[-1].state if isinstance(steps, list) else steps
        if after.seq != before.seq or after.values != before.values:
            return None
        tried = self.explain().attempts
        return next((str(attempt) for attempt in tried if attempt.outcome == "ignored"), None)

    def explain(self) -> Explanation:
        """Explains which transitions were tried, and which values decided each guard."""
        if self._before is None:
            repeat = "An event with this id was applied before."
            return Explanation(repeat if self.duplicate else "There was no event to take.")
        with _explainers.of(self._before) as explainer:
            return explainer.event(self._before, self._event, self._data, self._now)

    def _all(self) -> list[Change]:
        steps = self._steps if isinstance(self._steps, list) else []
        return [step for step in steps if step.agent == self._agent]

    def __repr__(self) -> str:
        return f"<Result snapshots={self.snapshots} outputs={self.outputs}>"


def explain_agent(state: AgentState, now: int) -> Explanation:
    with _explainers.of(state) as explainer:
        return explainer.agent(state, now)
