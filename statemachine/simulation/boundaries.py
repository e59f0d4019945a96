"""Where a guard's answer can change: its single tests, and the numbers around their constants."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from statemachine.definition.datatypes import Type
from statemachine.definition.model import Term


def tests_in(guard: Term) -> Iterator[Term]:
    """The parts that `and`, `or` and `not` put together, through each `let`."""
    if guard.op in ("and", "or", "not", "let"):
        for arg in guard.args:
            yield from tests_in(arg)
    else:
        yield guard


def numbers_around(type_: Type, constants: Iterable[float]) -> list[Any]:
    """Each of the constants, and a number on either side of it. A float needs at least one."""
    marks = sorted(constants)
    if type_.kind != "float":
        return sorted({int(mark) + offset for mark in marks for offset in (-1, 0, 1)})
    between = [round((one + other) / 2, 12) for one, other in pairwise(marks)]
    return sorted({marks[0] - 1, *marks, *between, marks[-1] + 1})
