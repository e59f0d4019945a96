"""The sections that declare names, from types and parameters to events, commands and calendars."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from statemachine import limits
from statemachine.definition.calendars import Calendar, check_zone, parse_date, parse_hours
from statemachine.definition.checking.outline import Outline
from statemachine.definition.checking.report import Report
from statemachine.definition.datatypes import (
    BOOL,
    DURATION,
    PLAIN,
    STR,
    UNKNOWN,
    Field,
    Type,
    parse_type,
)
from statemachine.definition.expressions import operators
from statemachine.definition.expressions.loops import free_names
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionError, ExpressionText
from statemachine.definition.expressions.templates import check_template, expressions_in
from statemachine.definition.expressions.terms import RESERVED, check_expression, kind_of_name
from statemachine.definition.listener import listener
from statemachine.definition.model import Event, Function, Invoke, Origin, Task, TaskInvoke, Term
from statemachine.definition.names import is_identifier
from statemachine.definition.ops import Op
from statemachine.definition.values import import_value
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.reading import shapes_in
from statemachine.definition.yaml.shape import (
    ActionShape,
    CommandShape,
    EventFieldShape,
    FieldShape,
    MachineShape,
)
from statemachine.errors import InputError, Place, quoted
from statemachine.times import parse_duration

_EVENT_NAME = re.compile(r"[\w:-]+(\.[\w:-]+)*")
_FIX = "use letters, digits and _, and avoid Python's keywords"
_SECTIONS = (
    "reasons", "public", "params", "vars", "let", "events", "outputs", "functions", "properties",
    "commands", "tasks", "calendars",
)  # fmt: skip
_BOUNDED = ("int", "float", "duration", "time")
_ZEROS: dict[str, Any] = {
    "bool": False, "int": 0, "float": 0.0, "str": "", "duration": 0, "time": 0,
    "list": [], "map": {}, "set": {},
}  # fmt: skip


def check_event_name(name: str) -> str:
    if len(name) > limits.NAME_LENGTH or not _EVENT_NAME.fullmatch(name):
        raise InputError(f"{quoted(name)} is not an event name; write words joined by dots")
    return name


class Declarations:
    def __init__(self, shape: MachineShape, root: Node, report: Report, outline: Outline) -> None:
        self._shape, self._root, self._report = shape, root, report
        self._names: dict[str, Term] = {}
        self.places = _places(shape, root)
        self.types: dict[str, Type] = {}
        self._declare_types()
        self.params = {name: self._param(name) for name in shape.params}
        self.variables = {name: self._variable(name) for name in shape.vars}
        self.calendars = {name: self._calendar(name) for name in shape.calendars}
        self.functions = {name: self._function(name) for name in shape.functions}
        self.scope = Scope(self._names, self.functions, outline.find, outline.covers())
        self.let_descriptions: dict[str, str] = {}
        self.lets = self._lets()
        self.outputs = {name: self._output(name) for name in shape.outputs}
        self._common = self.fields(shape.events.get("*") or {}, root["events"]["*"])
        self.events = {
            name: self._event(Event(name, "declared"), fields or {}, root["events"][name])
            for name, fields in shape.events.items()
            if name != "*"
        }
        self.events |= {name: self._command(name) for name in shape.commands}
        self._declare_automatic_events()
        self.accepts_undeclared = shape.undeclared_events != "refuse"
        # `InvokeChecker` fills these, since an invoke's data is checked as an action's is.
        self.tasks: dict[str, Task] = {}
        self.invokes: dict[str, Invoke] = {}
        self.task_invokes: dict[str, TaskInvoke] = {}
        # The ids that `cancel` may name.
        self.send_ids: set[str] = set()

    def declare_internal(self, variable: Field, place: Place) -> None:
        """Adds the variable of an invoke, a calendar or `defer`."""
        self.variables[variable.name] = variable
        self.places.setdefault(("vars", variable.name), place)

    def declare_own_events(self, outline: Outline) -> None:
        """Adds the sent, raised and `done.state` events that nothing else has declared."""
        shapes = shapes_in(self._shape, self._root)
        actions = [shape for shape, _ in shapes if isinstance(shape, ActionShape)]
        for action in actions:
            if action.send and action.to is None:
                self._declare_implicit(action.send, "sent")
            if action.send and (action.to is None or action.after is not None):
                self.send_ids.add(action.id or action.send)
        for action in actions:
            if action.raise_:
                self._declare_implicit(action.raise_, "raised")
        for draft in outline.drafts.values():
            if draft.can_finish:
                event = outline.done_event(draft)
                self._declare_implicit(event, "raised")
                listener.get().implies(event, "state", draft.path, slice(-len(draft.name), None))

    def _declare_implicit(self, name: str, origin: Origin, *fields: Field) -> None:
        """Adds an event that only the machine itself causes. It has the common optional fields."""
        optional = [item for item in self._common if item.type.optional]
        self.events.setdefault(name, Event(name, origin, (*fields, *optional)))

    def _declare_types(self) -> None:
        shape, root = self._shape, self._root
        for name, section in (("Reason", "reasons"), ("Public", "public")):
            values = tuple(getattr(shape, section))
            self.types[name] = Type("enum", name=name, values=values) if values else UNKNOWN
            listener.get().lists(name, root.entries.get(section, Node(None, root.place)))
        for name, choices in shape.enums.items():
            listener.get().lists(name, root["enums"][name])
            self._declare_type(Type("enum", name=name, values=tuple(choices)), root["enums"][name])
        for name, fields in shape.types.items():
            node = root["types"][name]
            self._declare_type(Type("record", name=name, fields=self.fields(fields, node)), node)

    def _declare_type(self, type_: Type, node: Node) -> None:
        listener.get().declares("type", type_.name, node, type_)
        if type_.name in self.types or type_.name in PLAIN:
            self._report.add(node.heading, f"the type '{type_.name}' already exists")
        elif not type_.values and not type_.fields:
            self._report.lacks(node, f"'{type_.name}' is empty")
            self.types[type_.name] = UNKNOWN
        elif type_.size > limits.EXPRESSION_TERMS or type_.height > 16:
            self._report.add(node.heading, f"'{type_.name}' nests too many other types")
            self.types[type_.name] = UNKNOWN
        else:
            self.types[type_.name] = type_

    def named_type(self, text: str, node: Node, *, of_variable: bool = False) -> Type:
        listener.get().refers("type", text, node)
        with self._report.at(node):
            type_ = parse_type(text, self.types)
            if type_.kind in ("set", "timer") and (type_.optional or not of_variable):
                raise ValueError(f"a {type_.kind} can only be a variable, and is never optional")
            return type_
        return UNKNOWN

    def _value(self, field: Field, value: object, node: Node) -> Any:
        if value is not None:
            listener.get().holds(field.type, node)
            with self._report.at(node):
                return import_value(field, value)
        return None

    def _field(self, name: str, shape: FieldShape, node: Node, type_: Type | None = None) -> Field:
        field = Field(name, type_ or self.named_type(shape.type, node["type"]))
        if (shape.min, shape.max) != (None, None) and field.type.kind not in _BOUNDED:
            self._report.add(node.heading, "min and max are for numbers, durations and times")
            return field
        minimum = self._value(field, shape.min, node["min"])
        maximum = self._value(field, shape.max, node["max"])
        bounded = Field(name, field.type, minimum=minimum, maximum=maximum)
        default = self._value(bounded, shape.default, node["default"])
        type_ = field.type if default is None else field.type.required
        transient = isinstance(shape, EventFieldShape) and shape.transient
        return Field(name, type_, default, minimum, maximum, shape.description, transient)

    def fields(self, shapes: Mapping[str, FieldShape], node: Node) -> tuple[Field, ...]:
        for name in shapes:
            if not is_identifier(name):
                self._report.add(node[name].heading, f"{quoted(name)} cannot name a field; {_FIX}")
        fields = tuple(self._field(name, shape, node[name]) for name, shape in shapes.items())
        for field in fields:
            listener.get().declares("field", field.name, node[field.name], field)
        return fields

    def _claim(self, name: str, node: Node) -> bool:
        """Whether expressions may use this name. If not, it reports why."""
        if not is_identifier(name) or not name.strip("_"):
            message = f"{quoted(name)} cannot be a name in an expression; {_FIX}"
            self._report.add(node.heading, message)
        elif name in RESERVED or name in self._names:
            owner = f"a {kind_of_name(self._names[name])}" if name in self._names else "built in"
            self._report.add(node.heading, f"the name '{name}' is already {owner}")
        else:
            return True
        return False

    def _declare_name(self, op: Op, name: str, field: Field, node: Node, meaning: object) -> None:
        if self._claim(name, node):
            self._names[name] = Term(op, field.type, name, value=field.name)
            listener.get().declares("name", name, node, meaning)

    def _param(self, name: str) -> Field:
        shape, node = self._shape.params[name], self._root["params"][name]
        field = self._field(name, shape, node, None if shape.type else type_of_bare(shape.default))
        if shape.default is None and field.is_required:
            self._report.lacks(node, f"the parameter '{name}' needs a default value")
        self._declare_name(Op.PARAM, name, field, node, ("parameter", field))
        return field

    def _variable(self, name: str) -> Field:
        shape, node = self._shape.vars[name], self._root["vars"][name]
        type_ = self.named_type(shape.type, node["type"], of_variable=True)
        field = Field(name, type_, description=shape.description)
        initial = self._value(field, shape.initial, node["initial"])
        if type_.kind in ("set", "timer") and shape.initial not in (None, []):
            self._report.add(
                node["initial"].place, f"a {type_.kind} always starts empty; remove 'initial'"
            )
        if type_.kind in ("set", "timer") or (shape.initial is None and not type_.optional):
            initial = _ZEROS.get(type_.kind)
            if type_.kind in ("enum", "record", "json"):
                self._report.lacks(node, f"'{name}' needs an initial value, or the type {type_}?")
        self._declare_name(Op.VAR, name, field, node, ("variable", field))
        return replace(field, default=initial)

    def _calendar(self, name: str) -> Calendar:
        shape, node = self._shape.calendars[name], self._root["calendars"][name]
        with self._report.at(node["zone"]):
            check_zone(shape.zone)
        if not shape.hours:
            self._report.lacks(node, f"'{name}' is never open; give it some 'hours'")
        for index, text in enumerate(shape.hours):
            with self._report.at(node["hours"][index]):
                parse_hours(text)
        closed = set()
        for index, text in enumerate(shape.except_):
            with self._report.at(node["except"][index]):
                closed.add(parse_date(text))
        hours, dates = tuple(shape.hours), tuple(sorted(closed))
        calendar = Calendar(name, shape.zone, hours, dates, shape.description)
        variable = Field(calendar.variable, BOOL, False, description=shape.description)
        self.declare_internal(variable, node.heading)
        self._declare_name(Op.VAR, name, variable, node, calendar)
        return calendar

    def _function(self, name: str) -> Function:
        shape, node = self._shape.functions[name], self._root["functions"][name]
        self._claim(name, node)
        returns = self.named_type(shape.returns, node["returns"])
        function = Function(self.fields(shape.args, node["args"]), returns, shape.description)
        listener.get().declares("name", name, node, function)
        return function

    def _output(self, name: str) -> tuple[Field, ...]:
        node = self._root["outputs"][name]
        fields = self.fields(self._shape.outputs[name] or {}, node)
        listener.get().declares("output", name, node, fields)
        return fields

    def _lets(self) -> dict[str, Term]:
        """Checks each `let` after those it uses, so that their order in the file is free."""
        node = self._root["let"]
        texts = {
            name: self._undescribed(name, node[name])
            for name in self._shape.let
            if self._claim(name, node[name])
        }
        self._names |= {name: Term(Op.LET, UNKNOWN, name, value=name) for name in texts}
        uses = {name: _names_in(texts[name]) & texts.keys() for name in texts}
        bodies: dict[str, Term] = {}
        try:
            for name in TopologicalSorter(uses).static_order():
                with self._report.at(texts[name]):
                    body = bodies[name] = self._let(texts[name])
                    self._names[name] = Term(Op.LET, body.type, name, (body,), name)
        except CycleError as error:
            cycle = error.args[1]
            self._report.add(
                node[cycle[0]].heading,
                f"these 'let' names are defined in terms of each other: {' → '.join(cycle)}",
            )
        for name in texts:
            listener.get().declares("name", name, node[name], self._names[name])
        return {name: bodies[name] for name in texts if name in bodies}

    def _undescribed(self, name: str, node: Node) -> Node:
        """Notes a let's description, and gives the node of its expression or its cases."""
        rest = dict(node.entries)
        if (description := rest.pop("description", None)) and description.value is not None:
            if description.children:
                self._report.add(description.place, "expected text; quote it")
            self.let_descriptions[name] = str(description.value)
        if "value" not in rest:
            return replace(node, value=rest) if rest else node
        for key in rest.keys() - {"value"}:
            hint = "; inside { }, quote text that holds a comma" if rest[key].value is None else ""
            self._report.add(
                rest[key].heading, f"'value' cannot have {quoted(key)} beside it{hint}"
            )
        return rest["value"]

    def _let(self, node: Node) -> Term:
        if "cases" in node.entries:
            return check_template(node.plain(), self.scope, node, UNKNOWN)
        if not isinstance(node.value, str | int | float):
            raise ValueError(f"expected an expression, found {quoted(node.plain())}")
        return check_expression(str(node.value), self.scope, node)

    def _command(self, name: str) -> Event:
        shape, node = self._shape.commands[name] or CommandShape(), self._root["commands"][name]
        if name in self.events:
            self._report.add(node.heading, f"'{name}' is also under 'events'; keep one of the two")
        if not shape.by:
            self._report.add(node["by"].heading, "'by' is empty; write model, person or host")
        by = tuple(dict.fromkeys(shape.by)) or ("host",)
        command = Event(name, "declared", by=by, description=shape.description)
        return self._event(command, shape.fields, node)

    def _event(self, event: Event, written: Mapping[str, EventFieldShape], heading: Node) -> Event:
        """The event or command with its fields, after those that all events have."""
        with self._report.at(Node(None, heading.heading)):
            check_event_name(event.name)
        own = heading["fields"] if event.is_command else heading
        fields = {field.name: field for field in (*self._common, *self.fields(written, own))}
        common = self._shape.events.get("*") or {}, self._root["events"]["*"]
        formulas = {
            key: (shape.derived, owner[key]["derived"])
            for shapes, owner in (common, (written, own))
            for key, shape in shapes.items()
            if shape.derived is not None
        }
        known = {key: field for key, field in fields.items() if key not in formulas}
        derived = {}
        for key, (text, node) in formulas.items():
            with self._report.at(node):
                scope = replace(self.scope, fields=known, on_arrival=True)
                term = check_expression(text, scope, node)
                derived[key] = operators.expect(term, fields[key].type)
            known = known | {key: fields[key]}
        event = replace(event, fields=tuple(fields.values()), derived=derived)
        listener.get().declares("event", event.name, heading, event)
        return event

    def _declare_automatic_events(self) -> None:
        for name, variable in self.variables.items():
            if variable.type.kind == "set":
                members = Field("members", Type("list", item=STR))
                self._declare_automatic(name, "expired", "expires", "expiry", members)
            elif variable.type.kind == "timer":
                self._declare_automatic(name, "expired", "expires", "expiry")
        for name in self.calendars:
            self._declare_automatic(name, "began", "opens", "calendar")
            self._declare_automatic(name, "ended", "closes", "calendar")

    def _declare_automatic(
        self, name: str, suffix: str, cause: str, origin: Origin, *fields: Field
    ) -> None:
        event = f"{name}.{suffix}"
        listener.get().implies(event, "name", name, slice(len(name)))
        if event in self.events:
            section = "commands" if self.events[event].is_command else "events"
            self._report.add(
                self._root[section][event].heading,
                f"'{event}' is sent automatically when '{name}' {cause};"
                f" remove it from '{section}'",
            )
        self._declare_implicit(event, origin, *fields)


def _places(shape: MachineShape, root: Node) -> dict[tuple[str, str], Place]:
    places = {}
    for section in _SECTIONS:
        node = root[section]
        for index, name in enumerate(getattr(shape, section)):
            places[section, name] = node[index if isinstance(node.value, list) else name].heading
    # A command is among a definition's events.
    return places | {("events", name): places["commands", name] for name in shape.commands}


def _names_in(let: Node) -> set[str]:
    """A fault here is reported later, when the `let` is checked."""
    names: set[str] = set()
    with suppress(ExpressionError):
        for text in expressions_in(let) if let.entries else [str(let.value)]:
            source = ExpressionText(text, let)
            names |= set(map(source.segment, free_names(source.tree)))
    return names


def type_of_bare(value: object) -> Type:
    """The type of a parameter that is written as a bare value."""
    if isinstance(value, list):
        return Type("list", item=type_of_bare(value[0]) if value else STR)
    if isinstance(value, str) and re.search(r"\d.*[a-zA-Z:]", value[:100]):
        with suppress(InputError):
            parse_duration(value)
            return DURATION
    return PLAIN.get(type(value).__name__, UNKNOWN)
