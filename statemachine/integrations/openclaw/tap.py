"""Where all of one gateway's live sockets meet: their frames go to one translator and recorder."""

import json
from collections.abc import Iterable, Iterator

from websockets.asyncio.client import connect
from websockets.typing import Origin

from statemachine import limits
from statemachine.integrations.fields import Json, mapping
from statemachine.integrations.live import Host
from statemachine.integrations.openclaw.outbox import Recent
from statemachine.integrations.openclaw.translator import Translator
from statemachine.integrations.recorder import Recorder
from statemachine.runtime.clocks import real_time
from statemachine.runtime.events import Incoming

# A model streams many frames a second. One journal line in this time shows that its run lives.
_PROGRESS_EVERY_MS = 5_000


def dial(url: str, origin: str | None = None) -> connect:
    # No proxy from the environment: it would be handed the token, even for a loopback address.
    return connect(
        url,
        origin=Origin(origin) if origin else None,
        proxy=None,
        max_size=limits.GATEWAY_LINE_BYTES,
        ping_interval=None,
        close_timeout=1,
    )


def parsed(message: str | bytes) -> Json:
    """Empty for anything that is not a JSON object."""
    try:
        return mapping(json.loads(message))
    except (ValueError, RecursionError):
        return {}


class Tap:
    def __init__(self, host: Host, recorder: Recorder | None) -> None:
        self._host, self._recorder = host, recorder
        self.translator = Translator()
        self._agents: set[str] = set()
        self._progress: Recent[tuple[str, str], int] = Recent()

    async def take_up(self, agents: Iterable[str]) -> None:
        """Lets the gateway settle stored runs, but only its own agents': a store may be shared."""
        if new := set(agents) - self._agents:
            stored, waits = await self._host.stored("runs"), await self._host.stored("approvals")
            for agent in sorted((new - self._agents) & stored.keys()):
                self._agents.add(agent)
                self.translator.assume(agent, stored[agent], waits.get(agent, ()))

    def frame(self, conn: str, direction: str, frame: Json) -> None:
        now = real_time()
        if self._recorder:
            self._recorder.write(now, conn=conn, dir=direction, frame=frame)
        self._send(self.translator.frame(now, conn, direction, frame))

    def closed(self, conn: str) -> None:
        now = real_time()
        if self._recorder:
            self._recorder.write(now, conn=conn, dir="close")
        self._send(self.translator.closed(now, conn))

    def advance(self) -> None:
        self._send(self.translator.advance(real_time()))

    def _send(self, events: list[Incoming]) -> None:
        self._agents.update(event.agent for event in events)
        self._host.send(self._thinned(events))

    def _thinned(self, events: list[Incoming]) -> Iterator[Incoming]:
        for event in events:
            if event.event == "run.progressed" and event.data and event.at:
                key = event.agent, event.data["run"]
                if 0 <= event.at - self._progress.get(key, 0) < _PROGRESS_EVERY_MS:
                    continue
                self._progress[key] = event.at
            yield event
