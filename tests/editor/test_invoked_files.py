import pytest

from statemachine.editor.diagnostics import diagnose
from statemachine.editor.files import Files
from statemachine.editor.index import Indexer
from statemachine.editor.reading import Reading
from statemachine.editor.renaming import rename
from statemachine.errors import InputError, Place
from tests.runtime.stores.test_messaging import OPINION, PANEL
from tests.support import source


def test_an_unsaved_edit_to_a_child_shows_in_its_parent(tmp_path):
    parent, child = str(tmp_path / "panel.yaml"), tmp_path / "opinion.yaml"
    child.write_text(source(OPINION))
    assert Reading.of(Files({parent: source(PANEL)}), parent).problems == []
    files = Files({parent: source(PANEL), str(child): source(OPINION).replace("decided", "said")})
    found, watched = diagnose(files, parent)
    assert "unknown event 'opinion.decided'; did you mean 'opinion.said'?" in [
        item.message for item in found
    ]
    assert watched == {str(child.resolve())}


def test_a_childs_events_outputs_and_fields_are_offered(editor, file):
    file.with_name("opinion.yaml").write_text(source(OPINION))
    for old, new, wanted in [
        ("on: again", "on: ‸", {"opinion.decided", "done.invoke.opinion"}),
        ("event: asked", "event: ‸", {"asked", "answer"}),
        ("event.verdict", "event.‸", {"role", "verdict", "item"}),
        ("for_each: roles", "for_e‸", {"for_each"}),
    ]:
        assert wanted <= editor.complete(file, source(PANEL).replace(old, new)).keys()


def test_a_rename_in_a_child_is_refused_only_if_it_would_break_the_parent(tmp_path):
    (tmp_path / "panel.yaml").write_text(source(PANEL))
    (child := tmp_path / "opinion.yaml").write_text(source(OPINION))

    def renamed(line, column, new):
        return rename(Files({}, [str(tmp_path)]), Indexer(), Place(str(child), line, column), new)

    with pytest.raises(InputError, match=r"'decided' cannot become .* 'opinion\.decided'"):
        renamed(5, 12, "said")
    variable = renamed(6, 9, "part").spans
    assert [span.start.line for span in variable] == [6, 8, 13, 14]
