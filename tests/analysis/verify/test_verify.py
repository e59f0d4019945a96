import json
from pathlib import Path

import pytest

from statemachine.analysis.verify.verifier import verify
from tests.support import machine, source

COUNTER = """
events: {up: , reset: }
vars: {n: int}
record: [{on: up, do: [n += 1]}, {on: reset, do: [n = 0]}]
states: {a: }
"""
RACE = """
events: {go: , again: }
vars: {short: timer, long: timer}
record:
  - {on: go, do: [short.start(1m), long.start(2m)]}
  - {on: again, when: long.running and short.done, do: [short.start(1m)]}
states: {a: }
"""
CHAT = """
functions: {greets: {args: {text: str}, returns: bool}}
events:
  said:
    text: {type: str, transient: true}
    greeting: {type: bool, derived: greets(event.text)}
states:
  quiet: {transitions: [{on: said, when: event.greeting, to: awake}]}
  awake:
"""


@pytest.fixture
def verified(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, keys, *options):
        properties = f"\nproperties: {{p: {{{keys}}}}}\n" if keys else ""
        Path("m.yaml").write_text(source(text) + properties)
        return cli("verify", "m.yaml", "--runs", 0, *options)

    return run


def saved(name="p"):
    lines = Path(f"counterexamples/{name}.jsonl").read_text().splitlines()
    return [(line["at"][14:-1], line.get("event")) for line in map(json.loads, lines)]


def test_a_failure_gives_the_shortest_events(verified):
    ran = verified(COUNTER, "always: n < 2, description: Stays small.")
    assert ran.status == 1
    assert "fails     p\n  m.yaml:9:14: Stays small.\n  always: n < 2\n" in ran.out
    assert saved() == [("00:00.000", None), ("00:01.000", "up"), ("00:02.000", "up")]


def test_a_proof_states_its_bounds_and_writes_nothing(verified):
    ran = verified(COUNTER, "never: n < -7")
    assert ran.status == 0
    assert "  events: up, reset\n" in ran.out
    assert "holds     p, for n up to 8\n" in ran.out
    assert not Path("counterexamples").exists()


@pytest.mark.parametrize(
    "keys", ["never: n > 500", "reachable: n > 500", "always_reachable: n < 500"]
)
def test_a_search_cut_short_never_holds(verified, keys):
    ran = verified(COUNTER, keys, "--max-steps", 100)
    assert ran.status == 1
    assert "undecided p" in ran.out
    assert "cut short" in ran.out
    assert "holds" not in ran.out


def test_a_property_that_judged_nothing_does_not_hold(verified):
    ran = verified(COUNTER, "on: up, always: n > 0, over: reset")
    assert (ran.status, "applied to no step of the search" in ran.out) == (1, True)


def test_rules_that_read_the_clock_are_not_proved(verified):
    text = """
        events: {go: }
        vars: {since: time}
        states:
          a: {entry: [since = now], transitions: [{on: go, when: now - since > 5s, to: b}]}
          b:
    """
    assert "undecided p" in verified(text, "never: active('b')").out
    assert "fails     p" in verified(text, "never: active('b')", "--runs", 5).out


def test_an_order_that_the_timers_lengths_rule_out_is_no_failure(verified):
    ran = verified(RACE, "never: long.done and short.running, over: go")
    assert ran.status == 0
    assert "every timing that the timers' lengths allow" in ran.out


def test_a_counter_example_waits_for_the_moment_that_it_needs(verified):
    assert verified(RACE, "never: long.done and short.running").status == 1
    assert saved()[1:] == [("00:01.000", "go"), ("01:02.000", "again"), ("02:01.000", None)]


def test_timers_that_run_out_together_are_searched(verified):
    verified(RACE, "never: changed(long.done) and changed(short.done) and long.done")
    assert saved()[1:] == [("00:00.000", "go"), ("01:00.000", "again"), ("02:00.000", None)]


def test_a_trap_is_shown_by_the_way_into_it(verified):
    text = """
        events: {go: , back: }
        states:
          a: {transitions: [{on: go, to: b}]}
          b: {transitions: [{on: back, to: a}, {after: 1m, to: c}]}
          c: {transitions: [{on: go, to: c}]}
    """
    assert verified(text, "always_reachable: active('a')").status == 1
    assert saved()[1:] == [("00:01.000", "go"), ("01:01.000", None)]


def test_random_runs_use_the_events_that_the_search_left_out(verified):
    assert verified(COUNTER, "always: n < 3, over: reset").status == 0
    ran = verified(COUNTER, "always: n < 3, over: reset", "--runs", 20)
    assert "a random run found this" in ran.out
    assert [event for _, event in saved()] == [None, "up", "up", "up"]
    assert verified(COUNTER, "always: n < 3, over: reset", "--runs", 20) == ran


DOOR = """
events: {push: , pull: , smash: }
states:
  shut: {transitions: [{on: push, to: open}, {on: smash, to: broken}]}
  open: {transitions: [{on: pull, to: shut}]}
  broken:
"""


