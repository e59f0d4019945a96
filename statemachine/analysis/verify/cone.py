"""The cone of influence: the part of a machine on which some conditions can depend.

The main states are always in it, less the rules for events that will not come. An overlay, a set or
a timer is left out if nothing in the cone reads it and it changes nothing there. What is left out
still makes steps as it expires, and a rule `on: "*"` hears those, so whoever uses the cone has to
let them happen at any moment.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import combinations
from typing import TypeVar

from statemachine.analysis.lint.logic import Solver, Translator
from statemachine.analysis.verify.claims import Condition
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.deeds import SIGNALS, WRITES, can_fail, deeds, every_term, terms_of
from statemachine.definition.expressions.property_terms import is_shared_meta
from statemachine.definition.model import (
    ROOT,
    Action,
    Definition,
    Record,
    State,
    Term,
    Transition,
    matches,
)
from statemachine.simulation.influence import Influence

Rule = TypeVar("Rule", Transition, Record)
_PLAIN_KEYS = (
    "name", "path", "kind", "parent", "children", "place", "description", "initial", "entry",
    "exit", "transitions", "view", "covers", "allow",
)  # fmt: skip


def is_plain(state: State) -> bool:
    """Whether it has only the keys whose effects are known here."""
    return not any(getattr(state, it.name) for it in fields(state) if it.name not in _PLAIN_KEYS)


class Cone:
    """`definition` numbers its states, transitions and variables as the whole machine does."""

    def __init__(self, whole: Definition, claims: Sequence[Condition], over: Iterable[str]) -> None:
        self._whole = whole
        signalled = {deed.action.name for deed in deeds(whole) if deed.action.op not in WRITES}
        # An invoke with no members ends by itself.
        signalled |= {f"done.invoke.{key}" for key in whole.invokes}
        self._coming = {*whole.events} - sendable_events(whole).keys() | signalled | {*over}
        self._judged = [it for c in claims for it in (*c.property.on, *c.property.except_on)]
        expiring = [n for n, it in whole.variables.items() if it.type.kind in ("set", "timer")]
        self.overlays_left_out = [overlay.path for overlay in whole.overlays]
        # A search also looks for steps that fail, so what they may turn on stays in.
        kept = {*_in_fallible(self._without((), ()))}
        while True:
            self.definition = self._without(self.overlays_left_out, ())
            readings = (item for claim in claims for item in claim.readings)
            self.influence = Influence(self.definition, readings, expiring=kept)
            self.variables_left_out = [n for n in expiring if n not in self.influence.variables]
            overlays = {path for path in self.overlays_left_out if self._needs_overlay(path)}
            variables = {name for name in self.variables_left_out if self._needs_expiry(name)}
            if not overlays and not variables:
                break
            self.overlays_left_out = [it for it in self.overlays_left_out if it not in overlays]
            kept |= variables
        self.definition = self._without(self.overlays_left_out, self.variables_left_out)

    @property
    def left_out(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.overlays_left_out, *self.variables_left_out)))

    def strays(self) -> list[str]:
        """The sets and timers left out that may be started, and whose expiry is heard."""
        started = {
            action.name
            for action, on, _ in deeds(self._whole)
            if action.op not in ("stop", "clear", "discard") and self._may_come(on)
        }
        heard = "*" in self._heard()
        return [name for name in self.variables_left_out if heard and name in started]

    def records(self, event: str) -> list[Record]:
        """The event's `record` entries that matter."""
        entries = self.definition.record
        return [entry for entry in entries if matches(entry.on, event) and self._matter(entry.do)]

    def _may_come(self, on: tuple[str, ...]) -> bool:
        return not on or "*" in on or any(matches(on, event) for event in self._coming)

    def _heard(self) -> set[str]:
        """The `on` of each rule that matters."""
        records = (entry for entry in self.definition.record if self._matter(entry.do))
        rules = (*self.definition.transitions.values(), *records)
        return {pattern for rule in rules for pattern in getattr(rule, "on", ())}

    def _matter(self, actions: Iterable[Action]) -> bool:
        influence = self.influence
        return any(
            action.name in influence.outputs
            if action.op == "emit"
            else action.op not in WRITES or action.name in influence.variables
            for outer in actions
            for action in outer.walk()
            if action.op != "if"
        )

    def _needs_expiry(self, name: str) -> bool:
        event, named = f"{name}.expired", tuple({*self._heard(), *self._judged} - {"*"})
        return matches(named, event) or self.influence.reads_field(event, "members")

    def _needs_overlay(self, path: str) -> bool:
        inside = {key: it for key, it in self._whole.states.items() if _top(key) == path}
        rules = [it for s in inside.values() for it in (s.initial, *s.transitions) if it]
        actions = [action for it in inside.values() for action in it.entry + it.exit]
        owners: list[Transition | State] = [*rules, *inside.values()]
        named = tuple({*self._judged} - {"*"})
        return (
            any(self._shows(term, path) for term in self.influence.terms())
            or self._matter([*actions, *(action for rule in rules for action in rule.do)])
            or any(it.kind == "final" or not is_plain(it) for it in inside.values())
            or any(matches(named, f"after.{self._whole.label(key)}") for key in inside)
            or self._may_cycle(actions, rules)
            or any(can_fail(term) for it in owners for term in terms_of(it))
        )

    def _may_cycle(self, actions: list[Action], rules: list[Transition]) -> bool:
        """Whether its eventless rules could go on for ever, which is a step that fails."""
        eventless = [rule for rule in rules if rule.is_eventless]
        parts = (part for rule in eventless if rule.when for part in rule.when.walk())
        formula = Translator(self._whole).formula
        return bool(eventless) and (
            bool(actions or any(it.do for it in rules if it.is_eventless or it.kind == "initial"))
            or any(rule.kind == "move" for rule in eventless)
            or any(part.op == "active" for part in parts)
            or not all(
                Solver().excludes(formula(one.when), formula(other.when))
                for one, other in combinations(eventless, 2)
                if one.kind != other.kind
            )
        )

    def _shows(self, term: Term, overlay: str) -> bool:
        if term.op in ("active", "moved"):
            paths = term.value if term.op == "moved" else [term.value]
            return any(_top(path or ROOT) == overlay for path in paths)
        is_meta = term.op == "meta" and not is_shared_meta(self._whole, term.value)
        return is_meta or term.op == "snapshot"

    def _without(self, overlays: Sequence[str], variables: Sequence[str]) -> Definition:
        """The machine in which those overlays never open, and those variables never change."""

        def kept(actions: Iterable[Action]) -> tuple[Action, ...]:
            return tuple(
                replace(action, then=kept(action.then), otherwise=kept(action.otherwise))
                for action in actions
                if action.op in SIGNALS or action.name not in variables
            )

        def rules(written: Iterable[Rule]) -> tuple[Rule, ...]:
            return tuple(replace(it, do=kept(it.do)) for it in written if self._may_come(it.on))

        def state(old: State) -> State:
            if _top(old.path) in overlays:
                return replace(old, initial=None, transitions=(), entry=(), exit=())
            return replace(
                old,
                initial=old.initial and replace(old.initial, do=kept(old.initial.do)),
                transitions=rules(old.transitions),
                entry=kept(old.entry),
                exit=kept(old.exit),
            )

        return replace(
            self._whole,
            states={path: state(old) for path, old in self._whole.states.items()},
            ignore=rules(self._whole.ignore),
            record=rules(self._whole.record),
        )


def _top(path: str) -> str:
    return path.partition(".")[0]


def _in_fallible(definition: Definition) -> Iterator[str]:
    """The variables that an expression or action which can fail reads, writes or is guarded by."""
    terms = list(filter(can_fail, every_term(definition)))
    for action, _, tests in deeds(definition):
        if any(map(can_fail, (*action.args, *tests))):
            terms += tests
            yield action.name
    yield from (part.value for term in terms for part in term.walk() if part.op == "var")
