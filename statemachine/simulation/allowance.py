"""A limit on the work that is done on copies of an agent."""

from statemachine.kernel.state import AgentState

_MOVES_IN_A_STEP = 5
# A step that fails may have gone round a cycle up to the kernel's limit.
_STEPS_IN_A_FAILURE = 25


class Allowance:
    """The kernel has no clock, so work on copies is bounded by counting its steps and moves."""

    def __init__(self, steps: int) -> None:
        self._left = steps

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def charge(self, after: AgentState) -> AgentState:
        self._left -= 1 + len(after.moves) // _MOVES_IN_A_STEP
        return after

    def charge_failure(self) -> None:
        self._left -= _STEPS_IN_A_FAILURE
