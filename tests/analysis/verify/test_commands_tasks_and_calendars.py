"""To `verify`, a refusal changes nothing, a task's end is an event, and a calendar is free."""

import json
from pathlib import Path

import pytest

from statemachine.analysis.symbolic.bdd import UnprovableError
from statemachine.analysis.verify.claims import ClaimCompiler, Condition
from statemachine.analysis.verify.induction.prover import Prover
from statemachine.analysis.verify.verifier import verify
from statemachine.kernel.step import Kernel
from tests.support import machine, source

REFUND = """
machine: refund
reasons: [asked, too_much, paid, failed]
reason: asked
params: {limit: 500}
vars: {amount: int, receipt: "str?", proposals: int}
commands:
  propose: {by: model, fields: {amount: {type: int, min: 1}}}
  approve: {by: person}
refuse:
  - {on: propose, when: event.amount > limit, reason: too_much, note: "The limit is {limit}"}
tasks:
  pay: {args: {amount: int}, returns: str, timeout: 30s, attempts: 3, backoff: 1s}
record: [{on: propose, do: [proposals += 1]}]
states:
  open:
    transitions: [{on: propose, to: proposed, do: [amount = event.amount]}]
  proposed:
    transitions: [{on: approve, to: paying}]
  paying:
    invoke: {id: payment, task: pay, data: {amount: "{amount}"}}
    transitions:
      - {on: done.invoke.payment, to: paid, reason: paid, do: [receipt = event.result]}
      - {on: error.invoke.payment, to: open, reason: failed, note: "{event.error}"}
  paid: {type: final}
"""
DESK = source("""
calendars: {open: {zone: Europe/Berlin, hours: ["Mon-Fri 09:00-17:00"]}}
events: {rang: }
states:
  quiet: {transitions: [{on: rang, to: ringing}]}
  ringing: {transitions: [{when: open, to: talking}, {after: 1h, to: missed}]}
  talking: {transitions: [{on: open.ended, to: quiet}]}
  missed: {transitions: [{on: open.began, to: quiet}]}
""")


@pytest.fixture
def verified(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, keys):
        Path("m.yaml").write_text(f"{text}\nproperties: {{p: {{{keys}}}}}\n")
        return cli("verify", "m.yaml", "--runs", 0, "--strict")

    return run


@pytest.mark.parametrize(
    "keys",
    [
        "never: entered('paying'), except: approve",
        "always: amount <= limit",
        "when: active('paying'), always: amount >= 1",
        "when: refused(), never: changed(proposals) or changed(amount) or changed(snapshot.state)",
        "on: approve, always: refused() != before(active('proposed'))",
        "never: changed(receipt), except: done.invoke.payment",
        "always_reachable: active('paid')",
        "reachable: snapshot.reason == 'failed'",
    ],
)
def test_what_is_true_of_the_refund_holds(verified, keys):
    ran = verified(REFUND, keys)
    assert (ran.status, ran.out.split()[:2]) == (0, ["holds", "p"])


def test_a_counter_example_shows_a_refusal_with_its_reason(verified):
    ran = verified(REFUND, "on: propose, never: refused()")
    assert "propose(amount=501)  refused (too_much): The limit is 500\n" in ran.out


def test_a_counter_example_with_a_tasks_end_can_be_replayed(verified, cli):
    ran = verified(REFUND, "never: proposals > 1")
    assert "error.invoke.payment(error=a)" in ran.out
    assert "No task is run." in ran.out
    replayed = cli("run", "m.yaml", "counterexamples/p.jsonl", "--json")
    assert [it["state"] for it in replayed.snapshots][-3:] == ["paying", "open", "proposed"]


@pytest.mark.parametrize(
    "keys",
    [
        "never: active('talking') and not open",
        "never: active('ringing') and open",
        "always_reachable: active('talking')",
        "reachable: active('missed')",
    ],
)
def test_what_is_true_whenever_the_calendar_changes_holds(verified, keys):
    ran = verified(DESK, keys)
    assert (ran.status, ran.out.split()[:2]) == (0, ["holds", "p"])


@pytest.mark.parametrize("state", ["missed", "talking"])
def test_a_counter_example_keeps_the_calendars_real_hours(verified, cli, state):
    assert verified(DESK, f"never: active('{state}')").out.startswith("fails     p\n")
    replayed = cli("run", "m.yaml", "counterexamples/p.jsonl", "--json")
    assert replayed.snapshots[-1]["state"] == state


@pytest.mark.parametrize("condition", ["was_open", "not was_open"])
def test_induction_takes_a_calendar_to_start_either_way(condition):
    definition = machine(f"""
        calendars: {{open: {{zone: UTC, hours: ["Mon-Fri 09:00-17:00"]}}}}
        vars: {{was_open: bool}}
        states: {{a: {{entry: [was_open = open]}}}}
        properties: {{p: {{never: {condition}}}}}
    """)
    assert verify(definition, max_steps=1, runs=0).verdicts[0].outcome == "fails"
    kernel, item = Kernel(definition), definition.properties["p"]
    claim = Condition(ClaimCompiler(kernel), item, item.conditions[0])
    with pytest.raises(UnprovableError):
        Prover(kernel, [claim], 10_000).prove(claim)


@pytest.mark.parametrize(
    ("hours", "guard", "verdict"),
    [
        (["Mon-Fri 09:00-17:00"], "c0", "holds"),
        (["00:00-24:00"], "not c0", "partial"),
        (["Mon-Fri 09:00-17:00", "Sat 09:00-10:00"], "c0 and c1", "partial"),
        (["Mon-Fri 09:00-17:00", "Sat 09:00-10:00"], "c0 or not c0 or c1", "holds"),
    ],
)
def test_a_way_back_does_not_rest_on_hours_that_may_never_come(verified, hours, guard, verdict):
    calendars = {f"c{n}": {"zone": "UTC", "hours": text} for n, text in enumerate(hours)}
    text = source(f"""
        calendars: {json.dumps(calendars)}
        commands: {{go: {{}}, back: {{}}}}
        states:
          here: {{transitions: [{{on: go, to: away}}]}}
          away: {{transitions: [{{on: back, when: {guard}, to: here}}]}}
    """)
    assert verified(text, "always_reachable: active('here')").out.split()[:2] == [verdict, "p"]
