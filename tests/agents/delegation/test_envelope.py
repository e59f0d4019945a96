import json

import jsonschema
import pytest

from statemachine import InputError
from statemachine.agents.delegation import Packet, RoleOutput, read_envelope
from tests.support import ROOT

DATA = {"role": "cto", "verdict": "no_go", "risks": {"material_risks": ["Data loss"]}}
JSON = json.dumps(DATA)
WRAPPED = json.dumps({"role_output": DATA, "worker_session_id": "s"}, indent=2)
YAML = "role: cto\nverdict: no_go\nrisks:\n  material_risks:\n  - Data loss\n"
NESTED = "role_output:\n" + "".join(f"  {line}\n" for line in YAML.splitlines())
PACKET = Packet.read({"goal": "g", "context": "c", "role": "cto", "expected_output": "e"})
GO = '{"role": "cto", "verdict": "go"}'


@pytest.mark.parametrize(
    "written",
    [
        DATA,
        {"role_output": JSON},
        JSON,
        WRAPPED,
        YAML,
        NESTED,
        "\ufeff" + NESTED.replace("\n", "\r\n"),
        f"---\n# My review\nauthor: me\n{YAML}...\n",
        YAML.replace("verdict", "my own private side note here: hello\n\n# So:\nverdict"),
        f"Here it is:\n\n```json\n{WRAPPED}\n```\n\nVerdict: no.\nSummary: ask me.",
        f"I ran:\n```sh\nls {{a,b}}\n```\n~~~yaml\n{NESTED}~~~",
        f"1. The result:\n     ```yaml\n     {NESTED.replace(chr(10), chr(10) + '     ')}```",
        f"```yaml\n{NESTED}",
        f"Sure! {JSON} Hope that helps {{smile}}.",
        f"```json {JSON}```",
        f"My review: it is risky.\n\n{NESTED}\nTell me if you need more.",
        f"{PACKET.to_markdown()}\n\n```\n{JSON}\n```",
        f"{JSON}\nOnce more:\n{WRAPPED}",
        f"{YAML}quoting: 'it had said {GO}'",
        f"```yaml\n{YAML}notes: |\n  ```json\n  {GO}\n  ```\n```",
        JSON.replace("]}", "],},"),
        str(DATA),
        f"It calls save({{role: user.role, ...a ? b : c}}).\n{JSON}",
        YAML.replace(" ", "\xa0"),
        "Role: cto\nVerdict: NO-GO\nRisks: Data loss",
        f'I was sent {{"role": "user", "content": "Review"}}.\n{JSON}',
        YAML.replace("no_go", "NO-GO"),
        YAML.replace("verdict: no_go", "Verdict: No Go."),
        DATA | {"schema_version": 1.0, "key_findings": None, "escalation": None, "extra": 1},
        DATA | {"risks": {"Material Risks": "Data loss", "residual_risk": "none"}},
        DATA | {"risks": ["Data loss"], "escalation": False, "handoff": [], "mode": ""},
        DATA | {"escalation": {"needed": "no", "target": "null"}},
    ],
)
def test_it_is_read_as_models_and_people_write_it(written):
    assert read_envelope(written).model_dump() == RoleOutput(**DATA).model_dump()


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        (None, "there is no role_output"),
        ("HTTP 401: bad key", "there is no role_output in 'HTTP 401: bad key'"),
        ("I would say go.\nVerdict: go", "role is missing"),
        ([DATA], "must be keys and values"),
        ({"role_output": {"verdict": "maybe"}}, "role is missing; verdict: 'maybe' is not one of"),
        (PACKET.to_markdown(), "'go|no_go|refine|blocked' is the unfilled template"),
        (DATA | {"mode": "role_card|kanban"}, "mode: 'role_card|kanban' is the unfilled template"),
        (DATA | {"verdict": "go?"}, "verdict: 'go?' is not one of"),
        (DATA | {"verdict": True}, "verdict: True is not one of"),
        (DATA | {"role": " "}, "role: it is empty"),
        (DATA | {"schema_version": 2}, "schema_version: 2 is not a version"),
        (DATA | {"escalation": {"needed": "soon"}}, "escalation.needed: expected true or false"),
        (DATA | {"escalation": "ask someone"}, "escalation: expected keys and values"),
        (DATA | {"Verdict": "go"}, "verdict is given twice"),
        (JSON.replace("{", '{"verdict": "go", ', 1), "verdict is given twice"),
        (YAML + "verdict: go", "line 6: the key 'verdict' is already on line 2"),
        (f"{GO}\n{JSON}", "2 different envelopes"),
        (f"{GO}\n{JSON[:-9]}", "line 2: not JSON"),
        ("Hello\n\nrole: cto\nverdict: go\nsummary: a: b", "line 5: this is not valid YAML"),
        (YAML + "One more thing.\nescalation: true", "line 7: other text cuts this off"),
        ("role: cto\nsummary: Fine.", "verdict is missing"),
        (f'{GO}\n{{"role": "legal", "summary": "Stop."}}', "verdict is missing"),
        (f"{YAML}---\nverdict: go", "role is missing"),
        ("{verdict: " + '"\\' * 400_000, "line 1: not JSON"),
        (YAML + "summary: !!python/object x", "as a tag"),
        ("x" * 1_000_001, "longer than 1,000,000 characters"),
        (YAML + "summary: " + "x" * 100_000, "YAML is read up to 100,000 characters"),
        ('{"verdict": ' + "[" * 100_000, "nests too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_the_fault(written, fault):
    with pytest.raises(InputError) as caught:
        read_envelope(written)
    assert fault in str(caught.value)


def test_a_structured_item_keeps_its_words():
    risks = [{"risk": "Data loss", "severity": 3}]
    assert read_envelope(DATA | {"risks": risks}).risks.material_risks == [
        "risk: Data loss; severity: 3"
    ]


def test_a_question_is_heard_without_its_flag_but_not_against_it():
    asking = {"decision_needed": "Pay?"}
    assert read_envelope(DATA | {"escalation": asking}).question == "Pay?"
    assert read_envelope(DATA | {"escalation": asking | {"needed": False}}).question == ""


def test_the_published_schema_is_the_models_and_takes_what_we_write():
    schema = json.loads((ROOT / "docs" / "role_output.schema.json").read_text())
    assert schema == RoleOutput.model_json_schema()
    assert schema["required"] == ["role", "verdict"]
    jsonschema.validate(read_envelope(YAML).to_dict()["role_output"], schema)


def test_the_packets_template_is_an_envelope_once_filled_in():
    filled = PACKET.to_markdown().replace('role: ""', "role: cto")
    assert read_envelope(filled.replace("go|no_go|refine|blocked", "go")).verdict == "go"


@pytest.mark.parametrize(
    "written",
    [
        "role: cfo\nverdict: go\nescalation: {required: true, target: budget, reason: Pay?}",
        "role: cfo\nverdict: go\ndecision_needed: Pay?",
        "role: cfo\nverdict: go\nescalation:\n  Question: Pay?",
        "role_output:\n  role: cfo\n  verdict: go\nescalation: {needed: true, reason: Pay?}",
    ],
)
def test_an_escalation_that_is_nearly_in_shape_is_heard(written):
    assert read_envelope(written).question == "Pay?"


def test_a_risk_outside_its_group_is_kept():
    written = {"role": "cto", "verdict": "no_go", "Material risks": "Data loss"}
    assert read_envelope(written) == read_envelope(DATA)


def test_a_number_sign_in_yaml_is_no_comment():
    written = "role: cto\nverdict: go  # at last\nrecommendation: Fix #12 first"
    assert read_envelope(written).recommendation == "Fix #12 first"
