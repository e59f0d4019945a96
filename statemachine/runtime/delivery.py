"""Tells subscribers and the log what was committed, in order and outside the engine's lock."""

import asyncio
import inspect
from collections import deque
from collections.abc import Awaitable, Callable
from threading import Lock
from typing import Any, NamedTuple

import structlog

from statemachine.errors import InputError, StateMachineError
from statemachine.records import Snapshot, outputs_of
from statemachine.runtime.batch import Change

Callback = Callable[[Any], object]
_log = structlog.get_logger("statemachine")


class Subscriber(NamedTuple):
    on_snapshot: Callback | None
    on_output: Callback | None
    on_error: Callback | None


class Delivery:
    """Whoever finds the queue unattended empties it, so a subscriber that sends never nests."""

    def __init__(self) -> None:
        self.subscribers: tuple[Subscriber, ...] = ()
        self.queue: deque[Change | StateMachineError] = deque()
        self._attended, self._editing = Lock(), Lock()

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
        return unsubscribe

    def drain(self) -> None:
        # Looking again after letting go catches what another thread queued just before that.
        while self.queue and self._attended.acquire(blocking=False):
            try:
                while self.queue:
                    self._deliver(self.queue.popleft())
            finally:
                self._attended.release()

    def _deliver(self, step: Change | StateMachineError) -> None:
        if isinstance(step, StateMachineError):
            self._fail(step, None)
            return
        if step.error:
            self._fail(step.error, step.agent)
        if step.has_snapshot:
            snapshot = Snapshot(step.agent, step.state)
            if structlog.is_configured():
                _safely(_log_transition, snapshot)
            for subscriber in self.subscribers:
                _safely(subscriber.on_snapshot, snapshot)
        for output in outputs_of(step.agent, step.state) if step.state.outputs else ():
            for subscriber in self.subscribers:
                _safely(subscriber.on_output, output)

    def _fail(self, error: StateMachineError, agent: str | None) -> None:
        if agent is not None:
            error.args = (f"{error} (in a timer of {agent!r}, which was dropped)",)
        _complain("timer_failed", error)
        for subscriber in self.subscribers:
            _safely(subscriber.on_error, error)


def _log_transition(snapshot: Snapshot) -> None:
    _log.info(
        "transition",
        agent=snapshot.agent,
        machine=snapshot.machine,
        seq=snapshot.seq,
        state=snapshot.state,
        previous=snapshot.previous,
        reason=snapshot.reason,
        trigger=snapshot.event,
    )


def _complain(what: str, error: BaseException) -> None:
    if structlog.is_configured():
        _log.error(what, exc_info=error)


def _safely(callback: Callback | None, item: object) -> None:
    try:
        if callback:
            callback(item)
    except (Exception, asyncio.CancelledError) as error:
        _complain("subscriber_failed", error)


def _synchronous(callback: Callback, order: asyncio.Lock) -> Callback:
    """A coroutine that it gives runs on the loop that subscribed it, one at a time."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        if any(map(inspect.iscoroutinefunction, (callback, type(callback).__call__))):
            raise InputError("subscribe an async callback from inside its event loop") from None
        return callback

    async def finish(started: Awaitable[object]) -> None:
        async with order:
            try:
                await started
            except Exception as error:
                _complain("subscriber_failed", error)

    def call(item: object) -> None:
        if inspect.iscoroutine(started := callback(item)):
            if loop.is_closed():
                started.close()
            else:
                asyncio.run_coroutine_threadsafe(finish(started), loop)

    return call
