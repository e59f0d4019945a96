"""`statemachine diagram`."""

from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli.console import Machine, usage


def diagram(
    machine: Machine,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write. Its extension sets the format: .svg, .png, .dot or .mmd"
            " (Mermaid).",
        ),
    ],
    focus: Annotated[
        str | None,
        typer.Option(
            metavar="STATE", help="Draw only this state, with the transitions into and out of it."
        ),
    ] = None,
    card: Annotated[
        str | None,
        typer.Option(
            metavar="STATE",
            help="Draw a summary of this public state: each event or timer that ends it, and where"
            " that leads.",
        ),
    ] = None,
) -> None:
    """Draw a machine's states and transitions.

    Examples:
      statemachine diagram office -o office.svg
      statemachine diagram office --card recovering -o recovering.svg
    """
    from statemachine import load
    from statemachine.diagram.files import draw

    definition = load(machine)
    with usage("--output, --focus or --card"):
        content = draw(definition, output.suffix.lower().removeprefix("."), focus, card)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(content)
