"""What the commands say of `invoke`, `send … to` and `defer`."""

import pytest

from tests.runtime.stores.test_messaging import OPINION, PANEL, PLAYER
from tests.support import source


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(folder=".", **texts):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, text in ({"panel": PANEL, "opinion": OPINION} | texts).items():
            (tmp_path / folder / f"{name}.yaml").write_text(source(text))
        return f"{folder}/panel.yaml"

    return write


def test_check_counts_what_is_only_read_by_a_message_as_used(write, cli):
    assert "roles" not in (said := cli("check", write()).out)
    assert "invoke." not in said
    assert "defer." not in said


def test_check_warns_of_waiting_for_a_child_that_never_ends(write, cli):
    assert "never ends" not in cli("check", write()).out
    said = cli("check", write(opinion=OPINION.replace("{type: final}", "{}"))).out
    assert "'opinion' never ends, since opinion has no top-level final state" in said


def test_diff_previews_an_edit_to_a_childs_machine(write, cli):
    line = b'{"at": 4e9, "agent": "a", "event": "opened", "data": {"roles": ["x", "y"]}}'
    cli("run", old := write("old"), "-", "--store", "s.db", stdin=line)
    new = write("new", opinion=OPINION.replace("thinking", "musing"))
    said = cli("diff", old, new, "--store", "s.db").out
    assert "2 agents in the state 'thinking', which is gone" in said


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("panel", "defer: [edited]", "defer: [edited, again]", "edited, again"),
        ("panel", '{role: "{item}"}', "{role: chair}", "chair"),
        ("opinion", "after: 10m", "after: 11m", "changed opinion / Moves / "),
    ],
)
def test_diff_sees_a_change(write, cli, file, old, new, said):
    edited = {"panel": PANEL, "opinion": OPINION}[file].replace(old, new)
    assert said in cli("diff", write("old"), write("new", **{file: edited})).out


def test_diff_sees_a_new_addressee_and_a_new_delay(write, cli):
    edited = PLAYER.replace('to: "{event.sender}"', "to: umpire").replace("after: 1m", "after: 2m")
    said = cli("diff", write("old", panel=PLAYER), write("new", panel=edited)).out
    assert "send ball to umpire" in said
    assert "2m" in said


def test_verify_searches_the_queue_and_says_what_it_assumes_of_children(write, cli):
    promises = """
    properties:
      no_edit_counts: {never: edits > 0 and roles, over: [opened, edited, done.invoke.opinion], samples: &s {roles: [[x]]}}
      only_when_decided: {when: edits > 0, always: active('decided'), over: [opened, edited, done.invoke.opinion], samples: *s}
    """  # noqa: E501
    said = cli("verify", write(panel=PANEL + promises), "--runs", "0").out
    assert "The children of opinion are taken to give any output" in said
    assert "fails     no_edit_counts" in said
    assert "No replay file was saved" in said
    assert "holds     only_when_decided" in said
    assert "proved by induction" in said


def test_a_scenario_names_a_child_that_is_not_there(write, cli, tmp_path):
    write()
    (tmp_path / "s.yaml").write_text("""
        machine: panel.yaml
        scenarios:
          wrong:
            - {send: opened, data: {roles: [cto]}, expect: {agent: ./opinion/ct, state: thinking}}
    """)
    said = cli("test", "s.yaml").out
    assert "there is no such agent; did you mean './opinion/cto'?" in said
    assert "./opinion/cto: asked" in said


def test_explanations_and_the_forecast_speak_of_the_others(write, cli):
    line = b'{"at": 1, "agent": "a", "event": "opened", "data": {"roles": ["x"]}}'
    said = cli("run", write(), "-", "--explain", stdin=line).out
    assert "starts ./opinion/x with asked" in said
    assert "children that have not ended: ./opinion/x" in said
    assert "Becomes decided on done.invoke.opinion" in said
    assert "This leaves out what other agents do" in said


def test_an_export_lists_what_it_leaves_out(write, cli):
    said = cli("export", write(), "-o", "out.scxml").err
    assert "no longer defers edited" in said
    assert "it reaches another agent" in said


def test_a_diagram_says_what_is_invoked_deferred_and_sent(write, cli, tmp_path):
    for folder, text in (("panel", PANEL), ("player", PLAYER)):
        cli("diagram", write(folder, panel=text), "-o", f"{folder}.dot")
    drawn = (tmp_path / "panel.dot").read_text() + (tmp_path / "player.dot").read_text()
    for words in ("invoke opinion: opinion", "defers edited", "send ball to ‹event.to›"):
        assert words in drawn


def test_a_childs_frames_are_of_its_own_machine(write, cli, tmp_path):
    line = b'{"at": 1, "agent": "a", "event": "opened", "data": {"roles": ["x"]}}'
    cli("run", write(), "-", "--diagrams", "frames", stdin=line)
    [frame] = (tmp_path / "frames").glob("*-thinking.svg")
    assert "on answer" in frame.read_text()
    assert "drafting" not in frame.read_text()
