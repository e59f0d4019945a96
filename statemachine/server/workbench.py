"""Tries steps on a scratch agent. The page sends all its steps each time, so nothing is kept."""

import io
from collections import deque
from threading import Timer
from typing import Any

from ruamel.yaml import YAML

from statemachine.definition.model import Definition
from statemachine.diagram.frames import render_svg
from statemachine.errors import InputError, StepError, StoreError
from statemachine.records import Output, Snapshot
from statemachine.runtime.clocks import ManualClock
from statemachine.runtime.engine import Engine
from statemachine.server import limits
from statemachine.times import format_duration, parse_time

Json = dict[str, Any]

_AGENT = "workbench"
_START = "2026-01-05T09:00:00Z"
_SHOWN_A_STEP = 20


def try_steps(definition: Definition, machine: str, steps: object) -> Json:
    """`machine` is how the scenario is to name the definition."""
    if not isinstance(steps, list) or not all(map(_is_step, steps)):
        raise InputError("steps are a list of {send, data} and {wait}")
    if len(steps) > limits.WORKBENCH_STEPS:
        raise InputError(f"the workbench takes {limits.WORKBENCH_STEPS} steps; start again")
    clock = ManualClock(_START)
    with Engine(definition, clock=clock) as engine:
        # A short repeating timer and a long wait could otherwise run for years.
        overrun = Timer(limits.WORKBENCH_SECONDS, engine.close)
        overrun.start()
        try:
            bench = _Bench(engine, clock)
            log = [bench.take({}), *map(bench.take, steps)]
        except StoreError:
            raise InputError("these steps take too long; try a shorter wait") from None
        finally:
            overrun.cancel()
        snapshot, variables = engine.snapshot(_AGENT), engine.variables(_AGENT)
        explanation = engine.explain(_AGENT).to_dict()
    return {
        "log": log,
        "snapshot": snapshot.to_dict(),
        "variables": variables,
        "explanation": explanation,
        "diagram": render_svg(definition, snapshot),
        "scenario": _scenario(machine, log),
    }


def _is_step(step: object) -> bool:
    return isinstance(step, dict) and set(step) in ({"send"}, {"send", "data"}, {"wait"})


class _Bench:
    def __init__(self, engine: Engine, clock: ManualClock) -> None:
        self._engine, self._clock = engine, clock
        self._snapshots = deque[Snapshot](maxlen=_SHOWN_A_STEP)
        self._outputs = deque[Output](maxlen=_SHOWN_A_STEP)
        self._errors = deque[Exception](maxlen=1)
        engine.subscribe(
            self._snapshots.append, on_output=self._outputs.append, on_error=self._errors.append
        )

    def take(self, step: Json) -> Json:
        for heard in (self._snapshots, self._outputs, self._errors):
            heard.clear()
        explanation = refused = None
        try:
            if "send" in step:
                result = self._engine.send(_AGENT, step["send"], step.get("data"))
                explanation = result.explain().to_dict()
            else:
                self._clock.advance(step.get("wait", 0))
                self._engine.start(_AGENT)
        except (InputError, StepError) as error:
            if "send" not in step:
                raise
            refused = str(error)
        now = self._engine.snapshot(_AGENT)
        return {
            "step": step,
            "elapsed": format_duration(parse_time(self._clock.now) - parse_time(_START)),
            "state": now.state,
            "reason": now.reason,
            "refused": refused,
            "failure": "".join(map(str, self._errors)) or None,
            "explanation": explanation,
            "snapshots": [snapshot.to_dict() for snapshot in self._snapshots],
            "outputs": [output.to_dict() for output in self._outputs],
        }


def _scenario(machine: str, log: list[Json]) -> str:
    steps = []
    for entry in log:
        step = {key: value for key, value in entry["step"].items() if value != {}}
        if entry["refused"]:
            # A place in the file would break the scenario at the next edit.
            step["refused"] = entry["refused"].rpartition(".yaml:")[2].split(": ", 1)[-1]
        else:
            step["expect"] = {"state": entry["state"], "reason": entry["reason"]}
            if 0 < len(entry["outputs"]) < _SHOWN_A_STEP:
                step["expect"]["outputs"] = [output["output"] for output in entry["outputs"]]
        steps.append(step)
    writer, text = YAML(), io.StringIO()
    writer.default_flow_style, writer.width = None, 100
    writer.indent(mapping=2, sequence=4, offset=2)
    scenarios = {"From the workbench": steps}
    writer.dump({"machine": machine, "start": _START, "scenarios": scenarios}, text)
    return text.getvalue()
