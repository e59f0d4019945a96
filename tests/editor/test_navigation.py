import pytest
from lsprotocol import types

from tests.editor.desk import DESK, changed, pointing

VARIANT = """\
extends: desk.yaml
params: {rest_time: 1h}
states:
  present.idle:
    transitions:
      - change: begin
        when: busy
  working:
    transitions:
      - {change: {when: not  busy}, to: idle}
"""


@pytest.mark.parametrize(
    ("marked", "told"),
    [
        ("on {ta‸sks}", "variable tasks: set\nThose that are *open*."),
        ("after: rest_time‸", "parameter rest_time: duration = 5m\nafter each task"),
        ("when: ‸busy and", "let busy: bool = len(tasks) > 0"),
        ("or we‸igh(", "function weigh(title: str): int\nHow hard it is."),
        ("event.si‸ze", "field size: Size"),
        ("{on: task.fin‸ished", "event task.finished {note: str?, task: str}"),
        ("to: pre‸sent.working", "state present\nAt the desk."),
        ("to: present.wor‸king", "state present.working"),
        ("reason: as‸ked}", "reason asked\nSomeone asked."),
        ("['id‸le',", "public name idle\nFree for work."),
        ("map[Si‸ze,", "enum Size: small | large"),
        ("busy: l‸en(", "len(tasks): int"),
        ("cov‸ers:", "The main states it hides. Default: all."),
        ("At the de‸sk", None),
    ],
)
def test_hover_gives_the_type_and_the_description(editor, file, marked, told):
    assert editor.hover(file, pointing(marked)) == told


@pytest.mark.parametrize(
    ("marked", "declared"),
    [
        ("not fu‸ll", "«full»: len(tasks) >= limit[job.size] or weigh(job.title) > 3"),
        ("active('aw‸ay')", "«away»:"),
        ("initial: id‸le", "«idle»:"),
        ("on: after.res‸ting", "«resting»:"),
        ("on: tas‸ks.expired", "«tasks»: {type: set, description: Those that are *open*.}"),
        ("event.no‸te", '"*": {«note»: "str?"}'),
        ("{job.ti‸tle}", "Job: {«title»: str, size: Size}"),
        ("!= 'lar‸ge'", "Size: [small, «large»]"),
        ("output.te‸xt", "report: {«text»: str}"),
    ],
)
def test_a_use_leads_to_its_declaration(editor, file, marked, declared):
    assert editor.definition(file, pointing(marked)) == [f"desk.yaml: {declared}"]


@pytest.mark.parametrize("broken", ["  left: {", "  left", '  left: "a', "   left: {}", "  - left"])
def test_a_broken_line_does_not_stop_navigation(editor, file, broken):
    text = changed("  left: {}", broken, pointing("when: bu‸sy and"))
    assert editor.definition(file, text) == ["desk.yaml: «busy»: len(tasks) > 0"]


def test_references_include_wildcards_and_may_leave_out_the_declaration(editor, file):
    assert editor.references(file, pointing("  task.fin‸ished:"), declarations=False) == [
        "desk.yaml: - {on: «task.finished», do: [tasks.discard(event.task)]}",
        "desk.yaml: - {on: [«task.*», nudged, chased], when: not busy, to: resting}",
    ]


def test_references_reach_a_variant_that_is_not_open(editor, file):
    file.write_text(DESK)
    file.with_name("v.yaml").write_text(VARIANT, encoding="utf-8-sig")
    file.with_name("other.yaml").write_text("extends: role\nlet: {busy: portable}")
    assert editor.references(file, pointing("  bu‸sy:"))[3:] == [
        "v.yaml: when: «busy»",
        "v.yaml: - {change: {when: not  «busy»}, to: idle}",
    ]


@pytest.mark.parametrize(
    ("marked", "declared"),
    [
        ("when: bu‸sy\n", "«busy»: len"),
        ("{rest‸_time", "«rest_time»: 5m"),
        ("pre‸sent.idle", "«present»:"),
        ("change: be‸gin", "- {id: «begin»,"),
    ],
)
def test_a_variant_leads_into_its_base(editor, file, marked, declared):
    file.write_text(DESK)
    found = editor.definition(file.with_name("v.yaml"), pointing(marked, VARIANT))
    assert found[0].startswith(f"desk.yaml: {declared}")


def test_the_outline_nests_states_within_sections(editor, file):
    def names(symbols):
        return {symbol.name: names(symbol.children) for symbol in symbols}

    params = types.DocumentSymbolParams(editor.write(file, DESK)["text_document"])
    symbols = editor.ask("textDocument/documentSymbol", params)
    tree = names(symbols)
    assert tree["states"] == {"present": {"idle": {}, "working": {}, "resting": {}}}
    assert tree["enums"] == {"Size": {"small": {}, "large": {}}}
    assert tree["params"] == {"rest_time": {}, "limit": {}}
    resting = next(item for item in symbols if item.name == "states").children[0].children[2]
    assert editor.marked(file, resting.selection_range) == "resting"
    assert editor.marked(file, resting.range).endswith("after: rest_time, to: idle")
