"""Each agent's time in each state during a period, and its waits for a person. Times are in ms."""

import csv
import io
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from statemachine.analysis.durations import Span, SpanTracker
from statemachine.analysis.wording import counted
from statemachine.records import Snapshot
from statemachine.runtime.period import Gone, Period
from statemachine.times import format_time

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = tuple("=+-@\t\r\uff1d\uff0b\uff0d\uff20")
_MEDIAN = """
SELECT avg(length) FROM (
    SELECT length FROM waits ORDER BY length LIMIT 2 - ? % 2 OFFSET (? - 1) / 2)
"""


@dataclass
class Figures:
    # The time in each public state.
    totals: Counter[str] = field(default_factory=Counter)
    # How many waits for a person there were, their sum, and the longest of them.
    waits: int = 0
    waited: int = 0
    longest: int = 0

    def add_wait(self, length: int) -> None:
        self.waits += 1
        self.waited += length
        self.longest = max(self.longest, length)

    def to_dict(self) -> dict[str, Any]:
        return {
            "seconds": {state: length / 1000 for state, length in self.totals.most_common()},
            "waits": self.waits,
            "waited_seconds": self.waited / 1000,
            "longest_wait_seconds": self.longest / 1000,
        }


@dataclass
class Row(Figures):
    agent: str = ""
    machine: str = ""
    is_child: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {"agent": self.agent, "machine": self.machine, **super().to_dict()}


@dataclass
class Report(Figures):
    """Its own figures are those of all agents. `totals` leaves out children, who are not peers."""

    # `start` is when the first agent's time begins, if that is later than was asked.
    start: int = 0
    end: int = 0
    # Those who waited longest come first.
    rows: list[Row] = field(default_factory=list)
    median: int = 0
    longest_by: str | None = None
    # Why the figures may be short or out of date, as sentences.
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {
            "since": format_time(self.start),
            "until": format_time(self.end),
            "agents": len(self.rows),
            **super().to_dict(),
            "median_wait_seconds": self.median / 1000,
            "longest_wait_by": self.longest_by,
        }

    def to_csv(self) -> str:
        """A row for each agent and none for the totals, so that a column can be summed."""
        states = sorted({state for row in self.rows for state in row.totals})
        text = io.StringIO()
        waits = ["waits", "waited_seconds", "longest_wait_seconds"]
        csv.writer(text).writerow(["agent", "machine", *waits, *(f"seconds_{it}" for it in states)])
        # Quotes keep a name in one cell even where a semicolon or a tab separates cells.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        for row in self.rows:
            lengths = [row.waited, row.longest, *(row.totals[state] for state in states)]
            seconds = (length / 1000 if length % 1000 else length // 1000 for length in lengths)
            writer.writerow([_as_text(row.agent), _as_text(row.machine), row.waits, *seconds])
        # Without the byte order mark, Excel reads other letters in the computer's own code page.
        return text.getvalue() if text.getvalue().isascii() else f"\ufeff{text.getvalue()}"


def _as_text(name: str) -> str:
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name


def report_on(
    period: Period,
    *,
    on_wait: Callable[[Span], object] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Report:
    """Reads the period once. Its memory grows with the agents, and not with their steps."""
    report, rows = Report(start=period.end, end=period.end), dict[str, Row]()
    # A database with no name spills to a temporary file, and the median needs every wait.
    with closing(sqlite3.connect("")) as lengths:
        lengths.execute("CREATE TABLE waits (length)")
        for row, span in _spans(period, rows, progress):
            report.start = min(report.start, span.start)
            if isinstance(span.value, str):
                row.totals[span.value] += span.length
            elif span.value:
                row.add_wait(span.length)
                report.add_wait(span.length)
                lengths.execute("INSERT INTO waits VALUES (?)", (span.length,))
                if on_wait:
                    on_wait(span)
        report.median = round(lengths.execute(_MEDIAN, (report.waits,) * 2).fetchone()[0] or 0)
    present = (row for row in rows.values() if row.totals)
    report.rows = sorted(present, key=lambda row: (-row.waited, row.agent))
    for row in report.rows:
        if not row.is_child:
            report.totals.update(row.totals)
    report.totals = Counter(dict(report.totals.most_common()))
    if report.waits:
        report.longest_by = max(report.rows, key=lambda row: row.longest).agent
    report.warnings = list(_warnings(period))
    return report


def _spans(
    period: Period, rows: dict[str, Row], progress: Callable[[int, int], object] | None
) -> Iterator[tuple[Row, Span]]:
    """Spans of a state's name, and of whether a person was needed. It adds each agent's row."""
    trackers = SpanTracker(period.start, period.end), SpanTracker(period.start, period.end, _waits)
    for change in period.changes(progress):
        agent = change.agent
        if agent not in rows and not isinstance(change, Gone):
            rows[agent] = Row(agent=agent, machine=change.machine, is_child=period.is_child(agent))
        for tracker in trackers:
            if span := tracker.close(*change) if isinstance(change, Gone) else tracker.add(change):
                yield rows[agent], span
    for tracker in trackers:
        yield from ((rows[span.agent], span) for span in tracker.finish())


def _waits(snapshot: Snapshot) -> bool:
    """A need whose id is a child's address is that child's, and is counted there."""
    meta = snapshot.meta
    return bool(meta.get("needs_person")) and not str(meta.get("needs_person_id")).startswith("./")


def _warnings(period: Period) -> Iterator[str]:
    if period.incomplete:
        agents = counted(len(period.incomplete), "agent")
        yield f"Pruning may have taken part of this period for {agents}. That time is not counted."
    if period.overdue:
        yield (
            f"No engine has run the timers of {counted(len(period.overdue), 'agent')} since"
            f" {format_time(min(period.overdue.values()))}, so later states may differ."
        )
