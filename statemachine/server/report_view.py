"""The report as the page draws it, with the waits for a person summed into bars."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Any

from statemachine.analysis.durations import Span
from statemachine.analysis.report import Figures, report_on
from statemachine.errors import InputError
from statemachine.runtime.period import Period
from statemachine.runtime.reader import StoreReader


def report_view(reader: StoreReader, edges: list[int]) -> dict[str, Any]:
    """`edges` are the times at which the bars meet, from the period's start to its end."""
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
