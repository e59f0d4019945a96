"""Which commands an agent may be given, and when. `step.py` has the rule that refuses one."""

from collections.abc import Iterator

from statemachine.definition.model import Definition, Term, matches
from statemachine.definition.ops import COMPARISONS, Op
from statemachine.errors import StepError
from statemachine.kernel.codegen.availability import Command
from statemachine.kernel.state import NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel

__all__ = ["Command", "accepted_at", "allowed"]


def allowed(state: AgentState, now: int) -> tuple[Command, ...]:
    """Every command but those that would be refused whatever their data. Fire due timers first."""
    tests = Kernel.of(state).availability.tests(state.active)
    trial, found = state.successor(now), []
    for command, test in tests:
        try:
            is_possible = test is None or test(trial.values, NO_DATA, trial)
        except Exception:
            # A guard that fails is no refusal, and may not even be reached with the right data.
            is_possible = True
        if is_possible:
            found.append(command)
    return tuple(found)


def accepted_at(state: AgentState, event: str, data: Data, now: int, until: float) -> int | None:
    """The first time from `now`, and before `until`, at which the command would be accepted.

    No timer is fired. Time alone can still turn a guard that reads `now` or `remaining`, so the
    instants at which such comparisons turn are tried too, each by a real step.
    """
    kernel, now = Kernel.of(state), max(now, state.now)
    turns = {time for time in _turning_points(state, event, data, now) if time > now}
    for time in sorted({now, *turns}):
        try:
            if time < until and kernel.step(state, event, data, time).refusal is None:
                return time
        except StepError:
            continue
    return None


def _turning_points(state: AgentState, event: str, data: Data, now: int) -> Iterator[int]:
    """The instants around which each comparison's sides meet, if they change at a steady rate."""
    compiler = Kernel.of(state).compiler
    place = compiler.definition.places["commands", event]
    first, second = state.successor(now), state.successor(now + 1)
    for comparison in _timed_comparisons(compiler.definition, event):
        left, right = (compiler.evaluator(side, place) for side in comparison.args)
        try:
            gap, later = (
                left(it.values, data, it) - right(it.values, data, it) for it in (first, second)
            )
            equal_at = now + round(gap / (gap - later))
        except (ArithmeticError, LookupError, NameError, TypeError, ValueError):
            # Its sides are not numbers that change, or the test before it does not let it be read.
            continue
        yield from (equal_at - 1, equal_at, equal_at + 1)


def _timed_comparisons(definition: Definition, event: str) -> set[Term]:
    rules = [rule for rule in definition.rules if matches(rule.on, event)]
    terms = [rule.when for rule in rules if rule.when]
    return {
        part
        for term in terms
        for part in term.walk()
        if part.op in COMPARISONS and Op.NOW in part.ops and Op.CALL not in part.ops
    }
