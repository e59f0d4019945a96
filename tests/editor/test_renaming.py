import json
import re

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from statemachine.definition.yaml.locations import SHIPPED, shipped_names
from statemachine.editor.files import Files
from statemachine.editor.index import Indexer
from statemachine.editor.renaming import rewritten
from tests.editor.desk import DESK, changed, pointing


@pytest.mark.parametrize(
    "marked",
    [
        "on {‸tasks}",
        "  ‸spare:",
        "  ‸weigh:",
        "initial: ‸idle",
        "to: ‸resting",
        "to: present.‸working",
        "covers: [‸present",
        "  ‸away:",
        "shows: ‸out",
        "map[‸Size",
        "{‸small: 3",
        "raise: ‸nudged",
        "cancel: ‸chase",
        "emit: ‸report",
        "{‸text: str",
    ],
)
def test_a_name_changes_wherever_it_is_written(editor, file, marked):
    old = re.search(r"‸(\w+)", marked)[1]
    assert editor.rename(file, pointing(marked), "né") == {file: re.sub(rf"\b{old}\b", "né", DESK)}


def test_text_that_only_looks_the_same_stays(editor, file):
    text = editor.rename(file, pointing("reason: ‸asked}"), "wanted")[file]
    assert ("wanted: Someone asked." in text, text.count("wanted")) == (True, 3)
    text = editor.rename(file, pointing("event.‸size"), "bulk")[file]
    assert re.findall(r"\S+ ?bulk", text) == ["str, bulk", "event.bulk", "{task.started.bulk"]
    text = editor.rename(file, pointing("{on: ‸left}"), "went.out")[file]
    assert ("left('working')" in text, text.count("went.out")) == (True, 2)


def test_shows_keeps_a_public_name_apart_from_its_state(editor, file):
    text = changed("      idle:\n", "      ‸idle:\n        shows: idle\n")
    renamed = editor.rename(file, text, "free")[file]
    assert (renamed.count("idle"), renamed.count("free")) == (3, 4)


def test_quotes_folding_and_line_ends_are_kept(editor, file):
    note = ">-\n          😀 {'é' if busy\n          else tasks.notes}"
    text = changed('"Working on {tasks}"', note, pointing("  ‸busy:"))
    text = changed("when: not busy,", "when: '''😀'' != job.title and not busy',", text)
    text = text.replace("\n", "\r\n")
    assert editor.rename(file, text, "on_it") == {file: re.sub("‸?busy", "on_it", text)}


@pytest.mark.parametrize("marked", ["  ‸busy:", "initial: ‸idle", "  ‸rest_time:", "  ‸spare:"])
def test_variants_are_renamed_with_their_base(editor, file, marked):
    first, second = file.with_name("first.yaml"), file.with_name("second.yaml")
    texts = {
        file: DESK,
        first: "extends: desk.yaml\nparams: {rest_time: 1h}\nvars: {spare: float}\n"
        "states: {idle: {transitions: [{change: {when: busy and not active('away')}}]}}\n",
        second: "extends: first.yaml\nlet: {busy: len(tasks) > 1}\ndrop: {vars: [spare]}\nstates:\n"
        "  resting: {transitions: [{change: {after: rest_time, to: idle}, to: present.idle}]}\n",
    }
    for path, text in texts.items():
        path.write_text(text)
    old = re.search(r"‸(\w+)", marked)[1]
    assert editor.rename(file, pointing(marked), "new") == {
        path: text.replace(old, "new") for path, text in texts.items()
    }


LOOPS = """\
machine: m
reasons: [r]
reason: r
events: {go: {}}
vars: {‸counts: "map[str, int]", n: int}
let: {own: "[counts for counts in ['a']]", size: {cases: [{when: counts, then: "{len(counts):,}"}]}}
record:
  - on: go
    do:
      - {for_each: own, do: ["counts[item] += counts.get(item, 1)"]}
      - {assign: n, cases: [{when: size, then: "{sum(counts.values())}"}, {then: 0}]}
states: {a: {meta: {n: {cases: [{when: counts, then: "{n}"}]}}}}
"""


