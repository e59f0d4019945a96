"""Tells subscribers and the log what was committed, in order and outside the engine's lock."""

import asyncio
import inspect
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from functools import cache
from importlib import import_module
from threading import Lock, Thread, current_thread
from typing import Any, NamedTuple
from weakref import WeakSet

from statemachine.errors import InputError, StateMachineError
from statemachine.kernel.state import NO_DATA
from statemachine.records import Snapshot
from statemachine.runtime.batch import Change
from statemachine.runtime.clocks import TimerThread

Callback = Callable[[Any], object]


class Subscriber(NamedTuple):
    on_snapshot: Callback | None
    on_output: Callback | None
    on_error: Callback | None


class Delivery:
    """The first thread to find the queue unattended empties it, so callbacks never nest."""

    def __init__(self) -> None:
        self.subscribers: tuple[Subscriber, ...] = ()
        self._reported: set[str] = set()
        self.after_fork()

    def after_fork(self) -> None:
        """What was queued is the parent's to deliver."""
        self.queue: deque[Change | StateMachineError] = deque()
        self._attended, self._editing = Lock(), Lock()
        self._threads = WeakSet[Thread]()
        self._exit: SystemExit | None = None

    def subscribe(self, *callbacks: Callback | None) -> Callable[[], None]:
        order = asyncio.Lock()
        subscriber = Subscriber(
            *(callback and _synchronous(callback, order) for callback in callbacks)
        )

        def unsubscribe() -> None:
            with self._editing:
                self.subscribers = tuple(
                    item for item in self.subscribers if item is not subscriber
                )

        with self._editing:
            self.subscribers += (subscriber,)
            if subscriber.on_error:
                self._reported.clear()
        return unsubscribe

    def report(self, error: StateMachineError) -> None:
        """Queues a lasting fault once. A new `on_error` subscriber makes it news again."""
        if str(error) not in self._reported:
            self._reported.add(str(error))
            self.queue.append(error)

    def drain(self) -> None:
        if not self.queue:
            return
        if type(current_thread()) is TimerThread:
            if not self._attended.locked():
                thread = Thread(None, self.drain, "statemachine-subscribers", daemon=True)
                thread.start()
                self._threads.add(thread)
            return
        leaving, attended = None, self._attended
        # Looking again after letting go catches what another thread queued just before that.
        while self.queue and attended.acquire(blocking=False):
            try:
                while self.queue:
                    self._deliver(self.queue.popleft())
            finally:
                leaving, self._exit = leaving or self._exit, None
                attended.release()
        if leaving:
            raise leaving

    def finish(self) -> None:
        """Waits until subscribers have heard what the timers did."""
        for thread in set(self._threads) - {current_thread()}:
            thread.join()

    def _deliver(self, change: Change | StateMachineError) -> None:
        if isinstance(change, StateMachineError):
            self._fail(change)
            return
        if error := change.error:
            error.args = (f"{error} (in a timer of {change.agent!r}, which was dropped)",)
            self._fail(error)
        step = change.record(0, NO_DATA)
        if snapshot := step.snapshot:
            if is_logging():
                self._call(_log_transition, snapshot)
            for subscriber in self.subscribers:
                self._call(subscriber.on_snapshot, snapshot)
        for output in step.outputs:
            for subscriber in self.subscribers:
                self._call(subscriber.on_output, output)

    def _fail(self, error: StateMachineError) -> None:
        complain("needs_attention" if str(error) in self._reported else "timer_failed", error)
        for subscriber in self.subscribers:
            self._call(subscriber.on_error, error)

    def _call(self, callback: Callback | None, item: object) -> None:
        try:
            if callback:
                callback(item)
        except SystemExit as leaving:
            # `drain` raises it again once the queue is empty, so that nobody misses a step.
            self._exit = leaving
        except (Exception, asyncio.CancelledError) as error:
            complain("subscriber_failed", error)


def is_logging() -> bool:
    """Whether the host has configured structlog. This never imports it, which is slow."""
    return "structlog" in sys.modules and _structlog().is_configured()


@cache
def _structlog() -> Any:
    return import_module("structlog")


@cache
def _logger() -> Any:
    return _structlog().get_logger("statemachine")


def _log_transition(snapshot: Snapshot) -> None:
    _logger().info(
        "transition",
        agent=snapshot.agent,
        machine=snapshot.machine,
        seq=snapshot.seq,
        state=snapshot.state,
        previous=snapshot.previous,
        reason=snapshot.reason,
        trigger=snapshot.event,
    )


def complain(what: str, error: BaseException, **facts: object) -> None:
    if is_logging():
        _logger().error(what, exc_info=error, **facts)


def loop_for(callback: Callback) -> asyncio.AbstractEventLoop | None:
    """The running event loop, if any. An async callback is refused without one."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        if any(map(inspect.iscoroutinefunction, (callback, type(callback).__call__))):
            raise InputError("subscribe an async callback from inside its event loop") from None
        return None


def _synchronous(callback: Callback, order: asyncio.Lock) -> Callback:
    """Wraps a callback so that its coroutines run on the subscriber's loop, one at a time."""
    if (loop := loop_for(callback)) is None:
        return callback

    async def finish(started: Awaitable[object]) -> None:
        async with order:
            try:
                await started
            except Exception as error:
                complain("subscriber_failed", error)

    def call(item: object) -> None:
        if inspect.iscoroutine(started := callback(item)):
            if loop.is_closed():
                started.close()
            else:
                asyncio.run_coroutine_threadsafe(finish(started), loop)

    return call
