"""Restates the old definition in the new one's names, so that the two can be compared directly."""

from dataclasses import fields, replace
from types import MappingProxyType
from typing import Any

from statemachine.definition.model import (
    ROOT,
    Action,
    Definition,
    Property,
    Public,
    Record,
    State,
    Term,
    Transition,
    View,
)
from statemachine.definition.ops import SIGNALS
from statemachine.definition.successors import Successors

# The parts of a definition that name a state, a variable or an event, or hold a part that does.
_NAMING = {State, View, Transition, Record, Action, Term, Public, Property}
_NAMING_OPS = ("var", "active", "moved")


class Renaming:
    """A state with no successor gets a path that the new definition does not use."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self._old, self._new = old, new
        self._variables = {
            before: after
            for before, after in new.edits.variables.items()
            if after and before not in new.variables and after not in old.variables
        }
        self._first_free_id = max(new.transitions, default=0) + 1
        self._paths = {ROOT: ROOT}
        self._claimed = {ROOT}
        self._restated: dict[int, Any] = {}
        successors = Successors(old, new)
        for state in list(old.states.values())[1:]:
            # The agents of a removed state go somewhere too, but that is not the same state.
            path = None if state.path in successors.displaced else successors.paths.get(state.path)
            is_same = path and path not in self._claimed and self._is_alike(state, new.states[path])
            self._paths[state.path] = path if path and is_same else self._spare_path(state)
            self._claimed.add(self._paths[state.path])

    def restated(self) -> Definition:
        """States and variables keep their own `name`, and no transition has a new one's id."""
        old = self._old
        sections = ("lets", "refuse", "ignore", "record", "public", "properties")
        return replace(
            old,
            states={self._paths[path]: self._part(state) for path, state in old.states.items()},
            variables={self._variable(name): it for name, it in old.variables.items()},
            events={self._event(name): event for name, event in old.events.items()},
            **{key: self._part(getattr(old, key)) for key in sections},
        )

    def _is_alike(self, state: State, other: State) -> bool:
        if state.is_history != other.is_history or (state.parent is None) != (other.parent is None):
            return False
        top = self._old.lineage(state.path)[-1].path
        return state.parent is None or self._paths[top] == self._new.lineage(other.path)[-1].path

    def _spare_path(self, state: State) -> str:
        path = f"{self._paths[state.parent or ROOT]}.{state.name}".lstrip(".")
        while path in self._new.states or path in self._claimed:
            path += "′"
        return path

    def _part(self, part: Any) -> Any:
        """Any value of the model, with the names in it and in everything that it holds restated."""
        if type(part) is tuple:
            return tuple(map(self._part, part))
        if type(part) in (dict, MappingProxyType):
            return {key: self._part(item) for key, item in part.items()}
        if type(part) not in _NAMING or (type(part) is Term and part.ops.isdisjoint(_NAMING_OPS)):
            return part
        # A shared term stays shared, which is how a diagram knows an overlay's `while`.
        if id(part) not in self._restated:
            names = (it.name for it in fields(part) if it.init)
            inner = {name: self._part(getattr(part, name)) for name in names}
            self._restated[id(part)] = type(part)(**inner | self._own_names(part))
        return self._restated[id(part)]

    def _own_names(self, part: object) -> dict[str, Any]:
        """The new values of those of its fields that hold names."""
        match part:
            case State(path=path, parent=parent, children=children, covers=covers):
                names = {"path": path, "parent": parent, "children": children, "covers": covers}
                return {key: self._states(it) for key, it in names.items()}
            case Transition(source=source, targets=targets, on=on):
                ends = {"source": self._states(source), "targets": self._states(targets)}
                return {"id": part.id + self._first_free_id, "on": self._events(on), **ends}
            case Record(on=on):
                return {"on": self._events(on)}
            case Property(on=on, except_on=except_on):
                return {"on": self._events(on), "except_on": self._events(except_on)}
            case Action(op=op, name=name) if op not in SIGNALS:
                return {"name": self._variable(name)}
            case Term(op="var", value=name):
                return {"value": self._variable(name)}
            case Term(op="active" | "moved", value=paths):
                return {"value": self._states(paths)}
        return {}

    def _states(self, paths: str | tuple[str | None, ...] | None) -> Any:
        """One path, several or none."""
        if isinstance(paths, tuple):
            return tuple(map(self._states, paths))
        return paths and self._paths[paths]

    def _variable(self, name: str) -> str:
        return self._variables.get(name, name)

    def _events(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(self._event, names))

    def _event(self, name: str) -> str:
        variable, _, ending = name.rpartition(".")
        return f"{self._variable(variable)}.expired" if variable and ending == "expired" else name
