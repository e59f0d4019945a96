"""A Python module that tells a type checker one machine's events, outputs, states and reasons.

Only a type checker sees its subclasses. At run time the same names are the library's own classes,
so they cost nothing. A designer's text appears in it as a quoted string and in no other way.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from string import Template
from typing import TypeVar

from statemachine.definition.datatypes import Field, Type
from statemachine.definition.expressions.property_terms import meta_terms, shown_names
from statemachine.definition.model import ROOT, Definition, Event, Task

_Item = TypeVar("_Item")

HEADING = "Types for one machine. `statemachine stubs` writes this file, so do not edit it."
_MODULE = Template('''\
"""$heading"""
# mypy: disable-error-code="assignment,empty-body,no-overload-impl,override"
# ruff: noqa
# fmt: off

from collections.abc import AsyncGenerator, Awaitable, Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, Never, NotRequired, TypeAlias, TypedDict, overload

import statemachine

__all__ = [
$exports]

MACHINE = $machine

$declarations
if not TYPE_CHECKING:
    from statemachine import AsyncEngine, Engine, Output, Result, Snapshot, Step
else:
    _Time: TypeAlias = datetime | float | str | None
$outputs
    class Snapshot(statemachine.Snapshot):
        @property
        def state(self) -> State: ...
        @property
        def reason(self) -> Reason: ...
        @property
        def previous(self) -> State | None: ...
        @property
        def beneath(self) -> State | None: ...
        @property
        def meta(self) -> Meta: ...

    class Result(statemachine.Result):
        @property
        def snapshots(self) -> list[Snapshot]: ...
        @property
        def outputs(self) -> list[Output]: ...

    class Step(statemachine.Step, frozen=True):
        event: $logged | None
        snapshot: Snapshot | None
        outputs: list[Output]

    class Engine(statemachine.Engine):
$calls
        def subscribe(
            self, callback: Callable[[Snapshot], object] | None = None, *,
            on_output: Callable[[Output], object] | None = None,
            on_error: Callable[[statemachine.StateMachineError], object] | None = None,
        ) -> Callable[[], None]: ...

    class AsyncEngine(statemachine.AsyncEngine):
$awaited_calls
        async def wait_for(
            self, agent: str, state: State | list[State] | set[State] | tuple[State, ...], *,
            timeout: timedelta | float | str | None = None,
        ) -> Snapshot: ...
        def follow(self, after: int = 0) -> AsyncGenerator[Step, None]: ...
''')
_TASK = Template("""\
if not TYPE_CHECKING:
    $name = statemachine.Task
else:
    class $name(statemachine.Task):
        args: $args

