"""The lock on a store, and the hooks that hold it across `fork`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from threading import Lock, get_ident, local
from typing import Protocol
from weakref import ref

from statemachine.errors import StoreError

_LOOK_AGAIN_SECONDS = 0.05
_WAIT_TO_FORK_SECONDS = 20


class StoreTimeoutError(StoreError):
    """The store stayed locked or silent for as long as a call may wait."""


class OutageLock:
    """A lock whose waiters fail when its holder times out, instead of each timing out in turn."""

    def __init__(self) -> None:
        # For work that never waits on a store.
        self.plain = Lock()
        self._holder = 0
        self._outage: StoreTimeoutError | None = None

    def __enter__(self) -> None:
        seen = self._outage
        while not (is_held := self.plain.acquire(True, _LOOK_AGAIN_SECONDS)):
            if self._outage is not seen:
                break
        if (outage := self._outage) and outage is not seen:
            if is_held:
                self.plain.release()
            raise StoreTimeoutError(*outage.args)
        self._holder = get_ident()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, StoreTimeoutError):
            self._outage = error
        self._holder = 0
        self.plain.release()

    def is_mine(self) -> bool:
        return self._holder == get_ident()

    @contextmanager
    def held_to_fork(self) -> Iterator[bool]:
        """Yields whether it got the lock. It cannot if a host function forks during a step."""
        is_held = not self.is_mine() and self.plain.acquire(True, _WAIT_TO_FORK_SECONDS)
        parent = os.getpid()
        yield is_held
        if is_held:
            self.plain.release()
        elif os.getpid() != parent:
            self.plain = Lock()


class Guard(Protocol):
    def around_fork(self) -> AbstractContextManager[None]: ...


# Not WeakMethod: one that its own callback discards prints a traceback when Python exits.
_guards: list[ref[Guard]] = []
_forking = local()


def around_forks(guard: Guard) -> None:
    """Runs every fork inside `with guard.around_fork()`, for as long as the guard lives."""
    _guards.append(ref(guard, _guards.remove))


def _before_fork() -> None:
    _forking.stack = ExitStack()
    for reference in _guards.copy():
        if guard := reference():
            _forking.stack.enter_context(guard.around_fork())


def _after_fork() -> None:
    _forking.stack.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
