"""`statemachine claw3d`: our states in Claw3D's 3D office."""

from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli.console import printable

app = typer.Typer(no_args_is_help=True, help="Show the states on Claw3D's avatars.")


@app.command()
def install(
    checkout: Annotated[Path, typer.Argument(metavar="DIR", help="A checkout of Claw3D.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take them out again.")] = False,
) -> None:
    """Add the states' badges, signs, desk lights, pace and speech bubbles to Claw3D."""
    from statemachine.integrations.claw3d import install as addon

    changed = addon.remove(checkout) if remove else addon.install(checkout)
    for path in changed:
        print(printable(f"{'wrote  ' if path.exists() else 'deleted'} {path}"))
    if changed:
        print("Now build Claw3D again, and restart it.")
    else:
        print(f"Nothing to do: the visuals are {'not' if remove else 'already'} installed.")
