"""Questions, approvals, sub-agents, jobs and heartbeats, in orders that the recordings lack."""

import pytest

from statemachine.integrations.openclaw.background import HEARTBEAT_PREVIEW
from statemachine.integrations.openclaw.kept_fields import kept
from tests.integrations.openclaw.test_dashboard_faults import MAIN, Gateway, restart

CHILD = "agent:alice:subagent:5b0c1d52-0"
JOB = {"jobId": "j", "job": {"agentId": "alice", "name": "Digest"}}


@pytest.fixture
def gateway(office):
    gateway = Gateway(office)
    gateway.listing()
    return gateway


def answer(gateway, method, payload):
    for direction, frame in (
        ("out", {"type": "req", "id": "9", "method": method}),
        ("in", {"type": "res", "id": "9", "ok": True, "payload": payload}),
    ):
        gateway._apply(gateway.translator.frame, "socket", direction, frame)


def test_a_model_that_reuses_a_call_id_is_seen_to_ask_twice(gateway):
    for phase in ("start", "end", "start"):
        gateway.stream(phase, stream="item", name="ask_user", toolCallId="call_1")
    gateway.chat("aborted")
    assert gateway.story == "idle working waiting working waiting idle"


def test_a_transcript_that_trails_its_run_asks_nothing(gateway):
    gateway.row(phase="start", runId="r1")
    gateway.row(phase="end", runId="r1")
    message = {"content": [{"name": "ask_user"}], "__openclaw": {"runId": "r1"}}
    gateway.event("session.message", sessionKey=MAIN, message=message)
    assert gateway.story == "idle working idle"


@pytest.mark.parametrize(
    ("family", "need"),
    [("plugin.approval", "approval"), ("openclaw.approval", "approval"), ("question", "answer")],
)
def test_each_family_of_waits_shows_by_its_events(gateway, family, need):
    gateway.event(f"{family}.requested", id="w", request={"agentId": "alice"})
    assert gateway.now.meta["needs_person"] == need
    gateway.event(f"{family}.resolved", id="w")
    assert gateway.story == "idle waiting idle"


def test_a_wait_that_was_answered_while_the_link_was_down_ends(gateway):
    answer(gateway, "question.list", {"questions": [{"id": "q", "agentId": "alice"}]})
    gateway.drop()
    answer(gateway, "exec.approval.list", [])
    assert gateway.now.state == "waiting"
    answer(gateway, "question.list", {"questions": []})
    assert gateway.now.state == "idle"


@pytest.mark.parametrize("sign", ["delta", "final"])
def test_after_a_restart_a_listed_wait_outlasts_a_run_that_is_not_its_own(gateway, sign):
    pending = [{"id": "w", "request": {"agentId": "alice"}}]
    gateway.stream("start")
    answer(gateway, "plugin.approval.list", pending)
    restart(gateway)
    answer(gateway, "plugin.approval.list", pending)
    gateway.chat(sign)
    assert gateway.now.state == "waiting"
    answer(gateway, "plugin.approval.list", [])
    assert gateway.now.meta["needs_person"] is None


def test_a_sub_agent_that_fails_is_named_and_is_no_error(gateway):
    gateway.stream("start")
    gateway.event("sessions.changed", sessionKey=CHILD, spawnedBy=MAIN, label="search")
    gateway.stream("start", "child", key=CHILD)
    gateway.event("chat", runId="child", sessionKey=CHILD, state="error", errorMessage="Refused")
    assert (gateway.story, gateway.now.note) == (
        "idle working",
        "A sub-agent failed: Sub-agent search: Refused",
    )


def test_a_sub_agent_that_never_starts_does_not_keep_its_agent_busy(gateway):
    for reason, status in (("create", "running"), ("subagent-status", "killed")):
        gateway.event(
            "sessions.changed", sessionKey=CHILD, spawnedBy=MAIN, reason=reason, status=status
        )
    assert gateway.story == "idle working idle"


def test_a_job_whose_run_fails_is_named_once_and_again_the_next_time(gateway):
    key = "agent:alice:cron:j:run:1"
    gateway.event("cron", action="started", **JOB)
    gateway.event("chat", runId="r1", sessionKey=key, state="error", errorMessage="HTTP 401")
    gateway.event("cron", action="finished", status="error", sessionKey=key, **JOB)
    gateway.event("cron", action="started", **JOB)
    gateway.event("cron", action="finished", status="ok", deliveryError="No such chat", **JOB)
    notes = [snapshot.note for snapshot in gateway.snapshots[1:]]
    assert notes == ["Job Digest: HTTP 401", "Job Digest: No such chat"]


def test_a_heartbeat_shows_only_if_it_fails(gateway):
    beat = {"sessionKey": MAIN, "isHeartbeat": True, "stream": "lifecycle"}
    for run, ending in (("h1", "final"), ("h2", "error")):
        gateway.event("agent", runId=run, data={"phase": "start"}, **beat)
        gateway.chat(ending, run, errorMessage="HTTP 401")
    assert (gateway.story, gateway.now.note) == ("idle error", "Heartbeat: HTTP 401")


def test_a_row_that_still_previews_a_heartbeat_hides_no_persons_run(gateway):
    gateway.event("session.message", sessionKey=MAIN, message={"role": "user"})
    gateway.row(phase="start", runId="r1", lastMessagePreview=HEARTBEAT_PREVIEW)
    assert gateway.now.state == "working"


def test_the_global_session_belongs_to_the_default_agent(gateway):
    answer(gateway, "agents.list", {"defaultId": "alice", "agents": [{"id": "alice"}]})
    gateway.stream("start", key="global")
    assert gateway.now.state == "working"


@pytest.mark.parametrize(("decision", "approved"), [("allow-once", True), ("deny", False)])
def test_an_approvals_end_says_what_was_decided_and_by_whom(gateway, decision, approved):
    gateway.event("exec.approval.requested", id="w", request={"agentId": "alice"})
    payload = {"id": "w", "decision": decision, "resolvedBy": "cli"}
    frame = {"type": "event", "event": "exec.approval.resolved", "payload": payload}
    (event,) = gateway.translator.frame(0, "socket", "in", kept(frame))
    assert event.data == {"approval": "w", "approved": approved, "by": "cli"}


def test_a_heartbeat_that_is_told_only_after_its_end_clears_no_error(gateway):
    gateway.chat("error")
    job = {"agentId": "alice", "payload": {"kind": "heartbeat"}}
    gateway.event("cron", jobId="j", action="started", job=job)
    for phase in ("start", "end"):
        gateway.row(phase=phase, runId="beat", hasActiveRun=False)
    assert gateway.now.state == "error"
    gateway.row(phase="start", runId="work", hasActiveRun=False)
    assert gateway.now.state == "recovering"
