"""How long agents stayed in each state during a period. All times are in milliseconds."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from statemachine.records import Snapshot
from statemachine.times import parse_time

# What is measured of a snapshot, such as its public state.
Aspect = Callable[[Snapshot], Hashable]
_STATE: Aspect = attrgetter("state")


class Span(NamedTuple):
    """A time during which an agent's aspect kept one value, cut to the period. Never empty."""

    agent: str
    value: Any
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


class SpanTracker:
    """Turns snapshots into spans as they come, holding one entry for each agent.

    Agents may be mixed, but each one's snapshots must be in order. Begin with the snapshot that was
    in force at `start`, since an agent has no span before its first snapshot.
    """

    def __init__(self, start: int, end: int, aspect: Aspect = _STATE) -> None:
        self._start, self._end, self._aspect = start, end, aspect
        self._standing: dict[str, tuple[Hashable, int]] = {}

    def add(self, snapshot: Snapshot) -> Span | None:
        """The span that this snapshot ends, if it ends one within the period."""
        agent, value = snapshot.agent, self._aspect(snapshot)
        if agent in self._standing and self._standing[agent][0] == value:
            return None
        at = parse_time(snapshot.updated_at)
        ended = self.close(agent, at)
        self._standing[agent] = value, at
        return ended

    def close(self, agent: str, at: int) -> Span | None:
        """Ends the agent's span with no other to follow, as when the agent is removed."""
        if agent not in self._standing:
            return None
        value, since = self._standing.pop(agent)
        span = Span(agent, value, max(since, self._start), min(at, self._end))
        return span if span.length > 0 else None

    def finish(self) -> list[Span]:
        """The spans that still stand, each up to the end of the period."""
        return [span for agent in list(self._standing) if (span := self.close(agent, self._end))]


def spans(
    snapshots: Iterable[Snapshot], start: int, end: int, aspect: Aspect = _STATE
) -> Iterator[Span]:
    """Each span as soon as it ends. `SpanTracker` says what the snapshots must be."""
    tracker = SpanTracker(start, end, aspect)
    yield from filter(None, map(tracker.add, snapshots))
    yield from tracker.finish()


def totals(found: Iterable[Span]) -> dict[Any, int]:
    """The whole length for each value, the longest first."""
    lengths = Counter[Any]()
    for span in found:
        lengths[span.value] += span.length
    return dict(lengths.most_common())
