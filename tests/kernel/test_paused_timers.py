"""A paused timer keeps what it has left, through a restart, an edit and a proof."""

import pytest

from statemachine import Engine
from statemachine.analysis.verify.verifier import verify
from tests.support import Agent, machine, problems

OVEN = """
    events: {begin: {}, open: {}, close: {}, ask: {}}
    outputs: {left: {time: duration}}
    vars: {bake: timer, was_opened: bool}
    record:
      - {on: begin, do: [bake.start(10m), was_opened = false]}
      - {on: open, when: bake.running, do: [was_opened = true]}
      - {on: open, do: [bake.pause()]}
      - {on: close, do: [bake.resume()]}
      - {on: ask, do: [{emit: left, data: {time: "{bake.remaining}"}}]}
    states:
      oven:
        shows:
          cases:
            - {when: bake.running, then: baking}
            - {when: bake.paused, then: open}
            - {when: bake.done, then: ready}
            - {then: cold}
"""


def seen(agent, *events):
    for event in events:
        agent.send(event)
    return agent.now.state, agent.send("ask").outputs[0].data["time"]


def test_time_stands_still_while_it_is_paused():
    agent = Agent(OVEN)
    assert seen(agent, "open") == seen(agent, "close") == ("cold", 0)
    agent.send("begin")
    agent.wait("4m")
    assert seen(agent, "close") == ("baking", 360)
    assert "is now paused with 6m left" in str(agent.send("open").explain())
    agent.wait("1h")
    assert (*seen(agent, "open"), agent.vars["bake"]) == ("open", 360, "paused")
    agent.send("close")
    agent.wait("5m 59s")
    assert seen(agent) == ("baking", 1)
    agent.wait("1s")
    assert seen(agent) == seen(agent, "open") == seen(agent, "close") == ("ready", 0)
    assert seen(agent, "begin", "open", "begin") == ("baking", 600)


def test_it_survives_a_restart_with_an_edit(tmp_path):
    agent = Agent(OVEN, store=tmp_path / "oven.db")
    agent.send("begin")
    agent.wait("4m")
    agent.send("open")
    agent.engine.close()
    agent.wait("1d")
    edited = OVEN.replace("bake", "roast") + "    renamed: {vars: {bake: roast}}"
    with Engine(machine(edited), clock=agent.clock, store=tmp_path / "oven.db") as agent.engine:
        assert seen(agent, "close") == ("baking", 360)
        agent.wait("6m")
        assert agent.now.state == "ready"


def test_a_view_cannot_read_what_remains():
    [problem] = problems(OVEN.replace("bake.paused", "bake.remaining > 1m"))
    assert "'bake.remaining' cannot be read here" in problem


@pytest.mark.parametrize(
    ("claim", "outcome"),
    [
        ("never: bake.paused and not was_opened", "holds"),
        ("never: bake.done and was_opened", "fails"),
        ("reachable: bake.done and was_opened", "holds"),
        ("always_reachable: bake.done", "holds"),
        ("never: bake.remaining > 10m", "undecided"),
    ],
)
def test_verify_follows_it(claim, outcome):
    definition = machine(OVEN + f"    properties: {{p: {{{claim}}}}}")
    assert verify(definition, max_steps=5000, runs=0).verdicts[0].outcome == outcome
