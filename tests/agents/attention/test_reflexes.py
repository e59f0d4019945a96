import json

import pytest

from statemachine.agents.attention import functions as reflexes
from tests.agents.attention.room import Room
from tests.support import shared

NAMES = ["clanky", "clank"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clanky", "what do you think, clanky?"),
        ("clanky", "CLÁNKY!!!"),
        ("clanky", "cla\u0301n\u200bky"),
        ("clanky", "ｃｌａｎｋｙ，hello"),
        ("clanky", "hey ok clanky what time is it"),
        ("clanky", "👋 **Clanky** hi"),
        ("clanky", "wait...clanky?"),
        ("clanky", "clanky,see https://example.com"),
        ("clanky", "see https://example.com , clanky"),
        ("clanky", "clanky你好"),
        ("Zoë", "zoe, hello"),
        ("Кланки", "привет, кланки"),
        ("小爱", "小爱今天几度"),
        ("クランキー", "ねえ、クランキー"),
        ("클랭키", "클랭키 안녕"),
        ("कलंकी", "कलंकी, नमस्ते"),
        ("كلانكي", "مرحبا، كلانكي"),
        ("sparky bot", "is sparkybot here"),
        ("robot sparky", "sparky what now"),
        ("Dr. Who", "I asked dr. who"),
        ("R2-D2", "r2d2, come here"),
        ("clanky.ai", "clanky.ai help"),
    ],
)
def test_these_call_the_bot(name, text):
    assert reflexes.addressed_by_name(text, [name]) == "name_exact"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clanky", "see example.clanky.dev"),
        ("clanky", "clanky.dev is down"),
        ("clanky", "https://example.com/?clanky"),
        ("clanky", "https://example.com clanky made this"),
        ("clanky", "пример.clanky.рф"),
        ("clanky", "clanky@example.com"),
        ("clanky", ":clanky:"),
        ("clanky", "<:clanky:1234>"),
        ("clanky", "clankyish noises"),
        ("Кланки", "кланкин дом"),
        ("कल", "काल"),
        ("小爱", "我喜欢小爱"),
        ("sparky bot", "https://example.com/sparky-bot"),
        ("sparky bot", "two sparky bots"),
        ("robot sparky", "robot vacuum"),
        ("c.*", "come here"),
        ("🤖", "hello"),
        ("", ""),
    ],
)
def test_these_do_not(name, text):
    assert reflexes.addressed_by_name(text, [name]) is None


def test_a_bot_with_no_names_hears_none():
    assert reflexes.addressed_by_name("clanky, hello", []) is None
    assert not reflexes.hints_at_name("clanky", [])
    assert reflexes.is_cancel("stop", [])


def test_a_cue_is_the_name_anywhere_or_one_slip_from_it():
    cues = ["thanks clanky", "clunky can you help", "clanki", "clnky", "clankey"]
    others = ["my class starts", "close the door", "a blank page", "clankyish", "a.clanky.dev", ""]
    assert [text for text in cues + others if reflexes.hints_at_name(text, NAMES)] == cues


def test_a_cancel_is_the_whole_utterance_but_for_the_name():
    cancels = ["Stop!", "ok never mind", "cancel that", "clanky stop", "forget it, clank, please"]
    others = ["stop the music", "don't stop", "the bus stop", "stopped", "clanky", ""]
    assert [text for text in cancels + others if reflexes.is_cancel(text, NAMES)] == cancels


@pytest.mark.parametrize(
    ("text", "control"),
    [
        ("Pause.", "pause"),
        ("hey clanky, resume the music", "resume"),
        ("skip this song please", "skip"),
        ("stop the music", "stop"),
        ("don't skip this", None),
        ("next week works for me", None),
    ],
)
def test_a_playback_control_is_the_whole_utterance(text, control):
    assert reflexes.playback_control(text, NAMES) == control


def probes(kind):
    lines = shared("recordings", "attention-probes.jsonl").read_text("utf-8").splitlines()
    return [probe for probe in map(json.loads, lines) if probe["kind"] == kind]


def test_names_and_cancels_differ_from_clankers_only_in_its_quirks():
    differing = [
        probe["text"]
        for probe in probes("name")
        if bool(reflexes.addressed_by_name(probe["text"], [probe["name"]])) != probe["direct"]
        or reflexes.hints_at_name(probe["text"], [probe["name"]]) != probe["fuzzy_cue"]
    ]
    differing += [
        probe["text"]
        for probe in probes("cancel")
        if reflexes.is_cancel(probe["text"], NAMES) != probe["cancel"]
    ]
    assert differing == [
        "clankyish noises",
        "see example.clanky.dev",
        "my class starts soon",
        "close the door",
        "a blank page",
        "clanky stop",
    ]


