import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statemachine import Engine, InputError
from statemachine.agents.attention import Attention
from tests.agents.attention.room import Room

# At this length anything quadratic would run for many minutes.
LONG = 200_000
ODD = {
    "empty": "",
    "blank": " \n\t",
    "emoji": "👩‍👩‍👧 🎉🎉",
    "arabic": "مرحبا بالجميع",
    "control": "\0\x1b[31m",
    "half an emoji": "cut off \ud83d",
    "one word": "clanky" * (LONG // 6) + ".",
    "greetings": "hey " * (LONG // 4) + "you clanky",
    "dots": "a." * (LONG // 2) + "clanky",
    "dashes": "a-" * (LONG // 2) + "clanky.",
    "colons": "a:" * (LONG // 2) + "clankyish",
    "commas": "sparkyy sparky" + "," * LONG,
    "accents": "a" + "\u0301" * (LONG // 2) + "\u0316" * (LONG // 2),
    "hyphens": "clanky-" * (LONG // 7) + "é",
    "double hyphens": "é--" * (LONG // 3) + "clankyish",
    "handles": ",@é" * (LONG // 3) + " x",
    "raw mentions": ",<@" * (LONG // 3),
    "dotted handles": "é.@" * (LONG // 3) + " x",
    "spaces": "@a" + " " * LONG + "," + " " * LONG + "x",
    "han": "好" * LONG + ".",
}


@pytest.mark.parametrize("text", ODD.values(), ids=ODD)
def test_any_message_gets_an_answer(text):
    room = Room(names=["clanky", "sparky bot"])
    assert room.write("a", text)[:2] == ("ambient", "cold_ambient")
    wanted = ("ambient", "cold_ambient") if text.strip() else ("refused", "empty_transcript")
    assert room.say("a", text)[:2] == wanted
    assert room.write("a", text + " ! clanky").path == "immediate"


people, words = st.sampled_from("ab"), st.sampled_from(["clanky", "clunky", "stop", ""]) | st.text()
events = st.one_of(
    st.tuples(st.just("text.message"), st.fixed_dictionaries({"author": people, "text": words})),
    st.tuples(
        st.just("voice.turn"),
        st.fixed_dictionaries({"speaker": people, "text": words, "started_ago": st.integers(0, 9)}),
    ),
    st.tuples(st.just("text.replied"), st.fixed_dictionaries({"to": people})),
    st.tuples(st.just("tool.followup"), st.fixed_dictionaries({"owner": people})),
    st.tuples(
        st.sampled_from(["speech.interrupted", "music.paused"]),
        st.fixed_dictionaries({"by": people}),
    ),
    st.tuples(
        st.sampled_from(["speech.started", "speech.finished", "music.started", "music.stopped"]),
        st.just({}),
    ),
)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 20), events), min_size=20, max_size=50))
def test_every_turn_gets_one_path_that_fits_the_mode(steps):
    room = Room()
    for pause, (event, data) in steps:
        room.wait(pause)
        gated = bool(room.now.overlays)
        turns = [item.data for item in room.send(event, **data).outputs if item.output == "turn"]
        assert len(turns) == ("text" in data)
        for turn in turns:
            if turn["surface"] == "text" or (not gated and data["text"].strip()):
                is_active = room.now.meta[turn["surface"]] == "ACTIVE"
                assert turn["path"] == ("immediate" if is_active else "ambient")
        assert (room.now.state == "ACTIVE") == ("ACTIVE" in room.modes)
    assert room.errors == []


def test_the_wrong_engine_is_refused_with_the_right_call(office):
    for wrong in (Engine(office), office, ["clanky"]):
        with pytest.raises(InputError, match=r"Attention\(Engine\(load\('attention'\)\)\)"):
            Attention(wrong)
