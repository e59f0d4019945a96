"""The one way to change a store. Calls that wait for it together share one commit.

A caller that finds nobody committing commits its own call at once. Those that arrive meanwhile
queue up, and the first of them then commits them all, in order, in one transaction. Each call still
succeeds or fails by itself, since it stages nothing until its work is done.
"""

import os
import random
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock, get_ident
from typing import Any, Generic, TypeVar

from statemachine.errors import (
    BusyError,
    ConflictError,
    DamagedAgentError,
    StoreError,
)
from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import AgentState
from statemachine.runtime import log
from statemachine.runtime.clocks import Alarm
from statemachine.runtime.delivery import Delivery
from statemachine.runtime.locks import OutageLock, StoreTimeoutError, around_forks
from statemachine.runtime.stores.base import EventKey, Store, UnstorableError, Writer
from statemachine.runtime.stores.memory import MemoryStore
from statemachine.runtime.transaction import Transaction

# How long a call is tried again while another worker holds its agents.
BUSY_SECONDS = 10.0
# A call that has lost this often asks its transaction to wait, which delays the others in it.
_TRIES_BEFORE_WAITING = 4
_WAIT_EVERY_SECONDS = 0.5

_Answer = TypeVar("_Answer")
# The new states of the agents that a commit changed. None stands for one that was removed.
Changes = Mapping[str, AgentState | None]


class Call(Generic[_Answer]):
    """Work for a transaction. It may be run more than once, and only the last run counts."""

    # What it will ask for, if that is known.
    agents: Collection[str] = ()
    ids: Collection[EventKey] = ()
    answer: _Answer
    error: BaseException | None = None
    tries = 0
    _give_up_at = 0.0

    def work(self, transaction: Transaction) -> _Answer:
        raise NotImplementedError

    def retry_after(self) -> float | None:
        """After a try that set `error`: the seconds until the next one, or None to give up."""
        if not isinstance(self.error, BusyError):
            return None
        if self.error.agent not in self.agents:
            self.agents = [*self.agents, self.error.agent]
        self.tries += 1
        self._give_up_at = self._give_up_at or time.monotonic() + BUSY_SECONDS
        if time.monotonic() > self._give_up_at:
            return None
        return random.random() * min(0.05, 0.001 * self.tries**2)

    def outcome(self) -> _Answer:
        if self.error is not None:
            raise self.error
        return self.answer


class Work(Call[_Answer]):
    def __init__(self, function: Callable[[Transaction], _Answer]) -> None:
        self._function = function

    def work(self, transaction: Transaction) -> _Answer:
        return self._function(transaction)


class _Caller:
    """A thread that waits until its calls are done, or until it is its turn to commit."""

    __slots__ = ("calls", "gate", "is_done")

    def __init__(self, calls: Sequence[Call[Any]]) -> None:
        self.calls, self.is_done, self.gate = calls, False, Lock()
        self.gate.acquire()


