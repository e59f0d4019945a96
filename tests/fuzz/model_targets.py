"""A target for the calls that a model makes to its tools."""

import json
from functools import cache

from statemachine import Engine, ManualClock, load
from statemachine.integrations.model_tools import ModelTools
from tests.fuzz.mutations import mutate_data, mutate_text
from tests.support import ROOT, START

machine = cache(load)


def tool_calls(chance):
    """Whatever a model sends, it gets an answer in JSON, and only its own commands are given."""
    refund = machine(ROOT / "tests" / "integrations" / "model_tools" / "refund.yaml")
    with Engine(refund, clock=ManualClock(START), store=":memory:") as engine:
        tools = ModelTools(engine, "a")
        tools.call("order_check", {})
        for tool in chance.choices(tools.declared(), k=6):
            args = {key: 300 if key == "amount" else "x" for key in tool.schema["properties"]}
            name = mutate_text(tool.name, chance) if chance.random() < 0.2 else tool.name
            answer = tools.call(name, mutate_data(args, chance))
            json.dumps(answer, ensure_ascii=False, allow_nan=False).encode()
        given = [refund.commands[step.event] for step in engine.steps() if step.event]
        assert all("model" in command.by for command in given)
