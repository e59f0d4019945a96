"""`statemachine check`."""

from typing import Annotated

import typer

from statemachine.analysis.wording import counted
from statemachine.cli.console import printable
from statemachine.errors import DefinitionError

_ADVICE = "mark what is deliberate with 'allow: [KIND]'"


def check(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Machines' YAML files, or names of shipped machines."
        ),
    ],
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 on warnings too.")
    ] = False,
) -> None:
    """Find errors and likely mistakes in a machine's file.

    Each is reported with its line and column. An error stops the machine from
    loading. A warning, such as a state that cannot be reached, does not.

    Examples:
      statemachine check desk.yaml
      statemachine check --strict office
    """
    from statemachine.analysis.lint.linter import lint
    from statemachine.definition.loader import load_file

    failed = False
    for file in files:
        try:
            warnings = lint(load_file(file))
        except DefinitionError as error:
            failed = True
            for problem in error.problems:
                print(printable(str(problem)))
            continue
        failed |= strict and bool(warnings)
        for warning in warnings:
            print(printable(str(warning)))
        verdict = f"{counted(len(warnings), 'warning')}; {_ADVICE}" if warnings else "ok"
        print(f"{printable(file)}: {verdict}")
    raise typer.Exit(int(failed))
