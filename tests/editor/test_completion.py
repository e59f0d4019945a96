import pytest

from tests.editor.desk import DESK, changed

RULE = "          - {after: rest_time, to: idle}\n"
RECORD = "  - {on: task.finished, do: [tasks.discard(event.task)]}\n"
STATES = "present idle working resting away"
VARIABLES = "tasks job spare"


def rule(text):
    return changed(RULE, f"{RULE}          {text}\n")


def record(text):
    return changed(RECORD, f"{RECORD}  {text}\n")


EXACTLY = {
    "a state": (rule("- {on: left, to: ‸}"), STATES),
    "a state, in an open bracket": (rule("- {on: left, to: [wor‸"), STATES),
    "a state, in an open call": (rule("- when: busy and active('‸"), STATES),
    "a field": (rule("- {on: task.started, when: event.‸"), "note task size"),
    "a field, in a rule that lacks its 'do'": (
        record("- on: task.finished\n    when: event.t‸"),
        "note task",
    ),
    "a record's member": (rule("- note: \"It's {job.‸"), "title size"),
    "a set's property": (rule("- note: >-\n              😀 {tasks.‸}"), "notes"),
    "a key of a case": (rule("- note: {cases: [{‸}]}"), "when then"),
    "a reason in a case": (
        rule("- {on: left, to: idle, reason: {cases: [{then: ‸}]}}"),
        "ready asked",
    ),
    "a variable to assign by cases": (rule("- do: {assign: ‸}"), VARIABLES),
    "a method": (rule("- do: [tasks.‸]"), "add mark discard clear"),
    "a variable to assign": (rule("- do: [sp‸]"), VARIABLES),
    "a word": (rule("- when: job.size == '‸"), "small large"),
    "a word as data": (changed("size: small}}", "size: ‸}}"), "small large"),
    "a reason": (rule("- {on: left, to: idle, reason: ‸}"), "ready asked"),
    "a public name": (changed("shows: out", "shows: ‸"), "idle working resting out"),
    "an output": (rule("- do: {emit: ‸}"), "report"),
    "an output's field": (rule("- do: {emit: report, data: {‸}}"), "text"),
    "a state's type": (
        changed("    initial: idle\n", "    type: ‸\n"),
        "parallel final history deep_history",
    ),
    "the keys not yet written": (record("- on: left\n    ‸"), "allow when description do"),
    "keys in an open bracket": (record("- {on: left, wh‸"), "allow when description do"),
    "the snapshot": (
        DESK + "  more:\n    always: snapshot.‸",
        "state beneath reason note confidence",
    ),
    "in spite of other broken lines": (
        changed("  left: {}", "  left: {a: [", changed("  spare: int", "  spare", rule("- to: ‸"))),
        STATES,
    ),
    "nothing in a description": (changed("At the desk.", "At the ‸"), ""),
    "nothing in a comment": (changed("after each task", "after ‸"), ""),
}


@pytest.mark.parametrize("case", EXACTLY)
def test_it_offers_what_may_stand_there(editor, file, case):
    text, expected = EXACTLY[case]
    assert sorted(editor.complete(file, text)) == sorted(expected.split())


AMONG = {
    "a name": (rule("- when: not ‸"), "busy tasks rest_time weigh len active", "event idle"),
    "a name, with an event": (rule("- {on: left, when: len(‸"), "event tasks", "snapshot"),
    "a name, in a conditional": (rule('- note: "{1 if ‸'), "busy", ""),
    "a name, in a property": (DESK + "  more: {never: ‸", "snapshot entered busy", ""),
    "an event": (record("- on: ‸"), "task.started left tasks.expired", "idle"),
    "an event to raise": (rule("- do: {raise: ‸}"), "nudged", ""),
    "an action or its key": (record("- on: left\n    do:\n      - ‸"), "tasks emit if", "busy"),
    "a type": (changed("spare: int", "spare: list[‸"), "int Size Job", ""),
    "a state's key": (changed("  present:", "  new:\n    ‸\n  present:"), "entry states", "on"),
    "a key at the margin": (changed("reason: ready\n", "rea‸\n"), "reason ignore", "vars extends"),
    "a new file's first key": ("m‸", "machine extends", ""),
    "a file with no states yet": ("machine: m\nvars: {count: int}\nlet:\n  big: ‸", "count", ""),
    "a base": ("extends: ‸", "office role", ""),
}  # fmt: skip


@pytest.mark.parametrize("case", AMONG)
def test_it_offers_these_and_not_those(editor, file, case):
    text, wanted, unwanted = AMONG[case]
    offered = editor.complete(file, text).keys()
    assert (set(wanted.split()) - offered, set(unwanted.split()) & offered) == (set(), set())


@pytest.mark.parametrize(
    ("ending", "wanted"),
    [
        ("params:\n  ‸", "rest_time"),
        ("states:\n  ‸", "resting"),
        ("record:\n  - ‸", "change"),
        ("record:\n  - on: left\n    when: ‸", "busy"),
        ("drop: {vars: [‸", "spare"),
    ],
)
def test_a_variant_is_offered_the_names_of_its_base(editor, file, ending, wanted):
    file.write_text(DESK)
    assert wanted in editor.complete(file.with_name("v.yaml"), f"extends: desk.yaml\n{ending}")


@pytest.mark.parametrize(
    ("typed", "label", "result"),
    [
        ("- {description: 😀, on: task.st‸}", "task.started", "😀, on: task.started}"),
        ("- {on: left, when: event.n‸}", "note", "when: event.note}"),
        ("- on: left\n            reen‸", "reenter", "  reenter: \r"),
        ("- {on: left, wh‸: busy}", "when", "left, when: busy}"),
    ],
)
def test_a_choice_replaces_what_was_typed(editor, file, typed, label, result):
    item = editor.complete(file, rule(typed).replace("\n", "\r\n"))[label]
    assert result in editor.edited(file, [item.text_edit])


def test_a_choice_comes_with_its_type_and_description(editor, file):
    names, states = (editor.complete(file, rule(f"- {key}: ‸")) for key in ("when", "to"))
    told = [(i.detail, i.documentation) for i in (names["tasks"], names["len"], states["present"])]
    assert told == [
        ("variable tasks: set", "Those that are *open*."),
        ("len(collection)", None),
        ("state present", "At the desk."),
    ]
