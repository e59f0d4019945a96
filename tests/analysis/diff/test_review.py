"""The review page shows planted mistakes, in words that a reader could act on."""

import re
from pathlib import Path

import pytest

DESK = """\
machine: desk
reasons: [free, busy, asked, failed, away]
params: {rest: 1m}
events: {start: {}, stop: {}, ask: {}, answer: {}, fail: {}, clear: {}, leave: {}, back: {}}
commands: {assign: {by: model}}
outputs: {released: {}}
vars: {cooldown: timer}
refuse:
  - {on: assign, when: cooldown.running, reason: failed, description: No work while it rests.}
states:
  fine:
    transitions: [{on: fail, to: error}, {on: assign, to: working}]
    states:
      on_duty:
        transitions: [{on: ask, to: waiting}]
        states:
          idle: {reason: free, transitions: [{on: start, to: working}]}
          working: {reason: busy, transitions: [{on: stop, to: idle}]}
          recovering: {reason: failed, transitions: [{when: not cooldown.running, to: idle}]}
      waiting: {reason: asked, exit: [emit: released], transitions: [{on: answer, to: working}]}
  error:
    reason: failed
    exit: [cooldown.start(rest), emit: released]
    transitions: [{on: clear, to: recovering}]
overlays:
  away: {covers: [on_duty], reason: away, open: {on: leave}, close: {on: back}}
properties:
  a_wait_shows: {when: active('waiting'), always: snapshot.state == 'waiting'}
"""
SCENARIOS = """\
machine: new.yaml
scenarios:
  An error is followed by a rest:
    - {send: fail}
    - {send: clear, expect: recovering}
    - {send: assign, refused: failed}
"""


