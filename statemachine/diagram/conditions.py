"""The condition of a way out, put together from the guards that were passed on it."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from statemachine.definition.model import Term, Transition
from statemachine.simulation.findings import BENEATH
from statemachine.simulation.wording import all_of

_Item = TypeVar("_Item")
_MOST_ALTERNATIVES = 2


def tests_passed(path: list[Transition], target: str) -> list[Term]:
    """The guards on a path. That of a closing overlay counts only if closing is the way out."""
    moves = (move for move in path if move.kind != "close" or target == BENEATH)
    return [test for move in moves if move.when for test in _conjuncts(move.when)]


def in_all(lists: list[list[_Item]]) -> list[_Item]:
    return [item for item in dict.fromkeys(lists[0]) if all(item in other for other in lists)]


def condition(passed: list[list[Term]], known: list[Term]) -> str:
    """The tests that every path passed, less `known`. If there are none, a few joined by "or"."""
    cases = [[test for test in dict.fromkeys(tests) if test not in known] for tests in passed]
    if common := in_all(cases):
        return all_of(common)
    plainest = (case for case in cases if not any(set(other) < set(case) for other in cases))
    texts = dict.fromkeys(map(all_of, plainest))
    return ", or ".join(texts) if len(texts) <= _MOST_ALTERNATIVES else ""


def truth_in(test: Term, active: Collection[str]) -> bool | None:
    """What a test comes to in these active states, or None if it depends on more than them."""
    if test.op == "active":
        return test.value in active
    if test.op not in ("let", "not", "and", "or"):
        return None
    parts = [truth_in(part, active) for part in test.args]
    if test.op in ("let", "not"):
        return parts[0] if test.op == "let" or parts[0] is None else not parts[0]
    deciding = test.op == "or"
    return deciding if deciding in parts else None if None in parts else not deciding


def _conjuncts(test: Term) -> Iterator[Term]:
    if test.op == "and":
        for part in test.args:
            yield from _conjuncts(part)
    else:
        yield test
