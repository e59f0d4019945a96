"""`statemachine run`: recorded input to a timeline."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.board import read_board_params
from statemachine.cli.console import (
    AsJson,
    Machine,
    Params,
    Progress,
    complain,
    engine_log,
    printable,
    read_until,
)
from statemachine.cli.functions import Functions, load_machine
from statemachine.errors import RefusedError, StateMachineError
from statemachine.integrations.sources import Input, InputFormat, open_input

if TYPE_CHECKING:
    from statemachine.records import Output, Snapshot
    from statemachine.runtime.engine import Engine
    from statemachine.runtime.replay import Item, Outcome
    from statemachine.simulation.explanation import Explanation

# More would save few commits, and their steps would no longer fit in the processor's cache.
_LINES_A_COMMIT = 1_000


def run(
    machine: Machine,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The file of events, or - for standard input.")
    ],
    source: Annotated[
        InputFormat, typer.Option("--from", help="The format of FILE.")
    ] = InputFormat.EVENTS,
    as_json: AsJson = False,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="End the replay at this time. +2h means two hours after the last event.",
        ),
    ] = None,
    param: Params = None,
    functions: Functions = None,
    diagrams: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Draw each step of the timeline in this folder, with an index.html to browse"
            " them.",
        ),
    ] = None,
    cards: Annotated[
        bool,
        typer.Option(
            "--cards", help="With --diagrams, draw only the current state and the ways out of it."
        ),
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Explain why each transition was or was not taken.")
    ] = False,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="Save the agents in this SQLite file or postgresql:// database. Agents already"
            " there continue from their saved state.",
        ),
    ] = None,
) -> None:
    """Replay a file of events, and print each agent's changes of state.

    The clock follows the times in the file, so the command never waits for a
    timer. Each line of the file is a JSON object like this one:

      {"at": "2026-03-02T09:00:00Z", "agent": "alice", "event": "error.cleared"}

    Examples:
      statemachine run office day.jsonl
      statemachine run office day.jsonl --until +15m --explain
    """
    from statemachine import Engine, ManualClock
    from statemachine.runtime.replay import Replay

    if cards and not diagrams:
        raise typer.BadParameter("this option needs --diagrams DIR", param_hint="--cards")
    end, linger = read_until(until)
    definition, clock = load_machine(machine, functions), ManualClock()
    params, tasks = read_board_params(definition, param, has_board=source is InputFormat.KANBAN)
    with ExitStack() as stack:
        given = stack.enter_context(open_input(source, file, definition, tasks))
        # The report says all that the log would.
        stack.enter_context(engine_log(lambda message: None))
        engine = stack.enter_context(Engine(definition, params=params, clock=clock, store=store))
        report = _Report(engine, "<stdin>" if file == "-" else file, as_json=as_json)
        if diagrams:
            from statemachine.diagram.gallery import Gallery

            gallery = stack.enter_context(Gallery(engine.definition, diagrams, cards=cards))
            engine.subscribe(lambda shown: gallery.add(shown, engine.definition_of(shown.agent)))
        # A line's explanation follows its snapshots, and a pipe may pause at any line.
        is_stepwise = explain or file == "-"
        for outcome in Replay(engine, clock, end, linger).run(
            report.following(given.items, given),
            together=1 if is_stepwise else _LINES_A_COMMIT,
            then=lambda: report.following(given.missed(engine), given),
        ):
            report.outcome(outcome, explain=explain)
        report.finish(explain=explain)
    if diagrams:
        complain(f"Wrote {gallery.count:,} diagrams. Open {diagrams / 'index.html'}")
    raise typer.Exit(int(report.faults > 0))


class _Report:
    """Results go to stdout, and faults and progress to stderr."""

    def __init__(self, engine: "Engine", file: str, *, as_json: bool) -> None:
        from statemachine.cli.timeline import Timeline

        self._engine, self._file, self._as_json = engine, file, as_json
        self._progress = Progress()
        self._printed = self.faults = 0
        # The engine shields itself from a subscriber's faults, but a closed pipe must end the run.
        self._write_error: OSError | None = None
        self._timeline = Timeline(engine.definition)
        engine.subscribe(self._show, on_output=self._show, on_error=self._fault)

    def following(self, items: "Iterable[Item]", given: Input) -> "Iterator[Item]":
        from statemachine.runtime.events import Incoming, Spellings

        def how_far() -> str:
            share = "" if (fraction := given.fraction()) is None else f" ({fraction:.0%})"
            return f"{printable(self._file)}: {item.line:,} lines read{share}"

        spellings = Spellings()
        for item in items:
            if isinstance(item.value, Incoming):
                for warning in spellings.warnings(item.value):
                    complain(f"{self._file}:{item.line}: warning: {warning}")
            self._progress.update(how_far)
            yield item
            if self._write_error:
                raise self._write_error
            if self._file == "<stdin>":
                sys.stdout.flush()

    def outcome(self, outcome: "Outcome", *, explain: bool) -> None:
        if isinstance(outcome.result, RefusedError):
            assert outcome.event is not None
            self._printed += 1
            self._timeline.show_refusal(outcome.event, outcome.result, as_json=self._as_json)
        elif isinstance(outcome.result, StateMachineError):
            self._fault(f"{self._file}:{outcome.line}: {outcome.result}")
        elif explain and outcome.event and outcome.event.event:
            self._explain(outcome.event.agent, outcome.result.explain(), outcome.line)

    def finish(self, *, explain: bool) -> None:
        self._progress.clear()
        if self._write_error:
            raise self._write_error
        if explain:
            for snapshot in self._engine.snapshots():
                self._foretell(snapshot.agent)
        if not self._printed and not self.faults:
            complain(f"{self._file}: nothing in it starts or changes an agent")

    def _show(self, item: "Snapshot | Output") -> None:
        self._printed += 1
        try:
            self._timeline.show(item, as_json=self._as_json)
        except OSError as error:
            self._write_error = error

    def _explain(self, agent: str, why: "Explanation", line: int) -> None:
        if self._as_json:
            print(json.dumps({"agent": agent, "line": line, "explanation": why.to_dict()}))
        else:
            _print_indented(f"line {line}, {agent}: {why.summary}", *why.changes, *why.attempts)

    def _foretell(self, agent: str) -> None:
        why, forecast = self._engine.explain(agent), self._engine.forecast(agent)
        if self._as_json:
            both = {"explanation": why.to_dict(), "forecast": forecast.to_dict()}
            print(json.dumps({"agent": agent, "line": None, **both}))
        else:
            sentences = str(forecast).split("\n")
            _print_indented(f"At the end, {agent}: {why.summary}", *sentences, *why.timers)

    def _fault(self, fault: object) -> None:
        self.faults += 1
        self._progress.clear()
        complain(str(fault))


def _print_indented(heading: str, *details: object) -> None:
    print(printable(f"    {heading}"))
    for detail in details:
        print(printable(f"      {detail}"))
