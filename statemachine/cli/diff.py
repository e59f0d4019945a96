"""`statemachine diff`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import Progress, complain, printable, read_until
from statemachine.cli.functions import Functions, load_machine
from statemachine.errors import quoted
from statemachine.integrations.sources import InputFormat, open_input

if TYPE_CHECKING:
    from collections.abc import Iterator

    from statemachine.analysis.diff.comparison import Comparison
    from statemachine.analysis.diff.timelines import Entry, Fault, Timelines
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
            help="End the replay at this time. +2h means two hours after the last event.",
        ),
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="Preview the edit's effect on the agents in this store, without changing them.",
        ),
    ] = None,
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
      statemachine diff old.yaml new.yaml --events day.jsonl -o change.svg
    """
    from statemachine.analysis.diff.comparison import Comparison

    if output and output.suffix.lower() not in _KINDS:
        message = f"cannot write {quoted(output.suffix)}; end the name in {', '.join(_KINDS)}"
        raise typer.BadParameter(message, param_hint="--output")
    if events is None and (until or source is not InputFormat.EVENTS):
        raise typer.BadParameter("this option needs --events FILE", param_hint="--until or --from")
    ending = read_until(until)
    before, after = load_machine(old, functions), load_machine(new, functions)
    comparison = Comparison(before, after)
    _print_changes(comparison)
    failed = strict and bool(comparison.changes)
    if events is not None:
        with open_input(source, events, after) as given:
            failed |= _replay(before, after, events, given, ending)
    if store is not None:
        failed |= _preview(before, after, store)
    if output and output.suffix.lower() == ".md":
        _review(comparison, before, (old, new), scenarios, output)
    elif output:
        _draw(comparison, output)
    raise typer.Exit(int(failed))


def _print_changes(comparison: "Comparison") -> None:
    from statemachine.analysis.diff.changes import report_lines

    for line in report_lines(comparison.changes):
        color = None if os.environ.get("NO_COLOR") else _COLORS.get(line.lstrip()[:1])
        typer.secho(printable(line), fg=color)
    count = len(comparison.changes)
    print(f"{count or 'No'} change{'s' * (count > 1)} in meaning.")


def _draw(comparison: "Comparison", output: Path) -> None:
    from statemachine.analysis.diff.drawing import comparison_dot
    from statemachine.diagram.files import render

    content = render(comparison_dot(comparison), output.suffix.lower().removeprefix("."))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(content)


def _review(
    comparison: "Comparison",
    old: "Definition",
    names: tuple[str, str],
    scenarios: list[str] | None,
    output: Path,
) -> None:
    from statemachine.analysis.diff import checks
    from statemachine.analysis.diff.review import Review
    from statemachine.analysis.scenarios.finding import scenario_files_at, scenarios_of

    new, progress = comparison.new, Progress()
    find = scenario_files_at if scenarios else scenarios_of
    files = dict.fromkeys(file for path in scenarios or names[::-1] for file in find(path))
    properties = checks.check_properties(old, new, progress.update)
    progress.clear()
    Review(
        old,
        new,
        comparison,
        checks.check_scenarios(old, new, files),
        properties,
        checks.new_warnings(old, new),
    ).write(output, names)


def _replay(
    old: "Definition", new: "Definition", file: str, given: "Input", ending: tuple[int | None, int]
) -> bool:
    """True if some line or timer failed, on either machine."""
    from statemachine.analysis.diff.timelines import SideBySide

    replay, progress, failed = SideBySide(old, new), Progress(), False
    file = "<stdin>" if file == "-" else file

    def items() -> "Iterator[Item]":
        for item in given.items:
            progress.update(lambda: f"{printable(file)}: {item.line:,} lines read")  # noqa: B023
            yield item

    for fault in replay.run(items(), *ending):
        progress.clear()
        _complain_of(fault, file)
        failed = True
    progress.clear()
    parted = {name: agent for name, agent in replay.agents.items() if agent.have_parted}
    total = f"{len(replay.agents):,} agent{'s' * (len(replay.agents) != 1)}"
    verdict = f"part for {len(parted):,} of {total}" if parted else f"are the same for {total}"
    print(f"\nOn {printable(file)}, the timelines {verdict}.")
    for name, agent in list(parted.items())[:_MOST_AGENTS]:
        print("\n".join(map(printable, _parting(name, agent))))
    if len(parted) > _MOST_AGENTS:
        print(f"\n… and {len(parted) - _MOST_AGENTS:,} more agents.")
    return failed


def _complain_of(fault: "Fault", file: str) -> None:
    where = f"{file}:{fault.line}" if fault.line else "a timer failed"
    sides = {"": fault.old} if fault.old == fault.new else {"old: ": fault.old, "new: ": fault.new}
    for side, message in sides.items():
        if message:
            complain(f"{where}: {side}{message}")


def _parting(name: str, agent: "Timelines") -> "Iterator[str]":
    from statemachine.records import Snapshot

    sides = agent.after_parting(0), agent.after_parting(1)
    firsts = [side[0].meta for side in sides if side and isinstance(side[0], Snapshot)]
    # Where `meta` is all that differs, the two lines would otherwise read the same.
    one, other = firsts if len(firsts) == 2 and agent.part_by_meta_alone else ({}, {})
    keys = [
        key for key in one | other if (key in one, one.get(key)) != (key in other, other.get(key))
    ]
    yield from ("", name)
    if agent.shared:
        yield f"  both  {_entry(agent.shared, [])}"
    for label, entries in zip(("old", "new"), sides, strict=True):
        for text in [_entry(entry, keys) for entry in entries] or ["nothing more"]:
            yield f"  {label:<4}  {text}"


def _entry(entry: "Entry", meta_keys: list[str]) -> str:
    from statemachine.records import Output

    if isinstance(entry, Output):
        data = json.dumps(entry.data, ensure_ascii=False)
        return f"{entry.to_dict()['at']}  » {entry.output} {data}"
    details = [
        entry.to_dict()["updatedAt"],
        f"{entry.state} ({entry.reason})",
        f"← {entry.event}" if entry.event else "",
        f"confidence {entry.confidence:g}" if entry.confidence < 1 else "",
        f"“{entry.note}”" if entry.note else "",
        *(f"meta.{key} {json.dumps(entry.meta[key])}" for key in meta_keys if key in entry.meta),
    ]
    return "  ".join(filter(None, details))


def _preview(old: "Definition", new: "Definition", location: str) -> bool:
    """True if the store would refuse the edit."""
    from statemachine.runtime.clocks import real_time
    from statemachine.runtime.editing import preview

    effect = preview(location, new, real_time())
    if effect.version != old.version:
        complain(f"The store does not hold {old.file}. The preview starts from what it holds.")
    agents = f"{effect.agents:,} agent{'s' * (effect.agents != 1)}"
    if effect.misfits:
        print(f"\nThe store, with {agents}, would refuse the edit:")
        print("\n".join(f"  {printable(trouble)}" for trouble in effect.troubles()))
        print("In the new machine, list what was renamed or removed under 'renamed' or 'removed'.")
        return True
    print(f"\nThe store, with {agents}, would take the edit:")
    for (before, after), count in effect.changes.most_common():
        what = f"stay {after}, with a new snapshot" if before == after else f"go {before} → {after}"
        print(printable(f"  {count:,} would {what}"))
    if unchanged := effect.agents - effect.changes.total():
        print(f"  {unchanged:,} would show no change")
    return False
