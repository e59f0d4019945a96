import mimetypes
import re
import xml.etree.ElementTree as ET
from urllib.parse import quote

import jsonschema
import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

from statemachine import Engine, StoreError, load
from statemachine.agents.office_routes import Present
from statemachine.integrations.demo import ROUND_MS, demo_events
from statemachine.server import create_app, limits
from statemachine.server.app import PAGE
from statemachine.times import parse_time
from tests.support import START

STARTED = {"agent": "alice", "event": "run.started", "data": {"run": "r1"}}


def test_an_event_is_answered_with_its_snapshots(client):
    answer = client.post("/api/events", json=STARTED).json()
    assert [item["state"] for item in answer["snapshots"]] == ["idle", "working"]
    assert answer["outputs"] == []
    assert client.get("/api/agents").json() == [answer["snapshots"][-1]]
    assert client.get("/api/agents/alice").json() == answer["snapshots"][-1]
    assert client.get("/api/agents/alice/history").json() == answer["snapshots"]


def test_the_sender_is_told_that_a_run_id_was_used_again(client):
    events = [STARTED, STARTED, STARTED | {"event": "run.finished"}, STARTED]
    [ignored] = client.post("/api/events", json=events).json()["ignored"]
    assert ignored["index"] == 3
    assert "ignored, since `event.run in ended`" in ignored["why"]


def test_timers_show_without_an_event(client, clock):
    client.post("/api/events", json=STARTED)
    clock.advance("2m")
    assert client.get("/api/agents/alice").json()["state"] == "focused"
    before = client.get("/api/agents/alice/history", params={"until": START, "last": 1}).json()
    assert [item["state"] for item in before] == ["working"]


def test_a_time_in_the_future_counts_as_now(client):
    answer = client.post("/api/events", json=STARTED | {"at": "2999-01-01T00:00:00Z"}).json()
    assert parse_time(answer["snapshots"][-1]["updatedAt"]) == parse_time(START)


def test_a_list_applies_whole_or_not_at_all(client):
    answer = client.post("/api/events", json=[STARTED, STARTED | {"event": "run.startd"}])
    assert answer.status_code == 422
    assert re.match(r"event 2: .*did you mean 'run.started'", answer.json()["error"])
    assert client.get("/api/agents").json() == []


