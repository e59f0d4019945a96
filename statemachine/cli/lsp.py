"""`statemachine lsp`."""

import gc
from typing import Annotated

import typer

from statemachine.cli.console import require_extra


def lsp(
    # Some editors add this flag to every server's command.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Run the language server for machine files.

    It gives your editor errors as you type, completion, hover text, references
    and renaming. It talks over standard input and output, so configure your
    editor to start it for YAML files. It needs the 'lsp' extra.

    Example:
      statemachine lsp
    """
    require_extra("lsp", "lsp", "pygls")
    from statemachine.editor.server import Server

    gc.freeze()  # The protocol's classes are many, and would be searched for garbage at each edit.
    server = Server()
    server.start_io()
    raise typer.Exit(server.exit_status)
