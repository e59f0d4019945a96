from statemachine.editor.diagnostics import diagnose
from statemachine.editor.files import Files
from statemachine.editor.reading import Reading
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
