"""Loading, with the Python behind the shipped machines' functions bound."""

from collections.abc import Callable, Mapping
from importlib import import_module
from os import PathLike
from typing import Any

from statemachine.definition.loader import bind, load_file
from statemachine.definition.model import Definition

# Modules with a `FUNCTIONS` mapping. They go by function name, so a designer's copy gets them too.
_PROVIDERS: tuple[str, ...] = (
    "statemachine.machines.attention.functions",
    "statemachine.machines.delegation.functions",
)


def load(
    machine: str | PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Definition:
    """Reads and checks a shipped machine, by name, or a YAML file. Raises DefinitionError.

    `functions` gives the Python for functions that it declares, or replaces a shipped one.
    """
    return bind(with_shipped_functions(load_file(machine)), functions or {})


def with_shipped_functions(definition: Definition) -> Definition:
    for provider in _PROVIDERS if definition.functions else ():
        offered = import_module(provider).FUNCTIONS
        wanted = offered.keys() & definition.functions.keys()
        definition = bind(definition, {name: offered[name] for name in wanted})
    return definition
