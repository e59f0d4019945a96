"""Meetings, notes, routing and the bulletin."""

import pytest

from statemachine.agents.bulletin import Bulletin
from statemachine.agents.routing import route
from tests.support import Agent


@pytest.fixture
def alice(office):
    return Agent(office, "alice")


def test_a_run_that_ends_during_a_meeting_gives_idle_after_it(alice):
    alice.send("run.started", run="r")
    alice.send("meeting.joined", meeting="m")
    alice.send("run.finished", run="r")
    assert alice.shows == ("meeting", "meeting_active")
    alice.send("meeting.left", meeting="m")
    assert alice.shows == ("idle", "runtime_signal")


def test_a_cool_down_that_passes_during_a_meeting_gives_idle_after_it(alice):
    alice.send("run.failed", run="r")
    alice.send("error.cleared")
    alice.send("meeting.joined", meeting="m")
    alice.wait("5m")
    alice.send("meeting.left", meeting="m")
    assert alice.shows == ("idle", "runtime_signal")


@pytest.mark.parametrize(
    ("events", "note"),
    [
        ([("run.failed", {"run": "r1"})], "Run r1 failed"),
        ([("run.failed", {"run": "r1", "note": "HTTP 401"})], "HTTP 401"),
        ([("dependency.awaited", {"dependency": "build-7"})], "Waiting for: build-7"),
        ([("blocker.raised", {"blocker": "b", "note": "no disk"})], "Blocked by: no disk"),
        ([("load.reported", {"queued": 12})], "12 queued, over the limit of 10"),
        ([("run.started", {"run": run}) for run in "abcd"], "4 open runs, over the limit of 3"),
        (
            [("run.started", {"run": "r"}), ("load.reported", {"context": 0.95})],
            "Context is nearly full",
        ),
        (
            [
                ("approval.requested", {"approval": "1", "note": "deploy"}),
                ("approval.requested", {"approval": "2", "note": "delete"}),
                ("approval.resolved", {"approval": "2"}),
            ],
            "Needs approval: deploy",
        ),
    ],
)
def test_the_note_says_what_is_the_matter(alice, events, note):
    for event, data in events:
        alice.send(event, **data)
    assert alice.now.note == note


def test_routing_ranks_those_who_can_and_says_why_the_rest_cannot(alice):
    send = alice.engine.send
    send("shaky", "provider.degraded")
    send("busy", "run.started", {"run": "r"})
    send("full", "agent.configured", {"tier": "intern"})
    send("full", "run.started", {"run": "r"})
    send("stuck", "blocker.raised", {"blocker": "disk"})
    send("stale", "link.lost")
    routing = route(alice.engine)
    assert [candidate.agent for candidate in routing.ranked] == ["alice", "busy", "shaky"]
    assert {candidate.agent: candidate.why for candidate in routing.unavailable} == {
        "full": "At its limit of open runs.",
        "stale": "The link is lost, so its state may be stale.",
        "stuck": "Cannot go on until someone steps in. Blocked by: disk",
    }


@pytest.fixture
def bulletin(alice):
    bulletin = Bulletin(lambda agent: alice.engine.variables(agent)["name"])
    alice.engine.subscribe(bulletin.add)
    alice.send("agent.configured", name="Alice")
    return bulletin


def test_the_bulletin_tells_of_a_block_once_even_across_a_meeting(alice, bulletin):
    alice.send("approval.requested", approval="a")
    alice.wait("10m")
    alice.send("meeting.joined", meeting="m")
    alice.send("meeting.left", meeting="m")
    [line] = bulletin.lines
    assert (line.text, line.times, line.cleared_at) == (
        "Alice blocked waiting on approval",
        1,
        None,
    )


def test_an_agent_that_flaps_gets_one_line(alice, bulletin):
    for queued in [11, 0] * 20:
        alice.send("load.reported", queued=queued)
        alice.wait(5)
    alice.wait("1h")
    alice.send("load.reported", queued=11)
    assert [(line.text, line.times) for line in bulletin.lines] == [
        ("Alice overloaded", 1),
        ("Alice overloaded", 20),
    ]


def told(bulletin):
    return [(line.text, line.note, line.cleared_at is None) for line in bulletin.lines]


def test_the_bulletin_has_an_approval_that_arrives_during_a_meeting(alice, bulletin):
    alice.send("meeting.joined", meeting="m", note="Standup")
    alice.send("approval.requested", approval="a", note="deploy")
    assert told(bulletin) == [("Alice needs approval", "Needs approval: deploy", True)]
    assert bulletin.lines[0].state == "waiting"
    alice.send("dependency.awaited", dependency="build")
    alice.send("approval.resolved", approval="a")
    assert told(bulletin) == [("Alice needs approval", "Needs approval: deploy", False)]


@pytest.mark.parametrize("meetings", ["", "m"])
def test_the_bulletin_names_only_the_blockers_that_hold(alice, bulletin, meetings):
    alice.send("blocker.raised", blocker="disk")
    for meeting in meetings:
        alice.send("meeting.joined", meeting=meeting)
    alice.send("blocker.raised", blocker="key")
    alice.send("blocker.cleared", blocker="disk")
    assert told(bulletin) == [("Alice blocked", "Blocked by: key", True)]


def test_the_bulletin_has_a_line_for_a_question_and_names_the_newer_failure(alice, bulletin):
    alice.send("question.asked", question="q", note="which colour")
    alice.wait(1)
    alice.send("run.failed", run="a", note="HTTP 401")
    alice.send("run.failed", run="b", note="Disk full")
    assert told(bulletin) == [
        ("Alice hit an error", "Disk full", True),
        ("Alice needs an answer", "Needs an answer: which colour", False),
    ]


def test_overload_that_a_meeting_hides_stays_on_the_bulletin(alice, bulletin):
    alice.send("load.reported", queued=11)
    alice.send("meeting.joined", meeting="m", note="Standup")
    assert told(bulletin) == [("Alice overloaded", "11 queued, over the limit of 10", True)]
