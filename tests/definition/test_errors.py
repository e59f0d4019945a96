"""Faults in a definition come all at once, each with its place and a likely fix."""

import pytest

from tests.support import problems


def test_faults_of_every_kind_come_in_one_report():
    assert problems("""
        machine: m
        reasons: [task_active]
        vars: {load: int}
        events: {go: {}}
        initial: {to: idle, reason: task_active}
        states:
          idle:
            descripton: Free.
            transitions:
              - {on: goo, to: busy, reason: task_active}
              - {on: go, when: lod > 3, to: bussy, reason: task_activ}
          busy: {type: finall}
    """) == [
        "m.yaml:8:5: unknown key 'descripton'; did you mean 'description'?",
        "m.yaml:10:14: unknown event 'goo'; did you mean 'go'?",
        "m.yaml:11:24: unknown name 'lod'; did you mean 'load'?",
        "m.yaml:11:37: unknown state 'bussy'; did you mean 'busy'?",
        "m.yaml:11:52: unknown reason 'task_activ'; did you mean 'task_active'?",
        "m.yaml:12:16: unknown value 'finall'; did you mean 'final'?",
    ]


def test_a_column_points_inside_a_quoted_expression():
    [problem] = problems("""
        vars: {n: int}
        states:
          a: {note: "so far {n + missing}"}
    """)
    assert problem.startswith("m.yaml:3:26: unknown name 'missing'")


def test_one_bad_declaration_gives_one_message():
    assert problems("""
        vars: {n: integer}
        let: {big: n > 3}
        states:
          a: {entry: [n = n + 1], transitions: [{when: big and n < 9, to: b}]}
          b:
    """) == ["m.yaml:1:11: unknown type 'integer'; did you mean 'int'?"]


HEAD = "events: {go: {id: str}}\nvars: {n: int, t: timer, s: set, o: 'int?'}\nparams: {p: 3}\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("states: {a: {transitions: [{on: go, after: 1s, to: a}]}}", "'on' or 'after', not both"),
        ("states: {a: {transitions: [{when: t, to: a}]}}", "write t.running or t.done"),
        ("states: {a: {transitions: [{when: n, to: a}]}}", "not a condition"),
        ("states: {a: {transitions: [{when: o > 1, to: a}]}}", "'o' may be None"),
        ("states: {a: {transitions: [{when: n = 1, to: a}]}}", "to compare, write =="),
        ("states: {a: {transitions: [{when: n > 1 && n < 3, to: a}]}}", "write 'and' for '&&'"),
        ("states: {a: {transitions: [{when: n == 'x', to: a}]}}", "cannot compare 'n'"),
        ("states: {a: {transitions: [{when: now > now, to: a}]}}", "use 'after' or a timer"),
        ("states: {a: {transitions: [{when: event.id == 'x', to: a}]}}", "there is no event here"),
        ("states: {a: {transitions: [{on: go, when: id == 'x'}]}}", "did you mean 'event.id'?"),
        ("states: {a: {transitions: [{when: !ready , to: a}]}}", "as a tag; to negate"),
        ("states: {a: {transitions: [{after: soon, to: a}]}}", "unknown name 'soon'"),
        ("states: {a: {transitions: [{do: [n = 1]}]}}", "needs 'on', 'after', 'when' or 'to'"),
        ("states: {a: {transitions: [{when: None in 'x', to: a}]}}", "expected str"),
        ("states: {a: {entry: [p = 1]}}", "only a variable can change"),
        ("states: {a: {entry: [n = 1.5]}}", "expected int, but '1.5' is float"),
        ("states: {a: {entry: [s.ad('x')]}}", "did you mean 'add'?"),
        ("states: {a: {entry: [t.start()]}}", "write t.start(lasting)"),
        ("states: {a: {entry: [s.add('x', 1s)]}}", "quote text that holds a comma"),
        ("states: {a: {entry: [emit: said]}}", "unknown output 'said'"),
        ("states: {a: {entry: [cancel: later]}}", "no 'send' action has the id 'later'"),
        ("states: {a: {entry: [raise: go]}}", "the field 'id' is missing"),
        ("states: {a: {note: {n}}}", "quote text that starts with {"),
        ("states: {a: {note: 'a { b'}}", "unmatched '{'"),
        ("states: {a: {confidence: 7}}", "confidence must be a number from 0 to 1"),
        ("states: {a: {initial: b, states: {c: }}, b: }", "'b' is not inside 'a'"),
        ("states: {a: {type: final, states: {c: }}}", "a final state cannot have 'states'"),
        ("states: {a: {states: {h: {type: history}}}}", "has no nested state to enter"),
        ("states: {a.b: }", "cannot be a name"),
        ("states: {a: , a: }", "the key 'a' is already on line 4"),
        ("states: {a: {transitions: [{on: go, to: [a, b]}]}, b: }", "not in separate parallel"),
        ("states: {a: {states: {x: }}, b: {states: {x: }}}\ninitial: x", "could be a.x or b.x"),
        (
            "states: {a: {transitions: [{on: go, to: v}]}}\noverlays: {v: {while: n > 0}}",
            "an overlay",
        ),
        ("states: {a: }\noverlays: {v: {covers: [a]}}", "needs 'while' or 'open'"),
        ("states: {a: }\nlet: {x: y, y: x}", "defined in terms of each other"),
        ("states: {a: }\nlet: {n: '1'}", "the name 'n' is already a var"),
        ("states: {a: }\nrenamed: {states: {old: aa}}", "unknown state 'aa'"),
        ("states: {}", "at least one state"),
        ("states:\n\ta: {}", "a tab cannot indent"),
    ],
)
def test_the_message_names_the_cause(body, message):
    assert message in "\n".join(problems(HEAD + body))


def test_every_move_needs_a_declared_reason():
    assert problems("""
        reasons: [r]
        events: {go: {}}
        states:
          a: {reason: r, transitions: [{on: go, to: b}]}
          b:
    """) == [
        "m.yaml:4:32: this move has no reason; "
        "give it a 'reason', or give one to 'b' or a state around it"
    ]


def test_only_a_derived_field_reads_a_transient_one():
    [problem] = problems("""
        events: {said: {text: {type: str, transient: true}}}
        states: {a: {transitions: [{on: said, to: a, note: "{event.text}"}]}}
    """)
    assert "'event.text' is transient" in problem


def test_a_faulty_let_is_reported_once_however_it_is_used():
    [problem] = problems("""
        let: {busy: len(runs) > 0}
        states: {a: {transitions: [{when: busy, to: b}]}, b: {transitions: {when: not busy, to: a}}}
    """)
    assert problem.startswith("m.yaml:1:17: unknown name 'runs'")
