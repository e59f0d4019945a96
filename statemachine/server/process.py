"""The service as a process of its own: the listener, the sources and the watch on the files."""

import asyncio
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect

from statemachine.errors import StateMachineError
from statemachine.integrations.host import Host
from statemachine.integrations.openclaw.relay import Relay
from statemachine.limits import GATEWAY_LINE_BYTES
from statemachine.server.app import app_for
from statemachine.server.inbox import SourceInbox
from statemachine.server.service import Service

_GRACE_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise StateMachineError(
            f"cannot listen on {host}, port {port}: {cause}; try another --port or --host"
        ) from None
    # Accepted sockets inherit this. asyncio sets it only on those that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Process(uvicorn.Server):
    def __init__(self, service: Service, report: Callable[[str], None]) -> None:
        self._service, self._report = service, report
        app = app_for(service)
        for source in service.sources:
            if isinstance(source, Relay):
                _add_relay(app, source)
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                # An access log would show the relay's address, which may hold the token.
                access_log=False,
                log_level="error",
                # Left to choose, uvicorn takes httptools if it is installed. That parser has no
                # limit on headers, and drops the body of a request that offers to use HTTP/2.
                http="h11",
                ws="websockets-sansio",
                ws_max_size=GATEWAY_LINE_BYTES,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again before the sources had been closed."""
        yield

    def run_until_signalled(self, listener: socket.socket) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        self.run([listener])

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        service, report, stop = self._service, self._report, asyncio.Event()
        inbox = SourceInbox(service.engine, report)
        port = sockets[0].getsockname()[1] if sockets else self.config.port
        hosts = {
            source: Host(service.engine, partial(inbox.put, source.name), report)
            for source in service.sources
        }
        await asyncio.to_thread(service.sessions.catch_up, port)
        for source, host in hosts.items():
            await asyncio.to_thread(inbox.announce, source)
            await source.catch_up(host)
        await inbox.flush()
        service.engine._scheduler.resume()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(service.library.watch(report, stop))
            tasks.create_task(service.sessions.watch(report, stop, port))
            sources = [tasks.create_task(source.run(host)) for source, host in hosts.items()]
            await super().serve(sockets)
            stop.set()
            await asyncio.to_thread(inbox.hand_over, service.sources)
            for task in sources:
                task.cancel()
            # As they end, sources mark their agents stale.
            await asyncio.gather(*sources, return_exceptions=True)
            await inbox.close()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.feed.close()
        self._service.drawer.close()
        await super().shutdown(sockets)


def _add_relay(app: FastAPI, relay: Relay) -> None:
    @app.websocket("/relay")
    async def carry(client: WebSocket) -> None:
        with suppress(WebSocketDisconnect):
            await relay.carry(client)
