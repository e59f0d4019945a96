"""`serve --gateway` against OpenClaw itself. It prints what the office showed."""

import pytest

from tests.real_openclaw.gateway import TOKEN, Gateway
from tests.real_openclaw.model import Model
from tests.server.served import Served, eventually

PATIENCE = 180


@pytest.fixture
def rig(tmp_path):
    model = Model()
    gateway = Gateway(tmp_path / "home", model.url)
    served = Served(
        tmp_path, "--gateway", gateway.url, "--record", "frames.jsonl", OPENCLAW_GATEWAY_TOKEN=TOKEN
    )
    gateway.start()
    yield model, gateway, served
    gateway.kill()
    for agent in served.get("api/agents"):
        for item in served.get(f"api/agents/{agent['agent']}/history"):
            keys = ("updatedAt", "agent", "state", "reason", "event", "confidence", "note")
            print(*(item[key] for key in keys))
    assert served.stop() == 0
    print(served.log)


def test_a_run_an_abort_an_approval_and_a_crash(rig):
    model, gateway, served = rig

    def passes_through(agent, states):
        eventually(lambda: served.states(agent) == states, PATIENCE)

    def say(call, agent, marker, run):
        model.is_holding.clear()
        call("chat.send", sessionKey=f"agent:{agent}:main", message=marker, idempotencyKey=run)

    served.source("gateway", connected=True, saying="protocol 4", seconds=PATIENCE)
    with gateway.operator() as call:
        say(call, "alice", "MOCK_OK", "plain")
        passes_through("alice", "idle working idle")

        say(call, "alice", "MOCK_HOLD", "aborted")
        assert model.is_holding.wait(PATIENCE)
        call("chat.abort", sessionKey="agent:alice:main", runId="aborted")
        passes_through("alice", "idle working idle working idle")

        say(call, "bob", "MOCK_EXEC", "approved")
        passes_through("bob", "idle working waiting")
        [approval] = eventually(lambda: call("exec.approval.list"))
        call("exec.approval.resolve", id=approval["id"], decision="allow-once")
        passes_through("bob", "idle working waiting working idle")

        say(call, "alice", "MOCK_HOLD", "killed")
        assert model.is_holding.wait(PATIENCE)
        gateway.kill()
    served.shows("alice", "working", stale=True)
    model.released.set()
    gateway.start()
    served.source("gateway", connected=True, seconds=PATIENCE)
    served.shows("alice", "idle", seconds=PATIENCE)
    assert "error" not in served.states("alice")
    assert TOKEN not in served.log
