"""An illegal command is refused with its reason, is logged, and changes nothing."""

import pickle
from datetime import UTC, datetime, timedelta

import pytest

from statemachine import Engine, RefusedError
from tests.runtime.refund import REFUND
from tests.support import Agent, machine, source


def refusal(call, *args, **more):
    with pytest.raises(RefusedError) as caught:
        call(*args, **more)
    return caught.value


def test_a_refusal_says_why_what_is_allowed_and_when_to_retry(any_store):
    refund = Agent(REFUND, store=any_store)
    with refund.engine as engine:
        error = refusal(refund.send, "propose", amount=900)
        assert str(error) == "propose was refused (too_much): The limit is 500"
        assert (error.reason, error.allowed, error.retry_at) == ("too_much", ["propose"], None)
        refund.send("propose", amount=5)
        assert [command.name for command in engine.allowed("a")] == ["approve", "withdraw"]
        refund.send("withdraw")
        error = pickle.loads(pickle.dumps(refusal(refund.send, "propose", amount=5)))
        assert (error.note, error.allowed) == ("Wait a minute", [])
        assert error.retry_at == refund.clock.now + timedelta(minutes=1)
        assert [command.name for command in engine.allowed("nobody yet")] == ["propose"]


def test_an_earlier_date_does_not_get_a_command_past_a_deadline(any_store):
    offer = machine("""
        commands: {accept: {by: model}}
        states:
          open: {transitions: [{on: accept, to: taken}, {after: 10s, to: lapsed}]}
          taken: {}
          lapsed: {}
    """)
    with Engine(offer, store=any_store) as engine:
        began = datetime.now(UTC) - timedelta(seconds=30)
        batch = [{"agent": "a", "at": began}, {"agent": "a", "event": "accept", "at": began}]
        assert "lapsed" in refusal(engine.send_all, batch).note
        engine.send("b", "accept", at=began)
        assert engine.snapshot("b").updated_at > began + timedelta(seconds=29)


def test_a_refusal_is_a_step_and_does_not_use_up_its_id(any_store):
    refund = Agent(REFUND, store=any_store)
    with refund.engine as engine:
        refusal(engine.send, "a", "approve", id="click")
        refund.send("propose", amount=5)
        assert not engine.send("a", "approve", id="click").duplicate
        assert engine.send("a", "approve", id="click").duplicate
        if any_store:
            step = engine.steps()[1]
            assert (step.event, step.id, step.snapshot) == ("approve", "click", None)
            assert step.to_dict()["refused"]["reason"] == "asked"


def test_nothing_of_a_batch_with_a_refusal_is_applied(any_store):
    refund, propose = Agent(REFUND, store=any_store), {"event": "propose", "data": {"amount": 5}}
    with refund.engine as engine:
        error = refusal(engine.send_all, [propose | {"agent": agent} for agent in "aba"])
        assert str(error).startswith("event 3: propose was refused")
        assert engine.snapshots() == refund.snapshots == refund.snapshots[:1]
        if any_store:
            assert [step.refused and step.refused["batch"] for step in engine.steps()] == [
                None,
                True,
            ]


def test_run_shows_a_refusal_in_its_place_and_a_journal_replays_it(tmp_path, cli):
    (file := tmp_path / "m.yaml").write_text(source(REFUND))
    refund = Agent(REFUND, store=tmp_path / "a.db")
    with refund.engine as engine:
        refusal(refund.send, "propose", amount=900)
        refusal(engine.send_all, [{"agent": "a", "event": "propose", "data": {"amount": 1}}] * 2)
        refund.send("propose", amount=5)
    (day := tmp_path / "day.jsonl").write_text(cli("journal", "--store", tmp_path / "a.db").out)
    ran = cli("run", file, day)
    assert (ran.status, ran.err) == (0, "")
    assert [line.split()[2:5] for line in ran.out.splitlines()[1:]] == [
        ["·", "open", "asked"],
        ["⊘", "propose", "refused"],
        ["·", "proposed", "asked"],
    ]
    assert cli("run", file, day, "--json").json[1]["refused"]["note"] == "The limit is 500"
