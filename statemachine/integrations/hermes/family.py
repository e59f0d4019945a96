"""Which of the two machines that Hermes can drive a definition is."""

from typing import Literal

from statemachine.definition.model import Definition
from statemachine.errors import InputError

Family = Literal["office", "delegation"]


def family_of(definition: Definition) -> Family:
    """It goes by events, so that a designer's copy under another name is driven too."""
    if "task.found" in definition.events:
        return "delegation"
    if "run.started" in definition.events:
        return "office"
    raise InputError(f"Hermes drives the office or the delegation machine, not '{definition.name}'")
