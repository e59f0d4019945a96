"""Takes agents through events and due timers, noting each change for the store to commit."""

import heapq

from msgspec import Struct

from statemachine import limits
from statemachine.definition.values import export_value
from statemachine.errors import InputError, StepError, quoted
from statemachine.kernel.codegen.compiler import UnboundFunctionError
from statemachine.kernel.state import NEVER, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.records import Snapshot, Step, outputs_of


class Change(Struct):
    """A step that has yet to commit. `event` is None for a start, a timer or an edit."""

    agent: str
    state: AgentState
    has_snapshot: bool
    event: str | None = None
    data: Data | None = None
    id: str | None = None
    error: StepError | None = None
    sender: str | None = None

    def record(self, cursor: int, data: Data) -> Step:
        agent, state = self.agent, self.state
        snapshot = Snapshot(agent, state) if self.has_snapshot else None
        outputs = outputs_of(agent, state) if state.outputs else []
        machine = state.configuration.definition.name
        return Step(
            cursor,
            agent,
            machine,
            state.now,
            self.event,
            data,
            self.id,
            snapshot,
            outputs,
            self.sender,
        )

    def written_data(self) -> Data:
        """The data as an event file would give it. A derived None must stay, to be replayed."""
        data: Data = {}
        events = self.state.configuration.definition.events
        if self.data and (event := events.get(self.event or "")):
            for field in event.fields:
                value = self.data.get(field.name)
                if type(value) is str:
                    data[field.name] = value
                elif value is not None or field.name in event.derived:
                    data[field.name] = export_value(field.type, value)
        return data


class CatchUpError(InputError):
    """More timers fall due than a batch may fire."""

    @classmethod
    def of(cls, agent: str) -> "CatchUpError":
        return cls(
            f"the timers of {quoted(agent)} would fire over {limits.CATCH_UP:,} times to"
            " catch up; check the event's 'at', or wait until the engine has caught up"
        )


class Batch:
    """The changes of one transaction. Nothing here is visible until the store has committed it."""

    __slots__ = ("allowance", "changes", "kernel", "states")

    def __init__(
        self, kernel: Kernel, states: dict[str, AgentState], allowance: float = NEVER
    ) -> None:
        self.kernel, self.states = kernel, states
        self.changes: list[Change] = []
        # How many more instants of timers it may fire.
        self.allowance = allowance

    def reach(self, agent: str, now: int) -> AgentState:
        """Starts the agent if it is new, and fires its timers up to `now`."""
        state = self.states.get(agent)
        if state is None:
            state = self.states[agent] = self.kernel.start(now)
            self.changes.append(Change(agent, state, has_snapshot=True))
        while state.deadline <= now or state.deadline <= state.now:
            if self.allowance <= 0:
                raise CatchUpError.of(agent)
            state = self.fire_instant(agent)
        return state

    def send(self, agent: str, event: str, data: Data, now: int, id_: str | None) -> AgentState:
        """Applies an event, and returns the agent's state from just before it."""
        before = self.reach(agent, now)
        state = self.states[agent] = before.configuration.kernel.step(before, event, data, now)
        self.changes.append(Change(agent, state, state.seq != before.seq, event, data, id_))
        if state.deadline <= state.now:
            self.reach(agent, now)
        return before

    def fire(self, until: float, each: float = NEVER) -> list[StepError]:
        """Fires timers in the order of their deadlines, at most `each` instants for one agent.

        Returns the errors of timers whose host functions this process lacks. Those stay due.
        """
        waiting = [(state.deadline, agent, 1) for agent, state in self.states.items()]
        heapq.heapify(waiting)
        stalled = []
        while waiting and waiting[0][0] <= until and self.allowance > 0:
            _, agent, turn = heapq.heappop(waiting)
            try:
                state = self.fire_instant(agent)
            except StepError as error:
                stalled.append(error)
                continue
            if turn < each and state.deadline <= until:
                heapq.heappush(waiting, (state.deadline, agent, turn + 1))
        return stalled

    def fire_instant(self, agent: str, *, drops_failures: bool = True) -> AgentState:
        """Fires all that is due at the agent's deadline. If it raises, nothing has changed."""
        state = first = self.states[agent]
        kernel: Kernel = first.configuration.kernel
        changes = []
        for _ in range(limits.MICROSTEPS + len(first.pending)):
            try:
                new, error = kernel.expire(state), None
            except StepError as failure:
                if not drops_failures or isinstance(failure.__cause__, UnboundFunctionError):
                    raise
                new, error = kernel.abandon(state), failure
            if new.seq != state.seq or new.outputs or error or new.mail:
                changes.append(Change(agent, new, new.seq != state.seq, error=error))
            state = new
            if state.deadline > first.deadline:
                break
        else:
            cycle = " → ".join(dict.fromkeys(change.state.shown[0] for change in changes[-100:]))
            error = StepError(
                f"timers with no delay keep firing forever, in the cycle {cycle or first.shown[0]}"
            )
            state = kernel.abandon(first)
            changes = [Change(agent, state, has_snapshot=False, error=error)]
        self.allowance -= len(changes) or 1
        self.changes += changes
        self.states[agent] = state
        return state
