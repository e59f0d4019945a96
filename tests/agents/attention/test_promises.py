import pytest

from tests.support import ROOT, rounds

SOURCE = (ROOT / "definitions" / "attention.yaml").read_text("utf-8")


def test_the_machine_has_no_warnings_and_its_scenarios_take_every_transition(cli):
    assert cli("check", "--strict", "attention").status == 0
    assert cli("test", "--strict", "attention").status == 0


def test_no_promise_is_broken(cli, tmp_path):
    ran = cli("verify", "attention", "--runs", 30, "-o", tmp_path)
    assert (ran.status, ran.out.splitlines()[-1]) == (0, "attention: 8 held, 1 partial")


@pytest.mark.parametrize(
    ("promise", "right", "wrong"),
    [
        ("music_never_changes_the_mode", "{when: faded,", "{on: music.started,"),
        (
            "text_never_gives_the_voice_floor",
            "do: [text_partner = event.to,",
            "do: [voice_partner = event.to, text_partner = event.to,",
        ),
        ("no_thought_surfaces_on_active_text", "text_free: not in_text", "text_free: not in_voice"),
        ("no_thought_surfaces_on_busy_voice", " and not active('music')\n", "\n"),
        ("another_bot_changes_nothing", " and text_why != 'other_bot'", ""),
        ("voice_never_fades_in_mid_reply", "running and not active('speaking')", "running"),
    ][:: rounds(3, 1)],
)
def test_a_wrong_edit_breaks_its_promise(cli, tmp_path, promise, right, wrong):
    assert SOURCE.count(right) == 1
    edited = tmp_path / "edited.yaml"
    edited.write_text(SOURCE.replace(right, wrong), "utf-8")
    ran = cli("verify", edited, "--only", promise, "--runs", 0, "-o", tmp_path)
    assert f"fails     {promise}" in ran.out


def test_the_sample_takes_all_three_paths_and_ends_ambient(cli):
    ran = cli("run", "attention", ROOT / "definitions" / "samples" / "attention.jsonl", "--json")
    paths = [line["data"]["path"] for line in ran.json if "output" in line]
    assert paths == ["ambient", "immediate", "immediate", "ambient", "refused", "immediate"]
    assert (ran.status, ran.json[-1]["state"]) == (0, "AMBIENT")
