"""The delegation machine that judges a board for the office, the brief and the plugin."""

import os

from statemachine.agents.delegation.machine import shipped_machine
from statemachine.agents.registry import family_name, load
from statemachine.definition.model import Definition
from statemachine.errors import InputError

_VARIABLE = "STATEMACHINE_DELEGATION"


def delegation_machine() -> Definition:
    """The host's own variant, if it has named one."""
    if not (file := os.environ.get(_VARIABLE, "").strip()):
        return shipped_machine()
    if family_name(machine := load(file)) != "delegation":
        raise InputError(f"{_VARIABLE} names '{machine.name}', which is not a delegation machine")
    return machine
