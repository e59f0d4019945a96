"""Two guards that confine one value to different ranges, which overlap.

Guards on separate matters are an order of priority; two ranges of one value are likely a mistake.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from statemachine.analysis.lint.logic import Solver, Translator
from statemachine.analysis.symbolic.terms import TIMER_PHASES
from statemachine.definition.datatypes import BOOL
from statemachine.definition.model import Term, Transition
from statemachine.definition.ops import COMPARISONS, Op
from statemachine.definition.values import format_value
from statemachine.simulation.boundaries import numbers_around, tests_in

_NUMERIC = ("int", "float", "duration", "time")


class _Compared(NamedTuple):
    """One value and the constants that it is compared with; or two numbers, with no constants."""

    sides: tuple[Term, ...]
    marks: list[Any]


def overlap(logic: Translator, solver: Solver, one: Transition, other: Transition) -> str | None:
    """None if there is none. Else an example, such as "n is 5", or empty text if it has none."""
    for partition in _partitions(one.when, other.when):
        first, second = (logic.formula(rule.when, rule.on) for rule in (one, other))
        if not solver.allows(first, second):
            return None
        cases = [(test.text, logic.formula(test, one.on)) for test in partition]
        cases = [(text, case) for text, case in cases if solver.allows(case)]
        mine, theirs = ([solver.allows(it, case) for _, case in cases] for it in (first, second))
        if mine != theirs and not all(mine) and not all(theirs):
            return next((text for text, case in cases if solver.allows(first, second, case)), None)
    return None


def _partitions(one: Term | None, other: Term | None) -> Iterator[list[Term]]:
    """For each value that both guards test, a test for each case that it can be in."""
    mine, theirs = _comparisons(one), _comparisons(other)
    for key in (key for key in mine if key in theirs):
        sides, marks = mine[key].sides, mine[key].marks + theirs[key].marks
        if marks:
            yield [_is(sides[0], value) for value in _values(sides[0], marks)]
        else:
            yield [Term(op, BOOL, "", sides) for op in (Op.LESS, Op.EQUAL, Op.GREATER)]


def _comparisons(guard: Term | None) -> dict[frozenset[str], _Compared]:
    """By the text of their sides."""
    found: dict[frozenset[str], _Compared] = {}

    def note(sides: tuple[Term, ...], marks: Iterable[Any]) -> None:
        found.setdefault(frozenset(it.text for it in sides), _Compared(sides, [])).marks.extend(
            marks
        )

    if guard is None:
        return found
    for test in tests_in(guard):
        if test.op in TIMER_PHASES.values:
            note(test.args, (None, *TIMER_PHASES.values))
        elif test.op in COMPARISONS:
            subject, other = sorted(map(_unnamed, test.args), key=lambda it: it.op == "const")
            items = map(_unnamed, other.args) if other.op == "list" else [other]
            if marks := [it.value for it in items if it.op == "const" and it.value is not None]:
                note((subject,), marks)
            elif subject.type.kind in _NUMERIC and other.type.kind in _NUMERIC:
                note((subject, other), ())
    return found


def _values(subject: Term, marks: list[Any]) -> list[Any]:
    if subject.type.kind in _NUMERIC:
        return numbers_around(subject.type, marks)
    if subject.type.is_text:
        return list(subject.type.values or (*marks, "?" + "".join(marks)))
    return marks if subject.type.kind == "timer" else []


def _is(subject: Term, value: Any) -> Term:
    type_ = subject.type
    words = value or "stopped" if type_.kind == "timer" else format_value(type_, value)
    constant = Term(Op.CONST, type_, "", value=value)
    return Term(Op.EQUAL, BOOL, f"{subject.text} is {words}", (subject, constant))


def _unnamed(term: Term) -> Term:
    return _unnamed(term.args[0]) if term.op == "let" else term
