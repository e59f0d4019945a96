import sys

import pytest
from lsprotocol import types

from statemachine.definition.yaml.locations import SHIPPED
from statemachine.editor.files import is_machine
from tests.editor.client import Editor
from tests.editor.desk import DESK, changed

ERROR, WARNING = types.DiagnosticSeverity.Error, types.DiagnosticSeverity.Warning


def found(editor, file, text=None):
    if text is not None:
        editor.write(file, text)
    return [(editor.marked(file, item.range), item.message) for item in editor.diagnostics(file)]


def test_errors_come_and_go_with_each_edit(editor, file):
    assert found(editor, file, DESK) == []
    broken = changed("to: resting}", "to: restin}", changed("when: busy and", "when: bussy and"))
    assert found(editor, file, broken) == [
        ("bussy", "unknown name 'bussy'; did you mean 'busy'?"),
        ("restin", "unknown state 'restin'; did you mean 'resting'?"),
    ]
    editor.close(file)
    assert editor.diagnostics(file) == []


@pytest.mark.parametrize(
    ("old", "new", "severity", "kind"),
    [
        ("allow: [unused spare]\n", "", WARNING, "unused"),
        ("machine: desk\n", "", ERROR, None),
        ("  left: {}", "  left: {", ERROR, None),
        ("  left: {}", "\tleft: {}", ERROR, None),
        (DESK, "", ERROR, None),
        (DESK, "machine: [desk\n", ERROR, None),
    ],
    ids=["warning", "no name", "bracket", "tab", "empty", "cut short"],
)
def test_it_says_what_check_says(editor, file, cli, old, new, severity, kind):
    found(editor, file, DESK)
    editor.write(file, changed(old, new))
    [item] = editor.diagnostics(file)
    file.write_text(changed(old, new))
    start = item.range.start
    assert (item.severity, item.code) == (severity, kind)
    assert f":{start.line + 1}:{start.character + 1}: " in cli("check", file).out
    assert item.message in cli("check", file).out


AWKWARD = [
    "\"'é😀' != job.title and bussy\"",
    "'''é😀'' != job.title and bussy'",
    '"\'\\u00e9\\ud83d\\ude00\\t\\"\' != job.title and \\\n    \\x20bussy"',
    ">-  # 😀\n    '😀' != job.title\n    and  bussy",
    "|\n    job.title != '😀' and\n    bussy",
    "job.title != '😀'\n    and bussy",
    '&anchor "  bussy"',
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("written", AWKWARD)
def test_the_mark_is_on_the_word_however_the_text_is_written(editor, file, written, newline):
    text = "# one\u2028# line\n" + changed("busy: len(tasks) > 0", f"busy: {written}")
    [(marked, message)] = found(editor, file, text.replace("\n", newline))
    assert (marked, message[:20]) == ("bussy", "unknown name 'bussy'")


def test_an_editor_may_count_in_bytes(tmp_path):
    editor, file = Editor(tmp_path, "utf-8"), tmp_path / "desk.yaml"
    try:
        text = changed("on {tasks}", "ön 😀 { tusks }")
        assert [marked for marked, _ in found(editor, file, text)] == ["tusks"]
        assert editor.hover(file, changed("on {tasks}", "😀😀😀😀 {‸busy}")).startswith("let busy")
    finally:
        editor.quit()


def test_a_variant_follows_its_base_while_that_is_unsaved(editor, file):
    file.write_text(DESK)
    variant = file.with_name("slow.yaml")
    assert found(editor, variant, "extends: ./desk.yaml\nparams: {rest_time: 1h}\n") == []
    editor.write(file, DESK.replace("rest_time", "nap_time"))
    [(marked, message)] = found(editor, variant)
    assert (marked, message[:29]) == ("rest_time", "unknown parameter 'rest_time'")
    editor.close(file)
    assert found(editor, variant) == []


def test_a_fault_in_the_base_is_shown_on_extends_and_leads_there(editor, file):
    file.write_text(DESK)
    variant = file.with_name("idle.yaml")
    editor.write(variant, "# Never busy.\nextends: desk.yaml\ndrop: {let: [full]}\n")
    [item] = editor.diagnostics(variant)
    assert editor.marked(variant, item.range) == "extends: desk.yaml"
    assert item.message.startswith("desk.yaml:36: unknown name 'full'")
    assert editor.shown(item.related_information[0].location).endswith("or not «full»")


def test_a_base_that_appears_on_disk_is_noticed(editor, file):
    variant = file.with_name("slow.yaml")
    assert [marked for marked, _ in found(editor, variant, "extends: desk.yaml")] == ["desk.yaml"]
    file.write_text(DESK)
    assert [item.method for item in editor.registered] == ["workspace/didChangeWatchedFiles"]
    created = types.FileEvent(file.as_uri(), types.FileChangeType.Created)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([created]))
    assert found(editor, variant) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("machine: door\nstats: {}", True),
        ('"machine": door', True),
        ("reasons: [a]\nstates:\n", True),
        ("extends: ofice\nparams: {}", True),
        ("extends: office\nparms: {}", True),
        ("extends: ../door.yml\nparms: {}", True),
        ((SHIPPED / "scenarios" / "role.yaml").read_text(), False),
        ("extends: default\nrules: {}\nignore: []", False),
        ("version: v1\nmachine:\n  type: worker", False),
        ("on: push\njobs: {}", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_machines_are_told_from_other_yaml(text, expected):
    assert is_machine(text) == expected


def test_other_yaml_is_left_alone(editor, file):
    assert editor.complete(file, "on: push\n‸") == {}
    assert editor.hover(file, "o‸n: push\n") is None


def test_without_the_extra_the_command_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    ran = cli("lsp")
    assert (ran.status, "pip install '.[lsp]'" in ran.err) == (1, True)
