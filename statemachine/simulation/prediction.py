"""One agent's forecast: what it comes to show if nothing happens, and on each event."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from weakref import WeakKeyDictionary

from statemachine.definition.model import Definition, endings
from statemachine.kernel.advance import advance_alone
from statemachine.kernel.state import NEVER, AgentState, Data
from statemachine.kernel.step import ChildKernel, Kernel
from statemachine.simulation.agent_samples import AgentSampler
from statemachine.simulation.allowance import Allowance
from statemachine.simulation.samples import Stimulus
from statemachine.simulation.wording import either, spoken, with_data
from statemachine.times import format_time

MOST_TIMER_STEPS = 500
MOST_EVENT_STEPS = 5_000
MOST_CHANGES = 20
# Calendars never run out. If they alone have changed nothing in two weeks, they never will.
_CALENDARS_ALONE = 14 * 86_400_000

_samplers: WeakKeyDictionary[Kernel, AgentSampler] = WeakKeyDictionary()


@dataclass(frozen=True)
class TimedChange:
    """`at` is in epoch milliseconds."""

    at: int
    state: str
    reason: str


@dataclass(frozen=True)
class EventChange:
    """`data` is an example with which the event has this effect, as a host would send it."""

    event: str
    state: str
    reason: str
    data: Data
    # The event and that example in words.
    text: str


@dataclass(frozen=True)
class Forecast:
    """The changes of state or reason that lie ahead. `str()` gives them in plain sentences."""

    now: int
    state: str
    if_nothing_happens: tuple[TimedChange, ...]
    on_event: tuple[EventChange, ...]
    cut_short: bool
    # True if it has a parent or children, or sends to others. None of those is run.
    leaves_out_others: bool = False

    def to_dict(self) -> Data:
        timed = [vars(item) | {"at": format_time(item.at)} for item in self.if_nothing_happens]
        caused = [
            {"event": item.event, "state": item.state, "reason": item.reason}
            for item in self.on_event
        ]
        cut = {"cut_short": True} if self.cut_short else {}
        alone = {"leaves_out_others": True} if self.leaves_out_others else {}
        return {"if_nothing_happens": timed, "on_event": caused, **cut, **alone}

    def __str__(self) -> str:
        ending = ["The forecast stops here, at its limit."] if self.cut_short else []
        if self.leaves_out_others:
            ending.append("This leaves out what other agents do, on their timers too.")
        return "\n".join([*self._timed_sentences(), *self._event_sentences(), *ending])

    def _timed_sentences(self) -> Iterator[str]:
        if not self.cut_short and not self.if_nothing_happens:
            yield f"Stays {self.state} if nothing happens."
        earlier = self.state
        for index, change in enumerate(self.if_nothing_happens):
            wait = change.at - self.now
            # On a real clock, part of a second would only be noise.
            wait = wait if wait < 1000 else round(wait, -3)
            opening = _opening(earlier, change)
            reason = f" ({change.reason})" if change.state != earlier else ""
            if index:
                yield f"Then {opening[0].lower()}{opening[1:]} {spoken(wait)} from now{reason}."
            else:
                yield f"{opening} in {spoken(wait)} if nothing happens{reason}."
            earlier = change.state

    def _event_sentences(self) -> Iterator[str]:
        """Events with the same outcome share a sentence, as do many outcomes of one event."""
        causes: dict[tuple[str, str], list[str]] = {}
        for event, group in groupby(self.on_event, lambda change: change.event):
            changes = list(group)
            if len(changes) > 2 and len({change.reason for change in changes}) == 1:
                states = either(change.state for change in changes if change.state != self.state)
                outcome = f"Becomes {states}", f" ({changes[0].reason})"
                causes.setdefault(outcome, []).append(f"{event}, depending on its data")
                continue
            for change in changes:
                reason = f" ({change.reason})" if change.state != self.state else ""
                outcome = _opening(self.state, change), reason
                causes.setdefault(outcome, []).append(change.text)
        for (opening, reason), events in causes.items():
            yield f"{opening} on {either(events)}{reason}."


def _opening(earlier: str, change: TimedChange | EventChange) -> str:
    if change.state == earlier:
        return f"Its reason becomes {change.reason}"
    return f"Becomes {change.state}"


def forecast(state: AgentState, now: int) -> Forecast:
    """It runs the kernel on copies, so the agent stays as it is and nobody hears any output."""
    now, kernel = max(now, state.now), Kernel.of(state)
    for_timers, for_events = _allowances()
    state, _ = advance_alone(state, now, budget=MOST_TIMER_STEPS)
    timed, last = [], state
    for after in _timer_steps(state, for_timers):
        if _showing(after) != _showing(last):
            timed.append(TimedChange(after.now, *_showing(after)))
        last = after
    caused: dict[tuple[str, str, str], EventChange] = {}
    for stimulus, steps in _event_steps(state, for_events, now):
        key = stimulus.event, *_showing(steps[-1])
        if key[1:] != _showing(state) and key not in caused:
            text = _task_end(kernel.definition, stimulus) or with_data(kernel.definition, stimulus)
            caused[key] = EventChange(*key, deepcopy(stimulus.written), text)
    has_others = kernel.sends_mail or isinstance(kernel, ChildKernel)
    has_others &= not state.configuration.finished
    is_cut = for_timers.is_spent or len(timed) > MOST_CHANGES or for_events.is_spent
    changes = tuple(timed[:MOST_CHANGES])
    return Forecast(now, state.view.shows, changes, tuple(caused.values()), is_cut, has_others)


def causes_of_moves(state: AgentState, now: int) -> dict[int, dict[str, None]]:
    """By a transition's id, the events that would take it now, and the timers that are to."""
    causes: dict[int, dict[str, None]] = {}
    for_timers, for_events = _allowances()
    for stimulus, steps in _event_steps(state, for_events, now):
        for move in (move for step in steps for move in step.moves):
            causes.setdefault(move.transition, {})[stimulus.event] = None
    for after in _timer_steps(state, for_timers):
        for move in after.moves:
            causes.setdefault(move.transition, {})[after.last_snapshot.event or ""] = None
    return causes


