"""Agents in this process's memory, with no history: an engine that was given no store."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, islice

from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import NEVER, AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime.result import why_ignored
from statemachine.runtime.stores.base import EventKey, Store, Writer, task_marks

# Without a step log to prune them with, ids are forgotten by number.
_REMEMBERED_IDS = 100_000


class MemoryStore(Store):
    def __init__(self) -> None:
        super().__init__()
        self.states: dict[str, AgentState] = {}
        # A heap. An entry is stale, and skipped, once its agent has another deadline.
        self.deadlines: list[tuple[float, str]] = []
        self.descendants: defaultdict[str, set[str]] = defaultdict(set)
        self.tasks: dict[str, str] = {}
        # By agent and then id: why the event was ignored, or empty text.
        self.ids: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._ids_in_order: deque[tuple[dict[str, str], str]] = deque()

    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[Writer]:
        """A write cannot fail, so there is nothing to undo."""
        return nullcontext(_MemoryWriter(self))

    def schedule(self, agent: str, deadline: float) -> None:
        if deadline == NEVER:
            return
        heapq.heappush(self.deadlines, (deadline, agent))
        if len(self.deadlines) > 2 * len(self.states) + 1000:
            live = ((state.deadline, name) for name, state in self.states.items())
            self.deadlines = sorted(entry for entry in live if entry[0] != NEVER)

    def remember(self, agent: str, id_: str, ignored: str) -> None:
        ids = self.ids[agent]
        ids[id_] = ignored
        self._ids_in_order.append((ids, id_))
        if len(self._ids_in_order) > _REMEMBERED_IDS:
            ids, oldest = self._ids_in_order.popleft()
            del ids[oldest]

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        if agent is None:
            return dict(sorted(self.states.copy().items()))
        return {agent: state} if (state := self.states.get(agent)) else {}

    def next_deadline(self) -> float:
        return first[0][0] if (first := self.deadlines[:1]) else NEVER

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
        states, heap = self._store.states, self._store.deadlines
        if latest_first:
            late = (item for item in states.items() if item[1].deadline <= by)
            return heapq.nlargest(most, ((int(state.deadline), agent) for agent, state in late))
        due: dict[str, int] = {}
        while heap and heap[0][0] <= by and len(due) < most:
            deadline, agent = heapq.heappop(heap)
            if (state := states.get(agent)) and state.deadline == deadline:
                due[agent] = int(deadline)
        # They stay queued until they have fired, which may not happen.
        found = [(deadline, agent) for agent, deadline in due.items()]
        for entry in found:
            heapq.heappush(heap, entry)
        return found

    def next_deadline(self) -> float:
        return self._store.next_deadline()

    def descendants(self, agent: str) -> list[str]:
        return list(self._store.descendants.get(agent, ()))

    def everyone(self) -> Iterator[dict[str, AgentState]]:
        yield self._store.states.copy()

    def find_event(self, key: EventKey) -> str | None:
        return self._store.ids.get(key[0], {}).get(key[1])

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
        heap = store.deadlines
        while heap and ((first := self.get(heap[0][1])) is None or first.deadline != heap[0][0]):
            heapq.heappop(heap)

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


def _ancestors(agent: str) -> Iterator[str]:
    """For a/b/c, they are a and a/b."""
    return accumulate(agent.split("/")[:-1], "{}/{}".format)
