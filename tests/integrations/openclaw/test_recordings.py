"""Real gateway traffic, recorded against a mock model and trimmed."""

import itertools
import json
from contextlib import closing
from io import BytesIO

import pytest

from statemachine.integrations.openclaw.kept_fields import kept
from statemachine.integrations.openclaw.recording import read_recording
from statemachine.integrations.recorder import Recorder
from tests.support import FIXTURES, ROOT, shared

DEMO = ROOT / "definitions" / "samples" / "office-gateway.jsonl"


def states(cli, path):
    ran = cli("run", "office", path, "--from", "gateway", "--json")
    assert ran.status == 0
    agents = {}
    for snapshot in ran.snapshots:
        agents.setdefault(snapshot["agent"], []).append(snapshot["state"])
    return {
        agent: " ".join(state for state, _ in itertools.groupby(seen))
        for agent, seen in agents.items()
    }


def runs(count):
    return "idle" + " working idle" * count


TRUE_TIMELINES = {
    ("demo-adapter", "demo"): {
        "demo-orchestrator": "idle",
        "demo-researcher": "idle",
        "demo-builder": runs(2),
        "newbie-9707b7": "idle",
    },
    ("hermes-adapter", "hermes"): {"hermes": f"{runs(4)} error", "scout-10f456": runs(1)},
    ("v3-abort-crash", "openclaw-2026.5.7-abort-crash"): {"alice": runs(2), "bob": runs(1)},
    ("v3-subscribed", "openclaw-2026.5.7-subscribed"): {
        "alice": runs(8),
        "bob": "idle working waiting idle working idle working waiting idle waiting idle"
        " working idle degraded error",
    },
    ("v4-admin-approvals", "openclaw-2026.9.6-admin-approvals"): {
        "bob": "idle" + " waiting idle" * 3
    },
    ("v4-join-mid-run", "openclaw-2026.9.6-join-mid-run"): {"alice": runs(1)},
    ("studio-standup", "studio-http"): {"alice": "idle meeting idle", "bob": "idle meeting idle"},
    (None, "openclaw-2026.9.6-subscribed"): {
        "alice": f"{runs(6)} working error",
        "bob": "idle" + " working waiting working idle" * 2 + " working degraded error",
    },
    (None, "openclaw-2026.5.7-handshakes"): {"alice": "idle", "bob": "idle"},
    (None, "openclaw-2026.9.6-handshakes"): {"alice": "idle", "bob": "idle"},
    (None, "openclaw-2026.5.7-shutdown"): {},
    (None, "openclaw-2026.9.6-shutdown"): {},
}


@pytest.mark.parametrize(("trimmed", "whole"), [names for names in TRUE_TIMELINES if names[0]])
def test_a_trimmed_recording_gives_its_true_timeline(cli, trimmed, whole):
    assert states(cli, FIXTURES / "gateway" / f"{trimmed}.jsonl") == TRUE_TIMELINES[trimmed, whole]


@pytest.mark.parametrize(("trimmed", "whole"), TRUE_TIMELINES)
def test_a_whole_recording_gives_its_true_timeline(cli, trimmed, whole):
    path = shared("recordings", "gateway", f"{whole}.jsonl")
    assert states(cli, path) == TRUE_TIMELINES[trimmed, whole]


@pytest.mark.parametrize(("scope", "unseen"), [("admin", 0), ("read-only", 2)])
def test_waits_raised_from_a_chat_channel(cli, scope, unseen):
    """Bob has an exec approval, a plugin's and a question on Telegram. Alice asks in web chat."""
    wait = " working waiting working idle"
    assert states(cli, FIXTURES / "gateway" / f"v4-waits-{scope}.jsonl") == {
        "alice": "idle" + wait,
        "bob": runs(unseen) + wait * (3 - unseen),
    }


