"""Deleting: old history, finished children, whole agents and consumers."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from statemachine.errors import (
    DamagedAgentError,
    InputError,
    StoreError,
    UnknownAgentError,
    quoted,
)
from statemachine.runtime.commits import Commits
from statemachine.runtime.leases import CONSUMER, live_leases
from statemachine.runtime.stores.sql import SqlStore, SqlWriter
from statemachine.runtime.stores.step_log import StepLog
from statemachine.runtime.transaction import Transaction

_PRUNE_EVERY_MS = 600_000
_AT_LEAST_MS = 1_000
_CHILDREN_AT_ONCE = 200


class Retention:
    """Keeps only so many milliseconds of history."""

    def __init__(self, commits: Commits, retain: int) -> None:
        self._commits, self._retain, self._alarm = commits, retain, commits.alarm
        self._every = min(_PRUNE_EVERY_MS, max(retain, _AT_LEAST_MS))
        self._next = 0
        self._trusted, self._trusted_at = self._alarm.time(), time.monotonic()

    def prune_if_due(self, between: Callable[[], object]) -> int:
        """Returns when to call it again."""
        now = self._alarm.time()
        if not now < self._next <= now + self._every:
            self._next = now + self._every
            prune(self._commits, self._trust(now) - self._retain, between)
        return self._next

    def _trust(self, now: int) -> int:
        """A real clock that jumps ahead may be wrong, so it is followed at only twice the pace."""
        tick = time.monotonic()
        furthest = self._trusted + int(2000 * (tick - self._trusted_at))
        self._trusted, self._trusted_at = min(now, furthest) if self._alarm.is_real else now, tick
        return self._trusted


def prune(commits: Commits, before: int, between: Callable[[], object] = lambda: None) -> int:
    """Deletes the steps from before a time and counts them. Children that had ended go too."""
    ended = _ended_children(commits, before)
    for start in range(0, len(ended), _CHILDREN_AT_ONCE):
        commits.run(partial(_remove_ended, ended[start : start + _CHILDREN_AT_ONCE], before))
        between()
    if not isinstance(commits.store, SqlStore):
        return 0
    log, total = StepLog(commits.store), 0
    for positions in log.slices():
        total += commits.run(lambda it: log.prune(it.writer, positions, before))  # noqa: B023
        between()
    for name in log.holding_back(before):
        held = f"pruning kept the steps that the consumer {quoted(name)} has not read"
        commits.delivery.report(StoreError(f"{held}; run it, or remove it"))
    commits.delivery.drain()
    return total


def _ended_children(commits: Commits, before: int) -> list[str]:
    kernel = commits.store.kernel
    states = commits.store.read() if kernel.children else {}
    ended = (a for a, s in states.items() if s.configuration.finished and s.now < before)
    children = [agent for agent in ended if kernel.locate(agent).parent]
    if not kernel.definition.addresses_agents:
        return children
    # A message to an ended child does nothing, but one to a live root's missing child fails.
    live = {agent for agent, state in states.items() if not state.configuration.finished}
    return [agent for agent in children if kernel.locate(agent).root not in live]


def _remove_ended(children: list[str], before: int, transaction: Transaction) -> None:
    transaction.flush()
    transaction.writer.prepare(children, (), wait=False)
    for child in children:
        with suppress(DamagedAgentError):
            # Its parent may have started it again.
            state = transaction.agents.get(child)
            if state and state.configuration.finished and state.now < before:
                transaction.writer.remove(child, keep_history=True)


def remove_agent(agent: str, keep_history: bool, transaction: Transaction) -> list[str]:
    """Removes an agent with its descendants, and returns their ids."""
    transaction.flush()
    kernel, writer = transaction.agents.kernel, transaction.writer
    with suppress(DamagedAgentError):
        if writer.get(agent) is None:
            if keep_history or not (isinstance(writer, SqlWriter) and _forget(agent, writer)):
                raise UnknownAgentError(f"there is no agent {quoted(agent)}")
            return []
    family = [agent]
    if kernel.children:
        _, root, parent, invoke, item = kernel.locate(agent)
        with suppress(DamagedAgentError):
            state = writer.get(parent) if parent else None
            running = state and invoke and state.configuration.kernel.running(state, invoke)
            if running and item in running:
                raise InputError(
                    f"{quoted(parent)} is waiting for its child {quoted(agent)};"
                    " end the child, or remove the parent"
                )
        family += [name for name in writer.descendants(agent) if kernel.locate(name).root == root]
    for name in family:
        at = transaction.now
        with suppress(DamagedAgentError):
            # An event may be dated a little ahead, and the removal must still be the last step.
            if last := writer.get(name):
                at = max(at, last.now)
        if isinstance(writer, SqlWriter):
            # If the history goes, so does this step, once the consumers have read it.
            writer.log_removal(name, at)
        writer.remove(name, keep_history=keep_history)
    return family


def _forget(agent: str, writer: SqlWriter) -> bool:
    """Deletes the history that a removed agent's family left, and says if there was any."""
    assert writer.kernel is not None
    locate = writer.kernel.locate
    family = [name for name in writer.logged(agent) if locate(name).root == locate(agent).root]
    for name in family:
        writer.remove(name, keep_history=False)
    return bool(family)


def remove_consumer(store: SqlStore, name: str, transaction: Transaction) -> None:
    running = live_leases(store, CONSUMER + name, transaction.writer)
    if any(lease.name == CONSUMER + name for lease in running):
        raise InputError(f"the consumer {quoted(name)} is running; stop it first")
    StepLog(store).remove_consumer(transaction.writer, name)


def remove_checkpoints(prefix: str, transaction: Transaction) -> None:
    query = "DELETE FROM statemachine_checkpoints WHERE substr(name, 1, ?) = ?"
    transaction.writer.run(query, (len(prefix), prefix))
