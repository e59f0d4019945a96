import shutil

import pytest

from tests.editor.client import Editor


@pytest.fixture(scope="session")
def _session(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("editor"))
    yield editor
    editor.quit()
    assert editor.process.returncode == 0


@pytest.fixture
def editor(_session):
    _session.messages.clear()
    yield _session
    for path in list(_session.texts):
        _session.close(path)
    assert [message for message in _session.messages if "Error" in message] == []


@pytest.fixture
def file(editor, tmp_path):
    """Not yet saved, in a folder whose name a URI has to escape."""
    folder = editor.folder / f"{tmp_path.name} é"
    folder.mkdir()
    yield folder / "desk.yaml"
    shutil.rmtree(folder)
