import json
from contextlib import contextmanager

import pytest
import requests

from statemachine import Engine
from statemachine.integrations.notices import notifier
from statemachine.integrations.notices.notifier import Notifier
from statemachine.times import parse_time
from tests.runtime.bell import PATIENCE
from tests.server.served import eventually


@pytest.fixture
def notifying(chat, clock, monkeypatch):
    """Runs a notifier that waits a minute. It has read every step by the end, if `settles`."""
    monkeypatch.setattr(notifier, "_LOOK_AGAIN_SECONDS", 0.005)

    @contextmanager
    def run(engine, url=f"json://{chat.address}/hunter2", settles=True):
        receiver = Notifier(url, 60_000, lambda: parse_time(clock.now))
        with receiver.running(engine, print):
            yield receiver
            assert not settles or receiver._consumer.wait(PATIENCE)

    return run


def ask(engine, agent, note=None, **data):
    engine.send(
        agent, "approval.requested", {"approval": "a", "note": note or "the deploy", **data}
    )


def grant(engine, agent):
    engine.send(agent, "approval.resolved", {"approval": "a"})


def waits_at_last_step(engine, receiver):
    end = engine.cursor()
    eventually(lambda: (receiver._seen, engine.consumers()[receiver.name]) == (end, end - 1))


def test_a_need_is_told_once_when_it_has_stood_long_enough(engine, clock, chat, notifying):
    with notifying(engine) as receiver:
        engine.send("a1", "agent.configured", {"name": "Alice"})
        clock.advance(1)
        ask(engine, "a1")
        clock.advance(59.999)
        waits_at_last_step(engine, receiver)
        assert chat.lines == []
        clock.advance(0.001)
        eventually(lambda: chat.lines)
        clock.advance("15m")
        assert engine.snapshot("a1").state == "blocked"
    assert chat.lines == ["Alice needs a person. Needs approval: the deploy"]


def test_a_need_that_ends_in_time_is_never_told(engine, clock, chat, notifying):
    with notifying(engine):
        for agent in ("granted", "removed", "replaced", "left waiting"):
            ask(engine, agent)
        ask(engine, "lapsed", expires_in=30)
        clock.advance(59)
        grant(engine, "granted")
        engine.remove("removed")
        engine.remove("replaced")
        engine.start("replaced")
        clock.advance(1)
    assert chat.lines == ["left waiting needs a person. Needs approval: the deploy"]


def test_a_need_that_lapses_while_it_is_looked_at_is_not_told(
    engine, clock, chat, notifying, monkeypatch
):
    look_ahead = Notifier._look_ahead

    def slowly(self, after):
        look_ahead(self, after)
        clock.advance(60)

    monkeypatch.setattr(Notifier, "_look_ahead", slowly)
    with notifying(engine):
        ask(engine, "alice", expires_in=30)
    assert chat.lines == []


@pytest.mark.parametrize("again", ["approval", "error"])
def test_a_new_need_waits_its_own_time(engine, clock, chat, notifying, again):
    with notifying(engine) as receiver:
        ask(engine, "alice")
        clock.advance(50)
        if again == "approval":
            grant(engine, "alice")
            ask(engine, "alice", "the second")
        else:
            engine.send("alice", "run.failed", {"run": "r", "note": "the second"})
        clock.advance(59)
        waits_at_last_step(engine, receiver)
        assert chat.lines == []
        clock.advance(1)
    assert [line[-10:] for line in chat.lines] == ["the second"]


def test_the_notice_names_what_is_wanted_by_now(engine, clock, chat, notifying):
    with notifying(engine):
        ask(engine, "alice")
        ask(engine, "alice", "the rollback", approval="b")
        grant(engine, "alice")
        clock.advance(60)
    assert chat.lines == ["alice needs a person. Needs approval: the rollback"]


def test_a_restart_neither_repeats_nor_loses_a_need(office, clock, chat, notifying, tmp_path):
    def opened():
        return Engine(office, clock=clock, store=tmp_path / "office.db")

    with opened() as engine, notifying(engine, settles=False) as receiver:
        ask(engine, "told")
        clock.advance(30)
        ask(engine, "waiting")
        clock.advance(30)
        # The cursor is stored while it waits, and not only as it stops.
        waits_at_last_step(engine, receiver)
    with opened() as engine:
        for agent in ("came meanwhile", "met meanwhile"):
            ask(engine, agent)
        ask(engine, "lapsed meanwhile", expires_in="5m")
        grant(engine, "met meanwhile")
    clock.advance("6m")
    with opened() as engine, notifying(engine):
        pass
    told = [line.partition(" needs")[0] for line in chat.lines]
    assert told == ["told", "waiting", "came meanwhile"]


def test_the_cursor_is_stored_between_one_notice_and_the_next(engine, clock, chat, notifying):
    stored = []
    chat.answer = lambda: stored.extend(engine.consumers().values()) or 200
    with notifying(engine):
        ask(engine, "alice")
        first = engine.cursor()
        ask(engine, "bob")
        clock.advance(60)
    assert stored[0] < first <= stored[1]


def test_a_new_receiver_hears_of_needs_that_stand_and_of_no_others(engine, clock, chat, notifying):
    for agent in ("alice", "bob"):
        ask(engine, agent)
    clock.advance("5m")
    grant(engine, "alice")
    with notifying(engine):
        pass
    assert [line.split()[0] for line in chat.lines] == ["bob"]


def test_after_an_outage_only_the_needs_that_still_stand_are_told(engine, clock, chat, notifying):
    chat.answer = lambda: 500
    with notifying(engine) as receiver:
        for agent in ("alice", "bob"):
            ask(engine, agent)
        clock.advance(60)
        assert eventually(lambda: receiver.problem) == "JSON did not take the notice"
        grant(engine, "alice")
        eventually(lambda: b"bob" in chat.posts[-1].body)
        chat.answer = lambda: 200
    assert ([line.split()[0] for line in chat.lines], receiver.problem) == (["bob"], None)


def test_a_long_note_becomes_one_short_line(engine, clock, chat, notifying):
    with notifying(engine):
        ask(engine, "alice", "one\r\n\x1b[2Jtwo\u202e" + "x" * 50_000)
        clock.advance(60)
    (line,) = chat.lines
    assert line.startswith("alice needs a person. Needs approval: one [2Jtwo xx")
    assert (len(line), line[-1]) == (400, "…")


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ/#general",
        f"discord://{'1' * 24}/{'t' * 64}",
        f"discord://{'1' * 24}/{'t' * 64}?format=markdown",
        "tgram://123456789:abcdefg_hijklmnop/100",
    ],
)
def test_an_agents_text_is_no_markup_and_no_mention(engine, clock, notifying, monkeypatch, url):
    """Requests stop at the transport, so nothing is sent to these services."""
    sent = []

    def send(_, request, **__):
        sent.append(json.dumps(json.loads(request.body), ensure_ascii=False))
        answer = requests.Response()
        answer.status_code, answer._content, answer.request = 200, b"ok", request
        return answer

    monkeypatch.setattr(requests.Session, "send", send)
    with notifying(engine, url):
        ask(
            engine, "alice", "@everyone <!channel> <@123> <a href='x'>go</a> [here](https://x.test)"
        )
        clock.advance(60)
    (body,) = sent
    assert "alice needs a person" in body
    assert "@everyone" not in body
    assert "<@123>" not in body
    assert "[here](" not in body
    if not url.startswith("discord"):
        assert "<!channel>" not in body
        assert "<a href" not in body
