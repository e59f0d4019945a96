"""`statemachine check`."""

from typing import Annotated

import typer

from statemachine.cli.console import printable
from statemachine.errors import DefinitionError


def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files or shipped names.")],
) -> None:
    """Report every problem in a definition, with its line and column."""
    from statemachine.definition.loader import load_file

    failed = False
    for file in files:
        try:
            load_file(file)
        except DefinitionError as error:
            failed = True
            for problem in error.problems:
                print(printable(str(problem)))
        else:
            print(f"{printable(file)}: ok")
    raise typer.Exit(int(failed))
