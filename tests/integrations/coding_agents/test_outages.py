"""Fifty sessions, and two real services on one store that are stopped and killed at random.

With THOROUGH=1 each hook is the real command, the stop lasts a minute, and there are more kills.
"""

import json
import random
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import groupby

from statemachine.integrations.coding_agents.hook import append, spool_folder
from statemachine.integrations.coding_agents.settings import hook_command
from tests.integrations.notices.receiving import SECRET, Receiving
from tests.ports import reserved_port
from tests.server.served import Served, eventually
from tests.support import rounds

SESSIONS, KILLS, STOP_SECONDS, IS_REAL = 50, rounds(2, 20), rounds(0, 60), rounds(False, True)
BASH = {"tool_name": "Bash", "tool_use_id": "a"}
ASK = {"tool_name": "AskUserQuestion", "tool_use_id": "b"}
ASKING = [("UserPromptSubmit", {}), ("PreToolUse", BASH), ("PermissionRequest", BASH)]
TURN = [*ASKING, ("PostToolUse", BASH), ("PreToolUse", ASK), ("PostToolUse", ASK), ("Stop", {})]
TOLD = ["approval", "approved", "answer", "answered"]
# Each kind of session: its hooks, all that must be told of it, and its last state.
SCRIPTS = [
    ([*TURN, *ASKING], [*TOLD, "approval"], "waiting"),
    ([*TURN, *ASKING, ("SessionEnd", {})], [*TOLD, "approval", "withdrawn"], None),
    ([*TURN, ("StopFailure", {}), ("SessionEnd", {})], [*TOLD, "error"], "error"),
]


def fire(port, payload):
    if IS_REAL:
        command = ["sh", "-c", hook_command("claude-code", port)]
        subprocess.run(command, input=json.dumps(payload).encode(), check=True)
    else:
        append(spool_folder(port), "claude-code", payload, {}, time.time_ns())


def shuffled_hooks(chance):
    """Sessions take turns at random. A session's end follows its last hook at once."""
    left = {number: list(SCRIPTS[number % 3][0]) for number in range(SESSIONS)}
    while left:
        number = chance.choice(list(left))
        count = 2 if left[number][1:] == [("SessionEnd", {})] else 1
        hooks, left[number] = left[number][:count], left[number][count:]
        yield number, [{"hook_event_name": n, "session_id": str(number)} | f for n, f in hooks]
        if not left[number]:
            del left[number]


def shown(served):
    return {each["agent"]: each["state"] for each in served.get("api/agents")}


def test_every_need_is_shown_and_told_and_no_release_is_false(tmp_path, monkeypatch, request):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    chance, receiver = random.Random(1), Receiving()
    request.addfinalizer(receiver.close)

    def serve(port):
        options = "--port", port, "--webhook", f"http://{receiver.address}"
        served = Served(tmp_path, *options, STATEMACHINE_WEBHOOK_SECRET=SECRET)
        request.addfinalizer(served.process.kill)
        return served

    request.addfinalizer((held := ExitStack()).close)
    ports = [held.enter_context(reserved_port()) for _ in range(2)]
    services = [serve(port) for port in ports]
    hooks = list(shuffled_hooks(chance))
    stop, restart = len(hooks) // 5, 2 * len(hooks) // 5
    kills = chance.sample(range(restart + 1, len(hooks)), KILLS)
    for turn, (number, payloads) in enumerate(hooks):
        for payload in payloads:
            fire(ports[number % 2], payload)
        if turn == stop:
            assert [served.stop() for served in services] == [0, 0]
        elif turn == restart:
            time.sleep(STOP_SECONDS)
            services = [serve(port) for port in ports]
        elif turn in kills:
            time.sleep(chance.uniform(0, 0.2))
            services[victim := chance.randrange(2)].process.kill()
            services[victim].process.wait()
            services[victim] = serve(ports[victim])

    scripts = {f"claude-code:{number}": SCRIPTS[number % 3] for number in range(SESSIONS)}
    floor = {agent: script[2] for agent, script in scripts.items() if script[2]}
    expected = {agent: script[1] for agent, script in scripts.items()}

    def told():
        """A webhook may get a message again after a crash, under the same id."""
        found = defaultdict(list)
        for post in {post.id: post for post in receiver.taken}.values():
            message = post.verified["data"]
            found[message["agent"]].append(message["data"].get("outcome", message["data"]["kind"]))
        return found

    eventually(lambda: sum(map(len, told().values())) >= sum(map(len, expected.values())), 60)
    assert told() == expected
    eventually(lambda: all(shown(served) == floor for served in services))
    for agent, (_, outputs, _) in scripts.items():
        history = services[0].get(f"api/agents/{agent}/history")
        needs = [each["meta"]["needs_person"] for each in history]
        assert [need for need, _ in groupby(needs) if need] == outputs[::2]
