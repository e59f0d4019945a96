"""A YAML tree to pydantic shapes, with every fault placed and the sound parts kept."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticKnownError

from statemachine.definition.yaml.document import Node
from statemachine.errors import DefinitionError, Problem, quoted, suggestion


class Shape(BaseModel):
    """A mapping with known keys. `read_shape` reports the others, so that it can suggest a fix."""

    model_config = ConfigDict(
        extra="allow",
        strict=True,
        frozen=True,
        defer_build=True,
        json_schema_extra={"additionalProperties": False},
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, value: object) -> object:
        """`transitions:` with nothing under it means none."""
        if not isinstance(value, dict):
            return value
        empty = _sections(cls)
        return {key: item for key, item in value.items() if item is not None or key not in empty}


@cache
def _sections(shape: type[Shape]) -> set[str]:
    return {name for name, field in shape.model_fields.items() if field.default in ([], {}, "")}


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, bool | int | float) else value


# YAML reads `after: 60` and `when: true` as a number and a boolean.
Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
AnyShape = TypeVar("AnyShape", bound=Shape)


def many(item: Any) -> BeforeValidator:
    """Lets one item stand for a list of one."""
    return BeforeValidator(
        lambda value: value if isinstance(value, list) else [value],
        json_schema_input_type=list[item] | item,
    )


def or_short(shape: type[Shape], key: str) -> BeforeValidator:
    """Lets a bare value stand for `{key: value}`."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict) else {key: value},
        json_schema_input_type=shape | str | list[str],
    )


def _keep_text(value: object, validate: Any) -> object:
    return value if isinstance(value, str) else validate(value)


def or_text(shape: Any) -> WrapValidator:
    """Lets text through as it is."""
    return WrapValidator(_keep_text, json_schema_input_type=shape | str)


def text_or_cases(value: object) -> object:
    """The checker reads `cases`, since it also finds them in values that have no shape."""
    text = _as_text(value)
    if isinstance(text, str) or (isinstance(value, dict) and "cases" in value):
        return text
    raise PydanticKnownError("string_type")


def read_shape(shape: type[AnyShape], root: Node, problems: list[Problem]) -> AnyShape:
    """Validates `root`. Faulty values are reported and cut out, so that the rest can be checked."""
    while True:
        try:
            result = shape.model_validate(root.plain())
        except ValidationError as error:
            faults = [(_trail(root, detail), detail) for detail in error.errors()]
            for trail, detail in faults:
                if not any(problem.place == trail[-1].heading for problem in problems):
                    problems.append(_problem(trail[-1], detail))
            if any(len(trail) == 1 for trail, _ in faults):
                raise DefinitionError(problems) from None
            for trail, _ in faults:
                _cut(trail[-2], trail[-1])
        else:
            for part, node in shapes_in(result, root):
                problems += _bad_keys(part, node)
            return result


def shapes_in(value: object, node: Node) -> Iterator[tuple[Shape, Node]]:
    """A shape and all those inside it, each with the node that it was read from."""
    parts: Iterable[tuple[str | int, object]] = ()
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
    elif isinstance(value, Shape):
        yield value, node
        # A key that is a Python keyword has `_` after its attribute's name.
        parts = [(name.removesuffix("_"), item) for name, item in vars(value).items() if item]
    for key, item in parts:
        # Most values are text, and asking pydantic about each one is slow.
        if not isinstance(item, str):
            yield from shapes_in(item, node[key])


def _trail(root: Node, detail: ErrorDetails) -> list[Node]:
    """The nodes from the root down to the faulty one."""
    trail = [root]
    for key in detail["loc"]:
        if (child := trail[-1][key]) is not trail[-1]:
            trail.append(child)
    return trail


def _cut(parent: Node, child: Node) -> None:
    parent.damaged = True
    if isinstance(parent.value, list):
        parent.value = [item for item in parent.value if item is not child]
    else:
        parent.value = {key: item for key, item in parent.value.items() if item is not child}


_EXPECTED: Mapping[str, str] = {
    "string_type": "text",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "keys and values",
    "model_type": "keys and values",
    "string_pattern_mismatch": 'a quoted colour such as "#1a7f37"',
}


def _problem(node: Node, detail: ErrorDetails) -> Problem:
    value = detail["input"]
    if detail["type"] == "missing":
        key = str(detail["loc"][-1])
        misspelt = suggestion(key, value).replace("did you mean", "is it misspelt as")
        hint = misspelt if "misspelt" in misspelt else ""
        return Problem(node.heading, f"the key '{key}' is missing{hint}")
    if detail["type"] == "literal_error":
        choices = detail["ctx"]["expected"].split("'")[1::2]
        return Problem(
            node.place, f"unknown value {quoted(value)}{suggestion(str(value), choices)}"
        )
    expected = _EXPECTED.get(detail["type"])
    if expected is None:
        return Problem(node.place, f"{quoted(value)}: {detail['msg'].lower()}")
    if value is None:
        return Problem(node.heading, f"expected {expected}, found nothing")
    braces = expected == "text" and isinstance(value, dict)
    hint = "; quote text that starts with {" if braces else ""
    return Problem(node.place, f"expected {expected}, found {quoted(value)}{hint}")


_OTHER_ENGINES_KEYS = {
    "event": "on", "trigger": "on", "target": "to", "dest": "to", "guard": "when", "cond": "when",
    "conditions": "when", "action": "do", "actions": "do", "delay": "after", "children": "states",
}  # fmt: skip
_REPEAT = "; to repeat, write 'after' on a transition whose 'to' is its own state"
_AT_A_TIME = "; for a time of day, declare a calendar under 'calendars' and write 'on: NAME.began'"
_MISSING_FEATURES = {"every": _REPEAT, "interval": _REPEAT, "at": _AT_A_TIME, "cron": _AT_A_TIME}
# Without one of these, a rule or an overlay applies more widely, or a transition goes nowhere.
_NEVER_BLANK = frozenset(("when", "while", "covers", "on", "after", "to"))


def _bad_keys(shape: Shape, node: Node) -> Iterator[Problem]:
    keys, unknown = _keys(type(shape)), shape.model_extra or {}
    for key in list(unknown):
        # Left in, it would be an unchecked attribute, which another kind of shape may declare.
        item, node.damaged = unknown.pop(key), True
        ours = _OTHER_ENGINES_KEYS.get(key, "")
        hint = suggestion(ours if ours in keys else key, keys)
        if key in _MISSING_FEATURES and ("after" in keys or "transitions" in keys):
            hint = _MISSING_FEATURES[key]
        if item is None and "did you mean" not in hint:
            hint = "; inside { }, quote text that holds a comma"
        yield Problem(node[key].heading, f"unknown key {quoted(key)}{hint}")
    for key, child in node.entries.items():
        # An explicit null was meant, and is not blank.
        if key in _NEVER_BLANK and key in keys and child.spelling and not child.spelling.raw:
            yield Problem(child.heading, f"'{key}' is blank; fill it in, or remove it")


@cache
def _keys(shape: type[Shape]) -> list[str]:
    return [field.alias or name for name, field in shape.model_fields.items()]