@pytest.mark.parametrize("whole", [whole for _, whole in TRUE_TIMELINES if "http" not in whole])
def test_a_recording_keeps_all_that_is_read_and_nobodys_words(whole):
    full = shared("recordings", "gateway", f"{whole}.jsonl").read_bytes()
    lines = map(json.loads, full.splitlines())
    cut = "\n".join(json.dumps(line | {"frame": kept(line.get("frame") or {})}) for line in lines)
    assert list(read_recording(BytesIO(cut.encode()))) == list(read_recording(BytesIO(full)))
    words = ("word0", "MOCK_", "hello-from-mock", '"title"', '"meta"', "lastActivity")
    assert [word for word in words if word in cut] == []


def test_sub_agents_a_job_heartbeats_a_deleted_agent_and_an_empty_reply(cli):
    path = FIXTURES / "gateway" / "v4-background.jsonl"
    # Alice's first stretch holds four sub-agents, and in the next five she hears their results.
    assert states(cli, path) == {
        "alice": f"{runs(6)} working error",
        "bob": f"{runs(1)} error",
        "carol": "idle",
    }
    shown = cli("run", "office", path, "--from", "gateway", "--json").snapshots
    alice = [item for item in shown if item["agent"] == "alice"]
    stretch = list(itertools.takewhile(lambda item: item["state"] == "working", alice[1:]))
    assert [item["note"].count("part-") for item in stretch[1:]] == [1, 2, 3, 3, 3, 2, 1]
    last = {item["agent"]: item for item in shown}
    assert last["bob"]["note"].startswith("Job Digest: Delivering to Telegram")
    assert (last["carol"]["meta"]["stale"], last["carol"]["meta"]["routing"]) == (True, None)
    assert "couldn't generate a response" in last["alice"]["note"]


@pytest.mark.parametrize("version", ["2026.5.7", "2026.9.6"])
def test_the_docs_account_for_every_event_that_a_gateway_announces(version):
    lines = shared("recordings", "gateway", f"openclaw-{version}-subscribed.jsonl").read_bytes()
    hello = next(line for line in lines.splitlines() if b'"hello-ok"' in line)
    events = json.loads(hello)["frame"]["payload"]["features"]["events"]
    page = (ROOT / "docs" / "gateway.md").read_text("utf-8")
    assert "agent" in events
    assert [event for event in events if f"`{event}`" not in page] == []


def test_the_demo(cli):
    assert states(cli, DEMO) == {
        "alice": f"{runs(2)} working error recovering",
        "bob": "idle working waiting working idle working degraded error",
    }


def test_no_message_text_or_command_line_reaches_a_store(cli, tmp_path):
    for version in ("2026.5.7", "2026.9.6"):
        path = shared("recordings", "gateway", f"openclaw-{version}-subscribed.jsonl")
        assert (
            cli("run", "office", path, "--from", "gateway", "--store", tmp_path / version).status
            == 0
        )
        kept = (tmp_path / version).read_bytes()
        assert b"run-approve" in kept
        assert not [word for word in (b"word0", b"MOCK_", b"hello-from-mock") if word in kept]


def test_a_recording_of_studios_task_board_blocks_and_frees_the_assignee(cli, tmp_path):
    task = {"id": "t", "title": "Ship it", "assignedAgentId": "alice"}
    answers = ({"tasks": [task | {"status": status}]} for status in ("blocked", "done"))
    with closing(Recorder(file := tmp_path / "studio.jsonl", [], print)) as recorder:
        for second, answer in enumerate(answers, 1):
            recorder.write(second * 1000, method="GET", path="/api/task-store", response=answer)
    assert states(cli, file) == {"alice": "idle blocked idle"}


def test_a_recorded_card_that_is_tied_to_a_run_blocks_nobody(cli, tmp_path):
    task = {"id": "t", "status": "blocked", "assignedAgentId": "alice"}
    answer = {"tasks": [task, task | {"assignedAgentId": "bob", "runId": "r"}]}
    with closing(Recorder(file := tmp_path / "studio.jsonl", [], print)) as recorder:
        recorder.write(1000, method="GET", path="/api/task-store", response=answer)
    assert states(cli, file) == {"alice": "idle blocked"}