def test_an_id_applies_once(client):
    failure = {"agent": "alice", "event": "qa.failed", "id": "one"}
    client.post("/api/events", json=[failure] * 3)
    assert client.get("/api/agents/alice").json()["state"] == "idle"


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b"", 400, "not JSON"),
        (b'{"agent": "a"}\n{"agent": "b"}', 400, "in one list"),
        (b"\xff\xfe\xff", 400, "not JSON"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b"7", 422, "expected an object"),
        (b'{"agent": "a", "at": NaN}', 422, "time"),
        (b'{"agent": "\\ud800"}', 422, "control character"),
        (b'{"agent": "a", "run": "r"}', 422, "go in 'data'"),
        (b" " * (limits.BODY_BYTES + 1), 413, "larger than"),
        (b"[" + b"{}," * limits.BATCH_EVENTS + b"{}]", 413, "at most 1,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused(client, body, status, said):
    answer = client.post("/api/events", content=body)
    assert (answer.status_code, said in answer.json()["error"]) == (status, True)


def test_a_body_of_unstated_length_is_limited_too(client):
    chunks = (b" " * 100_000 for _ in range(11))
    assert client.post("/api/events", content=chunks).status_code == 413


def test_a_body_with_a_bom_is_read(client):
    assert client.post("/api/events", content=b'\xef\xbb\xbf{"agent": "a"}\r\n').status_code == 200


def test_the_number_of_agents_is_limited(client, monkeypatch):
    monkeypatch.setattr(limits, "AGENTS", 2)
    client.post("/api/events", json=[{"agent": "a"}, {"agent": "b"}])
    assert "at most 2 agents" in client.post("/api/events", json={"agent": "c"}).json()["error"]
    assert client.post("/api/events", json=STARTED | {"agent": "a"}).status_code == 200


@pytest.mark.parametrize("tail", ["", "/history", "/diagram.svg"])
def test_an_unknown_agent_is_not_found(client, tail):
    answer = client.get(f"/api/agents/nobody{tail}")
    assert (answer.status_code, answer.json()) == (404, {"error": "there is no agent 'nobody'"})


@pytest.mark.parametrize("agent", ["team/alice", "Zoë 100%", "<b>?#&", "x/history"])
def test_any_id_can_be_asked_for(client, agent):
    client.post("/api/events", json=STARTED | {"agent": agent})
    path = f"/api/agents/{quote(agent, safe='')}"
    assert client.get(path).json()["agent"] == agent
    assert client.get(f"{path}/history").json()[-1]["agent"] == agent
    drawing = ET.fromstring(client.get(f"{path}/diagram.svg").content)
    assert f"{agent}: ● working" in drawing.itertext()


def test_presence_is_in_claw3ds_four_states(client):
    named = {"agent": "alice", "event": "agent.configured", "data": {"name": "Alice"}}
    blocked = {"agent": "bob", "event": "blocker.raised", "data": {"blocker": "key"}}
    client.post("/api/events", json=[named, STARTED, blocked])
    agents = client.get("/api/office/presence").json()["agents"]
    assert [(a["agentId"], a["name"], a["state"], a["snapshot"]["state"]) for a in agents] == [
        ("alice", "Alice", "working", "working"),
        ("bob", "bob", "error", "blocked"),
    ]
    routing = client.get("/api/office/routing").json()
    assert [[item["agent"] for item in group] for group in routing.values()] == [["alice"], ["bob"]]
    assert [line["text"] for line in client.get("/api/office/bulletin").json()] == ["bob blocked"]


def test_the_bulletin_outlives_a_restart(client, engine):
    client.post("/api/events", json=STARTED | {"event": "run.failed"})
    again = TestClient(create_app(engine), base_url="http://localhost")
    assert [line["text"] for line in again.get("/api/office/bulletin").json()] == [
        "alice hit an error"
    ]


def test_any_machine_is_served_but_only_an_office_has_office_routes():
    with Engine(load("attention"), store=":memory:") as engine:
        client = TestClient(create_app(engine), base_url="http://localhost")
        assert client.post("/api/events", json={"agent": "room"}).status_code == 200
        assert client.get("/api/agents/room").json()["machine"] == "attention"
        assert "not an office" in client.get("/api/office/presence").json()["error"]


def test_it_mounts_in_a_hosts_app(engine):
    host = FastAPI()
    host.mount("/office", create_app(engine, token="secret"))
    client = TestClient(host, headers={"authorization": "Bearer secret"})
    assert client.post("/office/api/events", json=STARTED).status_code == 200
    assert engine.snapshot("alice").state == "working"
    assert client.get("/office/page/app.js").status_code == 200
    assert TestClient(host).get("/office/api/agents").status_code == 401


def test_an_engine_with_no_store_is_refused_at_once(office):
    with pytest.raises(StoreError, match=":memory:"):
        create_app(Engine(office))


def test_answers_fit_the_openapi_document(client):
    sent = client.post("/api/events", json=[STARTED, STARTED | {"event": "run.failed"}]).json()
    document = client.get("/openapi.json").json()
    checked = 0
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            success = operation["responses"].get("200", {"content": {}})
            # These are empty for a failed office agent, so test_commands.py checks them.
            is_empty = path.endswith(("/tasks", "/allowed"))
            if not is_empty and (content := success["content"].get("application/json")):
                got = sent if method == "post" else client.get(path.format(agent="alice")).json()
                assert got
                jsonschema.validate(got, content["schema"] | {"components": document["components"]})
                checked += 1
    assert checked >= 8


def test_the_typescript_types_and_the_badge_match_the_office(office, engine):
    types = (PAGE / "snapshot.d.ts").read_text()

    def union(name):
        return re.findall(r'"(\w+)"', re.search(rf"type {name} =(.*?);", types, re.DOTALL)[1])

    def keys(name):
        body = re.search(rf"interface {name}\b.*?\{{(.*?)^\}}", types, re.DOTALL | re.MULTILINE)[1]
        return re.findall(r"^  (\w+):", body, re.MULTILINE)

    snapshot = engine.start("alice").snapshots[0].to_dict()
    assert union("OfficeAgentState") == list(office.public)
    assert union("AgentStateReason") == list(office.reasons)
    assert keys("Snapshot") == list(snapshot)
    assert keys("OfficeMeta") == list(snapshot["meta"])
    assert keys("Present") == list(Present.model_json_schema()["properties"])
    looks = re.findall(r'(\w+): \["(.)", "(#\w+)"\]', (PAGE / "agent-state-badge.js").read_text())
    assert looks == [(name, item.glyph, item.color) for name, item in office.public.items()]


def test_the_demo_shows_all_ten_states_in_every_round(engine, office):
    start, rounds = parse_time(START), [set(), set(), set()]
    for event in demo_events(start):
        if (number := (event.at - start) // ROUND_MS) == len(rounds):
            break
        rounds[number] |= {item.state for item in engine.send_all([event.to_dict()])[0].snapshots}
    assert rounds == [set(office.public)] * 3


def test_a_script_keeps_its_media_type_whatever_the_system_says(engine):
    mimetypes.add_type("text/plain", ".js")
    client = TestClient(create_app(engine), base_url="http://localhost")
    assert client.get("/page/app.js").headers["content-type"].startswith("text/javascript")


def test_a_deleted_agent_leaves_the_bulletin(client):
    def bulletin():
        return [line["agent"] for line in client.get("/api/office/bulletin").json()]

    for agent in ("alice", "bob"):
        client.post("/api/events", json=STARTED | {"agent": agent, "event": "run.failed"})
    assert sorted(bulletin()) == ["alice", "bob"]
    client.delete("/api/agents/alice")
    assert bulletin() == ["bob"]
