"""The routes for an agent's forecast and its card."""

from fastapi.testclient import TestClient

from statemachine import Engine, ManualClock, render_svg
from statemachine.server import create_app, schemas
from tests.support import shipped


def test_the_forecast(client):
    client.post("/api/events", json={"agent": "a/b", "event": "run.failed", "data": {"run": "r"}})
    client.post("/api/events", json={"agent": "a/b", "event": "error.cleared"})
    found = client.get("/api/agents/a%2Fb/forecast").json()
    schemas.Forecast.model_validate(found)
    assert found["if_nothing_happens"] == [
        {"at": "2026-03-02T09:01:00.000Z", "state": "idle", "reason": "runtime_signal"}
    ]
    failing = {"event": "run.failed", "state": "error", "reason": "recent_failure"}
    assert failing in found["on_event"]
    assert client.get("/api/agents/nobody/forecast").status_code == 404


def test_the_card():
    with Engine(shipped("role"), clock=ManualClock(), store=":memory:") as engine:
        engine.start("cto")
        client = TestClient(create_app(engine), base_url="http://localhost")
        card = client.get("/api/agents/cto/diagram.svg?card=true").text
        assert card == render_svg(engine.definition, engine.snapshot("cto"), card=True)
        assert "comes from" in card
        assert "comes from" not in client.get("/api/agents/cto/diagram.svg").text
