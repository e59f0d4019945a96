"""`serve --relay-states`, over real sockets."""

import json
import socket

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.server.mock_gateway import MockGateway
from tests.server.served import Served

TOKENS = {"STATEMACHINE_TOKEN": "writes", "STATEMACHINE_READ_TOKEN": "reads"}


@pytest.fixture(scope="module")
def gateway():
    mock = MockGateway()
    mock.agents[0]["role"] = "Builder"
    yield mock
    mock.kill()


@pytest.fixture(scope="module")
def served(gateway, tmp_path_factory):
    served = Served(
        tmp_path_factory.mktemp("relay"), "--relay", gateway.url, "--relay-states", **TOKENS
    )
    served.shows("bob", "idle")
    yield served
    assert (served.stop(), "Traceback" in served.log) == (0, False)


@pytest.fixture
def claw3d(served):
    with connect(served.url.replace("http", "ws") + "relay?token=reads", proxy=None) as client:
        client.recv(20)
        yield client


def ask(client, method):
    client.send(json.dumps({"type": "req", "id": method, "method": method, "params": {}}))
    while (frame := json.loads(client.recv(20)))["type"] != "res":
        pass
    return frame["payload"]


def test_the_list_carries_each_state_and_a_change_prompts_a_new_list(served, claw3d):
    assert ask(claw3d, "agents.list")["agents"] == [
        {"id": "alice", "name": "Alice", "role": "idle"},
        {"id": "bob", "name": "Bob", "role": "idle"},
    ]
    served.send("bob", "blocker.raised", blocker="b1")
    # Claw3D may drop the first.
    for _ in range(2):
        assert json.loads(claw3d.recv(20)) == {"type": "event", "event": "presence", "payload": {}}
    assert [agent["role"] for agent in ask(claw3d, "agents.list")["agents"]] == ["idle", "blocked"]
    served.send("bob", "blocker.cleared", blocker="b1")


def test_every_other_frame_passes_unchanged(gateway, claw3d):
    frame = '{ "type":"res", "id":"other", "payload":{"agents":[{"id":"alice","role":"é"}]} }'
    gateway.send([frame])
    assert claw3d.recv(20) == frame


def test_the_read_token_opens_the_relay_only_by_a_loopback_name(served):
    port = int(served.url.rstrip("/").rpartition(":")[2])
    with (
        socket.create_connection(("127.0.0.1", port)) as link,
        pytest.raises(InvalidStatus, match="403"),
    ):
        connect(f"ws://office.example:{port}/relay?token=reads", sock=link, proxy=None)
