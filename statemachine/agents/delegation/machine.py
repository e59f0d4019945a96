"""The shipped delegation machine, loaded once."""

from functools import cache

from statemachine.agents.registry import load
from statemachine.definition.model import Definition


@cache
def shipped_machine() -> Definition:
    return load("delegation")
