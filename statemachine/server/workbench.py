"""Tries steps on a scratch agent. The page sends all its steps each time, so nothing is kept."""

import json
from functools import lru_cache
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

from statemachine.definition.calendars import Calendar
from statemachine.definition.model import Definition, endings
from statemachine.definition.parameters import with_params
from statemachine.diagram.frames import render_svg
from statemachine.errors import InputError, StepError
from statemachine.kernel.advance import advance
from statemachine.kernel.agents import Agents, Progress, Sent
from statemachine.kernel.commands import allowed
from statemachine.kernel.mail import BELOW, addressed
from statemachine.kernel.retry import first_acceptance
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.kernel.tasks import invocations
from statemachine.records import Snapshot, outputs_of
from statemachine.server import limits
from statemachine.server.library import Library, as_typed, task_endings
from statemachine.server.timeline import with_timers
from statemachine.simulation.explanation import Explainer
from statemachine.simulation.prediction import forecast
from statemachine.times import format_duration, format_time, parse_duration, parse_time

Json = dict[str, Any]

# As in a scenario, so that an error that names the agent reads the same once it is saved.
_AGENT = "agent"
_START = "2026-01-05T09:00:00Z"
_MOMENTS_A_STEP = 200

# Compiling is slow, so kernels and explainers are shared. An explainer is not safe from threads.
_kernel_of, _explainer_of = lru_cache(maxsize=8)(Kernel), lru_cache(maxsize=16)(Explainer)
_one_trial_at_a_time = Lock()


class Trial(NamedTuple):
    """The steps that the page asks to run, and the machine to run them on.

    `machine` is a shipped name or a file's name. `params` are in force in `definition`.
    """

    machine: str
    definition: Definition
    params: Json
    start: int
    steps: list[Json]
    # Why each of the page's other parameters is not in force.
    unfit: tuple[str, ...] = ()


def read_trial(library: Library, body: Json) -> Trial:
    definition = library.get(body.get("machine"))
    steps, params = body.get("steps"), body.get("params") or {}
    if not isinstance(steps, list) or not all(map(_is_step, steps)):
        raise InputError("steps are a list of {send, data} and {wait}")
    if len(steps) > limits.WORKBENCH_STEPS:
        raise InputError(f"the workbench takes {limits.WORKBENCH_STEPS} steps; start again")
    if not isinstance(params, dict):
        raise InputError("params are an object of names and values")
    try:
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise InputError("some text here holds half of a surrogate pair") from None
    # An edit may have removed a parameter that is set, or narrowed it. The trial goes on without.
    fitting, unfit = {}, []
    for name, value in params.items():
        try:
            with_params(definition, {name: value})
            fitting[name] = value
        except InputError as error:
            unfit.append(str(error))
    return Trial(
        Path(body["machine"]).name,
        _with_params(definition, json.dumps(fitting)),
        {**definition.settings, **fitting},
        parse_time(body.get("start") or _START),
        steps,
        tuple(unfit),
    )


def _is_step(step: object) -> bool:
    if not isinstance(step, dict) or not isinstance(step.get("to", ""), str):
        return False
    if not isinstance(step.get("data"), dict | None):
        return False
    event = step.get("send")
    is_send = set(step) <= {"send", "data", "to"} and isinstance(event, str) and event != ""
    return is_send or set(step) == {"wait"}


@lru_cache(maxsize=8)
def _with_params(definition: Definition, params: str) -> Definition:
    """Remembered, because each new definition is laid out by Graphviz again."""
    return with_params(definition, json.loads(params))


def replay(trial: Trial) -> "Bench":
    with _one_trial_at_a_time:
        bench = Bench(_kernel_of(trial.definition), trial.start)
        for step in ({}, *trial.steps):
            bench.take(step)
        return bench


def try_steps(trial: Trial, chosen: str = "") -> Json:
    """What each step did, every agent's snapshot, and a close look at the `chosen` one."""
    bench = replay(trial)
    agent, state = bench.find(chosen)
    return {
        "log": bench.log,
        "unfit": trial.unfit,
        "now": bench.now,
        "agents": [_shown(*item) for item in bench.agents.states.items()],
        "chosen": _address(agent),
        "variables": bench.variables(state),
        "allowed": [command.name for command in allowed(state, bench.now)],
        "tasks": [
            {"id": task.invoke, "task": task.task, "args": task.args} for task in invocations(state)
        ],
        "calendars": [
            _calendar(item, bench.now) for item in state.configuration.definition.calendars.values()
        ],
        "forecast": with_timers(forecast(state, bench.now), Snapshot(agent, state)),
    }


def draw(trial: Trial, chosen: str, *, card: bool) -> str:
    agent, state = replay(trial).find(chosen)
    return render_svg(state.configuration.definition, Snapshot(agent, state), card=card)


def _calendar(calendar: Calendar, now: int) -> Json:
    return {
        "name": calendar.name,
        "zone": calendar.zone,
        "isOpen": calendar.is_open(now),
        "changesAt": calendar.next_change(now),
    }


def _address(agent: str) -> str:
    """As a scenario's `to` names the agent. The scratch agent itself has the empty address."""
    if agent.startswith(f"{_AGENT}/"):
        return BELOW + agent.removeprefix(f"{_AGENT}/")
    return "" if agent == _AGENT else agent


