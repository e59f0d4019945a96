import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statemachine import InputError
from tests.agents.attention.room import Room

FOLLOWUP = ("immediate", "same_author_followup")


def talk(room, author, thread=None):
    room.write(author, "clanky, hello", thread=thread)
    room.attention.replied("room", author, thread=thread)
    return room


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("thanks clanky", "name_in_passing"),
        ("can CLÁNK do this", "name_in_passing"),
        ("clanky, hello", "name_exact"),
        ("thanks clunky", "cold_ambient"),
        ("see clanky.dev, or ask clanky-dev :clanky:", "cold_ambient"),
        ("@bob did clanky answer?", "cold_ambient"),
    ],
)
def test_a_name_anywhere_can_promote_text(text, reason):
    room = Room(name_anywhere=True)
    assert room.write("a", text).reason == reason
    assert room.now.state == ("AMBIENT" if reason == "cold_ambient" else "ACTIVE")


def test_a_name_in_passing_wakes_neither_voice_nor_another_bot():
    room = Room(name_anywhere=True, wake_patterns=["^!ask"])
    assert room.say("a", "thanks clanky").path == "ambient"
    assert room.write("robot", "!ask about clanky", from_bot=True).path == "ambient"


@pytest.mark.parametrize(
    ("text", "wakes"),
    [
        ("!ASK the time", True),
        ("do not !ask", False),
        ("un cafe\u0301 please", True),
        ("cafés", False),
        ("café \ud83d", True),
        ("café " + "x" * 200_000, True),
        ("x" * 4092 + " bot and more", False),
    ],
    ids=range(7),
)
def test_a_wake_pattern_promotes_either_surface(text, wakes):
    room = Room(wake_patterns=["^!ask", r"\bcafé\b", "bot$"])
    reasons = room.write("a", text).reason, room.say("a", text).reason
    assert reasons == (("wake_pattern", "wake_word") if wakes else ("cold_ambient",) * 2)
    assert room.modes == ("ACTIVE" if wakes else "AMBIENT",) * 2


def test_patterns_that_would_backtrack_for_ever_get_an_answer():
    room = Room(wake_patterns=["^(a+)+$", "(a|aa)*b", r"^(\w+\s?)+$", "(.*a){20}c"])
    assert room.write("a", "a" * 200_000 + "!").path == "ambient"


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("hey (bot", "unclosed group"),
        ("(?<=hey )bot", "look-around"),
        (r"(a)\1", "backreferences are not supported"),
        ("(x{1000}){1000}", "size limit"),
        ("bot|", "matches even empty text"),
        ("\bbot\b", "backspace"),
        (7, "expected pattern"),
    ],
)
def test_a_bad_pattern_is_refused_at_set_up(pattern, cause):
    with pytest.raises(InputError, match=f"the parameter 'wake_patterns'.*{cause}"):
        Room(wake_patterns=["fine", pattern])


def test_a_bad_pattern_in_a_variant_is_placed(cli, tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("extends: attention\nparams:\n  wake_patterns: ['hey (bot']\n")
    ran = cli("check", file)
    assert ran.status == 1
    assert "mine.yaml:3:" in ran.out + ran.err
    assert "'hey (bot' is not a valid pattern: unclosed group" in ran.out + ran.err


def test_a_conversation_outlasts_so_many_bystanders_in_a_row():
    room = talk(Room(bystanders=2), "a")
    for _ in range(2):
        assert room.write("b")[:2] == ("ambient", "bystander")
        assert room.write("a", "@b not now")[:2] == ("ambient", "bystander")
        assert (room.now.state, room.now.meta["text_partner"]) == ("ACTIVE", "a")
        assert room.write("a")[:2] == FOLLOWUP
    assert [room.write("b").reason for _ in range(3)] == ["bystander", "bystander", "other_author"]
    assert room.write("a")[:2] == ("ambient", "cold_ambient")


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("can you check?", {"addressed_to": "b"}, "other_addressee"),
        ("@bob can you check?", {}, "other_addressee"),
        ("hey <@1234> can you check?", {}, "other_addressee"),
        ("can you check, @bob.smith?", {}, "other_addressee"),
        ("what did @bob say?", {}, "same_author_followup"),
        ("send it to bob@example.com", {}, "same_author_followup"),
        ("@bob @clanky look", {}, "name_exact"),
        ("clanky, is he right?", {"addressed_to": "b"}, "name_exact"),
        ("<@100> look", {"mention": True}, "mention"),
        ("look", {"addressed_to": "clank"}, "mention"),
    ],
)
def test_a_message_for_someone_else_is_no_followup(text, options, reason):
    room = talk(Room(), "a")
    assert room.write("a", text, **options).reason == reason
    assert room.now.state == ("AMBIENT" if reason == "other_addressee" else "ACTIVE")


def test_other_threads_neither_join_a_conversation_nor_end_it():
    room = talk(Room(), "a", "one")
    for author, thread in [("a", "two"), ("b", "two"), ("a", None), ("b", None)]:
        assert room.write(author, thread=thread)[:2] == ("ambient", "other_thread")
    paths = [room.write("a", thread="one").path for _ in range(4)]
    assert paths == ["immediate"] * 3 + ["ambient"]


def test_an_answer_in_a_new_thread_moves_the_conversation_there():
    room = Room()
    room.write("a", "clanky, hello")
    room.attention.replied("room", "a", thread="one")
    assert room.write("a").path == "ambient"
    assert room.write("a", thread="one")[:2] == FOLLOWUP


@pytest.mark.parametrize("bystanders", [0, 2])
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([None, "one", "two"]),
            st.sampled_from("aab"),
            st.sampled_from([None, None, "more", "more", "more", "clanky, hi", "@c look"]),
        ),
        min_size=30,
        max_size=60,
    )
)
def test_each_thread_gets_the_paths_that_a_room_of_its_own_would(bystanders, messages):
    # An answer in a thread also answers a call in the channel, so unanswered calls are left out.
    room = Room(bystanders=bystanders, call_time=0)
    for thread, author, text in messages:
        if text is None:
            room.attention.replied("room", author, thread=thread)
            room.attention.replied(f"only {thread}", author)
        else:
            alone = room.attention.text(f"only {thread}", author, text)
            assert room.write(author, text, thread=thread).path == alone.path


def test_a_thread_set_aside_expires_and_is_forgotten():
    room = Room()
    for thread in ("one", "two", "three"):
        talk(room, "a", thread)
        room.wait("1h")
    room.wait("10h")
    assert list(room.vars["aside_partner"]) == ["two"]
    assert room.write("a", thread="one").path == "ambient"
    assert room.write("a", thread="two")[:2] == FOLLOWUP
    room.wait("12h")
    assert [value for name, value in room.vars.items() if "aside" in name and value] == []
