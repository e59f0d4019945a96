"""Transactions on a store: each takes the engine's lock, steps, commits, then tells subscribers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock

from structlog import is_configured as is_logging

from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.errors import InputError, StateMachineError, StoreError
from statemachine.kernel.intake import Intake
from statemachine.kernel.state import NEVER, NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.runtime.batch import Batch, Change
from statemachine.runtime.clocks import ManualAlarm, ManualClock, RealAlarm
from statemachine.runtime.delivery import Delivery
from statemachine.runtime.editing import put_in_force, stored_definition
from statemachine.runtime.events import Incoming
from statemachine.runtime.result import Result, result_of
from statemachine.runtime.stores.base import StaleKernelError, Store
from statemachine.runtime.stores.memory import MemoryStore

# Long work is done in slices, so that senders get their turn and subscribers hear as it goes.
_AGENTS_A_SLICE = 200
_STEPS_A_SLICE = 2_000
_LOOK_FOR_OTHERS_MS = 250
_RETRY_MS = 1_000
_PRUNE_EVERY_MS = 600_000


class Transactions:
    def __init__(
        self,
        store: Store,
        params: Mapping[str, object],
        clock: ManualClock | None,
        retain: int | None,
    ) -> None:
        self.store, self._params, self._retain = store, params, retain
        self.lock, self.delivery = Lock(), Delivery()
        self.closed = False
        self._next_prune = NEVER if retain is None else 0
        self._is_manual = clock is not None
        self.alarm = RealAlarm(self._wake) if clock is None else ManualAlarm(clock, self._wake)
        self.kernel: Kernel

    def install(self, definition: Definition) -> None:
        """Puts a definition in force, or raises and leaves everything as it was."""
        definition = with_params(definition, self._params)
        if unbound := sorted(definition.functions.keys() - definition.bindings.keys()):
            raise InputError(f"bind {', '.join(unbound)} with load(…, functions={{…}})")
        kernel, old = Kernel(definition), getattr(self, "kernel", None)
        is_opening = old is None
        with self.lock:
            self._check_open()
            steps: list[Change] = []
            try:
                if old or self.store.version() != definition.version:
                    steps = self._edit(old, kernel)
                old = kernel
            finally:
                if old:
                    self._use(old)
            self.delivery.queue += steps
        # Nobody can have subscribed yet, so an edit at opening is told with the first later batch.
        if not is_opening:
            self.delivery.drain()
        if isinstance(self.alarm, RealAlarm) and (
            self.store.shared or self._retain or self.store.next_deadline() < NEVER
        ):
            self.alarm.set_soon()

    def _edit(self, old: Kernel | None, new: Kernel) -> list[Change]:
        with self.store.transaction(exclusive=True) as version:
            if version is None:
                old = None
            elif old is None or old.definition.version != version:
                if version == new.definition.version:
                    return []
                old = Kernel(stored_definition(self.store, version, new.definition.bindings))
            return put_in_force(self.store, old, new, self._now())

    def _use(self, kernel: Kernel) -> None:
        self.kernel = self.store.kernel = kernel

    def _follow(self, version: str | None) -> None:
        """Takes up the definition that another worker has put in force."""
        if version != self.kernel.definition.version:
            bindings = self.kernel.definition.bindings
            self._use(Kernel(stored_definition(self.store, version, bindings)))

    @contextmanager
    def transaction(self) -> Iterator[list[Change]]:
        """Steps added to the list are delivered once the block has committed."""
        steps: list[Change] = []
        with self.lock:
            self._check_open()
            with self.store.transaction() as version:
                self._follow(version)
                yield steps
            if self.delivery.subscribers or is_logging():
                self.delivery.queue += steps
        self.delivery.drain()

    def replace(self, store: MemoryStore, agent: str, old: AgentState, new: AgentState) -> bool:
        """Commits a step made outside the lock, unless it lost a race or left a timer due."""
        with self.lock:
            if store.states.get(agent) is not old or new.deadline <= new.now or self.closed:
                return False
            store.states[agent] = new
            if new.deadline != old.deadline:
                store.schedule(agent, new.deadline)
                self.alarm.set(new.deadline)
            if not self.delivery.subscribers and not is_logging():
                return True
            self.delivery.queue.append(Change(agent, new, new.seq != old.seq))
        self.delivery.drain()
        return True

    def apply(self, events: Sequence[Incoming]) -> list[Result]:
        """Applies all of them in one commit, or none."""
        # Derived fields may call a slow host function, so they are worked out before the lock.
        intake = self.kernel.intake
        checked = _checked(intake, events)
        with self.transaction() as steps:
            if intake is not self.kernel.intake:
                checked = _checked(self.kernel.intake, events)
            batch = Batch(self.kernel, self.store.lock({event.agent for event in events}))
            now, seen = self._now(), set[tuple[str, str]]()
            results = [
                result_of(event.agent, None)
                if self._is_repeat(event, seen)
                else _applied(batch, event, data, now)
                for event, data in zip(events, checked, strict=True)
            ]
            self.store.write(batch.states, batch.changes)
            steps += batch.changes
        self.alarm.set(min((state.deadline for state in batch.states.values()), default=NEVER))
        return results

    def _is_repeat(self, event: Incoming, seen: set[tuple[str, str]]) -> bool:
        if event.id is None or event.event is None:
            return False
        repeated = (event.agent, event.id) in seen or self.store.has_event(event.agent, event.id)
        seen.add((event.agent, event.id))
        return repeated

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        """Agents as they are now. It waits for the lock only to fire a timer that is overdue."""
        states = self._read(agent)
        now = self.alarm.time()
        if self.closed or all(state.deadline > now for state in states.values()):
            return states
        if agent is None:
            self.fire_due()
        else:
            self._work_on(
                lambda: self.store.lock([agent]),
                lambda batch: batch.fire(self._now(), _STEPS_A_SLICE),
            )
        return self._read(agent)

    def _read(self, agent: str | None) -> dict[str, AgentState]:
        while True:
            try:
                return self.store.read(agent)
            except StaleKernelError:
                with self.lock:
                    self._follow(self.store.version())

    def fire_due(self) -> None:
        """Fires every due timer, across agents in the order of their deadlines."""

        def fire(batch: Batch) -> None:
            # Agents left for the next slice must not be overtaken by later timers of these.
            deadlines = [state.deadline for state in batch.states.values()]
            horizon = max(deadlines) if len(deadlines) == _AGENTS_A_SLICE else NEVER
            batch.fire(min(self._now(), horizon), _STEPS_A_SLICE)

        while not self.closed and self.store.next_deadline() <= self.alarm.time():
            if not self._work_on(lambda: self.store.lock_due(self._now(), _AGENTS_A_SLICE), fire):
                break

    def _work_on(
        self, lock: Callable[[], dict[str, AgentState]], do: Callable[[Batch], None]
    ) -> bool:
        with self.transaction() as steps:
            batch = Batch(self.kernel, lock())
            do(batch)
            self.store.write(batch.states, batch.changes)
            steps += batch.changes
        return bool(batch.states)

    def prune(self, before: int) -> int:
        return self.store.prune_all(before, self.transaction)

    def close(self) -> None:
        self.alarm.stop()
        with self.lock:
            if not self.closed:
                self.closed = True
                self.store.close()

    def _wake(self) -> float:
        try:
            self.delivery.drain()
            self.fire_due()
            now = self.alarm.time()
            if self._retain is not None and now >= self._next_prune:
                self._next_prune = now + min(_PRUNE_EVERY_MS, max(self._retain, _RETRY_MS))
                self.prune(now - self._retain)
            look_again = now + _LOOK_FOR_OTHERS_MS if self.store.shared else self._next_prune
            if self._is_manual:
                return NEVER
            # A deadline that is already past belongs to an agent that another worker holds.
            deadline = self.store.next_deadline()
            return min(look_again, deadline if deadline > now else now + 10)
        except StateMachineError as error:
            if self._is_manual:
                raise
            if not self.closed:
                self.delivery.queue.append(error)
                self.delivery.drain()
            return self.alarm.time() + _RETRY_MS

    def _now(self) -> int:
        return self.alarm.time() if self._is_manual or self.store.time is None else self.store.time

    def _check_open(self) -> None:
        if self.closed:
            raise StoreError("the engine is closed")


def _checked(intake: Intake, events: Sequence[Incoming]) -> list[Data]:
    checked = []
    for number, event in enumerate(events, 1):
        try:
            checked.append(
                NO_DATA if event.event is None else intake.check(event.event, event.data)
            )
        except InputError as error:
            raise InputError(
                f"event {number}: {error}" if len(events) > 1 else str(error)
            ) from None
    return checked


def _applied(batch: Batch, event: Incoming, data: Data, now: int) -> Result:
    agent, first = event.agent, len(batch.changes)
    at = now if event.at is None else event.at
    if event.event is None:
        batch.reach(agent, at)
        return result_of(agent, batch.changes[first:])
    before = batch.send(agent, event.event, data, at, event.id)
    return result_of(agent, batch.changes[first:], before, event.event, data, at)
