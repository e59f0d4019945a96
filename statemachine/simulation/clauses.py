"""The parts of a guard that decide its answer, with the values that they read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from statemachine.definition.datatypes import Type
from statemachine.definition.model import Term
from statemachine.definition.values import format_value
from statemachine.errors import Place
from statemachine.kernel.codegen.operations import is_paused, remaining
from statemachine.kernel.state import AgentState, Compiled, Data
from statemachine.times import format_duration

_LONGEST_VALUE = 80
# The terms whose values an explanation quotes.
_READINGS = ("var", "param", "field", "active", "now", "index", "get", "remaining", "sum")


@dataclass(frozen=True)
class Clause:
    """A part of a guard, with the values that it read."""

    text: str
    values: dict[str, str]

    def __str__(self) -> str:
        return self.worded(" ({})")

    def worded(self, frame: str) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.values.items())
        return f"`{self.text}`" + (frame.format(values) if values else "")


@dataclass(frozen=True)
class Situation:
    """An agent and an event's data, in which the terms at one place can be worked out."""

    compiled: Callable[[Term, Place], Compiled]
    place: Place
    data: Data
    state: AgentState

    def value(self, term: Term) -> object:
        # On a copy, so that a second look at a loop does not count towards the step's limit.
        copy = self.state.successor(self.state.now)
        return self.compiled(term, self.place)(self.state.values, self.data, copy)

    def clause(self, term: Term) -> Clause:
        return Clause(term.text, self._readings(term))

    def deciding(self, test: Term, holds: bool) -> Clause:
        """The first false part of an `and`, or the first true part of an `or`; else the whole."""
        while test.op == ("or" if holds else "and"):
            test = next(arg for arg in test.args if bool(self.value(arg)) == holds)
        return self.clause(test)

    def grounds(self, test: Term) -> tuple[Clause, ...]:
        """The clause that makes the test hold, or none if it does not."""
        return (self.deciding(test, True),) if self.value(test) else ()

    def _readings(self, term: Term) -> dict[str, str]:
        """The values that a term reads. Of a map, only the entry is quoted, if that exists."""
        if term.op in _READINGS:
            with suppress(Exception):
                return {term.text: worded(term.type, self.value(term), self.state.now)}
        return {name: value for arg in term.args for name, value in self._readings(arg).items()}


def worded(type_: Type, value: object, now: int) -> str:
    if type_.kind == "timer":
        if is_paused(value):
            return f"paused with {format_duration(remaining(str(value), now))} left"
        return (
            f"{format_duration(value - now)} left"
            if isinstance(value, int)
            else str(value or "stopped")
        )
    if isinstance(value, dict) and type_.kind in ("map", "record"):
        types = {field.name: field.type for field in type_.fields}
        entries = (
            f"{key}: {worded(type_.item or types[key], it, now)}" for key, it in value.items()
        )
        return f"{{{', '.join(entries)[:_LONGEST_VALUE]}}}"
    if type_.kind in ("set", "list"):
        return f"[{format_value(type_, value)[:_LONGEST_VALUE]}]"
    if type_.is_text or value is None:
        return repr(value)[:_LONGEST_VALUE]
    return format_value(type_, value)[:_LONGEST_VALUE]
