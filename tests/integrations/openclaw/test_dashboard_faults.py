"""The ways in which dashboards have misread a gateway, each with the right result."""

import itertools

import pytest

from statemachine.integrations.openclaw.translator import Translator
from statemachine.times import parse_time
from tests.support import Agent

MAIN = "agent:alice:main"


class Gateway(Agent):
    def __init__(self, office):
        super().__init__(office, "alice")
        self.translator = Translator()

    def _apply(self, translate, *args):
        self.engine.send_all(
            event.to_dict() for event in translate(parse_time(self.clock.now), *args)
        )

    def event(self, name, seq=None, **payload):
        frame = {"type": "event", "event": name, "payload": payload, "seq": seq}
        self._apply(self.translator.frame, "socket", "in", frame)

    def stream(self, phase, run="r1", stream="lifecycle", key=MAIN, seq=None, **data):
        self.event(
            "agent", seq, runId=run, sessionKey=key, stream=stream, data={"phase": phase, **data}
        )

    def chat(self, state, run="r1", **fields):
        self.event("chat", runId=run, sessionKey=MAIN, state=state, **fields)

    def row(self, **fields):
        self.event("sessions.changed", sessionKey=MAIN, contextTokens=100, **fields)

    def listing(self, *rows, **fields):
        frame = {
            "type": "res",
            "id": "1",
            "ok": True,
            "payload": {"sessions": list(rows), **fields},
        }
        self._apply(self.translator.frame, "socket", "in", frame)

    def drop(self):
        self._apply(self.translator.closed, "socket")

    def tick(self, seconds):
        for _ in range(seconds):
            self.wait(1)
            self._apply(self.translator.advance)

    @property
    def story(self):
        return " ".join(
            state for state, _ in itertools.groupby(item.state for item in self.snapshots)
        )


def session(status, has_run, **fields):
    return {"key": MAIN, "status": status, "hasActiveRun": has_run, **fields}


@pytest.fixture
def gateway(office):
    return Gateway(office)


@pytest.fixture
def working(gateway):
    gateway.listing()
    gateway.stream("start", seq=1)
    return gateway


def test_either_ending_alone_closes_the_run(gateway):
    gateway.stream("start")
    gateway.stream("end")
    gateway.stream("start", "r2")
    gateway.chat("final", "r2")
    assert gateway.story == "idle working idle working idle"


def test_a_run_that_never_ends_is_degraded_and_then_dropped(working):
    working.wait("9m")
    assert working.now.state == "focused"
    working.wait("3d")
    assert (working.story, working.now.reason) == ("idle working focused degraded idle", "unknown")


@pytest.mark.parametrize("row", [session("running", False), session("done", True)])
def test_a_row_alone_does_not_revive_work(gateway, row):
    gateway.listing(row)
    assert gateway.story == "idle"


def test_a_fallback_that_works_is_degraded_and_never_error(working):
    working.stream("error", error="404")
    working.tick(14)
    working.stream("start")
    working.tick(20)
    working.stream("end")
    working.stream("fallback", activeProvider="b", activeModel="backup")
    assert (working.story, working.now.note) == (
        "idle working idle degraded",
        "Fell back to b/backup",
    )
    working.stream("fallback_cleared", "r2")
    assert working.now.state == "idle"


def test_an_error_with_no_retry_is_a_failure_after_15_seconds(working):
    working.stream("error", error="HTTP 401\nand more")
    working.tick(14)
    assert working.now.state == "working"
    working.tick(5)
    assert (working.now.state, working.now.note, working.now.updated_at.second) == (
        "error",
        "HTTP 401",
        15,
    )


def test_a_retry_that_comes_too_late_still_counts_as_work(working):
    working.stream("error")
    working.tick(20)
    working.stream("start")
    working.wait("1m")
    assert working.story == "idle working error recovering working"


def test_an_abort_or_a_diagnostic_is_no_failure(working):
    working.stream(None, stream="error", reason="seq gap")
    working.tick(20)
    working.stream("error", aborted=True)
    working.chat("error")
    working.tick(20)
    assert working.story == "idle working idle"


def test_an_approval_that_nobody_answers_is_blocked_and_then_lapses(gateway):
    gateway.stream("requested", stream="approval", approvalId="a", command="KEY=secret deploy")
    assert gateway.now.note == "Needs approval: a tool call"
    gateway.wait("31m")
    assert gateway.story == "idle waiting blocked idle"


def test_a_follow_up_run_resolves_its_approval(working):
    working.stream("requested", stream="approval", approvalId="a")
    working.stream("end")
    working.stream("start", "exec-approval-followup:a")
    assert working.story == "idle working waiting working"


def test_a_sub_agent_keeps_its_parent_working(working):
    working.stream("start", "child", key="agent:alice:subagent:1")
    working.stream("end")
    assert working.story == "idle working"
    working.stream("end", "child", key="agent:alice:subagent:1")
    assert working.now.state == "idle"


def test_a_list_that_disagrees_with_a_local_time_out_causes_no_flapping(working):
    working.listing(session("running", False))
    for _ in range(200):
        working.wait("1m")
        working.listing(session("running", True))
    assert working.story == "idle working focused degraded idle"


