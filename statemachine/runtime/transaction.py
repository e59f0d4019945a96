"""Changes that have been worked out and have yet to commit."""

from collections.abc import Iterable, Mapping, Sequence
from sys import maxsize
from typing import Protocol

from statemachine import limits
from statemachine.kernel.agents import Agents, AgentStep
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime.clocks import Alarm, rewound
from statemachine.runtime.deadlines import Deadlines, Entry
from statemachine.runtime.result import why_ignored
from statemachine.runtime.stores.base import EventKey, Writer

# An agent dated this far ahead of a real clock was stepped while that clock was wrong.
WRONGLY_AHEAD_MS = 2 * limits.AHEAD_MS


class _EventIds(Protocol):
    def find_event(self, key: EventKey) -> str | None: ...


class Draft:
    """Staged states and steps. `agents` has those states, and finds the rest in its source."""

    # How many timers the events that are being staged may still fire.
    budget: float = 0

    def __init__(self, agents: Agents, earlier: _EventIds) -> None:
        self.agents, self._earlier = agents, earlier
        self.steps: list[AgentStep] = []
        self._ids: dict[EventKey, AgentStep] = {}

    def stage(self, states: Mapping[str, AgentState], steps: Sequence[AgentStep] = ()) -> None:
        self.agents.update(states)
        self.steps += steps
        for step in steps:
            if step.id is not None and step.state.refusal is None:
                self._ids[step.agent, step.id] = step

    def find_event(self, key: EventKey) -> str | None:
        """As `Writer.find_event`, with the staged steps too."""
        if step := self._ids.get(key):
            return why_ignored(step) or ""
        return self._earlier.find_event(key)


class Transaction(Draft):
    """One commit in the making."""

    _unwritten = 0

    def __init__(self, writer: Writer, kernel: Kernel, alarm: Alarm) -> None:
        self.writer = writer
        self.now = now = (alarm.is_real and writer.time) or alarm.time()
        source = _InThePresent(writer, now) if alarm.is_real else writer
        super().__init__(Agents(kernel, None, source), writer)
        # The states that have been written.
        self.states: dict[str, AgentState] = {}
        # The agents of calls that will be tried again, which later calls must not overtake.
        self.postponed: set[str] = set()

    def draft(self) -> Draft:
        """For work that may yet fail. What is staged there counts only once it is staged here."""
        return Draft(Agents(self.agents.kernel, None, self.agents), self)

    def due(self, most: int) -> list[Entry]:
        """The first deadlines that have come, each with its agent."""
        self.flush()
        return self.writer.due(self.now, most)

    def flush(self) -> None:
        """Writes what has been staged, so that queries see it."""
        agents, steps = self.agents, self.steps[self._unwritten :]
        if agents.states or steps:
            self.writer.write(agents.states, steps)
            self.states |= agents.states
            self._unwritten = len(self.steps)
            self._ids.clear()
            agents.clear()


class LongTransaction(Transaction):
    """A replay's, during which `now` moves, no further than `until`.

    It keeps that span's deadlines at hand, so that a timer does not make it write and query.
    """

    until = 0
    # Nothing falls due before this. It may be early, until `has_due` is called.
    next_deadline: float = 0
    _deadlines: Deadlines | None = None

    def stage(self, states: Mapping[str, AgentState], steps: Sequence[AgentStep] = ()) -> None:
        if self._deadlines is not None:
            for agent, state in states.items():
                old = self.agents.states.get(agent)
                if state.deadline <= self.until and not (old and old.deadline == state.deadline):
                    self._deadlines.add(agent, state.deadline)
                    self.next_deadline = min(self.next_deadline, state.deadline)
        Draft.stage(self, states, steps)

    def has_due(self) -> bool:
        (deadlines := self._queued()).drop_stale()
        self.next_deadline = deadlines.first()
        return self.next_deadline <= self.now

    def due(self, most: int) -> list[Entry]:
        return self._queued().due(self.now, most)

    def flush(self) -> None:
        self._deadlines, self.next_deadline = None, 0
        super().flush()

    def _queued(self) -> Deadlines:
        if self._deadlines is None:
            self.flush()
            self._deadlines = Deadlines(self._is_current, self.writer.due(self.until, maxsize))
        return self._deadlines

    def _is_current(self, deadline: int, agent: str) -> bool:
        staged = self.agents.states.get(agent)
        return staged is None or staged.deadline == deadline


class _InThePresent:
    """A store's agents, with any that a wrong clock left in the future brought back."""

    __slots__ = ("_now", "_writer")

    def __init__(self, writer: Writer, now: int) -> None:
        self._writer, self._now = writer, now

    def get(self, agent: str) -> AgentState | None:
        state = self._writer.get(agent)
        if state is not None and state.now > self._now + WRONGLY_AHEAD_MS:
            return rewound(state, state.now - self._now)
        return state

    def due_in_family(self, root: str, by: int) -> Iterable[str]:
        return self._writer.due_in_family(root, by)
