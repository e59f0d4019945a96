"""Agents in this process's memory."""

import heapq
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from statemachine.definition.model import Definition
from statemachine.errors import StoreError
from statemachine.kernel.state import NEVER, AgentState
from statemachine.records import Snapshot
from statemachine.runtime.batch import Change
from statemachine.runtime.stores.base import Entry, Store, journal_data, stored_form

# Without a journal to prune them with, ids are forgotten by number.
_REMEMBERED_IDS = 100_000


class MemoryStore(Store):
    """A write cannot fail, so a transaction has nothing to undo."""

    def __init__(self, *, keeps_journal: bool) -> None:
        self.keeps_journal = keeps_journal
        self.states: dict[str, AgentState] = {}
        # A heap. An entry is stale, and skipped, once its agent has another deadline.
        self._deadlines: list[tuple[float, str]] = []
        self._ids: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._steps: list[tuple[int, Change]] = []
        self._cursor = 0
        self._definition: Definition | None = None
        self._taken: dict[str, AgentState] = {}

    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[str | None]:
        return nullcontext(self.version())

    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        return {agent: self.states[agent] for agent in agents if agent in self.states}

    def lock_due(self, now: int, most: int) -> dict[str, AgentState]:
        due: dict[str, AgentState] = {}
        while self._deadlines and self._deadlines[0][0] <= now and len(due) < most:
            deadline, agent = heapq.heappop(self._deadlines)
            if agent in self.states and self.states[agent].deadline == deadline:
                due[agent] = self.states[agent]
        self._taken = dict(due)
        return due

    def has_event(self, agent: str, id_: str) -> bool:
        return (agent, id_) in self._ids

    def write(self, states: Mapping[str, AgentState], steps: Sequence[Change]) -> None:
        for agent, state in states.items():
            old, self.states[agent] = self.states.get(agent), state
            if old is None or old.deadline != state.deadline or agent in self._taken:
                self.schedule(agent, state.deadline)
        self._taken = {}
        for step in steps:
            if step.id is not None:
                self._ids[step.agent, step.id] = None
            if self.keeps_journal:
                self._cursor += 1
                self._steps.append((self._cursor, step))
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
        self._steps = [item for item in self._steps if item[1].agent != agent]
        self._ids = OrderedDict.fromkeys(key for key in self._ids if key[0] != agent)

    def prune(self, before: int, most: int) -> int:
        old = [step for _, step in self._steps if step.state.now < before]
        self._steps = [item for item in self._steps if item[1].state.now >= before]
        for step in old:
            self._ids.pop((step.agent, step.id or ""), None)
        return len(old)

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

    def history(self, agent: str, since: int, until: float, last: int | None) -> list[Snapshot]:
        found = [
            Snapshot(agent, step.state)
            for _, step in self._kept()
            if step.agent == agent and step.has_snapshot and since <= step.state.now <= until
        ]
        return found if last is None else found[max(0, len(found) - last) :]

    def feed(self, after: int, most: int) -> list[tuple[int, Snapshot]]:
        steps, found = self._kept(), list[tuple[int, Snapshot]]()
        for index in range(bisect_right(steps, after, key=lambda item: item[0]), len(steps)):
            cursor, step = steps[index]
            if len(found) == most:
                break
            if step.has_snapshot:
                found.append((cursor, Snapshot(step.agent, step.state)))
        return found

    def cursor(self) -> int:
        return self._cursor

    def journal(self, agent: str | None = None) -> Iterator[Entry]:
        entries = (
            Entry(
                step.state.now, step.agent, step.state.seq, step.event, journal_data(step), step.id
            )
            for _, step in self._kept()
            if agent in (None, step.agent)
        )
        return iter(sorted(entries, key=lambda entry: entry.at))

    def close(self) -> None:
        pass

    def _kept(self) -> list[tuple[int, Change]]:
        if not self.keeps_journal:
            raise StoreError('this engine keeps no history; give it a store, such as ":memory:"')
        return self._steps
