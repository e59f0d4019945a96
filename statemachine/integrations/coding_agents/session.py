"""One session's hooks as office events. It reads no clock and does no I/O.

A turn is one run, and so is each sub-agent, workflow and monitor. A hook arrives as `hook.kept`
leaves it, and goes by Claude Code's names, which Codex shares. Of a hook, only the names of the
folder, the tools and the sub-agents reach an event.
"""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from statemachine.errors import InputError
from statemachine.integrations.coding_agents import gemini
from statemachine.integrations.fields import Json, agent_id, text
from statemachine.integrations.tracker import (
    ABORTED,
    APPROVAL,
    FAILED,
    FINISHED,
    QUESTION,
    Run,
    RunTracker,
    WaitKind,
)

# The key of the session's own run. A sub-agent's or a task's has its id for a key.
MAIN = ""
COMPACTING, MONITOR = "Compacting", "Watching a monitor"
# These programs wait for ever, so a prompt left over a holiday still needs its person.
_WAIT_LASTS = "365d"
# A failure this soon before the session's end was on no screen for long enough to be read.
_UNSEEN_FAILURE_MS = 5_000
_ENDED_BY_A_PERSON = ("clear", "resume", "logout", "prompt_input_exit")
# The call of a prompt that is known only to be on screen.
_UNKNOWN_CALL = "prompt"
# A program does not wait for `StopFailure`, so that hook may finish after `SessionEnd`.
_REVIVING = ("SessionStart", "UserPromptSubmit", "StopFailure")
_NEW_WORK = ("UserPromptSubmit", "PreCompact", "PreToolUse")
_QUESTION_TOOLS = ("AskUserQuestion", "request_user_input", "ask_user")
_PROMPTS = {
    "permission_prompt": APPROVAL,
    "worker_permission_prompt": APPROVAL,
    "elicitation_dialog": QUESTION,
    "elicitation_url_dialog": QUESTION,
}
# The background tasks that will wake the session. A shell may be a server that never ends.
_TASK_NOTES = {"workflow": "Running a workflow", "monitor": MONITOR}


@dataclass(eq=False)
class Turn(Run):
    began: int = 0
    # The program's own id for the turn, and the file that it writes the turn to.
    turn: str = ""
    transcript: str = ""
    # By the id of each tool call in progress: its tool, and the checksum of its input.
    calls: dict[str, tuple[str, str]] = field(default_factory=dict)
    asked: int = 0
    has_used_tools: bool = False
    is_task: bool = False
    is_compaction: bool = False
    # True of a placeholder, opened to hold a permission request or a question between turns.
    is_prompt: bool = False
    has_failed_request: bool = False

    def wait_for(self, call: str) -> str:
        return f"{self.id}/{call}"


@dataclass(frozen=True)
class Process:
    pid: int
    host: str
    is_shared: bool = False
    is_headless: bool = False


@dataclass
class SessionState:
    """All that is known of a session. The store keeps it, so any `serve` can carry on."""

    program: str
    agent: str
    folder: str = ""
    transcript: str = ""
    process: Process | None = None
    runs: list[Turn] = field(default_factory=list)
    # The latest turn: its run, the program's id for it once it has finished, and how many so far.
    parent: str = ""
    finished_turn: str = ""
    count: int = 0
    # When the last hook came, a run last ended, and a turn last failed.
    heard: int = 0
    stopped: int = 0
    failed: int = 0
    is_present: bool = False
    # True after `SessionEnd`, which other hooks may trail.
    has_said_goodbye: bool = False
    # The spool's files that were applied last, in case a crash keeps them from being deleted.
    spooled: list[str] = field(default_factory=list)


def agent_of(program: str, hook: Json) -> str:
    """The folder is no part of the id, since a session can change its folder."""
    if not agent_id(hook.get("session_id")) or not text(hook.get("hook_event_name")):
        raise InputError("expected a hook's payload: an object with hook_event_name and session_id")
    return agent_id(f"{program}:{agent_id(hook['session_id'])}")


