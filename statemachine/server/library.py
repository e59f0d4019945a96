"""The machines that the page can show, kept up to date with their files."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any

from watchfiles import awatch

from statemachine.agents.registry import family_name, load
from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import ROOT, Definition, endings
from statemachine.definition.parameters import with_params
from statemachine.definition.values import export_value
from statemachine.definition.yaml.locations import SHIPPED, shipped_names
from statemachine.errors import InputError, StateMachineError, StoreError, quoted
from statemachine.runtime.engine import Engine
from statemachine.times import format_duration

_NOT_LOADED = "The saved file does not load. The last good version stays in force."
_NOT_SWAPPED = "Live agents stay on the version in force. Only the workbench runs the saved file."


class Library:
    """`served` is the shipped name or the path by which the engine's machine was loaded."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, Lock()
        file = Path(engine.definition.file).absolute()
        self.served = file.stem if file.parent == SHIPPED.absolute() else str(file)
        self._loaded = {self.served: engine.definition}
        # The served file's versions, with this worker's parameters, since one was last in force.
        # Another worker that runs the same file may put any of them in force first.
        self._own_versions = {engine.definition.version}
        # A variant's declarations are placed in the files that it extends.
        machines = [machine for _, machine in engine.definition.family()]
        files = {file, *(Path(place.file) for item in machines for place in item.places.values())}
        folders = {path.parent for item in files for path in (item.absolute(), item.resolve())}
        self._folders = {SHIPPED, *folders}
        # For each file whose last save is not in force: which version runs where, and why.
        self.problems: dict[str, tuple[str, str]] = {}
        # For `--functions`: gives a saved machine its host functions, and then its tasks' handlers.
        self.bind: Callable[[Definition], Definition] = lambda definition: definition
        self.when_in_force: Callable[[], None] = lambda: None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([self.served, *shipped_names()]))

    @property
    def versions(self) -> dict[str, str]:
        return {name: definition.digest[:12] for name, definition in self._loaded.copy().items()}

    def get(self, name: object) -> Definition:
        """Only listed names load, so that a request can never name a file."""
        if not isinstance(name, str) or name not in self.names:
            raise InputError(f"there is no machine {quoted(name)} here")
        with self._lock:
            if name not in self._loaded:
                self._loaded[name] = load(name)
            return self._loaded[name]

    async def watch(self, report: Callable[[str], None], stop: asyncio.Event) -> None:
        # Folders, since many editors save by putting a new file in the old one's place.
        own = Path(self.served).name
        async for _ in awatch(
            *self._folders,
            watch_filter=lambda _, path: path.endswith((".yaml", ".yml", own)),
            recursive=False,
            stop_event=stop,
        ):
            await asyncio.to_thread(self._reload, report)

    def _reload(self, report: Callable[[str], None]) -> None:
        for name, old in self._loaded.copy().items():
            outcome = _NOT_LOADED
            try:
                new = self.bind(load(name)) if name == self.served else load(name)
                outcome = _NOT_SWAPPED
                if new.digest != old.digest:
                    self._loaded[name] = new
                if name == self.served and self._put_in_force(new):
                    self._loaded[name] = self._engine.definition
                    report(f"Reloaded {new.file}")
                self.problems.pop(name, None)
            except StateMachineError as error:
                if self.problems.get(name) != (outcome, str(error)):
                    report(f"{error}\n{outcome}")
                self.problems[name] = outcome, str(error)

    def _put_in_force(self, saved: Definition) -> bool:
        """Returns whether it had to. It never undoes what another worker has deployed."""
        version = with_params(saved, self._engine._params).version
        self._own_versions.add(version)
        in_force = self._engine.definition
        if is_edit := saved.digest != in_force.digest:
            if in_force.version not in self._own_versions:
                raise StoreError(
                    "another worker has put its own machine or parameters in force;"
                    f" to replace them with {saved.file}, restart with --swap"
                )
            self._engine.swap(saved)
        self.when_in_force()
        self._own_versions = {version}
        return is_edit


def outline(definition: Definition) -> dict[str, Any]:
    """The words and the events of a machine, from which the page makes its badges and forms."""
    states = {
        state.name: {"description": state.description}
        for path, state in definition.states.items()
        if path != ROOT and not definition.public and not state.children and not state.is_history
    }
    public = {
        name: {"description": item.description, "color": item.color, "glyph": item.glyph}
        for name, item in definition.public.items()
    }
    events = {
        event.name: [_field(field) for field in event.fields if field.name not in event.derived]
        for event in definition.events.values()
        if event.origin == "declared" or event.name in task_endings(definition)
    }
    commands = {
        name: {"by": command.by, "description": command.description}
        for name, command in definition.commands.items()
    }
    variables = {
        name: variable.type.kind
        for name, variable in definition.variables.items()
        if not variable.is_internal
    }
    return {
        "name": definition.name,
        "version": definition.digest[:12],
        "description": definition.description,
        "isOffice": family_name(definition) == "office",
        "tellsNeeds": any("person_needed" in item.outputs for _, item in definition.family()),
        "variables": variables,
        "states": states | public,
        "reasons": dict(definition.reasons),
        "events": events,
        "commands": commands,
        "params": [_field(field) for field in definition.params.values()],
        "invoked": [outline(invoke.machine) for invoke in definition.invokes.values()],
    }


def task_endings(definition: Definition) -> list[str]:
    """The events that end a task. In the workbench the designer sends them."""
    return [event for invoke in definition.task_invokes for event in endings(invoke)]


def _field(field: Field) -> dict[str, Any]:
    return {
        "name": field.name,
        "kind": field.type.kind,
        "type": str(field.type),
        "values": field.type.values,
        "required": field.is_required,
        "default": as_typed(field.type, field.default),
        "description": field.description,
    }


def as_typed(type_: Type, value: Any) -> object:
    """The value as JSON data, but with durations as a person would type them."""
    if value is not None and type_.kind == "duration":
        return format_duration(value)
    if value and type_.key and type_.item:
        return {key: as_typed(type_.item, item) for key, item in value.items()}
    return export_value(type_, value)
