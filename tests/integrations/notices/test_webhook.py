import pytest

from statemachine import Engine, InputError
from statemachine.integrations.notices import webhook
from statemachine.integrations.notices.webhook import Webhook
from statemachine.runtime.consumers import NotYetError
from tests.integrations.notices.receiving import SECRET
from tests.server.served import eventually
from tests.support import Agent

TWICE = """
    events: {go: {}}
    outputs: {ping: {}}
    states: {only: {transitions: [{on: go, do: [emit: ping, emit: ping]}]}}
"""


@pytest.fixture
def sender(hook):
    return Webhook(f"http://me:hunter2@{hook.address}/hunter2?key=hunter2", SECRET)


def test_each_new_output_is_posted_and_signed_a_timers_too(engine, clock, hook, sender):
    engine.send("earlier", "run.failed", {"run": "r"})
    with sender.running(engine, print):
        asked = {"approval": "a", "note": 'rm "é"\r\nx: <b>', "expires_in": 5}
        engine.send("zoë", "approval.requested", asked)
        clock.advance(5)
        eventually(lambda: len(hook.taken) == 2)
    needed, released = (post.verified for post in hook.taken)
    assert needed == {
        "type": "person_needed",
        "timestamp": "2026-03-02T09:00:00.000Z",
        "data": {
            "agent": "zoë",
            "output": "person_needed",
            "at": "2026-03-02T09:00:00.000Z",
            "data": {"kind": "approval", "note": 'Needs approval: rm "é"\r\nx: <b>'},
            "machine": "office",
            "cursor": 4,
        },
    }
    assert released["type"] == "person_released"
    assert released["timestamp"] == "2026-03-02T09:00:05.000Z"


@pytest.mark.parametrize("status", [307, 400, 500])
def test_only_the_output_that_failed_is_repeated_with_its_own_id(hook, sender, status):
    agent, said = Agent(TWICE, store=":memory:"), []
    hook.answer = iter([200, status, status, 200]).__next__
    with agent.engine, sender.running(agent.engine, said.append):
        agent.send("go")
        eventually(lambda: len(said) == 2)
    first, *repeats = (post.id for post in hook.posts)
    assert repeats == [repeats[0]] * 3
    assert first != repeats[0]
    assert said == [
        f"{sender.name} is down: it answered with the status {status}",
        f"{sender.name} is up",
    ]


def test_another_store_gives_other_ids_for_the_same_cursors(office, hook):
    for count, name in enumerate(["alice", "bob"], 1):
        sender = Webhook(f"http://{hook.address}", SECRET)
        with Engine(office, store=":memory:") as engine, sender.running(engine, print):
            engine.send(name, "run.failed", {"run": "r"})
            eventually(lambda count=count: len(hook.taken) == count)
    assert len({post.id for post in hook.taken}) == 2


@pytest.mark.parametrize(("asked", "waited"), [("30", 30), ("9" * 400, 3600)])
def test_retry_after_is_heeded(engine, hook, sender, asked, waited):
    hook.answer, hook.answer_headers = lambda: 429, {"retry-after": asked}
    engine.send("alice", "run.failed", {"run": "r"})
    with sender.running(engine, print), pytest.raises(NotYetError) as caught:
        sender.read(engine.steps()[-1])
    assert (caught.value.seconds, sender.problem) == (waited, "it answered with the status 429")


def test_a_silent_receiver_and_an_absent_one_are_named_as_such(engine, hook, sender, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.05)
    hook.shutdown()
    with sender.running(engine, print):
        engine.send("alice", "run.failed", {"run": "r"})
        eventually(lambda: sender.problem == "no answer in 0.05 s")
        hook.server_close()
        eventually(lambda: sender.problem.startswith("cannot connect: "))


@pytest.mark.parametrize("secret", [SECRET, SECRET.rstrip("="), SECRET.removeprefix("whsec_")])
def test_a_key_may_lack_its_prefix_or_its_padding(secret):
    assert webhook._key(secret) == b"a key that only these tests use!"


@pytest.mark.parametrize("secret", [None, "whsec_", "not base64!", "clé"])
def test_any_other_key_is_refused(secret):
    with pytest.raises(InputError, match="set STATEMACHINE_WEBHOOK_SECRET to a base64 key"):
        Webhook("http://127.0.0.1", secret)


@pytest.mark.parametrize(
    "url", ["", "host/path", "ftp://host", "http://", "http://a..b", "http://h:x", "http://h:99999"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="expected a URL"):
        Webhook(url, SECRET)
