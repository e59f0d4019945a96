"""Edits to the office machine that a designer might really make, and what catches each."""

import json
from pathlib import Path

import pytest

from statemachine import load
from statemachine.analysis.verify.report import by_property
from statemachine.analysis.verify.verifier import verify
from statemachine.definition.yaml.locations import locate, shipped_names
from tests.support import rounds, shipped

OFFICE = locate("office").read_text(encoding="utf-8")


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def edit(old, new):
        assert OFFICE.count(old) == 1
        Path("edited.yaml").write_text(OFFICE.replace(old, new), encoding="utf-8")
        return "edited.yaml"

    return edit


@pytest.mark.parametrize("name", shipped_names())
def test_every_shipped_safety_property_is_proved(name):
    definition = shipped(name)
    proof = verify(definition, max_steps=rounds(2_000, 1_000_000), runs=rounds(60, 200))
    outcomes = {it.claim.property: it.outcome for it in by_property(proof)}
    assert outcomes.keys() == set(definition.properties.values())
    for item, outcome in outcomes.items():
        if item.kind in ("always", "never"):
            assert outcome == "holds", item.name
        else:
            assert outcome in ("holds", "partial", rounds("undecided", "")), item.name


# The edit, the property that it breaks, the counter-example's events, and what its replay ends in.
BROKEN_PROMISES = {
    "a meeting covers an error": (
        ("    covers: [operational]\n", ""),
        "meeting_hides_no_error",
        ["run.failed", "meeting.joined"],
        "meeting",
    ),
    "an override covers a wait": (
        (
            "covers: [on_duty]\n    while: override_left",
            "covers: [operational]\n    while: override_left",
        ),
        "override_hides_no_wait",
        ["approval.requested", "override.set"],
        "focused",
    ),
    "an error leads straight to idle": (
        ("run.opened]\n        to: recovering", "run.opened]\n        to: idle"),
        "error_leads_to_recovering",
        ["run.failed", "error.cleared"],
        "recovering",
    ),
    "leaving an error starts no cool-down": (
        ("exit: [cooldown.start(cooldown_time), ", "exit: ["),
        "error_leads_to_recovering",
        ["run.failed", "error.cleared"],
        "idle",
    ),
    "a resumed agent skips its cool-down": (
        ("              - {when: cooling, to: recovering}\n", ""),
        "cooldown_is_respected",
        ["run.started", "load.reported", "load.reported", "run.finished"],
        "working",
    ),
    "a blocker cannot be cleared": (
        ("[blockers.discard(event.blocker)]", "[dependencies.discard(event.blocker)]"),
        "idle_can_be_got_back_to",
        ["blocker.raised"],
        "blocked",
    ),
    "leaving a meeting resets the work": (
        (
            "No failure stands.\n    transitions:\n",
            "No failure stands.\n    transitions:\n      - {on: meeting.left, to: idle}\n",
        ),
        "meeting_moves_nothing_else",
        ["meeting.left"],
        "idle",
    ),
}


@pytest.mark.parametrize("fault", list(BROKEN_PROMISES)[:: rounds(3, 1)])
def test_verify_gives_the_shortest_events_that_show_the_fault(cli, plant, fault):
    edit, name, events, ending = BROKEN_PROMISES[fault]
    ran = cli("verify", plant(*edit), "--only", name, "--max-steps", 25_000, "--runs", 0)
    assert ran.status == 1
    assert f"fails     {name}\n  edited.yaml:" in ran.out
    file = Path("counterexamples", f"{name}.jsonl")
    assert [
        line.split('"event": "')[1].split('"')[0] for line in file.open() if "event" in line
    ] == events
    replayed = cli("run", "edited.yaml", file, "--json")
    assert (replayed.status, replayed.snapshots[-1]["state"]) == (0, ending)


def test_a_trap_that_only_events_of_two_lists_lead_into_is_found(cli, tmp_path):
    (variant := tmp_path / "v.yaml").write_text("""extends: office
vars: {jinxed: bool}
record: [{on: provider.degraded, when: len(meetings) > 0, do: [jinxed = true]}]
overlays: {jinx: {while: jinxed, above: meeting, shows: degraded, reason: unknown}}
""")
    name = "idle_can_be_got_back_to"
    ran = cli("verify", variant, "--only", name, "--runs", 80, "--out", tmp_path)
    assert (ran.status, ran.out.split()[:2]) == (1, ["fails", name])
    lines = map(json.loads, (tmp_path / f"{name}.jsonl").read_text().splitlines())
    assert [line.get("event") for line in lines] == [None, "meeting.joined", "provider.degraded"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("overlay", "name", "events"),
    [
        (
            "covers: [operational], while: len(dependencies) > 2",
            "override_hides_no_wait",
            ["dependency.awaited"] * 3,
        ),
        (
            "covers: [error], while: len(blockers) > 1 and not linked",
            "meeting_hides_no_error",
            ["blocker.raised", "blocker.raised", "link.lost", "run.failed"],
        ),
    ],
)
def test_induction_steers_the_first_random_runs_to_a_fault(tmp_path, overlay, name, events, seed):
    text = f"extends: office\noverlays: {{odd: {{{overlay}, shows: degraded, reason: unknown}}}}"
    (variant := tmp_path / "v.yaml").write_text(text)
    proof = verify(load(variant), [name], max_steps=1, runs=3, seed=seed)
    [verdict] = by_property(proof)
    assert verdict.outcome == "fails"
    assert sorted(line.stimulus.event for line in verdict.trace[1:]) == events


WARNED_OF = {
    "a dropped guard": (
        ("{when: not pending and not stuck, to: resume", "{when: not pending, to: resume"),
        "idle → blocked → idle loops forever while 'stuck' and 'not pending' are true",
    ),
    "a guard dropped altogether": (
        (
            "          - {when: stuck, to: blocked}\n          - {when: pending, to: waiting}",
            "          - {to: blocked}\n          - {when: pending, to: waiting}",
        ),
        "this is never taken",
    ),
    "a move deleted": (
        ("                      - {when: deep, to: focused}\n", ""),
        "nothing leads to 'focused'",
    ),
    "a condition turned round": (
        ("{when: cooling and not overload, to", "{when: cooling and rested, to"),
        "'cooling and rested' can never be true",
    ),
    "a fact forgotten": (
        ("  - {on: link.restored, do: [linked = true]}\n", ""),
        "no rule handles the event 'link.restored'",
    ),
    "a timer never started": (
        (
            "do: [warmup.start(focus_after), marathon.start(intense_after)]",
            "do: [warmup.start(focus_after)]",
        ),
        "nothing starts the variable 'marathon'",
    ),
}


@pytest.mark.parametrize("fault", WARNED_OF)
def test_check_warns_of_the_fault(cli, plant, fault):
    edit, message = WARNED_OF[fault]
    ran = cli("check", "--strict", plant(*edit))
    assert ran.status == 1
    assert message in ran.out
