"""The hook itself: `python -I -S hook.py PROGRAM PORT [SPOOL]` leaves its stdin in the spool.

The spool is a private folder with a file for each hook, named by its time. Only what `kept` gives
is written. The agent waits for this script, so it imports little, and nothing of our package.
"""

# Importing pathlib would double the time that the agent waits.
# ruff: noqa: PTH103, PTH104, PTH108, PTH111, PTH114, PTH115, PTH118, PTH119, PTH123, PTH208
from __future__ import annotations

import json
import os
import sys
import time
from zlib import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.integrations.fields import Json

SPOOL_HOOKS = 20_000
# Listing a full spool is slow, so about one hook in this many does it.
_TRIM_EVERY = 64
_NAME_LENGTH, _PATH_LENGTH, _MOST_TASKS = 100, 4096, 1000
_NAMES = (
    "hook_event_name", "prompt_id", "turn_id", "agent_id", "agent_type", "tool_name", "tool_use_id",
    "notification_type", "mcp_server_name", "elicitation_id", "trigger", "source", "status",
)  # fmt: skip
# In these hooks the field is one of the program's fixed words. In others it is free text.
_WORDS = {"StopFailure": "error", "Interrupt": "reason", "SessionEnd": "reason"}
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "ash")
# The arguments with which one process serves many sessions.
_SERVERS = ("app-server", "mcp-server", "--acp", "--experimental-acp")


def kept(payload: Json) -> Json:
    """Ids and names, and a checksum that tells one call's input from another's."""
    found: Json = {key: _text(payload, key) for key in _NAMES}
    for key in ("session_id", "cwd", "transcript_path"):
        found[key] = _text(payload, key, _PATH_LENGTH)
    if (key := _WORDS.get(found["hook_event_name"], "")) and _text(payload, key).isidentifier():
        found[key] = _text(payload, key, 40)
    if given := _part(payload, "tool_input"):
        found["checksum"] = f"{crc32(json.dumps(given.get('command', given)).encode()):08x}"
    # The rest of these are Gemini CLI's.
    found["approval_type"] = _text(_part(payload, "details"), "type")
    found["is_empty"] = payload.get("prompt_response") == "[no response text]"
    if found["tool_name"] == "invoke_agent":
        found["agent_type"] = _text(given, "agent_name")
        found["status"] = _text(_part(_part(payload, "tool_response"), "returnDisplay"), "state")
    found = {key: value for key, value in found.items() if value}
    if isinstance(tasks := payload.get("background_tasks"), list):
        found["tasks"] = {_text(task, "id"): _text(task, "type") for task in tasks[:_MOST_TASKS]}
    return found


def _part(fields: Json, key: str) -> Json:
    return value if isinstance(value := fields.get(key), dict) else {}


def _text(fields: object, key: str, most: int = _NAME_LENGTH) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value[:most].encode(errors="replace").decode() if isinstance(value, str) else ""


def spool_folder(port: int | str) -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "statemachine", "spool", str(port))


def this_host() -> str:
    """Names the place in which our process ids mean something. A container has its own."""
    link = "/proc/self/ns/pid"
    return f"{os.uname().nodename} {os.readlink(link) if os.path.islink(link) else ''}"


def runs_program(words: list[str], program: str) -> bool:
    """Whether a command line is the program's. Gemini CLI's begins with `node` and its options."""
    name = program.removesuffix("-code")
    commands = [os.path.basename(word) for word in words if not word.startswith("-")]
    is_a_build = bool(commands) and commands[0].startswith(f"{name}-")
    return is_a_build or any(command.partition(".")[0] == name for command in commands[:2])


def _caller(program: str) -> Json:
    """The program's process. It is left out if in doubt, since its end would end the session."""
    pid = os.getppid()
    parent, words = _describe(pid)
    if words and os.path.basename(words[0]) in _SHELLS:
        pid, words = parent, _describe(parent)[1]
    if not runs_program(words, program):
        return {}
    is_shared, is_headless = any(map(words.count, _SERVERS)), "-p" in words or "--prompt" in words
    return {"pid": pid, "host": this_host(), "is_shared": is_shared, "is_headless": is_headless}


def _describe(pid: int) -> tuple[int, list[str]]:
    """A process's parent and command line."""
    if sys.platform == "linux":
        with open(f"/proc/{pid}/stat", "rb") as stat, open(f"/proc/{pid}/cmdline", "rb") as line:
            parent = stat.read().rpartition(b")")[2].split()[1]
            return int(parent), os.fsdecode(line.read()).split("\0")
    with os.popen(f"ps -o ppid= -o args= -p {pid}") as listing:
        fields = listing.read().split()
    return int(fields[0]), fields[1:]


def append(spool: str, program: str, payload: Json, process: Json, nanoseconds: int) -> None:
    os.makedirs(spool, 0o700, exist_ok=True)
    record = {"program": program, "hook": kept(payload) | {"process": process}}
    name = os.path.join(spool, f"{nanoseconds:020}-{os.getpid()}")
    with open(f"{name}.draft", "x", encoding="utf-8") as file:
        file.write(json.dumps(record))
    os.rename(f"{name}.draft", f"{name}.json")
    if nanoseconds // 1000 % _TRIM_EVERY == 0:
        for oldest in sorted(os.listdir(spool))[:-SPOOL_HOOKS]:
            os.unlink(os.path.join(spool, oldest))


def main(program: str, port: str, spool: str = "") -> None:
    began, payload = time.time_ns(), json.loads(sys.stdin.buffer.read())
    os.umask(0o077)
    try:
        process = _caller(program)
    except (OSError, IndexError):
        process = {}
    append(spool or spool_folder(port), program, payload, process, began)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        os._exit(0)
