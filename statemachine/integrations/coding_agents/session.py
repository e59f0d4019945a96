"""One session's hooks as office events. It reads no clock and does no I/O.

A turn is one run, and so is each sub-agent's. Hooks go by Claude Code's names, which Codex shares;
`Resumed` and `Idle` are ours, for what signs.py finds.
Of a payload, only the names of the folder, the tools and the sub-agents reach an event.
"""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from statemachine.errors import InputError
from statemachine.integrations.coding_agents import gemini
from statemachine.integrations.fields import Json, agent_id, filled, mapping, mappings, text
from statemachine.integrations.office_events import APPROVAL, QUESTION, Wait
from statemachine.integrations.recent import Recent
from statemachine.runtime.events import Incoming

MAIN = ""
# These programs wait for ever, so a prompt left overnight still needs its person.
_WAIT_LASTS = "24h"
_QUESTION_TOOLS = ("AskUserQuestion", "request_user_input", "ask_user")
_OPENING = ("UserPromptSubmit", "SubagentStart", "PreToolUse", "PermissionRequest", "Elicitation")
_REVIVING = ("SessionStart", "UserPromptSubmit")
_TOOL_ENDS = ("PostToolUse", "PostToolUseFailure", "ElicitationResult")
_ENDINGS = {"Stop": "run.finished", "SubagentStop": "run.finished", "Interrupt": "run.aborted"}


@dataclass
class Run:
    id: str
    began: int
    # The program's own id for the turn, and the file that it writes the turn to.
    turn: str = ""
    transcript: str = ""
    # By the id of each tool call in progress: its tool and a hash of its input, and its wait.
    calls: Recent[str, tuple[str, int]] = field(default_factory=Recent)
    waits: Recent[str, Wait] = field(default_factory=Recent)
    asked: int = 0
    has_used_tools: bool = False


def agent_of(program: str, payload: object) -> str:
    """The folder is no part of the id, since a session can change its folder."""
    fields = mapping(payload)
    if not agent_id(fields.get("session_id")) or not text(fields.get("hook_event_name")):
        raise InputError("expected a hook's payload: an object with hook_event_name and session_id")
    return agent_id(f"{program}:{agent_id(fields['session_id'])}")


def open_runs(stored: Json) -> list[str]:
    """The stored runs, and any that the office dropped as silent but that still has a wait."""
    tied = mapping(stored.get("approval_run")) | mapping(stored.get("question_run"))
    return sorted({*stored.get("runs", ()), *tied.values()})


