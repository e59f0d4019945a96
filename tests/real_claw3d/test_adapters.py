"""`serve --relay-states` in front of the two gateways that come with Claw3D."""

import pytest

from tests.real_claw3d.programs import call, free_port, node
from tests.real_hermes.mock_model import MockModel
from tests.server.served import Served, eventually


@pytest.mark.parametrize(
    ("adapter", "agent", "history"),
    # The Hermes adapter tells of a run at its first token, and this one fails before that.
    [("demo", "demo-builder", "idle working idle"), ("hermes", "hermes", "idle error")],
)
def test_a_runs_ending_is_named_under_the_avatar(checkout, tmp_path, adapter, agent, history):
    def role():
        [listed] = call(relay, ("agents.list", {}))
        return next(entry["role"] for entry in listed["agents"] if entry["id"] == agent)

    model, port = MockModel(), free_port()
    model.script = [500]
    environment = {
        f"{adapter.upper()}_ADAPTER_PORT": str(port),
        "HERMES_API_URL": f"http://127.0.0.1:{model.server_port}",
    }
    script = checkout / "server" / f"{adapter}-gateway-adapter.js"
    with node(script, tmp_path, "Listening", **environment):
        served = Served(tmp_path, "--relay", f"ws://127.0.0.1:{port}", "--relay-states")
        relay = served.url.replace("http", "ws") + "relay"
        try:
            served.shows(agent, "idle")
            chat = {"sessionKey": f"agent:{agent}:main", "message": "Hello"}
            call(relay, ("chat.send", chat), until=("final", "error"))
            eventually(lambda: served.states(agent) == history)
            assert role() == history.split()[-1]
            served.send(agent, "meeting.joined", meeting="m1")
            served.send(agent, "error.cleared")
            assert role() == "meeting"
        finally:
            served.stop()
            model.shutdown()
