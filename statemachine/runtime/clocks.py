"""Where an engine gets the time, and what wakes it when a timer is due."""

import time
import weakref
from collections.abc import Callable
from datetime import datetime
from threading import Event, Lock, Thread, current_thread

from msgspec.structs import replace

from statemachine import limits
from statemachine.errors import InputError
from statemachine.kernel.state import NEVER, AgentState
from statemachine.times import DurationLike, TimeLike, parse_duration, parse_time, to_datetime

# Fires what is due, and gives the time at which to be called again.
Wake = Callable[[], float]

# Waits are short, since one ignores time that the computer slept and changes to its clock.
_LONGEST_WAIT = 1.0
# Lets the host subscribe before timers that fell due while it was down are fired.
_FIRST_WAIT = 0.25
# While the system clock is a little behind, time passes at this rate, so that the two meet again.
_SLOWED = 0.95


class _SteadyClock:
    """The system clock, except that it runs on when that is set back by less than a minute."""

    def __init__(self) -> None:
        # The monotonic clock and the exact answer, as last read.
        self._last = (time.monotonic(), 0.0)
        # The system clock's millisecond at that reading, in nanoseconds, and the answer for it.
        self._known = (0, 0, 0)
        # The sum of the larger steps back, which it has followed.
        self.set_back = 0

    def time(self) -> int:
        start, end, answer = self._known
        if start <= (nanoseconds := time.time_ns()) < end:
            return answer
        wall, (last_tick, now), tick = nanoseconds // 1_000_000, self._last, time.monotonic()
        now = max(wall, now + (tick - last_tick) * 1000 * _SLOWED)
        if now - wall > limits.AHEAD_MS:
            self.set_back, now = self.set_back + int(now - wall), wall
        self._last, self._known = (tick, now), (wall * 1_000_000, (wall + 1) * 1_000_000, int(now))
        return int(now)


# Sources stamp events, so they must read the engines' clock. It lasts while any engine does.
_shared = weakref.WeakValueDictionary[None, _SteadyClock]()


def real_time() -> int:
    return (_shared.get(None) or _SteadyClock()).time()


class ManualClock:
    """A clock for tests and replays. It moves only when you advance it."""

    def __init__(self, start: TimeLike = 0) -> None:
        self._time = parse_time(start)
        self._wakes: list[weakref.WeakMethod[Wake]] = []

    @property
    def now(self) -> datetime:
        """The clock's current time, in UTC."""
        return to_datetime(self._time)

    def advance(self, by: DurationLike) -> None:
        """Moves forward by a duration, such as `"5m"`, and fires the timers that become due."""
        self._move(self._time + parse_duration(by))

    def advance_to(self, time: TimeLike) -> None:
        """Moves forward to a time, and fires due timers. Raises InputError for an earlier time."""
        moment = parse_time(time)
        if moment < self._time:
            raise InputError(f"a clock cannot go back from {self.now} to {to_datetime(moment)}")
        self._move(moment)

    def _move(self, time: int) -> None:
        self._time = time
        for reference in self._wakes:
            if wake := reference():
                wake()


class ManualAlarm:
    """A `ManualClock` wakes its engines at every move, so this has no deadline to set."""

    is_real = is_stopped = False
    set_back = 0

    def __init__(self, clock: ManualClock) -> None:
        self._clock = clock

    def time(self) -> int:
        return self._clock._time

    def call(self, wake: Wake) -> None:
        self._wake = weakref.WeakMethod(wake)
        self._clock._wakes = [*(other for other in self._clock._wakes if other()), self._wake]

    def set(self, deadline: float) -> None:
        pass

    def set_soon(self) -> None:
        pass

    def after_fork(self) -> None:
        pass

    def stop(self) -> None:
        self._clock._wakes = [other for other in self._clock._wakes if other is not self._wake]


class EngineThread(Thread):
    """A thread that must keep time, as for timers. `Delivery` runs no subscriber on one."""


class RealAlarm:
    """One thread for all of an engine's timers. It starts with the first of them."""

    is_real = True

    def __init__(self) -> None:
        self._clock = _shared.setdefault(None, _SteadyClock())
        self.time: Callable[[], int] = self._clock.time
        self._due = NEVER
        self._changed, self._lock = Event(), Lock()
        self.is_stopped = self._is_lost = False
        self._thread: Thread | None = None

    def call(self, wake: Wake) -> None:
        self._wake = weakref.WeakMethod(wake)

    @property
    def set_back(self) -> int:
        return self._clock.set_back

    def set(self, deadline: float) -> None:
        if deadline >= self._due and not self._is_lost:
            return
        with self._lock:
            if self.is_stopped:
                return
            self._due = 0 if self._is_lost else min(deadline, self._due)
            self._changed.set()
            if self._thread is None or self._is_lost:
                self._is_lost = False
                self._thread = EngineThread(None, self._run, "statemachine-timers", daemon=True)
                self._thread.start()

    def set_soon(self) -> None:
        self.set(self.time() + _FIRST_WAIT * 1000)

    def after_fork(self) -> None:
        """A fork leaves the thread behind. The child's first commit starts another."""
        self._changed, self._lock = Event(), Lock()
        self._is_lost = self._thread is not None

    def stop(self) -> None:
        with self._lock:
            self.is_stopped, self.time, self._clock = True, real_time, _SteadyClock()
            self._changed.set()
        if self._thread and self._thread is not current_thread():
            self._thread.join()

    def _run(self) -> None:
        seen = 0
        while not self.is_stopped and self._wake():
            wait = (self._due - self.time()) / 1000
            if seen != self.set_back:
                seen = self.set_back
                self._ring()
            elif wait > 0:
                self._changed.wait(min(wait, _LONGEST_WAIT))
                self._changed.clear()
            else:
                self._ring()

    def _ring(self) -> None:
        with self._lock:
            self._due = NEVER
        if wake := self._wake():
            self.set(wake())


Alarm = ManualAlarm | RealAlarm


def rewound(state: AgentState, by: int) -> AgentState:
    """An agent that a wrong clock left in the future, with its time and its timers moved back."""
    new = state.successor(state.now)
    new.now, new.deadline = state.now - by, state.deadline - by
    new.last_snapshot = replace(state.last_snapshot, at=min(state.last_snapshot.at, new.now))
    new.pending = tuple(item._replace(deadline=item.deadline - by) for item in state.pending)
    for slot, variable in enumerate(state.configuration.definition.variables.values()):
        value = state.values[slot]
        if variable.type.kind == "timer" and type(value) is int:
            new.values[slot] = value - by
        elif variable.type.kind == "set":
            new.values[slot] = {key: (due and due - by, note) for key, (due, note) in value.items()}
    return new
