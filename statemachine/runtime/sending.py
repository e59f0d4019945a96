"""Applies sent events: all of a batch or none, as one call on the commit path."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from statemachine import limits
from statemachine.errors import (
    ConflictError,
    InputError,
    RefusedError,
    StepError,
)
from statemachine.kernel import commands
from statemachine.kernel.advance import CatchUpError, advance
from statemachine.kernel.agents import Agents, AgentStep, Sent
from statemachine.kernel.retry import first_acceptance
from statemachine.kernel.state import NO_DATA, AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime import scheduler as scheduling
from statemachine.runtime.commits import Call, Transaction
from statemachine.runtime.events import Incoming
from statemachine.runtime.result import Result, why_ignored
from statemachine.runtime.scheduler import Scheduler
from statemachine.runtime.stores.base import EventKey, Store
from statemachine.times import format_time, to_datetime

# So that a large batch is not refused for the timers that its own events start.
_TIMERS_AN_EVENT = 10


class Checkpoint(NamedTuple):
    """A source's own state, to be set to `new` if it is still `old`. None stands for absent."""

    name: str
    old: str | None
    new: str | None


class Sending(Call[list[Result]]):
    """Its events, after the timers that are due before them.

    If those timers are more than one slice, the events are rehearsed on a copy with no lock held.
    Unless that passes the catch-up limit, the timers are fired in slices and the call tries again.
    """

    _kernel: Kernel | None = None
    _refusal: RefusedError | None = None
    _is_rehearsed = False
    # A replay also gives the ends of tasks, which no other sender may forge.
    is_replay = False
    # A service refuses the event that would start one agent more than this.
    most_agents: int | None = None

    def __init__(
        self, scheduler: Scheduler, events: Sequence[Incoming], checkpoint: Checkpoint | None = None
    ) -> None:
        self._scheduler, self._events, self._checkpoint = scheduler, events, checkpoint
        self.agents = [event.agent for event in events]
        self.ids = [(event.agent, event.id) for event in events if event.id is not None]

    def check(self) -> "Sending":
        """Checks the events. A derived field may call a slow function, so no lock is held."""
        if self._kernel is None:
            store = self._scheduler.store
            try:
                self._check(kernel := store.kernel)
            except InputError:
                # Another worker may have put in force a definition that takes these events.
                store.refresh()
                if kernel is store.kernel:
                    raise
                self._check(store.kernel)
        return self

    def _check(self, kernel: Kernel) -> None:
        checked: list[Sent] = []
        alarm = self._scheduler.alarm
        try:
            for agent, event, given, at, id_ in self._events:
                if at is not None and alarm.is_real and at > alarm.time() + limits.AHEAD_MS:
                    raise InputError(
                        f"'at' is {format_time(at)}, over a minute in the future;"
                        " check the sender's clock and time zone, or leave 'at' out"
                    )
                own = kernel.locate(agent).kernel if kernel.children else kernel
                if event is None:
                    data = NO_DATA
                elif self.is_replay and event in own.invocations.by_ending:
                    data = own.intake.check_report(event, dict(given or {}))
                else:
                    data = own.intake.check(event, given)
                checked.append(Sent(agent, event, data, id_ if event else None))
        except InputError as error:
            where = f"event {len(checked) + 1}: " if len(self._events) > 1 else ""
            raise InputError(f"{where}{error}") from None
        self._kernel, self._checked = kernel, checked

    def work(self, transaction: Transaction) -> list[Result]:
        kernel, self._refusal = transaction.agents.kernel, None
        if kernel is not self._kernel:
            self._check(kernel)
        # A machine that sends messages gets no rehearsal, as a copy lacks the receivers. Nor does
        # a replay, whose clock has fired the timers.
        self._is_rehearsed |= kernel.sends_mail or self.is_replay
        draft, steps = Agents(kernel, None, transaction.agents), list[AgentStep]()
        budget = limits.CATCH_UP if self._is_rehearsed else scheduling.TIMERS_A_SLICE
        try:
            results, refused = self._play(draft, steps, transaction, transaction.now, budget)
        except CatchUpError:
            if not self._is_rehearsed:
                transaction.postponed.update(self.agents)
            raise
        if self.most_agents is not None:
            _limit_agents(transaction, draft, self.most_agents)
        if refused:
            self._refusal = _refusal_of(refused, draft, len(results), len(self._events))
            if refused.in_batch:
                transaction.stage({}, [refused])
                return []
        elif self._checkpoint:
            _save(transaction, self._checkpoint)
        transaction.stage(draft.states, steps)
        return results

    def _play(
        self,
        draft: Agents,
        steps: list[AgentStep],
        transaction: Transaction | None,
        now: int,
        budget: float,
    ) -> tuple[list[Result], AgentStep | None]:
        """Gives the results, up to the first command that is refused, and that command's step."""
        results: list[Result] = []
        applied: dict[EventKey, AgentStep] = {}
        budget += _TIMERS_AN_EVENT * len(self._events)
        for event, sent in zip(self._events, self._checked, strict=True):
            if sent.id is not None:
                # This takes the agent's lock, without which its ids may still change.
                draft.get(sent.agent)
                key = (sent.agent, sent.id)
                ignored = transaction.find_event(key) if transaction else None
                if key in applied:
                    ignored = why_ignored(applied[key]) or ""
                if ignored is not None:
                    results.append(Result("", None, _ignored=ignored))
                    continue
            at = now if event.at is None or self._is_live_command(sent) else event.at
            progress = advance(draft, sent, at, budget)
            draft.update(progress.states)
            steps += progress.steps
            budget -= progress.fired
            if (own := progress.own) is None:
                results.append(Result(sent.agent, progress.steps))
                continue
            if own.state.refusal:
                own.in_batch = bool(results)
                return results, own
            if sent.id is not None:
                applied[sent.agent, sent.id] = own
            made = own.state if len(progress.steps) == 1 else progress.steps
            results.append(Result(sent.agent, made, own.before, sent.event or "", sent.data, at))
        # An event dated long ago is refused if its agent could not then catch up with the present.
        for agent, state in draft.states.items():
            if now - state.deadline > limits.CATCH_UP:
                with suppress(StepError):
                    budget -= advance(draft, Sent(agent), now, budget + _TIMERS_AN_EVENT).fired
        return results, None

    def _is_live_command(self, sent: Sent) -> bool:
        """It is judged at the present, or an earlier `at` could get it past a guard."""
        assert self._kernel is not None
        commands = self._kernel.locate(sent.agent).kernel.definition.commands
        return self._scheduler.alarm.is_real and sent.event in commands

    def retry_after(self) -> float | None:
        if not isinstance(self.error, CatchUpError) or self._is_rehearsed:
            return super().retry_after()
        self._is_rehearsed, scheduler = True, self._scheduler
        store, now = scheduler.store, scheduler.alarm.time()
        try:
            self._play(
                Agents(store.kernel, None, _Committed(store)), [], None, now, limits.CATCH_UP
            )
            for agent, first in {event.agent: event.at for event in self._events[::-1]}.items():
                scheduler.catch_up(agent, now if first is None else first)
        except Exception as error:
            self.error = error
            return None
        return 0

    def outcome(self) -> list[Result]:
        results = super().outcome()
        if self._refusal:
            raise self._refusal
        return results


