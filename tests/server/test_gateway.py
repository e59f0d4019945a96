"""The observer and the relay, over real sockets, on recorded traffic."""

import json
import ssl
import time
from datetime import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from statemachine import Engine
from tests.server.mock_gateway import MockGateway, of_run, recorded
from tests.server.served import eventually
from tests.support import FIXTURES, ROOT

V4 = recorded(ROOT / "definitions" / "samples" / "office-gateway.jsonl")
V3 = recorded(FIXTURES / "gateway" / "v3-subscribed.jsonl")
DEMO = recorded(FIXTURES / "gateway" / "demo-adapter.jsonl", "driver")
TOKEN = "a-gateway-secret"
ALICE = {"key": "agent:alice:main", "status": "running", "hasActiveRun": True}


@pytest.fixture
def gateway():
    mock = MockGateway()
    yield mock
    mock.kill()


@pytest.fixture
def observe(serve, gateway):
    def start(*args, option="--gateway", **environment):
        served = serve(option, gateway.url, *args, **environment)
        served.source("gateway", connected=True)
        return served

    return start


def test_a_run_an_abort_and_an_approval(observe, gateway, cli, tmp_path):
    served = observe("--record", "frames.jsonl", OPENCLAW_GATEWAY_TOKEN=TOKEN)
    gateway.send([*of_run(V4, "run-ok"), "not JSON", *of_run(V4, "run-abort")])
    gateway.send(of_run(V4, "run-approve"))
    eventually(lambda: served.states("bob") == "idle working waiting working idle")
    assert served.states("alice") == "idle working idle working idle"
    assert [request["method"] for request in gateway.requests] == [
        "connect", "agents.list", "sessions.subscribe", "sessions.list",
    ]  # fmt: skip
    assert gateway.asked("connect")[0]["scopes"] == ["operator.read"]
    assert gateway.asked("sessions.list") == [{"includeGlobal": True}]
    served.source("gateway", connected=True, saying="unseen without --gateway-admin")
    live = [item["state"] for item in served.get("api/agents/bob/history")]
    assert served.stop() == 0
    kept = (tmp_path / "frames.jsonl").read_text() + served.log
    assert (TOKEN in kept, "issued-to-the-device" in kept) == (False, False)
    replayed = cli("run", "office", tmp_path / "frames.jsonl", "--from", "gateway", "--json")
    assert [item["state"] for item in replayed.snapshots if item["agent"] == "bob"][
        : len(live)
    ] == live


def test_with_admin_it_polls_for_waits_and_follows_the_list_of_agents(observe, gateway, tmp_path):
    gateway.hello["auth"]["scopes"] = ["operator.admin"]
    gateway.hello["features"] = {"methods": ["plugin.approval.list", "plugin.approval.resolve"]}
    gateway.approvals = [{"id": "p", "request": {"agentId": "alice", "toolName": "read"}}]
    served = observe("--gateway-admin", "--record", "frames.jsonl")
    served.shows("alice", "waiting")
    gateway.approvals, gateway.agents = [], gateway.agents[:1]
    gateway.send([{"type": "event", "event": "config.changed", "payload": {}}])
    served.shows("alice", "idle")
    served.shows("bob", "idle", stale=True)
    [params] = gateway.asked("connect")
    assert (params["scopes"], params["caps"]) == (["operator.admin"], [])
    eventually(lambda: len(gateway.asked("plugin.approval.list")) > 3)
    assert (tmp_path / "frames.jsonl").read_text().count("plugin.approval.list") == 2


def self_signed(path):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=gateway")
    years = (datetime.fromisoformat(f"{year}-01-01") for year in (2020, 2100))
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *years).sign(key, None)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    return tls, certificate.fingerprint(hashes.SHA256())


def test_only_the_pinned_certificate_is_given_the_token(serve, tmp_path):
    tls, fingerprint = self_signed(tmp_path / "gateway.pem")
    gateway = MockGateway(tls=tls)
    pinned = "--gateway", gateway.url, "--gateway-fingerprint"
    wrong = serve(*pinned, "0" * 64, OPENCLAW_GATEWAY_TOKEN=TOKEN)
    wrong.source("gateway", connected=False, saying=fingerprint.hex())
    assert gateway.raw == []
    as_openssl_prints_it = f"sha256 Fingerprint={fingerprint.hex(':').upper()}"
    serve(*pinned, as_openssl_prints_it).source("gateway", connected=True)
    gateway.kill()


def test_protocol_3(observe, gateway):
    gateway.hello["protocol"] = 3
    served = observe()
    gateway.send(of_run(V3, "run-ok"))
    eventually(lambda: served.states("alice") == "idle working idle")
    served.source("gateway", connected=True, saying="protocol 3")


