"""Lists, durations and events, worded for use in a sentence."""

import json
from collections.abc import Iterable

from statemachine.definition.model import Definition
from statemachine.simulation.samples import Stimulus
from statemachine.simulation.trials import is_made_up

_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1))
_LONGEST_VALUE = 40


def either(words: Iterable[str], conjunction: str = "or") -> str:
    *most, last = list(words) or [""]
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def spoken(milliseconds: int) -> str:
    """As in "90 s" and "1 h 30 min"."""
    if 1000 <= milliseconds < 120_000:
        return f"{milliseconds / 1000:g} s"
    parts = []
    for unit, size in _UNITS:
        count, milliseconds = divmod(milliseconds, size)
        parts += [f"{count} {unit}"] * bool(count)
    return " ".join(parts) or "0 s"


def with_data(definition: Definition, stimulus: Stimulus) -> str:
    """The event, with the fields that say something: not those that are off, or made up."""
    event, words = definition.events.get(stimulus.event), []
    for field in event.fields if event else ():
        value = stimulus.written.get(field.name)
        if is_made_up(value):
            words += [f"its {field.name}"] * (not field.is_required)
        elif value is True:
            words.append(field.name)
        elif field.type.kind == "duration" and stimulus.data.get(field.name) is not None:
            words += [f"{field.name} {spoken(stimulus.data[field.name])}"] * (value is not None)
        elif value is not None and (value is not False or field.default):
            words.append(f"{field.name} {_value(value)}")
    return f"{stimulus.event} with {either(words, 'and')}" if words else stimulus.event


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{key} {_value(item)}' for key, item in value.items())})"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
