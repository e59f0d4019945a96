"""Lays a variant's tree over that of the machine it extends. Neither tree is changed.

A value of the wrong kind is passed on as it is, for the loader to report in its usual words.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from statemachine.definition.checking.declarations import type_of_bare
from statemachine.definition.checking.report import Report
from statemachine.definition.datatypes import UNKNOWN
from statemachine.definition.listener import listener
from statemachine.definition.model import matches
from statemachine.definition.names import path_ending, unknown
from statemachine.definition.variants.rule_edits import edited_rules, with_inherited
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.reading import read_shape
from statemachine.definition.yaml.shape import DropShape, FieldShape
from statemachine.errors import quoted, suggestion

# Joins what the base has under a key to what the variant has.
Join = Callable[[Node, Node], Node]
# The keys that lead from the top of the file to a state.
Route = tuple[str, ...]
PLACINGS = {
    "above": "The overlay that this one goes just before, and so hides.",
    "below": "The overlay that this one goes just after, and so is hidden by.",
}


def _replaced(base: Node, own: Node) -> Node:
    return own


def _merged(
    base: Node, own: Node, joins: dict[str, Join] | None = None, rest: Join = _replaced
) -> Node:
    """Key by key. A section with nothing under it changes nothing."""
    if own.value is None:
        return base
    if not isinstance(own.value, dict):
        return own
    merged = dict(base.entries)
    for key, item in own.entries.items():
        join = (joins or {}).get(key, rest)
        if key in merged:
            listener.get().repeats(item.key, merged[key].key)
        merged[key] = join(merged.get(key, Node(None, item.place)), item)
    return replace(own, value=merged)


def _each(join: Join) -> Join:
    return lambda base, own: (
        own if own.value is base.value is None else _merged(base, own, {}, join)
    )


def _or_short(key: str) -> Join:
    """For what may be written as the bare value of `key`."""

    def long(node: Node) -> Node:
        return node if isinstance(node.value, dict) else replace(node, value={key: node})

    def join(base: Node, own: Node) -> Node:
        return own if base.value is None or own.value is None else _merged(long(base), long(own))

    return join


def _added(base: Node, own: Node) -> Node:
    return replace(own, value=[*base.items, *own.items])


def _reasons(base: Node, own: Node) -> Node:
    def described(node: Node) -> Node:
        if not isinstance(node.value, list):
            return node
        return replace(node, value={str(n.plain()): Node(None, n.place, key=n) for n in node.items})

    return _merged(described(base), described(own), rest=lambda a, b: b if b.value else a)


_FIELDS = _each(_or_short("type"))
_NAMED = _each(_replaced)
_DECLARATIONS: dict[str, Join] = {
    "reasons": _reasons,
    "public": _each(partial(_merged, joins={"meta": _NAMED})),
    "enums": _NAMED,
    "types": _each(_FIELDS),
    "events": _each(_FIELDS),
    "commands": _each(partial(_merged, joins={"fields": _FIELDS})),
    "tasks": _each(partial(_merged, joins={"args": _FIELDS})),
    "calendars": _each(_merged),
    "outputs": _each(_FIELDS),
    "functions": _each(partial(_merged, joins={"args": _FIELDS})),
    "vars": _FIELDS,
    "let": _NAMED,
    "properties": _each(partial(_merged, joins={"samples": _NAMED})),
    "renamed": _each(_NAMED),
    "removed": partial(_merged, joins={"states": _NAMED, "vars": _added}),
}


class Merger:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._rules = partial(edited_rules, report=report)
        self._state_joins: dict[str, Join] = {
            "meta": _NAMED,
            "allow": _added,
            "entry": with_inherited,
            "exit": with_inherited,
            "initial": _or_short("to"),
            "default": _or_short("to"),
            **dict.fromkeys(("transitions", "open", "close"), partial(self._rules, new_first=True)),
        }
        # The last part of each name that the variant's moves lead to.
        self._targets: set[str] = set()

    def machine(self, base: Node, variant: Node) -> Node:
        if "drop" in variant.entries and variant["drop"].value is not None:
            base = self._without(base, variant["drop"])
        own = {key: n for key, n in variant.entries.items() if key not in ("extends", "drop")}
        self._targets = {name.rpartition(".")[2] for name in _targets(variant)}
        joins: dict[str, Join] = {
            **_DECLARATIONS,
            "params": self._params,
            "overlays": self._overlays,
            **dict.fromkeys(("record", "ignore"), partial(self._rules, new_first=False)),
            "refuse": partial(self._rules, new_first=True),
        }
        return self._state(base, replace(variant, value=own), joins)

    def _overlays(self, base: Node, own: Node) -> Node:
        """Overlays rank in file order. `above` and `below` move one, and a new one goes last."""
        merged = _each(self._state)(base, own)
        ranked = dict(merged.entries)
        for name, written in own.entries.items():
            sides = [side for side in PLACINGS if side in written.entries]
            if sides:
                rest = {key: n for key, n in ranked[name].entries.items() if key not in PLACINGS}
                ranked[name] = replace(ranked[name], value=rest)
                with self._report.at(written[sides[-1]]):
                    ranked = _placed(ranked, name, sides, written[sides[0]])
        return replace(merged, value=ranked) if ranked else merged

    def _state(self, base: Node, own: Node, joins: dict[str, Join] | None = None) -> Node:
        """Under `states`, a name stands for a child, or else for any one state further inside."""
        if "states" not in own.entries or not isinstance(own["states"].value, dict):
            return _merged(base, own, self._state_joins | {"states": _NAMED} | (joins or {}))
        others = {key: item for key, item in own.entries.items() if key != "states"}
        state = self._state(base, replace(own, value=others), joins)
        for name, written in own["states"].entries.items():
            with self._report.at(Node(None, written.heading)):
                route = _find(base, name) or self._new_state(base, name)
                listener.get().repeats(written.key, *_keys(base, route))
                state = _updated(state, route, partial(self._child_state, written))
        return state

    def _child_state(self, own: Node, base: Node) -> Node:
        return own if own.value is base.value is None else self._state(base, own)

    def _new_state(self, parent: Node, name: str) -> Route:
        """A new state that nothing leads to is far likelier to be a misspelt old one."""
        has_choice = "states" in parent.entries and parent["type"].value != "parallel"
        if has_choice and name not in self._targets:
            known = [
                ".".join(route[1::2]) if "." in name else route[-1] for route in _routes(parent)
            ]
            hint = suggestion(name, known)
            raise ValueError(
                f"unknown state {quoted(name)}, and no transition leads to it as a new state{hint}"
            )
        return "states", name

    def _params(self, base: Node, own: Node) -> Node:
        for name, written in own.entries.items():
            if name not in base.entries and "type" not in written.entries:
                hint = suggestion(name, base.entries)
                type_ = str(type_of_bare(written.plain())).replace(str(UNKNOWN), "…")
                example = f"{name}: {{type: {type_}, default: …}}"
                hint = f"{hint} To" if "did you mean" in hint else "; to"
                message = f"unknown parameter {quoted(name)}{hint} add one, write {example}"
                self._report.add(written.heading, message)
        return _merged(base, own, rest=_parameter)

    def _without(self, base: Node, drop: Node) -> Node:
        original = base
        for section, names in read_shape(DropShape, drop, self._report.problems):
            if section not in DropShape.model_fields:
                continue
            for index, name in enumerate(names):
                with self._report.at(drop[section][index]):
                    base = _dropped(base, section, name, drop[section][index])
        return _without_dropped_events(base, original)


def _placed(ranked: dict[str, Node], name: str, sides: list[str], other: Node) -> dict[str, Node]:
    names = [key for key in ranked if key != name]
    if len(sides) > 1:
        raise ValueError("write 'above' or 'below', not both")
    if not isinstance(other.value, str) or other.value == name:
        raise ValueError(f"'{sides[0]}' takes the name of one other overlay")
    if other.value not in names:
        raise ValueError(unknown("overlay", other.value, names))
    listener.get().repeats(other, ranked[other.value].key)
    position = names.index(other.value)
    names.insert(position + 1 if sides == ["below"] else position, name)
    return {key: ranked[key] for key in names}


def _parameter(base: Node, own: Node) -> Node:
    """A value keeps the type and bounds that it was declared with, and a map its other entries."""
    if base.value is None:
        return own
    if not isinstance(base.value, dict):
        type_ = Node(str(type_of_bare(base.plain())), base.place)
        base = replace(base, value={"type": type_, "default": base})
    declares = own.entries and own.entries.keys() <= FieldShape.model_fields.keys()
    if not declares:
        own = replace(own, value={"default": own})
    keeps_entries = "type" not in own.entries and own["default"].entries
    return _merged(base, own, {"default": _NAMED} if keeps_entries else {})


def _dropped(base: Node, section: str, name: str, written: Node) -> Node:
    if section == "reasons":
        base = _updated(base, (section,), lambda listed: _reasons(listed, Node({}, listed.place)))
    if section == "states":
        route = _find(base, name)
        known = [route[-1] for route in _routes(base)]
    else:
        known = list(base.entries.get(section, Node(None, base.place)).entries)
        route = (section, name) if name in known else None
    if route is None:
        raise ValueError(f"there is no {quoted(name)} in '{section}'{suggestion(name, known)}")
    listener.get().repeats(written, *_keys(base, route))
    return _updated(
        base,
        route[:-1],
        lambda node: replace(node, value={k: n for k, n in node.entries.items() if k != route[-1]}),
    )


def _without_dropped_events(base: Node, original: Node) -> Node:
    """Takes out of each `over` and `samples` what named only events that are gone.

    So a variant that drops events still loads when its base gains a property that sends them.
    """
    events, events_before = _sendable(base), _sendable(original)
    if "properties" not in base.entries or events.keys() == events_before.keys():
        return base

    def sends(pattern: Node, declared: dict[str, Node]) -> bool:
        return any(matches((str(pattern.value),), name) for name in declared)

    def over(listed: Node) -> Node:
        if not isinstance(listed.value, list):
            return listed
        kept = [p for p in listed.items if sends(p, events) or not sends(p, events_before)]
        # An empty list would mean every event, so that one is left for the loader to report.
        return replace(listed, value=list(map(over, kept))) if kept else listed

    def samples(given: Node) -> Node:
        gone = _fields(events_before) - _fields(events)
        kept = {key: values for key, values in given.entries.items() if key not in gone}
        return replace(given, value=kept) if given.entries else given

    def narrowed(property_: Node) -> Node:
        edits = {"over": over, "samples": samples}
        parts = {key: edits[key](property_[key]) for key in edits if key in property_.entries}
        return replace(property_, value=property_.entries | parts) if parts else property_

    by_name = {name: narrowed(property_) for name, property_ in base["properties"].entries.items()}
    properties = replace(base["properties"], value=by_name or base["properties"].value)
    return replace(base, value=base.entries | {"properties": properties})


def _sendable(machine: Node) -> dict[str, Node]:
    """The fields of each event and command."""
    none = Node(None, machine.place)
    commands = machine.entries.get("commands", none).entries
    fields = {name: command.entries.get("fields", none) for name, command in commands.items()}
    return machine.entries.get("events", none).entries | fields


def _fields(events: dict[str, Node]) -> set[str]:
    pairs = [(name, field) for name, event in events.items() for field in event.entries]
    return {field for _, field in pairs} | {f"{name}.{field}" for name, field in pairs}


def _routes(parent: Node, above: Route = ()) -> Iterator[Route]:
    for section in ("states", "overlays"):
        if section not in parent.entries:
            continue
        for name, child in parent[section].entries.items():
            yield (*above, section, name)
            yield from _routes(child, (*above, section, name))


def _find(parent: Node, reference: str) -> Route | None:
    """As a `to` does: by its path from here, or by the end of one path."""
    if "states" in parent.entries and reference in parent["states"].entries:
        return "states", reference
    paths = {".".join(route[1::2]): route for route in _routes(parent)}
    return paths.get(reference) or paths.get(path_ending(reference, paths) or "")


def _keys(node: Node, route: Route) -> Iterator[Node | None]:
    """The key of each name along a route, as far as those names exist."""
    for section, name in zip(route[::2], route[1::2], strict=True):
        if name in node[section].entries:
            node = node[section][name]
            yield node.key


def _updated(node: Node, route: Route, change: Callable[[Node], Node]) -> Node:
    if not route:
        return change(node)
    child = node.entries.get(route[0], Node(None, node.place))
    return replace(node, value=node.entries | {route[0]: _updated(child, route[1:], change)})


def _targets(node: Node) -> Iterator[str]:
    for key in node.entries.keys() & {"to", "initial", "default"}:
        yield from (str(item.value) for item in node[key].items if not item.children)
    for child in node.children:
        yield from _targets(child)
