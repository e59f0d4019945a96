"""Whether conditions can hold together.

A condition becomes a formula over tests of one subject each, such as `len(runs) > 0`. Subjects are
taken to be independent, so "cannot" is certain, and "can" only means that nothing here forbids it.
"""

import operator
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from statemachine.definition.datatypes import BOOL, INT, Type
from statemachine.definition.model import ROOT, Definition, Term, matches

_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge, "is": operator.is_, "is not": operator.is_not,
}  # fmt: skip
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_NUMERIC = ("int", "float", "duration", "time")
# The work allowed for one question, and for all of a definition's. Past it nothing is claimed.
_EFFORT, _TOTAL_EFFORT = 20_000, 1_000_000


@dataclass(frozen=True)
class Subject:
    key: Hashable
    text: str = field(compare=False)
    type: Type = field(compare=False)
    low: float | None = field(default=None, compare=False)
    high: float | None = field(default=None, compare=False)


class Test(NamedTuple):
    """`op` is a comparison with `value`, or "truthy"."""

    subject: Subject
    op: str
    value: Any
    wanted: bool = True

    def passes(self, candidate: Any) -> bool:
        if self.op == "truthy":
            return bool(candidate) == self.wanted
        # A guard tests for None before it orders a value, so either answer would do here.
        if candidate is None and self.op in _MIRRORED:
            return True
        return _COMPARE[self.op](candidate, self.value) == self.wanted


class Junction(NamedTuple):
    """All of its parts, or else any of them."""

    every: bool
    parts: "tuple[Formula, ...]"


Formula = Test | Junction
Witness = dict[Subject, Any]
ALWAYS, NEVER = Junction(True, ()), Junction(False, ())


def negated(formula: Formula) -> Formula:
    if isinstance(formula, Test):
        return formula._replace(wanted=not formula.wanted)
    return Junction(not formula.every, tuple(map(negated, formula.parts)))


def conjuncts(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, Junction) and (formula.every or len(formula.parts) == 1):
        for part in formula.parts:
            yield from conjuncts(part)
    else:
        yield formula


def tests(formula: Formula) -> Iterator[Test]:
    if isinstance(formula, Test):
        yield formula
    else:
        for part in formula.parts:
            yield from tests(part)


class Solver:
    def __init__(self) -> None:
        self._left = _TOTAL_EFFORT

    def spend(self, effort: int = 1) -> bool:
        """False once a definition has had all the work that it is worth."""
        self._left -= effort
        return self._left > 0

    def excludes(self, *formulas: Formula) -> bool:
        return self._solve(formulas) == (True, None)

    def witness(self, *formulas: Formula) -> Witness | None:
        """Values for which they all hold, if some were found."""
        return self._solve(formulas)[1]

    def _solve(self, formulas: tuple[Formula, ...]) -> tuple[bool, Witness | None]:
        floor = max(0, self._left - _EFFORT)
        branches: list[tuple[tuple[Formula, ...], dict[Subject, tuple[Test, ...]]]]
        branches = [(formulas, {})]
        while branches:
            if self._left <= floor:
                return False, None
            pending, known = branches.pop()
            known, choices, touched = dict(known), [], set()
            for part in conjuncts(Junction(True, pending)):
                if isinstance(part, Test):
                    known[part.subject] = (*known.get(part.subject, ()), part)
                    touched.add(part.subject)
                else:
                    choices.append(part)
            self.spend(1 + len(choices) + sum(len(known[subject]) ** 2 for subject in touched))
            if self._left <= floor:
                return False, None
            if not all(_fitting(known[subject]) for subject in touched):
                continue
            if not choices:
                return True, {subject: _fitting(tried)[0] for subject, tried in known.items()}
            first, *rest = sorted(choices, key=lambda choice: len(choice.parts))
            branches += [((part, *rest), known) for part in reversed(first.parts)]
        return True, None


def _fitting(tried: tuple[Test, ...]) -> list[Any]:
    """Values that pass all of these tests of one subject. Empty only if none could."""
    subject, marks = tried[0].subject, [test.value for test in tried if test.value is not None]
    if subject.type.kind in _NUMERIC:
        candidates: list[Any] = list(_numbers(subject, marks))
    elif subject.type.kind == "bool":
        candidates = [False, True]
    else:
        candidates = list(subject.type.values or (*marks, "", "?" + "".join(marks)))
    if any(test.subject.type.optional for test in tried):
        candidates.append(None)
    return [value for value in candidates if all(test.passes(value) for test in tried)]


def _numbers(subject: Subject, marks: list[float]) -> Iterator[float]:
    low, high = subject.low, subject.high
    marks = sorted({0, *marks, *(end for end in (low, high) if end is not None)})
    if subject.type.kind == "float":
        between = ((one + other) / 2 for one, other in pairwise(marks))
        numbers = [*marks, *between, marks[-1] + 1, marks[0] - 1]
    else:
        numbers = [int(mark) + offset for offset in (0, 1, -1) for mark in marks]
    return (n for n in numbers if (low is None or n >= low) and (high is None or n <= high))


