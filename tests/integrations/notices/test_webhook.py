import socket
from contextlib import suppress
from threading import Event, Thread

import pytest

from statemachine import Engine, InputError
from statemachine.integrations.notices import webhook
from statemachine.integrations.notices.webhook import Webhook
from statemachine.runtime.consumers import NotYetError
from tests.integrations.notices.receiving import SECRET
from tests.server.served import eventually
from tests.support import Agent, machine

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


def types(posts):
    return [(post.verified["data"]["agent"], post.verified["type"]) for post in posts]


@pytest.fixture
def stored(office, tmp_path):
    with Engine(office, store=tmp_path / "office.db") as engine:
        yield engine


def test_a_receiver_that_is_down_is_listed_as_behind(stored, hook, sender, cli, tmp_path):
    notices = ("notices", "--store", tmp_path / "office.db")
    hook.answer = lambda: 503
    with sender.running(stored, [].append):
        for agent in ("alice", "bob"):
            stored.send(agent, "run.failed", {"run": "r"})
        assert f"{sender.name}  behind  it has yet to take 2 outputs" in cli(*notices).out
        hook.answer = lambda: 200
        eventually(lambda: cli(*notices).out == "No notice is waiting or set aside\n")


def test_a_refused_message_is_set_aside_and_can_be_sent_again(stored, hook, sender, cli, tmp_path):
    notices = ("notices", "--store", tmp_path / "office.db")
    hook.answer = iter([400] * 4 + [200, 400, 200]).__next__
    with sender.running(stored, [].append):
        for agent in ("alice", "bob"):
            stored.send(agent, "run.failed", {"run": "r"})
        eventually(lambda: stored.consumers()[sender.name] == stored.cursor())
        assert types(hook.taken) == [("bob", "person_needed")]
        stored.prune("2100-01-01T00:00:00Z")
        [listed] = cli(*notices, "--json").json
        assert (listed["status"], listed["id"]) == ("set aside", hook.posts[0].id)
        assert listed["message"] == hook.posts[0].verified
        cli(*notices, "--resend", listed["id"])
        eventually(lambda: len(hook.posts) == 6 and "set aside" in cli(*notices).out)
        cli(*notices, "--resend", sender.name)
        eventually(lambda: cli(*notices).out == "No notice is waiting or set aside\n")
    assert (hook.taken[-1].id, hook.taken[-1].body) == (listed["id"], hook.posts[0].body)
    assert "no message is set aside under" in cli(*notices, "--drop", listed["id"]).err


def test_past_the_limit_refused_messages_wait_in_the_log(stored, hook, sender, monkeypatch):
    monkeypatch.setattr(webhook, "MOST_SET_ASIDE", 1)
    hook.answer = iter([401] * 10 + [200]).__next__
    with sender.running(stored, print):
        for agent in ("alice", "bob"):
            stored.send(agent, "run.failed", {"run": "r"})
        eventually(lambda: hook.taken)
    assert (types(hook.taken), len(stored.checkpoints())) == ([("bob", "person_needed")], 1)


@pytest.mark.parametrize("mended_by", ["resuming", "a new URL"])
def test_410_turns_a_receiver_off_until_it_is_mended(stored, hook, cli, tmp_path, mended_by):
    def named(path):
        return Webhook(f"billing=http://{hook.address}/{path}", SECRET)

    hook.answer = iter([410, 200, 200]).__next__
    with (first := named("old")).running(stored, print):
        stored.send("alice", "run.failed", {"run": "r"})
        eventually(lambda: stored.consumers() == {})
    with (again := named("old")).running(stored, print):
        stored.send("bob", "run.failed", {"run": "r"})
        assert (first.name, stored.consumers(), len(hook.posts)) == ("webhook-billing", {}, 1)
        assert again.problem.startswith("it answered with the status 410, so it is off")
    if mended_by == "resuming":
        cli("notices", "--store", tmp_path / "office.db", "--resume", "webhook-billing")
    with named("old" if mended_by == "resuming" else "new").running(stored, print):
        eventually(lambda: len(hook.taken) == 2)
    assert [agent for agent, _ in types(hook.taken)] == ["alice", "bob"]


