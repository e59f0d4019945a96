"""Lists, durations and events as a sentence has them."""

import json
import re
from collections.abc import Iterable

from statemachine.kernel.forecast.trials import NEW_ID
from statemachine.kernel.state import Data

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


def with_data(event: str, data: Data) -> str:
    """The event, with the fields that say something: not those that are off, or made up."""
    fields = [
        name if value is True else f"{name} {_value(value)}"
        for name, value in data.items()
        if value is not None
        and value is not False
        and not re.fullmatch(rf"{NEW_ID}\d*", str(value))
    ]
    return f"{event} with {either(fields, 'and')}" if fields else event


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{key} {_value(item)}' for key, item in value.items())})"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
