import itertools

import pytest

from statemachine import load
from tests.support import ROOT, Agent, rounds

PACKET = {"goal": "g", "context": "c", "role": "cto", "expected_output": "e"}
BOARD_FLAGS = {"durable", "multi_role", "human_input", "audit"}


@pytest.mark.parametrize(("machine", "promises"), [("delegation", 18), ("role", 4)])
def test_no_warnings_every_transition_taken_and_every_promise_held(
    cli, tmp_path, machine, promises
):
    assert cli("check", "--strict", machine).status == 0
    assert cli("test", "--strict", machine).status == 0
    ran = cli("verify", machine, "--runs", 20, "-o", tmp_path)
    assert (ran.status, ran.out.splitlines()[-1]) == (0, f"{machine}: {promises} held")


@pytest.mark.parametrize(
    ("machine", "promise", "right", "wrong"),
    [
        (
            "delegation",
            "accepted_only_with_a_valid_go",
            "when: verdict == 'go', to",
            "when: verdict != 'no_go', to",
        ),
        (
            "delegation",
            "durable_work_goes_on_the_board",
            "when: on_board, then: kanban",
            "when: on_board and not event.parallel, then: kanban",
        ),
        (
            "delegation",
            "no_child_without_a_packet",
            "by_a_child and lacking != ''",
            "on_board and lacking != ''",
        ),
        (
            "delegation",
            "only_an_answer_ends_an_escalation",
            "on: escalation.answered\n        when: role_finished",
            "after: 1d",
        ),
        (
            "delegation",
            "only_unblocking_ends_a_block",
            "{on: task.unblocked,",
            "{on: [task.unblocked, task.released],",
        ),
        (
            "delegation",
            "every_outcome_is_told",
            "[blocks += 1, {emit: blocked, data: *news}]",
            "[blocks += 1]",
        ),
        (
            "delegation",
            "the_owner_keeps_the_owners_matters",
            'orchestrator_topics)", then: owner',
            'orchestrator_topics)", then: orchestrator',
        ),
        (
            "delegation",
            "no_verdict_from_another_tasks_envelope",
            "do: [verdict = None, ",
            "do: [",
        ),
        (
            "delegation",
            "no_work_for_a_profile_that_is_not_there",
            "event.role_memory and default(event.role_is_live, true)",
            "event.role_memory",
        ),
        (
            "role",
            "no_bot_without_a_live_profile",
            "len(triggers) > 0, to: live,",
            "len(triggers) > 0, to: dedicated_bot,",
        ),
    ][:: rounds(3, 1)],
)
def test_a_wrong_edit_breaks_its_promise(cli, tmp_path, machine, promise, right, wrong):
    source = (ROOT / "definitions" / f"{machine}.yaml").read_text("utf-8")
    assert source.count(right) == 1
    edited = tmp_path / "edited.yaml"
    edited.write_text(source.replace(right, wrong), "utf-8")
    ran = cli("verify", edited, "--only", promise, "--runs", 0, "-o", tmp_path)
    assert f"fails     {promise}" in ran.out


def test_every_mix_of_flags_gets_the_lightest_mode_that_meets_them_all():
    meets = {
        "orchestrator": set(),
        "role_card": {"perspective"},
        "delegate_task": {"perspective", "parallel"},
        "kanban": {"perspective", "parallel", *BOARD_FLAGS},
        "live_profile": {"perspective", "parallel", "role_memory", *BOARD_FLAGS},
    }
    engine = Agent(load("delegation")).engine
    for size in range(8):
        for flags in itertools.combinations(sorted(meets["live_profile"]), size):
            request = {"title": "t", "packet": PACKET} | dict.fromkeys(flags, True)
            [sent] = engine.send(str(flags), "task.requested", request).outputs
            assert sent.data["mode"] == next(mode for mode in meets if set(flags) <= meets[mode])
            assert sent.data["on_board"] == bool(BOARD_FLAGS & set(flags))


def test_the_sample_roster_has_four_live_advisers_and_three_cards(cli):
    ran = cli("run", "role", ROOT / "definitions" / "samples" / "role.jsonl", "--json")
    last = {line["agent"]: line for line in ran.json if "state" in line}
    live = [role for role in last if last[role]["state"] == "live_profile"]
    cards = {role: line["reason"] for role, line in last.items() if line["state"] == "role_card"}
    assert live == ["cto", "product", "business", "legal"]
    assert cards == {"coo": "deferred", "cfo": "no_need", "cmo": "no_need"}
