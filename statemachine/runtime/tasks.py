"""Runs tasks: claims ready attempts, gives them to their handlers, and reports how they ended.

The agents' own states are the queue. A claim, an end and a loss are each a call on the commit path,
which the kernel drops if the attempt is stale, so an end is applied at most once.
"""

import re
import time
import weakref
from collections import Counter, deque
from contextlib import suppress
from functools import partial
from threading import Event, Lock

from statemachine.errors import (
    BusyError,
    DamagedAgentError,
    InputError,
    StateMachineError,
    StepError,
    StoreError,
)
from statemachine.kernel import tasks
from statemachine.kernel.advance import advance
from statemachine.kernel.agents import Agents, AgentStep, Sent
from statemachine.kernel.invocations import Invocation
from statemachine.kernel.state import AgentState
from statemachine.runtime.attempts import Attempt, Handler, SpareLoop, Threads
from statemachine.runtime.clocks import Alarm, EngineThread
from statemachine.runtime.commits import Call, Changes, Commits, Work
from statemachine.runtime.leases import HANDLER, WORKER, Leases, live_leases
from statemachine.runtime.reader import handled_elsewhere
from statemachine.runtime.scheduler import WHILE_IT_LASTS_SECONDS
from statemachine.runtime.stores.base import UnstorableError
from statemachine.runtime.stores.sql import SqlStore
from statemachine.runtime.transaction import Transaction

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 0.02
_SWEEP_SECONDS = 1.0
# Candidates beyond the free places, since other workers may win the first ones.
_SPARE_CANDIDATES = 16
_SWEPT_AT_ONCE = 10_000
# Plain handlers that were cancelled and have not returned. Past this, no more attempts start.
_ABANDONED_THREADS = 1_000
# An end that has waited longer than this for a commit is dated when it happened. Otherwise a locked
# store would turn a result that came in time into a timeout.
_DELAYED_MS = 50


