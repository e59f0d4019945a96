"""A profile's hooks as office events. It reads no clock and does no I/O.

A turn is one run, which stays open until its sub-agents have ended too. A turn that fails at the
provider gets no closing hook, and a fallback model may yet save it: so an error that looks final
fails the run only once nothing has followed it for a while, or the turn is known to be over.
`turn_returned` is our plugin's own word for that, and no hook of Hermes.
"""

from dataclasses import dataclass, field

from statemachine.integrations.fields import Json, agent_id, number, text
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import (
    ABORTED,
    APPROVAL,
    FAILED,
    FINISHED,
    QUESTION,
    Run,
    RunTracker,
)
from statemachine.kernel.state import NEVER

_GRACE_MS = 10_000
# A sign of life more often than this tells the office nothing, and would fill its journal.
_PROGRESS_EVERY_MS = 30_000
# How long Hermes' gateway lets `clarify` wait, unless it is configured otherwise.
_QUESTION_SECONDS = 3600
# What a person chose at an approval. `timeout` is no decision.
_APPROVES = {"once": True, "session": True, "always": True, "deny": False}


@dataclass(eq=False)
class _Turn(Run):
    """Its `key` is Hermes' id for the turn."""

    session: str = ""
    # The sessions still at work: its own, and its sub-agents'.
    working: set[str] = field(default_factory=set)
    is_child: bool = False
    ending: str = FINISHED
    error: str = ""


