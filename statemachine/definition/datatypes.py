"""The types of the expression language, and which may stand for which."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from statemachine.definition.names import unknown


@dataclass(frozen=True)
class Type:
    """`kind` is a name in `PLAIN`, or enum, list, map, record, none or unknown.

    Literal text is an enum with no name, so that it can be checked against a named one.
    """

    kind: str
    optional: bool = False
    name: str = ""
    values: tuple[str, ...] = ()
    key: "Type | None" = None
    item: "Type | None" = None
    fields: "tuple[Field, ...]" = ()

    def __str__(self) -> str:
        text = self.name or {"enum": "str", "none": "None"}.get(self.kind, self.kind)
        if self.item:
            text += f"[{self.key}, {self.item}]" if self.key else f"[{self.item}]"
        return f"{text}?" if self.optional and self.kind != "none" else text

    @cached_property
    def size(self) -> int:
        return 1 + sum(part.size for part in self._parts)

    @cached_property
    def height(self) -> int:
        return 1 + max((part.height for part in self._parts), default=0)

    @property
    def _parts(self) -> "list[Type]":
        return [self.item] if self.item else [item.type for item in self.fields]

    @cached_property
    def required(self) -> "Type":
        return replace(self, optional=False) if self.optional else self

    @cached_property
    def or_none(self) -> "Type":
        return replace(self, optional=True)

    @property
    def is_text(self) -> bool:
        return self.kind in ("str", "enum")

    @property
    def is_number(self) -> bool:
        return self.kind in ("int", "float")


@dataclass(frozen=True)
class Field:
    """A named, typed value: of an event, an output or a record, or a parameter or variable."""

    name: str
    type: Type
    default: Any = field(default=None, hash=False)
    minimum: float | None = None
    maximum: float | None = None
    description: str = ""
    transient: bool = False

    @property
    def is_internal(self) -> bool:
        """True for the variable of an invoke, a calendar or `defer`, which no file declares."""
        return "." in self.name

    @property
    def has_limits(self) -> bool:
        return self.minimum is not None or self.maximum is not None

    @property
    def is_required(self) -> bool:
        return self.default is None and not self.type.optional


PLAIN = {
    kind: Type(kind)
    for kind in ("bool", "int", "float", "str", "duration", "time", "json", "set", "timer")
}
BOOL, INT, FLOAT, STR, DURATION, TIME, JSON, *_ = PLAIN.values()
NONE = Type("none", optional=True)
PATTERN = Type("str", name="pattern")
# The type of something already reported as faulty. It fits everywhere, so one fault is one message.
UNKNOWN = Type("unknown")


def literal(*values: str) -> Type:
    return Type("enum", values=values)


def parse_type(text: str, named: Mapping[str, Type], depth: int = 0) -> Type:
    """Reads text such as `map[Tier, int]?`. Raises ValueError."""
    text = text.strip()
    if depth > 8:
        raise ValueError("this type is nested too deeply")
    if text.endswith("?"):
        return parse_type(text[:-1], named, depth + 1).or_none
    if match := re.fullmatch(r"(?:list\[|map\[([^,]*),)(.*)\]", text):
        key = parse_type(match[1], named, depth + 1) if match[1] is not None else None
        item = parse_type(match[2], named, depth + 1)
        if key and (not key.is_text or key.optional):
            raise ValueError(f"a map's keys are str or an enum, not {key}")
        if item.kind in ("set", "timer"):
            raise ValueError(
                f"a {item.kind} cannot be inside a list or a map;"
                " declare it as a variable of its own"
            )
        return Type("map" if key else "list", key=key, item=item)
    if found := PLAIN.get(text) or named.get(text):
        return found
    if text == PATTERN.name:
        return PATTERN
    known = [*PLAIN, *named, "list[str]", "map[str, str]"]
    raise ValueError(unknown("type", text, known))


def fits(given: Type, wanted: Type) -> bool:
    """Whether every value of `given` is a value of `wanted`."""
    if "unknown" in (given.kind, wanted.kind):
        return True
    if given.optional and not wanted.optional:
        return False
    if given.kind == "none":
        return True
    if wanted.kind == "enum":
        return given.kind == "enum" and set(given.values) <= set(wanted.values)
    if (given.kind, wanted.kind) in (("enum", "str"), ("int", "float")):
        return True
    if given.kind != wanted.kind or given.name != wanted.name:
        return False
    pairs = (given.key, wanted.key), (given.item, wanted.item)
    return all(fits(part, whole) for part, whole in pairs if part and whole)


def common(first: Type, second: Type) -> Type | None:
    """The narrowest type that holds both, if there is one."""
    if first is second:
        return first
    if first.kind == "none" or second.kind == "none":
        return (second if first.kind == "none" else first).or_none
    one, other = first.required, second.required
    if fits(other, one) and one.item != UNKNOWN:
        joined = one
    elif fits(one, other):
        joined = other
    elif one.kind == other.kind == "enum":
        joined = literal(*dict.fromkeys(one.values + other.values))
    else:
        return None
    return joined.or_none if first.optional or second.optional else joined
