"""`statemachine import` and `statemachine export`: SCXML and XState in, and SCXML out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli.console import Machine, complain, printable

Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="The file to write. Default: standard output."
    ),
]


def import_(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="An SCXML document, or an XState machine's config in a .json file."
        ),
    ],
    output: Output = None,
) -> None:
    """Convert an SCXML or XState statechart to a machine's YAML.

    Anything that could not be converted exactly is listed on standard error,
    for you to finish by hand.

    Example:
      statemachine import door.scxml -o door.yaml
    """
    from statemachine.definition.yaml.document import read_source
    from statemachine.exchange.formats import refuse_unread_format
    from statemachine.exchange.scxml_import import Family, import_scxml
    from statemachine.exchange.xstate_import import import_xstate

    if file.suffix.lower() in (".js", ".mjs", ".ts", ".jsx", ".tsx"):
        advice = "code cannot be imported; save JSON.stringify(machine.config) as a .json file"
        raise typer.BadParameter(advice, param_hint="FILE")
    source = read_source(file)
    refuse_unread_format(source, str(file))
    # The machines that it invokes need files of their own, and stdout is only one.
    family = Family(output.stem) if output else None
    if file.suffix.lower() == ".json" or source.lstrip().startswith(b"{"):
        imported = import_xstate(source, str(file))
    else:
        imported = import_scxml(source, str(file), family)
    _deliver(imported.yaml, imported.losses, file, output)
    if family and output:
        for name, text in family.files.items():
            _deliver(text, [], file, output.with_name(name))


def export(machine: Machine, output: Output = None) -> None:
    """Convert a machine to SCXML, the W3C format for statecharts.

    Anything that SCXML cannot express is listed on standard error.

    Example:
      statemachine export desk.yaml -o desk.scxml
    """
    from statemachine.definition.loader import load_file
    from statemachine.exchange.scxml_export import export_scxml

    if output and output.suffix.lower() in (".mmd", ".svg", ".png", ".dot"):
        raise typer.BadParameter(
            "this writes SCXML; for a picture, use 'statemachine diagram'", param_hint="--output"
        )
    if output and output.suffix.lower() in (".yaml", ".yml"):
        raise typer.BadParameter("this writes SCXML; end the name in .scxml", param_hint="--output")
    definition = load_file(machine)
    text, losses = export_scxml(definition)
    _deliver(text, losses, Path(definition.file), output)


def _deliver(text: str, losses: list[str], source: Path, output: Path | None) -> None:
    if output is None:
        # Both formats are UTF-8, whatever the locale says of the terminal.
        sys.stdout.buffer.write(text.encode())
    elif output.exists() and output.samefile(source):
        raise typer.BadParameter("this would overwrite the input", param_hint="--output")
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    for loss in losses:
        complain(printable(loss))
