"""`statemachine lsp`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from statemachine.errors import StateMachineError


def lsp(
    # Some editors add this flag to every server's command.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Serve an editor: errors as you type, completion, hover, references and rename."""
    if not find_spec("pygls"):
        raise StateMachineError("lsp needs an extra: pip install '.[lsp]' in the project's folder")
    from statemachine.editor.server import Server

    Server().start_io()
