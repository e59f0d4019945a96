"""What was written for the first release goes on working: stores, journals and variants."""

import shutil

import pytest

from statemachine import Engine, ManualClock, load
from statemachine.agents.attention import Attention
from tests.support import FIXTURES


@pytest.fixture
def store(tmp_path):
    """In text, `a` has two follow-ups left. In voice, the bot is answering `b`."""
    return shutil.copy(FIXTURES / "store-format-1-attention.db", tmp_path)


def test_its_conversations_go_on(store):
    clock = ManualClock("2026-03-02T09:00:05Z")
    with Engine(load("attention"), clock=clock, store=store) as engine:
        attention = Attention(engine)
        assert engine.history("room")[1].reason == "name_alias"
        paths = [attention.text("room", "a", "more").path for _ in range(3)]
        assert paths == ["immediate", "immediate", "ambient"]
        assert attention.voice("room", "c", "hello").reason == "bot_turn_open"
        clock.advance("10m")
        assert engine.snapshot("room").state == "AMBIENT"


def test_its_journal_replays(store, cli):
    journal = cli("journal", "--store", store).out
    replayed = cli("run", "attention", "-", "--json", stdin=journal.encode())
    reasons = [line["data"]["reason"] for line in replayed.json if "output" in line]
    assert (replayed.status, reasons) == (0, ["name_alias", "same_author_followup", "wake_word"])


def variant(tmp_path, text, clock=None, **functions):
    (tmp_path / "mine.yaml").write_text(f"extends: attention\n{text}")
    machine = load(tmp_path / "mine.yaml", functions=functions)
    return Attention(Engine(machine, clock=clock or ManualClock()))


def test_a_variant_with_its_own_ladder_and_matcher_decides_alone(tmp_path):
    text = """
events: {text.edited: {}}
enums: {Naming: [name_exact]}
record:
  - change: {on: text.message, when: null}
    do:
      - >-
        text_why = event.named if event.named
        else 'same_author_followup' if followups_left > 0 else 'other_author'
      - emit: turn
        data: {surface: text, path: "{'ambient' if drifts else 'immediate'}", reason: "{text_why}"}
  - change: {on: text.replied}
    do: [text_partner = event.to, followups_left = 1]
  - change: {on: [text.message, text.replied]}
    do: ["noisy.add('text', 5s)"]
"""
    bot = variant(
        tmp_path, text, addressed_by_name=lambda text, names: {"!": "name_exact"}.get(text)
    )
    assert [bot.text("room", "a", text).path for text in ("clanky", "!")] == [
        "ambient",
        "immediate",
    ]
    bot.replied("room", "a")
    assert [bot.text("room", "a", "@bob more").path for _ in "12"] == ["immediate", "ambient"]
    assert bot.engine.snapshot("room").state == "AMBIENT"


def test_a_rule_that_has_gained_actions_is_still_picked_by_its_first_ones(tmp_path):
    picked = "[text_partner = event.to, followups_left = followups, skipped.discard('text')]"
    text = f"record: [{{change: {{do: {picked}}}, do: followups_left = 0}}]"
    bot = variant(tmp_path, text, clock := ManualClock())
    bot.text("room", "a", "clanky")
    bot.replied("room", "a")
    clock.advance("60s")
    assert bot.text("room", "a", "more").path == "ambient"


def test_a_bot_that_a_variant_dismisses_can_say_goodbye(tmp_path):
    text = """
events: {voice.dismissed: {}}
states:
  voice.active:
    transitions:
      - change: {to: voice.ambient}
        note: Faded
      - {on: voice.dismissed, to: voice.ambient, reason: host_reported}
"""
    bot = variant(tmp_path, text)
    bot.voice("room", "a", "clanky, that is all")
    for event in ("voice.dismissed", "speech.started", "speech.finished"):
        bot.engine.send("room", event)
    assert bot.voice("room", "a", "where were we").path == "ambient"
