"""`statemachine connect`: our hooks, in a coding agent's settings."""

import os
from typing import Annotated

import typer

from statemachine.cli.console import printable
from statemachine.errors import StateMachineError
from statemachine.integrations.sources import CodingAgent


def connect(
    program: Annotated[CodingAgent, typer.Argument(help="The coding agent to connect.")],
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port that 'statemachine serve' listens on.")
    ] = 8750,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the hooks.")] = False,
) -> None:
    """Show your Claude Code, Codex or Gemini CLI sessions on the web page.

    This adds hooks to that program's settings file. The hooks report each new
    session's activity to 'statemachine serve', which you run separately.

    Examples:
      statemachine connect claude-code
      statemachine connect claude-code --remove
    """
    from statemachine.integrations.coding_agents.settings import set_hooks, settings_file

    if not hasattr(os, "fork"):
        raise StateMachineError("the hook needs Linux or macOS; on Windows, use WSL")
    file = settings_file(program.value)
    has_changed = set_hooks(program.value, file, None if remove else port)
    if remove:
        said = "Removed the hooks from" if has_changed else "There are no hooks of ours in"
    else:
        said = "Added the hooks to" if has_changed else "The hooks are already in"
    print(printable(f"{said} {file}"))
    if not remove:
        serve = "statemachine serve" + ("" if port == 8750 else f" --port {port}")
        trust = " Trust the hooks when it asks." if program is CodingAgent.CODEX else ""
        print(f"Run '{serve}', and start a new session.{trust}")
