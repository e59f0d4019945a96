"""`statemachine connect`: our hooks, in a coding agent's settings."""

import os
from typing import Annotated

import typer

from statemachine.cli.console import printable
from statemachine.errors import InputError, StateMachineError
from statemachine.integrations.sources import CodingAgent

_ADVICE = {
    CodingAgent.CODEX: "Trust the hooks when Codex asks.",
    CodingAgent.GEMINI: "Gemini CLI runs hooks only in folders that you have trusted.",
}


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
    from statemachine.integrations.coding_agents import settings

    if not hasattr(os, "fork"):
        raise StateMachineError("the hook needs Linux or macOS; on Windows, use WSL")
    file = settings.settings_file(program.value)
    try:
        has_changed = settings.set_hooks(program.value, file, None if remove else port)
    except InputError as error:
        if remove:
            raise InputError(f"{error}. Delete the hooks that run our hook.py by hand.") from None
        print(settings.settings_to_paste(program.value, port))
        advice = f"Add the settings above to it by hand. {_ADVICE.get(program, '')}"
        raise InputError(f"{error}. {advice}".strip()) from None
    if remove:
        said = "Removed the hooks from" if has_changed else "There are no hooks of ours in"
    else:
        said = "Added the hooks to" if has_changed else "The hooks are already in"
    print(printable(f"{said} {file}"))
    if not remove:
        serve = "statemachine serve" + ("" if port == 8750 else f" --port {port}")
        print(f"Run '{serve}', and start a new session. {_ADVICE.get(program, '')}".strip())