""")
_CALLS = (
    "start(self, agent: str, *, at: _Time = None) -> Result",
    "snapshot(self, agent: str) -> Snapshot",
    "snapshots(self) -> list[Snapshot]",
    "history(self, agent: str, *, since: datetime | float | str = 0, until: _Time = None,"
    " last: int | None = None) -> list[Snapshot]",
    "steps(self, after: int = 0, limit: int | None = None) -> list[Step]",
    "consume(self, name: str, callback: Callable[[Step], object], *, after: int = 0)"
    " -> statemachine.Consumer",
)
_CLASSES = ("AsyncEngine", "Engine", "Output", "Result", "Snapshot", "Step")
_PLAIN = {"bool": "bool", "int": "int", "float": "float", "str": "str", "none": "None"}
_SENT = _PLAIN | {"duration": "timedelta | float | str", "time": "datetime | float | str"}
_RECEIVED = _PLAIN | {"duration": "float", "time": "str", "set": "list[str]", "timer": "str | None"}


def stub_text(definition: Definition) -> str:
    return _Writer(definition).module()


class _Writer:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        # One engine also runs, and tells of, the machines that this one invokes.
        self._machines = [machine for _, machine in definition.family()]
        # Each class's source by its name, in an order in which none is used before it is made.
        self._declared: dict[str, str] = {}
        self._records: dict[tuple[str, bool], str] = {}

    def module(self) -> str:
        definition = self._definition
        machines = self._machines
        known = [event for machine in machines for event in machine.events.values()]
        events = [event for event in known if event.origin == "declared"]
        shown = [type_.values for machine in machines for _, type_ in shown_names(machine)]
        self._alias("State", _literal(chain(*shown)) if all(shown) else "str")
        self._alias("Reason", _literal(name for it in machines for name in it.reasons))
        self._alias("EventName", _literal(event.name for event in events))
        self._alias("OutputName", _literal(name for it in machines for name in it.outputs))
        self._alias("CommandName", _literal(name for it in machines for name in it.commands))
        tasks = {name: task for it in machines for name, task in it.tasks.items()}
        self._alias("TaskName", _literal(tasks))
        handles = [self._handle(task) for task in tasks.values()]
        sends = [*map(self._send, _distinct(events, lambda it: (it.name, it.fields)))]
        is_open = any(machine.accepts_undeclared for machine in machines)
        if is_open or not sends:
            sends.append("event: str, data: None = None")
        outputs = "".join(self._outputs())
        self._typed_dict("Meta", self._meta())
        return _MODULE.substitute(
            heading=HEADING,
            exports="".join(f"    {name!r},\n" for name in ("MACHINE", *_CLASSES, *self._declared)),
            machine=repr(definition.name),
            declarations="".join(self._declared.values()),
            outputs=outputs,
            logged="str" if is_open else _literal(event.name for event in known),
            calls="\n".join(_methods("def", sends, handles)),
            awaited_calls="\n".join(_methods("async def", sends, handles)),
        )

    def _send(self, event: Event) -> str:
        """The arguments of `send` for this event."""
        needed = [f.name for f in event.fields if f.is_required and f.name not in event.derived]
        entries = self._entries(event.fields, needed, sent=True)
        name = self._typed_dict(
            self._new_name(event.name, "Command" if event.is_command else "Event"), entries
        )
        return f"event: Literal[{event.name!r}], data: {name}{'' if needed else ' | None = None'}"

    def _handle(self, task: Task) -> str:
        """The arguments of `handle` for this task. It declares the class that its handler takes."""
        entries = self._entries(task.args, [field.name for field in task.args], sent=False)
        args = self._typed_dict(self._new_name(task.name, "Args"), entries)
        name = self._new_name(task.name, "Task")
        self._declared[name] = _TASK.substitute(name=name, args=args)
        result = self._type(task.returns, sent=True) if task.returns else "object"
        handler = f"Callable[[{name}], {result} | Awaitable[{result}]]"
        return f"name: Literal[{task.name!r}], handler: {handler}"

    def _outputs(self) -> Iterator[str]:
        """A class for each, so that a test of `output.output` tells which fields `data` has."""
        classes = []
        outputs = (output for machine in self._machines for output in machine.outputs.items())
        for output, fields in _distinct(outputs, lambda it: it):
            entries = self._entries(fields, [field.name for field in fields], sent=False)
            data = self._typed_dict(self._new_name(output, "Data"), entries)
            classes.append(f"_{data}Output")
            yield f"\n    class {classes[-1]}(statemachine.Output, frozen=True):\n"
            yield f"        output: Literal[{output!r}]\n        data: {data}\n"
        yield f"\n    Output: TypeAlias = {' | '.join(classes) or 'statemachine.Output'}\n"

    def _meta(self) -> dict[str, str]:
        types: dict[str, list[Type]] = defaultdict(list)
        for key, term in chain.from_iterable(map(meta_terms, self._machines)):
            types[key].append(term.type)
        always = set.intersection(*({*it.states[ROOT].view.meta} for it in self._machines))
        unions = {key: self._union(found) for key, found in types.items()}
        return {key: it if key in always else f"NotRequired[{it}]" for key, it in unions.items()}

    def _union(self, types: list[Type]) -> str:
        words = [word for type_ in types for word in type_.values]
        parts = [_literal(words)] if words else []
        parts += (self._type(type_.required) for type_ in types if not type_.values)
        parts += ("None" for type_ in types if type_.optional)
        return " | ".join(sorted(dict.fromkeys(parts), key=lambda part: part == "None"))

    def _entries(self, fields: Iterable[Field], needed: list[str], *, sent: bool) -> dict[str, str]:
        entries = {}
        for field in fields:
            # A null that is sent stands for the default.
            type_ = field.type.or_none if sent and field.default is not None else field.type
            text = self._type(type_, sent=sent)
            entries[field.name] = text if field.name in needed else f"NotRequired[{text}]"
        return entries

    def _type(self, type_: Type, *, sent: bool = False) -> str:
        if type_.optional and type_.kind != "none":
            return f"{self._type(type_.required, sent=sent)} | None"
        if type_.kind == "enum":
            return _literal(type_.values)
        if type_.kind == "record":
            return self._record(type_, sent=sent)
        if type_.item:
            item = self._type(type_.item, sent=sent)
            return f"dict[{self._type(type_.key)}, {item}]" if type_.key else f"list[{item}]"
        return (_SENT if sent else _RECEIVED).get(type_.kind, "Any")

    def _record(self, type_: Type, *, sent: bool) -> str:
        if (key := (repr(type_), sent)) not in self._records:
            needed = [field.name for field in type_.fields if field.is_required or not sent]
            entries = self._entries(type_.fields, needed, sent=sent)
            name = self._new_name(type_.name, "Input" if sent else "Record")
            self._records[key] = self._typed_dict(name, entries)
        return self._records[key]

    def _new_name(self, text: str, ending: str) -> str:
        """Such as RunStartedEvent. The ending keeps it apart from the module's other names."""
        stem = "".join(word[0].upper() + word[1:] for word in re.findall("[a-zA-Z0-9]+", text))
        stem = stem if stem[:1].isalpha() else f"The{stem}"
        names = (f"{stem}{ending}{number if number > 1 else ''}" for number in count(1))
        return next(name for name in names if name not in self._declared)

    def _alias(self, name: str, type_: str) -> None:
        self._declared[name] = f"{name}: TypeAlias = {type_}\n\n"

    def _typed_dict(self, name: str, entries: dict[str, str]) -> str:
        lines = "".join(f"    {key!r}: {type_},\n" for key, type_ in entries.items())
        self._declared[name] = f"{name} = TypedDict({name!r}, {{\n{lines}}})\n\n"
        return name


def _distinct(items: Iterable[_Item], key: Callable[[_Item], object]) -> Iterable[_Item]:
    """Two machines may declare the same thing. Keys go by their text, as some hold lists."""
    return {repr(key(item)): item for item in items}.values()


def _literal(words: Iterable[str]) -> str:
    quoted = ", ".join(map(repr, dict.fromkeys(words)))
    return f"Literal[{quoted}]" if quoted else "Never"


def _methods(keyword: str, sends: list[str], handles: list[str]) -> Iterator[str]:
    options = "at: _Time = None, id: str | None = None, connection: object = None"
    overloads = (
        [f"{keyword} send(self, agent: str, {it}, *, {options}) -> Result" for it in sends],
        [f"def handle(self, {it}, *, concurrency: int = ...) -> None" for it in handles],
        *([f"{keyword} {call}"] for call in _CALLS),
    )
    for signatures in overloads:
        for signature in signatures:
            if len(signatures) > 1:
                yield "        @overload"
            yield f"        {signature}: ..."
