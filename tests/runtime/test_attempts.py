"""Handlers' threads are reused, and one call still cannot affect another."""

import queue
import threading
from contextvars import ContextVar

from statemachine.runtime.attempts import Threads
from tests.runtime.bell import PATIENCE


def test_calls_that_hang_hold_up_no_other_and_no_context_is_passed_on():
    tenant, seen, release = ContextVar("tenant", default=None), queue.Queue(), threading.Event()

    def call():
        found = tenant.get()
        tenant.set("someone")
        seen.put(found)

    threads = Threads()
    for _ in range(50):
        threads.run(call)
        assert seen.get(timeout=PATIENCE) is None
        threads.run(release.wait)
    release.set()
