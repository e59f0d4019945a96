"""A real OpenClaw gateway on loopback, in a throwaway home, with all that calls out turned off."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

from websockets.sync.client import connect

from tests.real_openclaw.telegram import PERSON
from tests.support import ROOT

TOKEN = "only-for-this-test"
_OFF = {"enabled": False}


def _channel(telegram_url):
    """Bob answers on Telegram, where the one person may approve things."""
    telegram = {
        "botToken": "1000:only-for-this-test",
        "apiRoot": telegram_url,
        "dmPolicy": "allowlist",
        "allowFrom": [PERSON],
        "execApprovals": {"enabled": True, "approvers": [PERSON]},
    }
    return {
        "channels": {"telegram": telegram},
        "bindings": [{"agentId": "bob", "match": {"channel": "telegram"}}],
        "commands": {"ownerAllowFrom": [f"telegram:{PERSON}"]},
        "plugins": {
            "allow": ["telegram", "ask-first"],
            "load": {"paths": [str(ROOT / "tests/real_openclaw/plugin")]},
            "slots": {"memory": "none"},
        },
    }


class Gateway:
    def __init__(self, home, model_url, telegram_url, *, tls=False):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.home, self.url = home, f"{'wss' if tls else 'ws'}://127.0.0.1:{self.port}"
        (home / ".openclaw").mkdir(parents=True)
        settings = self._settings(model_url) | _channel(telegram_url)
        settings["gateway"]["tls"] = {"enabled": tls}
        (home / ".openclaw" / "openclaw.json").write_text(json.dumps(settings))

    def _settings(self, model_url):
        model = {"id": "mock", "name": "mock", "contextWindow": 200_000, "maxTokens": 1000}
        provider = {"baseUrl": model_url, "apiKey": "none", "api": "openai-completions"}
        agents = {
            name: {"name": name.title(), "workspace": str(self.home / name)}
            for name in ("alice", "bob")
        }
        return {
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": TOKEN},
                "controlUi": _OFF,
                "tailscale": {"mode": "off"},
            },
            "update": {"checkOnStart": False, "auto": _OFF},
            "telemetry": _OFF,
            "browser": _OFF,
            "discovery": {"mdns": {"mode": "off"}},
            "tools": {
                "toolSearch": False,
                "deny": ["web_search", "web_fetch", "browser"],
                "exec": {"host": "gateway", "security": "allowlist", "ask": "always"},
            },
            "models": {
                "mode": "replace",
                "catalogRefresh": _OFF,
                "providers": {"mock": provider | {"models": [model]}},
            },
            "agents": {
                "defaults": {"model": {"primary": "mock/mock"}, "skipBootstrap": True},
                "entries": agents,
            },
        }

    def start(self):
        with (self.home / "gateway.log").open("a") as log:
            self._process = subprocess.Popen(
                [ROOT / "build/openclaw/node_modules/.bin/openclaw", "gateway", "run"],
                env={"HOME": str(self.home), "PATH": os.environ["PATH"]},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def call(self, method, **params):
        with self.operator() as call:
            return call(method, **params)

    @contextmanager
    def operator(self):
        """Gives a function that calls the gateway's methods, as a person's client would."""
        ids = count()
        with connect(self.url, proxy=None, max_size=None, max_queue=None) as link:

            def call(method, **params):
                request = {"type": "req", "id": str(next(ids)), "method": method, "params": params}
                link.send(json.dumps(request))
                while (reply := json.loads(link.recv(120))).get("id") != request["id"]:
                    pass
                assert reply["ok"], reply
                return reply["payload"]

            link.recv(60)
            call(
                "connect",
                minProtocol=4,
                maxProtocol=4,
                client={
                    "id": "gateway-client",
                    "mode": "backend",
                    "version": "1",
                    "platform": "linux",
                },
                role="operator",
                scopes=["operator.admin"],
                caps=["approvals"],
                auth={"token": TOKEN},
            )
            yield call
