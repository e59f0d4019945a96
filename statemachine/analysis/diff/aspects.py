"""The keys of each part of a definition that carry meaning. Descriptions and `allow` do not."""

import json
from collections.abc import Iterator, Mapping, Sequence

from statemachine.analysis.diff.changes import ORDER, Aspect, Aspects, plain
from statemachine.analysis.diff.meaning import Meaning, Rule, targets_key
from statemachine.definition.calendars import Calendar, parse_hours
from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import (
    Action,
    Definition,
    Event,
    Function,
    Property,
    Public,
    Record,
    State,
    Task,
    Term,
    Transition,
    matches,
)
from statemachine.definition.ops import MAILS
from statemachine.definition.values import export_value
from statemachine.definition.walks import written_fields
from statemachine.diagram import labels
from statemachine.times import format_duration


class Describer:
    def __init__(self, definition: Definition, meaning: Meaning) -> None:
        self._definition, self._meaning = definition, meaning

    def term(self, term: Term | None) -> Aspect:
        return Aspect(_term_text(term), term, self._meaning.same_term)

    def state(self, state: State) -> Aspects:
        view, initial = state.view, state.initial
        start = "default" if state.is_history else "initial"
        return {
            "name": plain(state.name),
            "inside": self._states([state.parent] if state.parent is not None else []),
            "type": plain(None if state.kind in ("state", "overlay") else state.kind),
            "covers": self._states(state.covers),
            "while": self._guard(labels.holding_guard(state)),
            start: self._targets(initial.targets if initial else ()),
            f"{start}.do": self._actions(initial.do if initial else ()),
            f"{start}.reason": self._template(initial.reason if initial else None),
            f"{start}.note": self._template(initial.note if initial else None),
            "defer": self._events(state.defer),
            "tasks": self._tasks(state),
            "entry": self._actions(state.entry),
            "exit": self._actions(state.exit),
            "shows": self._template(view.shows),
            "reason": self._template(view.reason),
            "note": self._template(view.note),
            "confidence": self._template(view.confidence),
            **self._meta(view.meta),
        }

    def rule(self, rule: Rule) -> Aspects:
        shared = {"on": self._events(rule.on), "when": self._guard(rule.when)}
        effects = {
            "do": self._actions(rule.do),
            "reason": self._template(rule.reason),
            "note": self._template(rule.note),
        }
        if not isinstance(rule, Transition):
            if rule.note is None and self._can_refuse(rule):
                effects["description, which is the note"] = plain(rule.description or None)
            return shared | effects
        return shared | {
            "after": self.term(rule.after),
            "to": self._targets(rule.targets if rule.kind == "move" else ()),
            "reenter": plain("true" if rule.reenter else None),
            **effects,
        }

    def _can_refuse(self, entry: Record) -> bool:
        definition = self._definition
        is_heard = any(matches(entry.on, command) for command in definition.commands)
        return is_heard and entry in (*definition.refuse, *definition.ignore)

    def parameter(self, field: Field) -> Aspects:
        """Each entry of a map stands alone, so that a change to one is easy to see."""
        aspects = {
            "type": plain(str(field.type)),
            "min": plain(_value(field.type, field.minimum)),
            "max": plain(_value(field.type, field.maximum)),
            **self._order(field.default),
        }
        if field.type.kind != "map" or not field.default or not field.type.item:
            return aspects | {"value": plain(_value(field.type, field.default))}
        entries = field.default.items()
        item = field.type.item
        return aspects | {f"[{key}]": plain(_value(item, it) or "null") for key, it in entries}

    def variable(self, field: Field) -> Aspects:
        is_empty_set = field.type.kind == "set" and not field.default
        initial = None if is_empty_set else _value(field.type, field.default)
        return {
            "name": plain(field.name),
            "type": plain(str(field.type)),
            "initial": plain(initial),
            **self._order(field.default),
        }

    def fields(self, fields: Sequence[Field]) -> Aspects:
        declared = {field.name: plain(_field(field)) for field in fields}
        defaults = [field.default for field in sorted(fields, key=lambda field: field.name)]
        return {**declared, **self._order(defaults)}

    def event(self, event: Event) -> Aspects:
        derived = {f"{name}.derived": self.term(term) for name, term in event.derived.items()}
        command = {"given by": plain(", ".join(sorted(event.by)))} if event.is_command else {}
        if "model" in event.by:
            # A model is given a command's descriptions, and acts on them.
            command["told to a model"] = plain(event.description)
            for name, text in _descriptions(event.fields):
                command[f"{name}, told to a model"] = plain(text)
        return {**command, **self.fields(event.fields), **derived}

    def task(self, task: Task) -> Aspects:
        return {
            **{f"args.{name}": aspect for name, aspect in self.fields(task.args).items()},
            "returns": plain(task.returns and str(task.returns)),
            "timeout": self.term(task.timeout),
            "attempts": self.term(task.attempts),
            "backoff": self.term(task.backoff),
        }

    def calendar(self, calendar: Calendar) -> Aspects:
        spans = {span for text in calendar.hours for span in parse_hours(text)}
        return {
            "zone": plain(calendar.zone),
            "hours": Aspect("; ".join(calendar.hours), spans),
            **{f"except {day}": plain("closed") for day in calendar.closed},
        }

    def function(self, function: Function) -> Aspects:
        args = "; ".join(f"{field.name}: {_field(field)}" for field in function.args)
        return {"args": plain(args), "returns": plain(str(function.returns))}

    def type(self, type_: Type) -> Aspects:
        words = Aspect(", ".join(type_.values), set(type_.values))
        order = self._order({field.name: field.default for field in type_.fields})
        return {**self.fields(type_.fields), **order} if type_.fields else {"words": words}

    def public(self, public: Public) -> Aspects:
        color = public.color and public.color.lower()
        return {
            "color": plain(color),
            "glyph": plain(public.glyph),
            "sign": plain(public.sign),
            "pace": plain(None if public.pace == 1 else public.pace),
            **self._meta(public.meta),
        }

    def property(self, item: Property) -> Aspects:
        conditions = " | ".join(term.text for term in item.conditions)
        searches = " | ".join(", ".join(events) for events in item.over)
        everything = {name for name, e in self._definition.events.items() if e.origin == "declared"}
        over = {frozenset(events) for events in item.over} - {frozenset(everything)}
        return {
            item.kind: Aspect(conditions, item.conditions, self._same_conditions),
            "on": self._events(item.on),
            "except": self._events(item.except_on),
            "when": self._guard(item.when),
            "over": Aspect(searches if over else "", over),
            **{
                f"samples.{event}.{field}": Aspect(json.dumps(values), set(map(repr, values)))
                for (event, field), values in item.samples.items()
                if any(event in events for events in item.over)
            },
        }

    def _same_conditions(self, old: Sequence[Term], new: Sequence[Term]) -> bool:
        same = self._meaning.same_term
        return all(any(same(one, other) for other in new) for one in old) and all(
            any(same(one, other) for one in old) for other in new
        )

    def _template(self, term: Term | None) -> Aspect:
        return self.term(term)._replace(text=_template_text(term))

    def _guard(self, term: Term | None) -> Aspect:
        return Aspect(_term_text(term), term, self._meaning.same_guard)

    def _events(self, on: tuple[str, ...]) -> Aspect:
        return Aspect(", ".join(on), (bool(on), self._meaning.heard(on)))

    def _actions(self, actions: Sequence[Action]) -> Aspect:
        texts = tuple(labels.actions([action], _action_text) for action in actions)
        return Aspect("; ".join(texts), actions, self._meaning.same_actions, texts)

    def _tasks(self, state: State) -> Aspect:
        """Which task each invoke starts. Its data is compared with the state's entry actions."""
        started = {action.name for action in state.entry}
        invokes = [it for it in self._definition.task_invokes.values() if it.variable in started]
        return plain(", ".join(sorted(f"{it.task.name} as {it.id}" for it in invokes)) or None)

    def _states(self, paths: Sequence[str]) -> Aspect:
        names = (self._definition.label(path) if path else "the machine" for path in paths)
        return Aspect(", ".join(names), set(paths))

    def _targets(self, paths: Sequence[str]) -> Aspect:
        return self._states(paths)._replace(value=targets_key(paths))

    def _order(self, value: object) -> Aspects:
        """The order of a value's entries, which counts only if some expression depends on it."""
        if not self._meaning.shows_order or not isinstance(value, dict | list):
            return {}
        return {ORDER: Aspect(json.dumps(value, ensure_ascii=False), value, _same_order)}

    def _meta(self, meta: Mapping[str, Term]) -> Aspects:
        return {f"meta.{key}": self._template(term) for key, term in meta.items()}