def test_a_lost_link_makes_snapshots_stale(working):
    working.drop()
    assert (working.now.state, working.now.confidence, working.now.meta["stale"]) == (
        "working",
        0.5,
        True,
    )


def test_a_gap_or_a_restarted_counter_is_a_quiet_resync(working):
    working.stream(None, stream="assistant", seq=9)
    assert working.translator.needs_session_list
    working.listing(session("running", True))
    working.stream(None, stream="assistant", seq=1)
    assert not working.translator.needs_session_list
    assert len(working.snapshots) == 2


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        ([session("running", True)], "working"),
        ([session("running", False)], "idle"),
        ([session("done", False)], "idle"),
        ([session("failed", False)], "error"),
        ([], "idle"),
    ],
)
def test_after_a_reconnect_the_list_settles_what_is_open(working, rows, state):
    working.drop()
    working.listing(hasMore=True)
    assert working.now.state == "working"
    working.listing(*rows)
    assert (working.now.state, working.now.confidence) == (state, 1)


def test_a_run_resumed_under_a_new_id_is_the_same_work(working):
    working.drop()
    working.listing(session("running", True))
    working.chat("delta", "resumed")
    working.chat("final", "resumed")
    assert working.story == "idle working idle"


def test_a_run_wrongly_given_up_comes_back(working):
    working.drop()
    working.listing(session("running", False))
    working.chat("delta")
    working.chat("final")
    assert working.story == "idle working idle working idle"


@pytest.mark.parametrize(
    ("row", "state"), [(session("done", False), "idle"), (session("running", True), "working")]
)
def test_a_run_known_from_a_store_is_settled_too(gateway, row, state):
    gateway.send("run.started", run="r1")
    gateway.translator.assume("alice", ["r1"])
    gateway.listing(row)
    assert gateway.now.state == state
    gateway.stream("end")
    assert gateway.story == "idle working idle"


def test_a_context_reading_of_228_percent_is_dropped(working):
    working.row(totalTokens=228)
    assert working.story == "idle working"


def test_a_reading_that_stays_at_91_percent_after_compaction_is_dropped(working):
    working.row(totalTokens=91)
    working.stream("end", stream="compaction", completed=True)
    working.row(totalTokens=91)
    assert working.story == "idle working overloaded working"
    working.row(totalTokens=93)
    working.row(totalTokens=93, totalTokensFresh=False)
    assert working.story == "idle working overloaded working overloaded working"


def test_a_run_from_a_chat_channel_shows_by_its_session_alone(gateway):
    gateway.row(phase="start", runId="hidden")
    gateway.wait("8m")
    gateway.row(phase="message")
    gateway.wait("8m")
    gateway.row(phase="error", runId="hidden")
    assert gateway.story == "idle working focused error"


def restart(gateway):
    """A new process, which knows only what the store does."""
    gateway.translator = Translator()
    gateway.translator.assume("alice", gateway.vars["runs"], gateway.vars["approvals"])


@pytest.mark.parametrize("lives", ["r1", "r2", "r3"])
def test_runs_from_before_a_restart_are_settled_session_by_session(working, lives):
    other = "agent:alice:other"
    working.stream("start", "r2", key=other)
    restart(working)
    working.listing(session("done", False), session("running", True, key=other))
    assert len(working.vars["runs"]) == 1
    working.stream("end", lives, key=other)
    assert working.now.state == "idle"


@pytest.mark.parametrize("gap", [Gateway.drop, restart])
@pytest.mark.parametrize(("sign", "state"), [("delta", "working"), ("final", "idle")])
def test_an_approval_that_was_answered_in_a_gap_ends(working, gap, sign, state):
    working.stream("waiting-approval", approvalId="a1")
    gap(working)
    working.listing(session("running", True))
    assert working.now.state == "waiting"
    working.chat(sign)
    assert working.now.state == state


def test_a_run_ends_with_the_only_socket_that_an_adapter_would_tell(gateway):
    hello = {"type": "res", "id": "1", "ok": True, "payload": {"adapterType": "demo"}}
    for conn in ("observer", "socket"):
        gateway._apply(gateway.translator.frame, conn, "in", hello)
    gateway.chat("delta")
    gateway.drop()
    assert (gateway.story, gateway.now.meta["stale"]) == ("idle working idle", False)


def test_an_approval_with_no_id_is_no_wait(working):
    working.stream("waiting-approval")
    working.stream("end")
    assert working.story == "idle working idle"


@pytest.mark.parametrize(("scope", "state"), [("admin", "idle"), ("approvals", "waiting")])
def test_only_an_admins_list_shows_that_a_stored_wait_has_gone(gateway, scope, state):
    gateway.send("approval.requested", approval="p")
    gateway.translator.assume("alice", [], ["p"], [], {"p": "plugin.approval"})
    hello = {"auth": {"scopes": [f"operator.{scope}"]}}
    for direction, frame in [
        ("in", {"type": "res", "id": "1", "ok": True, "payload": hello}),
        ("out", {"type": "req", "id": "2", "method": "plugin.approval.list"}),
        ("in", {"type": "res", "id": "2", "ok": True, "payload": []}),
    ]:
        gateway._apply(gateway.translator.frame, "client", direction, frame)
    assert gateway.now.state == state
