"""`statemachine new`, `schema` and `stubs`."""

import re
import shlex
import sys
from os.path import lexists
from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli.console import Machine, printable
from statemachine.errors import InputError, quoted

_SCHEMA_FILE = "statemachine.schema.json"
# YAML would not read the three excepted words as text.
_NAME = re.compile(r"(?!(?i:true|false|null)$)[^\W\d][\w-]{0,99}")


def new(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="The machine's name, such as desk or machines/desk."),
    ],
) -> None:
    """Create a small working machine to start from.

    It writes the machine (NAME.yaml), its tests (NAME.scenarios.yaml), sample
    events (NAME.jsonl) and a JSON Schema for your editor. It never overwrites a
    file.

    Example:
      statemachine new desk
    """
    from statemachine.definition.yaml.locations import SHIPPED

    path = Path(re.sub(r"\.ya?ml$", "", name))
    if not _NAME.fullmatch(path.name):
        fix = "start with a letter, and use letters, digits, _ and -"
        raise typer.BadParameter(
            f"{quoted(path.name)} cannot name a machine; {fix}", param_hint="NAME"
        )
    files = {}
    for ending in (".yaml", ".scenarios.yaml", ".jsonl"):
        text = (SHIPPED / "starter" / f"starter{ending}").read_text(encoding="utf-8")
        header = "" if ending == ".jsonl" else f"# yaml-language-server: $schema={_SCHEMA_FILE}\n"
        files[path.with_name(path.name + ending)] = header + text.replace("starter", path.name)
    if taken := [str(file) for file in files if lexists(file)]:
        raise InputError(f"nothing was written, since this would overwrite {', '.join(taken)}")
    machine, _, events = (shlex.quote(str(file)) for file in files)
    if not lexists(path.with_name(_SCHEMA_FILE)):
        files[path.with_name(_SCHEMA_FILE)] = (SHIPPED / _SCHEMA_FILE).read_text(encoding="utf-8")
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)
        print(printable(f"Wrote {file}"))
    print(printable(f"Try it: statemachine run {machine} {events}"))


def stubs(
    machine: Machine,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.py", help="The file to write. Default: standard output."
        ),
    ] = None,
) -> None:
    """Generate Python types for a machine.

    The types cover its events, outputs, states and reasons, so a type checker
    such as mypy can find a misspelt name in your program.

    Example:
      statemachine stubs office -o office_types.py
    """
    from statemachine.analysis.stubs import HEADING, stub_text
    from statemachine.definition.loader import load_file

    if output and output.suffix != ".py":
        raise typer.BadParameter("this writes Python; end the name in .py", param_hint="--output")
    text = stub_text(load_file(machine)).encode()
    if output is None:
        sys.stdout.buffer.write(text)
    elif output.exists() and output.stat().st_size and HEADING.encode() not in output.read_bytes():
        raise InputError(f"nothing was written, since {output} is not a file that `stubs` made")
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(text)


def schema() -> None:
    """Print the JSON Schema for machine and scenario files.

    An editor can use it to complete, describe and check the keys in your YAML.

    Example:
      statemachine schema > statemachine.schema.json
    """
    from statemachine.analysis.schema import schema_text

    print(schema_text(), end="")
