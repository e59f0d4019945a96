"""Takes agents through events and due timers, noting each step for the store and subscribers."""

import heapq
from typing import NamedTuple

from statemachine import limits
from statemachine.errors import StepError
from statemachine.kernel.state import AgentState, Data
from statemachine.kernel.step import Kernel


class Change(NamedTuple):
    """One step of one agent. `event` is None for a start or a timer, as opposed to a sent event."""

    agent: str
    state: AgentState
    has_snapshot: bool
    event: str | None = None
    data: Data | None = None
    id: str | None = None
    error: StepError | None = None


class Batch:
    """The steps of one transaction. Nothing here is visible until the store has committed it."""

    def __init__(self, kernel: Kernel, states: dict[str, AgentState]) -> None:
        self._kernel = kernel
        self.states = states
        self.changes: list[Change] = []

    def reach(self, agent: str, now: int) -> AgentState:
        """Starts the agent if it is new, and fires its timers up to `now`."""
        state = self.states.get(agent)
        if state is None:
            state = self.states[agent] = self._kernel.start(now)
            self.changes.append(Change(agent, state, has_snapshot=True))
        while state.deadline <= now or state.deadline <= state.now:
            state = self._fire_instant(agent, state)
        return state

    def send(self, agent: str, event: str, data: Data, now: int, id_: str | None) -> AgentState:
        """Gives the state that the event met."""
        before = self.reach(agent, now)
        state = self.states[agent] = self._kernel.step(before, event, data, now)
        self.changes.append(Change(agent, state, state.seq != before.seq, event, data, id_))
        self.reach(agent, now)
        return before

    def fire(self, until: float, most: int) -> None:
        """Fires its agents' timers in the order of their deadlines, or the first `most`."""
        waiting = [(state.deadline, agent) for agent, state in self.states.items()]
        heapq.heapify(waiting)
        while waiting and waiting[0][0] <= until and len(self.changes) < most:
            agent = waiting[0][1]
            state = self._fire_instant(agent, self.states[agent])
            heapq.heapreplace(waiting, (state.deadline, agent))

    def _fire_instant(self, agent: str, first: AgentState) -> AgentState:
        state, steps, instant = first, [], first.deadline
        for _ in range(limits.MICROSTEPS + len(first.pending)):
            try:
                new, error = self._kernel.expire(state), None
            except StepError as failure:
                new, error = self._kernel.abandon(state), failure
            if new.seq != state.seq or new.outputs or error:
                steps.append(Change(agent, new, new.seq != state.seq, error=error))
            state = new
            if state.deadline > instant:
                break
        else:
            cycle = " → ".join(dict.fromkeys(step.state.shown[0] for step in steps[-100:]))
            error = StepError(
                f"timers with no delay never came to rest, in the cycle {cycle or first.shown[0]}"
            )
            state = self._kernel.abandon(first)
            steps = [Change(agent, state, has_snapshot=False, error=error)]
        self.changes += steps
        self.states[agent] = state
        return state
