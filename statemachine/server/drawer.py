"""Draws diagrams in threads that a shutdown abandons, since a first drawing takes seconds."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

import anyio
from fastapi import HTTPException

_MOST_THREADS = 40


class Drawer:
    def __init__(self) -> None:
        self._threads = asyncio.Semaphore(_MOST_THREADS)
        self._waiting: set[anyio.CancelScope] = set()
        self._is_closed = False

    async def run(self, draw: Callable[[], str]) -> str:
        if not self._is_closed:
            with anyio.CancelScope() as waiting:
                self._waiting.add(waiting)
                try:
                    async with self._threads:
                        return await asyncio.wrap_future(_in_daemon_thread(draw))
                finally:
                    self._waiting.remove(waiting)
        raise HTTPException(503, "the service is stopping")

    def close(self) -> None:
        """Refuses the requests that are waiting, and abandons their drawings."""
        self._is_closed = True
        for waiting in self._waiting:
            waiting.cancel()


def _in_daemon_thread(draw: Callable[[], str]) -> Future[str]:
    """Python waits at its exit for the threads of asyncio's and anyio's pools."""
    drawing = Future[str]()
    drawing.set_running_or_notify_cancel()

    def work() -> None:
        try:
            drawing.set_result(draw())
        except Exception as error:
            drawing.set_exception(error)

    Thread(target=work, name="statemachine-drawing", daemon=True).start()
    return drawing
