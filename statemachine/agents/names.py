"""What to call an agent where people read of it."""

from contextlib import suppress

from statemachine.errors import UnknownAgentError
from statemachine.runtime.engine import Engine


def display_name(engine: Engine, agent: str) -> str:
    """Its variable `name`, in a machine that has one, or else its id."""
    with suppress(UnknownAgentError):
        if "name" in engine.definition.variables:
            return str(engine.variables(agent).get("name") or agent)
    return agent
