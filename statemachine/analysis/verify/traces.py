"""Events at real times: worked out from a path of the search, and played on the real clock."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from statemachine import limits
from statemachine.analysis.verify.claims import Claim, Step, event_step, first_step, timer_step
from statemachine.analysis.verify.space import FAR, Choice, Space, has_stray
from statemachine.errors import StepError
from statemachine.kernel.state import NEVER
from statemachine.kernel.step import Kernel
from statemachine.simulation.samples import Stimulus
from statemachine.times import format_time, parse_time

START = parse_time("2026-01-01T09:00:00Z")


class Moment(NamedTuple):
    """A line of an event file. With no stimulus it only moves the clock."""

    at: int
    stimulus: Stimulus | None


def schedule(space: Space, path: Sequence[Choice]) -> list[Moment] | None:
    """The earliest times at which the path really happens, a second apart if they can be."""
    if any(map(has_stray, path)):
        return None
    if space.loses_lengths:
        return _played_out(space, path, 1000) or _played_out(space, path, 0)
    for gap in (1000, 0):
        if times := _earliest(len(path) + 1, list(_constraints(space, path, gap))):
            return [
                Moment(START + time, choice if isinstance(choice, Stimulus) else None)
                for time, choice in zip(times[1:], path, strict=True)
            ]
    return None


def _played_out(space: Space, path: Sequence[Choice], gap: int) -> list[Moment] | None:
    """With paused timers the times cannot be solved for, so this tries one timing for real."""
    kernel, moments = Kernel.of(searched := space.start().after), []
    step = first_step(kernel, START)
    for choice in path:
        due = _next_due(kernel, step)
        stimulus = choice if isinstance(choice, Stimulus) else None
        if stimulus and (at := step.after.now + gap) < due:
            step = event_step(kernel, step.after, stimulus.event, stimulus.data, at)
        elif not stimulus and due != NEVER:
            step, at = timer_step(kernel, step.after), int(due)
        else:
            return None
        moments.append(Moment(at, stimulus))
        searched = space.take(*space.settled(searched), choice).after
        if space.key(searched) != space.key(step.after):
            return None
    return moments


def _constraints(space: Space, path: Sequence[Choice], gap: int) -> Iterator[tuple[int, int, int]]:
    """Each says that one step comes at least so long after another. Step 0 is the start."""
    state = space.start().after
    # For each running timer, the step that started it and its length.
    running: list[tuple[int, int]] = []
    for step, choice in enumerate(path, 1):
        deadlines = space.timers(state).values()
        running = [running[due - FAR] if due >= FAR else (step - 1, due) for due in deadlines]
        is_event = isinstance(choice, Stimulus)
        yield step, step - 1, gap * is_event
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


def play(kernel: Kernel, moments: Iterable[Moment]) -> Iterator[tuple[Moment, Step]]:
    """Every step that an engine would make for these lines, up to the first that fails."""
    step = first_step(kernel, START)
    yield Moment(START, None), step
    for moment in moments:
        at_once = 0
        while not step.error and (due := _next_due(kernel, step)) <= moment.at:
            at_once = at_once + 1 if due == step.after.now else 0
            step = timer_step(kernel, step.after)
            if at_once > limits.MICROSTEPS:
                step = step._replace(
                    error=StepError("timers with no delay restart one another forever")
                )
            yield Moment(int(due), None), step
        if step.error:
            return
        if stimulus := moment.stimulus:
            step = event_step(kernel, step.after, stimulus.event, stimulus.data, moment.at)
            yield moment, step


def _next_due(kernel: Kernel, step: Step) -> float:
    step.after.deadline = kernel.timers.earliest(step.after)
    return step.after.deadline


def until_sought(kernel: Kernel, claim: Claim, moments: Iterable[Moment]) -> list[Moment] | None:
    """The lines that lead to the first step that `claim` seeks, if there is one."""
    played = []
    for moment, step in play(kernel, moments):
        played.append(moment)
        if claim.sought(step):
            return played[1:]
    return None


def event_file(moments: Sequence[Moment]) -> str:
    """It starts the agent, sends the events, and ends at the last moment."""
    lines = [Moment(START, None), *(moment for moment in moments[:-1] if moment.stimulus)]
    return "".join(f"{_line(moment)}\n" for moment in (*lines, *moments[-1:]))


def _line(moment: Moment) -> str:
    fields: dict[str, object] = {"at": format_time(moment.at), "agent": "agent"}
    if moment.stimulus:
        fields["event"] = moment.stimulus.event
        fields |= {"data": moment.stimulus.written} if moment.stimulus.written else {}
    return json.dumps(fields)
