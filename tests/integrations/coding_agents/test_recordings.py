"""Sessions of the real programs, on a mock model. tests/real_coding_agents records them."""

import json
from itertools import groupby
from pathlib import Path

import pytest

from statemachine import Engine, ManualClock
from statemachine.integrations.coding_agents import processes
from statemachine.integrations.coding_agents.hook import append, this_host
from statemachine.integrations.coding_agents.live import LiveSessions
from tests.support import FIXTURES

FOLDER = FIXTURES / "coding_agents"
TURN, WAIT = "working idle ", "working waiting working idle "
# Only Claude Code's hooks tell of a refusal. Elsewhere the wait ends with its turn.
REFUSED = "working waiting idle "
TURNS_NEEDS = "approval approval answer approval error approval error"
FAILED_AFTER_A_TOOL = "recovering waiting recovering "


def lines_of(name, home):
    text = (FOLDER / f"{name}.jsonl").read_text().replace('"~/', f'"{home}/')
    return [json.loads(line) for line in text.splitlines()]


def with_looks(lines):
    """`serve` looks at the files twice a second."""
    first, last = (int(2 * pick(line["t"] for line in lines)) for pick in (min, max))
    return sorted([*lines, *({"t": n / 2} for n in range(first, last))], key=lambda x: x["t"])


@pytest.mark.parametrize(
    ("session", "moment", "needs"),
    [
        ("claude-code", "a sub-agent", TURNS_NEEDS),
        ("codex", "a sub-agent", TURNS_NEEDS),
        ("gemini", "a sub-agent", TURNS_NEEDS),
        (
            "claude-code-commands",
            "a prompt in a workflow",
            "approval approval approval answer approval approval error",
        ),
        ("claude-code-sandbox", "a sandbox prompt", "approval"),
        ("codex-commands", "/review", "answer approval error"),
        ("codex-review", "automatic review", ""),
        ("gemini-commands", "/resume", "approval approval error"),
    ],
)
def test_the_office_is_right_at_each_moment(session, moment, needs, office, tmp_path, monkeypatch):
    program = next(name for name in ("claude-code", "codex", "gemini") if name in session)
    lines = with_looks(lines_of(session, tmp_path) + lines_of(f"{session}-between", tmp_path))
    clock, moments, killed, process = ManualClock(lines[0]["t"]), [], [], {"host": this_host()}
    monkeypatch.setattr(processes, "is_alive", lambda pid, *_: pid not in killed)
    monkeypatch.setattr(processes, "notice_approved_commands", lambda *_: None)
    with Engine(office, clock=clock, store=":memory:", params={"cooldown_time": "1s"}) as engine:
        live, spool = LiveSessions(engine, engine.send_all), tmp_path / "spool"
        for line in lines:
            clock.advance_to(line["t"])
            now = round(line["t"] * 1000)
            if "payload" in line:
                append(spool, program, line["payload"], process | {"pid": line["pid"]}, now * 10**6)
                live.drain(spool)
            elif "file" in line:
                (file := Path(line["file"])).parent.mkdir(parents=True, exist_ok=True)
                with file.open("w" if "write" in line else "a") as stream:
                    print(json.dumps(line.get("write") or line["append"]), file=stream)
            elif "killed" in line:
                killed.append(line["killed"])
            elif "headless" in line:
                process["is_headless"] = True
            elif "moment" in line:
                shown = [
                    (each.state, line["note"] in (each.note or "")) for each in engine.snapshots()
                ]
                assert shown == ([(line["state"], True)] if line["state"] else []), line["moment"]
                moments.append(line["moment"])
            else:
                live.look(now)
        outputs = [output for step in engine.steps() for output in step.outputs]
    assert moment in moments
    told = [each.data["kind"] for each in outputs if each.output == "person_needed"]
    assert told == needs.split()


@pytest.mark.parametrize(
    ("program", "rest"),
    [
        # Claude Code takes a turn of its own after each sub-agent and background command.
        (
            "claude-code",
            f"{WAIT * 2}{TURN * 2}{WAIT}{TURN * 4}"
            f"working error {FAILED_AFTER_A_TOOL}error recovering",
        ),
        # No hook of Codex's tells of a failure.
        ("codex", f"{REFUSED}{WAIT}{TURN}{WAIT}{TURN * 2}{WAIT}{TURN}"),
        # Nor of Gemini CLI's, of one that follows a tool.
        ("gemini", f"{REFUSED}{WAIT}{TURN}{WAIT}{TURN}working error {FAILED_AFTER_A_TOOL}"),
    ],
)
def test_the_hooks_alone_replay(program, rest, cli):
    ran = cli("run", "office", FOLDER / f"{program}.jsonl", "--from", program, "--json")
    assert (ran.status, ran.err) == (0, "")
    states = [state for state, _ in groupby(each["state"] for each in ran.snapshots)]
    assert states == f"idle {TURN}{WAIT}{rest}".split()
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
