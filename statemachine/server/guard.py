"""What every request passes first: the checks of Host, Origin, local user and token."""

import hmac
import secrets
from collections.abc import Collection
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from statemachine.errors import InputError
from statemachine.server.sign_ins import SignIns
from statemachine.server.socket_owner import can_tell_owners, is_ours
from statemachine.server.wire import refusal

_HEADERS = {
    # Diagrams bring styles of their own. Nothing may bring a script.
    b"content-security-policy": b"default-src 'self'; style-src 'self' 'unsafe-inline';"
    b" img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-cache",
}


@lru_cache
def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Token:
    """The secret that grants everything, and perhaps a second one that only reads.

    If none is set, one is made. Then only what is a person's to decide needs it.
    """

    def __init__(self, secret: str | None, read_secret: str | None = None) -> None:
        self.is_set = bool(secret)
        self._secret = (secret or secrets.token_urlsafe(24)).encode()
        self._read_secret = read_secret.encode() if read_secret else None
        self.sign_ins = SignIns(self._secret)

    def sign_in_link(self, page: str) -> str:
        """Only for a token that was made. A browser sends a URL's fragment to nobody."""
        return f"{page}#token={self._secret.decode()}"

    def admits(self, request: HTTPConnection) -> bool:
        if self.is_read_token(request):
            return _only_reads(request)
        if (offered := _offered(request)) is not None:
            return hmac.compare_digest(offered, self._secret)
        return self.sign_ins.is_open(self.cookie_of(request))

    def require(self, request: HTTPConnection, action: str) -> None:
        """Stops what only a person may do, unless the request holds the token."""
        if not self.admits(request):
            raise HTTPException(
                401,
                f"only a person may {action}, so it needs the token: open the sign-in link"
                " that 'serve' printed, or send 'Authorization: Bearer TOKEN'",
            )

    def cookie_of(self, request: HTTPConnection) -> str:
        return request.cookies.get(self.sign_ins.cookie_name, "")

    def is_read_token(self, request: HTTPConnection) -> bool:
        secret = self._read_secret
        return secret is not None and hmac.compare_digest(_offered(request) or b"", secret)


def check_tokens(token: str | None, read_token: str | None) -> None:
    if read_token and not token:
        raise InputError("a read token needs a full token too, or anyone could write without one")
    if read_token and read_token == token:
        raise InputError("the read token must differ from the full token")


def _offered(request: HTTPConnection) -> bytes | None:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return offered.strip().encode("latin-1")
    # Claw3D can be given an address for its gateway, but no header.
    if request.scope["type"] == "websocket" and "token" in request.query_params:
        return request.query_params["token"].encode()
    return None


def _only_reads(request: HTTPConnection) -> bool:
    if request.scope["type"] == "http":
        return request.scope["method"] in ("GET", "HEAD")
    # The relay can write to a gateway, so a read token opens it only for local programs, which
    # could dial that gateway anyway. Host is checked too, since a local proxy serves remote ones.
    host, _ = _address("//" + request.headers.get("host", ""))
    return request.client is not None and is_loopback(request.client.host) and is_loopback(host)


class Guard:
    def __init__(self, app: ASGIApp, token: Token, hosts: Collection[str]) -> None:
        self._app, self._token = app, token if token.is_set else None
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = (header for header in message.get("headers", ()) if header[0] not in _HEADERS)
                message["headers"] = [*own, *_HEADERS.items()]
            await send(message)

        if objection := self._objection(request):
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
            else:
                await refusal(*objection)(scope, receive, send_with_headers)
        elif self._token and scope.get("method") == "GET":
            await self._until_signed_out(self._token, request, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    async def _until_signed_out(
        self, token: Token, request: HTTPConnection, receive: Receive, send: Send
    ) -> None:
        """Ends a stream whose session is signed out after it began."""
        is_stream = False

        async def send_checked(message: Message) -> None:
            nonlocal is_stream
            if message["type"] == "http.response.start":
                kind = Headers(scope=message).get("content-type", "")
                is_stream = kind.startswith("text/event-stream")
            elif is_stream and not token.admits(request):
                message = {"type": "http.response.body"}
                answering.cancel()
            await send(message)

        with anyio.CancelScope() as answering:
            await self._app(request.scope, receive, send_checked)

    def _objection(self, request: HTTPConnection) -> tuple[int, str] | None:
        """The status and the message with which to refuse the request, or None to let it in."""
        headers, is_socket = request.headers, request.scope["type"] == "websocket"
        name, port = _address("//" + headers.get("host", ""))
        # Against DNS rebinding. With a token any Host is safe, since that site would lack it.
        if not (self._token or is_loopback(name) or name in self._hosts):
            return 403, "this Host is not served; use localhost, or set a token"
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        if not is_socket and not path.startswith("/api/") and path not in ("/healthz", "/metrics"):
            return None
        if "origin" in headers:
            their_name, their_port = _address(headers["origin"])
            # Claw3D's proxy calls itself localhost, whichever loopback address it was given.
            is_here = their_name == name or (their_name == "localhost" and is_loopback(name))
            if not (their_name and is_here and their_port == port):
                return 403, "requests from another site are refused"
        elif headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return 403, "requests from another site are refused"
        if self._token and path != "/healthz" and not self._token.admits(request):
            if self._token.is_read_token(request):
                return 403, "this token only reads"
            return 401, "send the token as 'Authorization: Bearer TOKEN'"
        # A host that lists its names has opened the service to others, often through a proxy.
        if not (self._token or self._hosts) and _is_another_user(request):
            return 403, "with no token set, only the service's own user and root are answered"
        return None


def _is_another_user(request: HTTPConnection) -> bool:
    host, port = request.scope.get("server") or ("", None)
    if not (port and is_loopback(host)):
        return False
    # Given this header, uvicorn reports the client that it names instead of the real one.
    client = None if "x-forwarded-for" in request.headers else request.client
    # Starlette's test client has a name where a socket has an address.
    if client and (client.host == "testclient" or is_ours(client, (host, port))):
        return False
    return can_tell_owners((host, port))


@lru_cache
def _address(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None
