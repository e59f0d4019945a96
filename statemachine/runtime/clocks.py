"""Where an engine gets the time, and what wakes it when a timer is due."""

import time
import weakref
from collections.abc import Callable
from datetime import datetime
from threading import Event, Lock, Thread, current_thread

from statemachine.errors import InputError
from statemachine.kernel.state import NEVER
from statemachine.times import DurationLike, TimeLike, parse_duration, parse_time, to_datetime

# Fires what is due, and gives the time at which to be called again.
Wake = Callable[[], float]

# A wait does not count time asleep, or notice that the system clock was set.
_LONGEST_WAIT = 1.0
# Lets the host subscribe before timers that fell due while it was down are fired.
_FIRST_WAIT = 0.25


def real_time() -> int:
    return time.time_ns() // 1_000_000


class ManualClock:
    """A clock that moves only when told to, and fires its engines' timers as it does."""

    def __init__(self, start: TimeLike = 0) -> None:
        self._time = parse_time(start)
        self._wakes: list[weakref.WeakMethod[Wake]] = []

    @property
    def now(self) -> datetime:
        return to_datetime(self._time)

    def advance(self, by: DurationLike) -> None:
        self._move(self._time + parse_duration(by))

    def advance_to(self, time: TimeLike) -> None:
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
    """An engine's hold on a `ManualClock`."""

    # The clock calls on every move, so no deadline is early enough to need telling.
    due = -NEVER

    def __init__(self, clock: ManualClock, wake: Wake) -> None:
        self._clock, self._reference = clock, weakref.WeakMethod(wake)
        clock._wakes = [*(other for other in clock._wakes if other()), self._reference]

    def time(self) -> int:
        return self._clock._time

    def set(self, deadline: float) -> None:
        pass

    def stop(self) -> None:
        self._clock._wakes = [other for other in self._clock._wakes if other is not self._reference]


class RealAlarm:
    """One thread for all of an engine's timers. It starts with the first of them."""

    time = staticmethod(real_time)

    def __init__(self, wake: Wake) -> None:
        self.due = NEVER
        self._changed, self._lock = Event(), Lock()
        changed = self._changed
        self._wake = weakref.WeakMethod(wake, lambda _: changed.set())
        self._stopped = False
        self._thread: Thread | None = None

    def set(self, deadline: float) -> None:
        with self._lock:
            # A fork leaves the thread behind, and a subscriber can end it.
            is_lost = self._thread is not None and not self._thread.is_alive()
            if (deadline >= self.due and not is_lost) or self._stopped:
                return
            self.due = 0 if is_lost else deadline
            self._changed.set()
            if self._thread is None or is_lost:
                self._thread = Thread(target=self._run, name="statemachine-timers", daemon=True)
                self._thread.start()

    def set_soon(self) -> None:
        self.set(real_time() + _FIRST_WAIT * 1000)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._changed.set()
        if self._thread and self._thread is not current_thread():
            self._thread.join()

    def _run(self) -> None:
        while not self._stopped and self._wake():
            wait = (self.due - real_time()) / 1000
            if wait > 0:
                self._changed.wait(min(wait, _LONGEST_WAIT))
                self._changed.clear()
            else:
                self._ring()

    def _ring(self) -> None:
        with self._lock:
            self.due = NEVER
        if wake := self._wake():
            self.set(wake())
