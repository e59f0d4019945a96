"""Expressions mean what Python means by them, and nothing outside the allow-list loads."""

import pytest

from statemachine.definition.ops import BUILTINS
from statemachine.kernel.codegen import operations
from tests.support import ROOT, Agent, problems

DECLARATIONS = """
enums: {Tier: [low, high]}
types: {Job: {goal: str, size: {type: int, default: 2}}}
params:
  wait: 90s
  names: [a, b]
  limit: {type: "map[Tier, int]", default: {low: 1, high: 5}}
  job: {type: Job, default: {goal: ship}}
vars: {n: {type: int, initial: 7}, none: "int?", text: "str?", tier: {type: Tier, initial: high}}
let: {twice: double + 0, double: n * 2}
"""


def with_value(expression):
    return DECLARATIONS + f"states:\n  a:\n    meta:\n      value: >-\n        {{{expression}}}\n"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("n // 2 + n % 2 - -1", 5),
        ("n / 2", 3.5),
        ("1 < n <= 7", True),
        ("twice", 14),
        ("wait * 2 + 1m30s", 270),
        ("wait / 30s", 3),
        ("wait > 60 and wait < '2 minutes'", True),
        ("max(wait, 2m)", 120),
        ("default(none, n)", 7),
        ("none is not None and none > 1", False),
        ("none + 1 if none is not None else 0", 0),
        ("text or 'nothing'", "nothing"),
        ("names and n > 1", True),
        ("limit[tier]", 5),
        ("tier in ['high']", True),
        ("names + ['c']", ["a", "b", "c"]),
        ("job.goal + str(job.size)", "ship2"),
        ("str(wait) + ' 10m'", "1m 30s 10m"),
        ("round(n / 3)", 2),
        ("active('a') == true", True),
    ],
)
def test_value(expression, value):
    assert Agent(with_value(expression)).now.meta["value"] == value


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os')",
        "n.__class__",
        "names.pop()",
        "[x for x in names for y in names]",
        "(lambda: 1)()",
        "n ** 99",
        "[][n] - 1",
        "n << 99",
        "names * 9",
        "'%s' % n",
        "(m := 1)",
        "f'x'",
        "names[0:1]",
        "open('x')",
        "len(*names)",
        "b'x'",
        "1e999",
        "99999999999999999999",
        "s",
        "v[0]",
    ],
)
def test_refused_when_loaded(expression):
    assert problems(with_value(expression))


@pytest.mark.parametrize("name", BUILTINS)
def test_a_built_in_function_says_how_it_is_written_and_is_in_the_manual(name):
    [problem] = problems(with_value(f"{name}()"))
    assert problem.endswith(f"write {BUILTINS[name].usage}")
    assert f"`{name}" in (ROOT / "docs" / "expressions.md").read_text(encoding="utf-8")


def test_no_built_in_function_hides_an_operation_from_compiled_code():
    assert BUILTINS.keys() & vars(operations).keys() == set()


def test_text_that_looks_like_code_stays_text():
    note = "'); raise SystemExit # \\\\ \\\" {{x}}"
    assert (
        Agent(f'states: {{a: {{note: "{note}"}}}}').now.note == "'); raise SystemExit # \\ \" {x}"
    )


def test_lists_and_maps_change_without_touching_earlier_snapshots():
    agent = Agent("""
        events: {put: {key: str}}
        vars: {seen: "list[str]", counts: "map[str, int]"}
        record:
          - on: put
            do:
              - seen.append(event.key)
              - counts[event.key] = counts[event.key] + 1 if event.key in counts else 1
        states: {a: {meta: {seen: "{seen}"}}}
    """)
    for key in "xyx":
        agent.send("put", key=key)
    agent.now.meta["seen"].append("from outside")
    assert agent.vars == {"seen": ["x", "y", "x"], "counts": {"x": 2, "y": 1}}
    assert [len(snapshot.meta["seen"]) for snapshot in agent.snapshots] == [0, 1, 2, 3]
