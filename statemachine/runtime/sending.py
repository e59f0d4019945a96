"""Applies sent events: all of a batch or none, as one call on the commit path."""

from collections.abc import Iterable, Mapping, Sequence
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
from statemachine.kernel.state import NEVER, AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime import scheduler as scheduling
from statemachine.runtime.clocks import Alarm
from statemachine.runtime.commits import Call
from statemachine.runtime.events import Incoming
from statemachine.runtime.result import Result
from statemachine.runtime.scheduler import Scheduler
from statemachine.runtime.stores.base import EventKey, Store
from statemachine.runtime.transaction import Draft, Transaction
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
    _is_rehearsed = False
    # Whether timers from before the engine opened have to fire in this call's own transaction.
    _is_behind = False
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
            if self._scheduler.is_behind:
                self._is_behind = not self._scheduler.catch_up_senders(self._earliest())
            try:
                self._check(kernel := store.kernel)
            except InputError:
                # Another worker may have put in force a definition that takes these events.
                store.refresh()
                if kernel is store.kernel:
                    raise
                self._check(store.kernel)
        return self

    def _earliest(self) -> float:
        return min((event.at for event in self._events if event.at is not None), default=NEVER)

    def _check(self, kernel: Kernel) -> None:
        checked: list[Sent] = []
        alarm = self._scheduler.alarm
        try:
            for event in self._events:
                at = event.at
                if at is not None and alarm.is_real and at > alarm.time() + limits.AHEAD_MS:
                    raise InputError(
                        f"'at' is {format_time(at)}, over a minute in the future;"
                        " check the sender's clock and time zone, or leave 'at' out"
                    )
                checked.append(check_event(kernel, event))
        except InputError as error:
            where = f"event {len(checked) + 1}: " if len(self._events) > 1 else ""
            raise InputError(f"{where}{error}") from None
        self._kernel, self._checked = kernel, checked

    def work(self, transaction: Transaction) -> list[Result]:
        kernel = transaction.agents.kernel
        if kernel is not self._kernel:
            self._check(kernel)
        if self._is_behind:
            self._scheduler.stage_overdue(transaction, self._earliest())
        # A machine that sends messages gets no rehearsal, as a copy lacks the receivers.
        self._is_rehearsed |= kernel.sends_mail
        is_alone = len(self._events) == 1 and not self._checkpoint and self.most_agents is None
        try:
            if is_alone and self._events[0].at in (None, transaction.now):
                # Nothing can fail once this event has been staged, so it needs no draft.
                transaction.budget = self._budget()
                return [_apply(transaction, self._checked[0], transaction.now)]
            return self._stage_all(transaction)
        except CatchUpError:
            if not self._is_rehearsed:
                transaction.postponed.update(self.agents)
            raise

    def _stage_all(self, transaction: Transaction) -> list[Result]:
        draft = transaction.draft()
        try:
            results = self._play(draft, transaction.now)
        except RefusedError:
            refused = draft.steps[-1]
            if refused.in_batch:
                transaction.stage({}, [refused])
            else:
                self._stage(transaction, draft, None)
            raise
        self._stage(transaction, draft, self._checkpoint)
        return results

    def _stage(self, transaction: Transaction, draft: Draft, checkpoint: Checkpoint | None) -> None:
        if self.most_agents is not None:
            _limit_agents(transaction, draft.agents, self.most_agents)
        if checkpoint:
            save_checkpoint(checkpoint, transaction)
        transaction.stage(draft.agents.states, draft.steps)

    def _budget(self) -> int:
        before = limits.CATCH_UP if self._is_rehearsed else scheduling.TIMERS_A_SLICE
        return before + _TIMERS_AN_EVENT * len(self._events)

    def _play(self, draft: Draft, now: int) -> list[Result]:
        """If a command is refused, the draft's last step is that command's."""
        results: list[Result] = []
        draft.budget = self._budget()
        try:
            for event, sent in zip(self._events, self._checked, strict=True):
                at = event.at
                if at is None or _is_live_command(self._scheduler.alarm, draft.agents.kernel, sent):
                    at = now
                results.append(_apply(draft, sent, at))
        except RefusedError as refusal:
            draft.steps[-1].in_batch = bool(results)
            if len(self._events) > 1:
                refusal.args = (f"event {len(results) + 1}: {refusal}",)
            raise
        _check_can_catch_up(draft, now)
        return results

    def retry_after(self) -> float | None:
        if not isinstance(self.error, CatchUpError) or self._is_rehearsed:
            return super().retry_after()
        self._is_rehearsed, scheduler = True, self._scheduler
        store, now = scheduler.store, scheduler.alarm.time()
        committed = _Committed(store)
        try:
            with suppress(RefusedError):
                self._play(Draft(Agents(store.kernel, None, committed), committed), now)
            for agent, first in {event.agent: event.at for event in self._events[::-1]}.items():
                scheduler.catch_up(agent, now if first is None else first)
        except Exception as error:
            self.error = error
            return None
        return 0


