"""A variant changes a machine without copying it."""

# ruff: noqa: E501  (a message reads best whole)

import textwrap
from pathlib import Path

import pytest

from statemachine import DefinitionError, RefusedError, limits, load
from statemachine.definition.loader import load_data
from tests.support import ROOT, Agent

BASE = """\
machine: desk
reasons: [asked]
reason: asked
params:
  patience: 10m
  share: 0.5
  seats: {type: int, default: 2, min: 1}
  quota: {type: "map[str, int]", default: {a: 1, b: 2}}
events: {go: {n: {type: int, default: 0}}, stop: {}, lunch: {}}
vars: {trail: str, count: int}
record:
  - {on: go, do: trail += 'a'}
  - {on: go, when: event.n > 0, do: trail += 'b'}
states:
  idle:
    transitions: &leaving
      - {id: begin, on: go, when: event.n < 5, to: busy}
      - {on: go, to: swamped}
  active:
    transitions: {on: stop, to: idle}
    states:
      busy: {transitions: [{after: patience, to: idle}]}
      swamped:
  spare: {transitions: *leaving}
overlays:
  away: {open: {on: lunch}, close: {after: 1h}}
"""
SAMPLE = ROOT / "definitions" / "samples" / "office.jsonl"


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("base.yaml").write_text(BASE)


def variant(text, base="base.yaml"):
    Path("v.yaml").write_text(f"extends: {base}\n{textwrap.dedent(text).lstrip()}")
    return load("v.yaml")


def faults(text, base="base.yaml"):
    with pytest.raises(DefinitionError) as caught:
        variant(text, base)
    return [str(problem) for problem in caught.value.problems]


def after(definition, event, **data):
    agent = Agent(definition)
    agent.send(event, **data)
    return agent.now.state


def test_a_variant_that_says_nothing_is_the_same_machine():
    assert variant("").digest == load("base.yaml").digest
    empty = variant("params:\nstates:\n  idle:\ndrop:\nevents:\n  go:\noverlays:\n  away:")
    assert empty.digest == load("base.yaml").digest


def test_a_parameter_keeps_its_type_its_bounds_and_its_other_entries():
    params = variant("params: {patience: 90, share: 1, quota: {b: 5, c: 6}}").params
    assert (str(params["patience"].type), params["patience"].default) == ("duration", 90_000)
    assert str(params["share"].type) == "float"
    assert params["quota"].default == {"a": 1, "b": 5, "c": 6}
    assert variant("params: {seats: {min: 0, default: 0}}").params["seats"].default == 0
    assert faults("params: {seats: 0}")[0].startswith("v.yaml:2:17: ")


def test_a_new_transition_is_tried_first():
    changed = variant("states: {idle: {transitions: [{on: go, when: event.n == 1, to: spare}]}}")
    assert [after(changed, "go", n=n) for n in (0, 1, 9)] == ["busy", "spare", "swamped"]


def test_a_new_transition_follows_the_entry_above_it():
    changed = variant("states: {idle: {transitions: [change: begin, {on: go, to: spare}]}}")
    assert [after(changed, "go", n=n) for n in (0, 9)] == ["busy", "spare"]


@pytest.mark.parametrize("selector", ["begin", "{to: [busy]}", "{on: go, when: event.n<5}"])
def test_a_transition_is_changed_by_its_id_or_by_its_keys(selector):
    changed = variant(f"states: {{idle: {{transitions: {{change: {selector}, when: null}}}}}}")
    assert after(changed, "go", n=9) == "busy"
    assert changed.states["spare"].transitions[0].when.text == "event.n < 5"  # An alias of it.


def test_a_transition_is_dropped():
    assert after(variant("states: {idle: {transitions: [drop: begin]}}"), "go") == "swamped"


def test_a_new_record_runs_last_unless_it_follows_another():
    def trail(text):
        agent = Agent(variant(text))
        agent.send("go", n=1)
        return agent.vars["trail"]

    assert trail("record: [{on: go, do: trail += 'x'}]") == "abx"
    assert trail("record: [drop: {when: null}, {on: go, do: trail += 'x'}]") == "xb"


