"""One attempt at a task: what its handler is given, and running that handler."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextvars import Context
from copy import deepcopy
from queue import Empty, SimpleQueue
from threading import Event, Lock, Semaphore, Thread
from typing import Any, NamedTuple

from statemachine.kernel.invocations import Invocation
from statemachine.runtime import log

_IDLE_SECONDS = 1.0


class Task:
    """What a handler is given: one attempt at one invocation of a task.

    `args` are the task's arguments, `agent` is the id of the agent that invoked it, and `attempt`
    counts from 1. `key` is the same for every attempt of one invocation and differs between
    invocations, so it serves as an idempotency key. `cancelled` is a `threading.Event`, set once
    the result is no longer wanted.
    """

    def __init__(self, agent: str, invocation: Invocation) -> None:
        self.name, self.agent, self.attempt = invocation.task, agent, invocation.attempt
        self.args: dict[str, Any] = deepcopy(invocation.args)
        self.key = f"{agent}/{invocation.invoke}/{invocation.serial}"
        self.cancelled = Event()

    def __repr__(self) -> str:
        return f"<Task {self.name} {self.key} attempt {self.attempt}>"


class Handler(NamedTuple):
    function: Callable[[Task], object]
    concurrency: int
    # Where its coroutines run, if it was registered from inside an event loop.
    loop: asyncio.AbstractEventLoop | None


class SpareLoop:
    """An event loop on a thread of its own, for async handlers that were given none."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock, self._stopping = Lock(), asyncio.Event()

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                Thread(None, self._run, "statemachine-handlers", [self._loop], daemon=True).start()
            return self._loop

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._stopping.wait())

    def close(self) -> None:
        with self._lock:
            if self._loop and not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._stopping.set)


class Threads:
    """A thread for each call, reused while calls keep coming.

    Unlike a ThreadPoolExecutor's, they are daemons and have no limit, since a handler that hangs
    must hold up neither another task nor the program's exit.
    """

    def __init__(self) -> None:
        self._calls, self._idle = SimpleQueue[Callable[[], None]](), Semaphore(0)

    def run(self, call: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            Thread(None, self._work, "statemachine-task", daemon=True).start()
        self._calls.put(call)

    def _work(self) -> None:
        while True:
            try:
                Context().run(self._calls.get(timeout=_IDLE_SECONDS))
                self._idle.release()
            except Empty:
                # If this fails, `run` has counted on this thread, and its call is on the way.
                if self._idle.acquire(blocking=False):
                    return


class Attempt:
    """Runs a handler, and calls `on_end` once `result` or `error` is set."""

    def __init__(
        self,
        agent: str,
        invocation: Invocation,
        handler: Handler,
        spare: SpareLoop,
        on_end: Callable[["Attempt"], object],
    ) -> None:
        self.agent, self.invocation, self.task = agent, invocation, Task(agent, invocation)
        self._handler, self._spare, self._on_end = handler, spare, on_end
        self._future: Future[object] | None = None
        self.result: object = None
        self.error: str | None = None
        # By the engine's clock. `on_end` sets it.
        self.ended_at = 0

    def start(self, threads: Threads) -> None:
        if inspect.iscoroutinefunction(self._handler.function):
            self._call()
            return
        try:
            threads.run(self._call)
        except RuntimeError as error:
            self._fail(error)

    def cancel(self) -> None:
        self.task.cancelled.set()
        if self._future:
            self._future.cancel()

    def _call(self) -> None:
        try:
            result = self._handler.function(self.task)
            if inspect.iscoroutine(result):
                self._await(result)
                return
        except BaseException as error:
            self._fail(error)
        else:
            self.result = result
            self._on_end(self)

    def _await(self, coroutine: Coroutine[Any, Any, object]) -> None:
        loop = self._handler.loop or self._spare.get()
        self._future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        self._future.add_done_callback(self._awaited)
        if self.task.cancelled.is_set():
            self._future.cancel()

    def _awaited(self, future: "Future[object]") -> None:
        if error := CancelledError() if future.cancelled() else future.exception():
            self._fail(error)
        else:
            self.result = future.result()
            self._on_end(self)

    def _fail(self, error: BaseException) -> None:
        self.error = f"{type(error).__name__}: {error}".removesuffix(": ")
        if not self.task.cancelled.is_set():
            task = self.task
            facts = {"task": task.name, "agent": task.agent, "attempt": task.attempt}
            log.failure("task_failed", error, trace=True, **facts)
        self._on_end(self)
