"""With several overlays, a card's rows name the state that really shows next."""

import pytest

from statemachine import load
from statemachine.analysis.diff.cards import changed_cards
from statemachine.diagram.cards import written_cards
from statemachine.diagram.frames import _active, _showing_overlay
from statemachine.diagram.surveyed import cards_of, causes_of
from statemachine.simulation.findings import BENEATH, card_name
from statemachine.simulation.survey import survey
from tests.diagram.test_cards import ways
from tests.support import Agent, machine, shipped

DESK = """
    events: {start: {}, finish: {}, fail: {}, leave: {}, back: {}, flake: {}, ok: {}}
    vars: {busy: bool, hush: timer}
    record:
      - {on: start, do: [busy = true]}
      - {on: finish, do: [busy = false]}
      - {on: fail, do: [hush.start(1h)]}
    states:
      available:
        transitions: [{on: fail, to: resting}]
        states:
          idle: {transitions: [{when: busy, to: working}]}
          working: {transitions: [{when: not busy, to: idle}]}
      resting: {transitions: [{after: 5m, to: idle}]}
    overlays:
      away: {covers: [available], open: [{on: leave}], close: [{on: back}]}
      flaky: {covers: [idle], open: [{on: flake}], close: [{on: ok}]}
      quiet: {covers: [available, resting], while: hush.running}
"""
BENCH = """
extends: office
vars: {strikes: int, bench: timer}
public: {benched: {description: Resting after three failed runs.}}
record:
  - on: run.failed
    do: [strikes += 1, {if: strikes >= 3, do: [bench.start(15m), strikes = 0]}]
  - {on: run.finished, do: [strikes = 0]}
overlays:
  benched: {covers: [on_duty], while: bench.running, reason: recent_failure}
refuse: [{on: run.assign, when: bench.running, reason: recent_failure}]
"""


@pytest.fixture(scope="module")
def desk():
    return machine(DESK)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "bench.yaml"
    path.write_text(BENCH)
    return load(path)


@pytest.fixture(scope="module")
def office():
    return shipped("office")


def replayed(definition, example):
    """The snapshots before and after the example's last step, as an engine gives them."""
    agent, now = Agent(definition), 0
    for step in example.trace():
        at = step.state.now - step.pause
        agent.wait((at - now) / 1000)
        now = at
        if step.stimulus:
            agent.send(step.stimulus.event, **step.stimulus.written)
    by_seq = {snapshot.seq: snapshot for snapshot in agent.snapshots}
    return by_seq[example.state.seq - 1], by_seq[example.state.seq]


def card_shown(definition, snapshot):
    return card_name(snapshot.state, _showing_overlay(definition, _active(definition, snapshot)))


@pytest.mark.parametrize("name", ["desk", "bench", "office"])
def test_each_example_leads_to_the_target_of_its_row(name, request):
    definition = request.getfixturevalue(name)
    findings = survey(definition)
    rows = [
        (card.name, target, moves[target.name].example)
        for card in written_cards(definition, findings).values()
        for way in card.ways
        for trigger, moves in findings.by_card[card.name].moves.items()
        if trigger.event in (*way.events, *way.timers)
        for target in way.targets
    ]
    assert len(rows) > 15
    for card, target, example in rows:
        before, after = replayed(definition, example)
        assert card_shown(definition, before) == card
        if target.name == BENEATH:
            assert after.beneath is None, (card, target)
        else:
            assert card_shown(definition, after) == target.name, (card, target)
            assert after.reason in target.reasons


def test_an_example_says_when_its_events_must_come_late(office):
    [target] = cards_of(office)["focused"].ways[1].targets
    assert target.example[:3] == ("run.started", "marathon runs out", "wait 29 min 59 s")


def test_an_overlay_that_takes_over_is_the_target_and_not_the_state_beneath_it(desk):
    quiet = cards_of(desk)["quiet"]
    already = "when that overlay is already open"
    assert ways(quiet) == {
        ("hush.expired",): {BENEATH: ""},
        ("after.resting",): {"away": already, "flaky": already},
        ("finish",): {"flaky": already},
        ("leave",): {"away": ""},
        ("flake",): {"flaky": ""},
    }
    assert quiet.notes[-2:] == (
        "If away is open, that shows instead once the state beneath is idle or working.",
        "If flaky is open, that shows instead once the state beneath is idle.",
    )


def test_a_state_that_is_always_hidden_is_no_target(desk):
    assert ways(cards_of(desk)["away"])["fail",] == {"quiet": ""}


def test_an_overlay_is_tried_over_each_state_that_it_hides(bench):
    found = ways(cards_of(bench)["benched"])
    assert [*found["provider.degraded", "qa.failed"]] == ["degraded"]
    assert [*found["cooldown.expired",]] == ["degraded"]


def test_a_review_says_that_a_way_needs_an_overlay_to_be_open(office, bench):
    [change] = (it for it in changed_cards(office, bench) if it.ways)
    [way] = (it for it in change.ways if it.causes == ("cooldown runs out",))
    assert (change.name, way.target) == ("benched", "degraded")
    assert "; when that overlay is already open;" in way.after


def test_an_overlay_says_what_starts_its_timer_and_what_it_refuses(bench):
    [opening] = (it for it in bench.states["benched"].transitions if it.kind == "open")
    [cause] = causes_of(bench)[opening.id]
    assert (cause.text, cause.remark) == ("run.failed", "if strikes >= 3")
    assert "While benched is open, it refuses run.assign." in cards_of(bench)["benched"].notes


def test_overlays_that_only_hide_a_rows_target_are_named_once(office):
    for name in ("waiting", "meeting"):
        card = cards_of(office)[name]
        assert not any("degraded" in targets for targets in ways(card).values())
        assert (
            "If degraded, override overlay or signal overlay is open by then and covers the next"
            " state, that shows instead."
        ) in card.notes
