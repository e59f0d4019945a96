"""An agent's deadlines: timer variables, set members, `after` transitions and sent events."""

from functools import cache
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.definition.ops import ActionOp
from statemachine.kernel.codegen.microstep_code import after_timers
from statemachine.kernel.members import LargeSet, without_due
from statemachine.kernel.state import DONE, NEVER, AgentState, Data, Move, Pending


class Timer(NamedTuple):
    """Something that falls due at `deadline`. `transition` is the id of an `after`."""

    deadline: int
    name: str
    transition: int | None = None


class Timers:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._expiring = [
            (slot, variable.name, variable.type.kind == "set")
            for slot, variable in enumerate(definition.variables.values())
            if variable.type.kind in ("set", "timer")
        ]
        self._timer_slots = [slot for slot, _, is_set in self._expiring if not is_set]
        self.set_slots = [slot for slot, _, is_set in self._expiring if is_set]
        marked = {action.name for action in definition.actions if action.op == ActionOp.MARK}
        self.marked_sets = [slot for slot, name, _ in self._expiring if name in marked]
        self._awaited = cache(self._awaited_by)
        self.transitions = {
            key: transition
            for state in definition.states.values()
            for key, transition in after_timers(state).items()
        }

    def each(self, state: AgentState) -> list[Timer]:
        """Every running timer. A set is listed once, by its first member to expire."""
        return list(map(Timer._make, self.rows(state)))

    def rows(self, state: AgentState) -> list[tuple[int, str, int | None]]:
        """The same as plain tuples, since a store wants them with every snapshot."""
        rows: list[tuple[int, str, int | None]] = []
        if state.configuration.finished:
            return rows
        values = state.values
        for slot, name, is_set in self._expiring:
            if (due := values[slot]) is None or (is_set and not due):
                continue
            if type(due) is LargeSet:
                due = due.earliest
            elif is_set:
                members, due = due, None
                for end, _ in members.values():
                    if end is not None and (due is None or end < due):
                        due = end
            if type(due) is int:
                rows.append((due, name, None))
        for pending in state.pending:
            after = None if pending.event else self.transitions[pending.key].id
            rows.append((pending.deadline, self.event_of(pending), after))
        return rows

    def earliest(self, state: AgentState) -> float:
        earliest, values = NEVER, state.values
        if state.configuration.finished:
            return earliest
        for slot in self._timer_slots:
            if (due := values[slot]) is not None and type(due) is int and due < earliest:
                earliest = due
        for slot in self.set_slots:
            if members := values[slot]:
                if type(members) is LargeSet:
                    earliest = min(earliest, members.earliest)
                    continue
                for due, _ in members.values():
                    if due is not None and due < earliest:
                        earliest = due
        for pending in state.pending:
            if pending.deadline < earliest:
                earliest = pending.deadline
        return earliest

    def event_of(self, pending: Pending) -> str:
        """What a snapshot gives as its event."""
        if pending.event:
            return pending.event
        return f"after.{self._definition.label(self.transitions[pending.key].source)}"

    def expire_variables(self, state: AgentState) -> list[tuple[str, Data]]:
        """Ends every timer variable and set member that is due, and gives their events."""
        events: list[tuple[str, Data]] = []
        values, now = state.values, state.now
        for slot, name, is_set in self._expiring:
            if (value := values[slot]) is None:
                continue
            if is_set and value:
                values[slot], due = without_due(value, now)
                if due:
                    members = [member for member in due if isinstance(member, str)]
                    events.append((f"{name}.expired", {"members": members}))
            elif type(value) is int and value <= now:
                values[slot] = DONE
                events.append((f"{name}.expired", {}))
        return events

    def decisive(self, events: list[str], moves: tuple[Move, ...]) -> str:
        """Names a step with several expiries: the first that a move heard or read, if any."""
        if len(events) == 1:
            return events[0]
        for move in moves:
            awaited = self._awaited(move.transition)
            if found := [event for event in events if event in awaited]:
                return found[0]
        return events[0]

    def _awaited_by(self, id_: int) -> set[str]:
        transition = self._definition.transitions[id_]
        read = transition.when.reads if transition.when else frozenset()
        calendars = [it for it in self._definition.calendars.values() if it.variable in read]
        changes = (calendar.event(opens) for calendar in calendars for opens in (True, False))
        return {*transition.on, *(f"{name}.expired" for name in read), *changes}

    def take_pending(self, state: AgentState) -> Pending:
        """Removes the first `after` or sent event to fall due. A tie goes to the one set first."""
        first = min(state.pending, key=lambda pending: pending.deadline)
        state.pending = tuple(pending for pending in state.pending if pending is not first)
        return first