@pytest.mark.parametrize(
    ("row", "state"),
    [(ALICE, "working"), (ALICE | {"hasActiveRun": False}, "idle")],
    ids=["resumed", "gone"],
)
def test_a_gateway_killed_mid_run_and_restarted(observe, gateway, row, state):
    served = observe()
    gateway.send(of_run(V4, "run-ok")[:2])
    served.shows("alice", "working")
    gateway.kill()
    served.shows("alice", "working", stale=True)
    served.source("gateway", connected=False)
    assert served.agent("alice")["confidence"] == 0.5
    gateway.sessions = [row]
    gateway.start()
    served.source("gateway", connected=True)
    served.shows("alice", state)
    assert len(gateway.asked("sessions.subscribe")) == 2


def test_a_run_that_ended_while_we_were_dead_is_settled(observe, serve, gateway):
    first = observe(OPENCLAW_GATEWAY_TOKEN=TOKEN)
    gateway.send(of_run(V4, "run-ok")[:2])
    first.shows("alice", "working")
    first.process.kill()
    first.process.wait()
    gateway.kill()
    second = serve("--gateway", gateway.url)
    second.shows("alice", "working", stale=True)
    gateway.start()
    second.shows("alice", "idle")
    before, after = gateway.asked("connect")
    assert before["device"]["id"] == after["device"]["id"]
    assert after["auth"] == {"deviceToken": "issued-to-the-device"}


def test_the_watchdog_notices_a_socket_that_died_silently(observe, gateway):
    gateway.hello["policy"]["tickIntervalMs"] = 500
    served = observe()
    gateway.is_frozen = True
    served.source("gateway", connected=False, saying="silent")
    served.shows("alice", "idle", stale=True)


def test_a_gap_in_the_sequence_is_a_quiet_resync(observe, gateway):
    served = observe()
    gateway.send([of_run(V4, "run-ok")[1] | {"seq": 1}])
    served.shows("alice", "working")
    gateway.send([{"type": "event", "event": "tick", "payload": {}, "seq": 9}])
    served.shows("alice", "idle")
    assert (len(gateway.asked("connect")), "is down" in served.log) == (1, False)


def test_a_hello_that_grants_nothing_is_not_an_office_at_rest(serve, gateway):
    gateway.hello["auth"]["scopes"] = []
    serve("--gateway", gateway.url).source("gateway", connected=False, saying="operator.read")


@pytest.mark.parametrize(
    ("details", "said"),
    [
        ({"code": "AUTH_TOKEN_MISMATCH"}, "check OPENCLAW_GATEWAY_TOKEN"),
        ({"code": "PAIRING_REQUIRED", "requestId": "q7"}, "openclaw devices approve q7"),
        ({"code": "AUTH_SCOPE_MISMATCH"}, "start once with OPENCLAW_GATEWAY_TOKEN set"),
        ({"code": "ODD"}, "bad token … (ODD)"),
    ],
)
def test_a_refusal_says_what_to_do(serve, gateway, details, said):
    gateway.refusal = {"message": f"bad token {TOKEN}", "details": details}
    served = serve("--gateway", gateway.url, OPENCLAW_GATEWAY_TOKEN=TOKEN)
    served.source("gateway", connected=False, saying=said)
    assert TOKEN not in served.log


def relay_of(served, query="", **options):
    return connect(served.url.replace("http", "ws") + f"relay{query}", proxy=None, **options)


def test_the_relay_passes_frames_on_unchanged_and_hears_them(observe, gateway):
    served = observe(option="--relay")
    request = '{ "type":"req",  "id":"é", "method":"chat.send", "params":{} }'
    start, end = (json.dumps(frame, indent=1) for frame in of_run(DEMO, "run-ok"))
    with relay_of(served) as client:
        assert "connect.challenge" in client.recv(20)
        client.send(b"\x00\xff")
        client.send(request)
        client.recv(20)
        assert gateway.raw[-2:] == [b"\x00\xff", request]
        gateway.send([start])
        assert client.recv(20) == start
        served.shows("demo-builder", "working")
    # Claw3D's tab has closed, and the adapter tells the end to that socket alone.
    gateway.send([end])
    served.shows("demo-builder", "idle")
    eventually(lambda: len(gateway.sockets) == 1)


def test_an_agent_that_the_gateway_no_longer_has_gets_no_work(observe, gateway):
    served = observe()
    gateway.kill()
    gateway.agents, gateway.sessions = gateway.agents[:1], [{"key": "agent:bob:main"}]
    served.source("gateway", connected=False)
    gateway.start()
    served.source("gateway", connected=True)
    served.shows("alice", "idle")
    served.shows("bob", "idle", stale=True)


