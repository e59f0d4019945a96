"""Tells subscribers and the log what was committed, in order and outside the engine's lock."""

import asyncio
import inspect
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from threading import Lock, Thread, current_thread
from typing import Any, NamedTuple
from weakref import WeakSet

from statemachine.errors import InputError, StateMachineError, StepError
from statemachine.kernel.agents import AgentStep
from statemachine.records import Snapshot, outputs_of
from statemachine.runtime import log
from statemachine.runtime.clocks import EngineThread

# How long a fault counts as a trouble after it was last seen, and how many are kept.
_TROUBLE_SECONDS = 3_600
_TROUBLES = 1_000

Callback = Callable[[Any], object]


class Subscriber(NamedTuple):
    on_snapshot: Callback | None
    on_output: Callback | None
    on_error: Callback | None


class Delivery:
    """The first thread to find the queue unattended empties it, so callbacks never nest."""

    def __init__(self) -> None:
        self.subscribers: tuple[Subscriber, ...] = ()
        # Whether anyone takes snapshots or outputs, and not only errors.
        self.wants_steps = False
        # By message, the monotonic time at which each fault stops counting as a trouble.
        self._troubles: dict[str, float] = {}
        self._reported: set[str] = set()
        self.after_fork()

    def after_fork(self) -> None:
        """What was queued is the parent's to deliver."""
        self.queue: deque[AgentStep | StateMachineError] = deque()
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
                self._set([item for item in self.subscribers if item is not subscriber])

        with self._editing:
            self._set([*self.subscribers, subscriber])
            if subscriber.on_error:
                self._reported.clear()
        return unsubscribe

    def _set(self, subscribers: list[Subscriber]) -> None:
        self.subscribers = tuple(subscribers)
        self.wants_steps = any(item.on_snapshot or item.on_output for item in subscribers)

    def add(self, steps: Sequence[AgentStep], *, always: bool) -> None:
        """Queues committed steps. The caller holds the engine's lock, which keeps their order."""
        is_wanted = always or self.wants_steps or log.uses_structlog()
        self.queue += steps if is_wanted else [step for step in steps if step.error]

    def report(self, error: StateMachineError, seconds: float = _TROUBLE_SECONDS) -> None:
        """Queues a lasting fault once. A new `on_error` subscriber makes it news again."""
        is_news = self._note(str(error), seconds) or str(error) not in self._reported
        if is_news:
            self._reported.add(str(error))
            self.queue.append(error)

    def troubles(self) -> list[str]:
        now = time.monotonic()
        return [message for message, end in self._troubles.copy().items() if end > now]

    def forget(self, agent: str) -> None:
        """Drops the troubles that name an agent, which has been removed."""
        for message in self.troubles():
            if repr(agent) in message:
                self._troubles.pop(message, None)

    def _note(self, message: str, seconds: float) -> bool:
        """Returns whether the trouble is new."""
        now = time.monotonic()
        with self._editing:
            is_new = self._troubles.pop(message, 0) <= now
            self._troubles[message] = now + seconds
            if len(self._troubles) > _TROUBLES:
                del self._troubles[oldest := next(iter(self._troubles))]
                self._reported.discard(oldest)
        return is_new

    def drain(self) -> None:
        if not self.queue:
            return
        if type(current_thread()) is EngineThread:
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

    def _deliver(self, step: AgentStep | StateMachineError) -> None:
        if isinstance(step, StateMachineError):
            self._fail("needs_attention", step)
            return
        if step.error:
            error = StepError(f"{step.error} (in a timer of {step.agent!r}, which was dropped)")
            error.place, error.__cause__ = step.error.place, step.error.__cause__
            self._note(str(error), _TROUBLE_SECONDS)
            self._fail("timer_failed", error)
        if step.has_snapshot:
            snapshot = Snapshot(step.agent, step.state)
            if log.uses_structlog():
                self._call(log.transition, snapshot)
            for subscriber in self.subscribers:
                self._call(subscriber.on_snapshot, snapshot)
        if step.state.outputs:
            for output in outputs_of(step.agent, step.state):
                for subscriber in self.subscribers:
                    self._call(subscriber.on_output, output)

    def _fail(self, event: str, error: StateMachineError) -> None:
        log.failure(event, error)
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
            log.failure("subscriber_failed", error, trace=True)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def loop_for(callback: Callback) -> asyncio.AbstractEventLoop | None:
    """The running event loop, if any. An async callback is refused without one."""
    loop = running_loop()
    if loop is None and any(map(inspect.iscoroutinefunction, (callback, type(callback).__call__))):
        raise InputError("subscribe an async callback from inside its event loop")
    return loop


def _synchronous(callback: Callback, order: asyncio.Lock) -> Callback:
    """Wraps a callback so that its coroutines run on the subscriber's loop, one at a time."""
    if (loop := loop_for(callback)) is None:
        return callback

    async def finish(started: Awaitable[object]) -> None:
        async with order:
            try:
                await started
            except Exception as error:
                log.failure("subscriber_failed", error, trace=True)

    def call(item: object) -> None:
        if inspect.iscoroutine(started := callback(item)):
            if loop.is_closed():
                started.close()
            else:
                asyncio.run_coroutine_threadsafe(finish(started), loop)

    return call
