"""`statemachine copy`."""

from typing import Annotated

import typer

from statemachine.analysis.wording import counted
from statemachine.cli.console import printable
from statemachine.cli.store import progress_of


def copy(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="The store to copy: a SQLite file or a postgresql:// URL."
        ),
    ],
    target: Annotated[
        str,
        typer.Argument(
            metavar="TARGET", help="A new file, or the URL of a database that holds no store."
        ),
    ],
) -> None:
    """Back up a store, or move it between SQLite and PostgreSQL.

    The source may be in use, and is not changed. The copy is one moment of it,
    with its agents, timers, history and consumers. A copy that is interrupted
    leaves no store at the target, and can be run again.

    Examples:
      statemachine copy office.db backup.db
      statemachine copy office.db postgresql:///office
    """
    from statemachine.runtime.stores.copying import copy_store

    with progress_of("agents and steps copied") as progress:
        copied = copy_store(source, target, progress)
    what = f"{counted(copied.agents, 'agent')} and {counted(copied.steps, 'step')}"
    print(f"Copied {what} to {printable(copied.target)}")
    if copied.is_upgraded:
        print("The copy has today's format, which the release that wrote the source cannot open.")