def _allowances() -> list[Allowance]:
    return [Allowance(steps, MOST_TIMER_STEPS) for steps in (MOST_TIMER_STEPS, MOST_EVENT_STEPS)]


def _showing(state: AgentState) -> tuple[str, str]:
    return state.view.shows, state.view.reason


def _task_end(definition: Definition, stimulus: Stimulus) -> str | None:
    for invoke in definition.task_invokes.values():
        for event, end in zip(endings(invoke.id), ("success", "failure"), strict=True):
            if event == stimulus.event:
                return f"the {end} of the task {invoke.task.name}"
    return None


def _timer_steps(state: AgentState, allowance: Allowance) -> Iterator[AgentState]:
    """The agent at each snapshot that its timers lead to, for as long as any can change it."""
    kernel, last_change = Kernel.of(state), state.now
    calendars = kernel.calendars.by_event
    while state.deadline != NEVER and not allowance.is_spent:
        if state.now - last_change > _CALENDARS_ALONE:
            return
        earlier = state
        state, steps = allowance.advance(state, int(state.deadline))
        yield from (step.state for step in steps)
        if (
            not calendars
            or state.seq != earlier.seq
            or any(it.name not in calendars for it in kernel.timers.each(state))
        ):
            last_change = state.now


def _event_steps(
    state: AgentState, allowance: Allowance, now: int
) -> Iterator[tuple[Stimulus, list[AgentState]]]:
    """Each event worth trying, with its step and those of the timers that are due at once."""
    if (kernel := Kernel.of(state)) not in _samplers:
        _samplers[kernel] = AgentSampler(kernel)
    for stimulus in _samplers[kernel].on(state):
        if allowance.is_spent:
            return
        _, steps = allowance.advance(state, now, stimulus.event, stimulus.data)
        if steps and not any(step.error for step in steps):
            yield stimulus, [step.state for step in steps]
