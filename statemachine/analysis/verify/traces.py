"""Events at real times: worked out from a path of the search, and played as an engine would."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from statemachine import limits
from statemachine.analysis.verify.claims import Observed, event_step, first_step, timer_step
from statemachine.analysis.verify.space import FAR, Choice, Space
from statemachine.definition.model import Definition
from statemachine.errors import StepError
from statemachine.kernel.advance import CatchUpError, advance_alone
from statemachine.kernel.state import NEVER, NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.simulation.samples import Stimulus
from statemachine.times import format_time, parse_time

START = parse_time("2026-01-01T09:00:00Z")
# The pauses between events to try, where the times cannot be solved for.
_GAPS = (1000, 0, 60_000, 3_600_000, 86_400_000)
_CALENDAR_CHANGES = 14


class Line(NamedTuple):
    """A line of an event file. With no stimulus it only moves the clock."""

    at: int
    stimulus: Stimulus | None = None


# Its first line starts the agent.
Trace = list[Line]


class Player(Kernel):
    """Plays traces through `kernel.advance`, and sees each step: those with no snapshot too."""

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self._seen: list[Observed] = []

    def step(self, old: AgentState, event: str, data: Data, now: int) -> AgentState:
        return self._see(event_step(self, old, event, data, now))

    def expire(self, old: AgentState) -> AgentState:
        is_due = self.timers.earliest(old) <= old.deadline
        return self._see(timer_step(self, old)) if is_due else super().expire(old)

    def advance(self, state: AgentState, line: Line) -> list[Observed]:
        """The steps that a line causes, up to the first that fails."""
        seen = cast(Player, Kernel.of(state))._seen = []
        event, _, data = line.stimulus or (None, None, NO_DATA)
        with suppress(StepError, CatchUpError):
            for step in advance_alone(state, line.at, event, data, 2 * limits.MICROSTEPS)[1]:
                if step.error:
                    # No single step fails when timers of no length restart each other for ever.
                    seen.append(seen[-1]._replace(error=step.error))
        failure = next((index for index, step in enumerate(seen) if step.error), len(seen))
        return seen[: failure + 1]

    def play(self, trace: Iterable[Line]) -> Iterator[tuple[Line, Observed]]:
        """Each step, with a line that causes it. It ends at the first that fails."""
        step = None
        for line in trace:
            if step is None:
                yield line, (step := first_step(self, line.at))
            for step in () if step.error else self.advance(step.after, line):  # noqa: B020
                is_own = isinstance(step.events, tuple)
                yield line if is_own else Line(int(step.before.deadline)), step
            if step.error:
                return

    def until(self, is_sought: Callable[[Observed], object], trace: Trace) -> Trace | None:
        """The lines that lead to the first step that is sought, if there is one."""
        played = []
        for line, step in self.play(trace):
            played.append(line)
            if is_sought(step):
                return played
        return None

    def end_of(self, trace: Trace) -> AgentState:
        return deque(self.play(trace), maxlen=1)[0][1].after

    def starts(self) -> list[int]:
        """Times at which to start an agent, so that it meets each calendar in each way."""
        times = [START]
        for calendar in self.definition.calendars.values():
            time: int | None = START
            for _ in range(_CALENDAR_CHANGES):
                if time := time and calendar.next_change(time):
                    times += time, time - 60_000
        return times

    def schedules(self, space: Space, path: Sequence[Choice]) -> Iterator[Trace]:
        """Real times for a path. They are solved for if they can be, and else only guessed."""
        if space.loses_lengths:
            yield from (self._guessed(path, at, gap) for gap in _GAPS for at in self.starts())
            return
        for gap in (1000, 0):
            if times := _earliest(len(path) + 1, list(_constraints(space, path, gap))):
                stimuli = (it if isinstance(it, Stimulus) else None for it in (None, *path))
                yield [Line(START + time, it) for time, it in zip(times, stimuli, strict=True)]

    def _guessed(self, path: Sequence[Choice], start: int, gap: int) -> Trace:
        trace, state = [Line(start)], first_step(self, start).after
        for choice in path:
            if isinstance(choice, Stimulus):
                trace.append(Line(trace[-1].at + gap, choice))
            elif choice and (due := self.timers.earliest(state)) != NEVER:
                trace.append(Line(int(due)))
            else:
                continue
            state = next((step.after for step in self.advance(state, trace[-1])[-1:]), state)
        return trace

    def _see(self, step: Observed) -> AgentState:
        self._seen.append(step)
        if step.error:
            raise step.error
        return step.after


def _constraints(space: Space, path: Sequence[Choice], gap: int) -> Iterator[tuple[int, int, int]]:
    """Each says that one step comes at least so long after another. Step 0 is the start."""
    state = next(filter(None, space.starts())).after
    # For each running timer, the step that started it and its length.
    running: list[tuple[int, int]] = []
    for step, choice in enumerate(path, 1):
        deadlines = space.timers(state).values()
        running = [running[due - FAR] if due >= FAR else (step - 1, due) for due in deadlines]
        is_event = isinstance(choice, Stimulus)
        yield step, step - 1, gap if is_event else 0
        for position, (started, length) in enumerate(running):
            if length == 0 or (not is_event and position in choice):
                yield step, started, length
                yield started, step, -length
            else:
                yield started, step, max(gap, 1) - length
        state = space.take(*space.settled(state), choice).after


def _earliest(count: int, constraints: list[tuple[int, int, int]]) -> list[int] | None:
    """Bellman and Ford's method. Times that never settle are in contradiction."""
    times = [0] * count
    for _ in range(count + 1):
        settled = True
        for later, earlier, least in constraints:
            if times[later] < times[earlier] + least:
                times[later], settled = times[earlier] + least, False
        if settled:
            return times
    return None


def event_file(trace: Trace) -> str:
    """It starts the agent, sends the events, and ends at the time of the last line."""
    needed = (
        line for index, line in enumerate(trace) if line.stimulus or index in (0, len(trace) - 1)
    )
    return "".join(f"{_written(line)}\n" for line in needed)


def _written(line: Line) -> str:
    fields: dict[str, object] = {"at": format_time(line.at), "agent": "agent"}
    if line.stimulus:
        fields["event"] = line.stimulus.event
        fields |= {"data": line.stimulus.written} if line.stimulus.written else {}
    return json.dumps(fields)
