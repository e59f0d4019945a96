"""Checks an event against its declaration, before it reaches any agent."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec.json import encode as to_json
from pydantic_core import SchemaValidator, ValidationError

from statemachine import limits
from statemachine.definition.checking.declarations import check_event_name
from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import Event
from statemachine.definition.values import describe_errors, export_value, fields_schema, importer
from statemachine.errors import InputError, quoted, suggestion
from statemachine.kernel.codegen.compiler import Compiler
from statemachine.kernel.state import NO_DATA, Data, no_agent

_SCALARS = ("bool", "int", "float", "str", "enum", "duration", "time")


class Intake:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler, self._definition = compiler, compiler.definition
        events = self._definition.events.values()
        self._declared = {event.name: event for event in events if event.origin == "declared"}
        self._validators: dict[str, Callable[[Any], Data]] = {}
        # By the name of the declaration, which several undeclared events may share.
        self._exact: dict[str, Callable[[Any], Data]] = {}
        # The data of each event that needs none, once it has been seen without.
        self.bare: dict[str, Data] = {}
        # One field of these events is at most one text, which is well within an event's size.
        self._flat = {
            name
            for name, event in self._declared.items()
            if not event.derived and all(field.type.kind in _SCALARS for field in event.fields)
        }

    def check(self, event: str, data: Mapping[str, Any] | None) -> Data:
        """The data as the kernel takes it: with derived fields and without transient ones."""
        try:
            validate = self._validators[event]
        except (KeyError, TypeError):
            validate = self._validator(event)
        try:
            checked = validate(NO_DATA if data is None else data)
        except ValidationError as error:
            record = Field(event, Type("record", fields=self._fields(event)))
            raise InputError(f"{event}: {describe_errors(error, record)}") from None
        if data and (len(data) > 1 or event not in self._flat):
            _check_size(event, checked)
        if data is None and event in self._declared and not self._declared[event].derived:
            self.bare[event] = checked
        return checked

    def check_message(self, event: str, data: Data, sender: str) -> Data:
        """For an event from another agent. A declared `sender` field defaults to its name."""
        fields = self._declared[event].fields if event in self._declared else ()
        is_signed = any(field.name == "sender" for field in fields)
        return self.check(event, {"sender": sender, **data} if is_signed else data)

    def check_report(self, event: str, data: Data, item: str = "") -> Data:
        """For news of a child or a task. `check` refuses these, so that no host can forge one."""
        record = Field(event, Type("record", fields=self._definition.events[event].fields))
        checked: Data = importer(record)({"item": item, **data} if item else data)
        _check_size(event, checked)
        return checked

    def _validator(self, name: object) -> Callable[[Any], Data]:
        if not isinstance(name, str):
            raise InputError(f"an event's name is text, not {quoted(name)}")
        if name not in self._declared:
            if (known := self._definition.events.get(name)) and known.origin == "child":
                if any(it.is_heard_as(known) for it in self._definition.task_invokes.values()):
                    raise InputError(f"{name} comes only from a task; give the engine its handler")
                raise InputError(f"{name} comes only from a child; send to the child by its name")
            if known and known.origin == "calendar":
                raise InputError(f"{name} comes only from its calendar")
            if not self._definition.accepts_undeclared:
                raise InputError(f"unknown event {quoted(name)}{suggestion(name, self._declared)}")
            check_event_name(name)
        event = self._definition.declaration_of(name)
        if event is None:
            return lambda data: NO_DATA
        if event.name not in self._exact:
            self._exact[event.name] = self._exact_validator(event)
        validate = self._exact[event.name]
        if self._definition.adapts_events and not event.is_command:
            validate = partial(_adapted, validate, name, {field.name for field in event.fields})
        if name in self._declared:
            self._validators[name] = validate
        return validate

    def _fields(self, name: str) -> tuple[Field, ...]:
        event = self._definition.declaration_of(name)
        return event.fields if event else ()

    def _exact_validator(self, event: Event) -> Callable[[Any], Data]:
        computed = {field.name for field in event.fields if field.transient} | event.derived.keys()
        # A replayed event brings its derived fields and lacks the transient ones they came from.
        fields = [
            replace(field, type=field.type.or_none, default=None)
            if field.name in computed
            else field
            for field in event.fields
        ]
        validate = SchemaValidator(fields_schema(fields)).validate_python
        return self._deriver(event, validate) if computed else validate

    def _deriver(self, event: Event, validate: Callable[[Any], Data]) -> Callable[[Any], Data]:
        place = self._definition.places["events", event.name]
        transient = [field for field in event.fields if field.transient]
        derived = [field for field in event.fields if field.name in event.derived]
        terms = {field.name: event.derived[field.name] for field in derived}
        # In this code `v` is the data as it was given, and `e` as it has been checked.
        lines = [
            (f"if {name!r} not in v: e[{name!r}] = {self._compiler.code(term)}", place, term.text)
            for name, term in terms.items()
        ]
        formulas = self._compiler.function([*lines, ("pass", place, "")])
        # An old journal lacks a field that was declared later and cannot derive it, so it defaults.
        assumed = {field.name: field.default for field in derived if field.default is not None}
        needed = terms.keys() - assumed.keys() or terms.keys()
        never_null = [field.name for field in derived if not field.type.optional]
        # A replay gives these as fields, so a formula's result must pass where a field would.
        checks = [(it, importer(it)) for it in derived if it.type.kind not in ("bool", "enum")]

        def derive(given: Any) -> Data:
            data = validate(given)
            for field in transient:
                if data[field.name] is None:
                    if field.is_required:
                        if not (needed and needed <= set(given)):
                            raise InputError(f"{event.name}: the field '{field.name}' is missing")
                        data |= {name: assumed[name] for name in assumed.keys() - given.keys()}
                        given = {**assumed, **given}
                    data[field.name] = field.default
            try:
                formulas(given, data, no_agent())
            except Exception as error:
                raise self._compiler.failure(error) from error
            for name in never_null:
                if data[name] is None:
                    raise InputError(f"{event.name}: the field '{name}' cannot be null")
            for field, check in checks:
                try:
                    data[field.name] = check(export_value(field.type, data[field.name]))
                except InputError:
                    # The value is not quoted, since it comes from what may be transient.
                    fault = f"the derived field '{field.name}' is outside its limits"
                    raise InputError(f"{event.name}: {fault}") from None
            for field in transient:
                del data[field.name]
            return data

        return derive


def _adapted(validate: Callable[[Any], Data], event: str, fields: set[str], given: Any) -> Data:
    """Drops the fields that are not declared, and offers the event's own name as `event_name`."""
    if isinstance(given, Mapping):
        given = {key: it for key, it in {"event_name": event, **given}.items() if key in fields}
    return validate(given)


def _check_size(event: str, data: Data) -> None:
    """Every event must fit on a line of an event file, so that a journal can be replayed."""
    try:
        size = len(to_json(data))
    except UnicodeEncodeError:
        raise InputError(f"{event}: its text holds half of a surrogate pair") from None
    if size > limits.EVENT_DATA_BYTES:
        raise InputError(
            f"{event}: an event takes at most {limits.EVENT_DATA_BYTES:,} bytes of data, as JSON"
        )
