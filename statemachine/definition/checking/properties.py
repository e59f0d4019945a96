"""The `properties` section, checked against the rest of the definition."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from statemachine.definition.checking.report import Report
from statemachine.definition.checking.rules import taken_events
from statemachine.definition.datatypes import Field
from statemachine.definition.expressions import operators
from statemachine.definition.expressions.property_terms import (
    PropertyTermChecker,
    reads_step,
    shown_type,
)
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionText
from statemachine.definition.expressions.terms import FAULTY
from statemachine.definition.listener import listener
from statemachine.definition.model import Definition, Event, Property, PropertyKind, Term
from statemachine.definition.names import unknown
from statemachine.definition.ops import ActionOp
from statemachine.definition.values import import_value
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.shape import PropertyShape
from statemachine.errors import quoted, suggestion

_KINDS: tuple[PropertyKind, ...] = get_args(PropertyKind)
# A counter-example's file is named after its property.
_NAME = re.compile(r"\w[\w-]{0,99}")


def sendable_events(definition: Definition) -> dict[str, Event]:
    """What a host or a child may send. Of undeclared events, only those that a rule names."""
    events = {name: e for name, e in definition.events.items() if e.origin in ("declared", "child")}
    if definition.accepts_undeclared:
        heard = [pattern.replace("*", "other") for rule in definition.rules for pattern in rule.on]
        if definition.adapts_events:
            heard += [f"{name}.other" for name, it in events.items() if it.origin == "declared"]
        for name in (name for name in heard if name not in definition.events):
            events[name] = replace(
                definition.declaration_of(name) or Event(name, "declared"), name=name
            )
    return events


def timer_events(definition: Definition) -> dict[str, Event]:
    """What time alone can bring: expiries, `after` transitions, calendars and delayed events."""
    sent = {action.name for action in definition.actions if action.op == ActionOp.SEND}
    timed = (item.source for item in definition.transitions.values() if item.after)
    afters = {f"after.{definition.label(path)}": path for path in timed}
    for name, path in afters.items():
        listener.get().implies(name, "state", path, slice(len("after."), None))
    return {name: Event(name, "expiry") for name in afters} | {
        name: event
        for name, event in definition.events.items()
        if event.origin in ("expiry", "sent", "calendar") or name in sent
    }


class PropertyChecker:
    def __init__(self, definition: Definition, scope: Scope, report: Report) -> None:
        self._definition, self._scope, self._report = definition, scope, report
        self._sendable, self._shown = sendable_events(definition), shown_type(definition)
        # Each of these begins a step. A raised event is part of another's.
        self._steps = timer_events(definition) | self._sendable
        # What each key of `samples` may stand for: fields, each after the name of its event.
        self._fields: dict[str, list[tuple[str, Field]]] = {}
        for name, event in self._sendable.items():
            for field in event.fields:
                for key in (field.name, f"{name}.{field.name}"):
                    self._fields.setdefault(key, []).append((name, field))

    def all(self, written: Mapping[str, PropertyShape], node: Node) -> dict[str, Property]:
        return {name: self._property(name, shape, node[name]) for name, shape in written.items()}

    def _property(self, name: str, shape: PropertyShape, node: Node) -> Property:
        listener.get().declares("property", name, node, shape.description)
        if not _NAME.fullmatch(name):
            message = f"{quoted(name)} cannot name a property; use letters, digits, _ and -"
            self._report.add(node.heading, message)
        kinds = [kind for kind in _KINDS if getattr(shape, kind)]
        if len(kinds) != 1:
            self._report.lacks(node, f"a property has exactly one of {', '.join(_KINDS)}")
        kind = kinds[0] if kinds else "always"
        judged = self._events(shape.on, node["on"], self._steps)
        self._events(shape.except_, node["except"], self._steps)
        scope = self._scope.for_events(list(judged.values())) if shape.on else self._scope
        when = None if shape.when is None else self._condition(shape.when, node["when"], scope)
        conditions = tuple(
            self._condition(text, node[kind][index], scope.given(when))
            for index, text in enumerate(getattr(shape, kind))
        )
        if kind == "always_reachable" and (
            shape.on or shape.except_ or when or any(map(reads_step, conditions))
        ):
            message = (
                "'always_reachable' tests states, not steps, so it cannot use 'on', 'except',"
                " 'when', or functions such as before() and entered()"
            )
            self._report.add(node[kind].heading, message)
        return Property(
            name,
            kind,
            conditions,
            node.heading,
            shape.description,
            tuple(shape.on),
            tuple(shape.except_),
            when,
            tuple(dict.fromkeys(self._searches(shape.over, node["over"]))),
            self._samples(shape.samples, node["samples"]),
        )

    def _searches(self, written: list[Any], node: Node) -> Iterator[tuple[str, ...]]:
        lists = [(item, node[i]) for i, item in enumerate(written) if isinstance(item, list)]
        if 0 < len(lists) < len(written):
            self._report.add(node.heading, "write a list of events or a list of lists, not a mix")
        for patterns, place in lists or [(written, node)]:
            over = self._events(list(map(str, patterns)), place, self._sendable) or self._sendable
            yield tuple(event for event in self._sendable if event in over)

    def _condition(self, text: str, node: Node, scope: Scope) -> Term:
        with self._report.at(node):
            if text not in scope.names and self._is_state(text):
                raise ValueError(f"'{text}' is a state, not a condition; write active('{text}')")
            source = ExpressionText(text, node)
            checker = PropertyTermChecker(source, self._definition, self._shown)
            return operators.condition(checker.term(source.tree, scope))
        return FAULTY

    def _is_state(self, text: str) -> bool:
        states = list(self._definition.states.values())[1:]
        return any(text in (state.name, state.path) for state in states)

    def _events(
        self, patterns: Sequence[str], node: Node, known: Mapping[str, Event]
    ) -> dict[str, Event]:
        def refuse(pattern: str) -> None:
            if pattern in self._steps:
                raise ValueError(
                    f"'{pattern}' is a timer's event, and every search includes the timers;"
                    " remove it from 'over'"
                )
            if pattern in self._definition.events:
                raise ValueError(
                    f"'{pattern}' is only raised by the machine itself;"
                    " list the event that causes it instead"
                )
            raise ValueError(unknown("event", pattern, known))

        return taken_events(patterns, node, known, self._report, refuse)

    def _samples(
        self, written: Mapping[str, list[Any]], node: Node
    ) -> dict[tuple[str, str], tuple[Any, ...]]:
        samples: dict[tuple[str, str], tuple[Field, str]] = {}
        # One event's own samples come last, so that they win.
        for key in sorted(written, key=lambda key: "." in key):
            if key not in self._fields:
                known = sorted(other for other in self._fields if ("." in other) == ("." in key))
                hint = suggestion(key, known)
                self._report.add(node[key].heading, f"no event has the field {quoted(key)}{hint}")
                continue
            if not written[key]:
                self._report.add(node[key].heading, "give at least one value; null leaves it out")
            samples |= {(event, field.name): (field, key) for event, field in self._fields[key]}
        # Many events share one declaration of a field, and it needs checking only once.
        distinct = {(id(field), key): (field, names[0]) for names, (field, key) in samples.items()}
        for (_, key), (field, event) in distinct.items():
            listener.get().fills(field, node[key], event)
            for index, value in enumerate(written[key]):
                listener.get().holds(field.type, node[key][index])
                with self._report.at(node[key][index]):
                    if value is not None or field.is_required:
                        import_value(field, value)
        return {names: tuple(written[key]) for names, (_, key) in samples.items()}