class Commits:
    def __init__(self, store: Store, alarm: Alarm) -> None:
        self.store, self.alarm, self.delivery = store, alarm, Delivery()
        store.report = self.delivery.report
        # Each is called after a commit with the agents that it changed, and must return at once.
        self.watchers: set[Callable[[Changes], object]] = set()
        # Stages what happened earlier and has been held up, so that no later call overtakes it.
        self.stage_delayed: Callable[[Transaction], None] | None = None
        # Empty while the engine is open, and then the message for those who still call it.
        self.closed = ""
        self._lock = OutageLock()
        self._next_wait = 0.0
        self._start_queue()
        around_forks(self)

    def _start_queue(self) -> None:
        self._queue: list[_Caller] = []
        self._queue_lock, self._has_leader = Lock(), False
        self._next_leader: _Caller | None = None
        # The thread that is inside a transaction.
        self._thread = 0
        self._followers = 0

    def run(self, work: Callable[[Transaction], _Answer]) -> _Answer:
        return self.call(Work(work))

    def call(self, call: Call[_Answer], connection: object = None) -> _Answer:
        """Returns once the call has committed or, with `connection`, joined the host's."""
        while True:
            if connection is None:
                self.submit((call,))
            else:
                self._join(call, connection)
            if call.error is None or (pause := call.retry_after()) is None:
                break
            time.sleep(pause)
        self.delivery.drain()
        return call.outcome()

    def submit(self, calls: Sequence[Call[Any]]) -> None:
        """Tries each call once, and returns when each has its `answer` or its `error`."""
        if self._thread == get_ident():
            raise StoreError("a host function cannot call the engine that is running it")
        with self._queue_lock:
            caller = _Caller(calls) if self._has_leader else None
            self._has_leader = True
            if caller:
                self._queue.append(caller)
        if caller is None:
            self._lead(calls, [])
            return
        self._wait(caller)
        if not caller.is_done:
            with self._queue_lock:
                group, self._queue = self._queue, []
            self._lead([call for member in group for call in member.calls], group[1:])

    def _wait(self, caller: _Caller) -> None:
        try:
            caller.gate.acquire()
        except BaseException:
            with self._queue_lock:
                if caller in self._queue:
                    self._queue.remove(caller)
                    if caller is self._next_leader:
                        self._hand_over()
            raise

    def _hand_over(self) -> None:
        self._has_leader = bool(self._queue)
        self._next_leader = self._queue[0] if self._queue else None
        if self._next_leader:
            self._next_leader.gate.release()

    def _lead(self, calls: Sequence[Call[Any]], waiting: list[_Caller]) -> None:
        """Commits the calls, which are this thread's own and those of the `waiting` callers."""
        try:
            self._commit(calls)
        except StoreTimeoutError as outage:
            # Those behind would each wait as long again.
            with self._queue_lock:
                waiting, self._queue = waiting + self._queue, []
            _fail([*calls, *(call for caller in waiting for call in caller.calls)], outage)
        except Exception as error:
            _fail(calls, error)
        except BaseException:
            _fail(calls, StoreError("the commit was interrupted; send again with the same id"))
            raise
        finally:
            # These wake first, so that their next calls can join the next commit.
            for caller in waiting:
                caller.is_done = True
                caller.gate.release()
            with self._queue_lock:
                self._hand_over()

    def _commit(self, calls: Sequence[Call[Any]]) -> None:
        try:
            with self.transaction() as transaction:
                self._work(transaction, calls)
        except UnstorableError as error:
            if len(calls) == 1:
                calls[0].error = error
                return
            for call in calls:
                try:
                    self._commit([call])
                except StoreError as failure:
                    call.error = failure

    def _work(self, transaction: Transaction, calls: Sequence[Call[Any]]) -> None:
        if transaction.writer.time is not None:
            self._prepare(transaction.writer, calls)
        if self.stage_delayed:
            self.stage_delayed(transaction)
        postponed = transaction.postponed
        for call in calls:
            try:
                if postponed and (held := postponed.intersection(call.agents)):
                    raise BusyError(f"an earlier call for {min(held)!r} still waits", min(held))
                call.answer, call.error = call.work(transaction), None
            except BusyError as error:
                call.error = error
                postponed.update(call.agents)
            except (DamagedAgentError, ConflictError) as error:
                call.error = error
            except StoreError:
                raise
            except Exception as error:
                call.error = error

    def _prepare(self, writer: Writer, calls: Sequence[Call[Any]]) -> None:
        is_starving = any(call.tries >= _TRIES_BEFORE_WAITING for call in calls)
        if wait := is_starving and time.monotonic() >= self._next_wait:
            self._next_wait = time.monotonic() + _WAIT_EVERY_SECONDS
        agents = {agent for call in calls for agent in call.agents}
        writer.prepare(agents, [key for call in calls for key in call.ids], wait=wait)

    def _join(self, call: Call[Any], connection: object) -> None:
        """It bypasses the queue, whose leader may be waiting for the host's locks."""
        self._check_open()
        with self.store.join(connection) as writer:
            transaction = Transaction(writer, writer.kernel or self.store.kernel, self.alarm)
            self._work(transaction, [call])
            transaction.flush()
        self.alarm.set_soon()

    @contextmanager
    def transaction(
        self, kind: type[Transaction] = Transaction, *, exclusive: bool = False
    ) -> Iterator[Transaction]:
        """A transaction for one caller. The caller then drains `delivery`."""
        with self._lock:
            self._check_open()
            self._thread = get_ident()
            try:
                with self.store.transaction(exclusive=exclusive) as writer:
                    kernel = writer.kernel or self.store.kernel
                    yield (transaction := kind(writer, kernel, self.alarm))
                    transaction.flush()
            finally:
                self._thread = 0
            self.store.kernel = writer.kernel or kernel
            # An edit's steps wait for the first subscriber, since none exists at opening.
            self.delivery.add(transaction.steps, always=exclusive)
        states = transaction.states
        if states and self.alarm.is_real:
            self.alarm.set(min([state.deadline for state in states.values()]))
        if self.watchers and (states or transaction.steps):
            self.tell_watchers(states)

    def replace(
        self, store: MemoryStore, agent: str, old: AgentState, new: AgentState, id_: str | None
    ) -> bool:
        """Commits a step made outside the lock, unless it lost a race or more has to follow."""
        if new.deadline <= new.now or new.mail or new.refusal:
            return False
        with self._lock.plain:
            if store.states.get(agent) is not old or self.closed:
                return False
            if store.kernel.children and store.next_deadline() <= new.now:
                return False
            if id_ is not None:
                if new.is_ignored or id_ in store.ids[agent]:
                    return False
                store.remember(agent, id_, "")
            store.states[agent] = new
            if new.deadline != old.deadline:
                store.schedule(agent, new.deadline)
                self.alarm.set(new.deadline)
            delivery = self.delivery
            if not (delivery.wants_steps or ("structlog" in sys.modules and log.uses_structlog())):
                return True
            delivery.queue.append(AgentStep(agent, new, new.seq != old.seq))
        delivery.drain()
        return True

    def close(self) -> None:
        self.delivery.finish()
        with self._lock.plain:
            self.closed = self.closed or "the engine is closed"
            self._close_store_if_unread()
        self.tell_watchers({})

    @contextmanager
    def following(self, wake: Callable[[Changes], object]) -> Iterator[None]:
        """Adds a watcher. If the engine closes meanwhile, the store stays open for it to read."""
        with self._queue_lock:
            self._followers += 1
        self.watchers.add(wake)
        try:
            yield
        finally:
            self.watchers.discard(wake)
            with self._queue_lock:
                self._followers -= 1
            self._close_store_if_unread()

    def _close_store_if_unread(self) -> None:
        with self._queue_lock:
            if self.closed and not self._followers:
                self.store.close()

    def tell_watchers(self, agents: Changes) -> None:
        for wake in tuple(self.watchers):
            wake(agents)

    def _check_open(self) -> None:
        if self.closed:
            raise StoreError(self.closed)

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
                self.stage_delayed = None
                self._start_queue()
                self.alarm.after_fork()
                self.delivery.after_fork()
                if not (is_idle and is_unread):
                    self.closed = "this process forked in the middle of a step; open a new engine"


def _fail(calls: Iterable[Call[Any]], error: BaseException) -> None:
    for call in calls:
        call.error = error
