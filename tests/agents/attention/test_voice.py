import pytest

from tests.agents.attention.room import Judge, Room


def addressed(**options):
    room = Room(**options)
    assert room.say("a", "hey clanky")[:2] == ("immediate", "wake_word")
    return room


def speaking(**options):
    room = addressed(**options)
    room.send("speech.started")
    room.wait("1500ms")
    return room


def test_unaddressed_speech_is_only_context():
    room = Room()
    assert room.say("a")[:2] == ("ambient", "cold_ambient")
    assert room.now.state == "AMBIENT"


def test_voice_fades_exactly_35_seconds_after_the_wake_word():
    room = addressed()
    room.wait("34999ms")
    assert room.say("a")[:2] == ("immediate", "same_speaker_followup")
    assert room.say("b")[:2] == ("immediate", "room_active")
    room.wait("1ms")
    assert room.shows == ("AMBIENT", "voice_faded")
    assert room.say("a").path == "ambient"


@pytest.mark.parametrize(
    ("end", "data"), [("speech.finished", {}), ("speech.interrupted", {"by": "b"})]
)
def test_the_35_seconds_start_again_when_the_bot_stops_speaking(end, data):
    room = speaking()
    room.wait("1h")
    room.send(end, **data)
    room.wait("34999ms")
    assert room.now.state == "ACTIVE"
    room.wait("1ms")
    assert room.now.state == "AMBIENT"


def test_a_pending_tool_result_holds_attention():
    room = addressed()
    room.wait("30s")
    room.send("tool.followup", owner="a")
    room.wait("9999ms")
    assert room.now.state == "ACTIVE"
    room.wait("1ms")
    assert room.now.state == "AMBIENT"


def test_the_bots_own_speech_does_not_promote():
    room = Room()
    room.send("speech.started")
    room.send("speech.finished")
    assert {snapshot.state for snapshot in room.snapshots} == {"AMBIENT"}


def test_a_tool_result_belongs_to_its_owner():
    judge = Judge(True)
    room = addressed(admits=judge)
    room.send("tool.followup", owner="a")
    assert room.say("a")[:2] == ("immediate", "tool_followup_owner")
    assert room.say("b")[:2] == ("refused", "tool_followup_blocked")
    assert room.say("b", "clanky, me too")[:2] == ("refused", "tool_followup_blocked")
    assert judge.asked == []
    assert room.say("b", "stop").path == "immediate"
    assert room.say("b", "clanky stop")[:2] == ("immediate", "wake_word")
    room.send("tool.done")
    assert room.say("c")[:2] == ("immediate", "room_active")


def test_a_refused_wake_word_does_not_take_over_the_conversation():
    room = Room()
    room.say("a", "clanky, find it")
    room.send("tool.followup", owner="a")
    room.say("b", "clanky, hi")
    assert room.now.meta["voice_partner"] == "a"


def test_a_refused_wake_word_still_wins_attention():
    room = Room()
    room.send("tool.followup", owner="a")
    assert room.say("b", "clanky, me too").path == "refused"
    assert room.now.state == "ACTIVE"


@pytest.mark.parametrize(
    ("policy", "speaker", "text", "spoken", "reason"),
    [
        ("speaker", "a", "that is not it", "700ms", "barge_in"),
        ("speaker", "a", "that is not it", "699ms", "bot_turn_open"),
        ("speaker", "a", "mm-hm, yeah", "2s", "bot_turn_open"),
        ("speaker", "a", "stop", "200ms", "cancel_phrase"),
        ("speaker", "b", "that is not it", "2s", "bot_turn_open"),
        ("speaker", "b", "clanky", "200ms", "wake_word"),
        ("anyone", "b", "that is not it", "700ms", "barge_in"),
        ("none", "a", "clanky, stop", "2s", "bot_turn_open"),
    ],
)
def test_only_a_safe_barge_in_cuts_the_bot_off(policy, speaker, text, spoken, reason):
    turn = speaking(barge_in_policy=policy).say(speaker, text, started_ago=spoken)
    refused = reason == "bot_turn_open"
    assert turn[:2] == ("refused" if refused else "immediate", reason)
    assert turn.interrupt is not refused


def test_the_bots_own_name_in_its_echo_neither_cuts_it_off_nor_wakes_it():
    room = Room()
    room.send("speech.started")
    room.wait("1s")
    turn = room.say("mic", "Hello, clanky here", started_ago="900ms")
    assert (turn.reason, turn.interrupt, room.now.state) == ("bot_turn_open", False, "AMBIENT")


@pytest.mark.parametrize(("text", "spoken"), [("clanky, stop", "500ms"), ("clanky, listen", "2s")])
def test_a_wake_word_that_cannot_be_an_echo_interrupts_at_once(text, spoken):
    room = addressed()
    room.send("speech.started")
    assert room.say("b", text, started_ago=spoken).interrupt


@pytest.mark.parametrize(("answer", "partner"), [(True, "mic"), (False, "a")])
def test_the_hosts_classifier_judges_a_name_heard_later_in_the_speech(answer, partner):
    room = speaking(interrupts=Judge(answer))
    assert room.say("mic", "clanky, that is me").interrupt is answer
    assert room.now.meta["voice_partner"] == partner


