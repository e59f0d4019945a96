"""Agents in the order of their deadlines."""

import heapq
from collections.abc import Callable, Iterable

from statemachine.kernel.state import NEVER

Entry = tuple[int, str]


class Deadlines:
    """A heap. An agent's old entry is left in it, and skipped once `is_current` denies it."""

    def __init__(self, is_current: Callable[[int, str], bool], entries: Iterable[Entry]) -> None:
        self._is_current, self._heap = is_current, sorted(entries)

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, agent: str, deadline: float) -> None:
        if deadline != NEVER:
            heapq.heappush(self._heap, (int(deadline), agent))

    def first(self) -> float:
        """It may be early until `drop_stale` is called. Any thread may ask."""
        return first[0][0] if (first := self._heap[:1]) else NEVER

    def drop_stale(self) -> None:
        heap = self._heap
        while heap and not self._is_current(*heap[0]):
            heapq.heappop(heap)

    def due(self, by: int, most: int) -> list[Entry]:
        """The first deadlines that have come. They stay queued, since they may fail to fire."""
        heap, due = self._heap, dict[str, int]()
        while heap and heap[0][0] <= by and len(due) < most:
            deadline, agent = heapq.heappop(heap)
            if self._is_current(deadline, agent):
                due[agent] = deadline
        found = [(deadline, agent) for agent, deadline in due.items()]
        for entry in found:
            heapq.heappush(heap, entry)
        return found
