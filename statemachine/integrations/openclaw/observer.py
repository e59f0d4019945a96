"""A connection that only reads from a gateway, for protocols 3 and 4."""

import asyncio
import json
import re
import ssl
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from itertools import count

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from statemachine.errors import InputError
from statemachine.integrations.fields import (
    Json,
    agent_id,
    mapping,
    mappings,
    number,
    parsed,
    text,
    texts,
)
from statemachine.integrations.host import Host
from statemachine.integrations.live import Reconnecting, SourceError
from statemachine.integrations.openclaw.device import Device
from statemachine.integrations.openclaw.tap import Tap, check_certificate, dial
from statemachine.integrations.openclaw.translator import ADMIN_SCOPE, WAIT_LISTS
from statemachine.integrations.recorder import Recorder
from statemachine.runtime.clocks import real_time

TOKEN_VARIABLE = "OPENCLAW_GATEWAY_TOKEN"
_CONN = "observer"
_READ = "operator.read"
_SATISFIED_BY = {_READ: {_READ, "operator.write", ADMIN_SCOPE}, ADMIN_SCOPE: {ADMIN_SCOPE}}
_UNSEEN = (
    "approvals that a plugin or a chat channel's run asks for are unseen without --gateway-admin"
)
_ANSWER_SECONDS = 30.0
_USUAL_TICK_MS = 30_000
_POLL_SECONDS = 1.0
_SESSIONS_A_PAGE = 200
_MOST_PAGES = 100


class _Link:
    """One socket. Until `release`, its frames are held back, since it may yet prove useless."""

    def __init__(self, socket: ClientConnection, tap: Tap) -> None:
        self._socket, self._tap = socket, tap
        self._held: list[tuple[str, Json]] | None = []
        self._ids = count(1)
        self.heard_at = time.monotonic()

    def release(self) -> None:
        held, self._held = self._held or [], None
        for direction, frame in held:
            self._pass_on(direction, frame)

    async def receive(self) -> Json:
        frame = parsed(await self._socket.recv())
        self.heard_at = time.monotonic()
        self._pass_on("in", frame)
        return frame

    async def ask(self, method: str, params: Json, seconds: float = _ANSWER_SECONDS) -> Json:
        request = {"type": "req", "id": str(next(self._ids)), "method": method, "params": params}
        self._pass_on("out", request)
        async with asyncio.timeout(seconds):
            await self._socket.send(json.dumps(request))
            reply: Json = {}
            while (reply.get("type"), reply.get("id")) != ("res", request["id"]):
                reply = await self.receive()
        if not reply.get("ok"):
            raise _refusal(method, mapping(reply.get("error")))
        return mapping(reply.get("payload"))

    def _pass_on(self, direction: str, frame: Json) -> None:
        if self._held is None:
            self._tap.frame(_CONN, direction, frame)
        else:
            self._held.append((direction, frame))


