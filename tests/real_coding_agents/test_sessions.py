"""Each real program, connected to a real service, and what the office shows at each moment."""

import os
import time
from urllib.parse import urlsplit

import pytest

from tests.real_coding_agents.model import Model
from tests.real_coding_agents.recorder import Recorder
from tests.real_coding_agents.terminal import TOKEN, Terminal
from tests.server.served import Served, eventually

ASKING = {"claude-code": "Do you want to", "codex": "Would you like", "gemini": "Allow execution"}
SHELL = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command"}


class Rig:
    def __init__(self, program, folder):
        self.model = Model()
        self.served = Served(folder, "--param", "cooldown_time=1s", STATEMACHINE_TOKEN=TOKEN)
        self.recorder = Recorder(folder / "home")
        port = urlsplit(self.served.url).port
        self.terminal = Terminal(program, folder / "home", self.model.url, port)

    def shows(self, moment, state, note="", seconds=30):
        """It must come true, and stay so for a while."""

        def holds():
            found = [(each["state"], each["note"] or "") for each in self.served.get("api/agents")]
            return [(shown, note in said) for shown, said in found] == [(state, True)] * bool(state)

        eventually(holds, seconds)
        time.sleep(1)
        assert holds(), moment
        self.recorder.mark(moment=moment, state=state, note=note)
        print(f"{self.terminal.program}: {moment}: {state} {note}")

    def hold(self, prompt):
        self.model.is_holding.clear()
        self.model.released.clear()
        self.terminal.say(prompt)
        assert self.model.is_holding.wait(60)


@pytest.fixture(params=ASKING)
def rig(request, tmp_path):
    rig = Rig(request.param, tmp_path)
    yield rig
    print(rig.terminal.screen, rig.served.get("api/agents"), rig.served.log)
    rig.terminal.close()
    rig.recorder.close()
    rig.model.shutdown()
    rig.served.stop()


def test_the_office_is_right_at_each_moment(rig, tmp_path):
    terminal, program = rig.terminal, rig.terminal.program
    approval = f"Needs approval: {SHELL[program]}"

    rig.hold("MOCK_HOLD")
    rig.shows("a turn", "working")
    assert rig.served.get("api/office/presence")["agents"][0]["name"] == "shop"
    rig.model.released.set()
    rig.shows("its end", "idle")

    terminal.say("MOCK_EXEC")
    terminal.sees(ASKING[program])
    rig.shows("an approval", "waiting", approval)
    terminal.press("Enter")
    if program == "claude-code":
        rig.shows("granted, and running", "working", "Using Bash", seconds=4)
    rig.shows("granted, and done", "idle")
    assert (tmp_path / "home/shop/SECRET.txt").exists()

    terminal.say("MOCK_EXEC")
    rig.shows("a second approval", "waiting", approval)
    terminal.press("4" if program == "claude-code" else "3")
    rig.shows("refused", "idle", seconds=5)

    # Codex asks questions only in its plan mode.
    terminal.press(*["BTab"] * (program == "codex"))
    terminal.say("MOCK_ASK")
    rig.shows("a question", "waiting", "Needs an answer")
    terminal.press("Enter")
    rig.shows("answered", "idle")
    terminal.press(*["BTab"] * (program == "codex"))

    rig.hold("MOCK_SPAWN_HOLD")
    time.sleep(2)
    rig.shows("a sub-agent", "working", "Sub-agent")
    rig.model.released.set()
    rig.shows("the sub-agent's end", "idle")

    terminal.say("MOCK_SPAWN_EXEC")
    rig.shows("a sub-agent's approval", "waiting", approval)
    terminal.press("Enter")
    rig.shows("the sub-agent's command done", "idle")

    rig.hold("MOCK_HOLD")
    rig.shows("a slow turn", "working")
    terminal.press("Escape")
    rig.shows("interrupted", "idle", seconds=5)

    if program == "claude-code":
        terminal.say("MOCK_DETACH")
        time.sleep(2)
        rig.shows("a command in the background", "idle", seconds=3)
        time.sleep(8)

    terminal.say("MOCK_FAIL")
    rig.shows("a provider failure", "error", "The provider failed")
    terminal.say("MOCK_EXEC")
    rig.shows("an approval after it", "waiting", approval)
    rig.model.is_failing = True
    terminal.press("Enter")
    rig.shows("a provider failure after a tool", "error", "The provider failed")
    rig.model.is_failing = False
    terminal.say("MOCK_TURN")
    rig.shows("the next turn", "idle")

    assert "SECRET" not in (steps := rig.served.http.get("api/steps").text)
    assert "MOCK" not in steps
    assert str(tmp_path) not in steps
    terminal.leave()
    rig.shows("the session's end", None)
    if os.environ.get("RECORD"):
        rig.recorder.save(program, terminal.log)
