"""What a model is offered, and what it is told."""

import re
from threading import Event

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from statemachine import Engine, InputError, load
from statemachine.integrations.model_tools import REPEAT, ModelTools, event_id, tool_names
from tests.support import machine


@pytest.fixture
def tools(engine):
    engine.send("a", "order.check")
    return ModelTools(engine, "a")


def test_a_name_changes_only_if_it_has_to():
    names = tool_names(["pay", "run.assign", "2fa", "a-b", "a_b"])
    assert list(names.values())[:3] == ["pay", "run_assign", "do_2fa"]
    assert (names["a_b"], names["a-b"][:4], len(names["a-b"])) == ("a_b", "a_b_", 10)


@given(
    st.lists(st.text("ab_.-:1é", min_size=1, max_size=3) | st.text("a.", min_size=47), unique=True)
)
@example(["status", "a.b", "a-b", "a_b", "批准", "拒绝", "x" * 49, "x" * 50])
@example(["status", tool_names(["status"])["status"]])
def test_names_suit_every_provider_and_never_collide(commands):
    names = tool_names(commands)
    assert all(re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_]{0,47}", name) for name in names.values())
    assert len({"status", *names.values()}) == len(commands) + 1
    assert tool_names(commands[::-1]) == names


@pytest.mark.parametrize(
    ("name", "args", "error"),
    [
        ("approve", {}, "there is no tool 'approve'"),
        ("order.check", {}, "there is no tool 'order.check'; did you mean 'order_check'?"),
        ("propose", {"amont": 5}, "propose has no argument 'amont'; did you mean 'amount'?"),
        ("propose", {"amount": 400, "small": True}, "propose has no argument 'small'"),
        ("withdraw", {"why": ""}, "withdraw has no argument 'why'; it takes none"),
        ("propose", [5], "the arguments of propose must be a JSON object, not [5]"),
        ("propose", {}, "propose: the field 'amount' is missing"),
        ("propose", {"amount": 0}, "0 is below the minimum, 1"),
        ("propose", {"amount": "all"}, "expected int, found 'all'"),
        ("propose", {"amount": 1.5}, "expected int, found 1.5"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(tools, engine, name, args, error):
    cursor, answer = engine.cursor(), tools.call(name, args)
    assert error in answer.pop("error")
    assert answer == {"outcome": "invalid", **tools.status()}
    assert engine.cursor() == cursor


def test_a_whole_number_may_be_written_with_a_point(tools):
    assert tools.call("propose", {"amount": 300.0})["state"] == "proposed"


def test_a_refusal_says_why_and_when_to_try_again(tools, engine, clock):
    tools.call("propose", {"amount": 300})
    engine.send("a", "deny")
    clock.advance("15s")
    answer = tools.call("propose", {"amount": 300})
    assert (answer["outcome"], "propose" in answer["allowed"]) == ("refused", False)
    assert answer["refused"] == {
        "reason": "denied",
        "note": "Wait a little",
        "retry_at": "2026-03-02T09:01:00.000Z",
        "retry_in_seconds": 45,
    }
    clock.advance(45)
    assert tools.call("propose", {"amount": 300})["outcome"] == "accepted"


def test_a_persons_command_is_never_listed_as_allowed(tools):
    allowed = tools.call("propose", {"amount": 300})["allowed"]
    assert allowed == [tool.name for tool in tools.allowed()]
    assert allowed == ["withdraw", tool_names(["status"])["status"]]


def test_an_answer_says_at_once_that_no_worker_handles_its_task(tools, engine):
    tools.call("propose", {"amount": 5})
    answer = ModelTools(engine, "a", wait="1h").call("pay", {})
    assert answer["tasks"] == ["transfer cannot start, as no worker handles it"]


def test_an_answer_waits_only_so_long_and_only_for_its_own_task(tools, engine):
    engine.handle("transfer", lambda task: task.cancelled.wait())
    tools.call("propose", {"amount": 5})
    answer = ModelTools(engine, "a", wait="20ms").call("pay", {})
    assert (answer["state"], answer["tasks"]) == ("paying", ["transfer has not ended yet"])
    later = ModelTools(engine, "a", wait="1h").call(answer["allowed"][0], {})
    assert later == answer


def test_a_repeated_call_waits_for_the_task_of_the_first(tools, engine):
    engine.handle("transfer", lambda task: Event().wait(0.1) or "R")
    tools.call("propose", {"amount": 5})
    engine.send("a", "pay", id="x")
    assert tools.call("pay", {}, id="x")["state"] == "paid"


def test_a_repeat_says_that_it_changed_nothing_and_a_refusal_uses_up_no_id(tools, engine):
    assert tools.call("pay", {}, id="x")["outcome"] == "refused"
    assert "repeat" not in tools.call("propose", {"amount": 300}, id="x")
    answer = tools.call("withdraw", {}, id="x")
    assert (answer["repeat"], answer["state"]) == (REPEAT, "proposed")


CHAIN = """
    commands: {go: {by: model, fields: {n: int}}}
    tasks: {work: {}}
    vars: {share: float}
    states:
      idle: {transitions: [{on: go, to: first, do: [share = 1 / event.n]}]}
      first: {invoke: {id: one, task: work}, transitions: [{on: done.invoke.one, to: second}]}
      second: {invoke: {id: two, task: work}, transitions: [{on: done.invoke.two, to: done}]}
      done: {}
"""


def test_an_answer_waits_for_a_task_that_follows_its_task():
    with Engine(machine(CHAIN)) as engine:
        engine.handle("work", lambda task: Event().wait(0.02))
        assert ModelTools(engine, "a").call("go", {"n": 1})["state"] == "done"


def test_a_failed_step_is_an_answer_and_only_the_log_has_its_cause(caplog):
    with Engine(machine(CHAIN)) as engine:
        answer = ModelTools(engine, "a").call("go", {"n": 0})
    assert (answer["outcome"], answer["state"]) == ("failed", "idle")
    assert ("m.yaml" in caplog.text, "m.yaml" in str(answer)) == (True, False)


def test_a_command_that_another_worker_has_given_to_a_person_is_refused(refund_file, tmp_path):
    (tmp_path / "refund.yaml").write_text(refund_file.read_text())
    (tmp_path / "edit.yaml").write_text("{extends: refund.yaml, commands: {propose: {by: person}}}")
    with Engine(load(refund_file), store=tmp_path / "s.db") as engine:
        (tools := ModelTools(engine, "a")).call("order_check", {})
        Engine(load(tmp_path / "edit.yaml"), store=tmp_path / "s.db", swap=True).close()
        assert "there is no tool 'propose'" in tools.call("propose", {"amount": 5})["error"]


def test_any_call_id_makes_a_valid_event_id(tools, engine):
    tools.call("order_check", {}, id=(id_ := event_id(" \0" * 500, 1)))
    assert engine.steps()[-1].id == id_ != event_id(" \0" * 500, 2)
    assert (event_id(None, 1), event_id("call_0", None)) == (None, None)


def test_a_definition_in_place_of_an_engine_is_refused(refund):
    with pytest.raises(InputError, match="tools need an Engine or an AsyncEngine"):
        ModelTools(refund, "a")
