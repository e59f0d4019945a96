"""Whatever state a file is in, each request has an answer and every range lies in the file."""

import random

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.editor.client import CURSOR
from tests.editor.desk import DESK
from tests.editor.test_navigation import VARIANT

SLIPS = [
    "",
    "",
    "{",
    "[",
    '"',
    "'",
    ": ",
    "\n",
    "- ",
    "&a ",
    "*a",
    "!",
    "😀",
    ".",
    "\t",
    '""',
    "? ",
]


def damaged(seed):
    chance = random.Random(seed)
    text = chance.choice([DESK, DESK, VARIANT.replace("desk.yaml", "base.yaml")])
    start = chance.randrange(len(text))
    end = chance.choice([start, start + 3, text.index("\n", start), len(text)])
    text = text[:start] + chance.choice(SLIPS) + text[end:]
    cursor = chance.choice([start, chance.randrange(len(text) + 1)])
    return text[:cursor] + CURSOR + text[cursor:]


def assert_nested(symbols, outer):
    for symbol in symbols:
        whole, name = symbol.range, symbol.selection_range
        assert symbol.name.strip()
        assert outer.start <= whole.start <= name.start < name.end <= whole.end <= outer.end
        assert_nested(symbol.children, whole)


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_is_answered(editor, file, seed):
    file.with_name("base.yaml").write_text(DESK)
    text = damaged(seed)
    editor.write(file, "machine: m\n")
    editor.diagnostics(file)
    at = editor.write(file, text)
    everything = types.Range(types.Position(0, 0), types.Position(text.count("\n") + 1, 0))
    assert all(item.range.end < everything.end for item in editor.diagnostics(file))
    outline = types.DocumentSymbolParams(at["text_document"])
    assert_nested(editor.ask("textDocument/documentSymbol", outline), everything)
    for item in editor.complete(file, text).values():
        assert item.text_edit.range.end == at["position"]
    editor.hover(file, text)
    assert set(editor.definition(file, text)) <= set(editor.references(file, text))
    try:
        assert "fresh" in editor.rename(file, text, "fresh")[file]
    except JsonRpcException as refusal:
        assert refusal.code == types.LSPErrorCodes.RequestFailed  # noqa: PT017
