"""`statemachine claw3d`: our states in Claw3D's 3D office."""

from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli.console import printable

app = typer.Typer(
    no_args_is_help=True,
    help="Show agents' states on the avatars in Claw3D, a 3D office.\n\n"
    "Example:\n  statemachine claw3d install path/to/claw3d",
)


@app.command()
def install(
    checkout: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder with Claw3D's source code.")
    ],
    remove: Annotated[bool, typer.Option("--remove", help="Undo the installation.")] = False,
) -> None:
    """Add a badge, sign, desk light, pace and speech bubble for each state.

    This edits Claw3D's source code, so rebuild and restart Claw3D afterwards.

    Example:
      statemachine claw3d install path/to/claw3d
    """
    from statemachine.integrations.claw3d import install as addon

    changed = addon.remove(checkout) if remove else addon.install(checkout)
    for path in changed:
        print(printable(f"{'wrote  ' if path.exists() else 'deleted'} {path}"))
    if changed:
        print("Now build Claw3D again, and restart it.")
    else:
        print(f"Nothing to do: the visuals are {'not' if remove else 'already'} installed.")
