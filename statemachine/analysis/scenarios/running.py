"""Runs scenarios on `kernel.advance`, and counts the transitions that they take."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from statemachine.analysis.scenarios.matching import (
    mismatches,
    unexpected_error,
    unexpected_refusal,
)
from statemachine.analysis.scenarios.reading import Scenario, retry_time
from statemachine.analysis.scenarios.shape import StepShape
from statemachine.definition.model import Definition, Record, Transition, endings
from statemachine.definition.yaml.document import Node
from statemachine.errors import InputError, Problem, StepError, suggestion
from statemachine.kernel.advance import advance
from statemachine.kernel.agents import Agents, AgentStep, Progress, Sent
from statemachine.kernel.mail import BELOW, addressed
from statemachine.kernel.retry import first_acceptance
from statemachine.kernel.state import AgentState, Data, Refusal
from statemachine.kernel.step import Kernel
from statemachine.kernel.tasks import invocations
from statemachine.records import outputs_of
from statemachine.simulation.explanation import Explainer, describe
from statemachine.times import format_duration, format_time, parse_duration

_AGENT = "agent"
# A short timer that restarts itself would otherwise make a long wait run for hours.
_STEPS_IN_A_WAIT = 100_000
_TRACE_LINES = 12


@dataclass
class ScenarioResult:
    problems: list[Problem] = field(default_factory=list)
    # What led up to a failure.
    trace: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        return [*map(str, self.problems), *(f"  {line}" for line in self.trace)]


class TransitionCoverage:
    """Which of a machine's transitions no scenario has taken so far."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.missed = {it.id: it for it in definition.transitions.values() if it.kind != "initial"}
        self._total = len(self.missed)

    def lines(self, *, lists_inherited: bool) -> Iterator[str]:
        definition, missed = self._definition, sorted(self.missed.values(), key=lambda it: it.place)
        yield f"{definition.name}: {self._total - len(missed)} of {self._total} transitions taken"
        listed = [it for it in missed if lists_inherited or it.place.file == definition.file]
        for item in listed:
            guard = f" when {item.when.text}" if item.when else ""
            yield f"  {item.place}: not taken: {describe(definition, item)}{guard}"
        if inherited := len(missed) - len(listed):
            yield f"  not taken: {inherited} inherited from the base; --strict lists them"


class Runner:
    """It compiles each machine once for all its scenarios."""

    def __init__(self) -> None:
        self._enabled: set[int] = set()
        self._kernel = cache(lambda definition: Kernel(definition, self._watch))
        # By digest, since several files may reach one machine by different paths.
        self.coverage: dict[str, TransitionCoverage] = {}

    def run(self, scenario: Scenario) -> ScenarioResult:
        """Stops at the first step that goes wrong."""
        definition = scenario.definition
        coverage = self.coverage.setdefault(definition.digest, TransitionCoverage(definition))
        self._enabled.clear()
        try:
            play = _Play(self._kernel(definition), scenario.start, self._enabled, coverage)
        except (InputError, StepError) as error:
            return ScenarioResult([Problem(scenario.place, f"the agent cannot start: {error}")])
        for step, node in scenario.steps:
            if problems := list(play.step(step, node)):
                return ScenarioResult(problems, play.trace())
        return ScenarioResult()

    def _watch(
        self, owner: Transition | Record, holds: bool, data: Data, state: AgentState
    ) -> None:
        # These may leave no move to count; and as they exit nothing, no rival can displace them.
        if holds and isinstance(owner, Transition) and (owner.kind == "open" or not owner.moves):
            self._enabled.add(owner.id)