def _shown(agent: str, state: AgentState) -> Json:
    return Snapshot(agent, state).to_dict() | {"agent": _address(agent)}


class Bench:
    """Logs each step as moments: the send itself, or each time at which timers fired."""

    def __init__(self, kernel: Kernel, start: int) -> None:
        self.agents, self.now, self._start = Agents(kernel), start, start
        self.log: list[Json] = []
        self._give_up_at = monotonic() + limits.WORKBENCH_SECONDS

    def take(self, step: Json) -> None:
        """The empty step starts the agent."""
        self._check_time()
        states, before = self.agents.states, dict(self.agents.states)
        target = addressed(_AGENT, step.get("to") or _AGENT)
        entry: Json = {"step": step, "error": None, "moments": [], "leftOut": 0}
        self.log.append(entry)
        if "send" in step:
            try:
                entry |= self._send(target, step)
            except (InputError, StepError) as error:
                entry["error"] = str(error)
        elif "wait" in step:
            self._wait(self.now + parse_duration(step["wait"]))
        else:
            self._commit(advance(self.agents, Sent(_AGENT), self.now), [])
        entry |= {"at": self.now, "elapsed": self._since_start(self.now)}
        entry["after"] = _shown(_AGENT, states[_AGENT])
        if target != _AGENT and target in states:
            entry["target"] = _shown(target, states[target])
        entry["changes"] = {
            f"{_address(agent)} {name}".strip(): change
            for agent in dict.fromkeys((_AGENT, target))
            if agent in before
            for name, change in self._changes(before[agent], states[agent]).items()
        }

    def find(self, address: str) -> tuple[str, AgentState]:
        """The agent at an address, or the scratch agent if no step has started that one."""
        agent = next((agent for agent in self.agents.states if _address(agent) == address), _AGENT)
        return agent, self.agents.states[agent]

    def variables(self, state: AgentState) -> dict[str, str]:
        declared, worded = state.configuration.definition.variables.values(), {}
        for variable, value in zip(declared, state.values, strict=True):
            if variable.is_internal:
                continue
            typed = as_typed(variable.type, value)
            if variable.type.kind == "duration" and typed is not None:
                worded[variable.name] = str(typed)
            elif variable.type.kind != "timer":
                worded[variable.name] = json.dumps(typed, ensure_ascii=False)
            elif typed in (None, "done", "paused"):
                worded[variable.name] = str(typed or "stopped")
            else:
                worded[variable.name] = f"due at +{self._since_start(parse_time(typed))}"
        return worded

    def _changes(self, before: AgentState, after: AgentState) -> dict[str, list[str]]:
        old, new = self.variables(before), self.variables(after)
        return {name: [old[name], new[name]] for name in old if old[name] != new[name]}

    def _send(self, agent: str, step: Json) -> Json:
        event, kernel = step["send"], self.agents.kernel.locate(agent).kernel
        if event in task_endings(kernel.definition):
            data = kernel.intake.check_report(event, step.get("data") or {})
            tasks = invocations(state) if (state := self.agents.get(agent)) else ()
            if not any(event in endings(task.invoke) for task in tasks):
                raise InputError(f"{event} cannot come now, since that task is not running")
        else:
            data = kernel.intake.check(event, step.get("data"))
        progress = advance(self.agents, Sent(agent, event, data), self.now)
        assert progress.own is not None
        assert progress.own.before is not None
        self._commit(progress, [])
        if refusal := progress.own.state.refusal:
            retry_at = first_acceptance(self.agents, progress.own)
            return {"refusal": refusal._asdict() | {"retry_at": retry_at and format_time(retry_at)}}
        explanation = _explainer_of(kernel.definition).event(
            progress.own.before, event, data, self.now
        )
        return {"explanation": explanation.to_dict()}

    def _wait(self, end: int) -> None:
        """Stops at each deadline, so that the log can name even a timer that moves nothing."""
        states = self.agents.states
        while (due := min(state.deadline for state in states.values())) <= end:
            self._check_time()
            self.now = max(self.now, int(due))
            timers = [
                f"{_address(agent)} {timer.name}".strip()
                for agent, state in states.items()
                if state.deadline == due
                for timer in Kernel.of(state).timers.each(state)
                if timer.deadline == due
            ]
            progress = advance(self.agents, None, self.now)
            self._commit(progress, timers)
            if progress.postponed:
                break
        self.now = end

    def _commit(self, progress: Progress, timers: list[str]) -> None:
        self.agents.update(progress.states)
        entry, steps = self.log[-1], progress.steps
        if len(entry["moments"]) == _MOMENTS_A_STEP:
            entry["leftOut"] += 1
            return
        failures = [*(step.error for step in steps if step.error), *progress.postponed]
        moment = {
            "elapsed": self._since_start(self.now),
            "timers": timers,
            "snapshots": [_shown(step.agent, step.state) for step in steps if step.has_snapshot],
            "outputs": [
                output.to_dict()
                for step in steps
                for output in outputs_of(_address(step.agent), step.state)
            ],
            "failures": list(map(str, failures)),
        }
        entry["moments"].append(moment)

    def _check_time(self) -> None:
        """A short repeating timer and a long wait could otherwise run for years."""
        if monotonic() > self._give_up_at:
            raise InputError("these steps take too long; try a shorter wait")

    def _since_start(self, time: int) -> str:
        return format_duration(time - self._start)