def check_event(kernel: Kernel, incoming: Incoming, *, is_replay: bool = False) -> Sent:
    """Only a replay may give the end of a task, which no other sender may forge."""
    agent, event, given, _, id_ = incoming
    own = kernel.locate(agent).kernel if kernel.children else kernel
    if event is None:
        return Sent(agent)
    if is_replay and event in own.invocations.by_ending:
        return Sent(agent, event, own.intake.check_report(event, dict(given or {})), id_)
    return Sent(agent, event, own.intake.check(event, given), id_)


def stage_replayed(transaction: Transaction, sent: Sent, at: int) -> Result:
    """Stages a replay's event. It needs no rehearsal, since the replay has fired the timers."""
    budget = limits.CATCH_UP + _TIMERS_AN_EVENT
    if at == transaction.now:
        transaction.budget = budget
        return _apply(transaction, sent, at)
    draft = transaction.draft()
    draft.budget = budget
    try:
        result = _apply(draft, sent, at)
    except RefusedError:
        transaction.stage(draft.agents.states, draft.steps)
        raise
    _check_can_catch_up(draft, transaction.now)
    transaction.stage(draft.agents.states, draft.steps)
    return result


def _check_can_catch_up(draft: Draft, now: int) -> None:
    """An event dated long ago is refused if its agent could not then catch up with the present."""
    for agent, state in draft.agents.states.items():
        if now - state.deadline > limits.CATCH_UP:
            with suppress(StepError):
                budget = draft.budget + _TIMERS_AN_EVENT
                draft.budget -= advance(draft.agents, Sent(agent), now, budget).fired


def _apply(draft: Draft, sent: Sent, at: int) -> Result:
    """Stages one event's steps. A refused command is staged too, and then raises RefusedError."""
    if sent.id is not None:
        # This takes the agent's lock, without which its ids may still change.
        draft.agents.get(sent.agent)
        if (ignored := draft.find_event((sent.agent, sent.id))) is not None:
            return Result("", None, _ignored=ignored)
    progress = advance(draft.agents, sent, at, draft.budget)
    own, steps = progress.own, progress.steps
    refusal = own and own.state.refusal and _refusal(own, draft.agents, progress.states)
    draft.stage(progress.states, steps)
    draft.budget -= progress.fired
    if refusal:
        raise refusal
    if own is None:
        return Result(sent.agent, steps)
    made = own.state if len(steps) == 1 else steps
    return Result(sent.agent, made, own.before, sent.event or "", sent.data, at)


def _is_live_command(alarm: Alarm, kernel: Kernel, sent: Sent) -> bool:
    """It is judged at the present, or an earlier `at` could get it past a guard."""
    return alarm.is_real and sent.event in kernel.locate(sent.agent).kernel.definition.commands


class _Committed:
    """A store's agents, read with no lock."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, agent: str) -> AgentState | None:
        return self._store.read(agent).get(agent)

    def due_in_family(self, root: str, by: int) -> Iterable[str]:
        return ()

    def find_event(self, key: EventKey) -> None:
        return None


def _limit_agents(transaction: Transaction, draft: Agents, most: int) -> None:
    new = [agent for agent in draft.states if transaction.agents.get(agent) is None]
    if count := sum(draft.kernel.locate(agent).parent is None for agent in new):
        transaction.flush()
        if transaction.writer.count_roots() + count > most:
            raise InputError(
                f"the service holds at most {most:,} agents; remove some with"
                " DELETE /api/agents/ID, or 'statemachine prune --agent'"
            )


def save_checkpoint(checkpoint: Checkpoint, transaction: Transaction) -> None:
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


def _refusal(step: AgentStep, agents: Agents, changed: Mapping[str, AgentState]) -> RefusedError:
    assert step.state.refusal is not None
    assert step.before is not None
    reason, note = step.state.refusal
    allowed = [command.name for command in commands.allowed(step.before, step.state.now)]
    retry_at = first_acceptance(Agents(agents.kernel, changed, agents), step)
    message = f"{step.event} was refused ({reason}): {note}"
    return RefusedError(
        message, reason, note, allowed, None if retry_at is None else to_datetime(retry_at)
    )
