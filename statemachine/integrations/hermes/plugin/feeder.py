"""Carries a Hermes process's hooks to the office's store, on a thread of its own."""

import atexit
import logging
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Event, Lock, Thread
from typing import Any

from statemachine.integrations.hermes.plugin.calls import Call, kept
from statemachine.runtime.clocks import real_time

_MOST_QUEUED = 10_000
EXIT_TIMEOUT_SECONDS = 3.0

_log = logging.getLogger(__name__)


class Feeder:
    def __init__(self, profile: str) -> None:
        self._profile = profile
        # An Event says that the process is ending, and is set once all before it is written.
        self._queue: Queue[Call | Event] = Queue(_MOST_QUEUED)
        self._lock = Lock()
        self._thread: Thread | None = None
        atexit.register(self.drain)

    def hear(self, hook: str, args: dict[str, Any], profile: str = "") -> None:
        """Returns at once, whatever state the store is in."""
        with self._lock:
            if self._thread is None or not self._thread.is_alive():
                self._thread = Thread(target=self._work, name="statemachine", daemon=True)
                self._thread.start()
        with suppress(Full):
            self._queue.put_nowait(Call(real_time(), hook, kept(args), profile))

    def drain(self) -> None:
        """Ends the open turns, and waits a little for the store."""
        done = Event()
        with suppress(Full):
            self._queue.put_nowait(done)
            if self._thread and self._thread.is_alive():
                done.wait(EXIT_TIMEOUT_SECONDS)

    def _work(self) -> None:
        from statemachine.integrations.hermes.plugin.writer import OfficeWriter

        writer = OfficeWriter(self._profile)
        while True:
            items: list[Call | Event] = []
            with suppress(Empty):
                items.append(self._queue.get(timeout=writer.seconds_until_due(real_time())))
                while len(items) < _MOST_QUEUED:
                    items.append(self._queue.get_nowait())
            waiting = [item for item in items if isinstance(item, Event)]
            try:
                calls = [item for item in items if isinstance(item, Call)]
                writer.record(calls, real_time(), exiting=bool(waiting))
            except Exception:
                _log.warning("statemachine: some hooks were lost", exc_info=True)
            for done in waiting:
                done.set()
