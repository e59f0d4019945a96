"""Sessions of the real programs, on a mock model. tests/real_coding_agents records them."""

import json
from itertools import groupby
from pathlib import Path

import pytest

from statemachine import Engine, ManualClock
from statemachine.integrations.coding_agents.live import LiveSessions
from tests.support import FIXTURES

FOLDER = FIXTURES / "coding_agents"
TURN, WAIT = "working idle ", "working waiting working idle "
# A refusal fires no hook that says so: the wait ends with its turn.
REFUSED = "working waiting idle "
COMMON = f"idle {TURN}{WAIT}{REFUSED}{WAIT}"
FAILED_AFTER_A_TOOL = "recovering waiting recovering "


def lines_of(name, home):
    text = (FOLDER / f"{name}.jsonl").read_text().replace('"~/', f'"{home}/')
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("program", ["claude-code", "codex", "gemini"])
def test_with_the_programs_files_the_office_is_right_at_each_moment(program, office, tmp_path):
    lines = lines_of(program, tmp_path) + lines_of(f"{program}-between", tmp_path)
    lines.sort(key=lambda line: line["t"])
    clock, outputs, moments = ManualClock(lines[0]["t"]), [], []
    with Engine(office, clock=clock, params={"cooldown_time": "1s"}) as engine:
        engine.subscribe(on_output=outputs.append)
        live = LiveSessions(engine, engine.send_all)
        for line in lines:
            clock.advance_to(line["t"])
            now = round(line["t"] * 1000)
            if "payload" in line:
                live.hear(program, line["payload"], now)
            elif "file" in line:
                (file := Path(line["file"])).parent.mkdir(parents=True, exist_ok=True)
                with file.open("w" if "write" in line else "a") as stream:
                    print(json.dumps(line.get("write") or line["append"]), file=stream)
                live.look(now)
            else:
                shown = [
                    (each.state, line["note"] in (each.note or "")) for each in engine.snapshots()
                ]
                assert shown == ([(line["state"], True)] if line["state"] else []), line["moment"]
                moments.append(line["moment"])
    assert {"granted, and done", "refused", "a sub-agent", "interrupted"} <= set(moments)
    needs = [output.data["kind"] for output in outputs if output.output == "person_needed"]
    assert needs == ["approval", "approval", "answer", "approval", "error", "approval", "error"]
    assert outputs[-1].output == "person_released"


@pytest.mark.parametrize(
    ("program", "rest"),
    [
        # Claude Code takes a turn of its own after each sub-agent and background command.
        (
            "claude-code",
            f"{TURN * 2}{WAIT}{TURN * 4}working error {FAILED_AFTER_A_TOOL}error recovering",
        ),
        # No hook of Codex's tells of a failure.
        ("codex", f"{TURN}{WAIT}{TURN * 2}{WAIT}{TURN}"),
        # Nor of Gemini CLI's, of one that follows a tool.
        ("gemini", f"{TURN}{WAIT}{TURN}working error {FAILED_AFTER_A_TOOL}"),
    ],
)
def test_the_hooks_alone_replay(program, rest, cli):
    ran = cli("run", "office", FOLDER / f"{program}.jsonl", "--from", program, "--json")
    assert (ran.status, ran.err) == (0, "")
    states = [state for state, _ in groupby(each["state"] for each in ran.snapshots)]
    assert states == (COMMON + rest).split()
    assert len({each["agent"] for each in ran.snapshots}) == 1
    assert ran.snapshots[-1]["meta"]["stale"]


def test_a_bad_line_is_named_and_the_rest_replay(cli):
    good = {"t": 5, "payload": {"hook_event_name": "UserPromptSubmit", "session_id": "s"}}
    lines = [good["payload"], {"t": 1, "payload": []}, good | {"t": "soon"}, good]
    typed = "\ufeff" + "\r\n".join(map(json.dumps, lines))
    ran = cli("run", "office", "-", "--from", "codex", "--json", stdin=typed.encode())
    assert (ran.status, ran.snapshots[-1]["state"]) == (1, "working")
    first, second, third = ran.err.splitlines()
    assert first == "<stdin>:1: expected an object with t and payload"
    assert second.endswith("an object with hook_event_name and session_id")
    assert "'soon'" in third
