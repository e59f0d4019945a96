"""Named readers of the step record, whose cursors are kept in the store."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Condition, Event, Thread, current_thread

from statemachine.errors import InputError, PrunedError, StoreError
from statemachine.records import Step
from statemachine.runtime.delivery import complain
from statemachine.runtime.stores.base import Claim
from statemachine.runtime.transactions import Transactions
from statemachine.times import DurationLike, parse_duration

# How often the cursor is saved, which bounds the steps that are repeated after a crash.
_SAVE_EVERY_STEPS = 100
_SAVE_EVERY_SECONDS = 0.2
_LOOK_FOR_OTHERS_SECONDS = 0.25
_STAND_BY_SECONDS = 0.5
FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 60
_WAIT_TO_STOP_SECONDS = 5
_STEPS_A_PAGE = 1000


class NotYetError(Exception):
    """A callback raises this to be given the same step again after `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def _awaiting(
    callback: Callable[[Step], object], loop: asyncio.AbstractEventLoop | None
) -> Callable[[Step], None]:
    """Wraps a callback so that a coroutine it returns is run to its end on `loop`."""

    def call(step: Step) -> None:
        if inspect.iscoroutine(started := callback(step)):
            if loop is None or loop.is_closed():
                started.close()
                raise InputError(
                    "the callback is async, but has no event loop to run in;"
                    " register it from inside a running loop"
                )
            asyncio.run_coroutine_threadsafe(started, loop).result()

    return call


def steps_between(read: Callable[[int, int], list[Step]], after: int, end: int) -> Iterator[Step]:
    """Yields the steps past `after` and up to `end`, skipping any that were pruned."""
    while after < end:
        try:
            page = read(after, _STEPS_A_PAGE)
        except PrunedError as gap:
            after = gap.cursor
        else:
            yield from (step for step in page if step.cursor <= end)
            after = page[-1].cursor if page else end


class Consumer:
    """Calls a callback with each step, in order and at least once, on a thread of its own.

    `Engine.consume` creates one. Its `cursor` is that of the last step read, and its `error` is the
    reason why it cannot continue, or None.
    """

    def __init__(
        self,
        transactions: Transactions,
        read: Callable[..., list[Step]],
        name: str,
        callback: Callable[[Step], object],
        after: int,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._transactions, self._store = transactions, transactions.store
        self._read, self._callback, self._loop = read, _awaiting(callback, loop), loop
        self.name = name
        self.error: BaseException | None = None
        with transactions.begin():
            self.cursor = self._saved = self._store.add_consumer(name, after)
        self._claim: Claim | None = None
        self._pause = FIRST_PAUSE_SECONDS
        self._woken, self._stopping, self._moved = Event(), Event(), Condition()
        self._thread = Thread(None, self._run, f"statemachine-consumer-{name}", daemon=True)
        self._thread.start()

    def wait(self, timeout: DurationLike | None = None) -> bool:
        """Waits until some worker has handled every step so far. Returns False on a timeout."""
        with suppress(RuntimeError):  # No loop runs on this thread.
            if asyncio.get_running_loop() is self._loop:
                raise InputError(
                    "wait() would block the event loop that the callback needs;"
                    " use await asyncio.to_thread(consumer.wait)"
                )
        end = self._store.cursor()
        seconds = None if timeout is None else parse_duration(timeout) / 1000
        if self._thread.is_alive():
            with self._moved:
                self._moved.wait_for(lambda: self.cursor >= end or self._stopping.is_set(), seconds)
        return self.cursor >= end

    def stop(self) -> None:
        """Stops the consumer here, so that another worker can run it. Unread steps are kept."""
        # A forked child does not get the thread, and may get its locks while they are held.
        if not self._thread.is_alive():
            return
        self._stopping.set()
        self._woken.set()
        if self._thread is not current_thread():
            self._thread.join(_WAIT_TO_STOP_SECONDS)

    def remove(self) -> None:
        """Stops the consumer and deletes its cursor, so that its unread steps can be pruned."""
        self.stop()
        with self._transactions.begin():
            self._store.remove_consumer(self.name)

    def _run(self) -> None:
        self._transactions.watchers.add(self._wake)
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                if not self._holds_name():
                    self._stopping.wait(_STAND_BY_SECONDS)
                elif not self._read_some():
                    self._woken.wait(_LOOK_FOR_OTHERS_SECONDS)
            except NotYetError as asked:
                self._stopping.wait(asked.seconds)
            except BaseException as error:
                self.error = error
                complain("consumer_failed", error, consumer=self.name)
                self._stopping.wait(self._pause)
                self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._transactions.watchers.discard(self._wake)
        self._move(self.cursor)
        if self._claim:
            self._claim.release()

    def _wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def _holds_name(self) -> bool:
        if self._claim is None:
            self._claim = self._store.claim(self.name)
            self._saved = self._store.consumers().get(self.name, self._saved)
            self._move(max(self.cursor, self._saved))
        return self._claim is not None

    def _read_some(self) -> bool:
        # With no steps to read, the cursor still moves to `end`, past those of removed agents.
        end, save_by = self._store.cursor(), time.monotonic() + _SAVE_EVERY_SECONDS
        try:
            steps = self._read(self.cursor, limit=_SAVE_EVERY_STEPS) if end > self.cursor else []
        except PrunedError as gap:
            self._transactions.delivery.report(StoreError(f"the consumer {self.name!r}: {gap}"))
            steps, end = [], gap.cursor
        if steps and self._claim and not self._claim.is_held():
            self._claim.release()
            self._claim = None
            return True
        try:
            for step in steps:
                self._callback(step)
                self._move(step.cursor)
                if self._stopping.is_set() or time.monotonic() > save_by:
                    break
        except BaseException:
            with suppress(StoreError):
                self._save()
            raise
        if not steps:
            self._move(max(self.cursor, end))
        self._save()
        return bool(steps)

    def _move(self, cursor: int) -> None:
        with self._moved:
            self.cursor, self.error, self._pause = cursor, None, FIRST_PAUSE_SECONDS
            self._moved.notify_all()

    def _save(self) -> None:
        if self._saved < self.cursor:
            with self._transactions.begin():
                self._store.move_consumer(self.name, self.cursor)
            self._saved = self.cursor
