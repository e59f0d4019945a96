"""A Hermes board as a live source."""

import asyncio
from contextlib import suppress
from pathlib import Path

from statemachine.definition.model import Definition
from statemachine.integrations.hermes.board.follower import BoardFollower
from statemachine.integrations.hermes.machines import Family
from statemachine.integrations.host import Host
from statemachine.integrations.live import Reconnecting
from statemachine.runtime.clocks import real_time
from statemachine.runtime.events import Incoming
from statemachine.times import parse_time

POLL_SECONDS = 1.0


class LiveBoard(Reconnecting):
    """`retain` is how long the store keeps history, in milliseconds, if not for ever."""

    name = "board"

    def __init__(
        self, path: Path, family: Family, retain: int | None, machine: Definition | None = None
    ) -> None:
        super().__init__(str(path))
        self._follower, self._retain = BoardFollower(path, family, machine), retain
        self._tracks_link = family == "office"
        self._has_caught_up = False
        self._skip_until: dict[str, int] | None = None

    async def catch_up(self, host: Host) -> None:
        # If it fails, `follow` tries again and says why.
        with suppress(Exception):
            await self._poll(host)

    async def follow(self, host: Host) -> None:
        while True:
            await self._poll(host)
            if not self._has_caught_up:
                host.send(missed := await asyncio.to_thread(self._missed, host))
                self._mark_live(host, missed)
                self._has_caught_up = True
            self.came_up(host, self.address)
            await asyncio.sleep(POLL_SECONDS)

    async def _poll(self, host: Host) -> None:
        skip_until = self._skip_until
        if skip_until is None:
            skip_until = await asyncio.to_thread(self._pruned, host)
        events = await asyncio.to_thread(self._follower.poll)
        # Only now, since pruning goes on for as long as the board cannot be read.
        self._skip_until = skip_until
        host.send(item for item in events if (item.at or 0) > skip_until.get(item.agent, -1))
        self._mark_live(host, events)

    def went_down(self, host: Host) -> None:
        self.set_links(host, self._links, is_up=False)

    def _mark_live(self, host: Host, events: list[Incoming]) -> None:
        if self._tracks_link:
            self.set_links(host, {*self._links, *(event.agent for event in events)}, is_up=True)

    def _missed(self, host: Host) -> list[Incoming]:
        found = (item.value for item in self._follower.missed(host.engine))
        return [event._replace(at=None) for event in found if isinstance(event, Incoming)]

    def _pruned(self, host: Host) -> dict[str, int]:
        """Each agent's time up to which events are skipped, since pruning has lost their ids."""
        if self._retain is None:
            return {}
        horizon, stored = real_time() - self._retain, host.engine.snapshots()
        return {item.agent: min(horizon, parse_time(item.updated_at)) for item in stored}
