"""The one way to change a store: lock the engine, make a batch, commit it, and tell readers."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from statemachine.definition.loader import family_functions
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.errors import InputError, StoreError
from statemachine.kernel.state import NEVER, AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime.batch import Batch, Change
from statemachine.runtime.clocks import Alarm
from statemachine.runtime.delivery import Delivery, is_logging
from statemachine.runtime.editing import put_in_force, stored_definition
from statemachine.runtime.locks import OutageLock, around_forks
from statemachine.runtime.messaging import MessagingBatch
from statemachine.runtime.stores.base import StaleKernelError, Store
from statemachine.runtime.stores.memory import MemoryStore


class Transactions:
    def __init__(self, store: Store, params: Mapping[str, object], alarm: Alarm) -> None:
        self.store, self.alarm, self._params = store, alarm, params
        self.delivery, self._lock = Delivery(), OutageLock()
        store.report = self.delivery.report
        # Readers of the store, to be woken by each commit. They must return at once.
        self.watchers: set[Callable[[], object]] = set()
        # Empty while the engine is open, and then the message for those who still call it.
        self.closed = ""
        # Every host function ever given, since another worker may restore an older definition.
        self._bindings: dict[str, Callable[..., Any]] = {}
        around_forks(self)

    def now(self) -> int:
        """The time, inside a transaction."""
        return (self.alarm.is_real and self.store.time) or self.alarm.time()

    @contextmanager
    def begin(self) -> Iterator[Batch]:
        """Commits the batch unless the block raises."""
        store = self.store
        with self._lock:
            if self.closed:
                raise StoreError(self.closed)
            with store.transaction() as version:
                self._follow(version)
                batch = self._messaging_batch() if store.kernel.talks else Batch(store.kernel, {})
                yield batch
                store.write(batch.states, batch.changes)
            if self.delivery.subscribers or is_logging():
                self.delivery.queue += batch.changes
        if self.alarm.is_real and batch.states:
            self.alarm.set(min([state.deadline for state in batch.states.values()]))
        self._tell(batch.changes)

    def replace(self, store: MemoryStore, agent: str, old: AgentState, new: AgentState) -> bool:
        """Commits a step made outside the lock, unless it lost a race or left a timer due."""
        with self._lock.plain:
            if store.states.get(agent) is not old or new.deadline <= new.now or self.closed:
                return False
            if new.mail:
                return False
            store.states[agent] = new
            if new.deadline != old.deadline:
                store.schedule(agent, new.deadline)
                self.alarm.set(new.deadline)
            if not (self.delivery.subscribers or ("structlog" in sys.modules and is_logging())):
                return True
            self.delivery.queue.append(Change(agent, new, new.seq != old.seq))
        self.delivery.drain()
        return True

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        while True:
            try:
                return self.store.read(agent)
            except StaleKernelError:
                self.refresh()

    def refresh(self) -> None:
        """Takes up the definition that another worker has put in force, if there is one."""
        if self.store.version() != self.store.kernel.definition.version:
            with self._lock:
                self._follow(self.store.version())

    def install(self, definition: Definition) -> None:
        """Puts a definition in force, or raises and leaves everything as it was."""
        definition = with_params(definition, self._params)
        functions = family_functions(definition)
        bindings = {name: function for name, function in functions.items() if function}
        if unbound := sorted(functions.keys() - bindings.keys()):
            raise InputError(
                "the machine needs Python functions that were not supplied:"
                f" {', '.join(unbound)}; pass them to load(…, functions={{…}})"
            )
        store, kernel = self.store, Kernel(definition)
        old: Kernel | None = getattr(store, "kernel", None)
        changes: list[Change] = []
        with self._lock:
            if self.closed:
                raise StoreError(self.closed)
            self._bindings = {**bindings, **self._bindings}
            if old is None and store.is_read_only:
                kernel = self._stored_kernel(store.version())
            elif old or store.version() != definition.version:
                try:
                    changes = self._edit(old, kernel)
                finally:
                    store.kernel = old or kernel
            store.kernel = kernel
            self._bindings |= bindings
            self.delivery.queue += changes
        if store.shared or store.next_deadline() < NEVER:
            self.alarm.set_soon()
        # At opening nobody has subscribed yet, so the changes stay queued until the next drain.
        if old:
            self._tell(changes)

    def close(self) -> None:
        self.alarm.stop()
        self.delivery.finish()
        with self._lock.plain:
            if not self.closed:
                self.closed = "the engine is closed"
                self.store.close()

    def _messaging_batch(self) -> Batch:
        self.store.take_turn()
        return MessagingBatch(self.store.kernel, {}, self.store)

    def _tell(self, changes: list[Change]) -> None:
        for wake in tuple(self.watchers) if changes else ():
            wake()
        self.delivery.drain()

    def _edit(self, old: Kernel | None, new: Kernel) -> list[Change]:
        with self.store.transaction(exclusive=True) as version:
            if version is None:
                old = None
            elif old is None or old.definition.version != version:
                if version == new.definition.version:
                    return []
                old = self._stored_kernel(version)
            return put_in_force(self.store, old, new, self.now())

    def _follow(self, version: str | None) -> None:
        if version != self.store.kernel.definition.version:
            self.store.kernel = self._stored_kernel(version)

    def _stored_kernel(self, version: str | None) -> Kernel:
        return Kernel(stored_definition(self.store, version, self._bindings))

    @contextmanager
    def around_fork(self) -> Iterator[None]:
        """A connection that crosses a fork loses or mixes up commits, so each side opens one."""
        parent = os.getpid()
        with self._lock.held_to_fork() as is_idle, self.store.reading.held_to_fork() as is_unread:
            if is_idle and is_unread:
                self.store.disconnect()
            yield
            if os.getpid() != parent:
                self.watchers.clear()
                for part in (self.alarm, self.delivery, self.store):
                    part.after_fork()
                if not (is_idle and is_unread):
                    self.closed = "this process forked in the middle of a step; open a new engine"