@pytest.mark.parametrize("way", ["busy: %s", "active.busy: %s", "active: {states: {busy: %s}}"])
def test_a_nested_state_is_reached_by_name_by_path_or_by_nesting(way):
    changed = variant(f"states: {{{way % '{note: Typing}'}}}")
    agent = Agent(changed)
    agent.send("go")
    assert agent.now.note == "Typing"
    assert list(changed.states) == list(load("base.yaml").states)


def test_declarations_and_states_are_added():
    changed = variant("""
        machine: night_desk
        reasons: {tired: It is late.}
        events: {go: {late: {type: bool, default: false}}}
        vars: {count: {initial: 7}}
        states:
          idle: {transitions: [{on: go, when: event.late and event.n == 0, to: dozing}]}
          active: {states: {dozing: {reason: tired}}}
        overlays: {away: {covers: [idle]}}
    """)
    agent = Agent(changed)
    agent.send("go", late=True)
    agent.send("lunch")
    assert (agent.now.machine, agent.shows) == ("night_desk", ("dozing", "tired"))
    assert (agent.now.configuration, agent.vars["count"]) == (["active.dozing", "away"], 7)


def test_named_things_are_dropped():
    changed = variant("drop: {overlays: away, events: [lunch], states: spare, vars: count}")
    assert list(changed.states) == ["", "idle", "active", "active.busy", "active.swamped"]
    assert (list(changed.events), list(changed.variables)) == (["go", "stop"], ["trail"])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("params: {patince: 1m}", "v.yaml:2:10: unknown parameter 'patince'; did you mean 'patience'?"),
        ("params: {zoom: 1}", "v.yaml:2:10: unknown parameter 'zoom'; to add one, write zoom: {type: int,"),
        ("params: {patience: soon}", "v.yaml:2:20: 'soon' is not a duration"),
        ("states: {bussy: {note: x}}", "v.yaml:2:10: unknown state 'bussy', and no transition leads to it as a new state; did you mean 'busy'?"),
        ("states: {idle: {nte: x}}", "v.yaml:2:17: unknown key 'nte'; did you mean 'note'?"),
        ("states: {idle: {transitions: {change: begin, to: bsy}}}", "v.yaml:2:50: unknown state 'bsy'"),
        ("states: {idle: {transitions: {drop: {on: go}}}}", "v.yaml:2:37: this matches 2 rules; add keys"),
        ("states: {active: {transitions: {drop: x}}}", "v.yaml:2:39: this matches no rule of the extended machine here; choose {on: stop, to: idle}"),
        ("states: {swamped: {transitions: {drop: x}}}", "v.yaml:2:40: the extended machine has no rules here"),
        ("states: {idle: {transitions: [drop: begin, drop: begin]}}", "v.yaml:2:50: an entry above already"),
        ("states: {idle: {transitions: {drop: begin, to: spare}}}", "v.yaml:2:37: 'drop' cannot have other keys"),
        ("drop: {overlays: awy}", "v.yaml:2:18: there is no 'awy' in 'overlays'; did you mean 'away'?"),
        ("drop: {overlay: away}", "v.yaml:2:8: unknown key 'overlay'; did you mean 'overlays'?"),
        ("drop: [away]", "v.yaml:2:7: expected keys and values"),
        ("drop: {events: lunch}", "base.yaml:26:21: unknown event 'lunch'"),
        ("states: [idle]", "v.yaml:2:9: expected keys and values"),
    ],
)  # fmt: skip
def test_a_fault_is_placed_in_the_file_that_holds_it(text, fault):
    assert [found for found in faults(text) if found.startswith(fault)], faults(text)