def test_a_named_receiver_keeps_its_place_when_its_url_is_corrected(engine, hook, chat):
    chat.answer = lambda: 503
    with Webhook(f"ops=http://{chat.address}", SECRET).running(engine, print):
        engine.send("alice", "run.failed", {"run": "r"})
        eventually(lambda: chat.posts)
    with Webhook(f"ops=http://{hook.address}/?a=b", SECRET).running(engine, print):
        assert types(eventually(lambda: hook.taken)) == [("alice", "person_needed")]


@pytest.mark.parametrize(
    ("opening", "piece", "problem"),
    [
        (b"HTTP/1.1 200 OK\r\nx-slow: ", b"a", "no answer in 0.3 s"),
        (b"HTTP/1.1 500 No\r\n\r\n", b"a", "it answered with the status 500"),
        (b"HTTP/1.1 500 No\r\n\r\n", bytes(100_000), "it answered with the status 500"),
    ],
    ids=["headers", "slow body", "large body"],
)
def test_an_answer_with_no_end_is_given_up(engine, monkeypatch, opening, piece, problem):
    if problem.startswith("no answer"):
        # The other answers must have time to arrive, however busy the computer is.
        monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.3)
    hung_up = Event()

    def trickle(listener):
        with listener, listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(opening)
            while not hung_up.wait(0.01):
                connection.sendall(piece)
        hung_up.set()

    listener, said = socket.create_server(("127.0.0.1", 0)), []
    sender = Webhook(f"http://127.0.0.1:{listener.getsockname()[1]}", SECRET)
    Thread(target=trickle, args=[listener], daemon=True).start()
    with sender.running(engine, said.append):
        engine.send("alice", "run.failed", {"run": "r"})
        eventually(lambda: hung_up.is_set() and said)
    assert said[0] == f"{sender.name} is down: {problem}"


@pytest.mark.parametrize("secret", [SECRET, SECRET.rstrip("="), SECRET.removeprefix("whsec_")])
def test_a_key_may_lack_its_prefix_or_its_padding(secret):
    assert webhook._key(secret) == b"a key that only these tests use!"


@pytest.mark.parametrize(
    "secret", [None, "whsec_", "not base64!", "clé", "test", "QUJD" * 7 + "QUI="]
)
def test_any_other_key_is_refused(secret):
    with pytest.raises(InputError, match="set STATEMACHINE_WEBHOOK_SECRET to a base64 key"):
        Webhook("http://127.0.0.1", secret)


@pytest.mark.parametrize(
    "url", ["", "host/path", "ftp://host", "http://", "http://a..b", "http://h:x", "http://h:99999"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="expected a URL"):
        Webhook(url, SECRET)


def test_a_cursor_that_is_given_out_again_after_a_failover_is_posted(office, hook, sender):
    for count, name in enumerate(["lost", "later"], 1):
        with Engine(office, store=":memory:") as engine, sender.running(engine, print):
            engine.send(name, "run.failed", {"run": "r"})
            eventually(lambda count=count: len(hook.taken) == count)
    first, second = (post.verified["data"] for post in hook.taken)
    assert (second["agent"], second["cursor"]) == ("later", first["cursor"])


def test_a_message_can_be_dropped_without_the_machines_functions(hook, sender, cli, tmp_path):
    notices = ("notices", "--store", tmp_path / "a.db")
    once = TWICE.replace("emit: ping, ", "")
    needy = machine(f"{once}    functions: {{f: {{returns: int}}}}", f=lambda: 1)
    hook.answer = lambda: 400
    with Engine(needy, store=tmp_path / "a.db") as engine, sender.running(engine, [].append):
        engine.send("a", "go")
        eventually(lambda: engine.consumers()[sender.name] == engine.cursor())
    assert cli(*notices, "--drop", sender.name).out.startswith("0 to send again, 1 deleted")
    assert cli(*notices).out == "No notice is waiting or set aside\n"
