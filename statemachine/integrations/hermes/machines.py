"""The two machines that Hermes can drive: the office, and delegation."""

import os
from typing import Literal

from statemachine.agents.delegation.simulated import shipped_machine
from statemachine.agents.registry import family_name, load
from statemachine.definition.model import Definition
from statemachine.errors import InputError

Family = Literal["office", "delegation"]
_VARIABLE = "STATEMACHINE_DELEGATION"


def family_of(definition: Definition) -> Family:
    match family_name(definition):
        case "office" | "delegation" as family:
            return family
    raise InputError(f"Hermes drives the office or the delegation machine, not '{definition.name}'")


def delegation_machine() -> Definition:
    """What judges a board for the office, the brief and the plugin. A host may name a variant."""
    if not (file := os.environ.get(_VARIABLE, "").strip()):
        return shipped_machine()
    if family_name(machine := load(file)) != "delegation":
        raise InputError(f"{_VARIABLE} names '{machine.name}', which is not a delegation machine")
    return machine