@pytest.fixture
def review(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new.scenarios.yaml").write_text(SCENARIOS)

    def written(*edits, options=(), old=DESK):
        Path("old.yaml").write_text(text := old)
        for before, after in zip(edits[::2], edits[1::2], strict=True):
            assert before in text
            text = text.replace(before, after)
        Path("new.yaml").write_text(text)
        ran = cli("diff", "old.yaml", "new.yaml", "-o", "out/review.md", *options)
        assert ran.status == 0, ran.err
        page = Path("out/review.md").read_text("utf-8")
        linked = {f"out/{path}" for path in re.findall(r"!\[.*\]\((.*)\)", page)}
        assert linked == {path.as_posix() for path in Path("out").rglob("*.svg")}
        return page

    return written


def test_a_dropped_exit_action(review):
    page = review("cooldown.start(rest), ", "")
    assert "no longer does: cooldown.start(rest)" in page
    assert "0 of 1 pass; `An error is followed by a rest` **now fails**" in page
    assert 'expected state "recovering", found "idle"' in page
    assert (
        "| `clear` | recovering | reason failed; emits released | **not seen to lead there** |"
        in page
    )
    assert "nothing starts the variable 'cooldown'" in page


def test_an_overlay_that_hides_a_wait(review):
    page = review("covers: [on_duty]", "covers: [fine]")
    assert "now also hides: waiting" in page
    assert "0 of 1 hold; `a_wait_shows` **now fails**" in page
    assert "| a_wait_shows | holds | fails |" in page
    assert "| `leave` | away | **not seen to lead there** | reason away |" in page


QUIET = "{on: stop, to: idle}"
LOUD = "{on: fail, to: idle, do: [emit: released]}"


def rows_of(page, state):
    """The rows of the table of a state's changed ways out."""
    card = page.partition(f"### {state}\n")[2].partition("<details>")[0]
    return [line for line in card.splitlines() if line.startswith("| `")]


def test_an_event_has_no_row_merely_because_another_comes_to_share_its_way(review):
    assert rows_of(review(QUIET, f"{QUIET}, {LOUD}"), "working") == [
        "| `fail` | idle | **not seen to lead there** | reason free; emits released |",
        "| `fail` | error | reason failed | **not seen to lead there** |",
    ]


def test_an_output_that_passes_between_events_of_one_way_shows(review):
    swapped = "{on: stop, to: idle, do: [emit: released]}, {on: fail, to: idle}"
    page = review(f"{QUIET}, {LOUD}", swapped, old=DESK.replace(QUIET, f"{QUIET}, {LOUD}"))
    assert sorted(rows_of(page, "working")) == [
        "| `fail` | idle | reason free; emits released | reason free |",
        "| `stop` | idle | reason free | reason free; emits released |",
    ]


def test_an_output_that_is_no_longer_always_emitted_shows(review):
    always = "asked, exit: [emit: released]"
    page = review(always, "asked, exit: [{if: not active('away'), do: [emit: released]}]")
    row = "| `fail` | error | reason failed; emits released | reason failed; may emit released |"
    assert row in rows_of(page, "waiting")


def test_the_chart_has_a_legend_of_the_marks_that_it_uses(review):
    review("rest: 1m", "rest: 1h", QUIET, "{on: stop, to: idle}, {on: back, to: idle}")
    chart = Path("out/review-pictures/change.svg").read_text("utf-8")
    assert "Only in the new version" in chart
    assert "Its ways out change" in chart
    assert "Only in the old version" not in chart


def test_a_second_warning_like_an_old_one_is_new(review):
    old = DESK.replace(QUIET, f"{QUIET}, {QUIET}")
    again = "{on: start, to: working}"
    page = review(again, f"{again}, {again}", old=old)
    assert "**New warnings:** 1." in page
    assert re.search(r"new.yaml:17:\d+: warning: this is never taken", page)


def test_the_summary_names_a_rewritten_property_and_a_command_for_someone_else(review):
    page = review("always: snapshot.state == 'waiting'", "always: 'true'", "by: model", "by: host")
    assert "**Rewritten properties**, which may now promise less: `a_wait_shows`." in page
    assert "in who may give them: `assign`." in page


def test_a_changed_calendar_affects_the_rules_that_hear_it(cli, tmp_path):
    calendar = "calendars: {shop: {zone: UTC, hours: [Mon-Fri 09:00-%s]}}\n"
    for name, end in (("old", "17:00"), ("new", "12:00")):
        text = DESK.replace("on: leave", "on: shop.ended") + calendar % end
        (tmp_path / f"{name}.yaml").write_text(text)
    lines = cli("diff", tmp_path / "old.yaml", tmp_path / "new.yaml").out.splitlines()
    assert any("affects:" in line and "shop.ended" in line for line in lines)


def test_a_longer_timer_marks_the_state_that_waits_for_it(review):
    page = review("rest: 1m", "rest: 1h")
    assert "**States whose ways out change:** `recovering`." in page
    assert re.search(r"\| idle \| after 60 s.* \| after 1 h", page)
    assert "[affected] recovering" in Path("out/review-pictures/change.svg").read_text("utf-8")


def test_a_weakened_refusal_an_untested_move_and_a_removed_property(review):
    page = review(
        *("cooldown.running, reason", "cooldown.paused, reason"),
        *("{on: answer, to: working}", "{on: answer, to: working}, {after: 1m, to: working}"),
        *("  a_wait_shows: {", "  # {"),
    )
    assert "**Changed** `refuse on assign when cooldown.paused` (new.yaml:9)\n\n> No work" in page
    assert "expected assign to be refused, but it was accepted" in page
    assert "takes these new or changed transitions:\n\n- `waiting → working after 1m`" in page
    assert "`a_wait_shows` is now **removed**" in page


def test_no_change_leaves_no_picture_of_an_earlier_review(review):
    Path("out/review-pictures").mkdir(parents=True)
    Path("out/review-pictures/card-1-after.svg").touch()
    page = review()
    assert "- **Changes in meaning:** none.\n- **Properties:** 1 of 1 hold.\n" in page
    assert "##" not in page


def test_other_scenarios_can_be_named(review):
    Path("more.yaml").write_text("machine: gone.yaml\nscenarios: {Starts: [expect: working]}")
    page = review(options=("--scenarios", "more.yaml"))
    assert "**Scenarios:** 0 of 1 pass; 1 did not before either.\n" in page
    assert "| Starts | fails | fails |" in page


def test_a_designer_s_text_stays_text(review):
    text = "``` <img src=x> [a](b) | @all"
    page = review("waiting: {", f'waiting: {{description: "{text}", note: "{text}", ')
    outside = re.sub(r"(?ms)^(`{3,})\w+$.*?^\1$", "", page)
    assert f"+ note: {text}" in page
    assert not re.search(r"(?<!\\)(<img|\[a\]|```)", outside)


def test_the_page_says_which_host_functions_it_lacked(review):
    declared = "functions: {fair: {returns: bool}}\nvars:"
    page = review("vars:", declared, "{on: start,", "{on: start, when: fair(),")
    assert "**Not run:** whatever calls `fair`. To run it, give `--functions FILE.py`." in page
