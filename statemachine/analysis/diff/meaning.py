"""Whether two ways of writing something mean the same, and whether an order matters.

"The same" and "does not matter" are only said when certain, so a doubt shows up as a change.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple, TypeVar

from statemachine.analysis.lint.logic import Solver, Translator, negated
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.datatypes import Type
from statemachine.definition.model import (
    Action,
    Definition,
    Record,
    State,
    Term,
    Transition,
    matches,
)
from statemachine.definition.ops import BLOCKS, WRITES, Op
from statemachine.definition.walks import every_term, written_fields

Rule = Transition | Record
Item = TypeVar("Item")
# These give the same for a map or a record whatever the order of its entries.
_BLIND_TO_ORDER = (
    "index", "member", "in", "not in", "len", "==", "!=", "is", "is not", "not", "and", "or", "let",
    "default", "if", "object", "list",
)  # fmt: skip
# Events and outputs leave in the order of their actions, so each kind is like one variable.
_QUEUES = {"raise": "<raised>", "send": "<sent>", "cancel": "<sent>", "emit": "<outputs>"}
# What an invoke or a message to another agent writes: its order always matters.
_ANYTHING = "<anything>"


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
        fields = zip(term.value, args, written_fields(term), strict=True)
        return frozenset((name, key) for name, key, is_written in fields if is_written)
    return term.op, repr(term.value), tuple(args)


def targets_key(targets: Sequence[str]) -> Hashable:
    """The first target gives the move its reason. The order of the rest decides nothing."""
    return tuple(targets[:1]), frozenset(targets)


def inversions(pairs: Iterable[tuple[int, Item]]) -> Iterator[tuple[Item, Item]]:
    """The pairs whose order was reversed, given the items in their new order with old ranks."""
    ranked = list(pairs)
    if [rank for rank, _ in ranked] != sorted(rank for rank, _ in ranked):
        for (rank, item), (other_rank, other) in combinations(ranked, 2):
            if rank > other_rank:
                yield item, other


class Footprint(NamedTuple):
    """The variables that something reads and writes, and the states that it asks about."""

    reads: set[str]
    writes: set[str]

    @classmethod
    def of(cls, actions: Iterable[Action], *guards: Term | None) -> "Footprint":
        actions = list(actions)
        terms = [*filter(None, guards), *(term for action in actions for term in action.terms)]
        asked = (part.value for term in terms for part in term.walk() if part.op == Op.ACTIVE)
        every = (inner for action in actions for inner in action.walk() if inner.op not in BLOCKS)
        return cls(
            {f"<{path}>" for path in asked}.union(*(term.reads for term in terms)),
            {it.name if it.op in WRITES else _QUEUES.get(it.op, _ANYTHING) for it in every},
        )

    @classmethod
    def of_states(cls, states: Iterable[State]) -> "Footprint":
        """All that these states do as they are entered and left, and in their transitions."""
        whole = cls(set(), set())
        for state in states:
            rules = [rule for rule in (state.initial, *state.transitions) if rule]
            actions = [*state.entry, *state.exit, *(action for it in rules for action in it.do)]
            own = cls.of(actions, *(rule.after for rule in rules))
            whole.reads.update(own.reads)
            whole.writes.update(own.writes, [f"<{state.path}>"])
            # An `after` waits in the same queue as the events that were sent.
            whole.writes.update(_QUEUES["send"] for rule in rules if rule.after)
            if state.kind == "final":
                whole.writes.add(_QUEUES["raise"])
        return whole

    def clashes(self, other: "Footprint") -> bool:
        if _ANYTHING in self.writes | other.writes:
            return True
        return bool(self.writes & (other.reads | other.writes) or other.writes & self.reads)


class Meaning:
    """`old` is restated in the names of `new`."""

    def __init__(self, old: Definition, new: Definition) -> None:
        both = replace(new, states={**old.states, **new.states})
        self._logic, self._action_logic = Translator(both), Translator(both, in_actions=True)
        self._solver = Solver()
        self._guard = cache(lambda rule: self._logic.formula(rule.when))
        self.shows_order = _shows_order(old) or _shows_order(new)
        self._events = [*new.events, *sendable_events(new), *sendable_events(old)]
        self._commands = {*old.commands, *new.commands}
        self._refusals = {*old.refuse, *new.refuse}
        self._is_open_ended = new.accepts_undeclared
        self.heard = cache(self._heard)

    def _heard(self, on: tuple[str, ...]) -> frozenset[str]:
        """The events that an `on` takes, and a mark for each command that it makes legal."""
        known = self._events if any("*" in pattern for pattern in on) else ()
        written = {pattern for pattern in on if self._is_open_ended or "*" not in pattern}
        written |= {f"{name} by name" for name in self._commands.intersection(on)}
        return frozenset(written | {name for name in known if matches(on, name)})

    def same_term(self, old: Term | None, new: Term | None) -> bool:
        """A `let` that changed is reported by itself, and not again wherever it is used."""
        return any(
            term_key(old, through_lets=deep) == term_key(new, through_lets=deep)
            for deep in (False, True)
        )

    def same_guard(self, old: Term | None, new: Term | None, *, in_action: bool = False) -> bool:
        if self.same_term(old, new):
            return True
        # The order in which a guard tests things may be what keeps it from failing.
        if _can_fail(old, new):
            return False
        one, other = map((self._action_logic if in_action else self._logic).formula, (old, new))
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
        same = partial(self.same_guard, in_action=True) if old.op == "if" else self.same_term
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
        # A rule that is taken, or an `ignore` that holds, keeps a later guard from being read.
        protects = _can_fail(one.when, other.when)
        are_exclusive = self._solver.excludes(self._guard(one), self._guard(other))
        if isinstance(one, Transition) and isinstance(other, Transition):
            if one.after:
                # Each timer has a step of its own, which may change the next one's answer.
                return not (self._same_effect(one, other) and self.same_guard(one.when, other.when))
            return protects or not (are_exclusive or self._same_effect(one, other))
        if one in self._refusals:
            # A refusal with no note shows its description, so the descriptions must match too.
            is_alike = self._same_words(one, other) and one.description == other.description
            return protects or not (are_exclusive or is_alike)
        if protects and not (one.do and other.do):
            return True
        if are_exclusive and not _changes_a_guard(one, other):
            return False
        return Footprint.of(one.do, one.when).clashes(Footprint.of(other.do, other.when))

    def can_both_be_active(self, one: str, other: str) -> bool:
        return not self._solver.excludes(self._logic.active(one), self._logic.active(other))

    def _same_effect(self, one: Transition, other: Transition) -> bool:
        return (
            (targets_key(one.targets), one.reenter) == (targets_key(other.targets), other.reenter)
            and self.same_actions(one.do, other.do)
            and self._same_words(one, other)
            # A wildcard that comes first takes a command without making it legal.
            and all(
                (name in one.on) == (name in other.on)
                for name in self._commands & self.heard(one.on) & self.heard(other.on)
            )
        )

    def _same_words(self, one: Rule, other: Rule) -> bool:
        return self.same_term(one.reason, other.reason) and self.same_term(one.note, other.note)


def _can_fail(*guards: Term | None) -> bool:
    return any(guard and guard.can_fail for guard in guards)


def _may_coincide(one: Rule, other: Rule) -> bool:
    """For two rules that take no event: both are eventless, or their timers can fall together."""
    first, second = (getattr(rule, "after", None) for rule in (one, other))
    if first is None or second is None:
        return first is second
    return first.op != "const" or second.op != "const" or bool(first.value == second.value)


def _changes_a_guard(one: Rule, other: Rule) -> bool:
    return Footprint.of((), one.when, other.when).clashes(Footprint.of((*one.do, *other.do)))


def _shows_order(definition: Definition) -> bool:
    """Whether a map or a record is ever put into words, walked through or handed to the host."""
    return any(
        part.op not in _BLIND_TO_ORDER and any(_has_entries(arg.type) for arg in part.args)
        for term in every_term(definition)
        for part in term.walk()
    )


def _has_entries(type_: Type) -> bool:
    return type_.kind in ("map", "record", "json") or bool(type_.item and _has_entries(type_.item))
