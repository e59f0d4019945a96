"""Sets of states as multi-valued decision diagrams. Equal sets are one object."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import repeat

NO_ROOM = "it was cut short; a higher --max-steps lets it go further"


class UnprovableError(Exception):
    """Says why induction gave up."""


class Table(dict[tuple[object, ...], "States"]):
    """The nodes and the results of one proof, which may have only so many."""

    room = 0

    def node(self, level: int, branches: tuple["States", ...]) -> "States":
        if branches.count(branches[0]) == len(branches):
            return branches[0]
        if (found := self.get((level, branches))) is None:
            if len(self) > self.room:
                raise UnprovableError(NO_ROOM)
            found = self[level, branches] = States(level, branches, self)
        return found


@dataclass(eq=False, slots=True)
class States:
    """It has a branch for each value of the cell at `level`."""

    level: int
    branches: tuple["States", ...]
    table: Table

    def __bool__(self) -> bool:
        return self is not NONE

    def __and__(self, other: "States") -> "States":
        return self._combined(NONE, other)

    def __or__(self, other: "States") -> "States":
        return self._combined(ALL, other)

    def forgetting(self, levels: frozenset[int]) -> "States":
        """The same states, but with any values in these cells."""
        if self.level > max(levels, default=-1):
            return self
        if (key := (self, levels)) not in self.table:
            parts = tuple([branch.forgetting(levels) for branch in self.branches])
            is_gone = self.level in levels
            self.table[key] = union(parts) if is_gone else self.table.node(self.level, parts)
        return self.table[key]

    def _combined(self, decisive: "States", other: "States") -> "States":
        top, low = (self, other) if self.level <= other.level else (other, self)
        if not low.branches or top is low:
            return low if low is decisive else top
        if (found := top.table.get(key := (decisive, top, low))) is None:
            theirs = low.branches if low.level == top.level else repeat(low)
            parts = tuple(map(States._combined, top.branches, repeat(decisive), theirs))
            found = top.table[key] = top.table.node(top.level, parts)
        return found


# Each level takes a frame or two of Python's stack.
MOST_LEVELS = 150
NONE, ALL = States(MOST_LEVELS, (), Table()), States(MOST_LEVELS, (), Table())


def union(parts: Iterable[States]) -> States:
    return reduce(States.__or__, parts, NONE)
