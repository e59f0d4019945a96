"""What every import shares: legal names, and YAML that a designer can go on editing."""

import io
import keyword
import re
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from statemachine.definition.expressions.terms import RESERVED
from statemachine.definition.model import Definition
from statemachine.definition.names import is_identifier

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
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 1_000_000
    yaml.dump(_styled(document, "states", 0), text)
    return text.getvalue()


def _styled(value: Any, key: str, indent: int) -> Any:
    """Whatever is short goes on one line, except the outline of states and transitions."""
    styled: Any
    if isinstance(value, dict):
        inner = "state" if key == "states" and indent else None
        styled = CommentedMap({k: _styled(v, inner or k, indent + 2) for k, v in value.items()})
    elif isinstance(value, list):
        styled = CommentedSeq(_styled(item, "", indent + 2) for item in value)
    else:
        # Inside { }, other YAML readers stumble on a bare `?`.
        return DoubleQuotedScalarString(value) if "?" in str(value) else value
    if key not in _OUTLINE and indent + len(key) + len(str(value)) < _LINE:
        styled.fa.set_flow_style()
    return styled
