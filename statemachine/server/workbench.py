"""Tries steps on a scratch agent. The page sends all its steps each time, so nothing is kept."""

import json
from functools import lru_cache
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.diagram.frames import render_svg
from statemachine.errors import InputError, StepError
from statemachine.kernel.mail import addressed
from statemachine.kernel.timers import Timer
from statemachine.records import Output, Snapshot, trace_of
from statemachine.runtime.clocks import ManualClock
from statemachine.runtime.engine import Engine
from statemachine.server import limits
from statemachine.server.library import Library
from statemachine.times import format_duration, parse_duration, parse_time

Json = dict[str, Any]

_AGENT = "workbench"
_START = "2026-01-05T09:00:00Z"
_MOMENTS_A_STEP = 200


class Trial(NamedTuple):
    """`machine` is a shipped name or a file's name. `params` are in force in `definition`."""

    machine: str
    definition: Definition
    params: Json
    start: int
    steps: list[Json]


def read_trial(library: Library, body: Json) -> Trial:
    definition = library.get(body.get("machine"))
    steps, params = body.get("steps"), body.get("params") or {}
    if not isinstance(steps, list) or not all(map(_is_step, steps)):
        raise InputError("steps are a list of {send, data} and {wait}")
    if len(steps) > limits.WORKBENCH_STEPS:
        raise InputError(f"the workbench takes {limits.WORKBENCH_STEPS} steps; start again")
    if not isinstance(params, dict):
        raise InputError("params are an object of names and values")
    return Trial(
        Path(body["machine"]).name,
        _with_params(definition, json.dumps(params)),
        {**definition.settings, **params},
        parse_time(body.get("start") or _START),
        steps,
    )


def _is_step(step: object) -> bool:
    if not isinstance(step, dict) or not isinstance(step.get("to", ""), str):
        return False
    if not isinstance(step.get("data"), dict | None):
        return False
    return set(step) == {"wait"} or set(step) - {"data", "to"} == {"send"}


@lru_cache(maxsize=8)
def _with_params(definition: Definition, params: str) -> Definition:
    """Remembered, because each new definition is laid out by Graphviz again."""
    return with_params(definition, json.loads(params))


def try_steps(trial: Trial, *, card: bool = False) -> Json:
    """What each step did, and where the last one left the agent."""
    with Engine(trial.definition, clock=(clock := ManualClock(trial.start / 1000))) as engine:
        bench = _Bench(engine, clock)
        log = [bench.take(step) for step in ({}, *trial.steps)]
        snapshot = engine.snapshot(_AGENT)
        return {
            "log": log,
            "snapshot": snapshot.to_dict(),
            "variables": bench.variables,
            "now": parse_time(clock.now),
            "forecast": engine.forecast(_AGENT).to_dict(),
            "diagram": render_svg(trial.definition, snapshot, card=card),
        }


class _Bench:
    """A step is told as moments: the send itself, or each time at which timers fired."""

    def __init__(self, engine: Engine, clock: ManualClock) -> None:
        self._engine, self._clock = engine, clock
        self._start = parse_time(clock.now)
        self._give_up_at = monotonic() + limits.WORKBENCH_SECONDS
        self._heard: list[Snapshot | Output | Exception] = []
        self._moments: list[Json] = []
        self._left_out = 0
        self.variables: dict[str, str] = {}
        engine.subscribe(
            self._heard.append, on_output=self._heard.append, on_error=self._heard.append
        )

    def take(self, step: Json) -> Json:
        """The empty step starts the agent."""
        self._moments, self._left_out = [], 0
        explanation = refused = None
        if "send" in step:
            agent = addressed(_AGENT, step.get("to", _AGENT))
            try:
                result = self._engine.send(agent, step["send"], step.get("data"))
                explanation = result.explain().to_dict()
            except (InputError, StepError) as error:
                refused = str(error)
            self._note([])
        elif "wait" in step:
            self._wait(parse_time(self._clock.now) + parse_duration(step["wait"]))
        else:
            self._engine.start(_AGENT)
            self._note([])
        now, before = self._engine.snapshot(_AGENT), self.variables
        self.variables = self._read_variables()
        return {
            "step": step,
            "elapsed": self._elapsed(),
            "state": now.state,
            "reason": now.reason,
            "refused": refused,
            "explanation": explanation,
            "moments": self._moments,
            "leftOut": self._left_out,
            "changes": {
                name: [old, self.variables[name]]
                for name, old in before.items()
                if old != self.variables[name]
            },
        }

    def _read_variables(self) -> dict[str, str]:
        declared, worded = self._engine.definition.variables, {}
        for name, value in self._engine.variables(_AGENT).items():
            if declared[name].type.kind != "timer":
                worded[name] = json.dumps(value, ensure_ascii=False)
            elif value in (None, "done", "paused"):
                worded[name] = value or "stopped"
            else:
                worded[name] = f"due at +{format_duration(parse_time(value) - self._start)}"
        return worded

    def _wait(self, end: int) -> None:
        while timers := self._timers():
            if (due := min(timer.deadline for _, timer in timers)) > end:
                break
            self._clock.advance_to(max(due, parse_time(self._clock.now)) / 1000)
            fired = [it.name for agent, it in timers if (agent, it.deadline) == (_AGENT, due)]
            self._note(fired, unless_empty=True)
        self._clock.advance_to(end / 1000)

    def _timers(self) -> list[tuple[str, Timer]]:
        """Other agents' too, since those can change this one, or never end."""
        snapshots = self._engine.snapshots()
        return [(item.agent, timer) for item in snapshots for timer in trace_of(item).timers]

    def _note(self, timers: list[str], *, unless_empty: bool = False) -> None:
        # A short repeating timer and a long wait could otherwise run for years.
        if monotonic() > self._give_up_at:
            raise InputError("these steps take too long; try a shorter wait")
        # The log is one agent's.
        heard = [item for item in self._heard if getattr(item, "agent", _AGENT) == _AGENT]
        self._heard.clear()
        if unless_empty and not (timers or heard):
            return
        if len(self._moments) == _MOMENTS_A_STEP:
            self._left_out += 1
        else:
            moment = {
                "elapsed": self._elapsed(),
                "timers": timers,
                "snapshots": [item.to_dict() for item in heard if isinstance(item, Snapshot)],
                "outputs": [item.to_dict() for item in heard if isinstance(item, Output)],
                "failures": [str(item) for item in heard if isinstance(item, Exception)],
            }
            self._moments.append(moment)

    def _elapsed(self) -> str:
        return format_duration(parse_time(self._clock.now) - self._start)