def test_another_site_cannot_use_the_relay(observe, gateway):
    served = observe(option="--relay", STATEMACHINE_TOKEN="ours")
    for query, origin in (("", None), ("?token=ours", "http://other.example")):
        with pytest.raises(InvalidStatus, match="403"):
            relay_of(served, query, origin=origin)
    assert len(gateway.sockets) == 1
    with relay_of(served, "?token=ours") as client:
        assert "connect.challenge" in client.recv(20)


def test_a_restart_settles_only_the_gateways_own_runs_and_waits(observe, gateway):
    def listed(agent):
        return {"id": agent, "request": {"agentId": agent, "toolName": "read"}}

    def needs():
        return {it["agent"]: it["meta"]["needs_person"] for it in served.get("api/agents")}

    gateway.agents += [{"id": "cy"}, {"id": "di"}]
    gateway.hello |= {
        "auth": {"scopes": ["operator.admin"]},
        "features": {"methods": ["plugin.approval.list"]},
    }
    gateway.approvals = [listed("alice"), listed("bob")]
    served = observe("--gateway-admin")
    served.send("alice", "run.started", run="ends meanwhile")
    for event in ("run.assign", "run.started"):
        served.send("di", event, run="carried out by the gateway")
    served.send("cy", "run.assign", run="job")
    served.send("cy", "question.asked", question="the host's")
    eventually(lambda: [*needs().values()] == ["approval", "approval", "answer", None])
    served.stop()
    gateway.approvals = [listed("alice")]
    served = observe("--gateway-admin")
    eventually(lambda: needs()["bob"] is None and served.agent("alice")["meta"]["last_turn"])
    assert (needs()["alice"], needs()["cy"]) == ("approval", "answer")
    served.shows("di", "idle")
    assert served.agent("cy")["meta"]["last_turn"] is None
    outputs = (output for step in served.get("api/steps")["steps"] for output in step["outputs"])
    assert [it["agent"] for it in outputs if it["output"] == "person_released"] == ["bob"]


def listing_approvals(gateway, *ids):
    gateway.hello |= {
        "auth": {"scopes": ["operator.admin"]},
        "features": {"methods": ["plugin.approval.list"]},
    }
    gateway.approvals = [{"id": id_, "request": {"agentId": "alice"}} for id_ in ids]


def on_a_stream(stream, **data):
    payload = {"runId": "r1", "sessionKey": ALICE["key"], "stream": stream, "data": data}
    return {"type": "event", "event": "agent", "payload": payload}


@pytest.mark.parametrize("first_sign", ["a step that is pruned", "a stream"])
def test_a_wait_that_is_answered_while_we_are_stopped_ends(
    observe, gateway, office, tmp_path, first_sign
):
    listing_approvals(gateway)
    served = observe("--gateway-admin")
    if first_sign == "a stream":
        gateway.send([on_a_stream("approval", phase="requested", approvalId="p")])
        served.shows("alice", "waiting")
    listing_approvals(gateway, "p")
    polls = len(gateway.asked("plugin.approval.list"))
    eventually(lambda: len(gateway.asked("plugin.approval.list")) > polls + 1)
    served.shows("alice", "waiting")
    served.stop()
    if first_sign != "a stream":
        with Engine(office, store=tmp_path / "office.db") as engine:
            assert engine.prune(time.time())
    listing_approvals(gateway)
    observe("--gateway-admin").shows("alice", "idle")


def test_a_wait_from_a_stream_ends_with_a_run_that_ended_while_we_were_stopped(observe, gateway):
    served = observe()
    asked = on_a_stream("approval", phase="requested", approvalId="p")
    gateway.send([on_a_stream("lifecycle", phase="start"), asked])
    served.shows("alice", "waiting")
    served.stop()
    observe().shows("alice", "idle")


def test_another_gateways_list_releases_no_wait(observe, serve, gateway):
    listing_approvals(gateway, "p")
    first = observe("--gateway-admin")
    first.shows("alice", "waiting")
    first.stop()
    listing_approvals(other := MockGateway())
    second = serve("--gateway", other.url, "--gateway-admin")
    eventually(lambda: len(other.asked("plugin.approval.list")) > 1)
    other.kill()
    assert second.agent("alice")["meta"]["needs_person"] == "approval"


@pytest.mark.parametrize("is_restarted", [False, True])
def test_an_agent_that_is_deleted_returns_with_its_need(observe, gateway, is_restarted):
    listing_approvals(gateway, "p")
    served = observe("--gateway-admin")
    served.shows("alice", "waiting")
    if is_restarted:
        served.stop()
        served = observe("--gateway-admin")
        served.shows("alice", "waiting")
    served.http.delete("api/agents/alice").raise_for_status()
    gateway.send([on_a_stream("assistant")])
    served.shows("alice", "waiting")
