"""What no property reads is left out of a search only if it cannot fail."""

import pytest

from statemachine.analysis.verify.slicing import sliced
from statemachine.analysis.verify.verdicts import name_of
from statemachine.analysis.verify.verifier import verify
from tests.support import machine

LARGE = 9_000_000_000_000_000


def doing(actions, initial=0):
    return machine(f"""
        events: {{go: {{size: {{type: int, min: {LARGE}}}}}}}
        params: {{large: {LARGE}, step: 2}}
        vars:
          n: {{type: int, initial: {initial}}}
          total: int
          log: list[int]
        states:
          a: {{transitions: [{{on: go, do: [{actions}], to: b}}]}}
          b: {{transitions: [{{on: go, to: a}}]}}
        properties: {{p: {{always_reachable: active('b')}}}}
    """)


def outcomes(definition, runs):
    proof = verify(definition, max_steps=5_000, runs=runs)
    return {name_of(verdict): verdict.outcome for verdict in proof.verdicts}


@pytest.mark.parametrize(
    ("actions", "initial"),
    [
        ("total = n + n", LARGE),
        ("total = 0 - n - n", LARGE),
        ("n += step", 2**53),
        ("total = large + large", 0),
        (f"n += {LARGE}, n += {LARGE}", 0),
        (f"n = {2**53}, total = 1 + n", 0),
        ("total = event.size + event.size", 0),
    ],
)
def test_an_unread_sum_that_overflows_is_a_failing_step(actions, initial):
    found = outcomes(doing(actions, initial), runs=0)
    assert found["no_step_fails"] == "fails"
    assert found["p"] in ("fails", "undecided")


@pytest.mark.parametrize(
    ("actions", "initial"),
    [("n += n, n += n", 1), (", ".join(["log.append(1)"] * 250), 0)],
    ids=["doubling", "a full list"],
)
def test_random_runs_find_an_overflow_that_builds_up(actions, initial):
    assert outcomes(doing(actions, initial), runs=5)["no_step_fails"] == "fails"


@pytest.mark.parametrize("actions", ["n += 1", "n -= 1000, n = 0", "total = n + 1, n += 1"])
def test_an_ordinary_counter_is_left_out(actions):
    definition = doing(actions, 2**53)
    assert not sliced(definition, []).states["a"].transitions[0].do
    assert outcomes(definition, runs=1) == {"p": "holds"}


def test_an_unread_copy_of_a_value_that_was_cleared_is_a_failing_step():
    definition = machine("""
        events: {go: }
        vars: {held: {type: "int?", initial: 1}, copy: int}
        states:
          a:
            exit: [held = None]
            transitions: [{on: go, when: held is not None, do: [copy = held], to: b}]
          b:
    """)
    assert outcomes(definition, runs=0) == {"no_step_fails": "fails"}
