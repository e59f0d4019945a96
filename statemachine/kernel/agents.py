"""What `advance` takes and gives: a set of agents, an event for one, and the steps that follow."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Protocol

from msgspec import Struct

from statemachine.definition.model import Definition
from statemachine.definition.values import export_value
from statemachine.errors import StateMachineError, StepError
from statemachine.kernel.state import NEVER, NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel


class Sent(Struct):
    """An event whose data `Intake` has checked. With no `event`, it only starts a new agent."""

    agent: str
    event: str | None = None
    data: Data = NO_DATA
    id: str | None = None


class AgentStep(Struct):
    """One step of one agent. `event` is None for a start, a timer or an edit."""

    agent: str
    state: AgentState
    has_snapshot: bool
    event: str | None = None
    data: Data | None = None
    id: str | None = None
    # The state that the event met.
    before: AgentState | None = None
    sender: str | None = None
    # Why a timer failed. The step only drops that timer.
    error: StepError | None = None
    # Whether a refused command met the earlier events of a batch, which were then not applied.
    in_batch: bool = False

    def refused(self) -> Data | None:
        if (refusal := self.state.refusal) is None:
            return None
        return {**refusal._asdict(), "batch": True} if self.in_batch else refusal._asdict()

    def written_data(self) -> Data:
        return written_data(self.state.configuration.definition, self.event, self.data)


def written_data(definition: Definition, name: str | None, checked: Data | None) -> Data:
    """An event's data as an event file would give it. A derived None must stay, to be replayed."""
    data: Data = {}
    if checked and (event := definition.declaration_of(name or "")):
        for field in event.fields:
            value = checked.get(field.name)
            if type(value) is str:
                data[field.name] = value
            elif value is not None or field.name in event.derived:
                data[field.name] = export_value(field.type, value)
    return data


class Progress(Struct):
    """What one call of `advance` did."""

    steps: list[AgentStep]
    # The new state of each agent that changed, which may happen without a step worth recording.
    states: dict[str, AgentState]
    # The step of the event itself.
    own: AgentStep | None = None
    # How much of the budget the timers used.
    fired: int = 0
    # Why some timers stay due: a host function is missing, or another worker holds a receiver.
    postponed: tuple[StateMachineError, ...] = ()


class AgentSource(Protocol):
    """Where to find the agents that are not at hand, such as a store."""

    def get(self, agent: str) -> AgentState | None: ...

    def due_in_family(self, root: str, by: int) -> Iterable[str]:
        """At least those of a root agent and its descendants whose deadlines have come."""
        ...


class Agents:
    """Agents of one machine by id, in front of a `source` that has any others.

    With `delivers_mail` off, each agent is simulated alone: no child starts and no message arrives.
    """

    __slots__ = ("_deadlines", "delivers_mail", "kernel", "source", "states")

    def __init__(
        self,
        kernel: Kernel,
        states: Mapping[str, AgentState] | None = None,
        source: AgentSource | None = None,
        *,
        delivers_mail: bool = True,
    ) -> None:
        self.kernel, self.source, self.delivers_mail = kernel, source, delivers_mail
        self.states: dict[str, AgentState] = {}
        # By root agent, so that an event does not search the other families for due timers.
        self._deadlines: defaultdict[str, dict[str, float]] | None = (
            defaultdict(dict) if delivers_mail and kernel.children else None
        )
        if states:
            self.update(states)

    def get(self, agent: str) -> AgentState | None:
        state = self.states.get(agent)
        return self.source.get(agent) if state is None and self.source is not None else state

    def due_in_family(self, root: str, by: int) -> Iterable[str]:
        family = self._deadlines.get(root, {}) if self._deadlines else {}
        due = [agent for agent, deadline in family.items() if deadline <= by]
        return due if self.source is None else [*due, *self.source.due_in_family(root, by)]

    def clear(self) -> None:
        """Forgets the states at hand, once the source has them."""
        self.states = {}
        if self._deadlines:
            self._deadlines.clear()

    def update(self, states: Mapping[str, AgentState]) -> None:
        """Takes the `states` that `advance` gave."""
        self.states.update(states)
        if self._deadlines is not None:
            for agent, state in states.items():
                family = self._deadlines[self.kernel.locate(agent).root]
                if state.deadline == NEVER:
                    family.pop(agent, None)
                else:
                    family[agent] = state.deadline
