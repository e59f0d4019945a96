"""The option `--functions`: a Python file of the user's with host functions and task handlers."""

import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

import typer

from statemachine.errors import InputError

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.runtime.engine import Engine

Functions = Annotated[
    Path | None,
    typer.Option(
        "--functions",
        metavar="FILE.py",
        exists=True,
        dir_okay=False,
        help="Run this Python file, and take the machine's host functions and task handlers from"
        " it, by their declared names.",
    ),
]


def load_machine(machine: str, functions: Path | None) -> "Definition":
    from statemachine import load

    return with_functions(load(machine), functions)


def with_functions(definition: "Definition", file: Path | None) -> "Definition":
    from statemachine.definition.loader import bind, family_functions

    return bind(definition, defined_in(file, family_functions(definition))) if file else definition


def handle_tasks(engine: "Engine", file: Path) -> None:
    declared = [name for _, machine in engine.definition.family() for name in machine.tasks]
    for name, handler in defined_in(file, declared).items():
        engine.handle(name, handler)


def defined_in(file: Path, names: Iterable[str]) -> dict[str, Callable[..., Any]]:
    """The file's functions that have these names. A child's `ID.NAME` is found as NAME."""
    module = _run(file.resolve(), file.stat().st_mtime_ns)
    found = {name: getattr(module, name.rpartition(".")[2], None) for name in names}
    return {name: function for name, function in found.items() if callable(function)}


@cache
def _run(file: Path, modified: int) -> ModuleType:
    """Runs each version of the file once. As a script can, it may import the files beside it."""
    name = f"statemachine_functions_{file.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    sys.path.append(str(file.parent))
    try:
        SourceFileLoader(name, str(file)).exec_module(module)
    except Exception as error:
        raise InputError(f"{file.name} failed to load: {type(error).__name__}: {error}") from error
    return module
