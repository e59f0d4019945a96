"""What a name is, in a line for its type and a line of the designer's own words."""

from collections.abc import Iterable
from typing import NamedTuple

from statemachine.definition.calendars import Calendar
from statemachine.definition.checking.outline import Draft
from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import Event, Function, Task, Term
from statemachine.definition.values import format_value


class Description(NamedTuple):
    signature: str
    words: str = ""


def describe(kind: str, name: str, meaning: object) -> Description:
    """`meaning` is what the checker made of the declaration."""
    match meaning:
        case Field():
            return Description(f"{kind} {_field(meaning)}", meaning.description)
        case (str(role), Field() as field):
            return describe(role, name, field)
        case Term(args=(body,)):
            return Description(f"let {name}: {body.type} = {body.text}")
        case Function(args, returns, words):
            return Description(f"function {name}({_fields(args)}): {returns}", words)
        case Event(fields=fields, by=by, description=words) if by:
            return Description(f"command {name} {{{_fields(fields)}}} by {', '.join(by)}", words)
        case Task(args=args, returns=returns, description=words):
            result = f": {returns}" if returns else ""
            return Description(f"task {name}({_fields(args)}){result}", words)
        case Calendar(zone=zone, hours=hours, description=words):
            return Description(f"calendar {name}: {'; '.join(hours)} in {zone}", words)
        case Event(fields=fields) | (tuple() as fields):
            return Description(f"{kind} {name} {{{_fields(fields)}}}")
        case Type(fields=fields) if fields:
            return Description(f"type {name} {{{_fields(fields)}}}")
        case Type():
            return Description(f"enum {name}: {' | '.join(meaning.values)}")
        case Draft():
            noun = meaning.kind if meaning.kind in ("state", "overlay") else f"{meaning.kind} state"
            return Description(f"{noun} {name}", meaning.shape.description)
    return Description(f"{kind} {name}", meaning if isinstance(meaning, str) else "")


def _field(field: Field) -> str:
    text = f"{field.name}: {field.type}"
    if field.default is None:
        return text
    default = format_value(field.type, field.default)
    return f"{text} = {repr(default) if field.type.is_text else default or '[]'}"


def _fields(fields: Iterable[Field]) -> str:
    return ", ".join(map(_field, fields))
