"""`kind`, a let's description, `inherited`, `covered`, a member's note, and hints."""

import pytest

from statemachine.definition.loader import load_data, load_text
from tests.support import Agent, machine, problems, source

BASE = """
kind: lamp
events: {go: {}}
vars: {log: str}
states:
  a:
    entry: [log += 'e']
    exit: log += 'x'
    transitions: [{on: go, to: b, do: [log += 'd']}]
  b: {}
"""


@pytest.fixture
def variant(tmp_path):
    (tmp_path / "base.yaml").write_text(source(BASE))
    return lambda text: load_text(f"extends: base.yaml\n{text}", str(tmp_path / "v.yaml"))


def test_a_variant_and_a_stored_copy_keep_the_kind(variant):
    renamed = variant("machine: other")
    assert renamed.kind == load_data(renamed.document, "stored").kind == "lamp"
    assert machine("states: {a: {}}").kind is None


def test_a_variant_adds_actions_around_the_inherited_ones(variant):
    agent = Agent(
        variant("""states:
          a:
            entry: [inherited, log += 'E']
            exit: [log += 'X', inherited]
            transitions: [{change: {on: go}, do: [inherited, log += 'D']}]
          b: {entry: [inherited, log += 'B']}
        """)
    )
    agent.send("go")
    assert agent.vars["log"] == "eEXxdDB"


def test_a_let_may_have_a_description():
    definition = machine("""
        vars: {n: int}
        let:
          size: {cases: [{when: big, then: L}, {then: S}], description: "Its {size}"}
          big: {value: n > 3, description: It is big}
          plain: n < 0
        states: {a: {note: "{size}"}}
    """)
    assert definition.let_descriptions == {"size": "Its {size}", "big": "It is big"}
    assert Agent(definition).now.note == "S"


def test_covered_tells_whether_another_overlay_hides_an_active_state():
    agent = Agent("""
        events: {moved: {}, signalled: {}, rested: {}}
        meta: {any: "{covered()}", others: "{covered_except('signal')}"}
        states: {a: {transitions: [{on: moved, to: b}]}, b: {}}
        overlays:
          signal: {open: {on: signalled}}
          flag: {while: "true", covers: []}
          rest: {open: {on: rested}, covers: b}
    """)
    seen = [tuple(agent.now.meta.values())]
    for event in ("rested", "signalled", "moved"):
        agent.send(event)
        seen.append(tuple(agent.now.meta.values()))
    assert seen == [(False, False), (False, False), (True, False), (True, True)]


def test_a_members_note_is_its_id_if_it_has_none():
    agent = Agent("""
        vars: {open: set}
        meta: {lines: "{[open.note(id) for id in open] + [open.note('z')]}"}
        states: {a: {entry: ["open.add('x', note='Deploy')", "open.add('y')"]}}
    """)
    assert agent.now.meta["lines"] == ["Deploy", "y", "z"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "transitions: [{every: 5m, to: a}]",
            "1:16: unknown key 'every'; to repeat, write 'after'",
        ),
        ("transitions: [{at: '09:00', to: a}]", "1:16: unknown key 'at'; for a time of day, decl"),
        (
            "transitions: [{after: 1s, when: now.weekday < 5, to: a}]",
            "1:33: 'now' is time and has no 'weekday'; for days and hours, declare a calendar",
        ),
        ("transitions: [{after: 1s, do: [inherited]}]", "1:32: 'inherited' is only for a variant"),
        ("let: {x: covered_except('a')}", "1:10: expected an overlay's name in quotes, found 'a'"),
        ("let: {x: {value: '1', descrption: y}}", "1:23: 'value' cannot have 'descrption' beside"),
        ("let: {x: {value: [1]}}", "1:18: expected an expression, found [1]"),
    ],
)
def test_the_message_says_what_to_write(text, expected):
    (problem,) = problems(text + "\nstates: {a: {}}")
    assert problem.startswith(f"m.yaml:{expected}")


def test_a_childs_failure_does_not_join_a_wildcard_for_the_machines_own_errors():
    text = """
        events: {error.raised: {why: str}}
        states: {a: {invoke: {id: job, machine: role}, transitions: [{on: ON, note: NOTE, to: a}]}}
    """
    own = machine(text.replace("ON", "error.*").replace("NOTE", "\"{event.why + '!'}\""))
    assert "error.invoke.job" not in own.events
    assert machine(text.replace("ON", "'*'")).events["error.invoke.job"].fields[0].name == "error"


@pytest.mark.parametrize("key", ["when", "on", "after", "to"])
def test_a_key_left_blank_is_not_taken_for_absent(key):
    rule = {"on": "go", "to": "b"} | {key: ""}
    written = ", ".join(f"{name}: {value}" for name, value in rule.items())
    text = f"events: {{go: {{}}}}\nstates: {{a: {{transitions: [{{{written} }}]}}, b: {{}}}}"
    assert f"'{key}' is blank" in problems(text)[0]


def test_a_blank_covers_does_not_cover_everything():
    text = "states: {a: {}}\noverlays:\n  o:\n    while: true\n    covers:%s\n"
    assert "'covers' is blank" in problems(text % "")[0]
    assert machine(text % " null").states["o"].covers


@pytest.mark.parametrize(
    ("line", "is_cut"),
    [
        ("note: Ticket #{n}", True),
        ("note: Ticket #12", True),
        ("description: Ticket #{n}", True),
        ("note: Ticket # 12", False),
        ("note: Ticket #comment", False),
        ("note: 'Ticket #{n}' #12", False),
        ("description: Waits #1 of 2", False),
    ],
)
def test_text_is_not_silently_cut_at_a_hash(line, is_cut):
    text = f"vars: {{n: int}}\nstates:\n  a:\n    {line}\n"
    if is_cut:
        assert "as a comment; quote the text" in problems(text)[0]
    else:
        assert "a" in machine(text).states
