"""What the writer refuses by itself, and a Hermes that does nothing. tests/real_hermes has more."""

import shutil

import pytest

from statemachine import InputError, StoreError
from statemachine.agents.delegation import Packet
from statemachine.integrations.hermes.kanban import Kanban, task_body
from tests.integrations.hermes.boards import GO
from tests.integrations.hermes.test_plugin import PACKET


@pytest.fixture
def kanban(board):
    board.create("a")
    board.create("held", status="blocked")
    return Kanban(hermes=shutil.which("true"))


@pytest.mark.parametrize(
    "write",
    [
        lambda kanban: kanban.create("Title", PACKET, assignee="cto"),
        lambda kanban: kanban.comment("a", "Hello"),
        lambda kanban: kanban.block("a", "No access"),
        lambda kanban: kanban.unblock("held"),
        lambda kanban: kanban.complete("a", GO),
    ],
)
def test_an_exit_status_of_0_confirms_nothing(kanban, write):
    with pytest.raises(StoreError, match=r"Hermes did not .*: the board shows no change"):
        write(kanban)


@pytest.mark.parametrize(
    ("write", "fault"),
    [
        (lambda kanban: kanban.create("T", {"goal": "g"}, assignee="a"), "context is missing"),
        (
            lambda kanban: kanban.create("T", PACKET | {"context": "x" * 9_000}, assignee="a"),
            "longer than Hermes shows a worker",
        ),
        (lambda kanban: kanban.comment("b", "Hello"), "there is no task 'b'"),
        (lambda kanban: kanban.comment("a", " "), "not empty"),
        (lambda kanban: kanban.comment("a", "a\0b"), "no command can be given"),
        (lambda kanban: kanban.comment("a", "é" * 60_001), "longer than 120,000 bytes"),
        (lambda kanban: kanban.block("a", GO), "a go completes a task"),
        (lambda kanban: kanban.complete("a", {"role": "cto"}), "verdict is missing"),
    ],
)
def test_bad_arguments_are_refused(kanban, write, fault):
    with pytest.raises(InputError, match=fault):
        write(kanban)


def test_a_block_that_hermes_would_refuse_is_not_tried(kanban):
    with pytest.raises(StoreError, match="held is blocked; only a ready or running task"):
        kanban.block("held", "Again")


def test_a_missing_hermes_is_named(kanban, home):
    with pytest.raises(StoreError, match="pip install hermes-agent"):
        Kanban(hermes=str(home / "hermes")).comment("a", "Hello")


def test_a_role_is_told_the_topics_by_which_its_escalation_is_routed(home, monkeypatch):
    (home / "ours.yaml").write_text("extends: delegation\nparams: {owner_topics: [hiring, pay]}")
    monkeypatch.setenv("STATEMACHINE_DELEGATION", str(home / "ours.yaml"))
    body = task_body(Packet.read(PACKET), {"orchestrator_topics": ["pay", "tools"]})
    assert body.endswith("Escalate to `owner` for hiring; to `orchestrator` for pay or tools.")


def test_a_retry_finds_its_task_whatever_topics_either_was_given(board):
    packet = Packet(goal="g", context="c", role="cto", expected_output="e")
    board.create("a", body=task_body(packet, {"owner_topics": ["hiring"]}))
    # Boards in use hold this key for the request.
    key = "statemachine-9604709682fd4cd943892329"
    board.sql("UPDATE tasks SET title = 'T', idempotency_key = ?", key)
    assert Kanban(hermes=shutil.which("true")).create("T", packet, assignee="cto") == "a"
