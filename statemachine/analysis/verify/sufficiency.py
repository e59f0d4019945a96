"""Whether a search's samples stand for every value that an event's fields can have.

They do for a value that is only copied and compared with constants, given each constant and a
value on either side. Text may be compared with other text too, given an id for each place that can
hold one. Of any other use, such as arithmetic or membership of a set, nothing is claimed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.datatypes import Field
from statemachine.definition.expressions.property_terms import meta_terms
from statemachine.definition.model import Term
from statemachine.definition.ops import COMPARISONS, LOGIC
from statemachine.definition.walks import view_terms
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Choices, Sampler

_SCALARS = ("int", "float", "duration", "time", "str")


def undersampled(influence: Influence, choices: Mapping[str, Choices]) -> set[str]:
    """The names of the fields of which another value might behave in another way."""
    events, uses, found = sendable_events(influence.definition), _Uses(influence), set()
    sampler = Sampler(influence, {})
    for name, sent in choices.items():
        needed = sampler.choices(events[name])
        for field in (it for it in events[name].fields if influence.reads_field(name, it.name)):
            has_all = all(value in sent.get(field.name, ()) for value in needed[field.name])
            if not (has_all and uses.are_simple(field, sampler.ids)):
                found.add(field.name)
    return found


class _Uses:
    """By name, so a variable and a field of one name count as one."""

    def __init__(self, influence: Influence) -> None:
        self._influence, definition = influence, influence.definition
        self._links: dict[str, set[str]] = defaultdict(set)
        # Those that are compared with each other, and those that are used in any other way.
        self._paired: set[str] = set()
        self._complex: set[str] = set()
        read = {term for term, _ in influence.readings}
        for term in read:
            self._visit(term)
        shown = (
            it
            for part in ("shows", "reason", "note", "confidence")
            for it, _ in view_terms(definition, part)
        )
        metas = (it for _, it in meta_terms(definition))
        delays = (rule.after for rule in definition.transitions.values() if rule.after)
        self._complex.update(*map(_names, read.intersection([*shown, *metas, *delays])))
        for action in filter(influence.matters, definition.actions):
            if action.op == "assign" and _is_plain(action.args[0]):
                self._link({action.name, *_names(action.args[0])})
            else:
                self._complex.update([action.name], *map(_names, read.intersection(action.args)))

    def are_simple(self, field: Field, ids: list[str]) -> bool:
        if field.type.kind not in _SCALARS:
            return field.type.kind in ("bool", "enum")
        group, definition = {field.name}, self._influence.definition
        while more := set().union(*(self._links[name] for name in group)) - group:
            group |= more
        constants = {it for name in group for it in self._influence.compared_constants(name)}
        if group & self._complex or not constants.issubset(
            self._influence.compared_constants(field.name)
        ):
            return False
        events = definition.events.values()
        at_once = max(sum(it.name in group for it in event.fields) for event in events)
        holders = len(group & definition.variables.keys()) + at_once if group & self._paired else 1
        return field.type.kind != "str" or len(set(ids) - constants) >= holders

    def _link(self, names: set[str]) -> None:
        for name in names:
            self._links[name] |= names

    def _visit(self, term: Term) -> None:
        if _is_plain(term):
            return
        parts = list(term.args)
        if term.op in ("in", "not in") and parts[1].op == "list":
            parts[1:] = parts[1].args
        names = [name for part in parts for name in _names(part)]
        is_text = any(part.type.is_text for part in parts)
        is_order = term.op in ("<", "<=", ">", ">=")
        is_within = term.op in ("in", "not in") and term.args[1].op != "list"
        if (
            term.op in COMPARISONS
            and all(map(_is_plain, parts))
            and not (is_within or (is_text and is_order))
        ):
            self._link(set(names))
            (self._paired if is_text else self._complex).update(names if len(names) > 1 else ())
        elif not (term.op in LOGIC and term.type.kind == "bool"):
            self._complex.update(names)
        for part in parts:
            self._visit(part)


def _is_plain(term: Term) -> bool:
    return term.op in ("const", "param", "var", "field") or (
        term.op in ("let", "before") and _is_plain(term.args[0])
    )


def _names(term: Term) -> Iterator[str]:
    """The variable or field that the term is, if it is one."""
    if term.op in ("let", "before"):
        yield from _names(term.args[0])
    elif term.op in ("var", "field"):
        yield term.value
