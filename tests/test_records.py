"""`Snapshot`, `Output` and `Step` are values."""

import copy
import pickle

import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

from statemachine import InputError, Output, Snapshot, Step
from statemachine.agents import shapes
from tests.runtime.bell import BELL
from tests.support import Agent


@pytest.fixture(params=[":memory:", "bell.db"])
def step(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bell = Agent(BELL, store=request.param)
    bell.send("wind")
    bell.wait(60)
    with bell.engine:
        return bell.engine.steps()[-1]


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))]
)
def test_a_copy_is_equal_and_says_the_same(step, again):
    for record in (step, step.snapshot, step.outputs[0]):
        twin = again(record)
        assert (twin, hash(twin), twin.to_dict()) == (record, hash(record), record.to_dict())


def test_none_can_be_changed(step):
    for record in (step, step.snapshot, step.outputs[0]):
        with pytest.raises(AttributeError):
            record.agent = "b"


def test_a_route_can_return_each_with_or_without_an_annotation(step):
    app = FastAPI()
    for record, kind in ((step, Step), (step.snapshot, Snapshot), (step.outputs[0], Output)):
        app.get(f"/typed/{kind.__name__}", response_model=list[kind])(giving([record]))
        app.get(f"/within/{kind.__name__}")(giving({"found": record}))
        client = TestClient(app)
        assert client.get(f"/typed/{kind.__name__}").json() == [record.to_dict()]
        assert client.get(f"/within/{kind.__name__}").json() == {"found": record.to_dict()}


def giving(value):
    return lambda: value


BOX = """
    events: {put: {value: json}}
    vars: {kept: {type: json, initial: {}}}
    record: [{on: put, do: [kept = event.value]}]
    states: {open: {}}
"""


def test_a_json_field_is_shared_with_neither_its_sender_nor_a_reader():
    box, value = Agent(BOX, store=":memory:"), {"items": [1]}
    box.send("put", value=value)
    for shared in (value, box.vars["kept"], box.engine.steps()[-1].data["value"]):
        shared["items"].append(2)
    assert box.vars == {"kept": {"items": [1]}}


@pytest.mark.parametrize("value", [float("nan"), [float("inf")], {"a": object()}, {"a": b"x"}])
def test_what_is_not_json_is_refused_on_arrival(value):
    with pytest.raises(InputError, match="value"):
        Agent(BOX).send("put", value=value)


def test_the_http_schema_has_every_field_of_a_step():
    step = Step(1, "a", "m", 0, None, {}, None, None, [], "b", "why", {"reason": "r"}, "oh", True)
    assert step.to_dict().keys() == shapes.Step.model_fields.keys()
    assert len(step.to_dict()) == len(Step.__struct_fields__)
