"""The routes for an agent's forecast and its card."""

from statemachine.server import schemas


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
