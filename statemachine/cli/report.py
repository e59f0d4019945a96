"""`statemachine report`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import AsJson, complain, printable
from statemachine.cli.store import (
    Since,
    StoreOption,
    Until,
    opened_reader,
    progress_of,
    read_period,
)
from statemachine.cli.tables import print_table
from statemachine.times import format_duration, format_time

if TYPE_CHECKING:
    from statemachine.analysis.report import Report


def report(
    store: StoreOption,
    since: Since = None,
    until: Until = None,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print a table for a spreadsheet, in seconds.")
    ] = False,
    as_json: AsJson = False,
    totals: Annotated[
        bool, typer.Option("--totals", help="Print only the figures for all agents together.")
    ] = False,
) -> None:
    """Print each agent's time in each state, and its waits for a person.

    Those who waited longest come first. The totals follow, with the median and
    the longest wait.

    Examples:
      statemachine report --store office.db --since 7d
      statemachine report --store office.db --since 2026-03-01 --csv > march.csv
    """
    from statemachine.analysis.report import report_on
    from statemachine.runtime.period import Period

    if as_csv and (as_json or totals):
        raise typer.BadParameter(
            "this option cannot be used with --json or --totals", param_hint="--csv"
        )
    start, end = read_period(since, until)
    with opened_reader(store) as reader:
        with progress_of("snapshots read") as progress:
            found = report_on(Period(reader, start, end), progress=progress)
        if as_csv:
            sys.stdout.buffer.write(found.to_csv().encode())
        elif as_json:
            for item in [found] if totals else found.rows:
                print(json.dumps(item.to_dict()))
        elif found.rows:
            print(f"From {format_time(found.start)} to {format_time(found.end)}")
            if not totals:
                _print_agents(found)
            _print_totals(found)
        if not found.rows:
            complain("No agent has any history in this period.")
        for warning in found.warnings:
            complain(warning)


def _print_agents(found: "Report") -> None:
    table = [["Agent", "Waits", "Waited", "Longest", "Time in each state"]]
    for row in found.rows:
        states = ", ".join(f"{state} {_rough(time)}" for state, time in row.totals.most_common())
        table.append([row.agent, f"{row.waits:,}", _rough(row.waited), _rough(row.longest), states])
    print_table(table)


def _print_totals(found: "Report") -> None:
    table = [["State", "All agents", "Most"]]
    peers = [row for row in found.rows if not row.is_child]
    for state, time in found.totals.items():
        most = max(peers, key=lambda row: row.totals[state])
        table.append([state, _rough(time), f"{most.agent}, {_rough(most.totals[state])}"])
    print_table(table)
    if not found.longest_by:
        print("\nNo agent needed a person.")
        return
    print(
        f"\nWaits for a person: {found.waits:,}, for {_rough(found.waited)} in all."
        f" Median {_rough(found.median)}; longest {_rough(found.longest)}"
        f" ({printable(found.longest_by)})."
    )


def _rough(length: int) -> str:
    """The two largest units, as in `9d 2h`."""
    whole = length if length < 1000 else round(length, -3)
    return " ".join(format_duration(whole).split()[:2])
