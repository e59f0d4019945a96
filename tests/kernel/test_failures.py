"""A failed step is told in the language's words. Only a host's exception is named by its class."""

import pytest

from statemachine import StepError
from tests.support import Agent, machine

FAILING = """
    events: {go: {}}
    functions: {ask: {args: {text: str}, returns: int}}
    vars: {n: int, t: time, counts: "map[str, int]", sizes: "list[int]"}
    record: [{on: go, do: ["ACTION"]}]
    states: {a: }
"""


def failure(action, **functions):
    with pytest.raises(StepError) as caught:
        Agent(machine(FAILING.replace("ACTION", action), **functions)).send("go")
    return str(caught.value).removeprefix(f"m.yaml:4:25: '{action}' ")


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("n = 1 % n", "division by zero"),
        ("n = counts['z']", "there is no key 'z'"),
        ("n = sum(sizes[i] for i in [1])", "list index out of range"),
        ("n = 2 ** (n - 1)", "a whole number has no negative power; write the base as in 2.0"),
        ("n = ask('7')", "expected int, found '7'"),
        ("t = now + 36500d * 100", "a time fell outside the years 1 to 9999"),
        ("t = now - 36500d * 100", "a time fell outside the years 1 to 9999"),
    ],
)
def test_our_own_failures_name_no_class(action, cause):
    assert failure(action, ask=str) == f"failed: {cause}"


@pytest.mark.parametrize(
    ("ask", "told"),
    [
        (lambda text: {}[text], "KeyError: 'x'"),
        (lambda text: 1 / 0, "ZeroDivisionError"),
        (lambda: 0, "TypeError"),
        (int, "ValueError"),
    ],
)
def test_a_hosts_exception_keeps_its_class(ask, told):
    assert failure("n = ask('x')", ask=ask).startswith(f"failed with {told}")
