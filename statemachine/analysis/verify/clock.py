"""What a search does about `now` and calendars: it lets each turn out either way, at any moment."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from statemachine.definition.calendars import Calendar
from statemachine.definition.datatypes import BOOL, TIME
from statemachine.definition.model import Action, Definition, Function, Term
from statemachine.definition.ops import COMPARISONS, Op
from statemachine.kernel.calendar_timers import CalendarTimers
from statemachine.kernel.state import AgentState, Pending, timer_key
from statemachine.simulation.influence import Reading

_ORACLE = "clock.test"
_MOST_OUTCOMES = 32
Result = TypeVar("Result")


class FreeCalendars(CalendarTimers):
    """Each calendar starts as `opened` says, and its next change is a timer like any other."""

    opened: Container[str] = ()

    def start(self, state: AgentState, known: Container[str] = ()) -> None:
        for calendar, slot in self._slots.items():
            state.values[slot] = calendar.name in self.opened
            self._schedule(state, calendar)

    def _schedule(self, state: AgentState, calendar: Calendar) -> None:
        key, is_open = timer_key(calendar.variable), state.values[self._slots[calendar]]
        state.cancel_timer(key)
        state.set_timer(Pending(state.now + 1, key, calendar.event(not is_open), {}))


class ClockOracle:
    """In `definition`, each comparison that depends on `now` is a call that this object answers.

    Any other use of the time, such as for a timer's length, is left as a reading of `now`.
    """

    def __init__(self, original: Definition) -> None:
        # The variables that hold a time, or something worked out from one.
        self.timed: set[str] = set()
        writes = [action for action in original.actions if action.op == "assign"]
        while more := {it.name for it in writes if self._is_timed(it.args[0])} - self.timed:
            self.timed |= more
        self._answers: list[bool] = []
        self._asked = 0
        parts = ("states", "refuse", "ignore", "record", "public")
        self.definition = replace(
            original,
            **{name: self._rewritten(getattr(original, name)) for name in parts},
            functions={**original.functions, _ORACLE: Function((), BOOL)},
            bindings={**original.bindings, _ORACLE: self._answer},
        )

    def affects(self, readings: Iterable[Reading]) -> bool:
        """Whether these read a time for themselves, which the oracle does not answer for."""
        return any("now" in term.ops or self.timed & term.reads for term, _ in readings)

    def outcomes(self, run: Callable[[], Result]) -> Iterator[Result | None]:
        """The result for each sequence of answers, and then None if there are too many."""
        untried: list[list[bool]] = [[]]
        for _ in range(_MOST_OUTCOMES):
            self._answers, self._asked = untried.pop(), 0
            given, result = len(self._answers), run()
            asked = self._answers[: given + _MOST_OUTCOMES]
            untried += ([*asked[:index], True] for index in range(given, len(asked)))
            yield result
            if not untried:
                return
        yield None

    def _answer(self) -> bool:
        self._asked += 1
        if self._asked > len(self._answers):
            self._answers.append(False)
        return self._answers[self._asked - 1]

    def _is_timed(self, term: Term) -> bool:
        if term.op in COMPARISONS:
            return False
        is_read = term.op == "now" or (term.op == "var" and term.value in self.timed)
        return is_read or any(map(self._is_timed, term.args))

    def _rewritten(self, part: Any) -> Any:
        match part:
            case Term() if "now" not in part.ops and self.timed.isdisjoint(part.reads):
                return part
            case Term(op="is" | "is not", args=[Term(op="var"), *_]):
                return part
            case Term(op=op, args=args) if op in COMPARISONS and any(map(self._is_timed, args)):
                return Term(Op.CALL, BOOL, part.text, value=_ORACLE)
            case Term(op="var"):
                # The added part marks it as a reading of the clock. The compiler ignores it.
                return replace(part, args=(Term(Op.NOW, TIME, "now"),))
            case Action(op="assign", args=[value]) if self._is_timed(value):
                is_known = value.type.kind in ("time", "duration") and not value.type.optional
                return (
                    replace(part, args=(Term(Op.CONST, value.type, "", value=0),))
                    if is_known
                    else part
                )
            case tuple() if type(part) is tuple:
                return tuple(map(self._rewritten, part))
            case Mapping():
                return {key: self._rewritten(item) for key, item in part.items()}
            case _ if is_dataclass(part) and not isinstance(part, type):
                names = (
                    it.name for it in fields(part) if it.init and it.name not in ("type", "place")
                )
                return replace(
                    part, **{name: self._rewritten(getattr(part, name)) for name in names}
                )
        return part