@pytest.mark.parametrize(
    "claim",
    ["always_reachable: active('shut')", "never: active('broken')", "reachable: active('open')"],
)
def test_what_holds_names_the_events_that_no_search_sent(verified, claim):
    ran = verified(DOOR, f"{claim}, over: [[push, pull], [pull]]")
    assert "holds     p\n  no search sent: smash\n" in ran.out


def test_an_event_that_only_another_property_sent_is_named_too(verified):
    ran = verified(DOOR, "never: active('broken'), over: push}, q: {reachable: active('broken')")
    assert "holds     p\n  no search sent: pull, smash\n" in ran.out
    assert "holds     q\nm.yaml: 2 held" in ran.out


def test_lists_that_send_every_event_between_them_are_said_to_be_apart(verified):
    ran = verified(DOOR, "never: active('open') and active('shut'), over: [[push, pull], [smash]]")
    assert "its 2 lists of events were searched apart" in ran.out
    assert "no search sent" not in ran.out


def test_each_list_of_events_is_searched(verified):
    assert verified(COUNTER, "always: n < 3, over: [[reset], [up]]").status == 1
    assert verified(COUNTER, "reachable: n == 2, over: [[reset], [up]]").status == 0


@pytest.mark.parametrize(
    ("transition", "told"),
    [
        ("{on: go, when: 1 / n > 0, to: a}", "division by zero"),
        ("{on: go, do: [raise: go]}", "still moving after 1,000 steps"),
        ("{after: 0s, to: a}", "timers with no delay"),
    ],
)
def test_a_failing_step_is_found_with_no_properties(verified, transition, told):
    text = f"events: {{go: }}\nvars: {{n: int}}\nstates: {{a: {{transitions: [{transition}]}}}}"
    ran = verified(text, "", "--runs", 1)
    assert (ran.status, "fails     no_step_fails" in ran.out, told in ran.out) == (1, True, True)


def test_nothing_holds_of_a_machine_that_cannot_start(verified):
    ran = verified("states: {a: {transitions: [{to: a}]}}", "always_reachable: active('a')")
    assert (ran.status, "holds" in ran.out) == (1, False)


def test_derived_fields_are_sent_directly_so_no_python_is_needed(verified):
    assert verified(CHAT, "never: active('awake')").status == 1
    assert '"data": {"greeting": true}' in Path("counterexamples/p.jsonl").read_text()


@pytest.mark.parametrize(("texts", "outcome"), [("[bye]", "holds"), ("[bye, hi]", "fails")])
def test_samples_of_a_transient_field_go_through_the_host_function(texts, outcome):
    text = f"{CHAT}properties: {{p: {{never: active('awake'), samples: {{text: {texts}}}}}}}"
    proof = verify(machine(text, greets=lambda text: text == "hi"), max_steps=99, runs=0)
    assert [verdict.outcome for verdict in proof.verdicts] == [outcome]


def test_samples_come_from_what_a_field_is_compared_with(verified):
    text = """
        events: {go: {size: int, who: str, share: {type: float, min: 0, max: 1}, note: "str?"}}
        params: {limit: 40}
        vars: {kept: int, words: "str?"}
        record: [{on: go, do: [kept = event.size, words = event.note]}]
        states:
          a:
            transitions:
              - {on: go, when: kept > limit and event.who == 'boss' and event.share > 0.5, to: b}
          b: {note: "{words}"}
    """
    ran = verified(text, "reachable: active('b')")
    assert "go(size=39|40|41, who=a|b|boss, share=0.0|0.5|1.0)" in ran.out
    assert ran.status == 0


def test_only_the_members_of_a_record_that_matter_are_varied(verified):
    others = ", ".join(f"m{i}: bool" for i in range(20))
    text = f"""
        enums: {{Verdict: [go, stop]}}
        types: {{Report: {{verdict: Verdict, {others}}}}}
        events: {{got: {{report: Report}}}}
        states:
          a: {{transitions: [{{on: got, when: event.report.verdict == 'stop', to: b}}]}}
          b:
    """
    ran = verified(text, "reachable: active('b')")
    assert (ran.status, "got(report=2 records)" in ran.out) == (0, True)


def test_too_many_combinations_are_refused_by_name(verified):
    flags = [f"f{i}" for i in range(20)]
    guard = " and ".join(f"event.{flag}" for flag in flags)
    text = f"""
        events: {{go: {{{", ".join(f"{flag}: bool" for flag in flags)}}}}}
        states: {{a: {{transitions: [{{on: go, when: {guard}, to: a}}]}}}}
    """
    assert "'go' has too many combinations of values" in verified(text, "never: false").out


def test_parameters_apply_and_are_part_of_the_replay_command(verified):
    text = COUNTER + "params: {most: 2}"
    assert verified(text, "never: most > 2").status == 0
    ran = verified(text, "never: most > 2", "--param", "most=3")
    assert "statemachine run m.yaml counterexamples/p.jsonl --param most=3\n" in ran.out


def test_an_unknown_property_is_wrong_usage(verified):
    ran = verified(COUNTER, "never: false", "--only", "q")
    assert (ran.status, "unknown property 'q'" in ran.err) == (2, True)
