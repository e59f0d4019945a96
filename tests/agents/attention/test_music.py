import pytest

from tests.agents.attention.room import Judge, Room

ASLEEP = ("refused", "music_playing_not_awake")
AWAKE = ("immediate", "wake_latch_followup")


def playing(**options):
    room = Room(**options)
    room.send("music.started")
    return room


def woken(**options):
    room = playing(**options)
    room.say("a", "clanky, who is this?")
    return room


def test_over_music_the_bot_must_be_woken_and_no_classifier_is_asked():
    judge = Judge(True)
    room = playing(admits=judge)
    assert room.say("a")[:2] == ASLEEP
    room.say("a", "clanky?")
    room.wait("30s")
    assert room.now.state == "ACTIVE"
    assert room.say("a")[:2] == ASLEEP
    assert judge.asked == []


def test_a_wake_word_from_before_the_music_opens_no_latch():
    room = Room()
    room.say("a", "clanky, play something")
    room.send("music.started")
    assert room.say("a")[:2] == ASLEEP


def test_an_admitted_turn_extends_the_latch_and_takes_it_over():
    room = woken(admits=Judge(True))
    room.wait("29s")
    assert room.say("b")[:2] == AWAKE
    assert room.vars["latch_holder"] == "b"
    room.wait("29999ms")
    assert (room.now.state, room.now.overlays) == ("AMBIENT", ["music", "wake_latch"])
    room.wait("1ms")
    assert room.now.overlays == ["music"]


@pytest.mark.parametrize("text", ["pass the salt", ""])
def test_a_turn_that_is_not_admitted_does_not_extend_the_latch(text):
    room = woken(admits=Judge(False))
    room.wait("29s")
    assert room.say("b", text).path != "immediate"
    room.wait("1s")
    assert room.now.overlays == ["music"]


def test_speech_that_began_before_the_latch_closed_still_counts():
    room = woken()
    room.wait("33s")
    assert room.say("b", started_ago="3s")[:2] == ASLEEP
    assert room.say("b", started_ago="3001ms")[:2] == AWAKE


def test_a_slow_classifier_does_not_make_speech_late():
    room = woken(admits=lambda context, speaker, text: room.wait("2s") or True)
    room.wait("29s")
    assert room.say("b")[:2] == AWAKE


def test_a_pause_belongs_to_the_person_it_was_made_for():
    room = woken()
    room.send("music.paused", by="a")
    assert room.say("b")[:2] == ("refused", "paused_for_another")
    assert room.say("a")[:2] == ("immediate", "pause_owner")
    assert room.say("b", "clanky, me too").path == "immediate"
    assert room.say("b")[:2] == ("immediate", "pause_owner")
    room.send("music.started")
    assert room.say("b")[:2] == AWAKE


def test_a_pause_is_nobodys_once_voice_has_faded():
    room = woken()
    room.send("music.paused", by="a")
    room.wait("35s")
    assert [room.say(speaker).path for speaker in "ab"] == ["ambient", "ambient"]


def test_a_pause_with_no_owner_gates_nobody():
    room = woken()
    room.send("music.paused")
    assert room.say("b").path == "immediate"
    room.wait("35s")
    assert room.say("b").path == "ambient"


@pytest.mark.parametrize(
    "events", [("music.paused", "music.started"), ("speech.started", "speech.finished")]
)
def test_the_latch_restarts_on_resuming_and_after_speech(events):
    room = playing()
    for event in events:
        room.send(event)
    assert room.say("b")[:2] == AWAKE


def test_the_next_track_does_not_open_the_latch():
    room = playing()
    room.send("music.started")
    assert room.say("b")[:2] == ASLEEP


@pytest.mark.parametrize("ending", ["time", "reply"])
def test_whoever_cut_the_bot_off_is_heard_over_music(ending):
    room = playing()
    room.send("speech.started")
    room.send("speech.interrupted", by="a")
    room.wait("34999ms")
    assert room.say("a")[:2] == ("immediate", "interrupted_reply_followup")
    assert room.say("b")[:2] == ASLEEP
    room.wait("1ms") if ending == "time" else room.send("speech.started")
    assert room.say("a").path == "refused"


def test_a_name_cue_opens_the_latch_but_does_not_promote():
    room = playing()
    assert room.say("a", "clunky can you help")[:2] == ("immediate", "name_cue")
    assert (room.now.state, room.now.overlays) == ("AMBIENT", ["music", "wake_latch"])


def test_playback_controls_come_only_with_admitted_turns_over_music():
    assert Room().say("a", "clanky, skip").playback is None
    room = playing()
    said = ["skip", "clanky, who is this?", "who else?", "next song", "clanky, pause the music"]
    assert [room.say("a", text).playback for text in said] == [
        None,
        "listen",
        None,
        "skip",
        "pause",
    ]


def test_stopping_the_music_lifts_its_gates():
    room = woken()
    room.send("music.paused", by="a")
    room.send("music.stopped")
    assert room.now.overlays == []
    assert room.say("b")[:2] == ("immediate", "room_active")


def test_a_latch_that_never_opened_admits_no_early_speech():
    room = playing()
    assert room.say("a", started_ago=100 * 365 * 86_400)[:2] == ASLEEP


def test_playback_controls_can_be_left_to_the_main_model():
    turn = playing(playback_controls=False).say("a", "clanky, skip")
    assert (turn.path, turn.playback) == ("immediate", "listen")