class Session:
    """`stored` holds the variables of an agent that the office has already."""

    def __init__(self, program: str, agent: str, stored: Json | None = None) -> None:
        self.program, self.agent, self._stored = program, agent, stored
        # The open runs: the session's own under MAIN, and each sub-agent's under its id.
        self.runs: Recent[str, Run] = Recent()
        self.now = self.stopped = self._count = 0
        self.transcript, self.is_over = "", False
        self._is_new, self._parent = True, agent
        self._events: list[Incoming] = []

    def hear(self, now: int, payload: Json) -> list[Incoming]:
        """An unknown hook or field does nothing."""
        self.now = max(self.now, now)
        payload = gemini.renamed(payload) if self.program == "gemini" else payload
        hook, owner = text(payload.get("hook_event_name")), text(payload.get("agent_id"), 100)
        if self.is_over and hook not in _REVIVING:
            return []
        if self._is_new or self.is_over:
            self._arrive(payload)
        if owner == MAIN:
            self.transcript = text(payload.get("transcript_path"), 4096) or self.transcript
        self._hear(hook, owner, payload)
        events, self._events, self._is_new = self._events, [], False
        return events

    def _arrive(self, payload: Json) -> None:
        self._tell("link.restored")
        if self._stored is None:
            folder = PurePosixPath(text(payload.get("cwd"), 4096).replace("\\", "/")).name
            self._tell("agent.configured", name=text(folder) or self.program)
        # We may have missed the ends of stored runs. If one goes on, its next hook reopens it.
        for run in open_runs(self._stored or {}):
            self._tell("run.aborted", run=run)
        self._stored, self.is_over = None, False

    def _hear(self, hook: str, owner: str, payload: Json) -> None:
        run = self.runs.get(owner)
        if hook in _OPENING or (hook in _TOOL_ENDS and self._is_new):
            self._work(self._open(hook, owner, payload), hook, payload)
        elif hook in _TOOL_ENDS and run:
            self._work(run, hook, payload)
        elif hook == "PostToolBatch" and run:
            run.calls.clear()
            self._release(run, *run.waits)
        # Gemini CLI does not say which sub-agent calls the model, so with two it proves nothing.
        elif hook == "Resumed" or (hook == "BeforeModel" and len(self.runs) <= 2):
            for each in self.runs.values():
                self._release(each, *each.waits)
        elif hook == "StopFailure" or (payload.get("is_empty") and run and not run.has_used_tools):
            self._open(hook, owner, payload)
            # The provider's own message is left out, since it may quote a prompt or a key.
            kind = text(payload.get("error"), 40)
            cause = f": {kind}" if kind.isidentifier() and kind not in ("unknown", "other") else ""
            self._end(owner, "run.failed", f"The provider failed{cause}")
        elif hook in _ENDINGS:
            self._end(owner, _ENDINGS[hook])
        elif payload.get("notification_type") == "idle_prompt":
            self._end(MAIN, "run.aborted")
        elif hook in ("Idle", "SessionEnd"):
            self._abort(*self.runs)
        if hook == "SessionEnd":
            self.is_over = True
            self._tell("link.lost")
        elif owner == MAIN and isinstance(tasks := payload.get("background_tasks"), list):
            alive = [MAIN, *(task.get("id") for task in mappings(tasks))]
            self._abort(*(each for each in self.runs if each not in alive))

    def _open(self, hook: str, owner: str, payload: Json) -> Run:
        turn, run = text(payload.get("turn_id") or payload.get("prompt_id")), self.runs.get(owner)
        # A prompt that is typed during a turn has that turn's id. Any other follows an Esc.
        if run and hook == "UserPromptSubmit" and (not turn or run.turn not in ("", turn)):
            self._abort(owner)
        if owner not in self.runs:
            self._count += 1
            new = self.runs[owner] = Run(f"{owner or 'turn'}@{self.now}.{self._count}", self.now)
            if owner == MAIN:
                self._parent = new.id
                self._tell("run.started", run=new.id)
            else:
                note = f"Sub-agent {text(payload.get('agent_type'))}".strip()
                self._tell("run.started", run=new.id, parent=self._parent, note=note)
        run = self.runs[owner]
        run.turn = turn or run.turn
        run.transcript = run.transcript or text(payload.get("transcript_path"), 4096)
        return run

    def _work(self, run: Run, hook: str, payload: Json) -> None:
        tool = text(payload.get("tool_name") or payload.get("mcp_server_name"))
        call = text(payload.get("tool_use_id"), 100) or tool
        given = mapping(payload.get("tool_input"))
        what = tool, hash(str(given.get("command", given)))
        if hook == "PreToolUse":
            run.calls[call], run.has_used_tools = what, True
            self._progress(run)
            if tool in _QUESTION_TOOLS:
                self._ask(run, QUESTION, call, tool)
        elif hook == "Elicitation":
            self._ask(run, QUESTION, call, tool)
        elif hook == "PermissionRequest" and tool not in _QUESTION_TOOLS:
            # The hook names no call, so take the latest with the same input, or else the same tool.
            free = [item for item in reversed(run.calls.items()) if item[0] not in run.waits]
            free.sort(key=lambda item: (item[1] != what, item[1][0] != tool))
            self._ask(run, APPROVAL, free[0][0] if free else call, tool)
        elif hook in _TOOL_ENDS:
            run.calls.pop(call, None)
            self._progress(run)
            self._release(run, call, tool)

    def _progress(self, run: Run) -> None:
        tools = ", ".join(sorted({tool for tool, _ in run.calls.values()})[:3])
        note = (f"Using {tools}" if tools else "Thinking") if run is self.runs.get(MAIN) else None
        self._tell("run.progressed", run=run.id, note=note)

    def _ask(self, run: Run, wait: Wait, call: str, tool: str) -> None:
        run.waits[call], run.asked = wait, self.now
        data = {wait.field: f"{run.id}/{call}", "run": run.id, "note": tool or "a tool"}
        self._tell(wait.begins, expires_in=_WAIT_LASTS, **data)

    def _release(self, run: Run, *calls: str) -> None:
        for call in calls:
            if wait := run.waits.pop(call, None):
                self._tell(wait.ends, **{wait.field: f"{run.id}/{call}"})

    def _abort(self, *owners: str) -> None:
        for owner in owners:
            self._end(owner, "run.aborted")

    def _end(self, owner: str, event: str, note: str | None = None) -> None:
        if run := self.runs.pop(owner, None):
            self.stopped = self.now
            self._tell(event, run=run.id, note=note)
            # An older office does not end a run's waits with the run.
            self._release(run, *run.waits)

    def _tell(self, event: str, **data: object) -> None:
        self._events.append(Incoming(self.agent, event, filled(data), self.now))
