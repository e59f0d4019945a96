"""Every exception that this package raises on purpose."""

from collections.abc import Collection, Iterable
from contextvars import ContextVar
from datetime import datetime
from difflib import get_close_matches
from typing import NamedTuple


class Place(NamedTuple):
    """A position in a file. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problem(NamedTuple):
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class StateMachineError(Exception):
    """The base class of this package's exceptions."""


class DefinitionError(StateMachineError):
    """A machine has errors. `problems` has them in file order, with `place` and `message`."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(set(problems)))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class InputError(StateMachineError, ValueError):
    """An event, agent id, time or parameter is invalid. Nothing was changed."""


class StepError(StateMachineError):
    """A guard or an action failed, or a step exceeded a limit. The agent is unchanged."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {message}" if place else message)
        self.place = place


class RefusedError(StateMachineError):
    """A command is not legal now. The agent is unchanged.

    `reason` is a reason code and `note` says why in words. `allowed` names the commands that are
    legal. `retry_at` is the time at which timers alone would make this one legal, or None.
    """

    def __init__(
        self,
        message: str,
        reason: str = "",
        note: str = "",
        allowed: Iterable[str] = (),
        retry_at: datetime | None = None,
    ) -> None:
        super().__init__(message)
        self.reason, self.note, self.allowed, self.retry_at = reason, note, list(allowed), retry_at

    def to_dict(self) -> dict[str, object]:
        """Returns the four fields as JSON data."""
        time = self.retry_at and self.retry_at.isoformat(timespec="milliseconds")
        return {
            "reason": self.reason,
            "note": self.note,
            "allowed": self.allowed,
            "retry_at": time and time.replace("+00:00", "Z"),
        }


class UnknownAgentError(StateMachineError, LookupError):
    """No agent has this id."""


class StoreError(StateMachineError):
    """A store cannot be opened, read or written, or its agents do not fit the definition."""


class DamagedAgentError(StoreError):
    """One agent's stored state cannot be read. The store and the other agents are sound."""


class BusyError(StoreError):
    """Another worker holds the family of `agent`, so the work has to be tried again."""

    def __init__(self, message: str, agent: str = "") -> None:
        super().__init__(message)
        self.agent = agent


class ConflictError(StoreError):
    """A checkpoint no longer has the value that its writer last saw. Nothing was changed."""


class PrunedError(StoreError):
    """Steps after the requested cursor have been pruned. Resume from this error's `cursor`."""

    def __init__(self, message: str, cursor: int = 0) -> None:
        super().__init__(message)
        self.cursor = cursor


class DiagramError(StateMachineError):
    """A diagram could not be drawn or written."""


# What an engine raises for an event that is itself at fault, and not its store.
REFUSALS = (InputError, RefusedError, StepError)


def quoted(value: object, width: int = 60) -> str:
    """A bad value as it appears in a message: short, with control characters escaped."""
    try:
        text = repr(value)
    except (ValueError, RecursionError):
        text = f"a very large {type(value).__name__}"
    return text if len(text) <= width else text[: width - 1] + "…"


# An editor completes a word by loading the file, and collecting what could have stood in its place.
offers: ContextVar[list[tuple[str, Collection[str]]]] = ContextVar("offers")


def offer(word: str, known: Collection[str]) -> None:
    """`known` may map each choice to its `Field`, or to how it is written."""
    offers.get([]).append((word, known))


def suggestion(word: str, known: Collection[str]) -> str:
    """The tail of a message about an unknown word: its likely fix, or the few choices there are."""
    choices = list(known)
    offer(word, known)
    if close := get_close_matches(word[:100], choices, n=1):
        return f"; did you mean '{close[0]}'?"
    return f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 10 else ""
