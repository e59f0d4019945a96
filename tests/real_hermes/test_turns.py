"""Real turns with the plugin, against a mock model."""

import json
import subprocess
import sys
import time
from pathlib import Path
from queue import Queue
from threading import Event

import psutil
import pytest
from hermes_cli.plugins import VALID_HOOKS

from tests.real_hermes.test_board import GO, NO_GO, PACKET
from tests.support import ROOT


def states(cli, hermes, agent="default"):
    return [line["state"] for line in cli("history", agent, "--store", hermes.store, "--json").json]


def test_the_office_shows_a_turn_that_succeeds_and_one_that_fails(hermes, cli, monkeypatch):
    hermes.configure(plugins={})
    assert hermes("plugins", "enable", "statemachine", "--no-allow-tool-override").returncode == 0
    monkeypatch.setenv("STATEMACHINE_HOOK_LOG", "hooks.jsonl")
    hermes.model.script = ["Hello.", 401]

    assert hermes("-z", "A private word").stdout == "Hello.\n"
    assert states(cli, hermes) == ["idle", "working", "idle"]
    assert "401" in hermes("-z", "Again").stdout
    assert states(cli, hermes) == ["idle", "working", "idle", "working", "error"]

    replayed = cli("run", "office", "hooks.jsonl", "--from", "hermes-hooks", "--json").snapshots
    assert [line["state"] for line in replayed] == states(cli, hermes)
    assert "private" not in (hermes.root.parent / "hooks.jsonl").read_text()


@pytest.fixture
def long_lived(hermes, cli, monkeypatch):
    """Gives a function that writes a line to it, and waits until an agent's history is as given."""
    monkeypatch.setenv("STATEMACHINE_HOOK_LOG", "hooks.jsonl")
    command = [sys.executable, Path(__file__).with_name("long_lived.py"), hermes.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:

        def write(line, agent, story):
            print(line, file=process.stdin, flush=True)
            deadline = time.monotonic() + 180
            while (seen := " ".join(states(cli, hermes, agent))) != story:
                assert story.startswith(seen)
                assert time.monotonic() < deadline, seen
                time.sleep(0.5)

        yield write
        process.kill()


def test_a_question_is_waiting_until_it_is_answered(hermes, long_lived):
    seen, heard = Event(), Queue()

    def hold_the_turn_open(result):
        heard.put(result)
        seen.wait(180)
        return "Done."

    question = {"question": "Which region?", "choices": ["north", "south"]}
    hermes.model.script = [("clarify", question), hold_the_turn_open]
    long_lived("default", "default", "idle working waiting")
    long_lived("north", "default", "idle working waiting working")
    seen.set()
    # The office shows `working` before Hermes has passed the answer to the model.
    assert heard.get(timeout=180)["user_response"] == "north"


def test_each_profile_has_its_own_turns_and_one_with_no_closing_hook_ends(hermes, long_lived):
    hermes.configure("cto")
    hermes.model.script = ["Hello."] + [("no_such_tool", {})] * 3
    long_lived("default", "default", "idle working idle")
    long_lived("cto", "cto", "idle working error")
    assert Path("hooks.jsonl").read_text().count("on_session_end") == 1


def test_the_docs_account_for_every_hook():
    page = (ROOT / "docs" / "hermes-hooks.md").read_text("utf-8")
    assert [hook for hook in VALID_HOOKS if f"`{hook}`" not in page] == []


def test_a_fallback_that_succeeds_is_degraded_and_never_an_error(hermes, cli):
    spare = {"provider": "custom", "model": "spare", "base_url": hermes.url, "api_key": "mock"}
    hermes.configure(fallback_providers=[spare])
    hermes.model.script = [401, "Saved."]
    assert "Saved." in hermes("chat", "-Q", "-q", "Hello").stdout
    assert hermes.model.models == ["mock-model", "spare"]
    assert states(cli, hermes) == ["idle", "working", "degraded", "degraded"]


def test_a_store_that_cannot_be_opened_does_not_stop_the_agent(hermes):
    hermes.store.write_text("These are my notes.")
    hermes.model.script = ["Hello."]
    done = hermes("-z", "Hello")
    assert (done.returncode, done.stdout, done.stderr) == (0, "Hello.\n", "")
    assert hermes.store.read_text() == "These are my notes."


def test_the_orchestrator_dispatches_and_a_worker_must_hand_back_an_envelope(hermes, cli):
    model = hermes.model
    hermes.configure("cto")
    model.script = [
        ("statemachine_choose_mode", {"title": "Review", "durable": True, "packet": PACKET}),
        lambda chosen: (chosen["tool"], chosen["arguments"]),
    ]
    hermes("-z", "Have the launch reviewed")
    task = json.loads(model.results[-1])["task_id"]

    model.script = [
        ("kanban_complete", {"summary": "Looks fine."}),
        ("kanban_complete", {"summary": "Looks fine.", "metadata": {"role_output": GO}}),
    ]
    hermes("kanban", "dispatch")
    events = json.loads(hermes("kanban", "show", task, "--json").stdout)["events"]
    [pid] = [event["payload"]["pid"] for event in events if event["kind"] == "spawned"]
    wait_for_exit(pid)
    assert "role and verdict are missing" in model.results[-2]
    assert json.loads(model.results[-1])["ok"]
    assert states(cli, hermes, "cto") == ["idle", "working", "idle"]

    model.script = [
        ("statemachine_routing", {}),
        ("statemachine_brief", {"task_ids": [task], "outputs": [json.dumps(NO_GO)]}),
    ]
    hermes("-z", "Who is free, and where do we stand?")
    routing, brief = map(json.loads, model.results[-2:])
    assert routing["ranked"][0] == {"agent": "cto", "state": "idle", "why": "Free to take work."}
    assert brief["standing"] == "Held: no_go from legal; go from cto."


def wait_for_exit(pid):
    """The dispatcher has gone, so nothing may be left to reap its worker."""
    try:
        worker = psutil.Process(pid)
        for _ in range(900):
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.1)
    except psutil.NoSuchProcess:
        return
    worker.kill()
    raise AssertionError("the worker did not end")
