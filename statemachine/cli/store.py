"""Commands on a store. None needs the machine's file, since the store holds its definition."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import AsJson, complain, engine_log, printable, usage
from statemachine.errors import (
    DamagedAgentError,
    InputError,
    StoreError,
    UnknownAgentError,
    quoted,
    suggestion,
)
from statemachine.times import format_duration, format_time, parse_duration, parse_time

if TYPE_CHECKING:
    from statemachine.kernel.state import AgentState
    from statemachine.records import Output, Snapshot, Step
    from statemachine.runtime.reader import StoreReader

# JSON may leave these as they are, but a terminal would obey them.
_C1_CONTROL = re.compile("[\x7f-\x9f]")

StoreOption = Annotated[
    str,
    typer.Option(
        metavar="PATH_OR_URL",
        help="The store in which the agents are saved: a SQLite file or a postgresql:// URL.",
    ),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Start at this time, or so long before the end, as in 7d."),
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="End at this time, or so long ago. Default: now.")
]


def _time_option(help_text: str) -> object:
    return typer.Option(metavar="TIME", help=help_text)


def read_period(since: str | None, until: str | None) -> tuple[int, int | None]:
    """The start and the end in milliseconds. None stands for the store's present."""
    from statemachine.runtime.clocks import real_time

    now = real_time()
    end = None if until is None else _read_time("--until", until, now)[0]
    start, is_relative = _read_time("--since", since or "0", now if end is None else end)
    if end is not None and start > end:
        message = f"{format_time(start)} is after the end, {format_time(end)}"
        raise typer.BadParameter(message, param_hint="--since")
    return start, now if is_relative and end is None else end


def _read_time(option: str, text: str, end: int) -> tuple[int, bool]:
    """A time, and whether it was given as a duration to count back from `end`."""
    with usage(option):
        try:
            return parse_time(text), False
        except InputError as error:
            with suppress(InputError):
                return max(0, end - parse_duration(text)), True
            raise InputError(f"{error}; a duration such as 7d also works") from None


@contextmanager
def opened_store(location: str) -> "Iterator[StoreReader]":
    """Damage is raised at the end, after the sound agents have been printed."""
    from statemachine.runtime.reader import read_store

    damage: list[StoreError] = []
    with read_store(location) as reader:
        reader._store.report = damage.append
        yield reader
    if damage:
        raise StoreError("\n".join(dict.fromkeys(map(str, damage))))


def _state_of(reader: "StoreReader", agent: str) -> "AgentState | None":
    """None for an agent that has been removed with its history kept."""
    state = reader._read(agent).get(agent)
    if state is None and not reader._log.history(agent, 0, 2**62, 1):
        raise UnknownAgentError(
            f"the store has no agent {quoted(agent)}{suggestion(agent, reader._read())}"
        )
    return state


def status(store: StoreOption, as_json: AsJson = False) -> None:
    """Print the latest state of every agent in a store.

    A store is the database in which 'serve', 'run --store' or your own program
    saves its agents.

    Example:
      statemachine status --store office.db
    """
    from statemachine.cli.timeline import Timeline
    from statemachine.records import Snapshot
    from statemachine.runtime.clocks import real_time

    with opened_store(store) as opened:
        states, timeline = opened._read(), Timeline(opened.definition)
        for agent in states:
            timeline.fit(agent)
        for agent, state in states.items():
            snapshot, since = Snapshot(agent, state), format_time(state.latest[0])
            line = f"{timeline.fit(agent)}  {since}  {timeline.describe(snapshot)}"
            print(snapshot.to_json() if as_json else line)
    # A second's grace, so that a store with a live engine on it is not called stale.
    if overdue := sum(state.deadline < real_time() - 1000 for state in states.values()):
        complain(
            f"Timers are overdue for {overdue:,} of these agents, so their states may be out of"
            " date. The timers fire when 'serve' or another engine next runs on this store."
        )


def history(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent's id.")],
    store: StoreOption,
    as_json: AsJson = False,
    at: Annotated[str | None, _time_option("Print only the state at this time.")] = None,
    since: Annotated[str | None, _time_option("Start at this time.")] = None,
    until: Annotated[
        str | None, _time_option("End at this time. Default: the agent's last event.")
    ] = None,
    totals: Annotated[
        bool, typer.Option("--totals", help="Print only the time spent in each state.")
    ] = False,
    outputs: Annotated[
        bool, typer.Option("--outputs", help="Also print the outputs that the agent emitted.")
    ] = False,
) -> None:
    """Print one agent's past states, and the time that it spent in each.

    Examples:
      statemachine history alice --store office.db
      statemachine history alice --store office.db --at 2026-03-02T09:05:00Z
    """
    from statemachine.cli.timeline import Timeline
    from statemachine.records import Snapshot

    if at and (since or until or totals):
        raise typer.BadParameter(
            "this option cannot be used with --since, --until or --totals", param_hint="--at"
        )
    if outputs and (at or totals):
        raise typer.BadParameter(
            "this option cannot be used with --at or --totals", param_hint="--outputs"
        )
    with usage("--at, --since or --until"):
        start = parse_time(at or since or 0)
        end = parse_time(limit) if (limit := at or until) else None
    with opened_store(store) as opened:
        state, timeline = _state_of(opened, agent), Timeline(opened.definition)
        end = (state.now if state else 0) if end is None else end
        # The snapshot in force at the start is the last one before it.
        earlier = opened._log.history(agent, 0, start if at else start - 1, 1)
        shown = [*earlier, *(() if at else _between(opened, agent, start, end, outputs=outputs))]
        snapshots = [item for item in shown if isinstance(item, Snapshot)]
        if not snapshots and state and state.latest[0] <= end:
            # Pruning has taken its step, but it is still in force.
            snapshots = [Snapshot(agent, state)]
            shown = [*snapshots, *shown]
        if not snapshots:
            name, last = quoted(agent), format_time(end)
            raise InputError(f"the store has no history of {name} up to {last}")
        if state and state.deadline < end:
            due = format_time(int(state.deadline))
            complain(
                f"No engine has run its timers since {due}, so its state may differ after that."
            )
        for item in () if totals else shown:
            timeline.show(item, as_json=as_json)
    spent = _time_in_states(snapshots, start, end)
    if totals and as_json:
        seconds = {shown: length / 1000 for shown, length in spent.items()}
        print(json.dumps({"agent": agent, "seconds": seconds}))
    elif not at and not as_json:
        print(f"\nTime in each state, up to {format_time(end)}")
        for name, length in spent.items():
            print(f"  {printable(name):<{max(map(len, spent))}}  {format_duration(length)}")