class Turns(RunTracker[_Turn]):
    """`worker_run` names the run of a Kanban worker, which lasts as long as its session."""

    def __init__(self, agent: str, worker_run: str = "") -> None:
        super().__init__(_PROGRESS_EVERY_MS)
        self.agent, self._worker_run, self._worker_is_open = agent, worker_run, False
        self._children: Recent[str, _Turn] = Recent()
        # For each turn that is over: whether it failed. A late retry can reopen one that did.
        self._over: Recent[str, bool] = Recent()
        self._troubled_model: str | None = None

    def advance(self, until: float) -> None:
        """Fails the turns whose grace ends by `until`. At a log's end that is NEVER."""
        now = self.now
        for turn, _ in self.overdue(until):
            if until == NEVER:
                # The log has ended, so the process did not wait out the grace.
                self.now = now
            self._end(turn, FAILED)

    def exit(self, now: int) -> None:
        """The process is ending, and all its work with it."""
        self.now = max(self.now, now)
        self._finalize(list(self))

    def has(self, args: Json) -> bool:
        """Whether a hook with these arguments is about one of this profile's open turns."""
        name, session = self._ids(args)
        return any(turn.key == name or session in turn.working for turn in self)

    def _ids(self, args: Json) -> tuple[str, str]:
        """The turn and the session. A turn's id begins with the session in which it began."""
        name = text(args.get("turn_id") or args.get("parent_turn_id"))
        session = text(args.get("session_id") or args.get("parent_session_id"))
        first = name.partition(":")[0]
        # An approval names no session, and compression gives one a new id in mid-turn.
        if (turn := self.get(self.agent, name)) and session not in self._children:
            return name, turn.session
        return name, first if first in self._children else session or first

    def hear(self, now: int, hook: str, args: Json) -> None:
        """An unknown hook or argument does nothing."""
        self.advance(now)
        self.now = max(self.now, now)
        name, session = self._ids(args)
        if hook.startswith("kanban_task_"):
            self._kanban(hook, args)
        elif hook == "on_session_start":
            self.send(self.agent, None)
        elif hook == "on_session_finalize":
            # `/new` in a chat that has had no turn names no session, and ends nothing.
            ends_all = not session and args.get("reason") in (None, "shutdown")
            self._finalize([t for t in self if ends_all or t.session == session])
        elif turn := self._find(hook, name, session, args):
            self._within(turn, hook, session or turn.session, args)
        elif args.get("failure") and self._over.get(name) is False and not args.get("interrupted"):
            # `on_session_end` came first, and cannot tell a failure from an unfinished turn.
            self._over[name] = True
            self.send(self.agent, FAILED, run=f"{name}@{self.now}", note=text(args["failure"]))

    def _find(self, hook: str, name: str, session: str, args: Json) -> _Turn | None:
        if session in self._children:
            turn = self._children[session]
            return turn if session in turn.working else None
        if known := self.get(self.agent, name):
            return known
        if hook == "pre_llm_call" or (
            hook == "pre_api_request" and name and self._over.get(name, True)
        ):
            return self._begin(name or f"{session}:{self.now}", session, args)
        others = [turn for turn in self if session in ("", turn.session)]
        return others[0] if len(others) == 1 and not name else None

    def _begin(self, name: str, session: str, args: Json) -> _Turn:
        for earlier in self:
            if earlier.session == session and session in earlier.working:
                self._end(earlier, FAILED if earlier.error else ABORTED)
        run = self._worker_run or name
        if name in self._over:
            # It was slower to recover than we waited for. The office ignores a run that has ended.
            run, self._worker_run = f"{name}@{self.now}", ""
        is_child = args.get("platform") == "subagent"
        self._worker_is_open = bool(self._worker_run)
        turn = _Turn(self.agent, name, run, session=session, working={session}, is_child=is_child)
        return self.start(turn)

    def _within(self, turn: _Turn, hook: str, session: str, args: Json) -> None:
        # Some models number their calls from 0, so two sessions may have the same id open.
        call = f"{session}/{text(args.get('tool_call_id')) or turn.id}"
        if hook in ("post_llm_call", "on_session_end", "turn_returned"):
            self._turn_over(turn, session, args)
        elif hook == "subagent_start" and (child := text(args.get("child_session_id"))):
            self._children[child] = turn
            turn.working.add(child)
        elif hook == "subagent_stop":
            self._leave(turn, text(args.get("child_session_id")))
        elif hook == "api_request_error":
            self._error(turn, session, args)
        elif hook == "pre_approval_request":
            # On the surface `smart` a model decides, and nobody is waited for.
            if args.get("surface") != "smart":
                self.ask(turn, APPROVAL, call, note=text(args.get("description")))
        elif hook == "post_approval_response":
            self.answer(turn, call, _APPROVES.get(text(args.get("choice"))))
        elif hook == "pre_tool_call" and args.get("tool_name") == "clarify":
            self.ask(turn, QUESTION, call, note="a question", expires_in=_QUESTION_SECONDS)
        elif hook == "post_tool_call" and args.get("tool_name") == "clarify":
            self.answer(turn, call)
        else:
            self._alive(turn, hook, session, args)

    def _alive(self, turn: _Turn, hook: str, session: str, args: Json) -> None:
        if session == turn.session and hook.endswith("_api_request"):
            if self.cancel_failure(turn):
                self.send(self.agent, "provider.degraded", note=turn.error)
            turn.error = ""
        # That a fallback model works says nothing of the one that failed.
        if hook == "post_api_request" and text(args.get("model")) == self._troubled_model:
            self._troubled_model = None
            self.send(self.agent, "provider.recovered")
        self.progress(turn)

    def _error(self, turn: _Turn, session: str, args: Json) -> None:
        # The provider's own message is left out, since it may quote a key.
        status, tries = number(args.get("status_code")), number(args.get("max_retries"))
        what = text(args.get("reason")) or "an error"
        note = f"The provider failed: {what}" + (f" (HTTP {status:g})" if status else "")
        is_last = tries is not None and (number(args.get("retry_count")) or 0) + 1 >= tries
        is_final = args.get("retryable") is False or is_last
        self._troubled_model = text(args.get("model"))
        if session == turn.session and not turn.is_child:
            turn.error = note
            if is_final:
                self.fail_later(turn, _GRACE_MS, note)
                return
        self.send(self.agent, "provider.degraded", note=note)

    def _turn_over(self, turn: _Turn, session: str, args: Json) -> None:
        if session == turn.session and session in turn.working:
            turn.error = turn.error or text(args.get("failure"))
            if turn.error and not args.get("interrupted"):
                self._end(turn, FAILED)
                return
            turn.error = ""
            self.cancel_failure(turn)
            if args.get("interrupted") or args.get("completed") is False:
                turn.ending = ABORTED
        self._leave(turn, session)

    def _leave(self, turn: _Turn, session: str) -> None:
        turn.working.discard(session)
        if not turn.working:
            self._end(turn, turn.ending)

    def _finalize(self, turns: list[_Turn]) -> None:
        for turn in turns:
            self._end(turn, FAILED if turn.error else ABORTED)
        if self._worker_is_open and not self.runs_of(self.agent):
            self._worker_is_open = False
            self.send(self.agent, FINISHED, run=self._worker_run)

    def _end(self, turn: _Turn, event: str) -> None:
        self._over[turn.key] = event == FAILED
        turn.working.clear()
        if event == FAILED:
            self._worker_is_open = False
            self.end(turn, event, turn.error)
        elif turn.id != self._worker_run:
            self.end(turn, event)
        else:
            # A worker's run outlasts its turn, so the office would not end its waits.
            self.forget(turn)
            self.answer_all(turn)

    def _kanban(self, hook: str, args: Json) -> None:
        """No hook tells of an unblocking, so the next claim or the completion stands for it."""
        if not (task := text(args.get("task_id"))):
            return
        # A dispatcher's hooks are about other profiles' tasks.
        named, run = agent_id(args.get("assignee")), f"{task}#{number(args.get('run_id'))}"
        agent = named if named and named != args.get("profile_name") else self.agent
        if hook == "kanban_task_claimed":
            self.send(agent, "run.started", run=run, note=task)
            self.send(agent, "blocker.cleared", blocker=task)
        elif hook == "kanban_task_blocked":
            self.send(agent, "blocker.raised", blocker=task, note=text(args.get("reason")))
            self.send(agent, FINISHED, run=run)
        elif hook == "kanban_task_completed":
            self.send(agent, FINISHED, run=run)
            self.send(agent, "blocker.cleared", blocker=task)
