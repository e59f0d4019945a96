import json
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from statemachine.integrations.coding_agents.settings import hook_command
from tests.server.served import Served

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
THEIRS = {"matcher": "*", "hooks": [{"type": "command", "command": "say héllo"}]}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in FILES.values():
        (tmp_path / name).parent.mkdir()
    return tmp_path


@pytest.mark.parametrize("program", FILES)
def test_connecting_keeps_the_users_settings_and_removing_gives_them_back(program, cli, home):
    settings = {"hooks": {"SessionStart": [THEIRS], "SessionEnd": [THEIRS]}, "theme": "dark"}
    file, written = home / FILES[program], json.dumps(settings, indent=4, ensure_ascii=False) + "\n"
    file.write_text(written)
    assert f"Added the hooks to {file}" in cli("connect", program).out
    assert "already" in cli("connect", program).out
    theirs, ours = json.loads(file.read_text())["hooks"]["SessionStart"]
    assert (theirs, ours["hooks"][0]["command"]) == (THEIRS, hook_command(program, 8750))
    assert "Removed" in cli("connect", program, "--remove").out
    assert file.read_text() == written


def test_another_installations_hook_is_replaced_where_it_stands(cli, home):
    old = {"hooks": [{"command": "/old/statemachine/integrations/coding_agents/hook.py codex 1"}]}
    (file := home / FILES["codex"]).write_text(json.dumps({"hooks": {"Stop": [old, THEIRS]}}))
    cli("connect", "codex", "--port", 9000)
    ours, theirs = json.loads(file.read_text())["hooks"]["Stop"]
    assert ([hook["command"] for hook in ours["hooks"]], theirs) == (
        [hook_command("codex", 9000)],
        THEIRS,
    )


def test_a_linked_private_file_with_a_bom_stays_linked_and_private(cli, home):
    (real := home / "dotfile").write_bytes(b'\xef\xbb\xbf{\r\n\t"a": 1\r\n}')
    real.chmod(0o600)
    (home / FILES["gemini"]).symlink_to(real)
    assert cli("connect", "gemini").status == 0
    assert (list(json.loads(real.read_text())), real.stat().st_mode & 0o777) == (
        ["a", "hooks"],
        0o600,
    )


def test_the_programs_own_variable_moves_its_settings(cli, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder := home / "else" / "where"))
    assert "no hooks" in cli("connect", "claude-code", "--remove").out
    assert not folder.exists()
    cli("connect", "claude-code")
    assert "Stop" in json.loads((folder / "settings.json").read_text())["hooks"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (b'{\n// mine\n"a": 1}', "line 2"),
        (b'{"a": 1, "a": 2}', "a key is repeated"),
        ("{}".encode("utf-16"), "utf-8"),
        (b"[]", "expected an object"),
        (b'{"hooks": {"AfterAgent": {}}}', "lists under 'hooks'"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_alone(written, cause, cli, home):
    (file := home / FILES["gemini"]).write_bytes(written)
    ran = cli("connect", "gemini")
    assert (ran.status, file.read_bytes()) == (1, written)
    assert ran.err.startswith(f"{file} is left as it was")
    assert cause in ran.err


def fire(command, hook, size=0, **environment):
    """It must end by itself, and say nothing."""
    payload = {"hook_event_name": hook, "session_id": "s", "tool_response": "x" * size}
    options = {"input": json.dumps(payload).encode(), "capture_output": True, "timeout": 4}
    done = subprocess.run(["/bin/sh", "-c", command], env=environment, check=False, **options)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_the_hook_reaches_a_real_service_with_its_token(home):
    served = Served(home, STATEMACHINE_TOKEN="word")
    try:
        command = hook_command("codex", urlsplit(served.url).port)
        fire(command, "PreToolUse", 8_000_000, STATEMACHINE_TOKEN="word")
        served.shows("codex:s", "working")
        fire(command, "Stop", STATEMACHINE_TOKEN="word")
        served.shows("codex:s", "idle")
    finally:
        assert served.stop() == 0


def test_the_hook_lets_the_agent_go_on_with_the_service_hung_down_or_uninstalled():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        command = hook_command("codex", ours.getsockname()[1])
        fire(command, "Stop")
        fire(command.replace("hook.py", "gone.py"), "Stop")
        ours.listen()
        fire(command, "PostToolUse", 8_000_000)
