"""Which commands an agent may be given, and when. `step.py` has the rule that refuses one."""

from collections.abc import Iterator
from contextlib import suppress

from statemachine.definition.model import Record, Term, Transition, matches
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
    kernel = Kernel.of(state)
    rules = [rule for rule in kernel.definition.rules if matches(rule.on, event)]
    if not any(Op.NOW in term.ops for rule in rules for term in rule.terms):
        return
    for rule in rules:
        for comparison in _comparisons(rule.when):
            # It raises if its sides are not numbers that change, or cannot be read in this state.
            with suppress(Exception):
                gap, later = (_gap(comparison, rule, state, event, data, t) for t in (now, now + 1))
                equal_at = now + round(gap / (gap - later))
                yield from (equal_at - 1, equal_at, equal_at + 1)


def _comparisons(guard: Term | None) -> list[Term]:
    return [part for part in guard.walk() if part.op in COMPARISONS] if guard else []


def _gap(
    comparison: Term, rule: Transition | Record, old: AgentState, event: str, data: Data, now: int
) -> float:
    """Its left side less its right, as the rule would see them in a step at this time."""
    kernel, state = Kernel.of(old), old.successor(now)
    if isinstance(rule, Transition) and (record := kernel.recording[event]):
        record(state.values, data, state)
    left, right = (kernel.compiler.evaluator(side, rule.place) for side in comparison.args)
    return float(left(state.values, data, state) - right(state.values, data, state))
