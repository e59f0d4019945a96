"""Claw3D's server and its demo gateway, on loopback and in a throwaway home."""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.server.served import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def node(script, home, ready, **environment):
    """Runs one of the scripts in a checkout's `server` folder, and waits until it says `ready`."""
    log = home / f"{script.stem}.log"
    environment |= {"HOME": str(home), "PATH": os.environ["PATH"], "NEXT_TELEMETRY_DISABLED": "1"}
    with log.open("w") as file:
        process = subprocess.Popen(
            ["node", script], cwd=script.parents[1], env=environment, stdout=file, stderr=file
        )
    try:
        eventually(lambda: ready in log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.kill()
        process.wait()


def call(url, *requests, until=()):
    """Gives the answer to each (method, params). It stays for an event in a state of `until`."""
    answers = []
    with connect(url, proxy=None) as link:
        for method, params in [("connect", {}), *requests]:
            link.send(json.dumps({"type": "req", "id": method, "method": method, "params": params}))
            while (reply := json.loads(link.recv(20)))["type"] != "res":
                pass
            answers.append(reply["payload"])
        while until and json.loads(link.recv(20))["payload"].get("state") not in until:
            pass
    return answers[1:]


class Splice:
    """The demo gateway never asks for approval or fails, so this adds such frames to its own."""

    def __init__(self, gateway_url):
        self._gateway_url, self._clients = gateway_url, []
        self.server = serve(self._carry, "127.0.0.1", 0)
        self.url = f"ws://127.0.0.1:{self.server.socket.getsockname()[1]}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def add(self, event, **payload):
        for client in self._clients:
            with suppress(ConnectionClosed):
                client.send(json.dumps({"type": "event", "event": event, "payload": payload}))

    def _carry(self, client):
        self._clients.append(client)
        with connect(self._gateway_url, proxy=None) as gateway:
            threading.Thread(target=_copy, args=(gateway, client), daemon=True).start()
            _copy(client, gateway)


def _copy(source, sink):
    with suppress(ConnectionClosed):
        for frame in source:
            sink.send(frame)
    sink.close()
