"""A property passes only if it applies to some step, whatever else is checked with it."""

import pytest

from statemachine.analysis.verify.verdicts import name_of
from statemachine.analysis.verify.verifier import verify
from statemachine.definition.loader import load_text
from tests.analysis.verify.test_verify import COUNTER, HOLIDAY, RACE
from tests.support import machine

VACUOUS = "undecided", "the property applies to no step"
UNFOUND = "undecided", "no step was found to which the property applies"
HOLDS = "holds", ""


def verdict_on_p(definition, names=(), max_steps=5_000, runs=0):
    proof = verify(definition, names, max_steps=max_steps, runs=runs)
    [verdict] = [it for it in proof.verdicts if name_of(it) == "p"]
    return verdict.outcome, verdict.why.partition(";")[0]


def with_p(text, keys, others=""):
    return machine(f"{text}\nproperties: {{p: {{{keys}}}, {others}}}")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("when: n < 0, always: n > 0", VACUOUS),
        ("except: [up, reset], never: changed(n)", VACUOUS),
        ("when: n * n == 2, always: false", UNFOUND),
        ("when: n == 40000, always: n > 0", UNFOUND),
        ("when: n == 400, always: n > 0", HOLDS),
    ],
)
def test_a_proof_counts_only_with_a_witness(keys, expected):
    assert verdict_on_p(with_p(COUNTER, keys)) == expected


def test_a_contradiction_in_a_machine_too_large_to_search_does_not_hold():
    text = """extends: office
properties: {p: {on: run.failed, when: active('idle') and active('error'), always: false}}
"""
    assert verdict_on_p(load_text(text, "v.yaml"), ["p"]) == VACUOUS


def test_the_start_is_no_witness_for_a_condition_that_looks_back():
    assert verdict_on_p(with_p("vars: {n: int}\nstates: {a: }", "never: changed(n)")) == VACUOUS


@pytest.mark.parametrize("condition", ["true", "false"])
def test_a_step_with_an_impossible_timing_is_no_witness(condition):
    text = RACE.replace("long.running and", "long.paused and")
    keys = f"when: long.done and short.running, always: {condition}"
    assert verdict_on_p(with_p(text, keys)) == UNFOUND


def test_a_missing_host_function_does_not_stand_in_for_a_witness():
    definition = with_p(HOLIDAY, "when: active('open'), never: active('shut')")
    needs = "it needs the host function 'is_holiday'"
    assert verdict_on_p(definition, runs=3) == ("undecided", needs)


TALLY = """
events: {go: , back: }
vars: {n: int}
record: [{on: go, do: [n += 1]}]
states:
  a: {transitions: [{on: go, to: b}]}
  b: {transitions: [{on: back, to: a}]}
"""


@pytest.mark.parametrize("other", ["always: n < 90000", "always_reachable: n > 2"])
@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ("when: active('a') and active('b'), always: false", "undecided"),
        ("always_reachable: active('a')", "holds"),
        ("always_reachable: active('a'), over: back", "holds"),
        ("reachable: active('a') and active('b')", "fails"),
    ],
)
def test_a_verdict_is_the_same_beside_a_property_with_a_larger_search(keys, outcome, other):
    definition = with_p(TALLY, keys, f"q: {{{other}}}")
    assert verdict_on_p(definition) == verdict_on_p(definition, ["p"])
    assert verdict_on_p(definition)[0] == outcome
