import asyncio
import io
import json

import pytest

from statemachine.editor.server import Server
from tests.editor.desk import changed


def framed(message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


@pytest.mark.parametrize(
    "farewell", [[{"id": 2, "method": "shutdown"}], []], ids=["told", "untold"]
)
def test_an_editor_may_quit_just_after_an_edit(tmp_path, monkeypatch, caplog, farewell):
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

    Server().start_io(io.BytesIO(b"".join(map(framed, messages))), to_editor)

    assert to_editor.closed
    assert caplog.messages[:1] == []
