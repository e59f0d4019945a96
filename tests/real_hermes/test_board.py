"""A real board, written through Hermes' own command."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from statemachine import Engine, StoreError, load
from statemachine.integrations.hermes.board.follower import BoardFollower
from statemachine.integrations.hermes.kanban import Kanban
from tests.support import ROOT
from tests.test_docs import BLOCK

PACKET = {
    "goal": "Judge the launch.",
    "context": "It is planned for March.",
    "role": "cto",
    "expected_output": "A verdict.",
}
GO = {"role": "cto", "verdict": "go", "recommendation": "Launch in March."}
NO_GO = {"role": "legal", "verdict": "NO-GO", "summary": "Consent is missing."}


def test_a_task_goes_from_creation_through_a_block_to_a_brief(hermes, cli):
    board = Kanban()
    review = board.create("Technical review", PACKET, assignee="cto")
    legal = board.create("Legal review", PACKET | {"role": "legal"}, assignee="legal")
    launch = board.create("Launch", PACKET, assignee="ops", parents=[review, legal])
    assert board.path == hermes.board
    assert board.create("Technical review", PACKET, assignee="cto") == review

    office, follower = Engine(load("office")), BoardFollower(board.path, "office")

    def shows():
        office.send_all(event.to_dict() for event in follower.poll())
        return office.snapshot("cto").state

    with office:
        hermes("kanban", "claim", review)
        assert shows() == "working"
        assert board.block(review, "No access to the load test", kind="capability") == "blocked"
        assert shows() == "blocked"
        board.unblock(review, "Access granted")
        asking = {"needed": True, "target": "budget", "decision_needed": "Pay for a second host?"}
        board.block(review, GO | {"verdict": "blocked", "escalation": asking}, kind="needs_input")
        assert shows() == "waiting"
        board.unblock(review)
        board.complete(review, GO)
        assert shows() == "idle"
    board.complete(legal, NO_GO)

    timeline = cli("run", "delegation", board.path, "--from", "kanban", "--json").json
    assert [line["state"] for line in timeline if line["agent"] == review and "state" in line] == [
        "new", "dispatched", "in_progress", "blocked", "dispatched", "escalated", "dispatched",
        "accepted",
    ]  # fmt: skip
    flags = [(line["agent"], line["data"]) for line in timeline if line.get("output") == "flag"]
    assert flags == [(launch, {"parent": legal, "verdict": "no_go"})]

    ran = cli("brief", board.path, "--task", review, "--task", legal, "--json")
    [brief] = ran.json
    assert (ran.status, brief["standing"]) == (0, "Held: no_go from legal; go from cto.")
    assert [side["role"] for side in brief["conflicts"][0]["positions"]] == ["legal", "cto"]

    # Hermes refuses this, and exits with 0.
    with pytest.raises(StoreError, match=f"Hermes did not complete {legal}: cannot complete"):
        board.complete(legal, GO)


def test_a_hold_a_block_and_a_deletion(hermes, cli):
    def run():
        ran = cli(
            "run", "delegation", hermes.board, "--from", "kanban", "--json", "--store", "t.db"
        )
        return {line["agent"]: line for line in ran.snapshots}

    board = Kanban()
    blocked = board.create("Review", PACKET, assignee="cto")
    board.block(blocked, "No key")
    shown = hermes("kanban", "show", blocked, "--json").stdout
    assert cli("brief", "-", stdin=shown.encode()) == cli("brief", board.path)

    made = hermes("kanban", "create", "Drop it", "--initial-status", "blocked", "--json")
    held = json.loads(made.stdout)["id"]
    # Listing the board is enough to make Hermes promote it.
    hermes("kanban", "list")
    assert "nobody's approval" in run()[held]["meta"]["flagged"]

    hermes("kanban", "archive", blocked)
    hermes("kanban", "archive", "--rm", blocked)
    assert {task: line["note"] for task, line in run().items()} == {
        blocked: "Deleted from the board"
    }


def test_the_manual_accounts_for_every_kind_of_event():
    source = Path(find_spec("hermes_cli").origin).with_name("kanban_db.py").read_text("utf-8")
    kinds = set(re.findall(r'_append_event\(\s*conn,\s*[^,]+,\s*"(\w+)"', source))
    page = (ROOT / "docs" / "hermes.md").read_text("utf-8").partition("### Kinds of event")[2]
    assert len(kinds) > 25
    assert [kind for kind in kinds if f"`{kind}`" not in page] == []


def test_text_stays_text(hermes, tmp_path):
    board = Kanban(tmp_path / "another board?.db")
    awkward = "--board=x $(touch made) `touch made`; 'é'\n\"two\" -p lines"
    task = board.create("--help", PACKET | {"goal": awkward}, assignee="cto", key="-k")
    board.comment(task, awkward, author="-p")
    board.comment(task, "-c")
    board.complete(task, GO | {"summary": awkward})
    with pytest.raises(StoreError, match=f"the key '-k' belongs to {task}"):
        board.create("Another", PACKET, assignee="cto", key="-k")

    events = {
        event.event: event.data for event in BoardFollower(board.path, "delegation").poll()[::-1]
    }
    assert events["task.found"]["title"] == "--help"
    assert events["task.commented"] == {"author": "-p", "text": awkward}
    assert events["output.received"]["role_output"]["role_output"]["summary"] == awkward
    assert not Path("made").exists()
    assert json.loads(hermes("kanban", "list", "--json").stdout) == []


def test_the_manual_leads_to_a_brief(hermes, cli):
    page = (ROOT / "docs" / "hermes.md").read_text("utf-8")
    [example] = [block[3] for block in BLOCK.findall(page) if block[1] == "py"]
    for command in (["profile", "create", "cto", "--clone"], ["kanban", "init"]):
        assert hermes(*command).returncode == 0
    exec(example, {})  # noqa: S102
    standing = cli("brief", hermes.board, "--json").json[0]["standing"]
    assert f"# {standing}\n" in page