class _Play:
    """One agent going through one scenario, with its children and those that it sends to."""

    def __init__(
        self, kernel: Kernel, start: int, enabled: set[int], coverage: TransitionCoverage
    ) -> None:
        self._kernel, self._enabled, self._coverage = kernel, enabled, coverage
        self._start = self._now = start
        self._steps: list[AgentStep] = []
        self._latest: list[AgentStep] = []
        self._sent: tuple[AgentState, str, Data] | None = None
        self._agents = Agents(kernel)
        self._states = self._agents.states
        self._commit(advance(self._agents, Sent(_AGENT), start))

    def step(self, step: StepShape, node: Node) -> Iterator[Problem]:
        if message := self._act(step):
            yield Problem(node["refused"].place, message)
            return
        if "retry_at" in step.model_fields_set:
            wanted, found = retry_time(step, self._now), self._retry_at()
            if wanted != found:
                message = (
                    f"expected retry_at {self._time_text(wanted)}, found {self._time_text(found)}"
                )
                yield Problem(node["retry_at"].place, message)
        if step.expect:
            if (agent := _agent_id(step.expect.agent)) not in self._states:
                hint = suggestion(step.expect.agent or "", list(map(_address, self._states)))
                yield Problem(node["expect"]["agent"].place, f"there is no such agent{hint}")
                return
            own = [item for item in self._latest if item.agent == agent]
            shown = [item.state.view.shows for item in own if item.has_snapshot]
            outputs = [output for item in own for output in outputs_of(agent, item.state)]
            state = self._states[agent].successor(self._now)
            yield from mismatches(step.expect, node["expect"], state, shown, outputs)

    def _act(self, step: StepShape) -> str:
        """Sends or waits. Gives how the outcome differs from the step's `refused`, if it does."""
        receiver, refusal = self._kernel, None
        try:
            if step.send is not None:
                receiver = receiver.locate(agent := _agent_id(step.to)).kernel
                data = self._checked(receiver, agent, step.send, step.data)
                refusal = self._send(agent, step.send, data)
            elif step.wait is not None:
                self._wait(parse_duration(step.wait))
        except (InputError, StepError) as error:
            self._enabled.clear()
            self._latest, self._sent = [], None
            return unexpected_error(step, str(error), receiver.definition)
        return unexpected_refusal(step, refusal, receiver.definition)

    def trace(self) -> list[str]:
        rows = [self._row(step) for step in self._steps[-_TRACE_LINES:]]
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        lines = ["…"] if len(self._steps) > _TRACE_LINES else []
        lines += [f"{at:>{widths[0]}}  {cause:<{widths[1]}}  {shown}" for at, cause, shown in rows]
        state = self._sent[0] if self._sent else self._states[_AGENT]
        explainer = Explainer(state.configuration.definition)
        if self._sent:
            why = explainer.event(*self._sent, self._now)
        else:
            why = explainer.agent(state, self._now)
        return [*lines, why.summary, *(f"  {item}" for item in (*why.attempts, *why.timers))]

    def _send(self, agent: str, event: str, data: Data) -> Refusal | None:
        progress = advance(self._agents, Sent(agent, event, data), self._now)
        assert progress.own is not None
        assert progress.own.before is not None
        self._sent = progress.own.before, event, data
        if refusal := progress.own.state.refusal:
            self._enabled.clear()
        self._commit(progress)
        return refusal

    def _retry_at(self) -> int | None:
        """When timers alone would make the command that was just refused legal."""
        refused = next((step for step in self._latest if step.state.refusal), None)
        found = first_acceptance(self._agents, refused) if refused else None
        # What only the look ahead took does not count as tested.
        self._enabled.clear()
        return found

    def _time_text(self, time: int | None) -> str:
        if time is None:
            return "null"
        wait = f" (in {format_duration(time - self._now)})" if time > self._now else ""
        return f"{format_time(time)}{wait}"

    def _checked(self, kernel: Kernel, agent: str, event: str, written: Data) -> Data:
        """No handler runs here, so a scenario sends the end of a task itself."""
        state = self._states.get(agent)
        for invoke in kernel.definition.task_invokes.values():
            if event in endings(invoke.id):
                if not (state and any(it.invoke == invoke.id for it in invocations(state))):
                    raise InputError(f"{event} cannot come, since '{invoke.id}' is not running")
                return kernel.intake.check_report(event, written)
        return kernel.intake.check(event, written)

    def _wait(self, duration: int) -> None:
        self._now += duration
        self._sent = None
        progress = advance(self._agents, None, self._now, _STEPS_IN_A_WAIT)
        if progress.fired >= _STEPS_IN_A_WAIT:
            raise StepError(
                f"timers fired over {_STEPS_IN_A_WAIT:,} times; wait for a shorter time"
            )
        self._commit(progress)

    def _commit(self, progress: Progress) -> None:
        failed = (it.error for it in progress.steps if it.error and not self._is_handled(it.agent))
        for error in (*progress.postponed, *failed):
            raise error
        self._agents.update(progress.states)
        self._latest = progress.steps
        self._steps += progress.steps
        own = (step for step in progress.steps if Kernel.of(step.state) is self._kernel)
        for taken in (*self._enabled, *(it.transition for step in own for it in step.state.moves)):
            self._coverage.missed.pop(taken, None)

    def _is_handled(self, agent: str) -> bool:
        """Whether the agent is a child, and a transition of its parent takes its failure."""
        _, _, parent, invoke, _ = self._kernel.locate(agent)
        if not (parent and invoke):
            return False
        transitions = self._kernel.locate(parent).kernel.definition.transitions.values()
        return any(endings(invoke.id)[1] in it.on for it in transitions)

    def _row(self, step: AgentStep) -> tuple[str, str, str]:
        state = step.state
        cause = step.event or (
            state.last_snapshot.event or "start" if step.has_snapshot else "a timer"
        )
        shown = f"{state.view.shows} ({state.view.reason})" if step.has_snapshot else "no change"
        if state.refusal or step.error:
            shown = (
                f"refused ({state.refusal.reason})" if state.refusal else f"failed: {step.error}"
            )
        emitted = "".join(f"  » {name}" for name, _ in state.outputs)
        cause = cause if step.agent == _AGENT else f"{_address(step.agent)}: {cause}"
        return f"+{format_duration(state.now - self._start)}", cause, shown + emitted


def _agent_id(address: str | None) -> str:
    return addressed(_AGENT, address or _AGENT)


def _address(agent: str) -> str:
    return BELOW + agent.removeprefix(f"{_AGENT}/") if agent.startswith(f"{_AGENT}/") else agent
