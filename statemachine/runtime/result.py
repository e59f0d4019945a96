"""What sending one event did."""

from collections.abc import Sequence
from threading import Lock
from weakref import WeakKeyDictionary

from statemachine.kernel.explanation import Explainer, Explanation
from statemachine.kernel.snapshot import Output, Snapshot, outputs_of
from statemachine.kernel.state import AgentState, Data
from statemachine.kernel.step import Kernel

# The state that an event met, the event, its data and its time.
Sent = tuple[AgentState, str, Data, int]

_explainers: WeakKeyDictionary[Kernel, Explainer] = WeakKeyDictionary()
_explaining = Lock()


class Result:
    """The agent's snapshots and outputs from one `send`, with those of timers that it found due."""

    __slots__ = ("_agent", "_sent", "_seq", "_states")

    def __init__(
        self, agent: str, seq: int, states: Sequence[AgentState], sent: Sent | None
    ) -> None:
        self._agent = agent
        self._seq = seq
        self._states = states
        self._sent = sent

    @property
    def snapshots(self) -> list[Snapshot]:
        found, seq = [], self._seq
        for state in self._states:
            if state.seq != seq:
                seq = state.seq
                found.append(Snapshot(self._agent, state))
        return found

    @property
    def outputs(self) -> list[Output]:
        agent = self._agent
        return [
            item for state in self._states if state.outputs for item in outputs_of(agent, state)
        ]

    @property
    def duplicate(self) -> bool:
        """True if the agent had already had an event with this id, so that nothing was done."""
        return self._seq < 0

    def explain(self) -> Explanation:
        """Which transitions were tried, and which clause decided each, with its values."""
        if self._sent is None:
            repeat = "An event with this id was applied before."
            return Explanation(repeat if self.duplicate else "There was no event to take.")
        with _explaining:
            return _explainer(self._sent[0]).event(*self._sent)

    def __repr__(self) -> str:
        return f"<Result snapshots={self.snapshots} outputs={self.outputs}>"


def duplicate(agent: str) -> Result:
    return Result(agent, -1, (), None)


def explain_agent(state: AgentState, now: int) -> Explanation:
    with _explaining:
        return _explainer(state).agent(state, now)


def _explainer(state: AgentState) -> Explainer:
    kernel = state.configuration.kernel
    if kernel not in _explainers:
        _explainers[kernel] = Explainer(kernel.definition)
    return _explainers[kernel]