class _Committed:
    """A store's agents, read with no lock."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, agent: str) -> AgentState | None:
        return self._store.read(agent).get(agent)

    def due_in_family(self, root: str, by: int) -> Iterable[str]:
        return ()


def _limit_agents(transaction: Transaction, draft: Agents, most: int) -> None:
    new = [agent for agent in draft.states if transaction.agents.get(agent) is None]
    if count := sum(draft.kernel.locate(agent).parent is None for agent in new):
        transaction.flush()
        if transaction.writer.count_roots() + count > most:
            raise InputError(
                f"the service holds at most {most:,} agents; remove some with"
                " DELETE /api/agents/ID, or 'statemachine prune --agent'"
            )


def _save(transaction: Transaction, checkpoint: Checkpoint) -> None:
    name, old, new = checkpoint
    table, is_unchanged = "statemachine_checkpoints", "name = ? AND value = ? RETURNING 1"
    run = transaction.writer.run
    if old is None and new is None:
        is_saved = not run(f"SELECT 1 FROM {table} WHERE name = ?", (name,))
    elif old is None:
        query = f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        is_saved = bool(run(query, (name, new)))
    elif new is None:
        is_saved = bool(run(f"DELETE FROM {table} WHERE {is_unchanged}", (name, old)))
    else:
        is_saved = bool(run(f"UPDATE {table} SET value = ? WHERE {is_unchanged}", (new, name, old)))
    if not is_saved:
        raise ConflictError(f"another worker has changed the checkpoint {name!r}")


def _refusal_of(step: AgentStep, agents: Agents, index: int, count: int) -> RefusedError:
    assert step.state.refusal is not None
    assert step.before is not None
    reason, note = step.state.refusal
    allowed = [command.name for command in commands.allowed(step.before, step.state.now)]
    retry_at = first_acceptance(agents, step)
    where = f"event {index + 1}: " if count > 1 else ""
    message = f"{where}{step.event} was refused ({reason}): {note}"
    return RefusedError(
        message, reason, note, allowed, None if retry_at is None else to_datetime(retry_at)
    )
