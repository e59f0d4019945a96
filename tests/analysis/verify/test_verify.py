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


def test_a_proof_writes_nothing_and_passes_under_strict(verified):
    ran = verified(COUNTER, "never: n < -7", "--strict")
    assert (ran.status, ran.out.splitlines()[0]) == (0, "holds     p")
    assert not Path("counterexamples").exists()


def test_a_partial_verdict_states_its_bounds_and_fails_only_under_strict(verified):
    ran = verified(COUNTER, "always_reachable: n == 0")
    assert ran.status == 0
    assert ran.out.startswith("partial   p\n  the search went only as far as: n up to 3\n")
    assert "  events: up, reset\n" in ran.out
    assert ran.out.endswith("m.yaml: 1 partial\n")
    assert verified(COUNTER, "always_reachable: n == 0", "--strict").status == 1


@pytest.mark.parametrize(
    "keys", ["never: n > 500", "reachable: n > 500", "always_reachable: n < 500"]
)
def test_a_search_cut_short_never_holds(verified, keys):
    ran = verified(COUNTER, keys, "--max-steps", 100)
    assert ran.status == 1
    assert "undecided p" in ran.out
    assert "cut short" in ran.out
    assert "holds" not in ran.out


LATE = """
events: {go: , back: , flip: }
vars: {since: "time?", lit: bool}
record: [{on: flip, do: [lit = not lit]}]
states:
  a:
    entry: [since = now]
    transitions: [{on: go, when: since is not None and now - since > 5s, to: b}]
  b: {transitions: [{on: back, to: a}]}
"""


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ("never: changed(lit), except: flip", "holds"),
        ("always_reachable: lit", "holds"),
        ("always_reachable: active('a')", "holds"),
        ("reachable: active('b')", "holds"),
        ("never: active('b')", "fails"),
        ("always_reachable: active('b')", "undecided"),
    ],
)
def test_only_what_depends_on_the_clock_is_undecided(verified, keys, outcome):
    ran = verified(LATE, keys)
    assert ran.out.split()[0] == outcome
    assert ("it depends on 'now'" in ran.out) == (outcome == "undecided")


def test_an_order_that_the_timers_lengths_rule_out_is_no_failure(verified):
    ran = verified(
        RACE.replace("long.running and", "long.paused and"), "never: long.done and short.running"
    )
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
    keys, options = "always: n < 3, over: reset", ("--max-steps", 4)
    assert verified(COUNTER, keys, *options).out.startswith("partial   p\n")
    ran = verified(COUNTER, keys, *options, "--runs", 20)
    assert "a random run found this" in ran.out
    assert [event for _, event in saved()] == [None, "up", "up", "up"]
    assert verified(COUNTER, keys, *options, "--runs", 20) == ran


DOOR = """
events: {push: , pull: , smash: }
states:
  shut: {transitions: [{on: push, to: open}, {on: smash, to: broken}]}
  open: {transitions: [{on: pull, to: shut}]}
  broken:
"""


@pytest.mark.parametrize("claim", ["always_reachable: active('shut')", "never: active('broken')"])
def test_an_event_that_no_list_has_is_still_tried(verified, claim):
    assert verified(DOOR, f"{claim}, over: [[push, pull], [pull]]").status == 1
    assert saved()[1:] == [("00:01.000", "smash")]


def test_a_partial_verdict_names_the_events_that_no_search_sent_or_mixed(verified):
    keys = "always_reachable: active('shut'), over: [[push, pull], [%s]]"
    ran = verified(DOOR, keys % "pull", "--max-steps", 5)
    assert ran.out.startswith("partial   p\n  no search sent: smash\n")
    text = DOOR.replace("broken:", "broken: {transitions: [{on: smash, to: shut}]}")
    ran = verified(text, keys % "smash", "--max-steps", 5)
    assert ran.out.startswith("partial   p\n  its 2 lists of events were searched apart, and never")


def test_a_list_with_no_way_back_is_no_fault_if_another_event_leads_back(verified):
    text = DOOR.replace("broken:", "broken: {transitions: [{on: pull, to: shut}]}")
    keys = "always_reachable: active('shut'), over: smash"
    assert verified(text, keys).out.startswith("holds     p\n")
    assert "only other events lead back" in verified(text, keys, "--max-steps", 3).out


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


@pytest.mark.parametrize(("texts", "outcome"), [("[bye]", "fails"), ("[bye, hi]", "holds")])
def test_samples_of_a_transient_field_go_through_the_host_function(texts, outcome):
    text = f"{CHAT}properties: {{p: {{reachable: active('awake'), samples: {{text: {texts}}}}}}}"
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
    assert (
        "'go' has too many combinations of values" in verified(text, "always_reachable: true").out
    )


def test_parameters_apply_and_are_part_of_the_replay_command(verified):
    text = COUNTER + "params: {most: 2}"
    assert verified(text, "never: most > 2").status == 0
    ran = verified(text, "never: most > 2", "--param", "most=3")
    assert "statemachine run m.yaml counterexamples/p.jsonl --param most=3\n" in ran.out


def test_an_unknown_property_is_wrong_usage(verified):
    ran = verified(COUNTER, "never: false", "--only", "q")
    assert (ran.status, "unknown property 'q'" in ran.err) == (2, True)


HOLIDAY = """
functions: {is_holiday: {args: {day: str}, returns: bool}}
events: {opened: {day: str}}
states:
  shut: {transitions: [{on: opened, when: not is_holiday(event.day), to: open}]}
  open: {type: final}
"""


def test_a_host_function_that_is_not_bound_is_no_fault_of_the_machine(verified):
    ran = verified(HOLIDAY, "never: active('open')}, q: {never: left('open')")
    assert [line.split() for line in ran.out.splitlines() if line[:1].isalpha()][:3] == [
        ["undecided", "no_step_fails"],
        ["undecided", "p"],
        ["holds", "q"],
    ]
    assert "the host function 'is_holiday'; supply that with --functions FILE.py" in ran.out


def test_host_functions_come_from_a_file_which_the_replay_command_names(verified):
    Path("host.py").write_text("def is_holiday(day): return day == 'a'")
    ran = verified(HOLIDAY, "never: active('open')", "--functions", "host.py")
    assert "opened(day=b)  open" in ran.out
    assert "statemachine run m.yaml counterexamples/p.jsonl --functions host.py\n" in ran.out


def test_a_shallow_fault_is_announced_before_a_deep_search_has_ended():
    text = COUNTER + "properties: {deep: {reachable: n == 4000}, shallow: {never: n == 2}}"
    told, bars = [], []
    verify(
        machine(text),
        max_steps=10**6,
        runs=0,
        progress=lambda describe: bars.append(describe()),
        on_verdict=lambda proof, verdict: told.append((verdict.claim.property.name, len(bars))),
    )
    assert told[0] == ("shallow", 0)
    assert told[1][0] == "deep"
    assert bars[1].startswith("[##########----------] 1 of 2 properties: a search has made 1,0")
