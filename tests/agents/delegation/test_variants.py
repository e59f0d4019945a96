"""Designers' variants name the shipped machine's parts, so those names must go on working."""

from statemachine import load
from tests.support import Agent

VARIANT = """
extends: delegation
params: {claim_time: 5m}
drop: {states: [lost], public: [lost], properties: [board_work_is_never_lost]}
states:
  underway:
    transitions:
      - drop: {to: lost}
    states:
      unclaimed: {shows: waiting, reason: dependency_wait}
  returned:
    transitions:
      - drop: {on: task.interrupted}
  dispatched:
    transitions:
      - {after: 1d, to: unclaimed}
  blocked:
    entry: [blocks += 2]
    transitions:
      - {change: {to: dispatched}, note: Freed}
record:
  - change: {on: task.found}
    do: [on_board = true, "mode = 'kanban'"]
  - drop: {on: escalation.answered}
  - {change: {on: task.requested}, when: event.title}
  - change: {on: output.received, when: null}
    do:
      - reading = read_role_output(event.role_output)
      - verdict = reading.verdict
      - question = reading.question
      - decider = 'orchestrator'
"""


def test_a_variant_of_the_first_release_keeps_its_own_rules(tmp_path):
    (tmp_path / "ours.yaml").write_text(VARIANT)
    task = Agent(load(tmp_path / "ours.yaml"))
    task.send("task.found", title="t")
    task.send("task.blocked", reason="No key")
    task.send("task.unblocked")
    assert (task.now.note, task.now.meta["blocks"], task.now.meta["mode"]) == ("Freed", 2, "kanban")
    task.wait("1d")
    assert task.now.state == "waiting"
    asking = {"role": "cto", "verdict": "go", "escalation": {"reason": "Raise the budget?"}}
    task.send("output.received", role_output=asking)
    assert task.now.meta["escalated_to"] == "orchestrator"
