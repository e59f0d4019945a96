"""Plays a step log again in memory, from known states, with no engine and no task handlers."""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from statemachine.definition.model import endings
from statemachine.errors import InputError, StepError
from statemachine.kernel.advance import advance
from statemachine.kernel.agents import Agents, AgentStep, Progress, Sent
from statemachine.kernel.migration import Migration, MisfitError
from statemachine.kernel.state import NEVER, NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.records import Step
from statemachine.runtime.repeats import is_start

_TIMERS_AT_ONCE = 10_000


def is_input(step: Step) -> bool:
    """Whether a host caused the step. A replay causes timers and messages again by itself."""
    was_rolled_back = step.error or (step.refused and step.refused.get("batch"))
    return bool(step.event or is_start(step)) and not (step.sender or was_rolled_back)


class LogReplay:
    def __init__(self, kernel: Kernel, states: Mapping[str, AgentState]) -> None:
        self.agents = Agents(kernel)
        self._deadlines: list[tuple[float, str]] = []
        # The ids of commands that the log has as refused, and that were accepted here.
        self._used_ids: set[tuple[str, str | None]] = set()
        self._keep(Progress([], dict(states)))

    def reach(self, time: int) -> Iterator[AgentStep]:
        """Fires every agent's timers up to `time`. Raises StepError if a function is not bound."""
        agents, deadlines = self.agents, self._deadlines
        while deadlines and deadlines[0][0] <= time:
            due = {}
            while deadlines and deadlines[0][0] <= time:
                deadline, agent = heapq.heappop(deadlines)
                if (state := agents.states.get(agent)) and state.deadline == deadline:
                    due[agent] = state
            progress = advance(Agents(agents.kernel, due, agents), None, time, _TIMERS_AT_ONCE)
            for error in progress.postponed:
                raise error
            progress.states = due | progress.states
            self._keep(progress, due)
            yield from progress.steps

    def apply(self, step: Step, time: int) -> Progress:
        """For a step that `is_input`. Raises as `advance` does."""
        if (step.agent, step.id) in self._used_ids:
            return Progress([], {})
        if step.event is None:
            # An agent may have been removed, and started again under the same id.
            self.agents.states.pop(step.agent, None)
        progress = advance(self.agents, Sent(step.agent, step.event, self._checked(step)), time)
        if step.id and step.refused and progress.own and not progress.own.state.refusal:
            self._used_ids.add((step.agent, step.id))
        self._keep(progress)
        return progress

    def _checked(self, step: Step) -> Data:
        if step.event is None:
            return NO_DATA
        kernel = self.agents.kernel.locate(step.agent).kernel
        if any(step.event in endings(invoke) for invoke in kernel.definition.task_invokes):
            return kernel.intake.check_report(step.event, step.data)
        return kernel.intake.check(step.event, step.data)

    def _keep(self, progress: Progress, unqueued: Mapping[str, object] = NO_DATA) -> None:
        for agent, state in progress.states.items():
            known = None if agent in unqueued else self.agents.states.get(agent)
            if state.deadline not in (NEVER, known and known.deadline):
                heapq.heappush(self._deadlines, (state.deadline, agent))
        self.agents.update(progress.states)


def carried(states: Mapping[str, AgentState], kernel: Kernel) -> dict[str, AgentState]:
    """The agents under another version of their machine, without those that do not fit it."""
    migration, fitted = cache(Migration), {}
    for agent, state in states.items():
        with suppress(MisfitError, InputError, StepError):
            between = migration(Kernel.of(state), kernel.locate(agent).kernel)
            fitted[agent] = between.carry(state, state.now)
    return fitted
