"""Each real program, connected to a real service, and what the office shows at each moment."""

import os
import shutil
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.real_coding_agents.model import Model
from tests.real_coding_agents.recorder import Recorder
from tests.real_coding_agents.terminal import Terminal
from tests.server.served import Served, eventually

ASKING = {"claude-code": "Do you want to", "codex": "Would you like", "gemini": "Allow execution"}
SHELL = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command"}
SANDBOXED = {"defaultMode": "default", "allow": ["Bash"]}


class Rig:
    def __init__(self, program, folder, more_settings):
        self.model = Model()
        self.served = Served(folder, "--param", "cooldown_time=1s")
        self.recorder = Recorder(folder / "home")
        port = urlsplit(self.served.url).port
        self.terminal = Terminal(program, folder / "home", self.model.url, port, more_settings)

    def shows(self, moment, state, note="", seconds=30, replays=True):
        """It must come true, and stay so for a while. Without `replays` it needs the process."""

        def holds():
            found = [(each["state"], each["note"] or "") for each in self.served.get("api/agents")]
            return [(shown, note in said) for shown, said in found] == [(state, True)] * bool(state)

        eventually(holds, seconds)
        time.sleep(1)
        assert holds(), moment
        if replays:
            self.recorder.mark(moment=moment, state=state, note=note)
        print(f"{self.terminal.program}: {moment}: {state} {note}")

    def hold(self, prompt):
        self.model.is_holding.clear()
        self.model.released.clear()
        self.terminal.say(prompt)
        assert self.model.is_holding.wait(60)
        # Long enough for the office to hear of it, so that an earlier `idle` cannot pass.
        time.sleep(1)

    def hold_its_own_request(self, command):
        self.model.holds_all = True
        self.hold(command)
        self.model.holds_all = False

    def agents(self):
        return [each["agent"] for each in self.served.get("api/agents")]

    def save(self, name):
        steps = self.served.http.get("api/steps").text
        for private in ("SECRET", "MOCK", str(self.terminal.home)):
            assert private not in steps
        if os.environ.get("RECORD"):
            self.recorder.save(name, self.terminal.log)

    def close(self):
        print(self.terminal.screen, self.served.get("api/agents"), self.served.log)
        self.terminal.close()
        self.recorder.close()
        self.model.shutdown()
        self.served.stop()


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(program, more_settings=None):
            rig = Rig(program, tmp_path, more_settings)
            stack.callback(rig.close)
            return rig

        yield started


@pytest.mark.parametrize("program", ASKING)
def test_turns(start, program, tmp_path):
    rig = start(program)
    terminal = rig.terminal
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
    running = f"Using {SHELL[program]}"
    rig.shows("granted, and running", "working", running, 4, replays=program == "claude-code")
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
    rig.model.refusal = 400
    terminal.press("Enter")
    rig.shows("a provider failure after a tool", "error", "The provider failed")
    rig.model.refusal = None
    terminal.say("MOCK_TURN")
    rig.shows("the next turn", "idle")

    terminal.leave()
    rig.shows("the session's end", None)
    rig.save(program)


def clear_and_resume(rig, listing):
    """Codex and Gemini CLI may say nothing of a session until its next prompt."""
    terminal, first = rig.terminal, rig.agents()
    terminal.say("/clear")
    rig.hold("MOCK_HOLD")
    rig.model.released.set()
    eventually(lambda: first[0] not in rig.agents())
    rig.shows("/clear", "idle")
    terminal.say("/resume")
    terminal.sees(listing)
    terminal.press("Down", "Enter")
    rig.hold("MOCK_HOLD")
    rig.model.released.set()
    eventually(lambda: rig.agents() == first)
    rig.shows("/resume", "idle")


def die_and_fail_headless(rig):
    terminal = rig.terminal
    terminal.say("MOCK_EXEC")
    rig.shows("an approval", "waiting", "Needs approval")
    rig.recorder.mark(killed=terminal.kill())
    rig.shows("a killed process", None, seconds=3)

    rig.recorder.mark(headless=True)
    terminal.run_headless("MOCK_TURN")
    rig.shows("a headless run", None, seconds=3)
    terminal.run_headless("MOCK_FAIL")
    time.sleep(2)
    rig.shows("a failed headless run", "error")
    rig.save(f"{terminal.program}-commands")


