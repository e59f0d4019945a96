"""Reads a program's own files for what it fires no hook for, or for a hook that was missed.

None of these files is a documented interface. One that is missing or has changed tells nothing.
Each check compares what a file says with the session as it stands, so a check can be repeated.
"""

from contextlib import suppress
from pathlib import Path

from statemachine.errors import InputError
from statemachine.integrations.coding_agents.hook import this_host
from statemachine.integrations.coding_agents.session import MAIN, MONITOR, Process, Session, Turn
from statemachine.integrations.fields import Json, mapping, number, parsed, text
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import ABORTED, APPROVAL, FINISHED, QUESTION
from statemachine.times import parse_time

# What we need is near a file's end, though Gemini CLI may add a patch to its whole history later.
_TAIL_BYTES = 4_000_000
# Claude Code writes its status just before the hook that says more. A newer status is not used yet.
_HOOK_LAG_MS = 1_000
# What Claude Code waits for. `dialog open` is a menu that the person opened, and needs nobody.
_WAITING_FOR = {
    "permission prompt": (APPROVAL, ""),
    "worker request": (APPROVAL, "a teammate's request"),
    "sandbox request": (APPROVAL, "network access"),
    "goal proposal": (APPROVAL, "a goal"),
    "input needed": (QUESTION, ""),
}


class Transcript:
    """The few things that we take from a transcript, by their kind and their turn or call."""

    def __init__(self) -> None:
        self.offset = 0
        self.found: Recent[tuple[str, str], str] = Recent()
        # Gemini CLI's and Claude Code's messages name no turn, so they go by their kind and time.
        self.messages: Recent[tuple[str, int], None] = Recent()

    def take(self, line: Json) -> None:
        item = mapping(line.get("payload"))
        kind, turn = text(item.get("type") or line.get("type")), text(item.get("turn_id"))
        if kind == "turn_context":
            self.found["reviewer", turn] = text(item.get("approvals_reviewer"))
        elif kind == "task_complete" and item.get("error"):
            self.found["failed", turn] = text(mapping(item["error"]).get("codex_error_info"), 40)
        elif kind in ("task_complete", "turn_aborted"):
            self.found["ended", turn] = FINISHED if kind == "task_complete" else ABORTED
        elif kind == "item_completed" and mapping(item.get("item")).get("type") == "Plan":
            self.found["plan", turn] = ""
        elif kind.endswith("_call_output"):
            self.found["output", text(item.get("call_id"))] = ""
        elif kind in ("info", "error", "assistant"):
            words = text(line.get("content"), 18)
            is_failure = line.get("isApiErrorMessage") or words.startswith("[API Error")
            what = "failed" if is_failure else "message"
            with suppress(InputError):
                at = parse_time(text(line.get("timestamp")))
                self.messages["cancelled" if words == "Request cancelled." else what, at] = None


