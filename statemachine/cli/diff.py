"""`statemachine diff`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.analysis.wording import counted
from statemachine.cli.console import Progress, complain, printable, read_until, usage
from statemachine.cli.functions import Functions, load_machine
from statemachine.errors import InputError, quoted
from statemachine.integrations.sources import InputFormat, open_input
from statemachine.times import parse_duration, parse_time

if TYPE_CHECKING:
    from collections.abc import Iterator

    from statemachine.analysis.diff.comparison import Comparison
    from statemachine.definition.model import Definition
    from statemachine.integrations.sources import Input
    from statemachine.runtime.replay import Item

_KINDS = (".md", ".svg", ".png", ".dot")
_COLORS = {"+": "green", "-": "red"}
_MOST_AGENTS = 20


def diff(
    old: Annotated[
        str,
        typer.Argument(
            metavar="OLD",
            help="The machine before the edit: a YAML file, or the name of a shipped machine.",
        ),
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The machine after the edit.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write a page for a reviewer to this .md file, or draw the changes in this .svg,"
            " .png or .dot file.",
        ),
    ] = None,
    events: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Replay these events on both machines, and show where the results differ.",
        ),
    ] = None,
    source: Annotated[
        InputFormat, typer.Option("--from", help="The format of the --events file.")
    ] = InputFormat.EVENTS,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="End the replay or back-test at this time. +2h is two hours after the last event.",
        ),
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="Preview the edit's effect on the agents in this store, without changing them.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION_OR_TIME",
            help="Back-test both machines on the store's own events, over this period, such as 7d.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only the back-test, as one JSON object.")
    ] = False,
    scenarios: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="Run these scenarios for the review page. Default: those of OLD and NEW."
            " Can be repeated.",
        ),
    ] = None,
    functions: Functions = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 if there is any change.")
    ] = False,
) -> None:
    """Compare two versions of a machine.

    Unlike a text diff, it ignores formatting and comments, and points out side
    effects, such as one transition now being tried before another.

    Examples:
      statemachine diff old.yaml new.yaml
      statemachine diff old.yaml new.yaml -o review/review.md
      statemachine diff old.yaml new.yaml --store office.db --since 7d
      statemachine diff old.yaml new.yaml --events day.jsonl -o change.svg
    """
    from statemachine.analysis.diff.comparison import Comparison
    from statemachine.analysis.diff.drawing import change_picture
    from statemachine.diagram.files import write_files

    suffix = output.suffix.lower() if output else None
    if suffix not in (None, *_KINDS):
        message = f"cannot write {quoted(suffix)}; end the name in {', '.join(_KINDS)}"
        raise typer.BadParameter(message, param_hint="--output")
    for option, is_given, needed, is_met in (
        ("--until", until, "--events FILE or --since", events or since),
        ("--from", source is not InputFormat.EVENTS, "--events FILE", events),
        ("--since", since, "--store", store),
        ("--json", as_json, "--since, without --events", since and not events),
        ("--scenarios", scenarios, "--output FILE.md", suffix == ".md"),
    ):
        if is_given and not is_met:
            raise typer.BadParameter(f"this option needs {needed}", param_hint=option)
    ending, beginning = read_until(until), _read_since(since) if since else None
    versions = load_machine(old, functions), load_machine(new, functions)
    comparison = Comparison(*versions)
    if not as_json:
        _print_changes(comparison)
    failed = strict and bool(comparison.changes)
    if events is not None:
        with open_input(source, events, versions[1]) as given:
            failed |= _replay(*versions, events, given, ending)
    preview: list[str] = []
    backtest = None
    if store is not None:
        from statemachine.cli import diff_store

        in_store = diff_store.with_stored_params(versions, store)
        preview, is_refused = diff_store.preview_lines(in_store, store)
        failed |= is_refused
        if not as_json:
            print("", *map(printable, preview), sep="\n")
        elif is_refused:
            complain("\n".join(preview))
        if beginning:
            backtest = diff_store.run_backtest(in_store, store, beginning, ending)
            diff_store.print_backtest(backtest, as_json=as_json)
    if output and suffix == ".md":
        from statemachine.analysis.diff.checks import Checks
        from statemachine.analysis.diff.review import Review

        progress = Progress(clears=True)
        checks = Checks(*versions, scenarios or (), progress.update)
        progress.clear()
        Review(comparison, checks, backtest, preview).write(output, (old, new))
    elif output:
        write_files({output: change_picture(comparison, output.suffix.lower()[1:])})
    raise typer.Exit(int(failed))


def _read_since(since: str) -> tuple[int | None, int]:
    """A time, or else None and the milliseconds before the end."""
    with suppress(InputError):
        return None, parse_duration(since)
    with usage("--since"):
        try:
            return parse_time(since), 0
        except InputError as error:
            raise InputError(f"{error}, or a duration such as 7d") from None


def _print_changes(comparison: "Comparison") -> None:
    from statemachine.analysis.diff.changes import report_lines

    for line in report_lines(comparison.changes):
        color = None if os.environ.get("NO_COLOR") else _COLORS.get(line.lstrip()[:1])
        typer.secho(printable(line), fg=color)
    count = len(comparison.changes)
    print(f"{counted(count, 'change') if count else 'No change'} in meaning.")


def _replay(
    old: "Definition", new: "Definition", file: str, given: "Input", ending: tuple[int | None, int]
) -> bool:
    """True if some line or timer failed, on either machine."""
    from statemachine.analysis.diff.timelines import SideBySide

    replay, progress, failed = SideBySide(old, new), Progress(clears=True), False
    file = "<stdin>" if file == "-" else file

    def items() -> "Iterator[Item]":
        for item in given.items:
            progress.update(lambda: f"{printable(file)}: {item.line:,} lines read")  # noqa: B023
            yield item

    for line, message in replay.run(items(), *ending):
        progress.clear()
        complain(f"{file}:{line}: {message}" if line else f"a timer failed: {message}")
        failed = True
    progress.clear()
    parted = {name: agent for name, agent in replay.agents.items() if agent.have_parted}
    total = counted(len(replay.agents), "agent")
    verdict = f"part for {len(parted):,} of {total}" if parted else f"are the same for {total}"
    print(f"\nOn {printable(file)}, the timelines {verdict}.")
    for name, agent in list(parted.items())[:_MOST_AGENTS]:
        print("\n".join(map(printable, agent.lines(name))))
    if len(parted) > _MOST_AGENTS:
        print(f"\n… and {len(parted) - _MOST_AGENTS:,} more agents.")
    return failed