class Session(RunTracker[Turn]):
    def __init__(self, state: SessionState) -> None:
        super().__init__()
        self.state, self.agent, self.now = state, state.agent, state.heard
        for run in state.runs:
            self.add(run)

    @property
    def main(self) -> Turn | None:
        return self.get(self.agent, MAIN)

    def hear(self, now: int, hook: Json) -> None:
        """An unknown hook or field does nothing."""
        state = self.state
        hook = gemini.renamed(hook) if state.program == "gemini" else hook
        name, owner = hook["hook_event_name"], hook.get("agent_id", MAIN)
        if state.has_said_goodbye and name not in _REVIVING:
            return
        self.now = state.heard = max(self.now, now)
        is_new = not state.is_present
        if is_new:
            state.is_present, state.has_said_goodbye = True, False
            state.process, state.folder = None, ""
            self.send(self.agent, "link.restored")
        if hook.get("process"):
            state.process = Process(**hook["process"])
        if owner == MAIN or is_new:
            state.transcript = hook.get("transcript_path", state.transcript)
            self._follow_folder(hook.get("cwd", "").replace("\\", "/"))
        if is_new and name in ("PostToolUse", "PostToolUseFailure"):
            self.open(owner, hook)
        if owner == MAIN and "tasks" in hook:
            self._follow_tasks(hook["tasks"], is_after_turn=name == "Stop")
        if (run := self.get(self.agent, owner)) and run.is_prompt and name in _NEW_WORK:
            self.answer_all(run)
            self.end(run, FINISHED)
        self._hear(name, owner, hook)

    def open(self, owner: str, hook: Json, note: str = "") -> Turn:
        """Gives the owner's run, and starts one if there is none."""
        state, run = self.state, self.get(self.agent, owner)
        if run is None:
            state.count += 1
            run = Turn(self.agent, owner, f"{owner or 'turn'}@{self.now}.{state.count}")
            run.began = self.now
            if owner == MAIN:
                state.parent, state.finished_turn = self.start(run, note=note).id, ""
            else:
                note = note or f"Sub-agent {hook.get('agent_type', '')}".strip()
                self.start(run, state.parent or self.agent, note)
        run.turn = hook.get("turn_id") or hook.get("prompt_id") or run.turn
        run.transcript = run.transcript or hook.get("transcript_path", "")
        return run

    def wait(self, run: Turn, kind: WaitKind, call: str, note: str) -> None:
        run.asked = self.now
        self.ask(run, kind, run.wait_for(call), expires_in=_WAIT_LASTS, note=note or "a tool")
        if call != _UNKNOWN_CALL:
            self.answer(run, run.wait_for(_UNKNOWN_CALL))

    def prompted(self, kind: WaitKind, note: str = "", since: int = 0) -> None:
        """A prompt is on screen. Unless a hook has told of it, it is put down to the last call."""
        if not any(run.waits for run in self):
            run = next((run for run in self if run.calls), self.main)
            if run is None:
                run = self.open(MAIN, {})
                run.is_prompt = True
            call = next(reversed(run.calls), _UNKNOWN_CALL)
            self.wait(run, kind, call, note or (run.calls[call][0] if run.calls else "a prompt"))
            run.asked = since or self.now

    def call_ended(self, run: Turn, call: str, tool: str = "", *, has_run: bool = True) -> None:
        run.calls.pop(call, None)
        self._report_calls(run)
        for each in (call, tool, _UNKNOWN_CALL):
            self.answer(run, run.wait_for(each), approved=has_run or None)

    def end(self, run: Turn, event: str, note: str = "") -> None:
        self.state.stopped = self.now
        if run.key == MAIN and event == FINISHED:
            self.state.finished_turn = run.turn
        if event == FAILED:
            self.state.failed = self.now
        super().end(run, event, note)

    def fail(self, run: Turn, kind: str = "") -> None:
        """The provider's own message is left out, since it may quote a prompt or a key."""
        cause = f": {kind}" if kind.isidentifier() and kind not in ("unknown", "other") else ""
        self.end(run, FAILED, f"The provider failed{cause}")

    def abort_all(self) -> None:
        for run in self:
            self.end(run, ABORTED)

    def leave(self, *, clears_error: bool) -> None:
        self.abort_all()
        if clears_error and self.state.failed:
            self.send(self.agent, "error.cleared")
        self.send(self.agent, "link.lost")
        self.state.is_present = False

    def _hear(self, name: str, owner: str, hook: Json) -> None:
        run, tool = self.get(self.agent, owner), hook.get("tool_name", "")
        call: str = hook.get("tool_use_id") or tool
        notification = hook.get("notification_type")
        match name:
            case "UserPromptSubmit":
                self._prompt(run, owner, hook)
            case "SubagentStart":
                self.open(owner, hook)
            case "PreToolUse":
                run = self.open(owner, hook)
                run.calls[call], run.has_used_tools = (tool, hook.get("checksum", "")), True
                self._report_calls(run)
                if tool in _QUESTION_TOOLS:
                    self.wait(run, QUESTION, call, tool)
            case "PermissionRequest" if tool not in _QUESTION_TOOLS:
                self._request(self.open(owner, hook), tool, hook)
            case "Elicitation":
                self._form(self.open(owner, hook), hook)
            case "PreCompact" if run:
                self.progress(run, COMPACTING)
            case "PreCompact" if owner == MAIN:
                self.open(owner, hook, COMPACTING).is_compaction = True
            case "StopFailure":
                self.fail(self.open(owner, hook), hook.get("error", ""))
            case "Notification" if notification in _PROMPTS:
                self.prompted(_PROMPTS[notification])
            case "Notification" if notification == "idle_prompt" and run and not run.is_prompt:
                self.end(run, ABORTED)
            case "SessionEnd":
                self._end_session(hook.get("reason", ""))
            case _ if run:
                self._within(run, name, call, hook)

    def _within(self, run: Turn, name: str, call: str, hook: Json) -> None:
        """The hooks that open no run, since they may come after its end."""
        match name:
            case "PostToolUse" | "PostToolUseFailure":
                self.call_ended(run, call, hook.get("tool_name", ""))
            case "PostToolBatch":
                run.calls.clear()
                self.answer_all(run)
            case "ElicitationResult":
                form = run.wait_for(_form_name(hook))
                self.answer(run, next((wait for wait in run.waits if wait.startswith(form)), ""))
            case "PostCompact" if run.is_compaction:
                self.end(run, FINISHED)
            case "PostCompact":
                self._report_calls(run)
            # Gemini CLI does not say who calls the model, so with two sub-agents it proves nothing.
            case "BeforeModel" if len(list(self)) <= 2:
                run.calls.clear()
                self.answer_all(run)
            case "PostModelRequest":
                run.has_failed_request = hook.get("status") == "failed"
                self.progress(run)
            # A turn of Gemini CLI's that failed ends like any other, but with no text.
            case "Stop" if hook.get("is_empty") and not run.has_used_tools:
                self.fail(run)
            case "Stop" | "SubagentStop":
                self.end(run, FINISHED)
            case "Interrupt":
                if hook.get("reason") == "permission_denied":
                    for wait in list(run.waits):
                        self.answer(run, wait, approved=False, by=hook.get("source", ""))
                self.end(run, ABORTED)

    def _prompt(self, run: Turn | None, owner: str, hook: Json) -> None:
        """A prompt that is typed during a turn has that turn's id. Any other begins a new one."""
        turn = hook.get("turn_id") or hook.get("prompt_id")
        if run and (not turn or run.turn not in ("", turn)):
            self.end(run, ABORTED)
        self.open(owner, hook).is_compaction = False

    def _request(self, run: Turn, tool: str, hook: Json) -> None:
        if hook.get("is_automatic"):
            self.progress(run, f"Reviewing {tool or 'a tool'} automatically")
            return
        # The hook names no call, so take the latest with the same input, or else the same tool.
        what = tool, hook.get("checksum", "")
        free = [call for call in reversed(run.calls) if run.wait_for(call) not in run.waits]
        free.sort(key=lambda call: (run.calls[call] != what, run.calls[call][0] != tool))
        call = next(iter([*free, *reversed(run.calls)]), tool)
        self.wait(run, APPROVAL, call, tool or run.calls.get(call, what)[0])

    def _form(self, run: Turn, hook: Json) -> None:
        server = hook.get("mcp_server_name", "")
        self.state.count += 1
        self.wait(run, QUESTION, f"{_form_name(hook)}{self.state.count}", server)
        # The server is running a call. If it has only one, that one was approved.
        calls = [call for call, what in run.calls.items() if what[0].startswith(f"mcp__{server}__")]
        if len(calls) == 1:
            self.answer(run, run.wait_for(calls[0]), approved=True)

    def _report_calls(self, run: Turn) -> None:
        tools = ", ".join(sorted({tool for tool, _ in run.calls.values()})[:3])
        note = f"Using {tools}" if tools else "Thinking"
        self.progress(run, note if run.key == MAIN else "")

    def _follow_tasks(self, tasks: dict[str, str], *, is_after_turn: bool) -> None:
        """A workflow or a sub-agent is listed in place of the agents that it has started."""
        hides_agents = any(kind not in ("shell", "monitor") for kind in tasks.values())
        for run in self:
            if run.key in (MAIN, *tasks):
                continue
            if run.is_task:
                self.end(run, FINISHED if is_after_turn else ABORTED)
            elif not hides_agents:
                self.end(run, ABORTED)
        for task, kind in tasks.items():
            if task and kind in _TASK_NOTES and is_after_turn:
                self.open(task, {}, _TASK_NOTES[kind]).is_task = True

    def _follow_folder(self, folder: str) -> None:
        """A move into a subfolder is no move to another project."""
        path, known = PurePosixPath(folder), self.state.folder
        if not known or (folder and not (path.is_absolute() and path.is_relative_to(known))):
            self.state.folder = folder or self.state.program
            if self.state.folder != known:
                self.send(
                    self.agent, "agent.configured", name=text(path.name) or self.state.program
                )

    def _end_session(self, reason: str) -> None:
        run, process = self.main, self.state.process
        if run and run.has_failed_request:
            self.fail(run)
        elif run and self.state.program == "gemini" and process and process.is_headless:
            # Its only sign of a failure is that `AfterAgent` never came.
            self.end(run, FAILED, "The program exited before its turn ended")
        was_seen = self.now - self.state.failed >= _UNSEEN_FAILURE_MS
        self.leave(clears_error=was_seen or reason in _ENDED_BY_A_PERSON)
        self.state.has_said_goodbye = True


def _form_name(hook: Json) -> str:
    """Most forms have no id. A server's forms are then taken to be answered in order."""
    return f"form:{hook.get('elicitation_id') or hook.get('mcp_server_name', '')}#"
