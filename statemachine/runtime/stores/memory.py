"""Agents in this process's memory, with no history: an engine that was given no store."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import accumulate, islice
from sys import maxsize

from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime.deadlines import Deadlines, Entry
from statemachine.runtime.result import why_ignored
from statemachine.runtime.stores.base import EventKey, Store, Writer, task_marks

# Without a step log to prune them with, ids are forgotten by number.
_REMEMBERED_IDS = 100_000


class MemoryStore(Store):
    def __init__(self) -> None:
        super().__init__()
        self.states: dict[str, AgentState] = {}
        self.deadlines = Deadlines(partial(_has_deadline, self.states), ())
        self.descendants: defaultdict[str, set[str]] = defaultdict(set)
        self.tasks: dict[str, str] = {}
        # By agent and then id: why the event was ignored, or empty text.
        self.ids: defaultdict[str, dict[str, str]] = defaultdict(dict)
        # Oldest first: each id, and its agent's table. Pairs would keep the garbage collector busy.
        self._oldest_ids, self._oldest_tables = deque[str](), deque[dict[str, str]]()

    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[Writer]:
        """A write cannot fail, so there is nothing to undo."""
        return nullcontext(_MemoryWriter(self))

    def schedule(self, agent: str, deadline: float) -> None:
        self.deadlines.add(agent, deadline)
        if len(self.deadlines) > 2 * len(self.states) + 1000:
            self.deadlines = Deadlines(partial(_has_deadline, self.states), self.due(maxsize))

    def due(self, by: int) -> Iterator[Entry]:
        states = self.states.items()
        return ((int(state.deadline), agent) for agent, state in states if state.deadline <= by)

    def remember(self, agent: str, id_: str, ignored: str) -> None:
        ids = self.ids[agent]
        ids[id_] = ignored
        self._oldest_ids.append(id_)
        self._oldest_tables.append(ids)
        if len(self._oldest_ids) > _REMEMBERED_IDS:
            del self._oldest_tables.popleft()[self._oldest_ids.popleft()]

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        if agent is None:
            return dict(sorted(self.states.copy().items()))
        return {agent: state} if (state := self.states.get(agent)) else {}

    def next_deadline(self) -> float:
        return self.deadlines.first()

    def with_tasks(self, mark: str, most: int) -> dict[str, str]:
        with self.reading.plain:
            return dict(islice((item for item in self.tasks.items() if mark in item[1]), most))


class _MemoryWriter(Writer):
    def __init__(self, store: MemoryStore) -> None:
        self._store, self.kernel = store, getattr(store, "kernel", None)

    def get(self, agent: str) -> AgentState | None:
        return self._store.states.get(agent)

    def due_in_family(self, root: str, by: int) -> Iterable[str]:
        return [root, *self.descendants(root)] if self._store.next_deadline() <= by else ()

    def due(self, by: int, most: int, *, latest_first: bool = False) -> list[tuple[int, str]]:
        if latest_first:
            return heapq.nlargest(most, self._store.due(by))
        return self._store.deadlines.due(by, most)

    def descendants(self, agent: str) -> list[str]:
        return list(self._store.descendants.get(agent, ()))

    def everyone(self) -> Iterator[dict[str, AgentState]]:
        yield self._store.states.copy()

    def find_event(self, key: EventKey) -> str | None:
        return self._store.ids.get(key[0], {}).get(key[1])

    def receiver_of(self, id_: str) -> str | None:
        return next((agent for agent, ids in self._store.ids.items() if id_ in ids), None)

    def write(self, states: Mapping[str, AgentState], steps: Sequence[AgentStep]) -> None:
        store = self._store
        for agent, state in states.items():
            old, store.states[agent] = store.states.get(agent), state
            if old is None:
                for ancestor in _ancestors(agent):
                    store.descendants[ancestor].add(agent)
            if old is None or old.deadline != state.deadline:
                store.schedule(agent, state.deadline)
            if store.tasks or state.configuration.definition.task_invokes:
                self._mark_tasks(agent, task_marks(state))
        for step in steps:
            if step.id is not None and step.state.refusal is None:
                store.remember(step.agent, step.id, why_ignored(step) or "")
        # Stale entries at the front would make timers seem due.
        store.deadlines.drop_stale()

    def _mark_tasks(self, agent: str, marks: str | None) -> None:
        tasks = self._store.tasks
        if marks != tasks.get(agent):
            with self._store.reading.plain:
                tasks.pop(agent, None)
                if marks:
                    tasks[agent] = marks

    def remove(self, agent: str, *, keep_history: bool) -> None:
        store = self._store
        store.states.pop(agent, None)
        store.ids.pop(agent, None)
        self._mark_tasks(agent, None)
        for ancestor in _ancestors(agent):
            store.descendants[ancestor].discard(agent)
            if not store.descendants[ancestor]:
                del store.descendants[ancestor]

    def set_kernel(self, kernel: Kernel) -> None:
        self.kernel = self._store.kernel = kernel


def _has_deadline(states: Mapping[str, AgentState], deadline: int, agent: str) -> bool:
    state = states.get(agent)
    return state is not None and state.deadline == deadline


def _ancestors(agent: str) -> Iterator[str]:
    """For a/b/c, they are a and a/b."""
    return accumulate(agent.split("/")[:-1], "{}/{}".format)
