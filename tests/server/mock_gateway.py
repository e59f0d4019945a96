"""A gateway on loopback that greets as OpenClaw does, and sends recorded frames when told to."""

import hashlib
import json
import socket
import threading
from base64 import urlsafe_b64decode
from contextlib import ExitStack, suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.ports import reserved_port


def recorded(path, conn=None):
    """The events in a recording, as the gateway sent them."""
    lines = (json.loads(line) for line in path.read_text().splitlines())
    frames = (
        line["frame"] for line in lines if line["dir"] == "in" and conn in (None, line["conn"])
    )
    return [frame for frame in frames if frame["type"] == "event"]


def of_run(frames, run):
    return [frame for frame in frames if frame["payload"].get("runId") == run]


def _check_signature(params):
    device, client = params["device"], params["client"]
    key, signature = (urlsafe_b64decode(device[name] + "==") for name in ("publicKey", "signature"))
    token = next(iter(params.get("auth", {}).values()), "")
    words = (
        f"v3|{hashlib.sha256(key).hexdigest()}|{client['id']}|{client['mode']}|operator|"
        f"{','.join(params['scopes'])}|1234|{token}|once|{client['platform']}|"
    )
    Ed25519PublicKey.from_public_bytes(key).verify(signature, words.encode())


class MockGateway:
    def __init__(self, protocol=4, agents=("alice", "bob"), tls=None):
        self._tls = tls
        self.hello = {
            "type": "hello-ok",
            "protocol": protocol,
            "auth": {"scopes": ["operator.read"], "deviceToken": "issued-to-the-device"},
            "policy": {"tickIntervalMs": 30_000},
        }
        self.agents = [{"id": agent, "name": agent.title()} for agent in agents]
        self.sessions, self.requests, self.sockets, self.raw = [], [], [], []
        self.approvals = []
        self.refusal, self.is_frozen = None, False
        # The port is held for as long as this object lasts, since it may be started again.
        self._held = ExitStack()
        self.port = self._held.enter_context(reserved_port())
        self.start()

    def start(self):
        self._server = serve(self._talk, "127.0.0.1", self.port, ping_interval=None, ssl=self._tls)
        self.url = f"{'wss' if self._tls else 'ws'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def kill(self):
        """No goodbye, as when the process dies."""
        for link in list(self.sockets):
            with suppress(OSError):
                link.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()

    def asked(self, method):
        return [request["params"] for request in self.requests if request["method"] == method]

    def send(self, frames):
        """To the latest socket alone, as Claw3D's adapters do."""
        for frame in frames:
            self.sockets[-1].send(frame if isinstance(frame, str) else json.dumps(frame))

    def _talk(self, link):
        self.sockets.append(link)
        challenge = {"event": "connect.challenge", "payload": {"nonce": "once", "ts": 1234}}
        with suppress(ConnectionClosed):
            link.send(json.dumps({"type": "event"} | challenge))
            for message in link:
                self.raw.append(message)
                if not self.is_frozen and isinstance(message, str):
                    link.send(json.dumps(self._answer(json.loads(message))))
        self.sockets.remove(link)

    def _answer(self, request):
        self.requests.append(request)
        reply = {"type": "res", "id": request["id"]}
        if request["method"] == "connect" and "device" in request["params"]:
            _check_signature(request["params"])
        if self.refusal:
            return reply | {"ok": False, "error": self.refusal}
        payloads = {
            "connect": self.hello,
            "agents.list": {"agents": self.agents},
            "plugin.approval.list": self.approvals,
            "sessions.list": {"sessions": self.sessions, "hasMore": False},
        }
        return reply | {"ok": True, "payload": payloads.get(request["method"], {})}
