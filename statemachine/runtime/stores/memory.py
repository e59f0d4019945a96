"""Agents in this process's memory."""

import heapq
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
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


class MemoryStore(Store):
    """A write cannot fail, so a transaction has nothing to undo."""

    def __init__(self, *, keeps_journal: bool) -> None:
        super().__init__()
        self.keeps_journal = keeps_journal
        self.states: dict[str, AgentState] = {}
        # A heap. An entry is stale, and skipped, once its agent has another deadline.
        self._deadlines: list[tuple[float, str]] = []
        self._ids: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._steps: list[tuple[int, Change]] = []
        self._cursor, self._pruned = 0, (0, 0)
        # The cursors of removed agents' steps.
        self._removed: set[int] = set()
        self._consumers: dict[str, int] = {}
        self._claims: dict[str, Lock] = {}
        self._definition: Definition | None = None
        self._taken: dict[str, AgentState] = {}

    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[str | None]:
        return nullcontext(self.version())

    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        return {agent: self.states[agent] for agent in agents if agent in self.states}

    def lock_due(self, now: int, most: int, latest_first: bool = False) -> dict[str, AgentState]:
        if latest_first:
            overdue = (item for item in self.states.items() if item[1].deadline <= now)
            return dict(heapq.nlargest(most, overdue, key=lambda item: item[1].deadline))
        due: dict[str, AgentState] = {}
        while self._deadlines and self._deadlines[0][0] <= now and len(due) < most:
            deadline, agent = heapq.heappop(self._deadlines)
            if agent in self.states and self.states[agent].deadline == deadline:
                due[agent] = self.states[agent]
        self._taken = dict(due)
        return due

    def due(self, by: int) -> list[str]:
        states = self.states if self.next_deadline() <= by else {}
        return [agent for agent, state in states.items() if state.deadline <= by]

    def family(self, agent: str) -> list[str]:
        return [name for name in self.states if f"{name}/".startswith(f"{agent}/")]

    def has_event(self, agent: str, id_: str) -> bool:
        return (agent, id_) in self._ids

    def write(self, states: Mapping[str, AgentState], changes: Sequence[Change]) -> None:
        for agent, state in states.items():
            old, self.states[agent] = self.states.get(agent), state
            if old is None or old.deadline != state.deadline or agent in self._taken:
                self.schedule(agent, state.deadline)
        self._taken = {}
        for change in changes:
            if change.id is not None:
                self._ids[change.agent, change.id] = None
            if self.keeps_journal:
                self._steps.append((self._cursor + 1, change))
                self._cursor += 1
        while not self.keeps_journal and len(self._ids) > _REMEMBERED_IDS:
            self._ids.popitem(last=False)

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
        self._ids = OrderedDict.fromkeys(key for key in self._ids if key[0] != agent)
        self._removed |= {cursor for cursor, change in self._steps if change.agent == agent}
        self._drop_older_than(0)

    def prune(self, before: int, begin: Begin) -> Iterator[int]:
        with begin():
            count = self._drop_older_than(before)
        yield count

    def _drop_older_than(self, before: int) -> int:
        read = min(self._consumers.values(), default=self._cursor)
        kept, count = [], 0
        for item in self._steps:
            cursor, change = item
            if cursor <= read and cursor in self._removed:
                self._removed.remove(cursor)
            elif cursor <= read and change.state.now < before:
                last, shown = self._pruned
                self._pruned = max(last, cursor), max(shown, cursor * change.has_snapshot)
                self._ids.pop((change.agent, change.id or ""), None)
                count += 1
            else:
                kept.append(item)
        self._steps = kept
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
        places = range(bisect_right(steps, wanted.after, key=lambda item: item[0]), len(steps))
        found = (
            (cursor, change)
            for cursor, change in map(
                steps.__getitem__, reversed(places) if wanted.order == "newest" else places
            )
            if wanted.agent in (None, change.agent)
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

    def _kept(self) -> list[tuple[int, Change]]:
        if not self.keeps_journal:
            raise StoreError('this engine keeps no history; give it a store, such as ":memory:"')
        return self._steps
