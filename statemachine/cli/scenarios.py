"""`statemachine test`."""

# ruff: noqa: PT028  (`test` is a command here, not a pytest test)

from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import printable
from statemachine.cli.functions import Functions, load_machine
from statemachine.errors import DefinitionError

if TYPE_CHECKING:
    from statemachine.analysis.scenarios.reading import Loader, Scenario
    from statemachine.definition.model import Definition


def test(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="Scenario files, folders of them, or machines. desk.yaml means"
            " desk.scenarios.yaml.",
        ),
    ],
    machine: Annotated[
        str | None,
        typer.Option(
            metavar="MACHINE", help="Test this machine instead of the one that the scenarios name."
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 if any transition is never taken.")
    ] = False,
    functions: Functions = None,
) -> None:
    """Run a machine's tests, and list the transitions that they miss.

    A test, called a scenario, is written in YAML: events to send, times to wait
    and results to expect. The clock is simulated, so waiting takes no time.

    Examples:
      statemachine test desk.yaml
      statemachine test office --machine my-office.yaml
    """
    from statemachine.analysis.scenarios.finding import scenario_files_at

    files = dict.fromkeys(file for path in paths for file in scenario_files_at(path))
    other = load_machine(machine, functions) if machine else None
    session = _Session(cache(lambda named: other or load_machine(named, functions)))
    for file in files:
        session.run(file)
    missed = session.report_coverage(list_inherited=strict)
    print(", ".join(f"{count} {verdict}" for verdict, count in session.counts.items()))
    raise typer.Exit(int(session.counts.keys() != {"passed"} or (strict and missed)))


class _Session:
    def __init__(self, load: "Loader") -> None:
        from statemachine.analysis.scenarios.running import Runner

        self._load, self._runner = load, Runner()
        # By digest, since several files may reach one machine by different paths.
        self._taken: dict[str, tuple[Definition, set[int]]] = {}
        self.counts = Counter(passed=0)

    def run(self, file: Path) -> None:
        from statemachine.analysis.scenarios.reading import read_scenarios

        try:
            scenarios = read_scenarios(file, self._load)
        except DefinitionError as error:
            self.counts["unreadable"] += 1
            print("\n".join(printable(str(problem)) for problem in error.problems))
            return
        print(printable(str(file)))
        for scenario in scenarios:
            self._play(scenario)

    def _play(self, scenario: "Scenario") -> None:
        outcome, definition = self._runner.run(scenario), scenario.definition
        self._taken.setdefault(definition.digest, (definition, set()))[1].update(outcome.taken)
        self.counts["failed" if outcome.problems else "passed"] += 1
        print(printable(f"  {'FAIL' if outcome.problems else 'ok':<4}  {scenario.name}"))
        for line in outcome.lines():
            print(printable(f"        {line}"))

    def report_coverage(self, *, list_inherited: bool) -> bool:
        from statemachine.analysis.scenarios.running import untaken
        from statemachine.simulation.explanation import describe

        any_missed = False
        for definition, taken in self._taken.values():
            missed, total = untaken(definition, taken)
            any_missed |= bool(missed)
            print()
            print(
                printable(f"{definition.name}: {total - len(missed)} of {total} transitions taken")
            )
            listed = [it for it in missed if list_inherited or it.place.file == definition.file]
            for item in listed:
                guard = f" when {item.when.text}" if item.when else ""
                print(printable(f"  {item.place}: not taken: {describe(definition, item)}{guard}"))
            if inherited := len(missed) - len(listed):
                print(f"  not taken: {inherited} inherited from the base; --strict lists them")
        return any_missed
