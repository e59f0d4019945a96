"""A relay that puts each agent's state under its name, in a Claw3D that has not been changed.

Claw3D draws the `role` from `agents.list` there, and lists the agents again on a `presence` event.
"""

import asyncio
import json
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect
from websockets.asyncio.client import ClientConnection

from statemachine.agents.appearance import appearances
from statemachine.errors import StoreError
from statemachine.integrations.fields import Json, agent_id, mapping, mappings, text
from statemachine.integrations.openclaw.relay import Passage, Relay
from statemachine.integrations.openclaw.tap import Tap

_LOOK_SECONDS = 0.25
_STORE_SECONDS = 1.0
# Claw3D acts 0.75 s after the last such event, so a quicker repeat would put it off for ever.
_REMIND_SECONDS = 1.0
# It has no `seq`, which leaves the gateway's own numbering whole.
_REMINDER = json.dumps({"type": "event", "event": "presence", "payload": {}})


class _SubtitlingPassage(Passage):
    def __init__(self, client: WebSocket, upstream: ClientConnection, tap: Tap) -> None:
        super().__init__(client, upstream, tap)
        self._list_requests: set[str] = set()
        # What the client was last told of each agent. None where we had no state for it.
        self._shown: dict[str, str | None] = {}

    async def run(self) -> None:
        reminding = asyncio.create_task(self._remind())
        try:
            await super().run()
        finally:
            reminding.cancel()

    def _hear_client(self, frame: Json) -> None:
        super()._hear_client(frame)
        if frame.get("method") == "agents.list":
            self._list_requests.add(text(frame.get("id")))

    async def _deliver(self, frame: str | bytes, fields: Json) -> None:
        request = text(fields.get("id"))
        if fields.get("type") == "res" and request in self._list_requests:
            self._list_requests.remove(request)
            if listed := mappings(mapping(fields.get("payload")).get("agents")):
                await self._subtitle(listed)
                frame = json.dumps(fields)
        await super()._deliver(frame, fields)

    async def _subtitle(self, listed: list[Json]) -> None:
        labels, self._shown = await self._labels(), {}
        for entry in listed:
            if agent := agent_id(entry.get("id")):
                self._shown[agent] = labels.get(agent)
                if agent in labels:
                    entry["role"] = labels[agent]

    async def _remind(self) -> None:
        """Claw3D drops a reminder within 3 s of its last list, so they repeat until it lists."""
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                labels = await self._labels() if self._shown else {}
                if all(labels.get(agent) == label for agent, label in self._shown.items()):
                    await asyncio.sleep(_LOOK_SECONDS)
                else:
                    await self._client.send_text(_REMINDER)
                    await asyncio.sleep(_REMIND_SECONDS)

    async def _labels(self) -> dict[str, str]:
        """Empty while the store is down or slow, so that the gateway's own roles come back."""
        with suppress(StoreError, TimeoutError):
            reading = asyncio.to_thread(appearances, self._tap.host.engine)
            found = await asyncio.wait_for(reading, _STORE_SECONDS)
            return {agent: appearance.label for agent, appearance in found.items()}
        return {}


class SubtitlingRelay(Relay):
    passage = _SubtitlingPassage
