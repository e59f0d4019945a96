"""People's words are read on arrival, and are then nowhere."""

import json
import pickle
import traceback

import pytest
import structlog

from statemachine import InputError
from tests.agents.attention.room import Judge, Room

SECRET = "zanzibar"


def converse(room):
    """Takes every kind of turn, and gives each result."""
    results = []
    for event, data in [
        ("text.message", {"author": "visible-id", "text": f"{SECRET} is the password"}),
        ("text.message", {"author": "a", "text": f"clank, remember {SECRET}"}),
        ("text.replied", {"to": "a"}),
        ("text.message", {"author": "a", "text": SECRET, "continues_voice": True}),
        ("music.started", {}),
        ("voice.turn", {"speaker": "b", "text": SECRET}),
        ("voice.turn", {"speaker": "b", "text": f"clunky {SECRET}"}),
        ("voice.turn", {"speaker": "b", "text": f"clanky, {SECRET}"}),
        ("speech.started", {}),
        ("voice.turn", {"speaker": "b", "text": SECRET, "started_ago": 1}),
        ("speech.interrupted", {"by": "b"}),
        ("voice.turn", {"speaker": "a", "text": "skip this song"}),
    ]:
        results.append(room.send(event, **data))
        room.wait("3s")
    room.say("a", f"a classifier hears {SECRET}")
    room.wait("13h")
    return results


def test_no_byte_of_the_store_holds_the_words(tmp_path):
    def stored():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir()).lower()

    room = Room(store=tmp_path / "bot.db", admits=Judge(True))
    converse(room)
    with_log = stored()
    room.engine.close()
    for content in (with_log, stored()):
        assert b"visible-id" in content
        assert SECRET.encode() not in content
        assert b"this song" not in content


def test_nothing_that_the_engine_tells_holds_the_words(tmp_path):
    room = Room(store=tmp_path / "bot.db")
    try:
        with structlog.testing.capture_logs() as logs:
            structlog.configure()
            results = converse(room)
    finally:
        structlog.reset_defaults()
    told = {
        "logs": logs,
        "snapshots": [item.to_dict() for item in room.snapshots + room.engine.history("room")],
        "outputs": [item.to_dict() for item in room.outputs],
        "results": list(map(repr, results)),
        "explanations": [result.explain().to_dict() for result in results],
        "standing": room.engine.explain("room").to_dict(),
        "variables": room.vars,
    }
    room.engine.close()
    assert all(told.values())
    assert [name for name, value in told.items() if SECRET in repr(value)] == []


@pytest.mark.parametrize(
    "data",
    [
        {"text": SECRET},
        {"author": 7, "text": SECRET},
        {"author": "a", "text": [SECRET]},
        {"author": "a", "text": SECRET.encode()},
        {"author": "a", "content": SECRET},
        {"author": "a", "text": SECRET, "mention": "yes"},
        [{"author": "a", "text": SECRET}],
        SECRET,
    ],
    ids=range(8),
)
def test_no_error_quotes_the_words(data):
    with pytest.raises(InputError) as caught:
        Room().engine.send("room", "text.message", data)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert SECRET.encode() not in pickle.dumps(caught.value)


def test_a_timeline_its_explanations_and_its_faults_do_not_quote_the_words(cli):
    data = {"author": "a", "text": f"{SECRET}, clanky?"}
    line = {"at": 0, "agent": "room", "event": "text.message", "data": data}
    lines = [json.dumps(line), json.dumps(line)[:-2], json.dumps(line | {"event": "text.mesage"})]
    lines += [json.dumps(line | {"data": json.dumps(data)}), json.dumps([{"data": data}])]
    ran = cli("run", "attention", "-", "--explain", stdin="\n".join(lines).encode())
    assert (ran.status, ran.err.count("<stdin>:")) == (1, 4)
    assert "name_exact" in ran.out
    assert SECRET not in ran.out + ran.err


def test_the_journal_replays_to_the_same_snapshots_and_outputs(cli, tmp_path):
    room = Room(store=tmp_path / "bot.db", admits=Judge(False))
    converse(room)
    room.engine.close()
    journal = cli("journal", "--store", tmp_path / "bot.db").out
    assert SECRET not in journal
    # The replay is not told of the alias, since the journal holds what was derived from it.
    replayed = cli("run", "attention", "-", "--json", stdin=journal.encode())
    assert replayed.status == 0
    assert [line for line in replayed.json if "seq" in line] == [
        snapshot.to_dict() for snapshot in room.snapshots
    ]
    assert [line for line in replayed.json if "output" in line] == [
        output.to_dict() for output in room.outputs
    ]
    assert {"name_alias", "wake_word", "thread_expired"} <= {s.reason for s in room.snapshots}
