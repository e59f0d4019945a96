"""`statemachine test` passes what is true, fails what is not, and counts what was taken."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from statemachine.definition.yaml.locations import shipped_names

LAMP = """\
machine: lamp
reasons: [switched, timed_out]
reason: switched
params: {stays_on: 10m}
events: {pressed: {by: str}, tapped: {}, covered: {}, broken: {}}
vars: {presses: int, guests: set, warm: timer}
outputs: {lit: {by: str, lasting: duration}}
meta: {watts: 0}
states:
  dark:
    transitions:
      - on: pressed
        to: lit
        note: "Lit by {event.by}"
        do:
          - presses += 1
          - guests.add(event.by)
          - warm.start(1m)
          - {emit: lit, data: {by: "{event.by}", lasting: "{stays_on}"}}
      - {on: broken, do: [presses = 1 // presses]}
  lit:
    meta: {watts: 40}
    transitions:
      - {after: stays_on, to: dark, reason: timed_out}
      - {on: tapped, do: [presses += 1]}
    states: {bright: }
overlays:
  shade: {open: {on: covered}, close: {after: 1h}}
"""
PRESS = "{send: pressed, data: {by: ann}, expect: %s}"


@pytest.fixture
def scenarios(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lamp.yaml").write_text(LAMP)

    def run(text, *options):
        body = textwrap.indent(textwrap.dedent(text).strip(), "  ")
        Path("s.yaml").write_text(f"machine: lamp.yaml\nscenarios:\n{body}\n")
        return cli("test", "s.yaml", *options)

    return run


@pytest.mark.parametrize(
    ("true", "false", "message"),
    [
        ("bright", "dark", 'expected state "dark", found "bright"'),
        ("{reason: switched}", "{reason: timed_out}", 'found "switched"'),
        ("{note: Lit ... ann}", "{note: Lit}", 'found "Lit by ann"'),
        ("{beneath: null}", "{note: null}", "expected note null"),
        ("{confidence: 1}", "{confidence: 0.5}", "expected confidence 0.5"),
        ("{event: pressed}", "{event: tapped}", 'found "pressed"'),
        ("{meta: {watts: 40}}", "{meta: {wats: 40}}", "did you mean 'watts'?"),
        ("{overlays: []}", "{overlays: shade}", 'expected overlays ["shade"], found []'),
        ("{active: [lit, lit.bright]}", "{active: li}", "expected 'li' to be active"),
        ("{vars: {presses: 1}}", "{vars: {presses: true}}", "expected vars.presses true"),
        ("{meta: {watts: 40}}", "{meta: {watts: 40s}}", 'expected meta.watts "40s"'),
        ("{vars: {guests: [ann]}}", "{vars: {guests: []}}", 'found ["ann"]'),
        ("{vars: {warm: running}}", "{vars: {warm: done}}", 'found "running"'),
        ("{snapshots: [bright]}", "{snapshots: []}", "expected snapshots []"),
        ("{outputs: lit}", "{outputs: []}", 'expected outputs [], found ["lit"]'),
        (
            "{outputs: {output: lit, data: {lasting: 10m}}}",
            "{outputs: {output: lit, data: {lasting: 9m}}}",
            'expected lit.lasting "9m"',
        ),
    ],
)
def test_each_expectation_can_pass_and_can_fail(scenarios, true, false, message):
    ran = scenarios(f"Right: [{PRESS % true}]\nWrong: [{PRESS % false}]")
    assert "  ok    Right\n  FAIL  Wrong\n        s.yaml:4:" in ran.out
    assert message in ran.out
    assert (ran.status, ran.out.splitlines()[-1]) == (1, "1 passed, 1 failed")


def test_a_wait_fires_what_falls_due_up_to_its_very_end(scenarios):
    ran = scenarios("""
        Times out:
          params: {stays_on: 2m}
          steps:
            - {send: pressed, data: {by: ann}}
            - {wait: 119.999s, expect: {state: bright, vars: {warm: done}}}
            - {wait: 1ms, expect: {state: dark, reason: timed_out}}
        The next has a new agent, and the default:
          - {send: pressed, data: {by: ann}, expect: {vars: {presses: 1}}}
          - {wait: 2m, expect: bright}
    """)
    assert (ran.status, ran.out.splitlines()[-1]) == (0, "2 passed")


@pytest.mark.parametrize(
    ("step", "passes"),
    [
        ("{send: pressed, refused: \"'by' is missing\"}", True),
        ("{send: pressed, refused: too long}", False),
        ("{send: tapped, refused: anything}", False),
        ("{send: presed, expect: dark}", False),
        ("{send: broken, expect: dark}", False),
    ],
)
def test_only_a_refusal_that_was_expected_passes(scenarios, step, passes):
    assert scenarios(f"One: [{step}]").status == (0 if passes else 1)


def test_a_reason_is_not_matched_by_the_note_of_another(cli, tmp_path):
    (tmp_path / "m.yaml").write_text(
        "machine: m\nreasons: [ready, pending]\nreason: ready\ncommands: {approve: {by: person}}\n"
        "states: {idle: {}, pending: {transitions: [{on: approve, to: idle}]}}\n"
    )
    for reason, status in (("pending", 1), ("ready", 0), ("in pending", 0)):
        text = f"machine: m.yaml\nscenarios: {{One: [{{send: approve, refused: {reason}}}]}}"
        (file := tmp_path / "m.scenarios.yaml").write_text(text)
        assert cli("test", file).status == status


TILL = """\
machine: till
reasons: [ready, shut]
reason: ready
params: {limit: 5}
commands: {pay: {fields: {sum: int}}}
refuse: [{on: pay, when: limit // event.sum < 1, note: Over the limit means shut}]
states: {idle: {transitions: [{on: pay, to: idle}]}}
"""


@pytest.mark.parametrize(
    ("data", "text", "passes"),
    [
        ("{sum: 9}", "limit", True),
        ("{limit: 9}", "limit", False),
        ("{sum: 0}", "limit", False),
        ("{sum: 0}", "...limit...", False),
        ("{}", "pay: the field 'sum' is missing", True),
        ("{}", "the field 'sum' is missing", True),
    ],
)
def test_part_of_an_error_does_not_pass_for_a_command_s_refusal(scenarios, data, text, passes):
    Path("lamp.yaml").write_text(TILL)
    ran = scenarios(f'One: [{{send: pay, data: {data}, refused: "{text}"}}]')
    assert (ran.status, "found an error" in ran.out) == (int(not passes), not passes), ran.out


def test_a_child_s_refusal_is_judged_by_the_child_s_commands_and_reasons(scenarios):
    Path("till.yaml").write_text(TILL)
    Path("lamp.yaml").write_text(
        "machine: shop\nreasons: [open]\nreason: open\n"
        "states: {trading: {invoke: {id: till, machine: till.yaml}}}"
    )
    for amount, text, status in ((9, "limit", 0), (0, "limit", 1), (9, "shut", 1)):
        step = f"{{send: pay, to: ./till, data: {{sum: {amount}}}, refused: {text}}}"
        assert scenarios(f"One: [{step}]").status == status


def test_coverage_lists_what_no_scenario_took_and_strict_fails_on_it(scenarios):
    text = f"One: [{PRESS % 'bright'}, send: tapped]\nTwo: [{{send: covered, expect: shade}}]"
    ran = scenarios(text)
    assert ran.out.splitlines()[-5:] == [
        "lamp: 3 of 6 transitions taken",
        "  lamp.yaml:20:9: not taken: stay in dark on broken",
        "  lamp.yaml:24:9: not taken: lit → dark after stays_on",
        "  lamp.yaml:28:39: not taken: close shade after 1h",
        "2 passed",
    ]
    assert (ran.status, scenarios(text, "--strict").status) == (0, 1)


def test_a_variants_coverage_lists_its_own_transitions_and_counts_the_rest(scenarios):
    Path("v.yaml").write_text(
        "extends: lamp.yaml\nstates: {dark: {transitions: [{on: tapped, to: lit}]}}"
    )
    text, variant = f"One: [{PRESS % 'bright'}]", ("--machine", "v.yaml")
    assert scenarios(text, *variant).out.splitlines()[-4:-1] == [
        "lamp: 1 of 7 transitions taken",
        "  v.yaml:2:31: not taken: dark → lit on tapped",
        "  not taken: 5 inherited from the base; --strict lists them",
    ]
    assert scenarios(text, *variant, "--strict").out.count("not taken") == 6


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("One: [send: tapped]", "s.yaml:3:3: this scenario checks nothing"),
        ("One: [expct: dark]", "s.yaml:3:9: unknown key 'expct'; did you mean 'expect'?"),
        ("One: [expect: {}]", "s.yaml:3:9: this 'expect' checks nothing"),
        ("One: [{wait: soon, expect: dark}]", "s.yaml:3:16: 'soon' is not a duration"),
        ("One: [{send: tapped, wait: 1s, expect: dark}]", "s.yaml:3:24: a step has 'send' or"),
        ("One: {params: {stays: 1}, steps: [expect: dark]}", "s.yaml:3:25: unknown parameter"),
        ("{}", "s.yaml:2:1: there are no scenarios here"),
    ],
)
def test_a_faulty_file_fails_with_the_place(scenarios, text, fault):
    ran = scenarios(text)
    assert (ran.status, ran.out[: len(fault)]) == (1, fault)


def test_a_folder_is_searched_and_what_is_no_scenario_file_is_refused(scenarios, cli):
    scenarios("One: [expect: dark]")
    assert cli("test", ".").out.endswith("1 passed\n")
    Path("empty").mkdir()
    assert [cli("test", path).status for path in ("empty", "lamp.yaml", "gone", "")] == [1, 1, 1, 0]


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_machines_scenarios_take_every_transition(cli, name):
    ran = cli("test", "--strict", name)
    assert ran.status == 0, ran.out


def test_pytest_collects_each_scenario_in_any_project(scenarios):
    scenarios("Right: [expect: dark]\nWrong: [expect: bright]")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "FAILED s.yaml::Wrong" in done.stdout
    assert 's.yaml:4:19: expected state "bright", found "dark"' in done.stdout
    assert "1 failed, 1 passed" in done.stdout


BELL = """\
machine: lamp
reasons: [rung, cooling]
reason: rung
commands: {ring: {}, mend: {}}
vars: {pause: timer, rests: int}
refuse: [{on: ring, when: pause.running, reason: cooling}, {on: mend}]
states:
  bell:
    transitions:
      - {on: ring, do: [pause.start(2m)]}
      - {on: pause.expired, do: [rests += 1]}
"""


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("send: ring, refused: cooling, retry_at: 90s", "1 passed"),
        ("send: ring, refused: cooling, retry_at: 2026-01-05T09:02:00Z", "1 passed"),
        ("send: mend, refused: rung, retry_at: null", "1 passed"),
        (
            "send: ring, refused: cooling, retry_at: 2m",
            "expected retry_at 2026-01-05T09:02:30.000Z (in 2m),"
            " found 2026-01-05T09:02:00.000Z (in 1m 30s)",
        ),
        ("send: ring, refused: cooling, retry_at: null", "expected retry_at null, found 2026"),
        ("send: mend, refused: rung, retry_at: 1m", "(in 1m), found null"),
        ("send: ring, refused: cooling, retry_at: soon", "'soon' is not a duration or a time"),
        ("send: ring, retry_at: 90s, expect: bell", "'retry_at' belongs in a step with 'refused'"),
    ],
)
def test_a_refusal_s_retry_at_can_be_expected(scenarios, keys, said):
    Path("lamp.yaml").write_text(BELL)
    ran = scenarios(f"One: [{{send: ring}}, {{wait: 30s}}, {{{keys}}}]")
    assert (ran.status, said in ran.out) == (int(said != "1 passed"), True), ran.out


def test_looking_ahead_for_retry_at_covers_no_transition(scenarios):
    Path("lamp.yaml").write_text(BELL)
    ran = scenarios("One: [{send: ring}, {send: ring, refused: cooling, retry_at: 2m}, {wait: 1s}]")
    assert (ran.status, "1 of 2 transitions taken" in ran.out) == (0, True), ran.out
