"""The way into the engine for requests and sources alike, which bounds the number of agents."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from statemachine.errors import DamagedAgentError, InputError, StoreError
from statemachine.integrations.live import Source
from statemachine.runtime.async_sending import AsyncSender
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import read_event
from statemachine.runtime.leases import live_leases
from statemachine.runtime.result import Result
from statemachine.runtime.sending import Sending
from statemachine.runtime.stores.base import UnstorableError
from statemachine.runtime.transaction import Transaction
from statemachine.server import limits
from statemachine.times import parse_time

_RETRY_SECONDS = 1.0


def _not_ahead(event: Any) -> Any:
    """A sender's fast clock would hold back the agent's timers, so such a time counts as now."""
    if isinstance(event, dict) and event.get("at") is not None:
        with suppress(InputError):
            if parse_time(event["at"]) > real_time():
                return event | {"at": None}
    return event


class Inbox:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._sender = engine, AsyncSender(engine._commits, engine._scheduler)

    def send(
        self, events: Sequence[Any], checkpoint: tuple[str, str | None, str | None] | None = None
    ) -> list[Result]:
        """Commits all of them or none. It blocks on the store."""
        return self._engine._commits.call(self._sending(events, checkpoint).check())

    async def send_async(self, events: Sequence[Any]) -> list[Result]:
        return await self._sender.send(self._sending(events, None))

    def _sending(
        self, events: Sequence[Any], checkpoint: tuple[str, str | None, str | None] | None
    ) -> Sending:
        sending = self._engine._sending_all(map(_not_ahead, events), checkpoint)
        sending.most_agents = limits.AGENTS
        return sending


class SourceInbox:
    """Takes live sources' events without waiting, and keeps them while the store is down."""

    def __init__(self, engine: Engine, report: Callable[[str], None]) -> None:
        self._engine, self._scheduler, self._report = engine, engine._scheduler, report
        self._sender = AsyncSender(engine._commits, engine._scheduler)
        self._waiting = 0
        self.is_closing = False
        self._last_said = ""
        # The sources that have lost each agent. It is stale while there is any.
        self._lost_by = defaultdict[str, set[str]](set)
        # The sources that another worker goes on following, after this one has stopped.
        self._handed_over: set[str] = set()

    def announce(self, source: Source) -> None:
        """Tells the store's other workers that this one follows the source."""
        if (leases := self._engine._leases) and self._engine._store.shared:
            with suppress(StoreError):
                self._engine._commits.run(lambda it: leases.announce(it.writer, _lease_of(source)))

    def hand_over(self, sources: Iterable[Source]) -> None:
        """Call it before stopping, so that a rolling restart leaves no agent stale."""
        if not (leases := self._engine._leases):
            return
        with suppress(StoreError):
            for source in sources:
                # Release ours first: of two workers that stop together, one then finds no other.
                leases.release([_lease_of(source) + leases.holder])
                if live_leases(self._engine._log.store, _lease_of(source)):
                    self._handed_over.add(source.name)

    def put(self, source: str, events: Iterable[dict[str, Any]]) -> None:
        """Events that are put together commit together, so that no timer overtakes old ones."""
        if self._waiting >= limits.WAITING_EVENTS:
            self.say(f"{limits.WAITING_EVENTS:,} events await the store; dropping new ones")
            return
        for event in events:
            if event.get("event") == "link.lost":
                if source in self._handed_over:
                    continue
                self._lost_by[event["agent"]].add(source)
            elif event.get("event") == "link.restored":
                self._lost_by[event["agent"]].discard(source)
                if self._lost_by[event["agent"]]:
                    continue
            try:
                sending = _SourceSending(self._scheduler, [read_event(_not_ahead(event))])
            except InputError as error:
                self.say(f"Skipped an event from a source: {error}")
                continue
            sending.inbox, sending.most_agents = self, limits.AGENTS
            self._waiting += 1
            self._sender.send(sending).add_done_callback(self._committed)

    async def flush(self) -> None:
        """Returns once what is waiting has been tried."""
        await self._sender.finish()

    async def close(self) -> None:
        """Returns once what is waiting has had its last try."""
        self.is_closing = True
        await self.flush()

    def say(self, message: str) -> None:
        if message != self._last_said:
            self._last_said = message
            self._report(message)

    def _committed(self, future: "asyncio.Future[list[Result]]") -> None:
        self._waiting -= 1
        if not future.cancelled() and (error := future.exception()):
            self.say(f"Skipped an event from a source: {error}")


def _lease_of(source: Source) -> str:
    return f"source:{source.name}:{source.address_hash}:"


class _SourceSending(Sending):
    inbox: SourceInbox

    def work(self, transaction: Transaction) -> list[Result]:
        [event] = self._events
        # A source that stops must not bring back an agent that someone has deleted.
        if event.event == "link.lost" and transaction.agents.get(event.agent) is None:
            return []
        return super().work(transaction)

    def retry_after(self) -> float | None:
        pause, error = super().retry_after(), self.error
        is_its_own = isinstance(error, DamagedAgentError | UnstorableError)
        if pause is not None or not isinstance(error, StoreError) or is_its_own:
            return pause
        self.inbox.say(str(error))
        return None if self.inbox.is_closing else _RETRY_SECONDS
