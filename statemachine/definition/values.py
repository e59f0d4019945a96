"""Values crossing the boundary: checked on the way in, made plain JSON on the way out.

Inside, times and durations are milliseconds. Outside, they are RFC 3339 text and seconds.
"""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from pydantic_core import ErrorDetails, SchemaValidator, ValidationError, core_schema
from pydantic_core.core_schema import CoreSchema

from statemachine import limits
from statemachine.definition.datatypes import PATTERN, STR, Field, Type
from statemachine.definition.patterns import checked_pattern
from statemachine.errors import InputError, quoted, suggestion
from statemachine.times import format_duration, format_time, parse_duration, parse_time

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONVERTED = frozenset(("duration", "time", "set", "timer", "record", "list", "map", "json"))


def import_value(field: Field, value: object) -> Any:
    """The value as the kernel holds it. Raises InputError."""
    return importer(field)(value)


def importer(field: Field) -> Callable[[object], Any]:
    """`import_value` for many values of one field."""
    validate = _validator(field.type, field.minimum, field.maximum).validate_python

    def imported(value: object) -> Any:
        try:
            return validate(value)
        except ValidationError as error:
            raise InputError(describe_errors(error, field)) from None

    return imported


def export_value(type_: Type, value: Any) -> Any:
    """The value as plain JSON data that shares nothing with the kernel's copy."""
    if value is None:
        return None
    match type_.kind:
        case "duration":
            return value / 1000
        case "time":
            return format_time(value)
        case "set":
            return [member for member in value if isinstance(member, str)]
        case "timer":
            return format_time(value) if isinstance(value, int) else value.partition(" ")[0]
        case "json":
            return _copied(value)
        case "record":
            return export_fields(type_.fields, value)
        case "list" if type_.item:
            return [export_value(type_.item, item) for item in value]
        case "map" if type_.item:
            return {key: export_value(type_.item, item) for key, item in value.items()}
    return value


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return [*map(_copied, value)] if isinstance(value, list) else value


def has_surrogate(text: str) -> bool:
    return not text.isascii() and bool(_SURROGATE.search(text))


def _checked_json(value: object, depth: int = 0) -> object:
    """A copy, so that the sender cannot change it later. Raises ValueError if it is not JSON."""
    if depth > limits.JSON_NESTING:
        raise ValueError(f"it nests deeper than the limit of {limits.JSON_NESTING}")
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise ValueError("the keys of a JSON object must be text")
        return {_checked_json(key): _checked_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_checked_json(item, depth + 1) for item in value]
    if isinstance(value, str):
        if has_surrogate(value):
            raise ValueError("its text holds half of a surrogate pair, which is not Unicode")
    elif isinstance(value, int | float):
        if not abs(value) <= sys.float_info.max:
            raise ValueError(f"{quoted(value)} is not a JSON number")
    elif value is not None:
        raise ValueError(f"a {type(value).__name__} is not JSON")
    return value


def export_fields(fields: Iterable[Field], values: dict[str, Any]) -> dict[str, Any]:
    return {
        field.name: export_value(field.type, values[field.name])
        if field.type.kind in _CONVERTED
        else values[field.name]
        for field in fields
        if field.name in values
    }


def format_value(type_: Type, value: Any) -> str:
    """The value as it reads in a note."""
    if value is None:
        return ""
    match type_.kind:
        case "bool":
            return "true" if value else "false"
        case "float":
            return f"{value:.10g}"
        case "duration":
            return format_duration(value)
        case "time":
            return format_time(value)
        case "set":
            return format_set(value)
        case "list" if type_.item:
            return ", ".join(format_value(type_.item, item) for item in value)
    return str(export_value(type_, value))


def format_set(members: Any) -> str:
    if len(members) == 1:
        ((member, (_, note)),) = members.items()
        return note or str(member)
    return brief_list([note or str(member) for member, (_, note) in members.items()])


def brief_list(items: list[str], shown: int = 3) -> str:
    items = list(dict.fromkeys(items))
    rest = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + rest