class ProgramFiles:
    def __init__(self) -> None:
        self._transcripts: dict[str, Transcript] = {}
        self._earlier: dict[str, Transcript] = {}
        self._statuses: dict[Path, list[Json]] = {}

    def begin_round(self) -> None:
        """Forgets the status files, and each transcript that the last round did not read."""
        self._earlier, self._transcripts, self._statuses = self._transcripts, {}, {}

    def is_reviewed_by_a_model(self, hook: Json) -> bool:
        """Codex fires `PermissionRequest` even if no person will see the request."""
        found = self._read(hook.get("transcript_path", "")).found
        reviewer = found.get(("reviewer", hook.get("turn_id", "")))
        return reviewer in ("auto_review", "guardian_subagent")

    def check_ending(self, session: Session, hook: Json) -> None:
        """Ends the turn as its transcript says, before a hook that would end it in another way."""
        run, program = session.main, session.state.program
        if run and program == "codex" and hook.get("turn_id") != run.turn:
            self._check_codex(session, run)
        elif run and program == "gemini":
            self._check_gemini(session, run)
        elif run and program == "claude-code" and hook["hook_event_name"] == "SessionEnd":
            # `claude -p` may exit, and kill its `StopFailure` hook, before that has reported.
            self._check_claude_code(session, run)

    def check_transcripts(self, session: Session) -> None:
        state = session.state
        if state.program == "codex":
            for run in session:
                self._check_codex(session, run)
            turn = state.finished_turn
            if turn and ("plan", turn) in self._read(state.transcript).found:
                # Codex asks whether to carry the plan out once the turn has ended.
                session.prompted(QUESTION, "the plan")
        elif state.program == "gemini" and session.main:
            self._check_gemini(session, session.main)

    def check_status(self, session: Session) -> str:
        """Applies Claude Code's status file, and gives its status, if there is one."""
        status, state, runs = self._status(session), session.state, list(session)
        word, at = text(status.get("status")), int(number(status.get("statusUpdatedAt")) or 0)
        is_settled = session.now - at >= _HOOK_LAG_MS
        if word == "busy":
            if not runs and at > state.stopped and is_settled:
                session.open(MAIN, {}).began = at
            for run in runs:
                if at > run.asked:
                    session.answer_all(run)
        elif word == "waiting" and is_settled and at > state.stopped:
            kind = _WAITING_FOR.get(text(status.get("waitingFor")))
            # A wait that was asked since then, and is over, was this one.
            if kind and all(at > run.asked for run in runs):
                session.prompted(*kind, since=at)
        elif word in ("idle", "shell") and is_settled:
            if session.main and at > session.main.began:
                self._check_claude_code(session, session.main)
            for run in session:
                if at > run.began and not (word == "shell" and run.note == MONITOR):
                    session.end(run, ABORTED)
        return word

    def _status(self, session: Session) -> Json:
        """Each process keeps its status in sessions/, beside the projects/ of its transcript."""
        state, parents = session.state, Path(session.state.transcript).parents
        if len(parents) < 3:
            return {}
        if (home := parents[2]) not in self._statuses:
            self._statuses[home] = []
            with suppress(OSError, ValueError):
                self._statuses[home] += (parsed(_tail(f, 0)) for f in home.glob("sessions/*.json"))
        ours = [s for s in self._statuses[home] if state.agent.endswith(f":{s.get('sessionId')}")]
        if state.process:
            # A killed process leaves its file behind, and the session may be resumed in another.
            ours = [s for s in ours if s.get("pid", state.process.pid) == state.process.pid]
        status = max(ours, key=lambda each: number(each.get("statusUpdatedAt")) or 0, default={})
        pid, namespace = status.get("pid"), this_host().rpartition(" ")[2]
        is_local = text(status.get("pidDomain", namespace)).endswith(namespace)
        if not state.process and is_local and type(pid) is int and 0 < pid < 2**31:
            state.process = Process(pid, this_host())
        return status

    def _check_codex(self, session: Session, run: Turn) -> None:
        found = self._read(run.transcript).found
        if ("failed", run.turn) in found:
            session.fail(run, found["failed", run.turn])
        elif ("ended", run.turn) in found:
            # This is the only end that `/review` has.
            session.end(run, found["ended", run.turn])
        else:
            for call in [call for call in run.calls if ("output", call) in found]:
                session.call_ended(run, call, has_run=False)

    def _check_claude_code(self, session: Session, run: Turn) -> None:
        if self._messages(session, run)[-1:] == ["failed"]:
            session.fail(run)

    def _check_gemini(self, session: Session, run: Turn) -> None:
        said = set(self._messages(session, run))
        if "failed" in said:
            session.fail(run)
        if said & {"failed", "cancelled"}:
            session.abort_all()
        elif said and run.is_compaction:
            session.end(run, FINISHED)

    def _messages(self, session: Session, run: Turn) -> list[str]:
        messages = self._read(run.transcript).messages
        return [what for what, at in messages if run.began <= at <= session.now]

    def _read(self, name: str) -> Transcript:
        known = self._transcripts.get(name) or self._earlier.get(name) or Transcript()
        self._transcripts[name] = known
        with suppress(OSError, ValueError):
            size = Path(name).stat().st_size
            start = max(known.offset if known.offset <= size else 0, size - _TAIL_BYTES)
            whole, newline, _ = _tail(Path(name), start).rpartition(b"\n")
            known.offset = start + len(whole + newline)
            for line in whole.splitlines():
                known.take(parsed(line))
        return known


def _tail(file: Path, start: int) -> bytes:
    """A payload names the file, and opening a pipe would never return."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                stream.seek(start)
                return stream.read(_TAIL_BYTES)
    return b""
