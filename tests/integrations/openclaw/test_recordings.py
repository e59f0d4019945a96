"""Real gateway traffic, recorded against a mock model and trimmed."""

import itertools

import pytest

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
        "alice": runs(9),
        "bob": "idle working waiting idle working idle working waiting idle waiting idle"
        " working idle degraded error",
    },
    ("v4-admin-approvals", "openclaw-2026.9.6-admin-approvals"): {
        "bob": "idle" + " waiting idle" * 3
    },
    ("v4-join-mid-run", "openclaw-2026.9.6-join-mid-run"): {"alice": runs(1)},
    ("studio-standup", "studio-http"): {"alice": "idle meeting idle", "bob": "idle meeting idle"},
    (None, "openclaw-2026.9.6-subscribed"): {
        "alice": f"{runs(6)} working error recovering",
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
