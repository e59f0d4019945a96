import asyncio
import io
import json

import pytest
from lsprotocol import types

from statemachine.editor.server import Server
from tests.editor.desk import changed


def framed(message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


@pytest.mark.parametrize(
    ("farewell", "status"),
    [([{"id": 2, "method": "shutdown"}], 0), ([], 1)],
    ids=["told", "untold"],
)
def test_an_editor_may_quit_just_after_an_edit(tmp_path, monkeypatch, caplog, farewell, status):
    text = changed("on {tasks}", "on {tusks}")
    uri = (tmp_path / "desk.yaml").as_uri()
    document = {"uri": uri, "languageId": "yaml", "version": 1, "text": text}
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        *farewell,
        {"method": "exit"},
    ]
    to_editor = io.BytesIO()
    # The edit's check falls due at the worst moment: when nothing can be sent any more.
    monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda _: 60 if to_editor.closed else 0)

    server = Server()
    server.start_io(io.BytesIO(b"".join(map(framed, messages))), to_editor)

    assert to_editor.closed
    assert server.exit_status == status
    assert caplog.messages[:1] == []


def test_a_commit_s_version_of_a_file_is_a_document_of_its_own(editor, file):
    at = editor.write(file, "machine: m\nreasons: [r]\nreason: r\nstates:\n  ‸a: {}\n")
    old = f"git:{file.as_uri().removeprefix('file://')}?HEAD"
    text = "machine: m\nreasons: [r]\nstates:\n  b: {reason: r}\n  a: {reason: r}\n"
    item = types.TextDocumentItem(old, "yaml", 1, text)
    editor.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def renamed(**at):
        edit = editor.ask("textDocument/rename", types.RenameParams(new_name="c", **at))
        return {uri: [it.range.start.line for it in edits] for uri, edits in edit.changes.items()}

    document = types.TextDocumentIdentifier(old)
    assert renamed(**at) == {file.as_uri(): [4]}
    assert renamed(text_document=document, position=types.Position(3, 2)) == {old: [3]}
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(document))