def test_a_base_that_cannot_be_had_is_refused_at_extends():
    assert faults("", "ofice") == [
        "v.yaml:1:10: 'ofice' is neither a shipped machine nor a file relative to this one; "
        "did you mean 'office'?"
    ]
    assert faults("", "[a, b]") == ["v.yaml:1:10: 'extends' takes one shipped name or one path"]
    assert "neither a shipped machine" in faults("", "x" * 5000)[0]
    Path("v.yaml").write_text("extend: office\n")
    with pytest.raises(DefinitionError, match="1:1: unknown key 'extend'; did you mean 'extends'"):
        load("v.yaml")


def test_a_path_is_read_from_the_variants_own_folder():
    Path("team").mkdir()
    Path("team/mid.yaml").write_text("extends: ../base.yaml\nparams: {seats: 3, share: 0.1}")
    params = variant("params: {seats: 4}", "team/mid.yaml").params
    assert (params["seats"].default, params["share"].default) == (4, 0.1)


def test_cycles_and_long_chains_are_refused():
    Path("w.yaml").write_text("extends: ./v.yaml")
    assert faults("", "w.yaml") == [
        "w.yaml:1:10: these extend each other: v.yaml → w.yaml → v.yaml"
    ]
    Path("0.yaml").write_text(BASE)
    for depth in range(1, limits.VARIANT_DEPTH + 1):
        Path(f"{depth}.yaml").write_text(f"extends: {depth - 1}.yaml")
    assert load(f"{depth}.yaml").name == "desk"
    assert "more than 8 deep" in faults("", f"{depth}.yaml")[0]


def test_the_nesting_limit_holds_for_the_files_together():
    def nest(prefix):
        return "".join(f"{{states: {{{prefix}{i}: " for i in range(20)) + "{}" + "}}" * 20

    Path("mid.yaml").write_text(f"extends: base.yaml\nstates: {{swamped: {nest('a')}}}")
    assert "nesting goes deeper" in faults(f"states: {{a19: {nest('b')}}}", "mid.yaml")[0]


def test_a_warning_names_the_other_file(cli):
    variant("states: {active: {transitions: [{on: stop, to: spare}]}}")
    assert "base.yaml:20:18: warning: this is never taken: the rule on line 2 of v.yaml" in (
        cli("check", "v.yaml").out
    )


def test_the_stored_form_needs_neither_file():
    changed = variant("params: {patience: 1m}\nstates: {idle: {transitions: [drop: begin]}}")
    assert load_data(changed.document, "stored").digest == changed.digest
    assert "extends" not in changed.document


def test_a_variant_of_a_shipped_machine_works_in_every_command(cli):
    variant("params: {focus_after: 1s}", "office")
    assert cli("check", "--strict", "v.yaml").status == 0
    assert cli("verify", "v.yaml", "--only", "work_is_counted", "--runs", "2").status == 0
    assert cli("diagram", "v.yaml", "-o", "v.dot").status == 0
    assert "FAIL" in cli("test", "office", "--machine", "v.yaml").out
    Path("s.yaml").write_text(
        "machine: v.yaml\nscenarios:\n  Quick:\n"
        "    - {send: run.started, data: {run: a}}\n    - {wait: 1s, expect: focused}"
    )
    assert cli("test", "s.yaml").status == 0
    assert cli("run", "office", SAMPLE, "--store", "s.db").status == 0
    line = b'{"at": "2027-01-01T00:00:00Z", "agent": "new", "event": "run.started", "data": {"run": "a"}}'
    assert cli("run", "v.yaml", "-", "--store", "s.db", "--until", "+1s", stdin=line).status == 0
    Path("v.yaml").unlink()
    shown = {
        item["agent"]: item["state"] for item in cli("status", "--store", "s.db", "--json").json
    }
    assert shown["new"] == "focused"


def test_a_variant_keeps_the_shipped_host_functions():
    assert variant("", "attention").bindings.keys() == load("attention").bindings.keys() != set()


def test_a_variants_own_refusal_is_the_one_given():
    own = "refuse: [{on: run.assign, reason: unknown, note: Not today}]"
    agent = Agent(variant(own, base="office"))
    agent.send("run.failed", run="r")
    with pytest.raises(RefusedError, match="Not today"):
        agent.send("run.assign", run="s")