def test_a_name_changes_in_cases_and_loops_but_a_member_keeps_its_own(editor, file):
    plain = LOOPS.replace("‸", "")
    renamed = plain.replace("counts", "tally").replace("tally for tally", "counts for counts")
    assert editor.rename(file, LOOPS, "tally") == {file: renamed}
    marked = plain.replace("assign: n", "assign: ‸n")
    assert editor.rename(file, marked, "total")[file].count("total") == 3


REFUSED = {
    "hidden by a loop's member": (LOOPS, "item", "cannot become 'item'"),
    "a name that is taken": (pointing("  ‸busy:"), "tasks", "'tasks' is already a var"),
    "a keyword": (pointing("  ‸busy:"), "not", "cannot become 'not'"),
    "more than a name": (pointing("  ‸busy:"), "a, b", "'a, b' cannot be a name"),
    "two events made one": (pointing("raise: ‸nudged"), "left", "that name is taken"),
    "out of a wildcard": (pointing("  ‸task.finished:"), "finished", "a wildcard would"),
    "into a wildcard": (pointing("{on: ‸left}"), "task.left", "a wildcard would"),
    "a built-in": (pointing("busy: ‸len"), "count", "no name of yours"),
    "a built-in type": (pointing("spare: ‸int"), "whole", "no name of yours"),
    "a file with an error": (changed("not busy", "no busy", pointing("  ‸busy:")), "b", "mend it"),
    "a shipped machine's name": ("extends: role\nlet: {p: ‸portable}", "p2", "shipped role.yaml"),
    "a word that is compared as text": (
        changed("len(tasks) > 0", "str(job.size) == 'small'", pointing("[‸small, large]")),
        "tiny",
        "also used as plain text",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_rename_that_could_change_the_machine_is_refused(editor, file, case):
    text, name, why = REFUSED[case]
    with pytest.raises(JsonRpcException, match=why):
        editor.rename(file, text, name)


def test_the_editor_is_told_which_part_is_the_name_and_who_else_uses_it(editor, file):
    at = editor.write(file, pointing("on: ta‸sks.expired"))
    range_ = editor.ask("textDocument/prepareRename", types.PrepareRenameParams(**at))
    assert editor.marked(file, range_) == "tasks"
    editor.rename(file, pointing("  ‸busy:"), "occupied")
    assert editor.messages == []
    editor.rename(file, pointing("  ‸away:"), "gone")
    assert ["'away'" in message and "'renamed'" in message for message in editor.messages] == [True]


def day(cli, machine, events):
    ran = cli("run", machine, "-", "--json", "--until", "+3h", stdin=events.encode())
    assert (ran.status, ran.err) == (0, "")
    return [json.loads(line) for line in ran.out.replace("_zq", "").splitlines()]


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_machine_behaves_the_same_after_a_rename(editor, file, cli, name):
    text, events = (SHIPPED / f"{name}.yaml").read_text(), SHIPPED / "samples" / f"{name}.jsonl"
    # The office also has `error` as plain text, so that name is rightly refused.
    marked = re.sub(r"(?s)\nstates:.*?\bto: (?!error)(?=\w)", r"\g<0>‸", text, count=1)
    file.write_text(editor.rename(file, marked, re.search(r"‸(\w+)", marked)[1] + "_zq")[file])
    assert "_zq" in file.read_text()
    assert day(cli, file, events.read_text()) == day(cli, name, events.read_text()) != []


@pytest.mark.parametrize("name", shipped_names())
def test_all_the_names_that_a_host_does_not_send_can_change_at_once(tmp_path, cli, name):
    file, events = tmp_path / "m.yaml", (SHIPPED / "samples" / f"{name}.jsonl").read_text()
    files = Files({str(file): (SHIPPED / f"{name}.yaml").read_text()})
    index = Indexer().index(files, str(file))
    functions, names = index.readings[0].definition.functions, {}
    for span in (span for span in index.roles if span not in names):
        spans, entities = index.namesakes(span)
        kinds = {entity.symbol.owner or entity.symbol.kind for entity in entities}
        old = files.text_at(span) if kinds & {"state", "name"} or kinds == {"Reason"} else None
        if old and old not in functions and f': "{old}"' not in events:
            names |= dict.fromkeys(spans, old + "_zq")
    file.write_text(rewritten(files, names)[str(file)])
    assert len(set(names.values())) > 15
    assert cli("check", "--strict", file).status == 0
    assert day(cli, file, events) == day(cli, name, events)
