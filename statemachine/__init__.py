"""An explicit hierarchical state-machine engine that says what each agent is doing, and why."""

from importlib import import_module
from typing import TYPE_CHECKING

from statemachine.errors import (
    DefinitionError,
    DiagramError,
    InputError,
    StateMachineError,
    StepError,
    StoreError,
    UnknownAgentError,
)

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.diagram.frames import render_svg
    from statemachine.machines.registry import load
    from statemachine.records import Output, Snapshot
    from statemachine.review.exchange.transitions_export import to_transitions
    from statemachine.review.exchange.transitions_import import from_transitions
    from statemachine.runtime.clocks import ManualClock
    from statemachine.runtime.engine import Engine
    from statemachine.runtime.result import Result

__all__ = [
    "Definition",
    "DefinitionError",
    "DiagramError",
    "Engine",
    "InputError",
    "ManualClock",
    "Output",
    "Result",
    "Snapshot",
    "StateMachineError",
    "StepError",
    "StoreError",
    "UnknownAgentError",
    "from_transitions",
    "load",
    "render_svg",
    "to_transitions",
]

# Imported on first use, so that a command such as `check` does not pay for the runtime.
_HOMES = {
    "Definition": "definition.model",
    "Engine": "runtime.engine",
    "ManualClock": "runtime.clocks",
    "Output": "records",
    "Result": "runtime.result",
    "Snapshot": "records",
    "from_transitions": "review.exchange.transitions_import",
    "load": "machines.registry",
    "render_svg": "diagram.frames",
    "to_transitions": "review.exchange.transitions_export",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'statemachine' has no attribute {name!r}")
        return getattr(import_module(f"statemachine.{_HOMES[name]}"), name)
