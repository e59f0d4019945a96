"""What the workbench's routes answer. test_workbench_page.py has it in a browser."""

import json
from base64 import b64encode

import pytest
from starlette.testclient import TestClient

from statemachine import Engine, InputError, load
from statemachine.server import create_app, limits
from statemachine.server.workbench import Trial, try_steps
from tests.runtime.stores.test_messaging import OPINION, PANEL
from tests.support import source

API = "/api/page/workbench"
TICKER = """
machine: ticker
reasons: [r]
reason: r
params: {beat: 1s}
events: {poked: {}}
states:
  tick: {transitions: [{after: beat, to: tock}]}
  tock: {transitions: [{after: beat, to: tick}]}
"""
SCENARIO = "machine: office\nscenarios:\n  Zoë works:\n    - {send: run.started, data: {run: r}}\n"


@pytest.fixture
def ticker(tmp_path):
    (file := tmp_path / "ticker.yaml").write_text(TICKER)
    with Engine(load(file), params={"beat": "2s"}, store=":memory:") as engine:
        client = TestClient(create_app(engine), base_url="http://127.0.0.1")
        yield lambda path, *steps: client.post(path, json={"machine": str(file), "steps": steps})


def tried(client, *steps, machine="office", **more):
    body = {"machine": machine, "steps": steps, **more}
    return client.post(API, json=body).raise_for_status().json()


def log_of(folder, text, *steps):
    (file := folder / "m.yaml").write_text(source(text))
    return try_steps(Trial("m", load(file), {}, 0, list(steps)))["log"]


def upload(client, content):
    return client.post(f"{API}/upload", json={"name": "s", "content": b64encode(content).decode()})


def test_a_wait_names_the_timers_that_fired(client):
    log = tried(client, {"send": "run.started", "data": {"run": "r"}}, {"wait": "11m"})["log"]
    fired = [(moment["elapsed"], moment["timers"]) for moment in log[-1]["moments"]]
    assert fired == [("2m", ["warmup"]), ("10m", ["silence"])]
    assert log[-1]["changes"]["warmup"] == ["due at +2m", "done"]


def test_a_step_that_only_changes_memory_says_what(client):
    log = tried(client, {"send": "load.reported", "data": {"queued": 4}})["log"]
    assert log[-1]["changes"] == {"queued": ["0", "4"]}


def test_moments_that_are_not_listed_are_counted(ticker):
    last = ticker(API, {"wait": "10m"}).json()["log"][-1]
    assert (len(last["moments"]), last["leftOut"]) == (200, 100)


def test_an_endless_wait_is_refused(ticker, monkeypatch):
    monkeypatch.setattr(limits, "WORKBENCH_SECONDS", 0.05)
    assert "take too long" in ticker(API, {"wait": "3000d"}).json()["error"]


def test_another_agents_endless_timers_end_a_wait_too(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBENCH_SECONDS", 0.05)
    (tmp_path / "ticker.yaml").write_text(TICKER)
    parent = "states: {a: {invoke: {id: t, machine: ticker.yaml}}}"
    with pytest.raises(InputError, match="take too long"):
        log_of(tmp_path, parent, {"wait": "1d"})


def test_what_a_childs_timer_causes_is_logged_at_its_own_time(tmp_path):
    (tmp_path / "opinion.yaml").write_text(source(OPINION))
    log = log_of(tmp_path, PANEL, {"send": "opened", "data": {"roles": ["cto"]}}, {"wait": "30m"})
    [moment] = log[-1]["moments"]
    assert (moment["elapsed"], moment["snapshots"][-1]["state"]) == ("10m", "decided")
    assert [item["agent"][:2] for item in moment["snapshots"]] == ["./", ""]


def test_a_saved_scenario_runs_elsewhere_with_the_served_parameters(ticker, cli, tmp_path):
    text = ticker(f"{API}/download", {"wait": "3s"}, {"send": "nonsense"}).json()["text"]
    assert "recorded" in text
    assert str(tmp_path) not in text
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (tmp_path / "ticker.yaml").rename(elsewhere / "ticker.yaml")
    (elsewhere / "s.yaml").write_text(text)
    assert "1 passed" in cli("test", elsewhere / "s.yaml").out


@pytest.mark.parametrize("machine", ["office", "attention", "delegation", "role"])
def test_every_field_has_an_example_and_every_default_can_be_typed(client, machine):
    outline = client.get(API, params={"name": machine}).json()
    steps = [
        {
            "send": event,
            "data": {f["name"]: outline["examples"][machine][event][f["name"]] for f in fields},
        }
        for event, fields in outline["events"].items()
    ]
    params = {field["name"]: field["default"] for field in outline["params"]}
    log = tried(client, *steps, machine=machine, params=params)["log"]
    assert [entry["error"] for entry in log if entry["error"]] == []
    assert log == tried(client, *steps, machine=machine)["log"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_scenario_file_gives_its_steps(client, encoding):
    [scenario] = upload(client, SCENARIO.replace("\n", "\r\n").encode(encoding)).json()
    assert scenario["name"] == "Zoë works"
    assert scenario["steps"] == [{"send": "run.started", "data": {"run": "r"}}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TICKER, "no 'scenarios' key"),
        (SCENARIO.replace("send", "sned"), "did you mean 'send'"),
        ("machine: office\nscenarios: {}", "no scenarios"),
    ],
)
def test_a_file_that_is_no_scenario_is_refused_with_the_cause(client, text, cause):
    assert cause in upload(client, text.encode()).json()["error"]


@pytest.mark.parametrize(
    "bad",
    [{"params": [1]}, {"start": "noon"}, {"steps": [{"wait": "x"}]}, {"steps": [{"send": ""}]}],
)
def test_a_bad_trial_is_refused(client, bad):
    body = json.dumps({"machine": "office", "steps": []} | bad)
    assert client.post(API, content=body).status_code == 422


def test_a_parameter_that_does_not_fit_is_named_and_the_rest_apply(client):
    load = {"send": "load.reported", "data": {"queued": 4}}
    found = tried(client, load, params={"nope": 1, "queue_limit": 3})
    assert found["agents"][0]["state"] == "overloaded"
    assert ["'nope'" in cause for cause in found["unfit"]] == [True]
