"""Runs a task on the delegation machine with no engine, so that no Python repeats its rules."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.registry import load
from statemachine.definition.model import Definition
from statemachine.kernel.advance import advance_alone
from statemachine.kernel.step import Kernel
from statemachine.records import Snapshot


@cache
def shipped_machine() -> Definition:
    return load("delegation")


class Ruling(NamedTuple):
    """An envelope, with who the machine says must decide what. Both are empty if nobody must."""

    envelope: RoleOutput
    decider: str = ""
    question: str = ""


class SimulatedTask:
    """One task that nothing stores or logs. Its time stands still, so only events move it."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._state = kernel, kernel.start(0)

    def restart(self) -> None:
        self._state = self._kernel.start(0)

    def send(self, event: str, data: Mapping[str, Any]) -> None:
        """Raises as `Engine.send` does."""
        checked = self._kernel.intake.check(event, data)
        self._state, _ = advance_alone(self._state, 0, event, checked)

    def is_in(self, state: str) -> bool:
        return any(state in leaf.split(".") for leaf in self._state.configuration.leaves)

    def text(self, variable: str) -> str:
        values = dict(zip(self._kernel.definition.variables, self._state.values, strict=True))
        return str(values.get(variable) or "")

    @property
    def decider(self) -> str:
        """Empty unless the task is escalated."""
        return str(Snapshot("", self._state).meta.get("escalated_to") or "")

    def ruling(self, envelope: RoleOutput) -> Ruling:
        """The ruling on `envelope`, which must be the last one sent."""
        if not self.decider:
            return Ruling(envelope)
        # The machine keeps only the beginning of a long question.
        asked = self.text("question")
        is_its_own = envelope.question.startswith(asked)
        return Ruling(envelope, self.decider, envelope.question if is_its_own else asked)


def first_ruling(kernel: Kernel, envelope: RoleOutput) -> Ruling:
    """The ruling on an envelope with no history, taken as the first result of its task."""
    task = SimulatedTask(kernel)
    task.send("task.found", {"title": envelope.role})
    task.send("output.received", {"role_output": envelope.to_dict()})
    return task.ruling(envelope)
