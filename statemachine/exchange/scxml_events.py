"""What a document's code reads of `_event`, as fields of declared events."""

from typing import Any

from statemachine.definition.model import matches
from statemachine.exchange.conversion import Conversion
from statemachine.exchange.ecmascript import (
    EVENT_NAME,
    Value,
    compared_names,
    defined,
    event_fields,
)
from statemachine.exchange.writing import filled
from statemachine.exchange.xml_tree import FIELDS, Element

SCALARS = ("bool", "int", "float", "str")


def prefix_of(descriptor: str) -> str:
    return descriptor.removesuffix(".*").removesuffix(".") or "*"


class Events:
    """Every field is declared optional, since SCXML lets any event leave out any of them."""

    def __init__(self, root: Element, conversion: Conversion) -> None:
        self._root, self._conversion = root, conversion
        named = {
            prefix_of(word): element
            for element in root.walk("transition", "data", "raise", "send", "if", "elseif")
            for word in (*element.get("event").split(), *compared_names(element.get("cond")))
        }
        conversion.reserve_events(named)
        self._fields: dict[str, dict[str, str]] = {
            conversion.event(element, name): {} for name, element in named.items() if name != "*"
        }
        # A field's type wherever no event has declared it. Any other field is `json`.
        self.kinds = {EVENT_NAME: "str"}
        self._always: set[tuple[str, str]] = set()
        for entry in root.get(FIELDS).split():
            path, _, kind = entry.rpartition(":")
            event, _, field = path.rpartition(".")
            if kind in SCALARS:
                self._always.add((event, field))
            kind = kind.removesuffix("?")
            self.kinds[field] = kind if kind in SCALARS else "json"
            self._fields.setdefault(event, {})[field] = self.kinds[field]
        self._common: dict[str, str] = {}
        self.is_read = False
        self._sent: dict[str, object] = {}
        self.reads_names = any(
            EVENT_NAME in event_fields(code)
            for element in root.walk()
            for code in (element.text, *element.attributes.values())
        )
        self._kept: dict[str, Value] = {}
        # The events by which children are heard here, each with its name in the document.
        self.heard: dict[str, str] = {}

    def adopt(self, key: str, messages: list[str]) -> None:
        """Takes note of an invoked child, whose `invoke` declares its events for this machine."""
        self._fields.pop(f"done.invoke.{key}", None)
        self.heard |= {f"{key}.{name}": name for name in messages}

    def read(self, field: str, element: Element) -> Value:
        self.is_read = True
        while element.parent and element.tag not in ("transition", "data", "onentry", "onexit"):
            element = element.parent
        on = self._patterns(element)
        if on == ("*",) or any(matches(on, event) for event in self._fields):
            value = Value(f"event.{field}", self._declare(field, on), optional=True)
            taken = {event for event in self._fields if matches(on, event)}
            taken -= set(compared_names(element.get("cond")))
            is_certain = taken and all((event, field) in self._always for event in taken)
            return defined(value) if is_certain else value
        # Entry, exit and eventless transitions have no event here, so a variable keeps the field.
        if field not in self._kept:
            name = self._conversion.names.fresh(f"last_{field}")
            self._kept[field] = Value(name, self._declare(field, ("*",)), optional=True)
        message = "_event is here the latest event that was sent, and never one that was raised"
        self._conversion.lose(element, message)
        return self._kept[field]

    def write(self, field: str, event: str) -> str:
        """Gives the type in which the event carries that field."""
        self.is_read = True
        return self._fields.setdefault(event, {}).setdefault(field, self.kinds.get(field, "json"))

    def expect(self, event: str) -> None:
        """Another machine sends this one, and so it has to be declared."""
        self._sent[event] = self._fields.setdefault(event, {})

    def fields_of(self, event: str) -> dict[str, str]:
        return {key: f"{kind}?" for key, kind in self._fields.get(event, {}).items()}

    def variables(self) -> dict[str, str]:
        return {value.text: f"{value.kind}?" for value in self._kept.values()}

    def sections(self) -> dict[str, Any]:
        if not self.is_read:
            return filled(events={event: {} for event in self._sent})
        message = "an event's fields must have the types that are listed under 'events'"
        self._conversion.lose(self._root, message)
        events = {
            event: {
                key: {"type": "str?", "derived": repr(event)} if key == EVENT_NAME else f"{kind}?"
                for key, kind in fields.items()
            }
            for event, fields in (filled(**{"*": self._common}) | self._fields).items()
        }
        keep = [f"{value.text} = event.{field}" for field, value in self._kept.items()]
        # The end of a child must not wipe out the result that came just before it.
        on = [*self._fields, *self.heard] if self.heard else "*"
        return {"events": events, "record": keep and [{"on": on, "do": keep}]}

    def _patterns(self, element: Element) -> tuple[str, ...]:
        prefixes = map(prefix_of, element.get("event").split())
        event = self._conversion.event
        return tuple("*" if p == "*" else f"{event(element, p)}.*" for p in prefixes)

    def _declare(self, field: str, on: tuple[str, ...]) -> str:
        # A field needs an event to belong to, even where the document names none.
        self._fields = self._fields or {"event": {}}
        taken = [fields for event, fields in self._fields.items() if matches(on, event)]
        kinds = (fields[field] for fields in taken if field in fields)
        kind = next(kinds, self.kinds.get(field, "json"))
        for fields in [self._common] if on == ("*",) and field != EVENT_NAME else taken:
            fields.setdefault(field, kind)
        return kind
