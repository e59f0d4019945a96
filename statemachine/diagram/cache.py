"""Keeps what is slow to work out for a definition, and shares it with an equal one.

A value must not refer to its definition, or neither would ever be freed.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache
from threading import RLock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from statemachine.definition.model import Definition

_Value = TypeVar("_Value")
_MOST_RECENT = 64

_values: WeakKeyDictionary[Definition, dict[Hashable, Any]] = WeakKeyDictionary()
_working = RLock()


def cached(definition: Definition, name: Hashable, make: Callable[[], _Value]) -> _Value:
    if name not in _values.get(definition, ()):
        with _working:
            values = _values.setdefault(definition, _recent(_identity(definition)))
            # `_identity` uses the functions' `id`s, which Python would reuse if they were freed.
            values["bindings"] = [*definition.bindings.values()]
            if name not in values:
                values[name] = make()
    value: _Value = _values[definition][name]
    return value


@lru_cache(maxsize=_MOST_RECENT)
def _recent(identity: Hashable) -> dict[Hashable, Any]:
    return {}


def _identity(definition: Definition) -> Hashable:
    """`version` is not enough: `diff` renames states and renumbers transitions but keeps it."""
    return (
        tuple(machine.version for _, machine in definition.family()),
        tuple((name, id(function)) for name, function in definition.bindings.items()),
        tuple(definition.states),
        tuple(definition.transitions),
    )
