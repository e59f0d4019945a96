"""What compiled code calls. A collection is copied to change it, since earlier states share it."""

import math
from collections.abc import Callable, Sized
from typing import Any, TypeVar

from statemachine import limits
from statemachine.definition.datatypes import Field
from statemachine.definition.values import brief_list, export_value
from statemachine.errors import InputError
from statemachine.kernel.members import LARGEST_DICT, LargeSet, Members
from statemachine.kernel.state import PAUSED, AgentState, Data, Pending

# The years 1 to 9999, in epoch milliseconds. No other time can be written as text.
_FIRST_TIME, _LAST_TIME = -62_135_596_800_000, 253_402_300_799_999

Collection = TypeVar("Collection", bound=Sized)


def bounded(number: float) -> float:
    if not -limits.LARGEST_NUMBER <= number <= limits.LARGEST_NUMBER:
        raise OverflowError(f"a number passed the limit of {limits.LARGEST_NUMBER:,}")
    return number


def bounded_time(time: int) -> int:
    if not _FIRST_TIME <= time <= _LAST_TIME:
        raise OverflowError("a time fell outside the years 1 to 9999")
    return time


def whole_power(base: int, exponent: int) -> float:
    if exponent < 0:
        raise ValueError("a whole number has no negative power; write the base as in 2.0")
    # Any exponent past 64 passes the limit too, and would take very long to compute.
    return bounded(base ** (min(exponent, 64) if abs(base) > 1 else exponent))


def power(base: float, exponent: float) -> float:
    try:
        result = math.pow(base, exponent)
    except OverflowError:
        result = math.inf
    except ValueError:
        raise ValueError(f"{base:g} cannot be raised to the power {exponent:g}") from None
    return bounded(result)


def spend(state: AgentState, collection: Collection, each: float) -> Collection:
    """Counts the work of going through a collection towards the step's limit."""
    if collection:
        state.work += int(len(collection) * each)
        if state.work > limits.LOOP_WORK:
            raise OverflowError(f"loops passed the limit of {limits.LOOP_WORK:,} operations")
    return collection


def named_members(members: Members) -> list[str]:
    return [member for member in members if isinstance(member, str)]


def sized(collection: Collection) -> Collection:
    if len(collection) > limits.COLLECTION_SIZE:
        raise OverflowError(f"a collection passed the limit of {limits.COLLECTION_SIZE:,} members")
    return collection


def joined(*parts: str) -> str:
    text = "".join(parts)
    if len(text) > limits.TEXT_LENGTH:
        return text[: limits.TEXT_LENGTH - 1] + "…"
    return text


def deadline(state: AgentState, lasting: int) -> int:
    if lasting > limits.LONGEST_DURATION_MS:
        raise OverflowError("a timer passed the limit of 100 years")
    due = state.now + lasting if lasting > 0 else state.now
    if due < state.deadline:
        state.deadline = due
    return due


def remaining(timer: int | str | None, now: int) -> int:
    if isinstance(timer, int):
        return max(0, timer - now)
    return int(timer.removeprefix(PAUSED)) if is_paused(timer) and timer else 0


def is_paused(timer: object) -> bool:
    return isinstance(timer, str) and timer.startswith(PAUSED)


def pause(state: AgentState, timer: int | str | None) -> str | None:
    return f"{PAUSED}{remaining(timer, state.now)}" if isinstance(timer, int) else timer


def resume(state: AgentState, timer: int | str | None) -> int | str | None:
    if not is_paused(timer):
        return timer
    due = state.now + remaining(timer, state.now)
    state.deadline = min(state.deadline, due)
    return due


def add(
    state: AgentState, members: Members, member: str | int, lasting: int | None, note: str | None
) -> Members:
    if note is None and member in members:
        note = members[member][1]
    entry = None if lasting is None else deadline(state, lasting), note
    if type(members) is LargeSet:
        return sized(members.put(member, entry))
    members = members.copy()
    members[member] = entry
    return members if len(members) <= LARGEST_DICT else LargeSet.of(sized(members))


def mark(state: AgentState, members: Members, lasting: int) -> Members:
    number = next((member for member in reversed(members) if isinstance(member, int)), 0) + 1
    return add(state, members, number, lasting, None)


def discard(collection: dict[Any, Any] | LargeSet, member: str) -> dict[Any, Any] | LargeSet:
    if member in collection:
        if type(collection) is LargeSet:
            return collection.without([member])
        collection = collection.copy()
        del collection[member]
    return collection


def notes(members: Members) -> str:
    for _, note in members.values():
        if note:
            return brief_list([note for _, note in members.values() if note])
    return ""


def note_of(members: Members, member: str) -> str:
    return (members[member][1] if member in members else None) or member


def present(value: Any, text: str) -> Any:
    """An exit action, say, can clear a variable between a guard's test and the action's use."""
    if value is None:
        raise ValueError(f"{text} has become None since it was tested")
    return value


def within_limits(field: Field, check: Callable[[object], object], value: Any) -> Any:
    """Data that a machine makes obeys its fields' `min` and `max`, as a host's data does."""
    try:
        check(export_value(field.type, value))
    except InputError as error:
        raise ValueError(f"the field '{field.name}': {error}") from None
    return value


def schedule(
    state: AgentState, key: str, lasting: int, event: str | None, data: Data | None
) -> None:
    state.pending = sized((*state.pending, Pending(deadline(state, lasting), key, event, data)))


def without_events(queue: list[Any], events: set[str]) -> list[Any]:
    return [entry for entry in queue if entry[0] not in events]


def cancel_all(state: AgentState, keys: set[str]) -> None:
    state.pending = tuple([pending for pending in state.pending if pending.key not in keys])


def raise_event(state: AgentState, event: str, data: Data) -> None:
    state.raised = sized((*state.raised, (event, data))) if state.raised else ((event, data),)


def emit(state: AgentState, output: str, data: Data) -> None:
    state.outputs = sized((*state.outputs, (output, data))) if state.outputs else ((output, data),)
