"""The shipped machines that have Python behind them, and loading with that Python bound."""

from collections.abc import Callable, Mapping
from importlib import import_module
from inspect import signature
from os import PathLike
from typing import Any, NamedTuple

from statemachine.definition.datatypes import Field
from statemachine.definition.loader import bind, family_functions, load_file
from statemachine.definition.model import ROOT, Definition


class Family(NamedTuple):
    """A shipped machine, together with designers' variants and copies of it under any name."""

    name: str
    # A definition belongs to the family if it has one of these as an event, or as a key of `meta`.
    marks: tuple[str, ...]
    # Modules, imported when needed: one with a `FUNCTIONS` mapping, and one with `routes`.
    functions: str | None = None
    routes: str | None = None

    def includes(self, definition: Definition) -> bool:
        meta = definition.states[ROOT].view.meta
        return any(mark in definition.events or mark in meta for mark in self.marks)


FAMILIES = (
    Family("delegation", ("task.found",), functions="statemachine.agents.delegation.functions"),
    Family("office", ("run.started", "presence"), routes="statemachine.agents.office_routes"),
    Family("attention", ("text.message",), functions="statemachine.agents.attention.functions"),
)


def family_name(definition: Definition) -> str | None:
    return next((family.name for family in FAMILIES if family.includes(definition)), None)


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
    for family in FAMILIES if definition.functions else ():
        offered = import_module(family.functions).FUNCTIONS if family.functions else {}
        wanted = {
            name: offered[name]
            for name, declared in definition.functions.items()
            if name in offered
            and (family.includes(definition) or _takes(offered[name], declared.args))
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
