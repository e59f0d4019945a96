"""The value of a set variable: a dict while it is small, and a `LargeSet` after that.

Earlier states share the value, so a change must make a new one. For a few members, copying a dict
is the fastest way. For many, a tree lets the new value share all but one path with the old.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, Self, final

from statemachine.kernel.state import NEVER

# `mark` adds members that are numbers.
Member = str | int
# A member's deadline and note.
Entry = tuple[int | None, str | None]

LARGEST_DICT = 32
# Two levels of this width above the leaves are enough for `limits.COLLECTION_SIZE` members.
_WIDTH = 16


class _Node(dict[Any, Any]):
    """A leaf's entries by member, or a branch's nodes by number, with their earliest deadline."""

    __slots__ = ("earliest",)
    earliest: float

    def as_leaf(self) -> Self:
        self.earliest = min([due for due, _ in self.values() if due is not None], default=NEVER)
        return self

    def as_branch(self) -> Self:
        self.earliest = min([node.earliest for node in self.values()], default=NEVER)
        return self


@final
class LargeSet:
    """Reads like a dict of entries by member, in the order of adding. It never changes.

    Each member has a position in that order. One tree holds the entries by position, and another
    holds the positions by the member's hash. It is no `Mapping`, since that slows `isinstance`.
    """

    __slots__ = ("_entries", "_next_position", "_positions", "_size")

    def __init__(
        self, entries: _Node, positions: dict[int, Any], size: int, next_position: int
    ) -> None:
        self._entries, self._positions = entries, positions
        self._size, self._next_position = size, next_position

    @classmethod
    def of(cls, members: dict[Member, Entry]) -> Self:
        positions: dict[int, Any] = {}
        for position, member in enumerate(members):
            top, middle = _by_hash(member)
            positions.setdefault(top, {}).setdefault(middle, {})[member] = position
        leaves = map(_Node.as_leaf, _in_groups(members.items()))
        branches = map(_Node.as_branch, _in_groups(enumerate(leaves)))
        return cls(_Node(enumerate(branches)).as_branch(), positions, len(members), len(members))

    @property
    def earliest(self) -> float:
        return self._entries.earliest

    def due(self, now: int) -> list[Member]:
        """The members whose deadline has come, in the order of adding."""
        branches = (branch for branch in self._entries.values() if branch.earliest <= now)
        leaves = (leaf for branch in branches for leaf in branch.values() if leaf.earliest <= now)
        entries = chain.from_iterable(map(dict.items, leaves))
        return [member for member, (end, _) in entries if end is not None and end <= now]

    def put(self, member: Member, entry: Entry) -> "LargeSet":
        """A member that is already there keeps its place in the order."""
        positions, size, following = self._positions, self._size, self._next_position
        if (position := self._position(member)) is None:
            position, size, following = following, size + 1, following + 1
            positions = _with_position(positions, member, position)
        entries = _with_entry(self._entries, position, member, entry)
        return LargeSet(entries, positions, size, following)

    def without(self, members: list[Member]) -> "Members":
        entries, positions, size = self._entries, self._positions, self._size
        for member in set(members):
            if (position := self._position(member)) is not None:
                entries = _with_entry(entries, position, member, None)
                positions = _with_position(positions, member, None)
                size -= 1
        rest = LargeSet(entries, positions, size, self._next_position)
        # Well under the limit, so that a set which stays near it is not converted at every step.
        return rest if size > LARGEST_DICT // 2 else dict(rest.items())

    def keys(self) -> Iterator[Member]:
        return chain.from_iterable(self._leaves())

    __iter__ = keys

    def values(self) -> Iterator[Entry]:
        return chain.from_iterable(map(dict.values, self._leaves()))

    def items(self) -> Iterator[tuple[Member, Entry]]:
        return chain.from_iterable(map(dict.items, self._leaves()))

    def __reversed__(self) -> Iterator[Member]:
        for branch in reversed(self._entries.values()):
            for leaf in reversed(branch.values()):
                yield from reversed(leaf)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, member: object) -> bool:
        return self._position(member) is not None

    def __getitem__(self, member: Member) -> Entry:
        if (position := self._position(member)) is None:
            raise KeyError(member)
        top, middle = _by_position(position)
        entry: Entry = self._entries[top][middle][member]
        return entry

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, dict | LargeSet) or len(other) != self._size:
            return False
        return dict(self.items()) == dict(other.items())

    def __repr__(self) -> str:
        return f"LargeSet.of({dict(self.items())})"

    def _position(self, member: object) -> int | None:
        top, middle = _by_hash(member)
        position: int | None = self._positions.get(top, {}).get(middle, {}).get(member)
        return position

    def _leaves(self) -> Iterator[_Node]:
        return chain.from_iterable(map(dict.values, self._entries.values()))


Members = dict[Member, Entry] | LargeSet


def without_due(members: Members, now: int) -> tuple[Members, list[Member]]:
    """The members that remain, and those whose deadline has come."""
    if type(members) is LargeSet:
        due = members.due(now)
        return members.without(due) if due else members, due
    rest, due = members, []
    for member, (end, _) in members.items():
        if end is not None and end <= now:
            rest = rest if due else members.copy()
            due.append(member)
            del rest[member]
    # A set read from a store is a dict, whatever its size.
    return LargeSet.of(rest) if due and len(rest) > LARGEST_DICT else rest, due


def _by_hash(member: object) -> tuple[int, int]:
    return divmod(hash(member) % _WIDTH**2, _WIDTH)


def _by_position(position: int) -> tuple[int, int]:
    return position // _WIDTH**2, position // _WIDTH


def _in_groups(pairs: Iterable[tuple[Any, Any]]) -> Iterator[_Node]:
    remaining = iter(pairs)
    while node := _Node(islice(remaining, _WIDTH)):
        yield node


def _with_position(root: dict[int, Any], member: Member, position: int | None) -> dict[int, Any]:
    top, middle = _by_hash(member)
    branch = root.get(top, {})
    leaf = {**branch.get(middle, {}), member: position}
    if position is None:
        del leaf[member]
    return {**root, top: {**branch, middle: leaf}}


def _with_entry(root: _Node, position: int, member: Member, entry: Entry | None) -> _Node:
    """Positions only rise, so a new key belongs at the end of its node, where a dict puts it."""
    top, middle = _by_position(position)
    branch = root.get(top, {})
    leaf = _with_child(branch.get(middle, {}), member, entry).as_leaf()
    return _with_child(root, top, _with_child(branch, middle, leaf).as_branch()).as_branch()


def _with_child(node: dict[Any, Any], key: Member, child: object) -> _Node:
    """A copy of the node. An empty child is left out."""
    copy = _Node(node)
    if child:
        copy[key] = child
    else:
        del copy[key]
    return copy
