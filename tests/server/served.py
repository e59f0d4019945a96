"""`statemachine serve` as a real process on loopback."""

import itertools
import json
import os
import re
import time
from contextlib import contextmanager

import httpx

from tests.server.warm import Forked


def eventually(condition, seconds=20):
    """Waits for another process, and gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


class Served:
    def __init__(self, folder, *args, **environment):
        self._log = folder / f"serve-{len(list(folder.glob('serve-*')))}.log"
        self._log.touch()
        self.process = Forked(
            ["serve", "--port", "0", *map(str, args)],
            folder,
            self._log,
            os.environ | {"XDG_STATE_HOME": str(folder / "state")} | environment,
        )
        eventually(lambda: "http://" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = re.search(r"http://\S+", self.log)[0]
        token = environment.get("STATEMACHINE_TOKEN")
        headers = {"authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=20)
        self.get("healthz")

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def send(self, agent, event=None, **data):
        line = {"agent": agent, "event": event, "data": data}
        return self.http.post("api/events", json=line).raise_for_status().json()

    def agent(self, name):
        return next((item for item in self.get("api/agents") if item["agent"] == name), {})

    def shows(self, name, state, *, stale=False, seconds=20):
        def found():
            snapshot = self.agent(name)
            return snapshot.get("state") == state and snapshot["meta"]["stale"] == stale

        eventually(found, seconds)

    def states(self, name):
        history = self.get(f"api/agents/{name}/history") if self.agent(name) else []
        seen = (item["state"] for item in history)
        return " ".join(state for state, _ in itertools.groupby(seen))

    def source(self, name, *, connected, saying="", seconds=20):
        def found():
            health = self.get("healthz")["sources"][name]
            return health["connected"] == connected and saying in health["detail"]

        eventually(found, seconds)

    @contextmanager
    def stream(self, after=None):
        """Gives each event's id and snapshot. The snapshot is None where the stream caught up."""
        headers = {} if after is None else {"last-event-id": str(after)}
        with self.http.stream("GET", "api/stream", headers=headers) as response:
            yield _events(response.iter_lines())

    def stop(self):
        self.process.terminate()
        status = self.process.wait(20)
        self.http.close()
        return status


def _events(lines):
    fields = {}
    for line in lines:
        if line:
            fields.update([line.split(": ", 1)])
        elif "id" in fields:
            yield int(fields["id"]), json.loads(fields.get("data", "null"))
            fields = {}
