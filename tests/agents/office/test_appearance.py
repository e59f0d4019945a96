import re

import pytest
from starlette.testclient import TestClient

from statemachine import Engine, ManualClock, load
from statemachine.integrations.claw3d.install import ADDON
from statemachine.server import create_app
from tests.support import problems

VARIANT = "machine: calm\nextends: office\npublic:\n  waiting: {%s}\n"


def waiting_in(definition, *events):
    with Engine(definition, clock=ManualClock(), store=":memory:") as engine:
        engine.send("alice", "approval.requested", {"approval": "a1", "note": "the deploy"})
        for event in events:
            engine.send("alice", *event)
        client = TestClient(create_app(engine), base_url="http://localhost")
        return client.get("/api/office/appearances").json()["alice"]


def variant(tmp_path, look):
    (tmp_path / "calm.yaml").write_text(VARIANT % look)
    return tmp_path / "calm.yaml"


def test_an_appearance_joins_the_snapshot_with_the_look(office):
    assert waiting_in(office) == {
        "label": "waiting",
        "description": office.public["waiting"].description,
        "reason": "approval_pending",
        "reasonDescription": office.reasons["approval_pending"],
        "note": "Needs approval: the deploy",
        "need": "Needs approval: the deploy",
        "presence": "idle",
        "color": "#9a6700",
        "glyph": "◔",
        "sign": "circle",
        "pace": 0.3,
    }


def test_the_typescript_declares_the_same_fields(office):
    declared = re.search(
        r"interface Appearance \{(.*?)\}", (ADDON / "components/store.ts").read_text(), re.S
    )
    assert re.findall(r"(\w+):", declared[1]) == list(waiting_in(office))


def test_the_states_that_need_a_person_differ_in_shape(office):
    signs = {name: public.sign for name, public in office.public.items() if public.sign}
    assert signs == {"waiting": "circle", "blocked": "square", "error": "triangle"}


def test_a_state_from_a_lost_source_is_not_shown_as_current(office):
    shown = waiting_in(office, ["link.lost"])
    assert [shown[key] for key in ("label", "sign", "presence", "pace")] == [
        "was waiting",
        None,
        None,
        1,
    ]


def test_a_meeting_does_not_hide_that_a_person_is_needed(office):
    shown = waiting_in(office, ["meeting.joined", {"meeting": "m1"}])
    assert (shown["label"], shown["need"]) == ("meeting", "Needs approval: the deploy")


def test_a_variant_restyles_a_state_and_keeps_the_rest(tmp_path):
    shown = waiting_in(load(variant(tmp_path, "sign: diamond, color: '#0000ff'")))
    assert (shown["sign"], shown["color"], shown["pace"]) == ("diamond", "#0000ff", 0.3)


def test_a_variant_can_take_a_sign_down(tmp_path):
    assert waiting_in(load(variant(tmp_path, "sign: null")))["sign"] is None


def test_diff_tells_of_a_new_look(cli, tmp_path):
    told = cli("diff", "office", variant(tmp_path, "sign: diamond, pace: 2")).out
    assert re.search(r"sign.*circle.*diamond", told, re.S)
    assert re.search(r"pace.*0\.3.*2", told, re.S)


@pytest.mark.parametrize(
    ("look", "said"),
    [("sign: star", "unknown value"), ("pace: 0", "0.1"), ("pace: fast", "number")],
)
def test_a_look_that_cannot_be_drawn_is_refused(look, said):
    [problem] = problems(f"public: {{a: {{{look}}}}}\nstates: {{a: {{}}}}")
    assert said in problem
