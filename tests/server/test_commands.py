"""Commands, refusals and tasks over HTTP."""

import httpx
import jsonschema
import psycopg
import pytest
from starlette.testclient import TestClient

from statemachine import Engine
from statemachine.server import create_app, limits
from tests.runtime.refund import REFUND
from tests.runtime.stores.conftest import postgres  # noqa: F401
from tests.runtime.stores.database import Postgres
from tests.server.served import eventually
from tests.support import Agent, source

PROPOSE = {"agent": "a", "event": "propose", "data": {"amount": 5}}
APPROVE = {"agent": "a", "event": "approve"}


@pytest.fixture
def refund():
    agent = Agent(REFUND, store=":memory:")
    with agent.engine:
        yield agent


def client_of(engine, **options):
    return TestClient(create_app(engine, **options), base_url="http://127.0.0.1:8750")


def as_documented(client, path, route, status="200", got=None):
    document = client.get("/openapi.json").json()
    (operation,) = document["paths"][route].values()
    schema = operation["responses"][status]["content"]["application/json"]["schema"]
    got = client.get(path).json() if got is None else got
    jsonschema.validate(got, schema | {"components": document["components"]})
    return got


def test_an_illegal_command_gets_409_with_its_reason_and_is_counted(refund):
    client = client_of(refund.engine)
    client.get("/metrics")
    client.post("/api/events", json=[PROPOSE, {"agent": "a", "event": "withdraw"}])
    answer = client.post("/api/events", json=PROPOSE)
    assert answer.status_code == 409
    assert as_documented(client, "", "/api/events", "4XX", answer.json()) == {
        "error": "propose was refused (cooling): Wait a minute",
        "refused": {
            "reason": "cooling",
            "note": "Wait a minute",
            "allowed": [],
            "retry_at": "2026-03-02T09:01:00.000Z",
        },
    }
    assert as_documented(client, "/api/steps", "/api/steps")["steps"][-1]["refused"]
    assert 'statemachine_refusals_total{command="propose"} 1.0' in client.get("/metrics").text


def test_allowed_and_tasks_are_listed(refund):
    client = client_of(refund.engine)
    (command,) = as_documented(client, "/api/agents/a/allowed", "/api/agents/{agent}/allowed")
    assert (command["name"], command["by"]) == ("propose", ["model"])
    assert command["schema"]["required"] == ["amount"]
    refund.engine.send_all([PROPOSE, APPROVE])
    (task,) = as_documented(client, "/api/tasks", "/api/tasks")
    assert (task["agent"], task["task"], task["phase"], task["handled"]) == (
        "a",
        "pay",
        "ready",
        False,
    )


def test_a_persons_command_always_needs_the_token(refund):
    client = client_of(refund.engine)
    assert client.post("/api/events", json=[PROPOSE, APPROVE]).status_code == 401
    assert refund.now.state == "open"
    client = client_of(refund.engine, token="secret")
    signed = {"authorization": "Bearer secret"}
    assert client.post("/api/events", json=[PROPOSE, APPROVE], headers=signed).status_code == 200


def test_deleting_needs_the_token_only_if_a_person_has_commands(refund):
    assert client_of(refund.engine).delete("/api/agents/a").status_code == 401
    assert refund.now.state == "open"
    plain = Agent("states: {s: {}}", store=":memory:")
    with plain.engine:
        assert client_of(plain.engine).delete("/api/agents/a").status_code == 204


def test_removing_an_agent_makes_room_for_another(refund, monkeypatch):
    monkeypatch.setattr(limits, "AGENTS", 1)
    client = client_of(refund.engine, token="secret")
    client.headers["authorization"] = "Bearer secret"
    assert "at most 1 agents" in client.post("/api/events", json={"agent": "b"}).json()["error"]
    assert [client.delete("/api/agents/a").status_code for _ in range(2)] == [204, 404]
    assert client.post("/api/events", json={"agent": "b"}).status_code == 200


@pytest.mark.usefixtures("postgres")
def test_healthz_is_not_ok_while_the_store_is_down(office):
    # A server of its own, since other tests share that one.
    with Postgres() as server, Engine(office, store=server.new_database()) as engine:
        client = client_of(engine)
        assert client.get("/healthz").json()["ok"] is True
        server.stop()
        try:
            eventually(lambda: client.get("/healthz").json()["ok"] is False)
        finally:
            server.start()
        eventually(lambda: client.get("/healthz").json()["ok"])


def test_healthz_names_a_trouble():
    agent = Agent(
        "vars: {n: int}\nstates: {s: {transitions: [{after: 1s, do: [n = 1 // n]}]}}",
        store=":memory:",
    )
    with agent.engine as engine:
        assert "troubles" not in client_of(engine).get("/healthz").json()
        agent.wait(1)
        (trouble,) = client_of(engine).get("/healthz").json()["troubles"]
        assert "in a timer of 'a', which was dropped" in trouble
        assert "'a'" not in client_of(engine, token="secret").get("/healthz").text


def test_serve_takes_handlers_from_a_file_and_prints_a_sign_in_link(serve, tmp_path):
    (tmp_path / "m.yaml").write_text(source(REFUND))
    (tmp_path / "host.py").write_text(
        "async def pay(task):\n    return f'R{task.args[\"amount\"]}'\n"
    )
    served = serve(tmp_path / "m.yaml", "--functions", tmp_path / "host.py")
    eventually(lambda: "#token=" in served.log)
    token = served.log.split("#token=")[1].split()[0]
    with httpx.Client(base_url=served.url, trust_env=False) as client:
        signed = {"authorization": f"Bearer {token}"}
        client.post("/api/events", json=[PROPOSE, APPROVE], headers=signed).raise_for_status()
        eventually(lambda: client.get("/api/agents/a").json()["state"] == "paid")


def test_healthz_is_not_ok_while_the_store_can_only_be_read(office, postgres, monkeypatch):  # noqa: F811
    def set_read_only(value):
        database = url.rpartition("/")[2]
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute("SET default_transaction_read_only = off")
            admin.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = {value}")
            admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid != pg_backend_pid()"
            )

    def troubles():
        health = client.get("/healthz").json()
        return "" if health["ok"] else " ".join(health.get("troubles", []))

    monkeypatch.setattr("statemachine.runtime.leases.RENEW_EVERY_SECONDS", 0.05)
    with Engine(office, store=(url := postgres.new_database())) as engine:
        client = client_of(engine)
        set_read_only("on")
        eventually(lambda: "read-only" in troubles())
        set_read_only("off")
        eventually(lambda: client.get("/healthz").json()["ok"])
