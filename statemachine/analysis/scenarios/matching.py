"""Compares what a step expects with what the agent did."""

import glob
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from statemachine.analysis.scenarios.shape import ExpectShape, OutputShape, StepShape, Values
from statemachine.definition.datatypes import Type
from statemachine.definition.model import Definition
from statemachine.definition.values import export_value
from statemachine.definition.yaml.document import Node
from statemachine.errors import InputError, Problem, quoted, suggestion
from statemachine.kernel.commands import allowed
from statemachine.kernel.state import AgentState, Refusal
from statemachine.kernel.tasks import invocations
from statemachine.records import Output, Snapshot
from statemachine.times import parse_duration, parse_time

_PLAIN_KEYS = ("state", "reason", "note", "confidence", "beneath", "event")


def mismatches(
    expect: ExpectShape, node: Node, state: AgentState, shown: list[str], outputs: list[Output]
) -> Iterator[Problem]:
    snapshot, given = Snapshot("", state), expect.model_fields_set
    pairs = {key: (getattr(expect, key), getattr(snapshot, key)) for key in _PLAIN_KEYS}
    pairs["overlays"] = sorted(expect.overlays), sorted(snapshot.overlays)
    pairs["snapshots"] = expect.snapshots, shown
    if "allowed" in given:
        names = (command.name for command in allowed(state, state.now))
        pairs["allowed"] = sorted(expect.allowed), sorted(names)
    for key, (wanted, found) in pairs.items():
        if key in given:
            yield from _compare(key, wanted, found, node[key])
    for index, name in enumerate(expect.active):
        if not any(f".{name}." in f".{leaf}." for leaf in snapshot.configuration):
            leaves = ", ".join(snapshot.configuration)
            message = f"expected {quoted(name)} to be active, found {leaves}"
            yield Problem(node["active"][index].place, message)
    yield from _fields("meta", expect.meta, snapshot.meta, node["meta"])
    yield from _variables(expect.vars, state, node["vars"])
    if "tasks" in given:
        yield from _tasks(expect.tasks, state, node["tasks"])
    if "outputs" in given:
        yield from _outputs(expect.outputs, outputs, node["outputs"])


def unexpected_refusal(step: StepShape, refusal: Refusal | None, receiver: Definition) -> str:
    """How a step that raised no error differs from its `refused`, if it does."""
    wanted = step.refused
    if refusal is None:
        return "" if wanted is None else f"expected {step.send} to be refused, but it was accepted"
    reason, note = refusal
    if wanted == reason or _is_part(wanted, note, receiver):
        return ""
    found = f"{step.send} was refused with the reason {reason}: {note}"
    if wanted:
        return f"expected {quoted(wanted)}, found: {found}"
    return f"{found.rstrip('.')}; if that is right, add 'refused: {reason}'"


def unexpected_error(step: StepShape, error: str, receiver: Definition) -> str:
    """How a step that raised this error differs from its `refused`, if it does."""
    wanted = step.refused
    if wanted is None:
        return error
    if step.send not in receiver.commands:
        is_expected = _is_part(wanted, error, receiver)
        return "" if is_expected else f"expected {quoted(wanted)}, found: {error}"
    # Words meant for a refusal's note may be in an error too, which quotes fields and guards.
    if f": {error}".endswith(f": {wanted}"):
        return ""
    return f"expected a refusal with {quoted(wanted)}, found an error: {error}"


def _is_part(wanted: str | None, text: str, receiver: Definition) -> bool:
    # A reason's name may turn up by chance in the note of another, or in an error.
    is_reason = wanted in receiver.reasons and receiver.commands
    return wanted is not None and not is_reason and fits(f"...{wanted}...", text)


def fits(wanted: Any, found: Any) -> bool:
    """A mapping may name only some keys, and a duration or time may be spelled in any way."""
    if isinstance(wanted, dict) and isinstance(found, Mapping):
        is_part = all(key in found and fits(item, found[key]) for key, item in wanted.items())
        return is_part and bool(wanted or not found)
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(map(fits, wanted, found))
    if isinstance(wanted, bool) or isinstance(found, bool):
        return wanted is found
    if isinstance(wanted, str) and isinstance(found, str):
        pattern = "*".join(map(glob.escape, wanted.split("...")))
        return fnmatchcase(found, pattern) or _same_time(wanted, found)
    # A duration is exported as a float, so a count of 60 is not "1m".
    if isinstance(wanted, str) and isinstance(found, float):
        with suppress(InputError):
            return parse_duration(wanted) == parse_duration(found)
    if isinstance(wanted, int | float) and isinstance(found, float):
        return abs(wanted - found) < 1e-9
    return bool(wanted == found)


def _same_time(wanted: str, found: str) -> bool:
    with suppress(InputError):
        return found.endswith("Z") and parse_time(wanted) == parse_time(found)
    return False


def _compare(what: str, wanted: Any, found: Any, node: Node) -> Iterator[Problem]:
    if not fits(wanted, found):
        yield _mismatch(what, wanted, found, node)


def _mismatch(what: str, wanted: Any, found: Any, node: Node) -> Problem:
    wanted, found = (json.dumps(value, ensure_ascii=False) for value in (wanted, found))
    return Problem(node.place, f"expected {what} {wanted}, found {found}")


def _fields(
    what: str, wanted: Mapping[str, Any], found: Mapping[str, Any], node: Node
) -> Iterator[Problem]:
    for key, value in wanted.items():
        if key in found:
            yield from _compare(f"{what}.{key}", value, found[key], node[key])
        else:
            yield Problem(node[key].heading, f"{what} has no {quoted(key)}{suggestion(key, found)}")


def _variables(wanted: Mapping[str, Any], state: AgentState, node: Node) -> Iterator[Problem]:
    declared = state.configuration.definition.variables
    found = {
        name: _variable(variable.type, value)
        for (name, variable), value in zip(declared.items(), state.values, strict=True)
    }
    sets = {
        name: sorted(map(str, value))
        for name, value in wanted.items()
        if isinstance(value, list) and name in declared and declared[name].type.kind == "set"
    }
    return _fields("vars", {**wanted, **sets}, found, node)


def _variable(type_: Type, value: Any) -> Any:
    if type_.kind == "timer":
        return "running" if isinstance(value, int) else export_value(type_, value) or "stopped"
    exported = export_value(type_, value)
    return sorted(exported) if type_.kind == "set" else exported


def _tasks(wanted: Mapping[str, Values], state: AgentState, node: Node) -> Iterator[Problem]:
    running = {invocation.invoke: invocation.args for invocation in invocations(state)}
    if wanted.keys() != running.keys():
        yield _mismatch("tasks", sorted(wanted), sorted(running), node)
        return
    for name, args in wanted.items():
        yield from _fields(name, args, running[name], node[name])


def _outputs(wanted: Sequence[OutputShape], found: list[Output], node: Node) -> Iterator[Problem]:
    names = [item.output for item in wanted], [item.output for item in found]
    if names[0] != names[1]:
        yield _mismatch("outputs", *names, node)
        return
    for index, (item, output) in enumerate(zip(wanted, found, strict=True)):
        yield from _fields(item.output, item.data, output.data, node[index]["data"])
