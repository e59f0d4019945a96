"""The forecast and the workbench call host functions, as any step does, and no task's handler."""

import pytest

from statemachine import Engine, load
from tests.support import source

SHOP = """
    vars: {basket: "list[str]"}
    events: {order: {}}
    functions: {in_stock: {args: {items: "list[str]"}, returns: bool}}
    outputs: {ordered: {}}
    tasks: {pay: {}}
    states:
      open: {transitions: [{on: order, when: in_stock(basket), to: paying, do: [emit: ordered]}]}
      paying: {invoke: {id: p, task: pay}, transitions: [{on: done.invoke.p, to: open}]}
"""


def in_stock(items):
    """It changes its argument, which must not be the agent's own list."""
    items.append("tea")
    return True


@pytest.fixture
def engine(tmp_path, clock):
    (file := tmp_path / "m.yaml").write_text(source(SHOP))
    definition, handled = load(file, functions={"in_stock": in_stock}), []
    with Engine(definition, clock=clock, store=":memory:") as engine:
        engine.handle("pay", handled.append)
        engine.start("alice")
        yield engine
        assert (len(engine.steps()), engine.tasks()) == (1, [])
        assert engine.variables("alice")["basket"] == []
    assert handled == []


def test_the_pages_forecast_changes_nothing(client):
    forecast = client.get("/api/page/outlook", params={"name": "alice"}).json()["forecast"]
    assert forecast["on_event"] == [{"event": "order", "state": "paying", "reason": "r"}]


def test_the_workbench_leaves_a_task_to_the_designer(client, engine):
    body = {"machine": engine.definition.file, "steps": [{"send": "order"}, {"wait": "1h"}]}
    tried = client.post("/api/page/workbench", json=body).json()
    assert tried["tasks"] == [{"id": "p", "task": "pay", "args": {}}]


def test_the_suggested_first_event_is_only_tried(client):
    suggested = client.get("/api/page/first-event").json()
    assert suggested == {"agent": "alice", "event": "order", "data": {}}
