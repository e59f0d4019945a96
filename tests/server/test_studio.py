"""Studio's standup and task board, polled from a mock on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from statemachine.integrations.claw3d.answers import Answers
from tests.server.mock_gateway import MockGateway
from tests.server.served import eventually
from tests.support import FIXTURES

LINES = (FIXTURES / "gateway" / "studio-standup.jsonl").read_text().splitlines()
MEETINGS = {
    meeting["phase"]: meeting
    for line in LINES
    if (meeting := json.loads(line)["response"].get("meeting"))
}
TASK = {"id": "t1", "title": "Ship it", "status": "blocked", "assignedAgentId": "carol"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        studio = self.server
        is_admitted = self.headers["cookie"] == "studio_access=letmein"
        self.send_response(studio.status if is_admitted else 401)
        self.end_headers()
        answers = {
            "/api/office/standup/meeting": {"meeting": studio.meeting},
            "/api/task-store": {"tasks": studio.tasks},
        }
        self.wfile.write(json.dumps(answers[self.path]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def studio():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.meeting, server.tasks, server.status = MEETINGS["in_progress"], [TASK], 200
        server.url = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_standup_and_a_blocked_task_come_and_go(serve, studio):
    served = serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein")
    served.shows("alice", "meeting")
    served.shows("carol", "blocked")
    assert served.agent("carol")["note"] == "Blocked by: Ship it"
    studio.status = 500
    served.shows("alice", "meeting", stale=True)
    studio.meeting, studio.tasks, studio.status = MEETINGS["complete"], [], 200
    served.shows("alice", "idle")
    served.shows("carol", "idle")


def test_what_ended_while_we_were_stopped_is_ended(serve, studio):
    served = serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein")
    served.shows("alice", "meeting")
    served.shows("carol", "blocked")
    served.stop()
    studio.meeting, studio.tasks = None, [TASK | {"status": "done"}]
    again = serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein")
    again.shows("alice", "idle")
    again.shows("carol", "idle")


def test_studio_does_not_vouch_for_the_agents_of_a_source_that_is_down(serve, studio):
    served = serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein")
    served.shows("carol", "blocked")
    served.send("bert", "link.lost")
    served.stop()
    again = serve("--studio", studio.url, "--kanban", "absent.db", STUDIO_ACCESS_TOKEN="letmein")
    # Links are restored in one batch, in order of name.
    again.shows("carol", "blocked")
    assert again.agent("bert")["meta"]["stale"]


@pytest.mark.parametrize("agent", ["alice", "bert"], ids=["in the standup", "not in it"])
def test_studio_alone_restores_no_link_that_a_gateway_lost(serve, studio, agent):
    gateway, options = MockGateway(agents=[agent]), ("--studio", studio.url)
    served = serve(*options, "--gateway", gateway.url, STUDIO_ACCESS_TOKEN="letmein")
    served.shows("carol", "blocked")
    served.source("gateway", connected=True)
    served.stop()
    gateway.kill()
    again = serve(*options, STUDIO_ACCESS_TOKEN="letmein")
    again.shows("carol", "blocked")
    assert again.agent(agent)["meta"]["stale"]
    studio.status = 500
    again.shows("carol", "blocked", stale=True)
    studio.status = 200
    again.shows("carol", "blocked")
    assert again.agent(agent)["meta"]["stale"]


def test_an_agent_whose_meeting_ended_by_itself_meanwhile_is_live_again(serve, studio):
    served = serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein")
    served.shows("alice", "meeting")
    served.send("alice", "meeting.left", meeting=f"studio-standup:{studio.meeting['id']}")
    served.stop()
    studio.meeting = None
    serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein").shows("alice", "idle")


def test_an_agent_that_is_deleted_returns_with_its_blocker(serve, studio):
    served = serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein")
    served.shows("carol", "blocked")
    served.http.delete("api/agents/carol").raise_for_status()
    served.send("carol", "run.started", run="r")
    eventually(lambda: served.agent("carol")["note"] == "Blocked by: Ship it")


def test_a_missing_token_is_named(serve, studio):
    serve("--studio", studio.url).source("studio", connected=False, saying="STUDIO_ACCESS_TOKEN")


def test_a_participants_id_is_cleaned_like_any_other():
    meeting = MEETINGS["gathering"] | {"participantOrder": ["\tbob ", "b\0b"]}
    assert {event.agent for event in Answers().read(0, {"meeting": meeting})} == {"bob"}


@pytest.mark.parametrize(
    "card",
    [
        {"id": "run:agent:carol:main:r1", "runId": "r1"},
        {"id": "chat:agent:carol:main:7"},
        {"id": "history:agent:carol:main:3"},
        {"runId": "r1"},
    ],
)
def test_a_card_that_claw3d_blocked_by_itself_is_no_blocker(card):
    assert Answers().read(0, {"tasks": [TASK | card]}) == []


def test_such_a_blocker_in_the_store_is_cleared():
    (board := Answers()).assume("carol", {"blockers": ["studio-task:run:r1"]})
    events = board.read(0, {"tasks": [TASK | {"id": "run:r1"}]})
    assert [event.event for event in events] == ["blocker.cleared"]