class Translator:
    """A host may override a parameter, so its value counts as known only with `fixed_params`.

    An action may run between one state's exit and the next one's entry. So with `in_actions`, that
    one state is not active says nothing of the others.
    """

    def __init__(
        self, definition: Definition, *, fixed_params: bool = False, in_actions: bool = False
    ) -> None:
        self._definition, self._fixed_params = definition, fixed_params
        self._in_actions = in_actions

    def formula(self, term: Term | None, on: tuple[str, ...] = ()) -> Formula:
        if term is None:
            return ALWAYS
        term = self._resolved(term)
        match term.op:
            case "const":
                return ALWAYS if term.value else NEVER
            case "not":
                return negated(self.formula(term.args[0], on))
            case "and" | "or":
                return Junction(term.op == "and", tuple(self.formula(arg, on) for arg in term.args))
            case "active":
                return self.active(term.value)
            case "running" | "paused" | "done":
                phases = Type("enum", values=("stopped", "running", "paused", "done"))
                return Test(Subject(_key(term.args[0]), term.args[0].text, phases), "==", term.op)
            case "in" | "not in":
                member = self._membership(term, on)
                return member if term.op == "in" else negated(member)
            case op if op in _COMPARE:
                return self._comparison(op, *map(self._resolved, term.args), on=on)
        if term.type.kind in ("set", "list", "map") and not term.type.optional:
            return Test(self._subject(Term("len", INT, f"len({term.text})", (term,)), on), ">", 0)
        if term.type.kind == "bool" or term.type.is_text:
            return Test(self._subject(term, on), "truthy", None)
        return _opaque("truthy", term)

    def active(self, path: str) -> Formula:
        """Each state that is not parallel has one active child, and each overlay is open or not."""
        lineage, parts = self._definition.lineage(path), []
        for child, parent in pairwise(lineage):
            if parent.kind != "parallel":
                values = (*parent.children, "") if self._in_actions else parent.children
                children = Type("enum", values=values)
                parts.append(Test(Subject(("child", parent.path), "", children), "==", child.path))
            elif self._in_actions:
                parts.append(Test(Subject(("region", child.path), "", BOOL), "truthy", None))
        if (top := lineage[-1].path) != ROOT:
            parts.append(Test(Subject(("open", top), "", BOOL), "truthy", None))
        return Junction(True, tuple(parts))

    def _membership(self, term: Term, on: tuple[str, ...]) -> Formula:
        member, collection = map(self._resolved, term.args)
        if collection.op != "list":
            test = _opaque("in", member, collection)
            # Empty text is in any text, but an empty collection has no member.
            if collection.type.kind in ("set", "list", "map") and not collection.type.optional:
                return Junction(True, (test, self.formula(collection, on)))
            return test
        items = map(self._resolved, collection.args)
        return Junction(False, tuple(self._comparison("==", member, item, on=on) for item in items))

    def _comparison(self, op: str, left: Term, right: Term, *, on: tuple[str, ...]) -> Formula:
        if left.op == right.op == "const":
            if op in _MIRRORED and None in (left.value, right.value):
                return _opaque(op, left, right)
            return ALWAYS if _COMPARE[op](left.value, right.value) else NEVER
        if left.op == "const" or (right.op != "const" and repr(_key(left)) > repr(_key(right))):
            op, left, right = _MIRRORED.get(op, op), right, left
        plain = left.type.kind in (*_NUMERIC, "bool") or (left.type.is_text and op not in _MIRRORED)
        if right.op == "const" and plain:
            return Test(self._subject(left, on), op, right.value)
        if op in ("is", "is not"):
            return _opaque("is", left)._replace(wanted=op == "is")
        if _key(left) == _key(right):
            return ALWAYS if _COMPARE[op](0, 0) else NEVER
        # Of two unknown values, all that a comparison tells is which is the greater.
        return Test(Subject(("order", _key(left), _key(right)), "", INT, -1, 1), op, 0)

    def _subject(self, term: Term, on: tuple[str, ...]) -> Subject:
        # Two versions of a machine may give one name different types.
        key = _key(term), term.type.kind
        subject = Subject(key, term.text, term.type, 0 if term.op == "len" else None)
        if term.op != "field":
            return subject
        # Rules for different events see one field with different types, so take the widest.
        fields = [
            item
            for event in self._definition.events.values()
            for item in event.fields
            if item.name == term.value and matches(on, event.name)
        ]
        ranges = {(item.minimum, item.maximum) for item in fields}
        low, high = ranges.pop() if len(ranges) == 1 else (None, None)
        return replace(subject, key=(key, term.type.required), low=low, high=high)

    def _resolved(self, term: Term) -> Term:
        while term.op == "let":
            term = term.args[0]
        if term.op == "param" and self._fixed_params:
            value = self._definition.params[term.value].default
            return (
                term if isinstance(value, list | dict) else replace(term, op="const", value=value)
            )
        return term


def _opaque(op: str, *terms: Term) -> Test:
    return Test(Subject(("opaque", op, *map(_key, terms)), "", BOOL), "truthy", None)


def _key(term: Term) -> Hashable:
    """Equal for two ways of writing one value: through a `let`, or known not to be None."""
    if term.op == "let":
        return _key(term.args[0])
    return term.op, repr(term.value), tuple(map(_key, term.args))
