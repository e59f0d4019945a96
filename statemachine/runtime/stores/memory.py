"""Agents in this process's memory."""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate, islice
from operator import itemgetter
from threading import Lock
from typing import Any

from statemachine.definition.model import Definition
from statemachine.errors import StoreError
from statemachine.kernel.state import NEVER, AgentState
from statemachine.records import Step
from statemachine.runtime.batch import Change
from statemachine.runtime.stores.base import Begin, Claim, Selection, Store, stored_form

# Without a journal to prune them with, ids are forgotten by number.
_REMEMBERED_IDS = 100_000

# Each step after its cursor. A deleted step leaves a gap, None, until there are many gaps.
Journal = list[tuple[int, Change | None]]
_cursor_of = itemgetter(0)


class MemoryStore(Store):
    """A write cannot fail, so a transaction has no writes to undo."""

    def __init__(self, *, keeps_journal: bool) -> None:
        super().__init__()
        self.keeps_journal = keeps_journal
        self.states: dict[str, AgentState] = {}
        # A heap. An entry is stale, and skipped, once its agent has another deadline.
        self._deadlines: list[tuple[float, str]] = []
        self._steps: Journal = []
        self._gaps = 0
        # These three are by agent, so that removing one does not search through all the others.
        self._cursors: defaultdict[str, list[int]] = defaultdict(list)
        self._ids: defaultdict[str, set[str]] = defaultdict(set)
        self._descendants: defaultdict[str, set[str]] = defaultdict(set)
        # With no journal: each id, oldest first, and the set that holds it.
        self._ids_in_order: deque[tuple[set[str], str]] = deque()
        self._cursor, self._pruned = 0, (0, 0)
        # The cursors of removed agents' steps that a consumer had yet to read.
        self._removed: set[int] = set()
        self._consumers: dict[str, int] = {}
        self._claims: dict[str, Lock] = {}
        self._definition: Definition | None = None
        # The entries that this transaction took off the heap.
        self._taken: list[tuple[float, str]] = []

    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[str | None]:
        return self

    def __enter__(self) -> str | None:
        return self.version()

    def __exit__(self, *error: object) -> None:
        """Puts back the deadlines that did not fire, even if the transaction was interrupted."""
        while self._taken:
            deadline, agent = self._taken.pop()
            if self.states[agent].deadline == deadline:
                self.schedule(agent, deadline)

    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        return {agent: self.states[agent] for agent in agents if agent in self.states}

    def lock_due(self, now: int, most: int, latest_first: bool = False) -> dict[str, AgentState]:
        if latest_first:
            overdue = (item for item in self.states.items() if item[1].deadline <= now)
            return dict(heapq.nlargest(most, overdue, key=lambda item: item[1].deadline))
        due: dict[str, AgentState] = {}
        while self._deadlines and self._deadlines[0][0] <= now and len(due) < most:
            deadline, agent = heapq.heappop(self._deadlines)
            if (
                agent not in due
                and (state := self.states.get(agent))
                and state.deadline == deadline
            ):
                due[agent] = state
                self._taken.append((deadline, agent))
        return due

    def due(self, by: int) -> list[str]:
        states = self.states if self.next_deadline() <= by else {}
        return [agent for agent, state in states.items() if state.deadline <= by]

    def family(self, agent: str) -> list[str]:
        return [agent] * (agent in self.states) + sorted(self._descendants.get(agent, ()))

    def has_event(self, agent: str, id_: str) -> bool:
        return id_ in self._ids.get(agent, ())

    def write(self, states: Mapping[str, AgentState], changes: Sequence[Change]) -> None:
        for agent, state in states.items():
            old, self.states[agent] = self.states.get(agent), state
            for ancestor in _ancestors(agent) if old is None else ():
                self._descendants[ancestor].add(agent)
            if old is None or old.deadline != state.deadline:
                self.schedule(agent, state.deadline)
        for change in changes:
            if change.id is not None:
                (ids := self._ids[change.agent]).add(change.id)
                if not self.keeps_journal:
                    self._ids_in_order.append((ids, change.id))
            if self.keeps_journal:
                cursor = self._cursor + 1
                self._steps.append((cursor, change))
                self._cursors[change.agent].append(cursor)
                self._cursor = cursor
        while len(self._ids_in_order) > _REMEMBERED_IDS:
            ids, oldest = self._ids_in_order.popleft()
            ids.discard(oldest)

    def schedule(self, agent: str, deadline: float) -> None:
        if deadline == NEVER:
            return
        heapq.heappush(self._deadlines, (deadline, agent))
        if len(self._deadlines) > 2 * len(self.states) + 1000:
            live = ((state.deadline, name) for name, state in self.states.items())
            self._deadlines = sorted(entry for entry in live if entry[0] != NEVER)

    def everyone(self) -> Iterator[dict[str, AgentState]]:
        yield self.states.copy()

    def set_definition(self, definition: Definition) -> None:
        self._definition = definition

    def remove(self, agent: str) -> None:
        self.states.pop(agent, None)
        self._ids.pop(agent, None)
        for ancestor in _ancestors(agent):
            self._descendants[ancestor].discard(agent)
            if not self._descendants[ancestor]:
                del self._descendants[ancestor]
        read = self._read_by_all()
        for cursor in self._cursors.pop(agent, ()):
            if cursor > read:
                self._removed.add(cursor)
            else:
                self._steps[bisect_left(self._steps, cursor, key=_cursor_of)] = cursor, None
                self._gaps += 1
        if 2 * self._gaps > len(self._steps):
            self._steps, self._gaps = [item for item in self._steps if item[1]], 0

    def prune(self, before: int, begin: Begin) -> Iterator[int]:
        with begin():
            count = self._drop_older_than(before)
        yield count

    def _read_by_all(self) -> int:
        return min(self._consumers.values(), default=self._cursor)

    def _drop_older_than(self, before: int) -> int:
        read, count = self._read_by_all(), 0
        kept: Journal = []
        self._cursors.clear()
        for item in self._steps:
            cursor, change = item
            if change is None:
                continue
            if cursor <= read and cursor in self._removed:
                self._removed.remove(cursor)
            elif cursor <= read and change.state.now < before:
                last, shown = self._pruned
                self._pruned = max(last, cursor), max(shown, cursor * change.has_snapshot)
                self._ids[change.agent].discard(change.id or "")
                count += 1
            else:
                kept.append(item)
                if cursor not in self._removed:
                    self._cursors[change.agent].append(cursor)
        self._steps, self._gaps = kept, 0
        return count

    def add_consumer(self, name: str, cursor: int) -> int:
        self._kept()
        return self._consumers.setdefault(name, cursor)

    def move_consumer(self, name: str, cursor: int) -> None:
        if name in self._consumers:
            self._consumers[name] = cursor

    def remove_consumer(self, name: str) -> None:
        self._consumers.pop(name, None)

    def version(self) -> str | None:
        return self._definition.version if self._definition else None

    def document(self, version: str) -> Mapping[str, Any]:
        assert self._definition is not None
        return stored_form(self._definition)

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        if agent is None:
            return dict(sorted(self.states.copy().items()))
        return {agent: state} if (state := self.states.get(agent)) else {}

    def has_agent(self, agent: str) -> bool:
        return agent in self.states

    def next_deadline(self) -> float:
        return first[0][0] if (first := self._deadlines[:1]) else NEVER

    def select(self, wanted: Selection) -> Iterator[Step]:
        steps = self._kept()
        places = range(bisect_right(steps, wanted.after, key=_cursor_of), len(steps))
        found = (
            (cursor, change)
            for cursor, change in map(
                steps.__getitem__, reversed(places) if wanted.order == "newest" else places
            )
            if change is not None
            and wanted.agent in (None, change.agent)
            and wanted.since <= change.state.now <= wanted.until
            and (change.has_snapshot or not wanted.snapshots_only)
            and (wanted.with_removed or cursor not in self._removed)
        )
        by_time = wanted.order == "time"
        ordered = sorted(found, key=lambda item: item[1].state.now) if by_time else found
        return (
            change.record(cursor, change.written_data())
            for cursor, change in islice(ordered, wanted.most)
        )

    def cursor(self) -> int:
        return self._cursor

    def pruned(self) -> tuple[int, int]:
        return self._pruned

    def consumers(self) -> dict[str, int]:
        return self._consumers.copy()

    def claim(self, name: str) -> Claim | None:
        lock = self._claims.setdefault(name, Lock())
        return Claim(lock.locked, lock.release) if lock.acquire(blocking=False) else None

    def after_fork(self) -> None:
        self._claims = {}

    def _kept(self) -> Journal:
        if not self.keeps_journal:
            raise StoreError('this engine keeps no history; give it a store, such as ":memory:"')
        return self._steps


def _ancestors(agent: str) -> Iterator[str]:
    """For a/b/c, they are a and a/b."""
    return accumulate(agent.split("/")[:-1], "{}/{}".format)
