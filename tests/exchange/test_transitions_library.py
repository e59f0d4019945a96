"""Machines go to and come from the `transitions` library, with each difference reported."""

import random
from enum import Enum

import pytest
from transitions import Machine
from transitions.extensions import HierarchicalMachine

from statemachine import InputError, load
from statemachine.definition.yaml.locations import shipped_names
from statemachine.exchange.transitions_export import to_transitions
from statemachine.exchange.transitions_import import from_transitions
from tests.support import Agent, machine


def test_an_exported_machine_checks_data_and_runs_guards_and_actions():
    exported, _ = to_transitions(
        machine("""
        vars: {total: int}
        events: {coin.paid: {cents: {type: int, default: 5}}}
        states:
          shut_tight:
            transitions:
              - {on: coin.*, when: total + event.cents >= 20, to: open}
              - {on: coin.*, do: [total += event.cents]}
          open: {states: {wide: {}}}
    """)
    )
    model = exported.model
    model.trigger("coin.paid")
    assert (model.state, model.variables) == ("shut_tight", {"total": 5})
    with pytest.raises(InputError):
        model.trigger("coin.paid", cents="many")
    model.trigger("coin.paid", cents=15)
    assert model.state == "open.wide"


def test_what_the_library_lacks_is_reported():
    exported, losses = to_transitions(
        machine("""
        states:
          a:
            entry: [raise: go]
            transitions: [{after: 1s, to: h}]
          b: {states: {h: {type: history}, c: {}}}
    """)
    )
    assert losses[1:] == [
        "m.yaml:3:13: 'raise go' is left out",
        "m.yaml:4:19: this fires only when you trigger 'after.a.0'",
        "m.yaml:4:19: this leads to 'b', entered as usual",
        "m.yaml:5:16: this history state is left out",
    ]
    exported.model.trigger("after.a.0")
    assert exported.model.state == "b.c"


@pytest.mark.parametrize("name", shipped_names())
def test_every_shipped_machine_starts_in_its_own_initial_state(name):
    state = to_transitions(load(name)).machine.model.state
    while isinstance(state, list):
        state = state[0]
    assert state == Agent(load(name)).now.configuration[0]


def test_a_flat_machine_keeps_its_conditions_and_emits_its_callbacks():
    class Kettle:
        is_empty = True

        def whistle(self):
            raise AssertionError

    phase, kettle = Enum("Phase", "COLD HOT"), Kettle()
    source = Machine(kettle, states=phase, initial=phase.COLD)
    source.add_transition("heat up", "*", phase.HOT, unless="is_empty", after="whistle")
    definition, text, losses = from_transitions(source, "kettle")
    agent = Agent(definition)
    agent.send("heat_up")
    assert agent.now.state == "COLD"
    kettle.is_empty = False
    agent.send("heat_up")
    assert (agent.now.state, agent.outputs[0].data) == ("HOT", {"name": "whistle"})
    assert "when: not is_empty()" in text
    assert list(definition.events) == ["heat_up"]
    assert "'whistle' is not called, but emitted as 'callback'" in losses
    assert "the automatic to_STATE triggers are left out" in losses


def test_a_nested_machine_walks_the_same_way():
    def region(name):
        moves = [["flip", "off", "on"], ["flip", "on", "off"]]
        return {"name": name, "children": ["off", "on"], "initial": "off", "transitions": moves}

    source = HierarchicalMachine(
        states=["idle", region("lamp"), {"name": "both", "parallel": [region("x"), region("y")]}],
        transitions=[["go", "idle", "lamp_on"], ["go", "lamp", "both"], ["stop", "both", "idle"]],
        initial="idle",
        ignore_invalid_triggers=True,
    )
    agent = Agent(from_transitions(source).definition)
    for event in random.Random(1).choices(["go", "flip", "stop"], k=60):
        source.trigger(event)
        agent.send(event)
        states = source.state if isinstance(source.state, list) else [source.state]
        assert [path.replace(".", "_") for path in agent.now.configuration] == states


def test_something_else_is_refused():
    with pytest.raises(InputError, match="expected a Machine"):
        from_transitions({"states": []})