def test_the_bots_echo_does_not_cut_it_off():
    room = addressed()
    room.send("speech.started")
    room.wait("1499ms")
    assert room.say("a", started_ago="1s").path == "refused"
    room.wait("1ms")
    assert room.say("a", started_ago="1s").interrupt


@pytest.mark.parametrize(("answer", "path"), [(True, "immediate"), (False, "refused")])
def test_the_hosts_interrupt_classifier_judges_safe_barge_ins(answer, path):
    judge = Judge(answer)
    room = speaking(interrupts=judge)
    room.say("b", started_ago="1s")
    assert room.say("a", "not that one", started_ago="1s").path == path
    assert judge.asked == [("room", "a", "not that one")]


def test_the_hosts_admission_classifier_judges_only_presumed_turns():
    judge = Judge(False)
    room = Room(admits=judge)
    room.say("a")
    room.say("a", "clanky?")
    assert room.say("b", "pass the salt")[:2] == ("ambient", "classifier_declined")
    assert judge.asked == [("room", "b", "pass the salt")]
    assert len(room.emitted("turn")) == 3


def test_a_classifier_that_the_host_lacks_allows():
    assert addressed(interrupts=Judge(False)).say("a").path == "immediate"


def test_a_classifier_that_raises_leaves_the_context_usable():
    room = addressed(admits=lambda context, speaker, text: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        room.say("a")
    assert room.say("a", "clanky?").path == "immediate"


def test_text_gives_voice_only_a_cue():
    room = Room()
    room.write("a", "clanky, hello")
    room.answer("a")
    turn = room.say("a")
    assert turn.path == "ambient"
    assert turn.context.endswith("They are also talking with you in text.")
    assert room.say("b").context.endswith("You are also in a conversation in text.")
    assert room.modes == ("ACTIVE", "AMBIENT")


def test_only_the_person_engaged_in_voice_can_carry_it_into_text():
    room = addressed()
    assert room.write("a").path == "ambient"
    assert room.write("b", continues_voice=True).path == "ambient"
    assert room.write("a", continues_voice=True)[:2] == ("immediate", "voice_continued")
    room.wait("35s")
    assert (room.now.state, room.modes) == ("ACTIVE", ("ACTIVE", "AMBIENT"))
    assert room.write("a", continues_voice=True).path == "ambient"


@pytest.mark.parametrize(
    ("delay", "path"), [(50, "immediate"), (154, "immediate"), (155, "ambient")]
)
def test_a_slow_answer_takes_the_conversation_up_again(delay, path):
    room = addressed()
    room.wait(delay)
    assert room.now.state == "AMBIENT"
    room.send("speech.started")
    room.wait("5s")
    room.send("speech.finished")
    assert room.say("a").path == path
    assert room.now.meta["voice_partner"] == ("a" if path == "immediate" else None)


def test_its_asker_can_cut_a_slow_answer_off():
    room = addressed()
    room.wait("50s")
    room.send("speech.started")
    assert room.shows == ("ACTIVE", "bot_replied")
    room.wait("2s")
    assert room.say("a", "stop").interrupt


def test_the_result_of_a_slow_tool_takes_the_conversation_up_again():
    room = addressed()
    room.wait("1h")
    room.send("tool.followup", owner="a")
    assert room.now.state == "AMBIENT"
    room.wait("15s")
    room.send("speech.started")
    room.send("speech.finished")
    assert room.say("a")[:2] == ("immediate", "same_speaker_followup")


def test_announcements_do_not_keep_a_conversation_alive():
    room, states = addressed(), []
    for _ in range(3):
        room.wait("1m")
        room.send("speech.started")
        room.send("speech.finished")
        states.append(room.now.state)
    assert states == ["ACTIVE", "AMBIENT", "AMBIENT"]


def test_speech_with_no_end_gives_up_the_floor():
    room = speaking()
    room.wait("9m")
    room.send("speech.started")
    room.wait("599s")
    assert room.say("b").path == "refused"
    room.wait("1s")
    assert (room.now.state, room.now.overlays) == ("AMBIENT", [])
    assert room.say("b").path == "ambient"
    room.wait("1h")
    room.send("speech.started")
    room.send("speech.finished")
    assert room.now.state == "AMBIENT"


def aired(**options):
    room = Room(**options)
    room.send("thought.drafted", surface="voice", text="Who won?")
    assert room.surface("voice")
    room.send("speech.started")
    room.wait("40s")
    room.send("speech.finished")
    assert room.now.state == "AMBIENT"
    return room


@pytest.mark.parametrize(
    ("pause", "shows"), [(34, ("ACTIVE", "thought_answered")), (35, ("AMBIENT", "cold_ambient"))]
)
def test_the_room_may_answer_a_spoken_thought(pause, shows):
    room = aired()
    room.wait(pause)
    assert room.say("a", "we did").reason == shows[1]
    assert room.shows == shows


@pytest.mark.parametrize(("answer", "state"), [(True, "ACTIVE"), (False, "AMBIENT")])
def test_the_hosts_classifier_judges_an_answer_to_a_thought(answer, state):
    room = aired(admits=Judge(answer))
    room.say("a", "we did")
    assert room.now.state == state
