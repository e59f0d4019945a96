"""What a runtime tells an agent about the attempts at its tasks. Every call is pure.

Each takes the `Invocation` that the worker saw, of which only `invoke`, `serial` and `attempt` are
read. It gives None if that attempt is stale: it has ended, or been cancelled or replaced. Fire the
agent's due timers first, so that an attempt whose time is up is stale too.
"""

from typing import NamedTuple

from statemachine import limits
from statemachine.definition.model import endings
from statemachine.errors import InputError
from statemachine.kernel.invocations import Invocation, Phase
from statemachine.kernel.state import NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel

__all__ = [
    "Invocation", "Progress", "abandoned", "claimed", "dropped", "failed", "invocations", "lost",
    "succeeded",
]  # fmt: skip


class Progress(NamedTuple):
    """The agent's new state. With an `event`, the task has ended, and that is the next step."""

    state: AgentState
    event: str | None = None
    data: Data = NO_DATA


def invocations(state: AgentState) -> tuple[Invocation, ...]:
    slots, values = Kernel.of(state).invocations.slots, state.values
    if not slots:
        return ()
    return tuple(Invocation(**values[slot]) for slot in slots.values() if values[slot])


def claimed(state: AgentState, seen: Invocation, holder: str, now: int) -> Progress | None:
    """A worker takes a ready attempt, which starts its timeout."""
    if not (invocation := _current(state, seen, "ready")):
        return None
    state = state.successor(now)
    Kernel.of(state).invocations.run(state, invocation, holder)
    return Progress(state)


def succeeded(state: AgentState, seen: Invocation, result: object, now: int) -> Progress | None:
    """A result of the wrong type is a failure. A task with no `returns` drops its result."""
    if not (invocation := _current(state, seen, "running")):
        return None
    kernel, (event, _) = Kernel.of(state), endings(invocation.invoke)
    returns = kernel.definition.task_invokes[invocation.invoke].task.returns
    try:
        data = kernel.intake.check_report(event, {"result": result} if returns else {})
    except InputError as error:
        fault = str(error).removeprefix("the field 'result': ")
        return failed(state, seen, f"{invocation.task} gave a bad result: {fault}", now)
    return Progress(state, event, data)


def failed(state: AgentState, seen: Invocation, error: str, now: int) -> Progress | None:
    """The next attempt backs off, or the task ends if this was its last."""
    if not (invocation := _current(state, seen, "running")):
        return None
    table = Kernel.of(state).invocations
    if table.is_last(invocation):
        return abandoned(state, seen, error, now)
    state = state.successor(now)
    table.back_off(state, invocation, _storable(error))
    return Progress(state)


def lost(state: AgentState, seen: Invocation, now: int) -> Progress | None:
    """The attempt's worker died. Another attempt is ready at once, and no failure is counted."""
    if not (invocation := _current(state, seen, "running")):
        return None
    # The task may be what kills its workers, so this cannot go on for ever.
    if (losses := invocation.attempt - invocation.failures) > limits.LOST_ATTEMPTS:
        return failed(state, seen, f"its worker stopped during {losses} attempts", now)
    state = state.successor(now)
    Kernel.of(state).invocations.replace_attempt(state, invocation)
    return Progress(state)


def abandoned(state: AgentState, seen: Invocation, error: str, now: int) -> Progress | None:
    """Ends the task with this error whatever attempts remain, as when its result's step failed."""
    if not _current(state, seen, "running"):
        return None
    return Progress(state, endings(seen.invoke)[1], {"error": _storable(error)})


def dropped(old: AgentState, invoke: str) -> AgentState:
    """Ends the invocation with no event, for when the step for its error fails too."""
    state, table = old.successor(old.now), Kernel.of(old).invocations
    if table.get(state, invoke):
        table.end(state, invoke)
    return state


def _current(state: AgentState, seen: Invocation, phase: Phase) -> Invocation | None:
    found = Kernel.of(state).invocations.get(state, seen.invoke)
    is_same = found and (found.serial, found.attempt) == (seen.serial, seen.attempt)
    return found if found and is_same and found.phase == phase else None


def _storable(error: str) -> str:
    """An exception's text can be of any length, and can hold half of a surrogate pair."""
    return error[: limits.ERROR_LENGTH].encode(errors="replace").decode()
