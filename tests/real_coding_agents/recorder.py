"""Keeps a session as two fixtures: its hooks, and its files and what the office showed."""

import json
import threading
import time
from contextlib import suppress

from tests.support import FIXTURES

_FILES = ".claude/sessions/*.json", ".codex/sessions/**/*.jsonl", ".gemini/tmp/*/chats/*.jsonl"
_KEPT = """hook_event_name session_id cwd transcript_path prompt_id turn_id agent_id agent_type
    tool_name tool_use_id notification_type source reason error background_tasks id type status
    details tool_response returnDisplay state tool_input agent_name sessionId statusUpdatedAt
    payload call_id codex_error_info timestamp content prompt_response trigger mcp_server_name
    waitingFor approvals_reviewer item"""
_KINDS = ("task_complete", "turn_aborted", "function_call_output", "info", "error")
_KINDS += ("turn_context", "Plan")
_PROGRAMS_OWN = ("Request cancelled.", "[API Error", "[no response text]")


def _trimmed(value, key=""):
    if key in ("content", "prompt_response"):
        return next((words for words in _PROGRAMS_OWN if str(value).startswith(words)), "")
    if key == "error" and not str(value).isidentifier() and not isinstance(value, dict):
        return value and "an error"
    if key in ("tool_response", "returnDisplay") and not isinstance(value, dict):
        return {}
    if isinstance(value, dict):
        return {key: _trimmed(item, key) for key, item in value.items() if key in _KEPT.split()}
    return list(map(_trimmed, value)) if isinstance(value, list) else value


class Recorder:
    def __init__(self, home):
        self._home, self._lines, self._seen = home, [], {}
        self._stop = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def mark(self, **fields):
        self._lines.append({"t": round(time.time(), 3), **fields})

    def _watch(self):
        while not self._stop.wait(0.05):
            for file in (file for pattern in _FILES for file in self._home.glob(pattern)):
                with suppress(OSError, ValueError):
                    self._read(file)

    def _read(self, file):
        if file.suffix == ".json":
            status = _trimmed(json.loads(file.read_text()))
            if self._seen.get(file) != status:
                self._seen[file] = status
                self.mark(file=str(file), write=status)
            return
        lines = file.read_text().split("\n")[:-1]
        for line in map(json.loads, lines[self._seen.get(file, 0) :]):
            payload = line.get("payload", {})
            if any(part.get("type") in _KINDS for part in (line, payload, payload.get("item", {}))):
                self.mark(file=str(file), append=_trimmed(line))
        self._seen[file] = len(lines)

    def close(self):
        self._stop.set()

    def save(self, session, log):
        hooks = [json.loads(line) for line in log.read_text().splitlines()]
        hooks = [line | {"payload": _trimmed(line["payload"])} for line in hooks]
        (folder := FIXTURES / "coding_agents").mkdir(exist_ok=True)
        for name, lines in ((session, hooks), (f"{session}-between", self._lines)):
            text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
            for home in (str(self._home), str(self._home).replace("/", "-").replace("_", "-")):
                text = text.replace(home, "~")
            (folder / f"{name}.jsonl").write_text(text)
