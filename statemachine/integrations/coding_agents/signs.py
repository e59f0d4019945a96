"""Reads a program's own files for what it fires no hook for, and makes up those hooks.

None of these files is a documented interface. One that is missing or has changed gives no sign.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from statemachine.errors import InputError
from statemachine.integrations.coding_agents.session import MAIN, Run, Session
from statemachine.integrations.fields import Json, mapping, number, parsed, text
from statemachine.times import parse_time

# Signs are near a file's end, though Gemini CLI may add a patch to its whole history later.
_TAIL_BYTES = 4_000_000
# A hook reaches us a little after the moment that it tells of.
_LAG_MS = 250


class Signs:
    def __init__(self, session: Session) -> None:
        self._session, self._offsets = session, dict[str, int]()
        self._status_files: list[Path] = []

    def read(self) -> Iterator[Json]:
        """The session must hear each sign before the next is taken, which depends on its state."""
        session = self._session
        if session.program == "claude-code":
            yield from self._claude_code()
            return
        for owner, run in list(session.runs.items()):
            if session.program == "codex":
                yield from (sign | {"agent_id": owner} for sign in self._codex(run))
            elif owner == MAIN:
                yield from self._gemini(run)

    def _claude_code(self) -> Iterator[Json]:
        """Each process keeps its status in sessions/, beside the projects/ of its transcript."""
        session, runs = self._session, self._session.runs.values()
        files, stamped = self._status_files, {}
        if not files:
            with suppress(IndexError, OSError, ValueError):
                files = list(Path(session.transcript).parents[2].glob("sessions/*.json"))
        for file in files:
            item = parsed(_tail(file, 0))
            if session.agent.endswith(f":{item.get('sessionId')}"):
                stamped[file] = number(item.get("statusUpdatedAt")) or 0, text(item.get("status"))
        self._status_files = list(stamped)
        at, status = max(stamped.values(), default=(0, ""))
        if status in ("idle", "shell") and runs and all(at > run.began for run in runs):
            yield {"hook_event_name": "Idle"}
        elif status == "busy" and not runs and at > session.stopped:
            yield {"hook_event_name": "UserPromptSubmit"}
        elif status == "busy" and all(at > run.asked for run in runs):
            yield {"hook_event_name": "Resumed"}

    def _codex(self, run: Run) -> Iterator[Json]:
        for line in self._new_lines(run.transcript):
            item = mapping(line.get("payload"))
            kind, is_ours = item.get("type"), item.get("turn_id") == run.turn
            if kind == "task_complete" and is_ours and item.get("error"):
                cause = mapping(item["error"]).get("codex_error_info")
                yield {"hook_event_name": "StopFailure", "error": cause}
            elif kind == "turn_aborted" and is_ours:
                yield {"hook_event_name": "Interrupt"}
            elif text(kind).endswith("_call_output") and text(item.get("call_id")) in run.calls:
                yield {"hook_event_name": "PostToolUse", "tool_use_id": item["call_id"]}

    def _gemini(self, run: Run) -> Iterator[Json]:
        for line in self._new_lines(run.transcript):
            said = line.get("type"), text(line.get("content"), 18)
            with suppress(InputError):
                if parse_time(text(line.get("timestamp"))) < run.began - _LAG_MS:
                    continue
                if said == ("info", "Request cancelled."):
                    yield {"hook_event_name": "Idle"}
                elif said[0] == "error" and said[1].startswith("[API Error"):
                    yield {"hook_event_name": "StopFailure", "background_tasks": []}

    def _new_lines(self, name: str) -> Iterator[Json]:
        with suppress(OSError, ValueError):
            size = Path(name).stat().st_size
            start = max(min(self._offsets.get(name, 0), size), size - _TAIL_BYTES)
            whole, newline, _ = _tail(Path(name), start).rpartition(b"\n")
            self._offsets[name] = start + len(whole + newline)
            yield from map(parsed, whole.splitlines())


def _tail(file: Path, start: int) -> bytes:
    """A payload names the file, and opening a pipe would never return."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                stream.seek(start)
                return stream.read(_TAIL_BYTES)
    return b""
