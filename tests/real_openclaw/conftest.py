import pytest

from tests.real_openclaw.gateway import TOKEN, Gateway
from tests.real_openclaw.model import Model
from tests.real_openclaw.telegram import Telegram
from tests.server.served import Served

PATIENCE = 180


class Rig:
    """A gateway, the mocks around it, and whatever `serve` processes a test starts."""

    def __init__(self, folder, **options):
        self.folder, self.model, self.telegram = folder, Model(), Telegram()
        self.gateway = Gateway(folder / "home", self.model.url, self.telegram.url, **options)
        self.gateway.start()
        self._served = []

    def serve(self, name, *args, token=TOKEN):
        """Each name is a device of its own, with its own store and recording."""
        (self.folder / name).mkdir(exist_ok=True)
        args = "--gateway", self.gateway.url, "--record", "frames.jsonl", *args
        self._served.append(Served(self.folder / name, *args, OPENCLAW_GATEWAY_TOKEN=token))
        return self._served[-1]

    def observe(self, name, *args):
        served = self.serve(name, *args)
        served.source("gateway", connected=True, saying="protocol 4", seconds=PATIENCE)
        return served

    def say(self, agent, marker, run):
        self.model.is_holding.clear()
        session = f"agent:{agent}:main"
        self.gateway.call("chat.send", sessionKey=session, message=marker, idempotencyKey=run)

    def close(self):
        """Prints what each office showed."""
        self.gateway.kill()
        for served in [served for served in self._served if served.process.poll() is None]:
            for agent in served.get("api/agents"):
                for item in served.get(f"api/agents/{agent['agent']}/history"):
                    keys = ("updatedAt", "agent", "state", "reason", "event", "confidence", "note")
                    print(*(item[key] for key in keys))
            served.stop()
            print(served.log)


@pytest.fixture
def rig(tmp_path, request):
    rig = Rig(tmp_path, **getattr(request, "param", {}))
    yield rig
    rig.close()
