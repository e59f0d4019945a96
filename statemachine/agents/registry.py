"""The shipped machines that have Python behind them, and loading with that Python bound."""

from collections.abc import Callable, Mapping
from importlib import import_module
from inspect import signature
from os import PathLike
from typing import Any, NamedTuple

from statemachine.definition.datatypes import Field
from statemachine.definition.loader import bind, family_functions, load_file
from statemachine.definition.model import Definition


class Family(NamedTuple):
    """The Python for every machine whose `kind` is `name`."""

    name: str
    # Modules, imported when needed: one with a `FUNCTIONS` mapping, and one with `routes`.
    functions: str | None = None
    routes: str | None = None


FAMILIES = (
    Family("delegation", functions="statemachine.agents.delegation.functions"),
    Family("office", routes="statemachine.agents.office_routes"),
    Family("attention", functions="statemachine.agents.attention.functions"),
)


def family_name(definition: Definition) -> str | None:
    """The machine's `kind`, if that is one of ours. Without the key, its name stands for it."""
    kind = definition.kind or definition.name
    return kind if any(family.name == kind for family in FAMILIES) else None


def load(
    machine: str | PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Definition:
    """Reads and checks a machine, given a shipped machine's name or the path of a YAML file.

    `functions` supplies the host functions that the machine declares, by name. It can also replace
    those of a shipped machine. Raises DefinitionError if the machine has errors.
    """
    return bind(with_shipped_functions(load_file(machine)), functions or {})


def with_shipped_functions(definition: Definition) -> Definition:
    """Binds shipped functions by name. Outside their family, the arguments must match too."""
    for family in FAMILIES:
        if not (definition.functions and family.functions):
            continue
        offered = import_module(family.functions).FUNCTIONS
        wanted = {
            name: offered[name]
            for name, declared in definition.functions.items()
            if name in offered
            and (family.name == family_name(definition) or _takes(offered[name], declared.args))
        }
        definition = bind(definition, wanted)
    for key, invoke in definition.invokes.items():
        theirs = family_functions(with_shipped_functions(invoke.machine))
        definition = bind(definition, {f"{key}.{name}": f for name, f in theirs.items() if f})
    return definition


def _takes(function: Callable[..., Any], args: tuple[Field, ...]) -> bool:
    parameters = signature(function).parameters.values()
    names = [field.name for field in args]
    return names in (
        [parameter.name for parameter in parameters],
        [parameter.name for parameter in parameters if parameter.default is parameter.empty],
    )