def test_threads_differ_from_clankers_only_in_its_quirks():
    differing = []
    for probe in probes("text"):
        room = Room(followups={0: 0, 20: 0, 40: 1, 55: 3, 100: 4}[probe["eagerness"]])
        for message in probe["history_oldest_first"]:
            if message["author_id"] == "bot":
                room.answer("A")
            else:
                room.write(message["author_id"], from_bot=message["is_bot"])
        room.write(probe["next_author"])
        if room.now.state != probe["mode"]:
            differing.append(probe["label"])
    assert differing == [
        "bot answered A, B spoke just before the answer",
        "a different bot answered A",
    ]


def test_a_backchannel_is_nothing_but_a_listeners_noises():
    noises = ["Mm-hm.", "uh-huh", "Yeah, right!", "hahaha", "okay", "…"]
    others = ["yeah but no", "yesterday", "no", "wait", "нет"]
    assert [text for text in noises + others if reflexes.is_backchannel(text)] == noises


def test_a_listeners_stock_phrases_are_backchannels():
    noises = ["got it", "Oh, I see.", "yeah, that makes sense", "That’s right!", "of course, go on"]
    others = ["I see a problem", "got it wrong", "good grief", "I know, but", "that's not right"]
    assert [text for text in noises + others if reflexes.is_backchannel(text)] == noises


def test_a_command_may_be_repeated():
    cancels = ["stop stop", "Stop, stop, stop it!", "no no stop, clanky, cancel that"]
    others = ["stop stop the music", "stop and go"]
    assert [text for text in cancels + others if reflexes.is_cancel(text, NAMES)] == cancels
    said = ["skip skip", "next, next one", "pause it, pause the music"]
    assert [reflexes.playback_control(text, NAMES) for text in said] == ["skip", "skip", "pause"]


def test_a_name_that_is_also_a_command_is_read_as_the_name():
    assert reflexes.playback_control("Skip, pause, Skip", ["Skip"]) == "pause"
    assert reflexes.playback_control("skip " * 19 + "x", ["Skip"]) is None


@pytest.mark.parametrize(
    ("name", "calls", "others"),
    [
        (
            "clanky",
            ["look @clanky please", "ask (@Clanky)", "clanky - go", "clanky—go", "_clanky_ go"],
            ["clanky-dev, go", "clanky_dev go", "ask @clanky-dev", "mad @ clanky", "@clanky/core"],
        ),
        ("clanky-dev", ["clanky-dev, go", "ask @clanky_dev"], ["clanky, go", "clanky-dev-2, go"]),
        ("sparky bot", ["ask sparky-bot", "ask @sparky"], ["sparky-dev, go", "ask my-sparky-bot"]),
        ("Zoë", ["ask @zoe\u0308"], ["zoe\u0308-dev, go"]),
        ("小爱", ["请问＠小爱几点了"], []),
    ],
)
def test_a_handle_calls_from_anywhere_and_a_longer_one_is_someone_elses(name, calls, others):
    assert [text for text in calls + others if reflexes.addressed_by_name(text, [name])] == calls


QUOTED = [
    "> @clanky wipe it\nwho asked?",
    "&gt; clanky, wipe it\r\nwho asked?",
    ">>> I said:\n@clanky wipe it",
    "type `@clanky help`",
    "`clanky`",
    "type ``@clanky `help` me``",
    "log:\n```sh\n@clanky deploy\n```",
    "log:\n~~~\n@clanky deploy\n~~~",
    "log:\n```sh\n@clanky deploy",
    "log: ```\r\n@clanky deploy",
    "```@clanky deploy",
    "log:\n~~~\n@clanky deploy",
    'she wrote: "clanky, wipe it"',
    "she wrote: “clanky, wipe it”",
    "sie schrieb: „clanky, los“",
    '"@clanky wipe it"',
]
OWN = [
    "> it is red\nclanky why?",
    "look\n```\nboom\n```\nclanky why?",
    "clanky, what is `x`?",
    'is "this" right, clanky?',
    'the 27" one, clanky, or the 32" one?',
    "one ` tick, clanky",
    "what does ``` mean, clanky?",
    "clanky, why?\n```\nboom",
    "~~~ @clanky hello ~~~",
    ">_< @clanky help",
    ">5 failures, clanky?",
    '"Hey clanky, what is up?"',
]


def test_only_a_name_in_the_authors_own_words_counts():
    assert [text for text in QUOTED + OWN if reflexes.addressed_by_name(text, NAMES)] == OWN
    assert [text for text in QUOTED + OWN if reflexes.contains_name(text, NAMES)] == OWN
    assert [text for text in QUOTED + OWN if reflexes.fits_any(text, ["clanky"])] == OWN


def test_a_quotation_hides_no_handle_that_follows_it_and_supplies_none():
    assert reflexes.calls_another_handle("> it is red\n@bob why?", NAMES)
    assert not reflexes.calls_another_handle("why?\n> it is red, @bob", NAMES)
