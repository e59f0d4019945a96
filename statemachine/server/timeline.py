"""What the page shows of time: since when, an agent's band, the next timers, and the report."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from statemachine.analysis.durations import Span, spans, totals
from statemachine.analysis.report import Figures, report_on
from statemachine.errors import InputError, StoreError, UnknownAgentError
from statemachine.records import Snapshot, trace_of
from statemachine.runtime.engine import Engine
from statemachine.runtime.period import Period
from statemachine.runtime.reader import StoreReader
from statemachine.simulation.prediction import Forecast
from statemachine.times import parse_time

# A band is about this many pixels wide, so stays that are thinner than one are drawn together.
_SLICES = 1000


def recent_history(engine: Engine, latest: Snapshot, length: int) -> list[Snapshot]:
    """Up to `length` snapshots that end at `latest`, even if the store has none or newer ones."""
    with suppress(StoreError, UnknownAgentError):
        past = engine.history(latest.agent, last=length)
        return [*(item for item in past if item.seq < latest.seq), latest]
    return [latest]


def _backwards(engine: Engine, latest: Snapshot) -> Iterator[Snapshot]:
    """All of an agent's snapshots, newest first. Few callers read far, so it asks for few."""
    yield latest
    reached, length = latest.seq, 16
    while older := [item for item in recent_history(engine, latest, length) if item.seq < reached]:
        yield from reversed(older)
        reached, length = older[0].seq, length * 8


class Since:
    """When something about each agent, such as its state, last became what it is now."""

    def __init__(self, engine: Engine, aspect: Callable[[Snapshot], object]) -> None:
        self._engine, self._aspect = engine, aspect
        self._known: dict[str, tuple[Snapshot, int]] = {}

    def of(self, snapshots: list[Snapshot]) -> dict[str, int]:
        self._known = known = {item.agent: (item, self._find(item)) for item in snapshots}
        return {agent: since for agent, (_, since) in known.items()}

    def _find(self, latest: Snapshot) -> int:
        seen, since = self._known.get(latest.agent, (None, 0))
        first = latest
        for item in _backwards(self._engine, latest):
            if self._aspect(item) != self._aspect(latest):
                break
            if seen and (item.seq, item.updated_at) == (seen.seq, seen.updated_at):
                return since
            first = item
            # No earlier snapshot can matter, so most agents need no query of their history.
            if item.seq == 1 or (self._aspect is state_of and item.previous != item.state):
                break
        return parse_time(first.updated_at)


def state_of(snapshot: Snapshot) -> str:
    return snapshot.state


def needs_person(snapshot: Snapshot) -> bool:
    return bool(snapshot.meta.get("needs_person"))


def with_timers(forecast: Forecast, snapshot: Snapshot) -> dict[str, Any]:
    """The forecast as JSON, in which each timed change names the running timers that fall due."""
    found, timers = forecast.to_dict(), trace_of(snapshot).timers
    for change in found["if_nothing_happens"]:
        at = parse_time(change["at"])
        change["timers"] = [timer.name for timer in timers if timer.deadline == at]
    return found


def band(engine: Engine, agent: str, start: int, end: int) -> dict[str, Any]:
    """The agent's stays between two times, as [state, from, to], and its total in each state."""
    before = engine.history(agent, until=max(0, start - 1) / 1000, last=1)
    within = engine.history(agent, since=start / 1000, until=end / 1000)
    # An agent that has not changed for long may have had all its history pruned.
    snapshots = [*before, *within] or [engine.snapshot(agent)]
    found = list(spans(snapshots, start, end))
    stays: list[list[Any]] = []
    for span in found:
        if stays and span.end - stays[-1][1] < (end - start) / _SLICES:
            # Merged stays have several states, so the page draws them grey.
            stays[-1] = [None, stays[-1][1], span.end]
        else:
            stays.append([span.value, span.start, span.end])
    return {"agent": agent, "stays": stays, "totals": totals(found)}


def report_view(reader: StoreReader, edges: list[int]) -> dict[str, Any]:
    """The report, with the waits for a person summed into a bar between each two `edges`."""
    if len(edges) < 2 or any(left >= right for left, right in pairwise(edges)):
        raise InputError("a report needs two edges or more, in order of time")
    bars = [{"waits": 0, "waited": 0} for _ in edges[1:]]

    def add(wait: Span) -> None:
        for index in range(bisect_right(edges, wait.start) - 1, bisect_left(edges, wait.end)):
            bars[index]["waits"] += 1
            bars[index]["waited"] += min(wait.end, edges[index + 1]) - max(wait.start, edges[index])

    report = report_on(Period(reader, edges[0], edges[-1]), on_wait=add)
    return {
        "office": _figures(report) | {"median": report.median, "longestBy": report.longest_by},
        "rows": [_figures(row) | {"agent": row.agent} for row in report.rows],
        "bars": bars,
        "warnings": report.warnings,
        "csv": report.to_csv(),
    }


def _figures(figures: Figures) -> dict[str, Any]:
    return {key: getattr(figures, key) for key in ("totals", "waits", "waited", "longest")}