class Observer(Reconnecting):
    name = "gateway"

    def __init__(
        self,
        url: str,
        token: str | None,
        device: Device,
        recorder: Recorder | None = None,
        *,
        admin: bool = False,
        fingerprint: str | None = None,
    ) -> None:
        """The gateway shows other clients' approvals to no scope short of `admin`."""
        super().__init__(url, token)
        self._scope = ADMIN_SCOPE if admin else _READ
        self._fingerprint = None if fingerprint is None else _checked_fingerprint(fingerprint, url)
        self._device, self._recorder = device, recorder
        self._is_marked_stale = False
        self.tap: Tap

    async def run(self, host: Host) -> None:
        self.tap = Tap(host, self._recorder)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(super().run(host))
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                self.tap.advance()

    def own_agents(self) -> Json:
        """An agent that the gateway has yet to list keeps the waits that were saved for it."""
        waiting = {agent: waits for agent, waits in self.tap.earlier_waits.items() if waits}
        return waiting | self.tap.translator.waits_by_agent()

    async def resume(self, host: Host, saved: Json | None) -> None:
        self.tap.earlier_waits = saved or {}
        # After a crash the store still calls them live, though the gateway may be down.
        await self.tap.take_up(self._device.agents)

    def went_down(self, host: Host) -> None:
        if not self._is_marked_stale:
            self._is_marked_stale = True
            self.tap.closed(_CONN)

    async def follow(self, host: Host) -> None:
        try:
            async with dial(self.address, pinned=bool(self._fingerprint)) as socket:
                if self._fingerprint:
                    check_certificate(socket, self._fingerprint)
                link = _Link(socket, self.tap)
                hello = await self._sign_in(link)
                await self._list_agents(link, hello)
                self._is_marked_stale = False
                link.release()
                await link.ask("sessions.subscribe", {})
                # Waits come first, or a run's end would take with it a wait that still stands.
                await self._list_waits(link, hello)
                await _list_sessions(link)
                detail = f"{self.address}, protocol {number(hello.get('protocol'))}"
                sees_all = self._scope == ADMIN_SCOPE or "adapterType" in hello
                self.came_up(host, detail if sees_all else f"{detail}; {_UNSEEN}")
                await self._listen(link, hello)
        except ssl.SSLCertVerificationError as error:
            advice = "if it is self-signed, pin it with --gateway-fingerprint"
            raise SourceError(
                f"its certificate is not trusted ({error.verify_message}); {advice}"
            ) from None
        except ConnectionClosed as closed:
            code = closed.rcvd.code if closed.rcvd else 1006
            raise SourceError(f"the connection closed with code {code}") from None

    async def _sign_in(self, link: _Link) -> Json:
        async with asyncio.timeout(_ANSWER_SECONDS):
            while (first := await link.receive()).get("event") != "connect.challenge":
                pass
        challenge = mapping(first.get("payload"))
        params = self._connect_params()
        signed_at = int(number(challenge.get("ts")) or real_time())
        params["device"] = self._device.proof(params, text(challenge.get("nonce")), signed_at)
        hello = await link.ask("connect", params)
        # A gateway may say hello and grant nothing, which would look like an office at rest.
        granted = texts(mapping(hello.get("auth")).get("scopes"))
        if not _SATISFIED_BY[self._scope].intersection(granted):
            raise SourceError(f"it did not grant the scope {self._scope}")
        return hello

    def _connect_params(self) -> Json:
        client = {
            "id": "gateway-client",
            "displayName": "statemachine",
            "mode": "ui",
            "version": version("agent-statemachine"),
            "platform": sys.platform,
        }
        params = {
            "minProtocol": 3,
            "maxProtocol": 4,
            "client": client,
            "role": "operator",
            "scopes": [self._scope],
            # With `approvals` here, the gateway would count on us to show them to a person.
            "caps": [],
        }
        if self._secret:
            params["auth"] = {"token": self._secret}
        elif self._device.token:
            params["auth"] = {"deviceToken": self._device.token}
        return params

    async def _list_agents(self, link: _Link, hello: Json) -> None:
        listed = mappings((await link.ask("agents.list", {})).get("agents"))
        agents = [agent for entry in listed if (agent := agent_id(entry.get("id")))]
        issued = text(mapping(hello.get("auth")).get("deviceToken"), 4096)
        self._device.remember(issued or self._device.token, agents)
        await self.tap.take_up(agents)

    async def _list_waits(self, link: _Link, hello: Json) -> None:
        offered = texts(mapping(hello.get("features")).get("methods"))
        if self._scope == ADMIN_SCOPE:
            for method in WAIT_LISTS:
                if method in offered:
                    await link.ask(method, {})

    async def _catch_up(self, link: _Link, hello: Json) -> None:
        translator = self.tap.translator
        if translator.needs_agent_list:
            await self._list_agents(link, hello)
        await self._list_waits(link, hello)
        if translator.needs_session_list:
            await _list_sessions(link)

    async def _listen(self, link: _Link, hello: Json) -> None:
        tick = number(mapping(hello.get("policy")).get("tickIntervalMs")) or _USUAL_TICK_MS
        tick = min(max(tick, 100), _USUAL_TICK_MS) / 1000
        next_poll = time.monotonic() + _POLL_SECONDS
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(tick, next_poll - time.monotonic())):
                    await link.receive()
            if time.monotonic() >= next_poll:
                await self._catch_up(link, hello)
                next_poll = time.monotonic() + _POLL_SECONDS
            if time.monotonic() > link.heard_at + tick:
                # Claw3D's adapters promise ticks and send none, so silence alone proves nothing.
                with suppress(TimeoutError):
                    await link.ask("agents.list", {}, seconds=tick)
                if time.monotonic() > link.heard_at + tick:
                    raise SourceError(f"it has been silent for {2 * tick:g} s")


async def _list_sessions(link: _Link) -> None:
    params: Json = {}
    for _ in range(_MOST_PAGES):
        page = await link.ask("sessions.list", params | {"includeGlobal": True})
        if not page.get("hasMore"):
            return
        # Protocol 3 has no offset, only a limit to raise.
        offset, rows = number(page.get("nextOffset")), len(mappings(page.get("sessions")))
        params = {"offset": offset} if offset else {"limit": 4 * max(rows, _SESSIONS_A_PAGE)}


def _checked_fingerprint(written: str, url: str) -> str:
    """Takes it as OpenClaw's log and `openssl x509 -fingerprint -sha256` write it."""
    digits = re.sub(r"^sha-?256( fingerprint=|:)|[:\s]", "", written.strip().lower())
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise InputError("expected a certificate's SHA-256 fingerprint, which is 64 hex digits")
    if not url.startswith("wss:"):
        raise InputError("only a wss:// address has a certificate")
    return digits


def _refusal(method: str, error: Json) -> SourceError:
    details = mapping(error.get("details"))
    code = text(details.get("code")) or text(error.get("code"))
    message = f"it refused {method}: {text(error.get('message'), 5000)} ({code})"
    if code == "PAIRING_REQUIRED":
        request = text(details.get("requestId")) or "REQUEST"
        message = f"this device needs approval; run there: openclaw devices approve {request}"
    elif code == "AUTH_SCOPE_MISMATCH":
        message = (
            f"this device was paired for other scopes ({code}); start once with {TOKEN_VARIABLE}"
            " set, and approve the device if the gateway then asks for that"
        )
    elif code.startswith("AUTH_"):
        message = f"it refused the token ({code}); check {TOKEN_VARIABLE}"
    wait = number(error.get("retryAfterMs")) or number(details.get("retryAfterMs")) or 0
    return SourceError(message, wait / 1000)
