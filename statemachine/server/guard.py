"""What every request passes first: the checks of Host, Origin and token."""

import hmac
from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from statemachine.errors import InputError
from statemachine.server.wire import refusal

_HEADERS = {
    # Diagrams bring styles of their own. Nothing may bring a script.
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Token:
    """The secret that grants everything, and perhaps a second one that only reads."""

    def __init__(self, secret: str, read_secret: str | None = None) -> None:
        self._secret = secret.encode()
        self._read_secret = read_secret.encode() if read_secret else None
        # Browsers send a cookie to every port of a host, so it must not be the token itself.
        self.cookie = hmac.new(self._secret, b"page", "sha256").hexdigest()
        self.cookie_name = (
            f"statemachine_{hmac.new(self._secret, b'name', 'sha256').hexdigest()[:8]}"
        )

    def admits(self, request: HTTPConnection) -> bool:
        if self.is_read_token(request):
            return _only_reads(request)
        if (offered := _offered(request)) is not None:
            return hmac.compare_digest(offered, self._secret)
        cookie = request.cookies.get(self.cookie_name, "")
        return hmac.compare_digest(cookie.encode(), self.cookie.encode())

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
    def __init__(self, app: ASGIApp, token: Token | None, hosts: Collection[str]) -> None:
        self._app, self._token = app, token
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = None if scope["type"] == "lifespan" else self._object(HTTPConnection(scope))
        if objection is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(*objection)(scope, receive, send_with_headers)

    def _object(self, request: HTTPConnection) -> tuple[int, str] | None:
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
        return None


def _address(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None
