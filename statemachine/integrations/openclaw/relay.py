"""Stands between Claw3D and an adapter that tells only the sender, and listens as frames pass."""

import asyncio
from contextlib import suppress
from itertools import count

from starlette.websockets import WebSocket, WebSocketDisconnect
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed, WebSocketException

from statemachine.integrations.fields import Json, mapping, parsed, text
from statemachine.integrations.openclaw.observer import Observer
from statemachine.integrations.openclaw.tap import Tap, dial

# How long a run may be silent, after its sender has left, before we stop waiting for its end.
_LINGER_SECONDS = 120
_BAD_GATEWAY = 1014
# Codes that describe a closing but may not be sent in one.
_UNSENDABLE = {1005: 1000, 1006: _BAD_GATEWAY, 1015: _BAD_GATEWAY}
_numbers = count(1)


class Passage:
    """One client's connection to the gateway. Frames pass both ways unchanged."""

    def __init__(self, client: WebSocket, upstream: ClientConnection, tap: Tap) -> None:
        self._client, self._upstream, self._tap = client, upstream, tap
        self._conn = f"relay-{next(_numbers)}"
        self._open_runs: set[str] = set()

    async def run(self) -> None:
        inward = asyncio.create_task(self._inward())
        try:
            if await self._outward() != 1012:
                inward.cancel()
                await asyncio.gather(inward, return_exceptions=True)
                await self._linger()
        finally:
            inward.cancel()
            self._tap.closed(self._conn)

    async def _outward(self) -> int | None:
        """Gives the code with which the client's side closed. 1012 is our own shutdown."""
        while (message := await self._client.receive())["type"] == "websocket.receive":
            frame = message["bytes"] if message.get("text") is None else message["text"]
            self._hear_client(parsed(frame))
            with suppress(ConnectionClosed):
                await self._upstream.send(frame)
        return message.get("code")

    async def _inward(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            with suppress(ConnectionClosed):
                async for frame in self._upstream:
                    self._hear(fields := parsed(frame))
                    await self._deliver(frame, fields)
            code = self._upstream.close_code or _BAD_GATEWAY
            await self._client.close(_UNSENDABLE.get(code, code), self._upstream.close_reason)

    async def _deliver(self, frame: str | bytes, fields: Json) -> None:
        kind = "text" if isinstance(frame, str) else "bytes"
        await self._client.send({"type": "websocket.send", kind: frame})

    async def _linger(self) -> None:
        """A run's end is told to this socket alone, even if Claw3D's tab has been closed."""
        with suppress(TimeoutError, ConnectionClosed):
            while self._open_runs:
                self._hear(parsed(await asyncio.wait_for(self._upstream.recv(), _LINGER_SECONDS)))

    def _hear_client(self, frame: Json) -> None:
        self._tap.frame(self._conn, "out", frame)

    def _hear(self, frame: Json) -> None:
        self._tap.frame(self._conn, "in", frame)
        payload = mapping(frame.get("payload"))
        if frame.get("event") == "chat" and (run := text(payload.get("runId"))):
            is_over = payload.get("state") in ("final", "aborted", "error")
            (self._open_runs.discard if is_over else self._open_runs.add)(run)


class Relay(Observer):
    """Its own connection names the agents and shows whether the adapter is up."""

    passage = Passage

    async def carry(self, client: WebSocket) -> None:
        try:
            upstream = await dial(self.address, client.headers.get("origin"))
        except (OSError, WebSocketException):
            await client.accept()
            await client.close(_BAD_GATEWAY, "the gateway is down")
            return
        async with upstream:
            await client.accept()
            await self.passage(client, upstream, self.tap).run()