class TaskRunner:
    def __init__(self, commits: Commits, leases: Leases | None) -> None:
        self._commits, self._store, self._leases = commits, commits.store, leases
        self.handlers: dict[str, Handler] = {}
        self._is_closing = False
        self._thread: EngineThread | None = None
        self._forget_attempts()

    def _forget_attempts(self) -> None:
        self._spare, self._threads, self._lock = SpareLoop(), Threads(), Lock()
        # Claimed, and neither reported nor cancelled. Only the runner's thread changes it.
        self._running: set[Attempt] = set()
        self._abandoned: set[Attempt] = set()
        self._signals = _Signals(self._commits.alarm)
        self._next_poll = self._next_sweep = 0.0
        self._unhandled: set[str] = set()

    def handle(self, name: str, handler: Handler) -> None:
        self.start()
        if (leases := self._leases) and self._store.shared:
            leases.notice_fork()
            self._commits.run(lambda it: leases.announce(it.writer, f"{HANDLER}{name}:"))
        self.handlers = {**self.handlers, name: handler}
        self._signals.woken.set()

    def start(self) -> None:
        if self._thread and not self._thread.is_alive() and not self._is_closing:
            # A fork leaves the thread behind, with the parent's attempts.
            self._thread = None
            self._forget_attempts()
        with self._lock:
            if self._thread is None:
                self._commits.watchers.add(self._signals.changed)
                self._commits.stage_delayed = self._signals.stage_delayed
                args = (weakref.ref(self), self._signals.woken)
                self._thread = EngineThread(None, _run, "statemachine-tasks", args, daemon=True)
                self._thread.start()

    def close(self) -> None:
        """Commits the ends that have come. The other attempts are lost, and so run again."""
        self._is_closing = True
        if self._thread and self._thread.is_alive():
            self._signals.woken.set()
            self._thread.join()
            for attempt in self._running:
                attempt.cancel()
            self._spare.close()

    def turn(self) -> float | None:
        """Does what there is to do, and returns how long to wait, or None once it has closed."""
        is_last, delivery = self._is_closing, self._commits.delivery
        try:
            must_retry = self._report_and_claim(claims=not is_last)
            self._cancel_stale()
            if time.monotonic() >= self._next_sweep and not is_last:
                self._next_sweep = time.monotonic() + _SWEEP_SECONDS
                self._recover_lost()
                self._report_unhandled()
        except Exception as error:
            known = error if isinstance(error, StateMachineError) else StepError(repr(error))
            delivery.report(known, WHILE_IT_LASTS_SECONDS)
            must_retry = False
            time.sleep(0 if is_last else _POLL_SECONDS)
        delivery.drain()
        return None if is_last else _RETRY_SECONDS if must_retry else _POLL_SECONDS

    def _holder(self) -> str:
        return self._leases.holder if self._leases else ""

    def _report_and_claim(self, *, claims: bool) -> bool:
        """Does both in one commit. Returns whether another worker was in the way."""
        queue = self._signals.ended
        ended = [queue[index] for index in range(len(queue))]
        ends = [_End(attempt) for attempt in ended if attempt in self._running]
        free = self._free_places(ended) if claims else Counter()
        candidates: dict[str, str] = {}
        for name, count in free.items():
            candidates |= self._store.with_tasks(f" ready:{name} ", count + _SPARE_CANDIDATES)
        # An end may start its agent's next task, which then needs no commit of its own.
        candidates |= {end.attempt.agent: "" for end in ends}
        claim = _Claim(list(candidates), free, self._holder())
        if candidates:
            self._commits.submit([*ends, claim])
        for _ in ended:
            self._abandoned.discard(queue.popleft())
        for end in ends:
            if end.error is None:
                self._running.discard(end.attempt)
                continue
            if isinstance(end.error, UnstorableError) or not isinstance(end.error, StoreError):
                end.attempt.error = f"its result could not be applied: {end.error}"
            if isinstance(end.error, DamagedAgentError):
                self._running.discard(end.attempt)
            else:
                queue.append(end.attempt)
        if candidates:
            for agent, invocation in claim.outcome():
                handler = self.handlers[invocation.task]
                attempt = Attempt(agent, invocation, handler, self._spare, self._signals.on_end)
                self._running.add(attempt)
                attempt.start(self._threads)
        return claim.was_busy or any(end.error for end in ends)

    def _free_places(self, ended: list[Attempt]) -> Counter[str]:
        if len(self._abandoned) >= _ABANDONED_THREADS:
            return Counter()
        usable = {
            name: handler.concurrency
            for name, handler in self.handlers.items()
            if not (handler.loop and handler.loop.is_closed())
        }
        return Counter(usable) - Counter(it.task.name for it in self._running.difference(ended))

    def _cancel_stale(self) -> None:
        """This engine's commits name their agents. Other workers' changes are found by polling."""
        changed = self._signals.take_changed()
        if is_polling := self._store.shared and time.monotonic() >= self._next_poll:
            self._next_poll = time.monotonic() + _POLL_SECONDS
        for attempt in list(self._running):
            # Commits may be told out of order, so only the store can say that it is stale.
            seen = changed.get(attempt.agent, ())
            if not is_polling and all(_is_running(attempt, state) for state in seen):
                continue
            state = None
            with suppress(DamagedAgentError):
                state = self._store.read(attempt.agent).get(attempt.agent)
            if not _is_running(attempt, state):
                self._running.discard(attempt)
                self._abandoned.add(attempt)
                attempt.cancel()
                self._signals.woken.set()

    def _recover_lost(self) -> None:
        """Makes the attempts of workers that are gone ready again."""
        store, mine = self._store, self._holder()
        if not (isinstance(store, SqlStore) and store.shared):
            return
        others = {lease.holder for lease in live_leases(store, WORKER)} - {mine}
        # An attempt of ours that is not running was claimed by a commit whose answer was lost.
        running = Counter(attempt.agent for attempt in self._running)
        for agent, marks in store.with_tasks(" running:", _SWEPT_AT_ONCE).items():
            holders = Counter(re.findall(r" held:(\S+)", marks))
            if holders.pop(mine, 0) > running[agent] or holders.keys() - others:
                self._commits.submit([Work(partial(self._lose, store, agent))])

    def _lose(self, store: SqlStore, agent: str, transaction: Transaction) -> None:
        others = {it.holder for it in live_leases(store, WORKER, transaction.writer)}
        others.discard(self._holder())
        ours = {_identity(it.invocation) for it in self._running if it.agent == agent}
        now = transaction.now
        if (state := _caught_up(transaction, agent, now)) is None:
            return
        for seen in tasks.invocations(state):
            is_lost = seen.holder not in others and _identity(seen) not in ours
            if is_lost and (state := transaction.agents.get(agent)):
                _conclude(transaction, agent, state, seen, tasks.lost(state, seen, now), now)

    def _report_unhandled(self) -> None:
        """A task has to be seen waiting twice, so that a handler has time to be registered."""
        if not self._commits.alarm.is_real:
            return
        declared = {name for _, it in self._store.kernel.definition.family() for name in it.tasks}
        missing = declared - self.handlers.keys()
        waiting = {name for name in missing if self._store.with_tasks(f" ready:{name} ", 1)}
        waiting -= handled_elsewhere(self._store) if waiting else set()
        for name in waiting & self._unhandled:
            advice = f"call engine.handle({name!r}, …) in a worker, or give 'serve' --functions"
            error = StepError(f"the task {name!r} waits, since no worker handles it; {advice}")
            self._commits.delivery.report(error, 3 * _SWEEP_SECONDS)
        self._unhandled = waiting


