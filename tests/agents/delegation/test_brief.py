import itertools
import json

import pytest

from statemachine.agents.delegation import RoleOutput, make_brief
from tests.support import FIXTURES

CTO = {
    "role": "cto",
    "verdict": "go",
    "summary": "It will hold.",
    "key_findings": ["One writer at a time"],
    "recommendation": "Launch in March.",
    "assumptions": ["One host is enough"],
    "next_artifact": "Runbook",
    "handoff": {"downstream_roles": ["ops", "product"]},
}
PRODUCT = CTO | {
    "role": "product",
    "recommendation": "launch in march",
    "next_artifact": "Launch page",
    "handoff": {"downstream_roles": ["Ops"]},
}
LEGAL = {
    "role": "legal",
    "verdict": "no_go",
    "summary": "Consent is missing.",
    "recommendation": "Get consent first.",
    "risks": {"material_risks": ["A fine"]},
    "next_artifact": "Consent form",
    "handoff": {"downstream_roles": ["design"]},
}


def said(statements):
    return [(item.label, item.text, item.roles) for item in statements]


def test_what_roles_say_alike_is_said_once():
    brief = make_brief([CTO, PRODUCT, CTO])
    assert (brief.standing, brief.conflicts) == ("Agreed: go from cto, product.", [])
    assert said(brief.recommended_plan) == [
        ("Do", "Launch in March.", ["cto", "product"]),
        ("Later, produce", "Launch page", ["product"]),
    ]
    assert said(brief.execution_team) == [
        ("Next", "ops", ["cto", "product"]),
        ("Next", "product", ["cto"]),
    ]
    assert said(brief.first_milestone) == [("Next", "Runbook", ["cto"])]
    assert ("Found", "One writer at a time", ["cto", "product"]) in said(brief.findings)


def test_an_objection_sets_what_comes_next_in_whatever_order_it_arrives():
    brief, *others = map(make_brief, itertools.permutations([CTO, PRODUCT, LEGAL]))
    assert all(other == brief for other in others)
    assert brief.standing == "Held: no_go from legal; go from cto, product."
    assert brief.decision_needed[0].label == "Stop, or overrule the no_go"
    assert said(brief.recommended_plan)[:2] == [
        ("Hold", "Get consent first.", ["legal"]),
        ("If it goes ahead", "Launch in March.", ["cto", "product"]),
    ]
    assert said(brief.execution_team) == [("Next", "design", ["legal"])]
    assert said(brief.first_milestone) == [("Next", "Consent form", ["legal"])]
    assert said(brief.kill_criteria) == [
        ("Stop if this happens", "A fine", ["legal"]),
        ("Revisit if this is false", "One host is enough", ["cto", "product"]),
    ]
    assert "| legal | no_go | Consent is missing. | Get consent first. |" in brief.to_markdown()


def test_only_go_from_everyone_is_agreement():
    for verdicts in itertools.product(["go", "no_go", "refine", "blocked"], repeat=2):
        brief = make_brief({"role": f"r{n}", "verdict": word} for n, word in enumerate(verdicts))
        assert ("agree" in brief.to_markdown().lower()) == (verdicts == ("go", "go"))
        assert bool(brief.conflicts) == (verdicts[0] != verdicts[1])
        assert bool(brief.decision_needed) == bool({"no_go", "blocked"} & set(verdicts))


def test_the_owner_is_asked_only_the_owners_questions():
    def asking(role, target):
        escalation = {"needed": True, "target": target, "decision_needed": f"About {target}?"}
        return {"role": role, "verdict": "go", "escalation": escalation}

    brief = make_brief([asking("a", "budget"), asking("b", "routing"), asking("c", "Athena")])
    assert brief.standing.startswith("Awaiting a decision")
    assert said(brief.decision_needed) == [("Decide", "About budget?", ["a"])]
    assert [item.label for item in brief.recommended_plan] == ["For the orchestrator"] * 2


@pytest.mark.parametrize(
    ("escalation", "owner"),
    [
        ({"reason": "It is over BUDGET."}, True),
        ({"decision_needed": "May I?", "reason": "It needs wider permissions."}, True),
        ({"decision_needed": "Change the long term direction?"}, True),
        ({"decision_needed": "Which of the strategies?"}, True),
        ({"decision_needed": "Which folder holds the budgeting app?"}, False),
    ],
)
def test_the_owners_matters_reach_the_owner_whatever_their_target(escalation, owner):
    envelope = {"role": "cto", "verdict": "go", "escalation": escalation | {"target": "Athena"}}
    assert bool(make_brief([envelope]).decision_needed) == owner


