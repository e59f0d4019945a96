"""Runs copies of an agent, with a limit on the work."""

from statemachine.errors import StepError
from statemachine.kernel.advance import CatchUpError, advance_alone
from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import NO_DATA, AgentState, Data

_MOVES_IN_A_STEP = 5
# A step that fails may have gone round a cycle up to the kernel's limit.
_STEPS_IN_A_FAILURE = 25


class Allowance:
    """The kernel has no clock, so work on copies is bounded by counting its steps and moves."""

    def __init__(self, steps: int, timers_at_once: int) -> None:
        self._left, self._timers_at_once = steps, timers_at_once

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def advance(
        self, state: AgentState, now: int, event: str | None = None, data: Data = NO_DATA
    ) -> tuple[AgentState, list[AgentStep]]:
        """Calls `advance_alone`. If that fails, or `is_spent`, it gives `state` and no steps."""
        if self.is_spent:
            return state, []
        try:
            state, steps = advance_alone(state, now, event, data, self._timers_at_once)
        except (StepError, CatchUpError):
            self._left -= _STEPS_IN_A_FAILURE
            return state, []
        for after in [step.state for step in steps] or [state]:
            self._left -= 1 + len(after.moves) // _MOVES_IN_A_STEP
        self._left -= sum(_STEPS_IN_A_FAILURE for step in steps if step.error)
        return state, steps
