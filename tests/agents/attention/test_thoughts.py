import pytest

from tests.agents.attention.room import Room

both = pytest.mark.parametrize("surface", ["text", "voice"])


def chatter(room, surface):
    (room.write if surface == "text" else room.say)("a")


def holding(surface, **params):
    room = Room(**params)
    room.send("thought.drafted", surface=surface, text="Ask about the game.")
    return room


def asked_at(room):
    return [seconds for seconds, _ in room.emitted("consider")]


@pytest.mark.parametrize(("surface", "quiet", "eagerness"), [("text", 60, 20), ("voice", 45, 50)])
def test_a_quiet_ambient_surface_asks_for_a_thought(surface, quiet, eagerness):
    room = Room()
    chatter(room, surface)
    room.wait(10)
    chatter(room, surface)
    room.wait(quiet + 60)
    wanted = {
        "surface": surface,
        "eagerness": eagerness,
        "thought": None,
        "revision": 0,
        "reconsider": False,
    }
    assert room.emitted("consider") == [(10 + quiet, wanted), (70 + quiet, wanted)]


def test_the_asking_stops_once_people_have_gone():
    room = Room()
    room.write("robot", from_bot=True)
    room.say("a")
    room.wait("48h")
    assert asked_at(room) == [45, 105, 165, 225, 285]


@both
def test_with_no_eagerness_no_new_thought_is_asked_for(surface):
    room = Room(eagerness={surface: 0})
    chatter(room, surface)
    room.wait("1h")
    assert asked_at(room) == []


@pytest.mark.parametrize(("surface", "revisit"), [("text", 30), ("voice", 10)])
def test_a_held_thought_is_checked_again_despite_the_spacing(surface, revisit):
    room = holding(surface)
    assert room.surface(surface)
    room.send("thought.drafted", surface=surface, text="One.")
    room.send("thought.drafted", surface=surface, text="Two.")
    room.wait(revisit)
    [(seconds, asked)] = room.emitted("consider")
    assert (seconds, asked["thought"], asked["revision"]) == (revisit, "Two.", 2)


@both
def test_a_change_in_the_room_marks_the_thought_until_it_is_kept(surface):
    room = holding(surface)
    chatter(room, surface)
    room.wait(60)
    room.send("thought.kept", surface=surface)
    room.wait(30)
    assert [(data["thought"], data["reconsider"]) for _, data in room.emitted("consider")] == [
        ("Ask about the game.", True),
        ("Ask about the game.", False),
    ]


@pytest.mark.parametrize(("surface", "life"), [("text", 7200), ("voice", 240)])
def test_a_thought_expires_however_often_it_is_revised(surface, life):
    room = holding(surface)
    room.wait(life - 1)
    room.send("thought.drafted", surface=surface, text="Better.")
    room.send("thought.kept", surface=surface)
    room.wait(1)
    assert room.emitted("thought") == [(life, {"surface": surface, "outcome": "expired"})]
    assert room.vars["thoughts"] == {}
    assert not room.surface(surface)


@both
def test_a_thought_surfaces_once_and_a_dropped_one_never(surface):
    room = holding(surface)
    assert [room.surface(surface), room.surface(surface)] == [True, False]
    room.send("thought.drafted", surface=surface, text="Another.")
    room.send("thought.dropped", surface=surface)
    assert not room.surface(surface)
    assert {(item.state, item.reason) for item in room.snapshots} == {("AMBIENT", "cold_ambient")}


@pytest.mark.parametrize(
    ("surface", "events"),
    [
        ("text", [("text.message", {"author": "a", "text": "clanky?"})]),
        ("voice", [("voice.turn", {"speaker": "a", "text": "clanky?"})]),
        ("voice", [("speech.started", {})]),
        ("voice", [("music.started", {})]),
        ("voice", [("music.started", {}), ("music.paused", {})]),
        ("voice", [("tool.followup", {"owner": "a"})]),
        ("voice", [("speech.interrupted", {"by": "a"})]),
    ],
)
def test_a_busy_surface_withholds_its_thought_but_not_the_others(surface, events):
    other = "voice" if surface == "text" else "text"
    room = holding(surface, quiet_after={surface: 0}, revisit_after={surface: 1})
    room.send("thought.drafted", surface=other, text="Something else.")
    for event, data in events:
        room.send(event, **data)
    room.wait(9)
    assert asked_at(room) == []
    assert [room.surface(surface), room.surface(other)] == [False, True]
    assert room.vars["held"] == [surface]


def test_posts_are_six_hours_apart_and_three_a_day():
    room, posted = Room(), []
    for hour in range(26):
        room.outputs.clear()
        room.write("a")
        room.wait("1m")
        if room.emitted("consider"):
            room.send("thought.drafted", surface="text", text="Hello.")
            posted += [hour] * room.surface("text")
        room.wait("59m")
    assert posted == [0, 6, 12, 24]
