"""`statemachine status`, `history` and `journal`: what a store's agents are doing, and did."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.analysis.wording import counted
from statemachine.cli.console import AsJson, complain, printable, usage
from statemachine.cli.store import (
    Since,
    StoreOption,
    Until,
    opened_reader,
    read_period,
)
from statemachine.errors import InputError, UnknownAgentError, quoted, suggestion
from statemachine.times import format_duration, format_time, parse_time

if TYPE_CHECKING:
    from statemachine.records import Output, Snapshot, Step, TaskStatus
    from statemachine.runtime.period import Period
    from statemachine.runtime.reader import StoreReader

# JSON may leave these as they are, but a terminal would obey them.
_C1_CONTROL = re.compile("[\x7f-\x9f]")


def status(store: StoreOption, as_json: AsJson = False) -> None:
    """Print the latest state of every agent in a store, and its unfinished tasks.

    A store is the database in which 'serve', 'run --store' or your own program
    saves its agents.

    Example:
      statemachine status --store office.db
    """
    from statemachine.cli.timeline import Timeline
    from statemachine.records import Snapshot
    from statemachine.runtime.clocks import real_time

    with opened_reader(store) as reader:
        states, timeline = reader._read(), Timeline(reader.definition)
        tasks = defaultdict(list)
        for task in () if as_json else reader.tasks():
            tasks[task.agent].append(task)
        for agent in states:
            timeline.fit(agent)
        for agent, state in states.items():
            snapshot, since = Snapshot(agent, state), format_time(state.last_snapshot.at)
            line = f"{timeline.fit(agent)}  {since}  {timeline.describe(snapshot)}"
            print(snapshot.to_json() if as_json else line)
            for task in tasks.get(agent, ()):
                print(f"{timeline.fit('')}  {format_time(parse_time(task.since))}  {_task(task)}")
    # A second's grace, so that a store with a live engine on it is not called stale.
    if overdue := sum(state.deadline < real_time() - 1000 for state in states.values()):
        complain(
            f"Timers are overdue for {overdue:,} of these agents, so their states may be out of"
            " date. The timers fire when 'serve' or another engine next runs on this store."
        )


def _task(task: "TaskStatus") -> str:
    parts = [f"task {task.task} is {task.phase.replace('_', ' ')}"]
    if not task.handled:
        parts.append("no live worker handles it")
    if task.error:
        parts.append(f"it last failed with {quoted(task.error)}")
    return printable("; ".join(parts))


def history(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent's id.")],
    store: StoreOption,
    as_json: AsJson = False,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Print only the state at this time.")
    ] = None,
    since: Since = None,
    until: Until = None,
    totals: Annotated[
        bool, typer.Option("--totals", help="Print only the time spent in each state.")
    ] = False,
    outputs: Annotated[
        bool, typer.Option("--outputs", help="Also print the outputs that the agent emitted.")
    ] = False,
) -> None:
    """Print one agent's past states, and the time that it spent in each.

    Examples:
      statemachine history alice --store office.db --since 7d
      statemachine history alice --store office.db --at 2026-03-02T09:05:00Z
    """
    from statemachine.cli.timeline import Timeline
    from statemachine.records import Output
    from statemachine.runtime.period import Period

    if at and (since or until or totals):
        raise typer.BadParameter(
            "this option cannot be used with --since, --until or --totals", param_hint="--at"
        )
    if outputs and (at or totals):
        raise typer.BadParameter(
            "this option cannot be used with --at or --totals", param_hint="--outputs"
        )
    with usage("--at"):
        start, end = (parse_time(at),) * 2 if at else read_period(since, until)
    with opened_reader(store) as reader:
        _require_agent(reader, agent)
        period, timeline = Period(reader, start, end, agent), Timeline(reader.definition)
        if not (latest := _in_force(reader, agent, period.end)):
            last = format_time(period.end)
            raise InputError(f"the store has no history of {quoted(agent)} up to {last}")
        if at:
            timeline.show(latest, as_json=as_json)
        elif not totals:
            for item in _between(reader, agent, period, latest):
                if outputs or not isinstance(item, Output):
                    timeline.show(item, as_json=as_json)
        if totals or not (at or as_json):
            _print_totals(period, agent, as_json=as_json)
        if agent in period.overdue:
            due = format_time(period.overdue[agent])
            complain(
                f"No engine has run its timers since {due}, so its state may differ after that."
            )


def _between(
    reader: "StoreReader", agent: str, period: "Period", latest: "Snapshot"
) -> "Iterator[Snapshot | Output]":
    if period.start:
        yield from reader.history(agent, until=(period.start - 1) / 1000, last=1)
    if not reader.history(agent, until=period.end / 1000, last=1):
        # Pruning has taken its step, but it is still in force.
        yield latest
    for step in reader.journal(agent, since=period.start / 1000, until=period.end / 1000):
        if step.snapshot:
            yield step.snapshot
        yield from step.outputs


def _print_totals(period: "Period", agent: str, *, as_json: bool) -> None:
    from statemachine.analysis.report import report_on

    rows = report_on(period).rows
    spent = dict(rows[0].totals.most_common()) if rows else {}
    if as_json:
        seconds = {state: length / 1000 for state, length in spent.items()}
        print(json.dumps({"agent": agent, "seconds": seconds}))
    else:
        print(f"\nTime in each state, up to {format_time(period.end)}")
        for state, length in spent.items():
            print(f"  {printable(state):<{max(map(len, spent))}}  {format_duration(length)}")
    if period.incomplete:
        complain("Pruning may have taken part of this period. That time is not counted.")


def _in_force(reader: "StoreReader", agent: str, at: int) -> "Snapshot | None":
    """The agent's last snapshot up to `at`. If all were pruned, its current one may still do."""
    with suppress(UnknownAgentError):
        [latest] = reader.history(agent, until=at / 1000, last=1) or [reader.snapshot(agent)]
        if parse_time(latest.updated_at) <= at:
            return latest
    return None


