"""Fires timers as they fall due, and does the store's chores between them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from statemachine import limits
from statemachine.errors import (
    BusyError,
    DamagedAgentError,
    StateMachineError,
    StepError,
    StoreError,
)
from statemachine.kernel.advance import advance, next_timer
from statemachine.kernel.agents import Agents, Progress
from statemachine.kernel.state import NEVER, AgentState
from statemachine.runtime.clocks import rewound
from statemachine.runtime.commits import Commits
from statemachine.runtime.leases import Leases
from statemachine.runtime.retention import Retention
from statemachine.runtime.stores.base import UnstorableError
from statemachine.runtime.transaction import WRONGLY_AHEAD_MS, LongTransaction, Transaction

# Long work is done in slices, so that senders get their turn and subscribers hear as it goes.
_AGENTS_A_SLICE = 200
TIMERS_A_SLICE = 2_000
_BETWEEN_SLICES_SECONDS = 0.005
POLL_MS = 250
_RETRY_MS = 1_000
_LATE_MS = 5_000
# A fault that is seen at every try stops counting as a trouble soon after the last.
WHILE_IT_LASTS_SECONDS = 10


class Scheduler:
    def __init__(self, commits: Commits, leases: Leases | None, retain: int | None) -> None:
        self._commits, self._leases = commits, leases
        self.store, self.alarm = commits.store, commits.alarm
        self._retention = None if retain is None else Retention(commits, retain)
        self._next_poll = 0 if self.store.shared else NEVER
        self._set_back = self.alarm.set_back
        # Whether the last slice left timers due that it could not fire.
        self._is_stalled = False
        self._is_paused = False
        # Whether the store failed the timer thread's last round.
        self.is_store_failing = False
        # A manual clock wakes it at every move, mostly for nothing.
        self._has_only_timers = not self.alarm.is_real and retain is None
        # Whether the timers that fell due before the engine opened may have yet to fire.
        self.is_behind = self.store.shared
        self.alarm.call(self._wake)

    def catch_up_senders(self, until: float = NEVER) -> bool:
        """Before the first calls: any agent's overdue timer may send to the one that they name.

        Returns False if the store is locked, as it may be by the caller's own transaction.
        """
        store = self.store
        if (
            not store.kernel.definition.addresses_agents
            or store.next_deadline() > self.alarm.time()
        ):
            self.is_behind = False
        elif store.next_deadline() <= until:
            if store.is_locked():
                return False
            self.fire_due(limits.CATCH_UP, until)
            self.is_behind = until != NEVER
        return True

    def stage_overdue(self, transaction: Transaction, until: float) -> None:
        """As `catch_up_senders`, inside the transaction that has the lock.

        No subscriber hears of a host's transaction. So unless a message between families makes
        their order matter, the timers are left to the engine's own thread.
        """
        names = [agent for _, agent in transaction.due(limits.CATCH_UP)] if self._can_fire() else []
        progress = self._advanced(names, until, limits.CATCH_UP, transaction)
        locate = transaction.agents.kernel.locate
        received = (step for step in progress.steps if step.sender)
        if any(locate(step.sender or "").root != locate(step.agent).root for step in received):
            transaction.stage(progress.states, progress.steps)

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        """Reads one agent or all, after firing overdue timers if the store can be written."""
        store, now = self.store, self.alarm.time()
        if self.is_behind:
            with suppress(StoreError):
                self.catch_up_senders()
        states = store.read(agent)
        is_due = any(state.deadline <= now for state in states.values())
        if states and store.kernel.children and not is_due:
            is_due = store.next_deadline() <= now
        if is_due and self._can_fire():
            try:
                self._fire_before_read(agent)
            except StoreError as error:
                self._commits.delivery.report(error, WHILE_IT_LASTS_SECONDS)
            states = store.read(agent)
        if agent is None:
            self._commits.delivery.drain()
        return states

    def _fire_before_read(self, agent: str | None) -> None:
        """A reader may be inside its own transaction, so it does not wait for the write lock."""
        if self.store.is_locked():
            if self.store.next_deadline() < self.alarm.time() - _LATE_MS:
                raise StoreError("timers are overdue, and another connection has the store locked")
        elif agent is None:
            # On the real clock, the timer thread goes on with a catch-up that is longer.
            self.fire_due(limits.CATCH_UP if self.alarm.is_real else NEVER)
        else:
            self._commits.run(partial(self._fire, [agent], NEVER, TIMERS_A_SLICE))

    def catch_up(self, agent: str, until: int) -> None:
        """Fires one agent's due timers, up to a time, without holding up any other."""
        fire = partial(self._fire, [agent], until, TIMERS_A_SLICE)
        while self._commits.run(fire) >= TIMERS_A_SLICE:
            self._give_way()

    def fire_due(self, most: float = NEVER, until: float = NEVER) -> None:
        """Fires every due timer, across agents in the order of their deadlines."""
        while self._can_fire() and self.store.next_deadline() <= min(self.alarm.time(), until):
            try:
                fired = self._commits.run(partial(self._fire_earliest, until))
                # The newest timers must not starve behind a long catch-up, or ones that cannot run.
                is_long = self._is_stalled or (fired >= TIMERS_A_SLICE and self.alarm.is_real)
                if is_long and until == NEVER:
                    fired += self._commits.run(self._fire_latest)
                    self._give_way()
            except UnstorableError:
                fired = self._fire_one_at_a_time()
            most -= fired
            if not fired or most <= 0:
                break

    def stage_due(self, transaction: LongTransaction) -> None:
        """As `fire_due`, inside a replay's transaction."""
        while transaction.has_due() and self._fire_earliest(NEVER, transaction):
            pass

    def pause(self) -> None:
        """Holds back overdue timers, while events from before their deadlines are applied."""
        self._is_paused = True

    def resume(self) -> None:
        self._is_paused = False
        self.alarm.set_soon()

    def _can_fire(self) -> bool:
        is_off = self._commits.closed or self.alarm.is_stopped or self.store.is_read_only
        return not (is_off or self._is_paused)

    def _fire_earliest(self, until: float, transaction: Transaction) -> int:
        self._is_stalled = False
        due = transaction.due(_AGENTS_A_SLICE)
        # Agents left for the next slice must not be overtaken by later timers of these.
        until = min(until, due[-1][0]) if len(due) == _AGENTS_A_SLICE else until
        fired = self._fire([agent for _, agent in due], until, TIMERS_A_SLICE, transaction)
        # A stored deadline may be early, and writing the agent again puts it right.
        for deadline, agent in [item for item in due if item[1] not in transaction.agents.states]:
            with suppress(BusyError, DamagedAgentError):
                state = transaction.agents.get(agent)
                if state and state.deadline > deadline:
                    transaction.stage({agent: state})
                    fired += 1
        return fired

    def _fire_latest(self, transaction: Transaction) -> int:
        transaction.flush()
        due = transaction.writer.due(transaction.now, _AGENTS_A_SLICE, latest_first=True)
        transaction.writer.prepare([agent for _, agent in due], (), wait=False)
        each = TIMERS_A_SLICE // _AGENTS_A_SLICE
        return sum(self._fire([agent], NEVER, each, transaction) for _, agent in due)

    def _fire_one_at_a_time(self) -> int:
        """Finds the timers whose steps the store cannot take, and drops them."""
        due = self._commits.run(lambda it: it.due(_AGENTS_A_SLICE))
        for _, agent in due:
            try:
                self._commits.run(partial(_fire_next, agent, None))
            except UnstorableError as error:
                self._commits.run(partial(_fire_next, agent, StepError(str(error))))
        return len(due)

    def _fire(self, names: list[str], until: float, budget: int, transaction: Transaction) -> int:
        """Fires the timers of these agents and their families, and returns how many it fired."""
        progress = self._advanced(names, until, budget, transaction)
        transaction.stage(progress.states, progress.steps)
        self._report(progress.postponed)
        return progress.fired

    def _advanced(
        self, names: list[str], until: float, budget: int, transaction: Transaction
    ) -> Progress:
        transaction.writer.prepare(names, (), wait=False)
        states = {}
        for agent in names:
            try:
                if state := transaction.agents.get(agent):
                    states[agent] = state
            except BusyError:
                self._is_stalled = True
            except DamagedAgentError:
                transaction.writer.unschedule(agent)
                self._is_stalled = True
        agents = Agents(transaction.agents.kernel, states, transaction.agents)
        return advance(agents, None, int(min(transaction.now, until)), budget)

    def _report(self, postponed: Iterable[StateMachineError]) -> None:
        for error in postponed:
            self._is_stalled = True
            if not isinstance(error, BusyError):
                waits = "timers that call it will fire once an engine has that function"
                self._commits.delivery.report(StepError(f"{error}; {waits}"))

    def _give_way(self) -> None:
        if self.alarm.is_real:
            time.sleep(_BETWEEN_SLICES_SECONDS)

    def _wake(self) -> float:
        delivery = self._commits.delivery
        try:
            delivery.drain()
            if self._has_only_timers and self.store.next_deadline() > self.alarm.time():
                return NEVER
            if self._set_back != self.alarm.set_back and self._can_fire():
                self._follow_the_clock()
            self.fire_due()
            self.is_behind &= self._is_paused
            next_wake = self._do_chores() if self._can_fire() else NEVER
            self.is_store_failing = False
            return next_wake
        except Exception as error:
            self.is_store_failing = isinstance(error, StoreError)
            if not self.alarm.is_real:
                raise
            if not self._commits.closed:
                known = error if isinstance(error, StateMachineError) else StepError(repr(error))
                delivery.report(known, WHILE_IT_LASTS_SECONDS)
                delivery.drain()
            return self.alarm.time() + _RETRY_MS

    def _follow_the_clock(self) -> None:
        """The clock was set far back, so the timers of the agents that are now ahead go with it."""
        total = self.alarm.set_back
        with self._commits.transaction(exclusive=True) as transaction:
            now = transaction.now
            for page in transaction.writer.everyone():
                for agent, state in page.items():
                    if state.now > now + WRONGLY_AHEAD_MS:
                        by = max(total - self._set_back, state.now - now)
                        transaction.stage({agent: rewound(state, by)})
        self._set_back = total

    def _do_chores(self) -> float:
        """Prunes and tidies when it is time to. Returns when to wake next."""
        now = self.alarm.time()
        next_prune = self._retention.prune_if_due(self.fire_due) if self._retention else NEVER
        if not self.alarm.is_real:
            return NEVER
        if self.store.shared and not now < self._next_poll <= now + POLL_MS:
            self._next_poll = now + POLL_MS
            self.store.tidy()
            if self._leases:
                self._leases.notice_fork()
        if (deadline := self.store.next_deadline()) <= now:
            # Another worker holds that agent, or has the function that it needs.
            deadline = now + (POLL_MS // 5 if self._is_stalled else 10)
        return min(deadline, self._next_poll, next_prune)


def _fire_next(agent: str, failure: StepError | None, transaction: Transaction) -> None:
    # The next slice reports what is in the way: damage, another worker or a missing function.
    with suppress(BusyError, DamagedAgentError, StepError):
        state = transaction.agents.get(agent)
        if state and state.deadline <= transaction.now:
            progress = next_timer(transaction.agents, agent, failure)
            transaction.stage(progress.states, progress.steps)