def _same_order(old: object, new: object) -> bool:
    """Whether the entries that both values have are in the same order, at every depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        shared = [key for key in old if key in new]
        inside = all(_same_order(old[key], new[key]) for key in shared)
        return inside and shared == [key for key in new if key in old]
    return not (isinstance(old, list) and isinstance(new, list)) or all(map(_same_order, old, new))


def _descriptions(fields: Sequence[Field], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Of the fields and of those inside them, each by its dotted name."""
    for field in fields:
        yield prefix + field.name, field.description
        inner = field.type
        while inner.item:
            inner = inner.item
        yield from _descriptions(inner.fields, f"{prefix}{field.name}.")


def _term_text(term: Term | None) -> str:
    return "" if term is None else term.text or '""'


def _template_text(term: Term | None) -> str:
    """A template that is one expression has lost its braces, and would pass for plain words."""
    text = _term_text(term)
    return text if term is None or term.op == "const" or "{" in text else f"{{{text}}}"


def _action_text(action: Action) -> str:
    if action.op in MAILS:
        return f"{action.text} ({', '.join(_message_parts(action))})".removesuffix(" ()")
    if action.op not in ("raise", "send", "emit", "start_task"):
        return action.text
    data, *timing = action.args
    fields = [
        f"{key}: {_template_text(arg)}"
        for key, arg, is_written in zip(data.value, data.args, written_fields(data), strict=True)
        if is_written
    ]
    text = action.text + (f" {{{', '.join(fields)}}}" if fields else "")
    return f"{text} after {timing[0].text} as {timing[1].value}" if timing else text


def _message_parts(action: Action) -> list[str]:
    """What the action's own text leaves out: an event, its data, a delay and an id."""
    parts = action.args[:1] + action.args[2:] if action.op == "post" else action.args[-2:]
    return [part.text for part in parts if part.text not in ("None", "{}")]


def _value(type_: Type, value: object) -> str | None:
    if value is None:
        return None
    if type_.kind == "duration" and isinstance(value, int):
        return format_duration(value)
    exported = float(value) if type_.kind == "float" and isinstance(value, int) else value
    return json.dumps(export_value(type_, exported), sort_keys=True, ensure_ascii=False)


def _field(field: Field) -> str:
    values = {"default": field.default, "min": field.minimum, "max": field.maximum}
    extras = [f"{key} {_value(field.type, it)}" for key, it in values.items() if it is not None]
    if field.transient:
        extras.append("transient")
    return ", ".join([str(field.type), *extras])
