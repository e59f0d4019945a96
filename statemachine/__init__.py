"""An explicit hierarchical state-machine engine that says what each agent is doing, and why."""

from importlib import import_module
from typing import TYPE_CHECKING

from statemachine.errors import (
    ConflictError,
    DefinitionError,
    DiagramError,
    InputError,
    PrunedError,
    RefusedError,
    StateMachineError,
    StepError,
    StoreError,
    UnknownAgentError,
)

if TYPE_CHECKING:
    from statemachine.agents.registry import load
    from statemachine.definition.model import Definition
    from statemachine.diagram.frames import render_svg
    from statemachine.exchange.transitions_export import to_transitions
    from statemachine.exchange.transitions_import import from_transitions
    from statemachine.records import Output, Snapshot, Step
    from statemachine.runtime.async_engine import AsyncEngine
    from statemachine.runtime.attempts import Task
    from statemachine.runtime.clocks import ManualClock
    from statemachine.runtime.consumers import Consumer
    from statemachine.runtime.engine import Engine
    from statemachine.runtime.reader import StoreReader, read_store
    from statemachine.runtime.result import Result

__all__ = [
    "AsyncEngine",
    "ConflictError",
    "Consumer",
    "Definition",
    "DefinitionError",
    "DiagramError",
    "Engine",
    "InputError",
    "ManualClock",
    "Output",
    "PrunedError",
    "RefusedError",
    "Result",
    "Snapshot",
    "StateMachineError",
    "Step",
    "StepError",
    "StoreError",
    "StoreReader",
    "Task",
    "UnknownAgentError",
    "from_transitions",
    "load",
    "read_store",
    "render_svg",
    "to_transitions",
]

# Imported on first use, so that a command such as `check` does not pay for the runtime.
_HOMES = {
    "AsyncEngine": "runtime.async_engine",
    "Consumer": "runtime.consumers",
    "Definition": "definition.model",
    "Engine": "runtime.engine",
    "ManualClock": "runtime.clocks",
    "Output": "records",
    "Result": "runtime.result",
    "Snapshot": "records",
    "Step": "records",
    "StoreReader": "runtime.reader",
    "Task": "runtime.attempts",
    "read_store": "runtime.reader",
    "from_transitions": "exchange.transitions_import",
    "load": "agents.registry",
    "render_svg": "diagram.frames",
    "to_transitions": "exchange.transitions_export",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'statemachine' has no attribute {name!r}")
        return getattr(import_module(f"statemachine.{_HOMES[name]}"), name)
