"""Applies sent events: all of a batch in one commit, or none."""

from collections.abc import Sequence

from statemachine import limits
from statemachine.errors import InputError
from statemachine.kernel.state import NO_DATA, Data
from statemachine.kernel.step import Kernel
from statemachine.runtime.batch import Batch, CatchUpError
from statemachine.runtime.events import Incoming
from statemachine.runtime.result import Result
from statemachine.runtime.scheduler import TIMERS_A_SLICE, Scheduler
from statemachine.runtime.stores.base import Store
from statemachine.runtime.transactions import Transactions

# So that a large batch is not refused for the timers that its own events start.
_TIMERS_AN_EVENT = 10

# An event with its checked data, or None for a repeat of one that was applied before.
Fresh = tuple[Incoming, Data] | None


def apply(
    transactions: Transactions, scheduler: Scheduler, events: Sequence[Incoming]
) -> list[Result]:
    """Commits the events together, after the timers that are due before them.

    If those timers are more than one slice, the batch is rehearsed on a copy with no lock held.
    Unless that passes the catch-up limit, they are fired in slices and the batch is tried again.
    """
    store, own_timers = transactions.store, _TIMERS_AN_EVENT * len(events)
    # Derived fields may call a slow host function, so they are worked out before the lock.
    kernel = store.kernel
    try:
        checked = _checked(kernel, events)
    except InputError:
        # Another worker may have put in force a definition that takes these events.
        transactions.refresh()
        if kernel is store.kernel:
            raise
        return apply(transactions, scheduler, events)
    agents, is_rehearsed = {event.agent for event in events}, False
    while True:
        try:
            with transactions.begin() as batch:
                if kernel is not batch.kernel:
                    checked = _checked(kernel := batch.kernel, events)
                found = store.lock(agents)
                batch.states, now = found.copy(), transactions.now()
                # A machine that sends messages gets no rehearsal, as a copy lacks the receivers.
                is_last = is_rehearsed or kernel.talks
                batch.allowance = own_timers + (limits.CATCH_UP if is_last else TIMERS_A_SLICE)
                fresh = _without_repeats(store, events, checked)
                return _play(batch, fresh, now, looks_ahead=not is_rehearsed)
        except CatchUpError:
            if is_last:
                raise
        rehearsal = Batch(batch.kernel, found.copy(), own_timers + limits.CATCH_UP)
        _play(rehearsal, fresh, now, looks_ahead=True)
        for agent, first in {event.agent: event.at for event in reversed(events)}.items():
            if agent in found and found[agent].deadline <= now:
                scheduler.catch_up(agent, now if first is None else first)
        is_rehearsed = True


def _checked(kernel: Kernel, events: Sequence[Incoming]) -> list[Data]:
    checked: list[Data] = []
    intake, has_children = kernel.intake, bool(kernel.children)
    try:
        for event in events:
            if has_children:
                intake = kernel.locate(event.agent).kernel.intake
            checked.append(
                NO_DATA if event.event is None else intake.check(event.event, event.data)
            )
    except InputError as error:
        where = f"event {len(checked) + 1}: " if len(events) > 1 else ""
        raise InputError(f"{where}{error}") from None
    return checked


def _without_repeats(store: Store, events: Sequence[Incoming], checked: list[Data]) -> list[Fresh]:
    fresh: list[Fresh] = list(zip(events, checked, strict=True))
    seen: set[tuple[str, str]] = set()
    for index, event in enumerate(events):
        if event.id is not None and event.event is not None:
            if (key := (event.agent, event.id)) in seen or store.has_event(*key):
                fresh[index] = None
            seen.add(key)
    return fresh


def _play(batch: Batch, fresh: list[Fresh], now: int, *, looks_ahead: bool) -> list[Result]:
    results = [_applied(batch, item, now) if item else Result("", None) for item in fresh]
    # An event dated long ago is refused if its agent could not then catch up with the present.
    for agent, state in batch.states.items() if looks_ahead else ():
        if now - state.deadline > limits.CATCH_UP:
            ahead = Batch(batch.kernel, {agent: state}, batch.allowance + _TIMERS_AN_EVENT)
            ahead.reach(agent, now)
            batch.allowance = min(batch.allowance, ahead.allowance)
    return results


def _applied(batch: Batch, checked: tuple[Incoming, Data], now: int) -> Result:
    (agent, name, _, at, id_), data = checked
    at, first = now if at is None else at, len(batch.changes)
    if name is None:
        batch.reach(agent, at)
        return Result(agent, batch.changes[first:])
    before = batch.send(agent, name, data, at, id_)
    changes = batch.changes[first:]
    return Result(agent, changes[0].state if len(changes) == 1 else changes, before, name, data, at)
