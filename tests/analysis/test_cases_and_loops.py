"""The tools that walk a definition know `cases` and loops, or say that they leave them out."""

import pytest

from statemachine.analysis.lint.linter import lint
from statemachine.analysis.verify.verifier import verify
from tests.support import Agent, machine, source

VOTE = """
    events: {voted: {by: str, verdict: str}, counted: {}}
    vars: {verdicts: "map[str, str]", votes: "map[str, int]", first: str, n: int}
    record:
      - on: voted
        do: ["verdicts[event.by] = event.verdict", "votes[event.by] += 1"]
      - on: counted
        do:
          - {for_each: verdicts, do: [{if: not first, do: [first = item]}]}
          - n = 2 ** n
    states:
      open:
        note: {cases: [{when: first, then: "First: {first}"}, {then: Nobody}]}
        transitions:
          - when: len(verdicts) > 1 and all(v == 'go' for v in verdicts.values())
            to: agreed
      agreed: {type: final}
"""


@pytest.mark.parametrize(
    ("claim", "outcome"),
    [
        ("reachable: active('agreed')", "holds"),
        ("never: active('agreed') and verdicts.get('a') == 'no'", "partial"),
        ("never: first == 'b' and before('a' in verdicts and not first)", "fails"),
        ("never: votes.get('a', 0) > 4", "fails"),
        ("never: votes.get('a', 0) < 0", "partial"),
    ],
)  # fmt: skip
def test_verify(claim, outcome):
    text = VOTE.replace("2 ** n", "1") + f"    properties:\n      p:\n        {claim}\n"
    text += "        samples: {by: [a, b], verdict: [go, no]}"
    assert verify(machine(text), max_steps=50_000, runs=0).verdicts[0].outcome == outcome


def test_lint_sees_what_a_loop_reads_and_writes():
    assert [finding.message for finding in lint(machine(VOTE))] == [
        "nothing reads the variable 'votes'",
        "nothing reads the variable 'n'",
    ]


def test_an_explanation_gives_the_collection_that_decided():
    agent = Agent(VOTE)
    agent.send("voted", by="a", verdict="go")
    assert "on voted" in str(agent.engine.explain("a"))
    told = str(agent.send("voted", by="b", verdict="no").explain())
    assert "all(v == 'go' for v in verdicts.values())`, but verdicts = {a: 'go', b: 'no'}" in told


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("v == 'go' for v", "x == 'go' for x", ""),
        (
            '{cases: [{when: first, then: "First: {first}"}, {then: Nobody}]}',
            "\"{'First: ' + first if first else 'Nobody'}\"",
            "",
        ),
        ("then: Nobody", "then: None", "else 'None'"),
        ("all(", "any(", "any(v == 'go'"),
        ("first = item", "first = 'a'", "for each item in verdicts [if not first [first = 'a']]"),
        ("for_each: verdicts", "for_each: votes", "for each item in votes"),
    ],
)
def test_diff(cli, tmp_path, old, new, told):
    (tmp_path / "a.yaml").write_text(source(VOTE))
    (tmp_path / "b.yaml").write_text(source(VOTE.replace(old, new)))
    ran = cli("diff", tmp_path / "a.yaml", tmp_path / "b.yaml")
    assert (told or "No change") in ran.out


def test_the_forecast_and_a_diagram_see_inside_a_loop(cli, tmp_path):
    text = """
        events: {asked: {roles: "list[str]"}}
        vars: {awaited: set}
        record: [{on: asked, do: {for_each: event.roles, do: "awaited.add(item, 5m)"}}]
        states:
          idle: {transitions: [{when: "any(role for role in awaited)", to: asking}]}
          asking:
            entry: {for_each: awaited, do: "awaited.add(item, 5m)"}
            transitions: [{when: not awaited, to: idle}]
    """
    assert Agent(text).engine.forecast("a").to_dict()["on_event"][0]["state"] == "asking"
    (tmp_path / "a.yaml").write_text(source(text))
    assert cli("diagram", tmp_path / "a.yaml", "-o", tmp_path / "a.dot").status == 0
    assert "for each item in awaited [awaited.add(item, 5m)]" in (tmp_path / "a.dot").read_text()


def test_an_scxml_export_names_what_it_leaves_out(cli, tmp_path):
    actions = "[{for_each: verdicts, do: n += 1}, n = 2 ** n]"
    (tmp_path / "a.yaml").write_text(
        source(VOTE.replace("open:", f"open:\n        entry: {actions}"))
    )
    told = cli("export", tmp_path / "a.yaml", "-o", tmp_path / "a.scxml").err
    assert "'for each item in verdicts' is left out" in told
    assert "'2 ** n' has no counterpart" in told
