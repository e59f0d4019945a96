"""Ten agents in Claw3D: its demo gateway, our service as the relay, its server and a browser."""

from contextlib import ExitStack

import httpx
from playwright.sync_api import sync_playwright

from tests.real_claw3d.programs import Splice, call, free_port, node
from tests.real_claw3d.screen import Screen
from tests.server.served import Served
from tests.support import chromium

TOKEN, READ_TOKEN = "the-token-that-writes", "the-token-that-reads"
_NEWCOMERS = ["Ada", "Bo", "Cy", "Dee", "Eli", "Fay", "Gus"]
# Each desk's place in the list of Claw3D's usual furniture.
_DESKS = [f"office_{index}" for index in (27, 33, 39, 45, 51, 56, 62, 68)]


class Office(ExitStack):
    def open(self, checkout, home):
        self._home, self._port = home, free_port()
        self._start_gateway(checkout)
        self._serve()
        self.callback(lambda: self.served.stop())
        self._start_studio(checkout)
        playwright = self.enter_context(sync_playwright())
        browser = playwright.chromium.launch(
            executable_path=chromium(),
            args=["--enable-unsafe-swiftshader", "--disable-gpu-compositing"],
        )
        self.screen = Screen(browser, self._studio_url)
        self.screen.page.get_by_text("demo • connected").wait_for()

    def restart(self, *args):
        """Starts our service anew, with no memory, and waits for Claw3D to find it."""
        self.served.stop()
        self.screen.page.get_by_text("demo • connected").wait_for(state="hidden")
        self._serve(*args)
        self.screen.page.get_by_text("○ 10 idle").wait_for()
        self.screen.page.get_by_text("demo • connected").wait_for()

    def send(self, name, event, **data):
        self.served.send(self.agents[name], event, **data)

    def _serve(self, *args):
        self.served = Served(
            self._home,
            *args,
            *("--port", self._port, "--relay", self.gateway.url, "--studio", self._studio_url),
            *("--store", ":memory:", "--param", "focus_after=1h"),
            STATEMACHINE_TOKEN=TOKEN,
            STATEMACHINE_READ_TOKEN=READ_TOKEN,
        )

    def _start_gateway(self, checkout):
        port, self._studio_url = free_port(), f"http://localhost:{free_port()}"
        script = checkout / "server" / "demo-gateway-adapter.js"
        self.enter_context(node(script, self._home, "Listening", DEMO_ADAPTER_PORT=str(port)))
        self.gateway = Splice(f"ws://127.0.0.1:{port}")
        self.callback(self.gateway.server.shutdown)
        hires = [("agents.create", {"name": name, "role": "Staff"}) for name in _NEWCOMERS]
        listed = call(self.gateway.url, *hires, ("agents.list", {}))[-1]
        self.agents = {agent["name"]: agent["id"] for agent in listed["agents"]}

    def _start_studio(self, checkout):
        environment = {
            "NODE_ENV": "production",
            "PORT": self._studio_url.rpartition(":")[2],
            "UPSTREAM_ALLOWLIST": "localhost",
            "STATEMACHINE_URL": self.served.url,
            "STATEMACHINE_READ_TOKEN": READ_TOKEN,
        }
        script = checkout / "server" / "index.js"
        self.enter_context(node(script, self._home, "Open in browser", **environment))
        self.studio = self.enter_context(
            httpx.Client(base_url=self._studio_url, trust_env=False, timeout=60)
        )
        self.relay_url = f"ws://localhost:{self._port}/relay?token={READ_TOKEN}"
        gateway = {"url": self.relay_url, "token": "", "adapterType": "demo"}
        settings = {
            "gateway": gateway | {"lastKnownGood": gateway},
            # The demo's own floor is a lobby with no desks.
            "activeFloorId": "openclaw-ground",
            "deskAssignments": {
                self.relay_url: dict(zip(_DESKS, self.agents.values(), strict=False))
            },
        }
        self.studio.put("/api/studio", json=settings).raise_for_status()
