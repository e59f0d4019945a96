"""Scenario files into the workbench, and its steps out as one."""

from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from statemachine.agents.registry import family_name
from statemachine.analysis.scenarios.shape import ScenarioFileShape, StepShape
from statemachine.definition.datatypes import Field
from statemachine.definition.model import Definition
from statemachine.definition.values import export_value
from statemachine.definition.yaml.document import parse_document, read_source
from statemachine.definition.yaml.locations import SHIPPED
from statemachine.definition.yaml.reading import read_shape
from statemachine.definition.yaml.writing import write_yaml
from statemachine.errors import DefinitionError, InputError, Problem
from statemachine.integrations.fields import text
from statemachine.runtime.clocks import real_time
from statemachine.server.workbench import Json, Trial, replay
from statemachine.times import format_time

_RECORDED = "The expectations were recorded from what the machine did."
_USUAL = {"bool": True, "duration": "90s", "time": "2026-01-05T09:00:00Z", "json": {"key": "value"}}


def uploaded(body: Json) -> list[Json]:
    """The scenarios in a file, sent as base64 so that it is read just as `test` would read it."""
    try:
        return _read(b64decode(str(body.get("content"))), text(body.get("name")))
    except (DefinitionError, ValueError) as error:
        raise InputError(str(error)) from None


def own_scenarios(definition: Definition) -> list[Json]:
    """Those beside the machine's file, and those of the shipped machine that it comes from."""
    shipped = SHIPPED / "scenarios" / f"{family_name(definition) or definition.name}.yaml"
    found = []
    for file in (Path(definition.file).with_suffix(".scenarios.yaml"), shipped):
        # A missing or broken file only means fewer examples. `test` reports what is wrong with it.
        with suppress(DefinitionError):
            found += _read(read_source(file), file.name)
    return found


def _read(source: bytes, file: str) -> list[Json]:
    problems: list[Problem] = []
    root = parse_document(source, file, problems)
    if not (isinstance(root.value, dict) and "scenarios" in root.value):
        raise DefinitionError([Problem(root.place, "this file has no 'scenarios' key")])
    shape = read_shape(ScenarioFileShape, root, problems)
    if not problems and not shape.scenarios:
        problems.append(Problem(root.place, "there are no scenarios here"))
    if problems:
        raise DefinitionError(problems)
    return [
        {
            "name": name,
            "params": shape.params | scenario.params,
            "start": scenario.start or shape.start,
            "steps": [action for step in scenario.steps if (action := _action(step))],
            "accepted": [
                _action(step)
                for step in scenario.steps
                if step.send and not (step.refused or step.to)
            ],
        }
        for name, scenario in shape.scenarios.items()
    ]


def _action(step: StepShape) -> Json:
    if step.send:
        return {"send": step.send, "data": step.data} | ({"to": step.to} if step.to else {})
    return {"wait": step.wait} if step.wait else {}


def examples(definition: Definition, scenarios: list[Json]) -> dict[str, Json]:
    """A value for each field of each event: the first that a scenario sends, or else a made one."""
    found = {
        event.name: {field.name: _made_up(field) for field in event.fields}
        for event in definition.events.values()
    }
    for scenario in reversed(scenarios):
        for step in reversed(scenario["accepted"]):
            found.get(step["send"], {}).update(step["data"])
    return found


def first_event(definition: Definition) -> Json:
    """An event that a new agent accepts, for a newcomer to send. Empty if there is none."""
    scenarios = own_scenarios(definition)
    tried = [scenario["accepted"][0] for scenario in scenarios if scenario["accepted"]]
    tried += [{"send": name, "data": data} for name, data in examples(definition, []).items()]
    for step in tried:
        command = definition.commands.get(step["send"])
        if command and command.by == ("person",):
            continue
        entry = replay(Trial("", definition, {}, real_time(), [step])).log[-1]
        if not (entry["error"] or entry.get("refusal")):
            return {"event": step["send"], "data": step["data"]}
    return {}


def _made_up(field: Field) -> object:
    type_ = field.type
    if type_.is_number:
        bound = field.maximum if field.minimum is None else field.minimum
        return 1 if bound is None else bound
    if type_.kind == "record":
        return {member.name: _made_up(member) for member in type_.fields}
    if type_.item:
        item = _made_up(Field(field.name, type_.item))
        return {str(_made_up(Field("key", type_.key))): item} if type_.key else [item]
    if type_.kind == "duration" and field.minimum:
        return export_value(type_, field.minimum)
    return type_.values[0] if type_.values else _USUAL.get(type_.kind, f"my {field.name}")


def write_scenario(trial: Trial) -> str:
    steps = [step for entry in replay(trial).log for step in _written(entry)]
    scenario = {"description": _RECORDED, "params": trial.params, "steps": steps}
    document = {
        "machine": trial.machine,
        "start": format_time(trial.start),
        "scenarios": {"From the workbench": {key: part for key, part in scenario.items() if part}},
    }
    return write_yaml(document, compact=True)


def _written(entry: Json) -> list[Json]:
    step = {key: value for key, value in entry["step"].items() if value not in ({}, None, "")}
    if refusal := entry.get("refusal"):
        return [step | {"refused": refusal["reason"]}]
    if entry["error"]:
        # A place in the file would break the scenario at the next edit.
        return [step | {"refused": entry["error"].rpartition(".yaml:")[2].split(": ", 1)[-1]}]
    written = [step | {"expect": _expectation(entry, entry["after"])}]
    if target := entry.get("target"):
        written.append({"expect": {"agent": target["agent"]} | _expectation(entry, target)})
    return written


def _expectation(entry: Json, snapshot: Json) -> Json:
    expect = {"state": snapshot["state"], "reason": snapshot["reason"]}
    outputs = [
        item["output"]
        for moment in entry["moments"]
        for item in moment["outputs"]
        if item["agent"] == snapshot["agent"]
    ]
    return expect | {"outputs": outputs} if outputs and not entry["leftOut"] else expect
