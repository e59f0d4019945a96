"""Conditions as reduced, ordered binary decision diagrams. Equal conditions are one object."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from math import inf

CUT_SHORT = "it was cut short; a higher --max-steps lets it go further"


class UnprovableError(Exception):
    """Says why a proof was given up."""


class Table(dict[tuple[object, ...], "Bdd"]):
    """Every node, and the result of every operation. It refuses to grow past `limit`."""

    limit = inf

    @contextmanager
    def limited(self, room: int) -> Iterator[None]:
        """Raises UnprovableError if the block needs more than this many entries, or the stack."""
        self.limit = len(self) + room
        try:
            yield
        except RecursionError:
            raise UnprovableError("the rules make too many tests") from None
        finally:
            self.limit = inf

    def node(self, level: float, low: "Bdd", high: "Bdd") -> "Bdd":
        if len(self) > self.limit:
            raise UnprovableError(CUT_SHORT)
        if low is high:
            return low
        if (found := self.get(key := (level, low, high))) is None:
            found = self[key] = Bdd(level, low, high, self)
        return found

    def atom(self, level: float) -> "Bdd":
        return self.node(level, FALSE, TRUE)


@dataclass(eq=False, slots=True, repr=False)
class Bdd:
    """It is `high` where the atom at `level` is true, and `low` elsewhere."""

    level: float
    low: "Bdd"
    high: "Bdd"
    table: Table
    negation: "Bdd | None" = None

    def __bool__(self) -> bool:
        """Whether it can be true."""
        return self is not FALSE

    def __and__(self, other: "Bdd") -> "Bdd":
        return _combined(FALSE, self, other)

    def __or__(self, other: "Bdd") -> "Bdd":
        return _combined(TRUE, self, other)

    def __invert__(self) -> "Bdd":
        if self.negation is None:
            self.negation = self.table.node(self.level, ~self.low, ~self.high)
            self.negation.negation = self
        return self.negation


def _leaf() -> Bdd:
    leaf = Bdd.__new__(Bdd)
    leaf.level = inf
    return leaf


FALSE, TRUE = _leaf(), _leaf()
FALSE.negation, TRUE.negation = TRUE, FALSE


def _combined(decisive: Bdd, top: Bdd, other: Bdd) -> Bdd:
    """`and` if `decisive` is FALSE, and `or` if it is TRUE."""
    if top.level > other.level:
        top, other = other, top
    if other.level is inf or top is other:
        return other if other is decisive else top
    if (found := top.table.get(key := (decisive, top, other))) is None:
        low, high = (other.low, other.high) if other.level == top.level else (other, other)
        low, high = _combined(decisive, top.low, low), _combined(decisive, top.high, high)
        found = top.table[key] = top.table.node(top.level, low, high)
    return found


def if_else(test: Bdd, then: Bdd, otherwise: Bdd) -> Bdd:
    """`test & then | ~test & otherwise`, without making the nodes of either half."""
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    if then is TRUE or otherwise is FALSE:
        return test | otherwise if then is TRUE else test & then
    if (found := test.table.get(key := (test, then, otherwise))) is None:
        level = min(test.level, then.level, otherwise.level)
        lows = [it.low if it.level == level else it for it in key]
        highs = [it.high if it.level == level else it for it in key]
        found = test.table[key] = test.table.node(level, if_else(*lows), if_else(*highs))
    return found


def overlap(top: Bdd, other: Bdd) -> bool:
    """Whether both can be true. It is quicker than `&`, since it stops at the first such case."""
    if top.level > other.level:
        top, other = other, top
    if other.level is inf or top is other:
        return top is not FALSE and other is not FALSE
    if (known := top.table.get(key := (FALSE, top, other))) is not None:
        return known is not FALSE
    low, high = (other.low, other.high) if other.level == top.level else (other, other)
    if overlap(top.low, low) or overlap(top.high, high):
        return True
    top.table[key] = FALSE
    return False


def levels(condition: Bdd) -> set[float]:
    """The atoms that it depends on."""
    found, waiting = set(), [condition]
    while waiting:
        if (node := waiting.pop()).level is not inf and node not in found:
            found.add(node)
            waiting += node.low, node.high
    return {node.level for node in found}


def fewest_changes(condition: Bdd, is_true: Callable[[float], bool]) -> tuple[float, ...]:
    """The fewest atoms whose values must differ from the given ones for it to be true."""

    @cache
    def changes(node: Bdd) -> tuple[float, ...]:
        if node.level is inf:
            return ()
        same, other = (node.high, node.low) if is_true(node.level) else (node.low, node.high)
        ways = ((same, ()), (other, (node.level,)))
        return min((changes(branch) + change for branch, change in ways if branch), key=len)

    return changes(condition)


def any_of(conditions: Iterable[Bdd]) -> Bdd:
    return reduce(Bdd.__or__, conditions, FALSE)


def all_of(conditions: Iterable[Bdd]) -> Bdd:
    return reduce(Bdd.__and__, conditions, TRUE)


def rewriter(replacement: Callable[[float], Bdd | None]) -> Callable[[Bdd], Bdd]:
    """It replaces each atom, given by its level. Where that gives None, either value will do."""
    replacement = cache(replacement)

    @cache
    def rewritten(node: Bdd) -> Bdd:
        if node.level is inf:
            return node
        if (test := replacement(node.level)) is None:
            return rewritten(node.low) | rewritten(node.high)
        if test.level is inf:
            return rewritten(node.high if test else node.low)
        high, low = rewritten(node.high), rewritten(node.low)
        if test.low is FALSE and test.high is TRUE and test.level < min(low.level, high.level):
            # The usual case: an atom that can stay where it is in the order.
            return node.table.node(test.level, low, high)
        return if_else(test, high, low)

    return rewritten
