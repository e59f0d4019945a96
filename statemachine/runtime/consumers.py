"""Named readers of the step record, whose cursors are kept in the store."""

import asyncio
import inspect
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from threading import Condition, Event, Thread, current_thread

from statemachine.errors import InputError, PrunedError, StoreError
from statemachine.kernel.state import NEVER
from statemachine.records import Step
from statemachine.runtime import log, retention
from statemachine.runtime.commits import Commits
from statemachine.runtime.leases import CONSUMER, Leases
from statemachine.runtime.stores.step_log import StepLog
from statemachine.runtime.transaction import Transaction
from statemachine.times import DurationLike, parse_duration

# How often the cursor is saved, which bounds the steps that are repeated after a crash.
_SAVE_EVERY_STEPS = 100
_SAVE_EVERY_SECONDS = 0.2
_POLL_SECONDS = 0.25
_STAND_BY_SECONDS = 0.5
FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 60
# Once the pause between a callback's retries is this long, another worker may take over.
_HAND_OVER_PAUSE_SECONDS = 1
# A callback that runs for this long is taken to have hung, and another worker may take over.
HUNG_SECONDS = 300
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
        commits: Commits,
        leases: Leases,
        read: Callable[..., list[Step]],
        name: str,
        callback: Callable[[Step], object],
        after: int,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._commits, self._leases, self._log = commits, leases, StepLog(commits.store)
        self._read, self._callback, self._loop = read, _awaiting(callback, loop), loop
        self.name, self._lease = name, CONSUMER + name
        self.error: BaseException | None = None
        self.cursor = self._saved = commits.run(
            lambda transaction: self._log.add_consumer(transaction.writer, name, after)
        )
        self._unsaved, self._save_by = 0, 0.0
        self._is_holder, self._called_at = False, NEVER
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
        end = self._log.cursor()
        give_up_at = NEVER if timeout is None else time.monotonic() + parse_duration(timeout) / 1000
        while self._thread.is_alive() and not self._stopping.is_set():
            with self._moved:
                # The saved cursor is the one to trust, since the database may have gone back.
                if self._log.consumers().get(self.name, 0) >= end:
                    if not self._is_holder:
                        self.cursor = max(self.cursor, end)
                    return True
                if (left := give_up_at - time.monotonic()) <= 0:
                    return False
                self._save_by = 0
                self._wake(())
                self._moved.wait(min(left, _POLL_SECONDS))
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
        self._commits.run(partial(retention.remove_consumer, self._log.store, self.name))

    def _run(self) -> None:
        self._commits.watchers.add(self._wake)
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                self._follow_saved_cursor()
                if not self._is_holder:
                    self._stopping.wait(_STAND_BY_SECONDS)
                elif not self._read_some():
                    self._woken.wait(_SAVE_EVERY_SECONDS if self._unsaved else _POLL_SECONDS)
            except NotYetError as asked:
                self._stopping.wait(asked.seconds)
            except BaseException as error:
                self.error = error
                is_ours = isinstance(error, StoreError)
                log.failure("consumer_failed", error, trace=not is_ours, consumer=self.name)
                if self._pause >= _HAND_OVER_PAUSE_SECONDS:
                    self._let_go()
                self._stopping.wait(self._pause)
                self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._commits.watchers.discard(self._wake)
        self._let_go()

    def _wake(self, agents: Collection[str]) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def _is_working(self) -> bool:
        return time.monotonic() - self._called_at < HUNG_SECONDS

    def _holds_lease(self) -> bool:
        return self._leases.holds(self._lease, self._is_working)

    def _follow_saved_cursor(self) -> None:
        """Takes the lease if it can. Another worker, or a restore, may have moved the cursor."""
        if not self._holds_lease():
            self._is_holder = self._leases.acquire(self._lease, self._is_working)
        saved = self._log.consumers().get(self.name)
        if saved is None:
            self.error = StoreError(f"the consumer {self.name!r} was removed from the store")
            self._commits.delivery.report(self.error)
            self._is_holder = False
            self._stopping.set()
        elif saved != self._saved:
            self._saved, self._unsaved = saved, 0
            self._move(saved)

    def _read_some(self) -> bool:
        # With no steps to read, the cursor still moves to `end`, past those of removed agents.
        end, most = self._log.cursor(), _SAVE_EVERY_STEPS - self._unsaved
        try:
            steps = self._read(self.cursor, limit=most) if end > self.cursor else []
        except PrunedError as gap:
            self._commits.delivery.report(StoreError(f"the consumer {self.name!r}: {gap}"))
            steps, end = [], gap.cursor
        try:
            for step in steps:
                if self._stopping.is_set() or not self._holds_lease():
                    break
                self._handle(step)
                if time.monotonic() > self._save_by:
                    break
        except BaseException:
            with suppress(StoreError):
                self._save()
            raise
        if not steps and self._unsaved < _SAVE_EVERY_STEPS:
            self._move(end)
        if self._unsaved >= _SAVE_EVERY_STEPS or time.monotonic() > self._save_by:
            self._save()
        return bool(steps)

    def _handle(self, step: Step) -> None:
        if not self._unsaved:
            self._save_by = time.monotonic() + _SAVE_EVERY_SECONDS
        self._called_at = time.monotonic()
        try:
            self._callback(step)
        finally:
            self._called_at = NEVER
        self._unsaved += 1
        self._move(step.cursor)

    def _move(self, cursor: int) -> None:
        self.cursor, self.error, self._pause = cursor, None, FIRST_PAUSE_SECONDS

    def _save(self) -> None:
        if self._saved != self.cursor:
            if self._commits.run(self._write_cursor):
                self._saved = self.cursor
            else:
                self._leases.release([self._lease])
                self.cursor = self._saved
        self._unsaved = 0
        with self._moved:
            self._moved.notify_all()

    def _write_cursor(self, transaction: Transaction) -> bool:
        writer = transaction.writer
        return self._leases.renew(writer, self._lease) and self._log.move_consumer(
            writer, self.name, self._saved, self.cursor
        )

    def _let_go(self) -> None:
        if self._is_holder:
            with suppress(StoreError):
                self._save()
            self._leases.release([self._lease])
            self._is_holder = False
        with self._moved:
            self._moved.notify_all()
