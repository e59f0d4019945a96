"""Keeps an agent's calendars current. Each is a variable, and a timer for its next change."""

from collections.abc import Container

from statemachine.definition.calendars import Calendar
from statemachine.definition.model import Definition
from statemachine.kernel.state import AgentState, Data, Pending, timer_key


class CalendarTimers:
    """Its methods change the state that they are given, which must be a fresh copy."""

    def __init__(self, definition: Definition) -> None:
        slots = {name: slot for slot, name in enumerate(definition.variables)}
        self._slots = {it: slots[it.variable] for it in definition.calendars.values()}
        self.by_timer = {timer_key(it.variable): it for it in self._slots if it.is_scheduled}
        # Each event's calendar, and whether the event opens it.
        self.by_event = {
            it.event(opens): (it, opens) for it in self._slots for opens in (True, False)
        }

    def start(self, state: AgentState, known: Container[str] = ()) -> None:
        """An agent finds each calendar that is new to it as it is, and hears no event for that."""
        for calendar in self.by_timer.values():
            if calendar.name not in known:
                state.values[self._slots[calendar]] = calendar.is_open(state.now)
            self._schedule(state, calendar)

    def change(self, state: AgentState, event: str) -> bool:
        """Opens or closes the event's calendar. Gives False if it is already so."""
        calendar, opens = self.by_event[event]
        was_open = state.values[self._slots[calendar]]
        state.values[self._slots[calendar]] = opens
        return opens is not was_open

    def fire_due(self, state: AgentState) -> list[tuple[str, Data]]:
        """Changes every calendar whose timer is due, and gives their events."""
        events: list[tuple[str, Data]] = []
        for deadline, key, event, _ in state.pending:
            if event and deadline <= state.now and key in self.by_timer:
                self.change(state, event)
                self._schedule(state, self.by_timer[key])
                events.append((event, {}))
        return events

    def _schedule(self, state: AgentState, calendar: Calendar) -> None:
        """If the agent is out of date, as after an edit of the hours, the change is due at once."""
        was_open, key = state.values[self._slots[calendar]], timer_key(calendar.variable)
        is_current = was_open == calendar.is_open(state.now)
        due = calendar.next_change(state.now) if is_current else state.now
        state.cancel_timer(key)
        if due is not None:
            state.set_timer(Pending(due, key, calendar.event(not was_open), {}))
