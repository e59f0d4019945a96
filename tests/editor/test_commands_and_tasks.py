"""The language server knows commands, refusals, tasks and calendars."""

import pytest
from lsprotocol import types

from tests.analysis.refund import REFUND, edited


@pytest.mark.parametrize(
    ("old", "new", "offered"),
    [
        ("task: pay", "task: ‸", {"pay"}),
        ("{on: propose, when", "{on: ‸, when", {"propose", "approve"}),
        ("not staffed", "not sta‸", {"staffed"}),
        ("reason: closed", "reason: ‸", {"closed", "too_much"}),
        ("on: staffed.ended", "on: ‸", {"staffed.began", "error.invoke.payment", "approve"}),
        ("data: {sum:", "data: {‸:", {"sum"}),
        ("by: person", "by: ‸", {"model", "person", "host"}),
        ("    by: model", "    ‸", {"by"}),
        ("attempts: 3", "‸: 3", {"attempts", "backoff"}),
        ("timeout: patience", "timeout: ‸", {"patience"}),
        ("receipt = event.result", "receipt = event.‸", {"result"}),
    ],
)
def test_completion(editor, file, old, new, offered):
    assert offered <= editor.complete(file, edited(old, new)).keys()


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (
            "on: propose,",
            "on: pro‸pose,",
            "command propose {amount: int} by model\nPropose a refund.",
        ),
        ("task: pay", "task: p‸ay", "task pay(sum: int): str\nSends money."),
        (
            "not staffed",
            "not st‸affed",
            "calendar staffed: Mon-Fri 09:00-17:00 in Europe/Berlin\nThe desk is open.",
        ),
        (
            "tasks:",
            "let: {b‸ig: {value: amount > 9, description: It is large}}\ntasks:",
            "let big: bool = amount > 9\nIt is large",
        ),
    ],
)
def test_hover(editor, file, old, new, told):
    assert editor.hover(file, edited(old, new)) == told


@pytest.mark.parametrize(
    ("name", "at"),
    [
        ("approve", "  ‸approve:"),
        ("staffed", "not ‸staffed"),
        ("too_much", "reason: ‸too_much"),
        ("patience", "timeout: ‸patience"),
        ("sum", "args: {‸sum"),
    ],
)
def test_a_rename_reaches_every_use(editor, file, name, at):
    renamed = editor.rename(file, edited(at.replace("‸", ""), at), "other")
    assert renamed == {file: REFUND.replace(name, "other")}


def test_a_task_is_renamed_apart_from_longer_names(editor, file):
    renamed = editor.rename(file, edited("task: pay", "task: ‸pay"), "send")
    assert renamed == {file: edited("task: pay", "task: send", "  pay:", "  send:")}


def test_the_outline_lists_them(editor, file):
    params = types.DocumentSymbolParams(editor.write(file, REFUND)["text_document"])
    sections = editor.ask("textDocument/documentSymbol", params)
    listed = {section.name: [item.name for item in section.children] for section in sections}
    assert listed["commands"] == ["propose", "approve"]
    assert (listed["tasks"], listed["calendars"]) == (["pay"], ["staffed"])


def test_an_overlay_is_renamed_where_covered_except_names_it(editor, file):
    overlays = "overlays: {away: {open: {on: approve}}, ill: {open: {on: approve}}}\ntasks:"
    text = edited("tasks:", overlays, "not staffed", "covered_except('away')")
    renamed = editor.rename(file, text.replace("{away", "{‸away"), "out")
    assert renamed == {file: text.replace("away", "out")}