def _require_agent(reader: "StoreReader", agent: str) -> None:
    """Raises UnknownAgentError, unless the store has the agent or has kept its history."""
    try:
        reader.history(agent, last=0)
    except UnknownAgentError:
        hint = suggestion(agent, [snapshot.agent for snapshot in reader.snapshots()])
        raise UnknownAgentError(f"the store has no agent {quoted(agent)}{hint}") from None


def journal(
    store: StoreOption,
    agent: Annotated[
        str | None, typer.Option(metavar="ID", help="Print only this agent's events.")
    ] = None,
    since: Since = None,
) -> None:
    """Print the events in a store, as a file that 'run' can replay.

    Use it to find out why something happened, or to try an edited machine on
    real events. To back up or move a store, use 'copy'.

    Example:
      statemachine journal --store office.db --since 1d > day.jsonl
    """
    from statemachine.runtime.repeats import is_start
    from statemachine.runtime.replay import journal_lines

    start, _ = read_period(since, None)
    with opened_reader(store) as reader:
        if agent:
            _require_agent(reader, agent)
        # Read first, so that an agent which starts meanwhile is not taken for a missing one.
        expected = [name for name, state in reader._read(agent).items() if state.now >= start]
        is_whole: dict[str, bool] = {}

        def steps() -> "Iterator[Step]":
            for step in reader.journal(agent, since=start / 1000):
                # A batch that is refused starts no agent.
                if not step.refused:
                    is_whole.setdefault(step.agent, is_start(step))
                yield step

        for line in journal_lines(steps()):
            # An event file is UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(f"{_C1_CONTROL.sub(_escaped, line)}\n".encode())
    if partial := sum(not whole for whole in is_whole.values()):
        where = "are before --since or have been pruned" if since else "have been pruned"
        complain(
            f"Older events of {partial:,} of these agents {where}, so a replay may give"
            " different results."
        )
    if missing := [name for name in expected if name not in is_whole]:
        complain(
            f"This leaves out {counted(len(missing), 'agent')} whose events have all been pruned,"
            f" such as {quoted(missing[0])}. To back up or move a store, use 'statemachine copy'."
        )


def _escaped(match: "re.Match[str]") -> str:
    return f"\\u{ord(match[0]):04x}"