class _Signals:
    """What other threads tell the runner. It is apart, so that they keep no runner alive."""

    def __init__(self, alarm: Alarm) -> None:
        self._alarm = alarm
        self.woken, self.ended = Event(), deque[Attempt]()
        self._changed = deque[Changes]()

    def changed(self, agents: Changes) -> None:
        self._changed.append(agents)
        self.woken.set()

    def take_changed(self) -> dict[str, list[AgentState | None]]:
        states: dict[str, list[AgentState | None]] = {}
        for _ in range(len(self._changed)):
            for agent, state in self._changed.popleft().items():
                states.setdefault(agent, []).append(state)
        return states

    def on_end(self, attempt: Attempt) -> None:
        attempt.ended_at = self._alarm.time()
        self.ended.append(attempt)
        self.woken.set()

    def stage_delayed(self, transaction: Transaction) -> None:
        """The runner still reports these ends itself, and finds them stale, or meets the error."""
        for attempt in self.ended.copy():
            if (delay := self._alarm.time() - attempt.ended_at) > _DELAYED_MS:
                with suppress(BusyError, DamagedAgentError, InputError, StepError):
                    _end(transaction, attempt, transaction.now - delay)


def _run(reference: "weakref.ref[TaskRunner]", woken: Event) -> None:
    while runner := reference():
        woken.clear()
        if (pause := runner.turn()) is None:
            return
        del runner
        woken.wait(pause)


class _Claim(Call[list[tuple[str, Invocation]]]):
    """Claims the candidates' ready attempts, as far as there are free places."""

    was_busy = False

    def __init__(self, candidates: list[str], free: Counter[str], holder: str) -> None:
        self._candidates, self._free, self._holder = candidates, free, holder

    def work(self, transaction: Transaction) -> list[tuple[str, Invocation]]:
        free, claimed = self._free.copy(), []
        transaction.writer.prepare(self._candidates[: free.total()], (), wait=False)
        for agent in self._candidates:
            if not free.total():
                break
            try:
                state = _caught_up(transaction, agent, transaction.now)
            except (BusyError, InputError, StepError):
                self.was_busy = True
                continue
            except DamagedAgentError:
                transaction.writer.unschedule(agent)
                continue
            if state is None:
                continue
            for seen in tasks.invocations(state):
                if free[seen.task] and seen.phase == "ready":
                    progress = tasks.claimed(state, seen, self._holder, transaction.now)
                    assert progress is not None
                    transaction.stage({agent: (state := progress.state)})
                    free[seen.task] -= 1
                    claimed.append((agent, seen))
        return claimed


class _End(Call[None]):
    """Applies an attempt's result or failure."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.agents = attempt, [attempt.agent]

    def work(self, transaction: Transaction) -> None:
        _end(transaction, self.attempt, transaction.now)


def _end(transaction: Transaction, attempt: Attempt, at: int) -> None:
    if (state := _caught_up(transaction, attempt.agent, at)) is None:
        return
    seen = attempt.invocation
    if attempt.error is None:
        report = tasks.succeeded(state, seen, attempt.result, at)
    else:
        report = tasks.failed(state, seen, attempt.error, at)
    _conclude(transaction, attempt.agent, state, seen, report, at)


def _conclude(
    transaction: Transaction,
    agent: str,
    state: AgentState,
    seen: Invocation,
    report: tasks.Progress | None,
    at: int,
) -> None:
    """Applies an attempt's end. If that step fails, the task fails; if that does, it is dropped."""
    try:
        _apply(transaction, agent, report, at)
    except (InputError, StepError) as error:
        cause = f"its end could not be applied: {error}"
        try:
            _apply(transaction, agent, tasks.abandoned(state, seen, cause, at), at)
        except (InputError, StepError) as second:
            state = tasks.dropped(state, seen.invoke)
            failure = StepError(f"the end of the task {seen.task!r} was dropped: {second}")
            transaction.stage({agent: state}, [AgentStep(agent, state, False, error=failure)])


def _caught_up(transaction: Transaction, agent: str, until: int) -> AgentState | None:
    """Fires the agent's due timers, so that an attempt whose time is up is stale."""
    if transaction.agents.get(agent) is None:
        return None
    progress = advance(transaction.agents, Sent(agent), until)
    transaction.stage(progress.states, progress.steps)
    return transaction.agents.get(agent)


def _apply(transaction: Transaction, agent: str, report: tasks.Progress | None, at: int) -> None:
    if report is None:
        return
    states = {agent: report.state}
    agents = Agents(transaction.agents.kernel, states, transaction.agents)
    progress = advance(agents, Sent(agent, report.event, report.data), at)
    transaction.stage(states | progress.states, progress.steps)


def _is_running(attempt: Attempt, state: AgentState | None) -> bool:
    current = tasks.invocations(state) if state else ()
    running = [_identity(it) for it in current if it.phase == "running"]
    return _identity(attempt.invocation) in running


def _identity(invocation: Invocation) -> tuple[str, str, int]:
    return invocation.invoke, invocation.serial, invocation.attempt