def fields_schema(fields: Iterable[Field]) -> CoreSchema:
    entries = {}
    for field in fields:
        if field.transient and field.type.kind == "str":
            # It is never stored, so its length has no limit.
            schema: CoreSchema = core_schema.str_schema(strict=True)
            schema = core_schema.nullable_schema(schema) if field.type.optional else schema
        elif field.transient and field.type.kind == "json":
            schema = core_schema.any_schema()
        else:
            schema = _schema(field.type, field.minimum, field.maximum)
        if field.default is not None:
            schema = core_schema.no_info_after_validator_function(
                lambda value, default=field.default: default if value is None else value,  # type: ignore[misc]
                core_schema.nullable_schema(schema),
            )
        if not field.is_required:
            schema = core_schema.with_default_schema(schema, default=field.default)
        entries[field.name] = core_schema.typed_dict_field(schema, required=field.is_required)
    return core_schema.typed_dict_schema(entries, extra_behavior="forbid")


@lru_cache(maxsize=1024)
def _validator(type_: Type, minimum: float | None, maximum: float | None) -> SchemaValidator:
    return SchemaValidator(_schema(type_, minimum, maximum))


def _schema(type_: Type, minimum: Any = None, maximum: Any = None) -> CoreSchema:
    if type_.optional:
        return core_schema.nullable_schema(_schema(type_.required, minimum, maximum))
    low = -limits.LARGEST_NUMBER if minimum is None else minimum
    high = limits.LARGEST_NUMBER if maximum is None else maximum
    match type_.kind:
        case "bool":
            return core_schema.bool_schema(strict=True)
        case "int":
            return core_schema.int_schema(strict=True, ge=low, le=high)
        case "float":
            return core_schema.float_schema(strict=True, allow_inf_nan=False, ge=low, le=high)
        case "str" if type_ == PATTERN:
            return core_schema.no_info_after_validator_function(checked_pattern, _schema(STR))
        case "str":
            return core_schema.str_schema(strict=True, max_length=limits.TEXT_LENGTH)
        case "enum":
            return core_schema.literal_schema(list(type_.values))
        case "duration" | "time":
            parse = parse_time if type_.kind == "time" else parse_duration
            bounds = core_schema.int_schema(ge=low, le=high)
            return core_schema.no_info_before_validator_function(parse, bounds)
        case "record":
            return fields_schema(type_.fields)
        case "list" if type_.item:
            return core_schema.list_schema(_schema(type_.item), max_length=limits.COLLECTION_SIZE)
        case "map" if type_.key and type_.item:
            keys, items = _schema(type_.key), _schema(type_.item)
            return core_schema.dict_schema(keys, items, max_length=limits.COLLECTION_SIZE)
        case "json":
            return core_schema.no_info_plain_validator_function(_checked_json)
    return core_schema.any_schema()


def describe_errors(error: ValidationError, whole: Field) -> str:
    """What is wrong with a value of `whole`, without quoting a transient one."""
    return "; ".join(_describe(detail, whole) for detail in error.errors()[:5])


def _describe(detail: ErrorDetails, whole: Field) -> str:
    path = ".".join(str(key) for key in detail["loc"] if key != "[key]")
    type_, secret = whole.type, False
    for key in detail["loc"]:
        if type_.kind == "record":
            fields = {field.name: field for field in type_.fields}
            if key not in fields:
                return f"unknown field {quoted(path)}{suggestion(str(key), fields)}"
            field = fields[str(key)]
            type_, secret = field.type, secret or field.transient
        elif type_.item and key != "[key]":
            type_ = type_.key if type_.key and "[key]" in detail["loc"] else type_.item
    if detail["type"] == "missing":
        return f"the field '{path}' is missing"
    subject = f"the field {quoted(path)}: " if path else ""
    if secret:
        return f"{subject}expected {type_}"
    if any(item.transient for item in type_.fields):
        return f"{subject}expected an object, found {type(detail['input']).__name__}"
    return subject + _fault(detail, type_)


def _fault(detail: ErrorDetails, type_: Type) -> str:
    value, context = detail["input"], detail.get("ctx", {})
    match detail["type"]:
        case "value_error":
            return str(context["error"])
        case "literal_error":
            return f"unknown {type_.required} {quoted(value)}{suggestion(str(value), type_.values)}"
        case "greater_than_equal" | "less_than_equal":
            side = "below the minimum" if "ge" in context else "above the maximum"
            bound = format_value(type_, context.get("ge", context.get("le")))
            shown = quoted(value) if type_.is_number else format_value(type_, value)
            return f"{shown} is {side}, {bound}"
        case "string_too_long" | "too_long":
            return f"longer than the limit of {context['max_length']:,}"
    expected = "an object" if type_.kind == "record" else type_.required
    return f"expected {expected}, found {quoted(value)}"