def test_claude_codes_commands(start):
    rig = start("claude-code")
    terminal = rig.terminal

    terminal.say("MOCK_WORKFLOW_EXEC")
    rig.shows("a workflow's approval", "waiting", "Needs approval: Workflow")
    terminal.press("Enter")
    terminal.sees("Do you want to")
    time.sleep(7)
    rig.shows("a prompt in a workflow", "waiting", "Needs approval: Bash")
    terminal.press("Enter")
    rig.shows("a workflow at work", "working", seconds=4)
    rig.shows("the workflow's end", "idle")

    terminal.say("MOCK_WATCH")
    time.sleep(3)
    rig.shows("a monitor", "working", "Watching a monitor")
    rig.shows("the monitor's end", "idle")

    terminal.say("MOCK_FORM")
    rig.shows("an MCP tool's approval", "waiting", "Needs approval: mcp__forms__ask")
    terminal.press("Enter")
    rig.shows("its form", "waiting", "Needs an answer: forms")
    terminal.press("Escape")
    rig.shows("the form closed", "idle")

    terminal.press("BTab", "BTab")
    terminal.say("MOCK_PLAN")
    rig.shows("a plan's approval", "waiting", "Needs approval: ExitPlanMode")
    terminal.press("Enter")
    rig.shows("the plan approved", "idle")

    rig.hold_its_own_request("/compact")
    rig.shows("compaction", "working", "Compacting")
    rig.model.released.set()
    rig.shows("compacted", "idle")

    first = rig.agents()
    terminal.say("/clear")
    eventually(lambda: rig.agents() not in (first, []))
    rig.shows("/clear", "idle")
    terminal.say("/resume")
    terminal.sees("Resume session")
    time.sleep(2)
    rig.shows("a menu", "idle")
    terminal.press("Enter")
    eventually(lambda: rig.agents() == first)
    rig.shows("/resume", "idle")
    die_and_fail_headless(rig)


def test_claude_codes_sandbox(start):
    if not (shutil.which("bwrap") and shutil.which("socat")):
        pytest.skip("Claude Code's sandbox needs bubblewrap and socat")
    rig = start("claude-code", {"sandbox": {"enabled": True}, "permissions": SANDBOXED})
    rig.terminal.say("MOCK_FETCH")
    rig.terminal.sees("in the sandbox?")
    rig.shows("a sandbox prompt", "waiting", "Needs approval")
    rig.terminal.press("C-x", "o")
    rig.shows("allowed", "idle", seconds=5)
    rig.save("claude-code-sandbox")


def test_codexs_commands(start):
    rig = start("codex")
    terminal = rig.terminal

    terminal.press("BTab")
    terminal.say("MOCK_PLAN")
    terminal.sees("Implement this plan?")
    rig.shows("a plan's approval", "waiting", "Needs an answer: the plan")
    terminal.press("Enter")
    rig.shows("the plan approved", "idle")

    rig.hold_its_own_request("/compact")
    rig.shows("compaction", "working", "Compacting")
    rig.model.released.set()
    rig.shows("compacted", "idle")

    rig.hold_its_own_request("/review this")
    rig.shows("/review", "working")
    rig.model.released.set()
    rig.shows("reviewed", "idle", seconds=5)

    clear_and_resume(rig, listing="MOCK_PLAN")
    die_and_fail_headless(rig)


def test_codexs_automatic_review(start):
    rig = start("codex", 'approvals_reviewer = "auto_review"')
    rig.hold("MOCK_EXEC")
    rig.shows("automatic review", "working", "Reviewing Bash automatically")
    rig.model.released.set()
    rig.shows("allowed, and done", "idle")
    assert "person_needed" not in rig.served.http.get("api/steps").text
    rig.save("codex-review")


def test_geminis_commands(start):
    rig = start("gemini")
    terminal = rig.terminal

    terminal.say("MOCK_PLAN")
    rig.shows("an approval of plan mode", "waiting", "Needs approval: enter_plan_mode")
    terminal.press("Enter")
    rig.shows("in plan mode", "idle")
    terminal.press("BTab")

    rig.hold_its_own_request("/compress")
    rig.shows("compaction", "working", "Compacting")
    rig.model.released.set()
    rig.shows("compacted", "idle")

    clear_and_resume(rig, listing="Chat Sessions")
    die_and_fail_headless(rig)