def _time_in_states(snapshots: "list[Snapshot]", start: int, end: int) -> dict[str, int]:
    """Milliseconds by public state between two times, the longest first."""
    spent = Counter[str]()
    changes = [max(start, parse_time(snapshot.updated_at)) for snapshot in snapshots]
    for snapshot, entered, left in zip(snapshots, changes, [*changes[1:], end], strict=True):
        spent[snapshot.state] += max(0, left - entered)
    return dict(spent.most_common())


def _between(
    store: "StoreReader", agent: str, start: int, end: int, *, outputs: bool
) -> "Iterator[Snapshot | Output]":
    for step in store.journal(agent, since=start / 1000, until=end / 1000):
        yield from [step.snapshot] if step.snapshot else []
        yield from step.outputs if outputs else []


def _escaped(match: "re.Match[str]") -> str:
    return f"\\u{ord(match[0]):04x}"


def journal(
    store: StoreOption,
    agent: Annotated[
        str | None, typer.Option(metavar="ID", help="Print only this agent's events.")
    ] = None,
) -> None:
    """Print the events in a store, as a file that 'run' can replay.

    Use it to find out why something happened, or to try an edited machine on
    real events.

    Example:
      statemachine journal --store office.db > day.jsonl
    """
    from statemachine.runtime.replay import is_start, journal_lines

    with opened_store(store) as opened:
        if agent:
            _state_of(opened, agent)
        is_whole: dict[str, bool] = {}

        def steps() -> "Iterator[Step]":
            for step in opened.journal(agent):
                is_whole.setdefault(step.agent, is_start(step))
                yield step

        for line in journal_lines(steps()):
            # An event file is UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(f"{_C1_CONTROL.sub(_escaped, line)}\n".encode())
    if pruned := sum(not whole for whole in is_whole.values()):
        complain(
            f"Older events of {pruned:,} of these agents have been pruned, so a replay may give"
            " different results."
        )


def prune(
    store: StoreOption,
    before: Annotated[str | None, _time_option("Delete history from before this time.")] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Delete history older than this, such as 30d."),
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Delete this agent and its history. Can be repeated."),
    ] = None,
    consumer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Delete this consumer, so that history is no longer kept for it. Can be repeated.",
        ),
    ] = None,
) -> None:
    """Delete old history, agents or consumers from a store.

    Give exactly one of --before, --keep, --agent and --consumer. A consumer is
    a named reader of the store, such as a webhook. Old history is kept until
    every consumer has read it.

    Examples:
      statemachine prune --store office.db --keep 30d
      statemachine prune --store office.db --agent alice
    """
    from statemachine.integrations.notices.outbox import receivers_in
    from statemachine.runtime import retention
    from statemachine.runtime.clocks import ManualAlarm, ManualClock, real_time
    from statemachine.runtime.commits import Commits
    from statemachine.runtime.stores.formats import FORMAT

    if sum(map(bool, (before, keep, agent, consumer))) != 1:
        raise typer.BadParameter("give exactly one of --before, --keep, --agent and --consumer")
    with usage("--before or --keep"):
        cut = parse_time(before) if before else real_time() - parse_duration(keep or 0)
    with opened_store(store) as opened, engine_log(lambda message: None):
        commits = Commits(opened._store, ManualAlarm(ManualClock(real_time() / 1000)))
        for name in agent or ():
            with suppress(DamagedAgentError):
                if not opened._read(name):
                    raise UnknownAgentError(f"the store has no agent {quoted(name)}")
        receivers = receivers_in(opened)
        for name in set(consumer or ()) - (known := {*opened.consumers(), *receivers}):
            raise InputError(f"the store has no consumer {quoted(name)}{suggestion(name, known)}")
        log = opened._log
        if log.store.format() < FORMAT:
            with commits.transaction(exclusive=True):
                complain(f"Upgrading the store to format {FORMAT}")
        for name in agent or consumer or ():
            if agent:
                commits.run(partial(retention.remove_agent, name, False))
            else:
                commits.run(partial(retention.remove_consumer, log.store, name))
                if name in receivers:
                    commits.run(partial(retention.remove_checkpoints, f"{name}/"))
            print(f"Removed {printable(name)}")
        if before or keep:
            print(f"Dropped {retention.prune(commits, cut):,} journal lines")
            for name in log.holding_back(cut):
                print(
                    f"Kept the steps that the consumer {quoted(name)} has not read;"
                    " run it, or remove it with --consumer"
                )
