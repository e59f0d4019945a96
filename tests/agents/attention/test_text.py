import pytest

from tests.agents.attention.room import Room


@pytest.fixture
def thread():
    room = Room()
    room.write("a", "clanky, hello")
    room.answer("a")
    return room


@pytest.mark.parametrize(
    ("text", "flags", "reason"),
    [
        ("clanky what time is it", {}, "name_exact"),
        ("clank what time is it", {}, "name_alias"),
        ("what time is it", {"mention": True}, "mention"),
        ("what time is it", {"reply_to_bot": True}, "reply_to_bot"),
    ],
)
def test_direct_address_promotes(text, flags, reason):
    room = Room()
    assert room.write("a", text, **flags)[:2] == ("immediate", reason)
    assert room.shows == ("ACTIVE", reason)
    assert room.modes == ("ACTIVE", "AMBIENT")


@pytest.mark.parametrize("text", ["thanks clanky", "I saw clanky yesterday", "clankyish noises"])
def test_talk_about_the_bot_is_only_context(text):
    room = Room()
    assert room.write("a", text)[:2] == ("ambient", "cold_ambient")
    assert room.shows == ("AMBIENT", "cold_ambient")


def test_an_answer_earns_three_followups(thread):
    assert [thread.write("a")[:2] for _ in range(5)] == [
        *[("immediate", "same_author_followup")] * 3,
        ("ambient", "no_followup_due"),
        ("ambient", "cold_ambient"),
    ]
    assert thread.now.state == "AMBIENT"


def test_each_answer_earns_three_more(thread):
    for _ in range(4):
        assert [thread.write("a").path for _ in range(3)] == ["immediate"] * 3
        thread.answer("a")


def test_followups_can_be_turned_off():
    room = Room(followups=0)
    room.write("a", "clanky, hello")
    room.answer("a")
    assert room.write("a").path == "ambient"
    assert room.now.state == "AMBIENT"


def test_what_follows_a_call_is_heard_until_the_answer_whoever_writes_between():
    room = Room(followups=0)
    room.write("a", "@clanky")
    room.write("b", "@clanky", thread="build")
    assert room.write("c").path == room.write("b").path == "ambient"
    assert room.write("a", "@c not you").path == "ambient"
    assert room.write("a")[:2] == ("immediate", "call_continued")
    assert room.write("b", thread="build")[:2] == ("immediate", "call_continued")
    room.answer("a")
    assert room.write("a").path == "ambient"


def test_there_is_no_followup_long_after_a_call_that_had_no_answer():
    room = Room()
    room.write("a", "clanky, hello")
    room.wait("59s")
    assert room.write("a").path == "immediate"
    room.wait("1s")
    assert room.write("a")[:2] == ("ambient", "no_followup_due")
    room.answer("a")
    assert room.write("a").path == "immediate"


def test_a_bot_that_spoke_once_does_not_answer_the_whole_thread(thread):
    assert thread.write("b")[:2] == ("ambient", "other_author")
    assert thread.now.state == "AMBIENT"
    assert thread.write("a")[:2] == ("ambient", "cold_ambient")


def test_a_newcomer_does_not_inherit_followups(thread):
    assert thread.write("b", mention=True).path == "immediate"
    thread.wait("60s")
    assert thread.write("b").path == "ambient"


def test_two_bots_never_keep_each_other_talking():
    room = Room()
    flags = {"from_bot": True, "mention": True, "reply_to_bot": True, "continues_voice": True}
    assert room.write("robot", "clanky, hello", **flags)[:2] == ("ambient", "other_bot")
    assert room.now.state == "AMBIENT"
    room.answer("robot")
    assert room.write("robot", "clanky, hello", **flags).path == "ambient"


def test_another_bot_neither_ends_a_thread_nor_uses_it_up(thread):
    for _ in range(5):
        thread.write("robot", from_bot=True)
    assert [thread.write("a").path for _ in range(3)] == ["immediate"] * 3


def test_only_twelve_hours_of_silence_end_a_thread(thread):
    thread.wait("11h")
    assert thread.write("a").path == "immediate"
    thread.wait(12 * 3600 - 0.001)
    assert thread.now.state == "ACTIVE"
    thread.wait("1ms")
    assert thread.shows == ("AMBIENT", "thread_expired")
    assert thread.write("a").path == "ambient"


def test_eagerness_gates_no_turn():
    room = Room(eagerness={"text": 0})
    assert room.write("a").path == "ambient"
    room.answer("a")
    assert room.write("a").path == "immediate"


def test_choosing_silence_keeps_attention_and_is_remembered(thread):
    thread.write("a")
    thread.send("reply.skipped", surface="text")
    assert thread.now.state == "ACTIVE"
    assert thread.write("a").context == (
        "You answered them, and they are following up. You chose silence last time."
    )
    thread.answer("a")
    assert thread.write("a").context == "You answered them, and they are following up."


def test_no_overlay_gates_text(thread):
    thread.send("music.started")
    thread.say("b", "clanky")
    thread.send("speech.started")
    thread.send("speech.interrupted", by="b")
    thread.send("tool.followup", owner="b")
    assert thread.write("a").path == "immediate"
    thread.send("speech.started")
    assert thread.write("a").path == "immediate"
