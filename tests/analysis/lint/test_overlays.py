"""Where a variant's overlay ranks, and the warning that it can never show."""

# ruff: noqa: E501  (a machine reads best whole)

import pytest

from statemachine import DefinitionError, load
from statemachine.analysis.diff.comparison import Comparison
from statemachine.analysis.lint.linter import lint
from statemachine.definition.loader import load_data, load_text
from tests.support import Agent, machine

RETREAT = (
    "retreat: {covers: [on_duty], while: len(meetings) > 1, shows: focused, reason: unknown%s}"
)


def variant(overlays):
    return load_text(f"extends: office\noverlays: {{{overlays}}}", "v.yaml")


def hidden(definition):
    return [item.message for item in lint(definition) if item.kind == "hidden"]


def shown_in_two_meetings(definition):
    agent = Agent(definition)
    for meeting in "ab":
        agent.send("meeting.joined", meeting=meeting)
    return agent.now.state


def test_an_overlay_that_ranks_last_is_warned_of_and_shows_once_it_is_placed():
    last, placed = variant(RETREAT % ""), variant(RETREAT % ", above: meeting")
    assert shown_in_two_meetings(last) == "meeting"
    assert hidden(last) == [
        "'retreat' is always hidden by 'meeting'; give it 'above: meeting', or cover other states"
    ]
    assert (shown_in_two_meetings(placed), hidden(placed)) == ("focused", [])
    assert shown_in_two_meetings(load_data(placed.document, "stored")) == "focused"
    assert hidden(variant(RETREAT % ", allow: hidden")) == []


@pytest.mark.parametrize(
    ("overlays", "order"),
    [
        (RETREAT % ", below: override", "meeting override retreat signal degraded"),
        ("degraded: {above: override}", "meeting degraded override signal"),
        ("meeting: {below: retreat}, " + RETREAT % "", "override signal degraded retreat meeting"),
    ],
)
def test_a_new_or_an_old_overlay_goes_next_to_the_one_named(overlays, order):
    assert [overlay.name for overlay in variant(overlays).overlays] == order.split()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("above: meting", "unknown overlay 'meting'; did you mean 'meeting'?"),
        ("above: retreat", "'above' takes the name of one other overlay"),
        ("below: [signal, meeting]", "'below' takes the name of one other overlay"),
        ("above: signal, below: meeting", "write 'above' or 'below', not both"),
    ],
)
def test_a_place_that_makes_no_sense_is_one_error(keys, message):
    with pytest.raises(DefinitionError) as caught:
        variant(RETREAT % f", {keys}")
    [problem] = caught.value.problems
    assert (problem.place.file, problem.place.line, problem.message) == ("v.yaml", 2, message)


def test_diff_says_where_a_new_overlay_ranks():
    change, away = Comparison(load("office"), variant(RETREAT % ", below: override")).changes
    assert change.details[-2:] == ("hidden by: meeting, override", "shows over: signal, degraded")
    assert away.details[0].endswith("is written as before, but means something else")


@pytest.mark.parametrize(
    ("upper", "lower", "by"),
    [
        ("x: {while: n > 0}", "while: n > 1", "'x'"),
        ("x: {while: n > 1}", "while: n > 0", None),
        ("x: {while: n > 0, covers: a}", "while: n > 1", None),
        ("x: {while: n > 0}", "while: n > 1, covers: []", None),
        ("x: {while: n > 0, covers: a}, y: {while: n > 0, covers: b}", "while: n > 1", "'x' or 'y'"),
        ("x: {while: n < 0}, y: {while: n > 0}", "while: n > 1", "'y'"),
        ("x: {open: {on: go}}", "while: active('x')", "'x'"),
        ("x: {open: {on: go}, close: {on: stop}}", "open: {on: go}, close: {on: stop}", "'x'"),
        ("x: {open: {on: go}, close: {on: stop}}", "open: {on: go}, close: {after: 1h}", None),
        ("x: {open: {on: go}}", "open: {on: stop}", None),
    ],
)  # fmt: skip
def test_only_an_overlay_that_never_shows_is_warned_of(upper, lower, by):
    text = f"""
        events: {{go: , stop: }}
        vars: {{n: int}}
        states: {{a: {{transitions: {{on: go, to: b}}}}, b: }}
        overlays: {{{upper}, z: {{{lower}}}}}
    """
    found = [message.partition(";")[0] for message in hidden(machine(text))]
    assert found == [f"'z' is always hidden by {by}"] * bool(by)
