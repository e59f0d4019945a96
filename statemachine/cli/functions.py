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
    return FunctionsFile(file).bind(definition) if file else definition


class FunctionsFile:
    """It is run once, so that host functions and task handlers share their module's state."""

    def __init__(self, file: Path) -> None:
        self._module = _run(file.resolve(), file.stat().st_mtime_ns)

    def bind(self, definition: "Definition") -> "Definition":
        from statemachine.definition.loader import bind, family_functions

        return bind(definition, self._defined(family_functions(definition)))

    def handlers(self, definition: "Definition") -> dict[str, Callable[..., Any]]:
        return self._defined(name for _, machine in definition.family() for name in machine.tasks)

    def handle_tasks(self, engine: "Engine") -> None:
        for name, handler in self.handlers(engine.definition).items():
            engine.handle(name, handler)

    def _defined(self, names: Iterable[str]) -> dict[str, Callable[..., Any]]:
        """The file's functions that have these names. A child's `ID.NAME` is found as NAME."""
        found = {name: getattr(self._module, name.rpartition(".")[2], None) for name in names}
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
