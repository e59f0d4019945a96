"""What every import shares: legal names, and YAML that a designer can go on editing."""

import keyword
import re
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

from statemachine.definition.expressions.terms import RESERVED
from statemachine.definition.model import Definition
from statemachine.definition.names import is_identifier
from statemachine.definition.yaml.writing import OneLine, write_yaml

REASONS = {"reasons": {"imported": "The source gave no reason."}, "reason": "imported"}
_LINE = 100
_OUTLINE = (
    "states", "state", "transitions", "vars", "reasons", "events", "functions", "params", "outputs",
)  # fmt: skip


class Imported(NamedTuple):
    """A definition, its YAML, and each way in which it differs from its source."""

    definition: Definition
    yaml: str
    losses: list[str]


class Names:
    """Hands out each name once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._numbers: dict[str, count[int]] = {}

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{next(self._numbers.setdefault(wanted, count(2)))}"
        self._taken.add(name)
        return name

    def assign(self, wanted: dict[str, str]) -> dict[str, str]:
        """A name for each key. One that needs no change has the first claim to itself."""
        return {
            key: self.fresh(wanted[key]) for key in sorted(wanted, key=lambda k: wanted[k] != k)
        }


def state_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text) or "_"


def expression_name(text: str) -> str:
    name = state_name(text)
    if name[0].isdigit() or not name.strip("_"):
        return f"v{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in RESERVED else name


def field_name(text: str) -> str:
    name = state_name(text)
    return name if is_identifier(name) else expression_name(name)


def event_name(text: str) -> str:
    return re.sub(r"[^\w:.-]|^\.|\.$|\.(?=\.)", "_", text) or "_"


def one_or_all(names: Iterable[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(names))
    return distinct[0] if len(distinct) == 1 else distinct


def filled(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def to_yaml(document: dict[str, Any]) -> str:
    return write_yaml(_styled(document, "states", 0))


def _styled(value: Any, key: str, indent: int) -> object:
    """Whatever is short goes on one line, except the outline of states and transitions."""
    styled: object
    if isinstance(value, dict):
        inner = "state" if key == "states" and indent else None
        styled = {name: _styled(item, inner or name, indent + 2) for name, item in value.items()}
    elif isinstance(value, list):
        styled = [_styled(item, "", indent + 2) for item in value]
    else:
        return value
    is_short = indent + len(key) + len(str(value)) < _LINE
    return OneLine(styled) if is_short and key not in _OUTLINE else styled
