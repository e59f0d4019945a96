"""Whether two ways of writing something mean the same, and whether an order matters.

"The same" and "does not matter" are only said when certain, so a doubt shows up as a change.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import NamedTuple, TypeVar

from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import Action, Definition, Record, Term, Transition, matches
from statemachine.review.lint.logic import Solver, Translator, negated

Rule = Transition | Record
Item = TypeVar("Item")
# These can fail, so the order in which a guard tests things may be what protects them.
_FALLIBLE = ("/", "//", "%", "**", "index", "call", "each")
# Events and outputs leave in the order of their actions, so each kind is like one variable.
_QUEUES = {"raise": "<raised>", "send": "<sent>", "cancel": "<sent>", "emit": "<outputs>"}
_QUEUES |= dict.fromkeys(("post", "invoke", "dismiss"), "<sent>")


def term_key(term: Term | None, *, through_lets: bool = False) -> Hashable:
    """Equal for terms that differ only in spelling."""
    if term is None:
        return None
    if term.op == "let":
        return term_key(term.args[0], through_lets=True) if through_lets else ("let", term.value)
    if term.op == "const":
        is_number = term.type.is_number and term.value is not None
        return term.type.kind == "duration", repr(float(term.value) if is_number else term.value)
    parts = term.joined_parts() if term.op == "join" else term.args
    args = [term_key(arg, through_lets=through_lets) for arg in parts]
    if term.op == "object":
        # A field with no text was not written: it holds the default of its declaration.
        fields = zip(term.value, args, term.args, strict=True)
        return frozenset((name, key) for name, key, arg in fields if arg.text)
    return term.op, repr(term.value), tuple(args)


def action_key(action: Action, *, through_lets: bool = False) -> Hashable:
    branches = (
        tuple(action_key(inner, through_lets=through_lets) for inner in branch)
        for branch in (action.then, action.otherwise)
    )
    args = tuple(term_key(arg, through_lets=through_lets) for arg in action.args)
    return action.op, action.name, args, *branches


def inversions(pairs: Iterable[tuple[int, Item]]) -> Iterator[tuple[Item, Item]]:
    """Given items in their new order with their old ranks: each that overtook another, and that."""
    ranked = list(pairs)
    if [rank for rank, _ in ranked] != sorted(rank for rank, _ in ranked):
        for (rank, item), (other_rank, other) in combinations(ranked, 2):
            if rank > other_rank:
                yield item, other


class Footprint(NamedTuple):
    """The variables that something reads and writes."""

    reads: set[str]
    writes: set[str]

    @classmethod
    def of(cls, actions: Iterable[Action], *guards: Term | None) -> "Footprint":
        every = [inner for action in actions for inner in action.walk()]
        terms = [*filter(None, guards), *(arg for action in every for arg in action.args)]
        return cls(
            {part.value for term in terms for part in term.walk() if part.op == "var"},
            {_QUEUES.get(action.op, action.name) for action in every if action.name},
        )

    def clashes(self, other: "Footprint") -> bool:
        return bool(self.writes & (other.reads | other.writes) or other.writes & self.reads)


class Meaning:
    """`old` is restated in the names of `new`."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self._logic = Translator(replace(new, states={**old.states, **new.states}))
        self._solver = Solver()
        self._guard = cache(lambda rule: self._logic.formula(rule.when, rule.on))
        self._events = [*new.events, *sendable_events(new), *sendable_events(old)]
        self._is_open_ended = new.accepts_undeclared
        self._heard: dict[tuple[str, ...], frozenset[str]] = {}

    def heard(self, on: tuple[str, ...]) -> frozenset[str]:
        """The events that an `on` takes."""
        if on not in self._heard:
            known = self._events if any("*" in pattern for pattern in on) else ()
            written = {pattern for pattern in on if self._is_open_ended or "*" not in pattern}
            self._heard[on] = frozenset(written | {name for name in known if matches(on, name)})
        return self._heard[on]

    def same_term(self, old: Term | None, new: Term | None) -> bool:
        """A `let` that changed is reported by itself, and not again wherever it is used."""
        return any(
            term_key(old, through_lets=deep) == term_key(new, through_lets=deep)
            for deep in (False, True)
        )

    def same_guard(self, old: Term | None, new: Term | None) -> bool:
        if self.same_term(old, new):
            return True
        if any(part.op in _FALLIBLE for term in (old, new) if term for part in term.walk()):
            return False
        one, other = self._logic.formula(old), self._logic.formula(new)
        excludes = self._solver.excludes
        return excludes(one, negated(other)) and excludes(other, negated(one))

    def same_actions(self, old: Sequence[Action], new: Sequence[Action]) -> bool:
        """The same actions, in an order that gives the same result."""
        if len(old) != len(new):
            return False
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        for rank, action in enumerate(old):
            waiting[action.op, action.name].append(rank)
        ranked = []
        for action in new:
            ranks = waiting[action.op, action.name]
            found = next((rank for rank in ranks if self._same_action(old[rank], action)), None)
            if found is None:
                return False
            ranks.remove(found)
            ranked.append((found, Footprint.of([action])))
        return not any(one.clashes(other) for one, other in inversions(ranked))

    def _same_action(self, old: Action, new: Action) -> bool:
        same = self.same_guard if old.op == "if" else self.same_term
        return (
            len(old.args) == len(new.args)
            and all(map(same, old.args, new.args))
            and self.same_actions(old.then, new.then)
            and self.same_actions(old.otherwise, new.otherwise)
        )

    def compete(self, one: Rule, other: Rule) -> bool:
        """Whether the order of two rules in one list can decide anything."""
        if one.on or other.on:
            if not self.heard(one.on) & self.heard(other.on):
                return False
        elif not _may_coincide(one, other):
            return False
        are_exclusive = self._solver.excludes(self._guard(one), self._guard(other))
        if isinstance(one, Transition) and isinstance(other, Transition):
            # A timer's actions run before the next timer's guard is read.
            are_exclusive &= not (one.after and _changes_a_guard(one, other))
            return not are_exclusive and not self._same_effect(one, other)
        if are_exclusive and not _changes_a_guard(one, other):
            return False
        return Footprint.of(one.do, one.when).clashes(Footprint.of(other.do, other.when))

    def can_both_be_active(self, one: str, other: str) -> bool:
        return not self._solver.excludes(self._logic.active(one), self._logic.active(other))

    def _same_effect(self, one: Transition, other: Transition) -> bool:
        return (
            (set(one.targets), one.reenter) == (set(other.targets), other.reenter)
            and self.same_actions(one.do, other.do)
            and self.same_term(one.reason, other.reason)
            and self.same_term(one.note, other.note)
        )


def _may_coincide(one: Rule, other: Rule) -> bool:
    """For two rules that take no event: both are eventless, or their timers can fall together."""
    first, second = (getattr(rule, "after", None) for rule in (one, other))
    if first is None or second is None:
        return first is second
    return first.op != "const" or second.op != "const" or bool(first.value == second.value)


def _changes_a_guard(one: Rule, other: Rule) -> bool:
    read = Footprint.of((), one.when, other.when).reads
    return not read.isdisjoint(Footprint.of((*one.do, *other.do)).writes)
