"""Fires timers as they fall due, and does the store's chores between them."""

import time
from collections.abc import Callable
from functools import partial

from statemachine import limits
from statemachine.errors import StateMachineError, StepError, StoreError, quoted
from statemachine.kernel.state import NEVER, AgentState
from statemachine.runtime.transactions import Transactions

# Long work is done in slices, so that senders get their turn and subscribers hear as it goes.
_AGENTS_A_SLICE = 200
TIMERS_A_SLICE = 2_000
_BETWEEN_SLICES_SECONDS = 0.005
_LOOK_FOR_OTHERS_MS = 250
_RETRY_MS = 1_000
_PRUNE_EVERY_MS = 600_000


class Scheduler:
    def __init__(self, transactions: Transactions, retain: int | None) -> None:
        self._transactions, self._retain = transactions, retain
        self._store, self._alarm = transactions.store, transactions.alarm
        self._next_prune = NEVER if retain is None else 0
        self._next_look = 0 if self._store.shared else NEVER
        self._is_stalled = False
        self._alarm.call(self._wake)

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        """Reads one agent or all. It takes the lock only if a timer is overdue, to fire it."""
        states, now = self._transactions.read(agent), self._alarm.time()
        if any(state.deadline <= now for state in states.values()) and self._can_fire():
            if agent is None:
                # On the real clock, the timer thread goes on with a catch-up that is longer.
                self._fire_due(limits.CATCH_UP if self._alarm.is_real else NEVER)
            else:
                self._fire(lambda _: self._store.lock([agent]))
            states = self._transactions.read(agent)
        if agent is None:
            self._transactions.delivery.drain()
        return states

    def catch_up(self, agent: str, until: int) -> None:
        """Fires one agent's due timers, up to a time, without holding up any other."""
        while self._fire(lambda _: self._store.lock([agent]), until) >= TIMERS_A_SLICE:
            self._give_way()

    def prune(self, before: int, between: Callable[[], object] = lambda: None) -> int:
        total = 0
        for count in self._store.prune(before, self._transactions.begin):
            total += count
            between()
        for name in self._store.holding_back(before):
            held = f"pruning kept the steps that the consumer {quoted(name)} has not read"
            self._transactions.delivery.report(StoreError(f"{held}; run it, or remove it"))
        self._transactions.delivery.drain()
        return total

    def _can_fire(self) -> bool:
        return not (self._transactions.closed or self._alarm.is_stopped or self._store.is_read_only)

    def _fire_due(self, most: float = NEVER) -> None:
        """Fires every due timer, across agents in the order of their deadlines."""
        lock_due = partial(self._store.lock_due, most=_AGENTS_A_SLICE)
        while self._can_fire() and self._store.next_deadline() <= self._alarm.time():
            fired = self._fire(lock_due)
            # The newest timers must not starve behind a long catch-up, or ones that cannot run.
            if self._is_stalled or (fired >= TIMERS_A_SLICE and self._alarm.is_real):
                each = TIMERS_A_SLICE // _AGENTS_A_SLICE
                fired += self._fire(partial(lock_due, latest_first=True), each=each)
                self._give_way()
            most -= fired
            if not fired or most <= 0:
                break

    def _fire(
        self,
        lock: Callable[[int], dict[str, AgentState]],
        until: float = NEVER,
        each: float = NEVER,
    ) -> float:
        """Fires one slice of timers in one transaction, and returns how many it fired."""
        with self._transactions.begin() as batch:
            now = self._transactions.now()
            batch.states, batch.allowance = lock(now), TIMERS_A_SLICE
            # Agents left for the next slice must not be overtaken by later timers of these.
            if len(batch.states) == _AGENTS_A_SLICE:
                until = max(state.deadline for state in batch.states.values())
            stalled = batch.fire(min(now, until), each)
            self._is_stalled = bool(stalled)
            for error in stalled:
                waits = "timers that call it will fire once an engine has that function"
                self._transactions.delivery.report(StepError(f"{error}; {waits}"))
        return TIMERS_A_SLICE - batch.allowance

    def _give_way(self) -> None:
        if self._alarm.is_real:
            time.sleep(_BETWEEN_SLICES_SECONDS)

    def _wake(self) -> float:
        delivery = self._transactions.delivery
        try:
            delivery.drain()
            self._fire_due()
            return self._do_chores() if self._can_fire() else NEVER
        except StateMachineError as error:
            if not self._alarm.is_real:
                raise
            if not self._transactions.closed:
                delivery.queue.append(error)
                delivery.drain()
            return self._alarm.time() + _RETRY_MS

    def _do_chores(self) -> float:
        """Prunes and tidies when it is time to. Returns when to wake next."""
        now = self._alarm.time()
        if self._retain is not None and now >= self._next_prune:
            self._next_prune = now + min(_PRUNE_EVERY_MS, max(self._retain, _RETRY_MS))
            self.prune(now - self._retain, between=self._fire_due)
        if not self._alarm.is_real:
            return NEVER
        if now >= self._next_look:
            self._next_look = now + _LOOK_FOR_OTHERS_MS
            self._store.tidy()
        if (deadline := self._store.next_deadline()) <= now:
            # Another worker holds that agent, or has the function that it needs.
            deadline = now + (_LOOK_FOR_OTHERS_MS if self._is_stalled else 10)
        return min(deadline, self._next_look, self._next_prune)
