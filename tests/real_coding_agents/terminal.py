"""A real coding agent in a terminal, with a home of its own and a mock for a model."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.server.served import eventually

_FORMS = str(Path(__file__).with_name("forms.py"))
_HEADLESS = {"claude-code": "claude -p", "codex": "codex exec", "gemini": "gemini -p"}
# How each is started, what it shows once it takes a prompt, and how it is left.
_PROGRAMS = {
    "claude-code": ("claude", "for shortcuts", "/exit"),
    "codex": ("codex --no-daemon", "Ask Codex", "/quit"),
    "gemini": ("gemini", "Type your message", "/quit"),
}


def _settings(program, model, folder, log, more):
    """The user's own hook, which `connect` must keep, is the one that records."""
    line = '{"t":%s,"pid":%s,"payload":%s}'
    record = f"""printf '{line}\\n' "$(date +%s.%3N)" $PPID "$(cat)" >> {log}"""
    own = {"hooks": [{"type": "command", "command": record}]}
    if program == "claude-code":
        seen = {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True}
        seen["projects"] = {str(folder): {"hasTrustDialogAccepted": True}}
        seen["mcpServers"] = {"forms": {"command": sys.executable, "args": [_FORMS]}}
        manual = {"permissions": {"defaultMode": "default"}} | (more or {})
        return own, {".claude.json": json.dumps(seen), ".claude/settings.json": json.dumps(manual)}
    if program == "codex":
        config = f"""
            model = "mock"
            model_provider = "mock"
            check_for_update_on_startup = false
            approval_policy = "on-request"
            sandbox_mode = "read-only"
            analytics.enabled = false
            features.plugins = false
            model_providers.mock = {{name = "mock", base_url = "{model}/v1"}}
            projects."{folder}".trust_level = "trusted"
            mcp_servers.forms = {{command = "{sys.executable}", args = ["{_FORMS}"]}}
            {more or ""}
        """
        return own, {".codex/config.toml": config, ".codex/hooks.json": "{}"}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"name": "gemini-2.5-flash"},
    }
    return own, {".gemini/settings.json": json.dumps(settings)}


class Terminal:
    def __init__(self, program, home, model, port, more_settings=None):
        self.program, self.home, self.log = program, home, home / "hooks.jsonl"
        self.folder = folder = home / "shop"
        subprocess.run(["git", "init", "--quiet", str(folder)], check=True)
        self._environment = {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "XDG_STATE_HOME": str(home.parent / "state"),
            "ANTHROPIC_BASE_URL": model,
            "ANTHROPIC_AUTH_TOKEN": "mock",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "GOOGLE_GEMINI_BASE_URL": model,
            "GEMINI_API_KEY": "mock",
        }
        own, files = _settings(program, model, folder, self.log, more_settings)
        for name, content in files.items():
            (file := home / name).parent.mkdir(exist_ok=True)
            file.write_text(content)
        connect = sys.executable, "-m", "statemachine", "connect", program, "--port", str(port)
        self._run(*connect)
        settings = json.loads(file.read_text())
        file.write_text(json.dumps(settings | {"hooks": dict.fromkeys(settings["hooks"], (own,))}))
        self._run(*connect)
        command, ready, self._leave = _PROGRAMS[program]
        self._tmux("new-session", "-d", "-x", "120", "-y", "40", "-c", str(folder), command)
        if program == "codex":
            self.sees("Trust all")
            self.press("2", "Enter")
        self.sees(ready)

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p")

    def sees(self, words):
        eventually(lambda: words in self.screen, 120)

    def press(self, *keys):
        for key in keys:
            # Keys that come together are taken for a paste.
            time.sleep(1)
            self._tmux("send-keys", key)

    def say(self, prompt):
        self.press("C-u", prompt, "Enter")

    def leave(self):
        self.say(self._leave)

    def kill(self):
        """Kills the process that fired the last hook, and gives its id."""
        pid = json.loads(self.log.read_text().splitlines()[-1])["pid"]
        psutil.Process(pid).kill()
        return pid

    def run_headless(self, prompt):
        self._run(*_HEADLESS[self.program].split(), prompt, check=False)

    def close(self):
        self._tmux("kill-server")

    def _tmux(self, *args):
        return self._run("tmux", "-S", str(self.home / "tmux"), *args, check=False)

    def _run(self, *command, check=True):
        options = {"env": self._environment, "capture_output": True, "text": True, "timeout": 60}
        options |= {"cwd": self.folder, "stdin": subprocess.DEVNULL}
        return subprocess.run(command, check=check, **options).stdout
