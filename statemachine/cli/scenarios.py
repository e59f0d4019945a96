"""`statemachine test`."""

# ruff: noqa: PT028  (`test` is a command here, not a pytest test)

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Annotated

import typer

from statemachine.cli.console import printable
from statemachine.cli.functions import Functions, load_machine
from statemachine.errors import DefinitionError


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
    from statemachine.analysis.scenarios.reading import read_scenarios
    from statemachine.analysis.scenarios.running import Runner

    files = dict.fromkeys(file for path in paths for file in scenario_files_at(path))
    other = load_machine(machine, functions) if machine else None
    load = cache(lambda named: other or load_machine(named, functions))
    runner, counts = Runner(), Counter(passed=0)
    for file in files:
        try:
            scenarios = read_scenarios(file, load)
        except DefinitionError as error:
            counts["unreadable"] += 1
            _print(map(str, error.problems))
            continue
        _print([str(file)])
        for scenario in scenarios:
            failure = runner.run(scenario).lines()
            counts["failed" if failure else "passed"] += 1
            _print([f"  {'FAIL' if failure else 'ok':<4}  {scenario.name}"])
            _print(f"        {line}" for line in failure)
    coverage = runner.coverage.values()
    for covered in coverage:
        _print(["", *covered.lines(lists_inherited=strict)])
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    has_gaps = strict and any(covered.missed for covered in coverage)
    raise typer.Exit(int(counts.keys() != {"passed"} or has_gaps))


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))
