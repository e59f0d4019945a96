"""Takes events from live sources and commits them in batches, so that no socket waits on a disk."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from statemachine.errors import InputError, StepError, StoreError
from statemachine.server import limits
from statemachine.server.inbox import Inbox

_RETRY_SECONDS = 1.0


class Batcher:
    def __init__(self, inbox: Inbox, report: Callable[[str], None]) -> None:
        self._inbox, self._report = inbox, report
        self._waiting = deque[dict[str, Any]]()
        self._ready = asyncio.Event()
        self._is_closing = False
        self._last_said = ""
        # The sources that have lost each agent. It is stale while there is any.
        self._lost_by = defaultdict[str, set[str]](set)

    def put(self, source: str, events: Iterable[dict[str, Any]]) -> None:
        if len(self._waiting) >= limits.WAITING_EVENTS:
            self._say(f"{limits.WAITING_EVENTS:,} events await the store; dropping new ones")
            return
        for event in events:
            if event.get("event") == "link.lost":
                self._lost_by[event["agent"]].add(source)
            elif event.get("event") == "link.restored":
                self._lost_by[event["agent"]].discard(source)
                if self._lost_by[event["agent"]]:
                    continue
            self._waiting.append(event)
            self._ready.set()

    def close(self) -> None:
        """`run` returns once it has committed what is waiting."""
        self._is_closing = True
        self._ready.set()

    async def run(self) -> None:
        while self._waiting or not self._is_closing:
            if not self._waiting:
                self._ready.clear()
                await self._ready.wait()
                continue
            try:
                # All at once, or timers would overtake a source that is catching up on the past.
                await self._commit(list(self._waiting))
            except StoreError as error:
                self._say(str(error))
                if self._is_closing:
                    return
                await asyncio.sleep(_RETRY_SECONDS)

    async def _commit(self, batch: list[dict[str, Any]]) -> None:
        try:
            await asyncio.to_thread(self._inbox.send, batch)
        except (InputError, StepError) as error:
            if half := len(batch) // 2:
                # One bad event must not take its neighbours with it.
                await self._commit(batch[:half])
                await self._commit(batch[half:])
                return
            self._say(f"Skipped an event from a source: {error}")
        for _ in batch:
            self._waiting.popleft()

    def _say(self, message: str) -> None:
        if message != self._last_said:
            self._last_said = message
            self._report(message)
