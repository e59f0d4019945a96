"""Adds our hook to a program's settings, and takes it out again."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from statemachine.errors import InputError
from statemachine.integrations.coding_agents.hook import spool_folder
from statemachine.integrations.fields import Json, mapping

_SHARED = (
    "SessionStart SessionEnd UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop"
    " SubagentStart SubagentStop Interrupt PreCompact PostCompact"
)
_HOOKS = {
    "claude-code": f"{_SHARED} StopFailure PostToolUseFailure PostToolBatch Notification"
    " Elicitation ElicitationResult",
    "codex": f"{_SHARED} PostModelRequest",
    "gemini": "SessionStart SessionEnd BeforeAgent BeforeModel BeforeTool Notification AfterTool"
    " AfterAgent PreCompress",
}
# Our hook's command contains this, whichever installation wrote it.
_OURS = "statemachine/integrations/coding_agents/hook.py"


def settings_file(program: str) -> Path:
    home, variable = Path.home(), os.environ.get
    if program == "claude-code":
        return Path(variable("CLAUDE_CONFIG_DIR") or home / ".claude", "settings.json")
    if program == "codex":
        return Path(variable("CODEX_HOME") or home / ".codex", "hooks.json")
    return Path(variable("GEMINI_CLI_HOME") or home, ".gemini", "settings.json")


def hook_command(program: str, port: int) -> str:
    """It hides output and status: 2 would deny the call, and Python gives 2 if hook.py is gone."""
    words = [sys.executable, "-I", "-S", str(Path(__file__).with_name("hook.py")), program]
    # The spool is named here, since a program may change its hooks' environment.
    return f"{shlex.join([*words, str(port), spool_folder(port)])} >/dev/null 2>&1 || true"


def settings_to_paste(program: str, port: int) -> str:
    hooks = {name: [{"hooks": [_entry(program, port)]}] for name in _HOOKS[program].split()}
    return json.dumps({"hooks": hooks}, indent=2, ensure_ascii=False)


def _entry(program: str, port: int) -> Json:
    own = {"name": "statemachine", "timeout": 3000} if program == "gemini" else {"timeout": 3}
    return {"type": "command", "command": hook_command(program, port), **own}


def set_hooks(program: str, file: Path, port: int | None) -> bool:
    """With no port, ours are removed. Says whether the file changed."""
    try:
        written = file.read_text("utf-8-sig") if file.exists() else ""
        settings = _parsed(written)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is left as it was, since it is not plain JSON: {error}") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    names = _HOOKS[program].split()
    if not isinstance(hooks, dict) or any(type(hooks.get(name, [])) is not list for name in names):
        raise InputError(f"{file} is left as it was: expected an object, with lists under 'hooks'")
    ours = None if port is None else _entry(program, port)
    before = dict(hooks)
    for name in names:
        if groups := _with_hook(hooks.get(name, []), ours):
            hooks[name] = groups
        elif hooks.get(name):
            del hooks[name]
    if hooks == before:
        return False
    settings["hooks"] = hooks
    if not hooks:
        del settings["hooks"]
    indent = re.search(r"^[ \t]+", written, re.MULTILINE)
    _replace(file, json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False))
    return True


def _parsed(written: str) -> Json:
    def unique(pairs: list[tuple[str, object]]) -> Json:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return found

    settings: Json = json.loads(written.rstrip() or "{}", object_pairs_hook=unique)
    return settings


def _with_hook(groups: list[Json], ours: object) -> list[Json]:
    """Ours keeps its place, since Codex remembers by position which hooks its user trusts."""
    kept = []
    for group in groups:
        if not isinstance(listed := mapping(group).get("hooks"), list):
            listed = []
        others = [hook for hook in listed if _OURS not in str(mapping(hook).get("command"))]
        if others == listed:
            kept.append(group)
        elif others or ours:
            kept.append(group | {"hooks": others + ([ours] if ours else [])})
            ours = None
    return kept + ([{"hooks": [ours]}] if ours else [])


def _replace(file: Path, content: str) -> None:
    """All at once, since a running program reads it; and through a link, as dotfiles often are."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_text(content + "\n", "utf-8", "backslashreplace")
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
