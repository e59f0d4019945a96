"""What the commands on a store share. None needs the machine's file, since the store holds it."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.analysis.wording import progress_bar
from statemachine.cli.console import Progress, usage
from statemachine.errors import InputError, StoreError
from statemachine.times import format_time, parse_duration, parse_time

if TYPE_CHECKING:
    from statemachine.runtime.commits import Commits
    from statemachine.runtime.reader import StoreReader
    from statemachine.runtime.stores.sql import SqlStore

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


def commits_on(store: "SqlStore") -> "Commits":
    """Writes with no engine, so it needs no host functions, and fires no timer."""
    from statemachine.runtime.clocks import ManualAlarm, ManualClock, real_time
    from statemachine.runtime.commits import Commits

    return Commits(store, ManualAlarm(ManualClock(real_time() / 1000)))


@contextmanager
def opened_store(location: str) -> "Iterator[SqlStore]":
    """Damage is raised at the end, after the sound agents have been printed."""
    from statemachine.runtime.stores import open_store

    damage: list[StoreError] = []
    with closing(open_store(location, create=False)) as store:
        store.report = damage.append
        store.refresh()
        yield store
    if damage:
        raise StoreError("\n".join(dict.fromkeys(map(str, damage))))


@contextmanager
def opened_reader(location: str) -> "Iterator[StoreReader]":
    from statemachine.runtime.reader import StoreReader

    with opened_store(location) as store:
        yield StoreReader(store)


@contextmanager
def progress_of(what: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the numbers done and to do. `what` names the things counted."""
    progress = Progress(clears=True)
    try:
        yield lambda done, total: progress.update(lambda: f"{progress_bar(done, total)} {what}")
    finally:
        progress.clear()
