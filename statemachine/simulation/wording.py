"""Text, lists, durations, conditions and events, worded for use in a sentence."""

import json
from collections.abc import Iterable, Sequence

from statemachine.definition.model import Definition, Term
from statemachine.simulation.agent_samples import is_made_up
from statemachine.simulation.samples import Stimulus

_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1))
_LONGEST_VALUE = 40


def plain(text: str) -> str:
    """One line, without the characters that XML forbids or that a terminal acts on."""
    return "".join(char for char in " ".join(text.split()) if char.isprintable())


def shortened(text: str, width: int) -> str:
    text = plain(text[: width * 4])
    return text if len(text) <= width else text[: width - 1] + "…"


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
        if count:
            parts.append(f"{count} {unit}")
    return " ".join(parts) or "0 s"


def conjunct(test: Term) -> str:
    """Its text, fit to stand beside an `and`."""
    return f"({test.text})" if test.op in ("or", "if") else test.text


def all_of(tests: Sequence[Term]) -> str:
    return tests[0].text if len(tests) == 1 else " and ".join(map(conjunct, tests))


def with_data(definition: Definition, stimulus: Stimulus) -> str:
    """The event, with the fields that say something: not those that are off, or made up."""
    event, words = definition.events.get(stimulus.event), []
    if event is None:
        return stimulus.event
    for field in event.fields:
        value = stimulus.written.get(field.name)
        if is_made_up(value):
            if not field.is_required:
                words.append(f"its {field.name}")
        elif value is True:
            words.append(field.name)
        elif field.type.kind == "duration" and stimulus.data.get(field.name) is not None:
            if value is not None:
                words.append(f"{field.name} {spoken(stimulus.data[field.name])}")
        elif value is not None and (value is not False or field.default):
            words.append(f"{field.name} {_value(value)}")
    return f"{stimulus.event} with {either(words, 'and')}" if words else stimulus.event


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{key} {_value(item)}' for key, item in value.items())})"
    return shortened(json.dumps(value, ensure_ascii=False), _LONGEST_VALUE)
