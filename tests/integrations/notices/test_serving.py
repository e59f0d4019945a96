"""Receivers as `serve` runs them."""

import os
import random
import re
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import httpx
import pytest

from statemachine import Engine
from statemachine.cli.notices import start_receivers
from tests.integrations.notices.receiving import SECRET
from tests.server.served import eventually

KILLS = int(os.environ.get("STATEMACHINE_KILLS", 2))


def test_every_output_arrives_through_kills_and_failures(serve, hook, chat, office, tmp_path):
    chance, failing = random.Random(1), random.Random(2)
    hook.answer = lambda: 500 if failing.random() < 1 / 3 else 200
    flags = ["--webhook", f"http://{hook.address}", "--notify", f"json://{chat.address}"]
    flags += ["--notify-after", "0.3s"]

    def ask(served, agent):
        # It lapses, so one of its two outputs comes from a timer.
        served.send(agent, "question.asked", question="q", expires_in=0.2)

    def traffic(served, life):
        with suppress(httpx.TransportError):
            for number in (1, 2):
                time.sleep(0.1)
                ask(served, f"a-{life}-{number}")

    for life in range(KILLS):
        served = serve(*flags, STATEMACHINE_WEBHOOK_SECRET=SECRET)
        # However soon the kill comes, these give three outputs, and the third request fails.
        served.send(f"stuck-{life}", "blocker.raised", blocker="b")
        ask(served, f"a-{life}-0")
        (sender := threading.Thread(target=traffic, args=[served, life])).start()
        time.sleep(chance.uniform(0.1, 1.2))
        served.process.kill()
        served.process.wait()
        sender.join()
    served = serve(*flags, STATEMACHINE_WEBHOOK_SECRET=SECRET)
    eventually(lambda: all(a["state"] != "waiting" for a in served.get("api/agents")))
    with Engine(office, store=tmp_path / "office.db") as engine:
        end = engine.cursor()
        eventually(lambda: min(engine.consumers().values()) >= end, 60 + 5 * KILLS)
        eventually(lambda: not engine.checkpoints("notify-"), 60 + 5 * KILLS)
        emitted = [output.to_dict() for step in engine.steps() for output in step.outputs]
    assert all(post.verified for post in hook.posts)
    # The ids and the bodies match one to one.
    pairs = {(post.id, post.body) for post in hook.posts}
    assert len(pairs) == len(dict(pairs)) == len({body for _, body in pairs})
    arrived = {post.id: post.verified["data"] for post in hook.taken}.values()
    assert [{key: data[key] for key in emitted[0]} for data in arrived] == emitted
    assert len(hook.posts) > len(hook.taken) >= len(emitted) > 0
    told = Counter(line.split()[0] for line in chat.lines)
    assert told.keys() == {item["agent"] for item in emitted if item["data"]["kind"] == "blocker"}
    print(
        f"{KILLS} kills, {len(emitted)} outputs, {len(hook.posts)} requests, of which"
        f" {len(hook.taken)} were taken; {len(told)} needs in {told.total()} notices"
    )


def test_a_receiver_that_is_down_shows_and_holds_up_nothing(
    serve, hook, chat, cli, office, capsys, tmp_path
):
    chat.answer = lambda: 503
    served = serve(
        *("--webhook", f"http://me:hunter2@{chat.address}/hunter2?key=hunter2"),
        *("--webhook", f"http://{hook.address}", "--notify-after", "0s"),
        STATEMACHINE_NOTIFY_URL=f"json://me:hunter2@{chat.address}/hunter2",
        STATEMACHINE_WEBHOOK_SECRET=SECRET,
        STATEMACHINE_TOKEN="open-sesame",
    )
    down, up, notify = re.search("Sending notices to (.*)", served.log)[1].split(", ")
    for agent in ("alice", "bob"):
        served.send(agent, "run.failed", run="r")
    expected = {
        down: {"connected": False, "detail": "it answered with the status 503"},
        up: {"connected": True, "detail": None},
        notify: {"connected": False, "detail": "JSON did not take the notice"},
    }
    eventually(lambda: len(hook.taken) == 2 and served.get("healthz")["receivers"] == expected)
    untrusted = httpx.get(f"{served.url}healthz", trust_env=False).json()
    assert untrusted["receivers"][down] == {"connected": False, "detail": None}
    metrics = served.http.get("metrics").text
    assert f'statemachine_receiver_up{{receiver="{down}"}} 0.0' in metrics
    assert served.stop() == 0
    files = [path for path in tmp_path.iterdir() if path.is_file()]
    assert [path for path in files if b"hunter2" in path.name.encode() + path.read_bytes()] == []
    assert "hunter2" not in metrics

    # With its flag left out, a receiver keeps its place until the user gives it up.
    with Engine(office, store=tmp_path / "office.db") as engine:
        start_receivers([], engine, ExitStack())
    assert f"statemachine prune --store STORE --consumer {down}" in capsys.readouterr().err
    prune = ("prune", "--store", tmp_path / "office.db")
    assert f"Kept the steps that the consumer '{down}'" in cli(*prune, "--keep", "0s").out
    cli(*prune, "--consumer", down, "--consumer", up, "--consumer", notify)
    assert cli("notices", *prune[1:]).out == "No notice is waiting or set aside\n"
    assert cli(*prune, "--keep", "0s").out == "Dropped 3 journal lines\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--webhook", "http://127.0.0.1/hunter2"], "set STATEMACHINE_WEBHOOK_SECRET"),
        (["--webhook", "hunter2"], "expected a URL"),
        (["--notify", "nosuch://hunter2"], "Apprise cannot use this URL"),
        (["--notify", "json://127.0.0.1/hunter2,json://127.0.0.1"], "a --notify of its own"),
        (["--notify", "json://[hunter2"], "Apprise cannot use this URL"),
        (["--notify", "json://127.0.0.1/hunter2", "--notify-after", "soon"], "--notify-after"),
        (["--notify-finished"], "give --notify too"),
        (["--notify", "a=json://127.0.0.1/hunter2", "--notify", "a=json://127.0.0.1"], "notify-a"),
        (["attention", "--notify", "json://127.0.0.1/hunter2"], "has no output person_needed"),
    ],
)
def test_a_bad_option_is_refused_unquoted_before_a_store_is_made(
    cli, tmp_path, monkeypatch, args, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STATEMACHINE_WEBHOOK_SECRET", raising=False)
    ran = cli("serve", "--port", 0, *args)
    assert (ran.status, message in ran.err, "hunter2" in ran.err) == (2, True, False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("module", "flag"), [("apprise", "--notify"), ("standardwebhooks", "--webhook")]
)
def test_a_missing_extra_is_named(cli, monkeypatch, module, flag):
    monkeypatch.setitem(sys.modules, module, None)
    ran = cli("serve", "--port", 0, flag, "http://127.0.0.1")
    assert (ran.status, f"{flag} needs an extra: pip install '.[notices]'" in ran.err) == (1, True)
