import json
from contextlib import contextmanager

import pytest
import requests

from statemachine import Engine, load
from statemachine.integrations.notices import receiver as receivers
from statemachine.integrations.notices.notifier import Notifier
from statemachine.times import parse_time
from tests.runtime.bell import PATIENCE
from tests.server.served import eventually


@pytest.fixture
def notifying(chat, clock):
    """Runs a notifier that waits a minute. It has read every step by the end."""

    @contextmanager
    def run(engine, url=f"json://{chat.address}/hunter2", **options):
        receiver = Notifier(url, 60_000, lambda: parse_time(clock.now), **options)
        with receiver.running(engine, print):
            yield receiver
            settle(receiver)

    return run


def ask(engine, agent, note=None, **data):
    engine.send(
        agent, "approval.requested", {"approval": "a", "note": note or "the deploy", **data}
    )


def grant(engine, agent):
    engine.send(agent, "approval.resolved", {"approval": "a"})


def settle(receiver):
    """Waits until every step is read, and nothing that is due is left to send."""

    def is_settled():
        if not receiver._consumer.wait(PATIENCE):
            return False
        # One that is being sent is due exactly when its claim runs out.
        waiting = receiver._outbox.all().values()
        return all(0 < it.due - receiver._now() != receivers._CLAIM_MS for it in waiting)

    eventually(is_settled)


def test_a_need_is_told_once_when_it_has_stood_long_enough(engine, clock, chat, notifying):
    with notifying(engine) as receiver:
        engine.send("a1", "agent.configured", {"name": "Alice"})
        clock.advance(1)
        ask(engine, "a1")
        clock.advance(59.999)
        settle(receiver)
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


def test_a_need_that_lapses_and_returns_while_it_is_looked_at_waits_its_own_time(
    engine, clock, chat, notifying, monkeypatch
):
    is_current = Notifier.is_current

    def slowly(self, entry):
        monkeypatch.setattr(Notifier, "is_current", is_current)
        clock.advance(30)
        ask(engine, "alice", "the second")
        return is_current(self, entry)

    monkeypatch.setattr(Notifier, "is_current", slowly)
    with notifying(engine):
        ask(engine, "alice", expires_in=90)
        clock.advance(60)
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
        settle(receiver)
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

    with opened() as engine, notifying(engine):
        ask(engine, "told")
        clock.advance(30)
        ask(engine, "waiting")
        clock.advance(30)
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


def test_two_workers_tell_each_need_once(office, clock, chat, notifying, tmp_path):
    one, two = (Engine(office, clock=clock, store=tmp_path / "office.db") for _ in "12")
    with one, two, notifying(one), notifying(two):
        for agent in "abcdef":
            ask(one, agent)
        clock.advance(60)
        eventually(lambda: len(chat.lines) >= 6)
    assert sorted(line[0] for line in chat.lines) == list("abcdef")


def test_a_new_receiver_hears_of_needs_that_stand_and_of_no_others(engine, clock, chat, notifying):
    for agent in ("alice", "bob"):
        ask(engine, agent)
    clock.advance("5m")
    grant(engine, "alice")
    engine.prune(clock.now)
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
        settle(receiver)
        chat.answer = lambda: 200
        clock.advance(1)
    assert ([line.split()[0] for line in chat.lines], receiver.problem) == (["bob"], None)


def test_a_notice_that_is_refused_holds_up_no_other(engine, clock, chat, notifying):
    chat.answer = iter([400, 200, 400, 200]).__next__
    with notifying(engine) as receiver:
        for agent in ("alice", "bob"):
            ask(engine, agent)
        for seconds in (60, 1):
            clock.advance(seconds)
            settle(receiver)
        assert [line.split()[0] for line in chat.lines] == ["bob"]
        clock.advance(1)
    assert [line.split()[0] for line in chat.lines] == ["bob", "alice"]


def test_each_need_that_comes_to_the_front_is_told(engine, clock, chat, notifying):
    with notifying(engine) as receiver:
        ask(engine, "alice")
        clock.advance(60)
        settle(receiver)
        ask(engine, "alice", "the rollback", approval="b")
        grant(engine, "alice")
        clock.advance(60)
    assert [line.rpartition(": ")[2] for line in chat.lines] == ["the deploy", "the rollback"]


@pytest.mark.parametrize(("asked", "lines"), [(True, ["done has finished its turn."]), (False, [])])
def test_a_finished_turn_is_told_if_asked_for(engine, clock, chat, notifying, asked, lines):
    with notifying(engine, tells_turns=asked):
        for agent in ("done", "stopped", "busy again"):
            engine.send(agent, "run.started", {"run": "a"})
            engine.send(
                agent, "run.aborted" if agent == "stopped" else "run.finished", {"run": "a"}
            )
        engine.send("busy again", "run.started", {"run": "b"})
        clock.advance(60)
    assert chat.lines == lines


def test_a_councils_blocked_task_is_told_once(clock, chat, notifying):
    with Engine(load("council"), clock=clock, store=":memory:") as engine, notifying(engine):
        engine.send("launch", "council.convened", {"question": "Go?", "roles": ["cto", "legal"]})
        engine.send("launch/task/legal", "task.blocked", {"reason": "No access"})
        clock.advance(60)
    assert chat.lines == ["launch/task/legal needs a person. Go? is blocked: No access"]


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


def test_a_finished_turn_is_told_though_its_session_has_ended(engine, clock, chat, notifying):
    with notifying(engine, tells_turns=True):
        engine.send("headless", "run.started", {"run": "a"})
        engine.send("headless", "run.finished", {"run": "a"})
        engine.remove("headless", keep_history=True)
        clock.advance(60)
    assert chat.lines == ["headless has finished its turn."]