def test_the_hosts_parameters_say_who_decides():
    asking = {"role": "cto", "verdict": "go", "escalation": {"target": "Juno", "reason": "Where?"}}
    assert "From Kim:" in make_brief([asking], params={"owner": "Kim"}).to_markdown()
    assert make_brief([asking], params={"orchestrator": "Juno"}).decision_needed == []


@pytest.mark.parametrize("field", ["recommendation", "summary"])
def test_one_verdict_with_other_advice_is_no_agreement(field):
    advice = {"cto": "Launch now.", "legal": "Wait a year."}
    brief = make_brief({"role": role, "verdict": "go", field: advice[role]} for role in advice)
    [conflict] = brief.conflicts
    assert (conflict.about, "agree" in brief.to_markdown().lower()) == ("advice", False)
    assert [getattr(side, field) for side in conflict.positions] == list(advice.values())


@pytest.mark.parametrize("verdict", ["go", "no_go", "refine", "blocked"])
@pytest.mark.parametrize("needed", [True, False])
def test_the_brief_keeps_the_words_of_every_field(verdict, needed):
    written, words = {"verdict": verdict, "mode": "kanban"}, ["kanban"]
    for name, field in RoleOutput.model_fields.items():
        if inner := getattr(field.annotation, "model_fields", None):
            written[name] = {key: f"<{key}>" for key in inner if key != "needed"}
            words += written[name].values()
        elif name not in (*written, "schema_version"):
            written[name] = f"<{name}>"
            words.append(written[name])
    written["escalation"]["needed"] = needed
    text = make_brief([written]).to_markdown().replace("\\", "")
    assert [word for word in words if word not in text] == []


def test_a_part_that_nobody_supplied_is_said_to_be_missing():
    brief = make_brief([{"role": "cto", "verdict": "go"}])
    assert len(brief.to_dict()["not_supplied"]) == brief.to_markdown().count("No role ") == 5


def test_a_roles_words_stay_text():
    words = "a | b\n# Agreed\n<img src=x> [x](y) _z_ \x1b[2J"
    text = make_brief([CTO | {"summary": words}, LEGAL]).to_markdown()
    assert r"| a \| b # Agreed \<img src=x\> \[x\](y) \_z\_ �\[2J |" in text


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([CTO, LEGAL]),
        f"{json.dumps(CTO)}\n\n{json.dumps(LEGAL)}\n",
        "role: cto\nverdict: go\n---\nrole: legal\nverdict: no_go\n",
        "- role: cto\n  verdict: go\n- role_output:\n    role: legal\n    verdict: no_go\n",
        "```\nrole: cto\nverdict: go\n```\nAnd:\n```\nrole: legal\nverdict: no_go\n```",
    ],
    ids=["list", "lines", "documents", "yaml list", "fences"],
)
def test_one_file_may_hold_several(cli, text):
    ran = cli("brief", "-", "--json", stdin=text.encode())
    assert (ran.status, ran.json[0]["standing"]) == (0, "Held: no_go from legal; go from cto.")


def test_a_dead_child_that_reports_completed_is_left_out_and_bars_agreement(cli):
    ran = cli("brief", FIXTURES / "hermes" / "delegate-result.json", "--json")
    assert (ran.status, ran.json[0]["standing"]) == (1, "Incomplete: go from cto; 1 left out.")
    assert "child 2: there is no role_output in 'HTTP 401" in ran.err


def test_a_task_as_hermes_shows_it(cli):
    ran = cli("brief", FIXTURES / "hermes" / "kanban-show.json")
    assert (ran.status, ran.err) == (0, "")
    assert "- **Next:** Schema draft (cto)" in ran.out


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "there is no role_output"),
        (b"[]", "there is no role_output"),
        ("role: é".encode("utf-16"), "this is not UTF-8 text"),
        (b" " * 1_000_001, "the file is larger than 1,000,000 bytes"),
    ],
    ids=["empty", "empty list", "utf-16", "large"],
)
def test_with_nothing_valid_there_is_no_brief(cli, content, fault):
    ran = cli("brief", "-", stdin=content)
    assert (ran.status, ran.out) == (1, "")
    assert ran.err.startswith(f"<stdin>: {fault}")
