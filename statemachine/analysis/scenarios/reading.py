"""A scenario file to checked scenarios, with every fault in it reported at once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from statemachine.analysis.scenarios.shape import (
    ScenarioFileShape,
    ScenarioShape,
    SettingShape,
    StepShape,
)
from statemachine.definition.checking.report import Report
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.definition.yaml.document import Node, parse_document, read_source
from statemachine.definition.yaml.locations import locate_from, shipped_names
from statemachine.definition.yaml.reading import read_shape
from statemachine.errors import DefinitionError, InputError, Place, Problem, quoted
from statemachine.times import parse_duration, parse_time

# Gives the machine for a shipped name or a path, with its host functions bound.
Loader = Callable[[str], Definition]

_START = parse_time("2026-01-05T09:00:00Z")


@dataclass(frozen=True)
class Scenario:
    name: str
    place: Place
    definition: Definition
    start: int
    steps: list[tuple[StepShape, Node]]


def read_scenarios(path: Path, load: Loader, machine: str | None = None) -> list[Scenario]:
    """Raises DefinitionError, for faults in the file or in its machine.

    `machine` takes the place of the one that the file names.
    """
    report = Report([])
    root = parse_document(read_source(path), str(path), report.problems)
    if isinstance(root.value, dict) and root.value.keys() & {"states", "extends"}:
        message = "this is a machine; 'test' takes scenario files, which have the key 'scenarios'"
        raise DefinitionError([Problem(root.place, message)])
    shape = read_shape(ScenarioFileShape, root, report.problems)
    definition = load(machine or _machine(shape.machine, root["machine"], path))
    definition, start = _setting(shape, root, definition, _START, report)
    if not shape.scenarios:
        report.lacks(root["scenarios"], "there are no scenarios here")
    scenarios = []
    for name, written in shape.scenarios.items():
        node = root["scenarios"][name]
        setting = _setting(written, node, definition, start, report)
        scenarios.append(Scenario(name, node.heading, *setting, _steps(written, node, report)))
    if report.problems:
        raise DefinitionError(report.problems)
    return scenarios


def _machine(reference: str, node: Node, path: Path) -> str:
    try:
        file = locate_from(reference, path)
    except InputError as error:
        raise DefinitionError([Problem(node.place, str(error))]) from None
    return reference if reference in shipped_names() else str(file)


def _setting(
    shape: SettingShape, node: Node, definition: Definition, start: int, report: Report
) -> tuple[Definition, int]:
    for name, value in shape.params.items():
        with report.at(node["params"][name]):
            definition = with_params(definition, {name: value})
    with report.at(node["start"]):
        start = start if shape.start is None else parse_time(shape.start)
    return definition, start


def retry_time(step: StepShape, now: int) -> int | None:
    """The time that a step's `retry_at` stands for. Raises InputError."""
    if step.retry_at is None:
        return None
    with suppress(InputError):
        return now + parse_duration(step.retry_at)
    with suppress(InputError):
        return parse_time(step.retry_at)
    raise InputError(
        f"{quoted(step.retry_at)} is not a duration or a time; write 90s or 2026-03-02T09:00:00Z"
    )


def _steps(shape: ScenarioShape, node: Node, report: Report) -> list[tuple[StepShape, Node]]:
    steps = [(step, node["steps"][index]) for index, step in enumerate(shape.steps)]
    for step, written in steps:
        if step.send is not None and step.wait is not None:
            report.add(written["wait"].heading, "a step has 'send' or 'wait', not both")
        if step.send is None:
            for key in step.model_fields_set & {"data", "refused", "to"}:
                report.lacks(written, f"'{key}' belongs in a step with 'send'")
        if "retry_at" in step.model_fields_set and step.refused is None:
            report.lacks(written, "'retry_at' belongs in a step with 'refused'")
        with report.at(written["retry_at"]):
            retry_time(step, 0)
        checks = step.expect and step.expect.model_fields_set - {"agent"}
        if "expect" in step.model_fields_set and not checks:
            report.lacks(
                written["expect"], "this 'expect' checks nothing; add a key such as 'state'"
            )
        elif not step.model_fields_set:
            report.lacks(written, "a step needs 'send', 'wait' or 'expect'")
        with report.at(written["wait"]):
            parse_duration(step.wait or 0)
    damaged = node["steps"].damaged or any(written.damaged for _, written in steps)
    if not damaged and not any(step.model_fields_set & {"expect", "refused"} for step, _ in steps):
        report.lacks(node, "this scenario checks nothing; add an 'expect'")
    return steps
