import json
import os
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from statemachine.integrations.coding_agents import hook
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
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_STATE_HOME"):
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
    assert ([each["command"] for each in ours["hooks"]], theirs) == (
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
    assert "only in folders that you have trusted" in ran.err
    file.unlink()
    cli("connect", "gemini")
    assert json.loads(ran.out) == json.loads(file.read_text())


def fire(command, name, caller=(), **fields):
    """It must end by itself, and say nothing."""
    payload = {"hook_event_name": name, "session_id": "s"} | fields
    options = {"input": json.dumps(payload).encode(), "capture_output": True, "timeout": 20}
    done = subprocess.run([*caller, "/bin/sh", "-c", command], check=False, **options)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def spooled(home):
    return sorted(home.glob(".local/state/statemachine/spool/*/*"))


def test_the_hook_reaches_a_service_that_has_a_token_as_does_an_earlier_releases(home, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    served = Served(home, STATEMACHINE_TOKEN="word")
    try:
        command = hook_command("codex", port := urlsplit(served.url).port)
        fire(command, "PreToolUse", tool_response="x" * 8_000_000)
        served.shows("codex:s", "working")
        fire(command.replace(hook.spool_folder(port), ""), "Stop")
        served.shows("codex:s", "idle")
    finally:
        assert served.stop() == 0


def test_the_hook_lets_the_agent_go_on_whatever_is_wrong(home):
    command = hook_command("codex", 1)
    fire(command.replace("hook.py", "gone.py"), "Stop")
    fire(f"echo '[' | {command}", "Stop")
    (home / ".local").write_text("A file, where the spool's folder should be")
    fire(command, "Stop")


def test_the_spool_is_private_and_holds_no_words(home):
    words = dict.fromkeys(["prompt", "message", "error", "reason", "prompt_response"], "SECRET")
    words |= {key: {"command": "SECRET"} for key in ("tool_input", "tool_response", "details")}
    tasks = [{"id": "t", "type": "shell", "command": "SECRET", "description": "SECRET"}]
    fire(hook_command("claude-code", 1), "PostToolUseFailure", background_tasks=tasks, **words)
    (file,) = spooled(home)
    assert "SECRET" not in file.read_text()
    assert [each.stat().st_mode & 0o777 for each in (file, file.parent)] == [0o600, 0o700]


@pytest.mark.parametrize(("name", "is_known"), [("gemini", True), ("wrapper", False)])
def test_the_hook_names_its_caller_only_if_that_is_the_program(home, name, is_known):
    (script := home / name).write_text("import subprocess, sys; subprocess.run(sys.argv[1:])")
    fire(hook_command("gemini", 1), "BeforeAgent", caller=[sys.executable, script])
    assert ("pid" in json.loads(spooled(home)[0].read_text())["hook"]["process"]) == is_known


@pytest.mark.skipif(not shutil.which("ps"), reason="it needs ps")
def test_without_proc_a_process_is_described_by_ps(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    parent, words = hook._describe(os.getpid())
    assert (parent, bool(words)) == (os.getppid(), True)


def test_a_full_spool_drops_its_oldest_hooks(tmp_path, monkeypatch):
    monkeypatch.setattr(hook, "SPOOL_HOOKS", 10)
    for microsecond in range(1, 65):
        hook.append(tmp_path / "spool", "codex", {}, {}, microsecond * 1000)
    left = sorted(int(file.name.partition("-")[0]) for file in (tmp_path / "spool").iterdir())
    assert left == list(range(55_000, 65_000, 1000))
