import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from statemachine.server import create_app


def scrape(client):
    answer = client.get("/metrics")
    assert answer.headers["content-type"].startswith("text/plain; version=0.0.4")
    return {
        (sample.name.removeprefix("statemachine_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }


def test_agents_moves_and_outputs_are_counted_and_no_agent_is_named(client, engine, clock):
    assert scrape(client)["agents", "error"] == 0
    engine.consume("audit", print).stop()
    engine.send("alice", "run.failed", {"run": "r"})
    engine.send("alice", "run.failed", {"run": "again"})
    engine.send("bob", "approval.requested", {"approval": "a", "expires_in": 5})
    clock.advance(5)
    scraped = scrape(client)
    assert {key: value for key, value in scraped.items() if value} == {
        ("agents", "idle"): 1,
        ("agents", "error"): 1,
        ("agents_needing_person", "error"): 1,
        ("steps_total", "office"): 6,
        ("state_entries_total", "idle"): 3,
        ("state_entries_total", "error"): 1,
        ("state_entries_total", "waiting"): 1,
        ("outputs_total", "person_needed"): 2,
        ("outputs_total", "person_released"): 1,
        ("consumer_unread_steps", "audit"): 6,
    }
    assert scrape(client) == scraped


def test_a_scraper_holds_back_no_pruning_and_counts_on_after_it(client, engine, clock):
    engine.start("alice")
    scrape(client)
    engine.send("alice", "run.started", {"run": "r"})
    clock.advance(10)
    assert engine.prune(clock.now) == 2
    engine.send("alice", "run.failed", {"run": "r"})
    assert scrape(client)["outputs_total", "person_needed"] == 1


def test_it_needs_a_token_that_reads(engine):
    client = TestClient(create_app(engine, token="open-sesame", read_token="only-looking"))
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"authorization": "Bearer only-looking"}).is_success


def test_the_service_runs_without_the_newer_libraries():
    program = """if True:
        import sys
        for name in ("prometheus_client", "apprise", "standardwebhooks", "opentelemetry.sdk"):
            sys.modules[name] = None
        import statemachine.cli.app, statemachine.server.process
        from starlette.testclient import TestClient
        from statemachine import Engine, load
        app = statemachine.server.create_app(Engine(load("office"), store=":memory:"))
        client = TestClient(app, base_url="http://localhost")
        print(client.get("/healthz").status_code, client.get("/metrics").text)
    """
    shown = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert shown.startswith('200 {"error"')
    assert "/metrics needs prometheus-client: pip install '.[server]'" in shown
