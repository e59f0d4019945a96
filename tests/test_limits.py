"""Each stated limit, tried by a real process under a cap on its memory and its CPU time."""

import json
import subprocess
import sys

import pytest

from statemachine import limits
from tests.support import source

# Far above what a refusal needs, and far below what taking the input at its word would.
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from statemachine.cli.app import main
main()
"""
CHECK, RUN = ["check", "input"], ["run", "office", "input"]
GROWING = source("""
    events: {add: {member: str}}
    vars: {members: set}
    record: [{on: add, do: [members.add(event.member)]}]
    states: {a: }
""")


def guarded(guard, lets=""):
    states = f"states: {{a: {{transitions: [{{when: '{guard}', to: b}}]}}, b: }}"
    return source(f"vars: {{n: int}}\n{lets}\n{states}")


def looping(variable, action):
    rule = f"{{when: 1 > 0, do: [{action}]}}"
    return source(f"vars: {{x: {variable}}}\nstates: {{a: {{transitions: [{rule}]}}}}")


def line(event=None, agent="a", at=1, **data):
    return json.dumps({"at": at, "agent": agent, "event": event, "data": data}) + "\n"


def alias_bomb():
    rows = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12))
    return "a0: &a0 x\n" + "\n".join(rows)


def let_bomb():
    lets = "".join(f"  l{n}: l{n - 1} + l{n - 1}\n" for n in range(1, 60))
    return guarded("l59 > 0", f"let:\n  l0: n\n{lets}")


def entity_bomb():
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    return f'<!DOCTYPE scxml [<!ENTITY e0 "x">{entities}]><scxml name="&e11;"/>'


def many_members():
    return "".join(line("add", member=str(n)) for n in range(limits.COLLECTION_SIZE + 1))


# The command, its input, the machine if it needs its own, and what the refusal says.
OWN = ["run", "machine.yaml", "input"]
CASES = {
    "a definition's size": (CHECK, lambda: "#" * 2_000_000, "", "1,000,000 bytes"),
    "a definition without end": (["check", "/dev/zero"], str, "", "1,000,000 bytes"),
    "aliases": (CHECK, alias_bomb, "", "200,000"),
    "nesting": (CHECK, lambda: "a: " + "[" * 400_000, "", "64"),
    "an expression's length": (CHECK, lambda: guarded("n + " * 100_000 + "n > 0"), "", "1,000"),
    "an expression's nesting": (CHECK, lambda: guarded("-" * 900 + "n > 0"), "", "40"),
    "let": (CHECK, let_bomb, "", "too large"),
    "XML entities": (["import", "input"], entity_bomb, "", "DOCTYPE"),
    "XML nesting": (["import", "input"], lambda: "<scxml>" + "<state>" * 100_000, "", "nest"),
    "an event's line": (RUN, lambda: "x" * 50_000_000, "", "1,000,000 bytes"),
    "an event's nesting": (RUN, lambda: "[" * 900_000, "", "nests too deeply"),
    "a frame's line": ([*RUN, "--from", "gateway"], lambda: "x" * 50_000_000, "", "32,000,000"),
    "a name": (RUN, lambda: line(agent="a" * 900_000), "", "256"),
    "text": (RUN, lambda: line("qa.failed", note="a" * 900_000), "", "100,000"),
    "a number": (RUN, lambda: line("load.reported", queued=10**4000), "", "queued"),
    "a time": (RUN, lambda: line(at=1e300), "", "time"),
    "a duration": (
        RUN,
        lambda: line("override.set", state="focused", expires_in="9999999999d"),
        "",
        "100 years",
    ),
    "a set": (OWN, many_members, GROWING, "10,000"),
    "a list that doubles": (
        OWN,
        line,
        looping("{type: 'list[int]', initial: [1]}", "x = x + x"),
        "10,000",
    ),
    "a number that squares": (OWN, line, looping("{type: int, initial: 3}", "x = x * x"), "limit"),
    "text that doubles": (
        OWN,
        line,
        looping("{type: str, initial: a}", "x = x + x"),
        "1,000 steps",
    ),
    "timers with no delay": (
        OWN,
        line,
        source("states: {a: {transitions: [{after: 0s, to: a}]}}"),
        "keep firing forever",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")
@pytest.mark.parametrize("limit", CASES)
def test_input_past_a_limit_is_refused_within_the_caps(limit, tmp_path):
    args, make_input, machine, said = CASES[limit]
    (tmp_path / "input").write_text(make_input())
    (tmp_path / "machine.yaml").write_text(machine)
    ran = subprocess.run(
        [sys.executable, "-c", CAPPED, *args], cwd=tmp_path, capture_output=True, text=True
    )
    output = ran.stdout + ran.stderr
    assert (ran.returncode, "internal error" in output) == (1, False)
    assert said in output
