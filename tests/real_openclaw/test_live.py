"""`serve --gateway` against OpenClaw itself."""

import json
import re
from contextlib import contextmanager

import pytest

from tests.real_openclaw.conftest import PATIENCE
from tests.real_openclaw.gateway import TOKEN
from tests.server.served import eventually

WAIT = " working waiting working idle"


def passes_through(served, agent, states):
    eventually(lambda: served.states(agent) == states, PATIENCE)


@contextmanager
def run_kept_open(rig):
    """An answer is found by polling, and a mock model would end the run before the next poll."""
    rig.model.may_conclude.clear()
    yield
    rig.model.may_conclude.set()


def test_a_run_an_abort_an_approval_and_a_crash(rig):
    served, gateway = rig.observe("reader"), rig.gateway
    rig.say("alice", "MOCK_OK", "plain")
    passes_through(served, "alice", "idle working idle")

    rig.say("alice", "MOCK_HOLD", "aborted")
    assert rig.model.is_holding.wait(PATIENCE)
    gateway.call("chat.abort", sessionKey="agent:alice:main", runId="aborted")
    passes_through(served, "alice", "idle working idle working idle")

    # The gateway denies an approval at once unless some client could show it.
    with gateway.operator() as call:
        rig.say("bob", "MOCK_EXEC", "approved")
        passes_through(served, "bob", "idle working waiting")
        [approval] = eventually(lambda: call("exec.approval.list"))
        call("exec.approval.resolve", id=approval["id"], decision="allow-once")
    passes_through(served, "bob", "idle" + WAIT)

    rig.say("alice", "MOCK_HOLD", "killed")
    assert rig.model.is_holding.wait(PATIENCE)
    gateway.kill()
    served.shows("alice", "working", stale=True)
    rig.model.released.set()
    gateway.start()
    served.source("gateway", connected=True, seconds=PATIENCE)
    served.shows("alice", "idle", seconds=PATIENCE)
    assert "error" not in served.states("alice")
    assert TOKEN not in served.log


def test_whoever_waits_for_a_person_is_seen(rig):
    reader, admin = rig.observe("reader"), rig.observe("admin", "--gateway-admin")
    telegram, story = rig.telegram, "idle"
    reader.source("gateway", connected=True, saying="unseen without --gateway-admin")

    for marker in ("MOCK_EXEC", "MOCK_READ"):
        telegram.heard.clear()
        telegram.say(marker)
        passes_through(admin, "bob", f"{story} working waiting")
        asked = eventually(lambda: re.search(r"/approve \S+", " ".join(telegram.heard)), PATIENCE)
        with run_kept_open(rig):
            telegram.say(f"{asked[0]} allow-once")
            passes_through(admin, "bob", f"{story} working waiting working")
        passes_through(admin, "bob", story := story + WAIT)

    telegram.say("MOCK_ASK")
    passes_through(admin, "bob", f"{story} working waiting")
    reader.shows("bob", "waiting")
    eventually(lambda: "Which colour?" in " ".join(telegram.heard), PATIENCE)
    with run_kept_open(rig):
        telegram.say("Red")
        passes_through(admin, "bob", f"{story} working waiting working")
    passes_through(admin, "bob", story + WAIT)
    passes_through(reader, "bob", "idle working idle working idle" + WAIT)

    rig.say("alice", "MOCK_ASK", "asks")
    for served in (reader, admin):
        passes_through(served, "alice", "idle working waiting")
    [question] = rig.gateway.call("question.list")["questions"]
    answers = {"answers": {"colour": ["Red"]}}
    with run_kept_open(rig):
        rig.gateway.call("question.resolve", id=question["id"], answers=answers)
        passes_through(admin, "alice", "idle working waiting working")
    for served in (reader, admin):
        passes_through(served, "alice", "idle" + WAIT)

    lines = map(json.loads, (rig.folder / "admin" / "frames.jsonl").read_text().splitlines())
    methods = {line["frame"]["method"] for line in lines if line["dir"] == "out"}
    assert {method for method in methods if not method.endswith(".list")} == {
        "connect",
        "sessions.subscribe",
    }


def test_work_in_the_background(rig):
    served, call = rig.observe("reader"), rig.gateway.call

    def runs_of_alice(subagents):
        rows = call("sessions.list")["sessions"]
        return [row["hasActiveRun"] for row in rows if ("spawnedBy" in row) == subagents]

    rig.say("alice", "MOCK_SPAWN", "spawns")
    eventually(lambda: len(runs_of_alice(True)) == 4 and runs_of_alice(False) == [False], PATIENCE)
    assert served.states("alice") in ("idle working", "idle working focused")
    rig.model.released.set()
    eventually(lambda: not any(runs_of_alice(True) + runs_of_alice(False)), PATIENCE)
    assert "overloaded" not in served.states("alice")

    job = call(
        "cron.add",
        name="Digest",
        agentId="bob",
        schedule={"kind": "every", "everyMs": 86_400_000},
        sessionTarget="isolated",
        wakeMode="now",
        payload={"kind": "agentTurn", "message": "MOCK_OK"},
        delivery={"mode": "announce"},
    )
    call("cron.run", id=job["id"], mode="force")
    served.shows("bob", "error", seconds=PATIENCE)
    assert served.agent("bob")["note"].startswith("Job Digest: Delivering to Telegram")

    failed = served.agent("bob")
    beat = {"agents": {"defaults": {"heartbeat": {"agentId": "bob", "every": "10s"}}}}
    beat["agents"]["defaults"]["heartbeat"]["target"] = "none"
    call("config.patch", baseHash=call("config.get")["hash"], raw=json.dumps(beat))
    recording = rig.folder / "reader" / "frames.jsonl"
    eventually(lambda: recording.read_text().count("heartbeat poll") >= 4, PATIENCE)
    assert served.agent("bob") == failed

    call("agents.create", name="carol", workspace=str(rig.folder / "carol"))
    served.shows("carol", "idle", seconds=PATIENCE)
    call("agents.delete", agentId="carol")
    served.shows("carol", "idle", stale=True, seconds=PATIENCE)

    rig.say("alice", "MOCK_EMPTY", "empty")
    served.shows("alice", "error", seconds=PATIENCE)
    assert "couldn't generate a response" in served.agent("alice")["note"]


def test_the_advice_for_a_device_with_too_few_scopes_works(rig):
    rig.observe("device").stop()
    refused = rig.serve("device", "--gateway-admin", token="")
    refused.source("gateway", connected=False, saying="start once with", seconds=PATIENCE)
    refused.stop()
    rig.observe("device", "--gateway-admin").stop()
    rig.serve("device", "--gateway-admin", token="").source("gateway", connected=True)


@pytest.mark.parametrize("rig", [{"tls": True}], indirect=True)
def test_a_self_signed_certificate_can_be_pinned(rig):
    rig.serve("unpinned").source("gateway", connected=False, saying="pin it", seconds=PATIENCE)
    wrong = rig.serve("wrong", "--gateway-fingerprint", "0" * 64)
    wrong.source("gateway", connected=False, saying="not the pinned one")
    found = re.search("fingerprint ([0-9a-f]{64})", wrong.log)[1]
    rig.observe("pinned", "--gateway-fingerprint", found).shows("alice", "idle")
