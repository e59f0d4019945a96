"""The JSON Schema of the data that an event or a command takes, for models and for forms."""

from collections.abc import Iterable
from typing import Any

from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import Event
from statemachine.definition.values import export_value

Schema = dict[str, Any]
_PLAIN: dict[str, Schema] = {
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "str": {"type": "string"},
    "duration": {"type": "number", "minimum": 0, "description": "In seconds."},
    "time": {"type": "string", "format": "date-time"},
}


def object_schema(event: Event) -> Schema:
    """What a sender gives. That leaves out the derived fields, which are computed on arrival."""
    return _object(field for field in event.fields if field.name not in event.derived)


def _object(fields: Iterable[Field]) -> Schema:
    listed = list(fields)
    return {
        "type": "object",
        "properties": {field.name: _field(field) for field in listed},
        "required": [field.name for field in listed if field.is_required],
        "additionalProperties": False,
    }


def _field(field: Field) -> Schema:
    """An optional field is only left out of `required`, since not every provider reads unions."""
    schema, words = _type(field.type.required), [field.description]
    words.append(schema.pop("description", ""))
    for key, bound in (("minimum", field.minimum), ("maximum", field.maximum)):
        if bound is not None and field.type.kind == "time":
            words.append(f"The {key} is {export_value(field.type, bound)}.")
        elif bound is not None:
            schema[key] = export_value(field.type, bound)
    if field.default is not None:
        schema["default"] = export_value(field.type, field.default)
    if any(words):
        schema["description"] = " ".join(filter(None, words))
    return schema


def _type(type_: Type) -> Schema:
    if type_.optional:
        return {"anyOf": [_type(type_.required), {"type": "null"}]}
    match type_.kind:
        case "enum":
            return {"type": "string", "enum": list(type_.values)}
        case "record":
            return _object(type_.fields)
        case "list" if type_.item:
            return {"type": "array", "items": _type(type_.item)}
        case "map" if type_.key and type_.item:
            keys = {"propertyNames": _type(type_.key)} if type_.key.kind == "enum" else {}
            return {"type": "object", "additionalProperties": _type(type_.item), **keys}
    return dict(_PLAIN.get(type_.kind, {}))
