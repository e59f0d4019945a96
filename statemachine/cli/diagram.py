"""`statemachine diagram`."""

from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli.console import Machine, usage


def diagram(
    machine: Machine,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="Ends in .svg, .png, .dot or .mmd."),
    ],
    focus: Annotated[
        str | None, typer.Option(metavar="STATE", help="Draw one state, with its ways in and out.")
    ] = None,
    card: Annotated[
        str | None,
        typer.Option(
            metavar="STATE", help="Draw a public state, with each event and timer that ends it."
        ),
    ] = None,
) -> None:
    """Draw a machine."""
    from statemachine import load
    from statemachine.diagram.files import draw

    definition = load(machine)
    with usage("--output, --focus or --card"):
        content = draw(definition, output.suffix.lower().removeprefix("."), focus, card)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(content)
