"""`statemachine copy`."""

from typing import Annotated

import typer

from statemachine.cli.console import Progress, printable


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
    from statemachine.analysis.wording import counted, progress_bar
    from statemachine.runtime.stores.copying import copy_store

    progress = Progress(clears=True)

    def show_progress(done: int, total: int) -> None:
        progress.update(lambda: f"{progress_bar(done, total)} agents and steps copied")

    try:
        copied = copy_store(source, target, show_progress)
    finally:
        progress.clear()
    what = f"{counted(copied.agents, 'agent')} and {counted(copied.steps, 'step')}"
    print(f"Copied {what} to {printable(copied.target)}")
    if copied.is_upgraded:
        print("The copy has today's format, which the release that wrote the source cannot open.")
