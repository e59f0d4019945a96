"""Which of the two machines that Hermes can drive a definition is."""

from typing import Literal

from statemachine.agents.registry import family_name
from statemachine.definition.model import Definition
from statemachine.errors import InputError

Family = Literal["office", "delegation"]


def family_of(definition: Definition) -> Family:
    match family_name(definition):
        case "office" | "delegation" as family:
            return family
    raise InputError(f"Hermes drives the office or the delegation machine, not '{definition.name}'")
