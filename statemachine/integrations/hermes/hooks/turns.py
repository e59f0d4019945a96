"""A profile's hooks as office events. It reads no clock and does no I/O.

A turn is one run, which stays open until its sub-agents have ended too. A turn that fails at the
provider gets no closing hook, and a fallback model may yet save it: so an error that looks final
fails the run only once nothing has followed it for a while, or the turn is known to be over.
`turn_returned` is our plugin's own word for that, and no hook of Hermes.
"""

from dataclasses import dataclass, field

from statemachine.integrations.fields import Json, agent_id, number, text
from statemachine.integrations.hermes.hooks.reader import HookEvents
from statemachine.integrations.office_events import APPROVAL, QUESTION, Wait
from statemachine.integrations.recent import Recent
from statemachine.kernel.state import NEVER

_GRACE_MS = 10_000
# A sign of life more often than this tells the office nothing, and would fill its journal.
_PROGRESS_EVERY_MS = 30_000
# How long Hermes' gateway lets `clarify` wait, unless it is configured otherwise.
_QUESTION_SECONDS = 3600


@dataclass(eq=False)
class _Turn:
    name: str
    run: str
    session: str
    heard: int
    # The sessions still at work: its own, and its sub-agents'.
    working: set[str]
    is_child: bool = False
    ending: str = "run.finished"
    waits: set[tuple[Wait, str]] = field(default_factory=set)
    error: str = ""


class Turns(HookEvents):
    """`worker_run` names the run of a Kanban worker, which lasts as long as its session."""

    def __init__(self, agent: str, worker_run: str = "") -> None:
        super().__init__(agent)
        self._worker_run, self._worker_is_open = worker_run, False
        self._open: Recent[str, _Turn] = Recent()
        self._children: Recent[str, _Turn] = Recent()
        # For each turn that is over: whether it failed. A late retry can reopen one that did.
        self._over: Recent[str, bool] = Recent()
        # When each turn whose error looked final is taken to have failed, the earliest first.
        self._failing: dict[_Turn, int] = {}
        self._troubled_model: str | None = None

    @property
    def deadline(self) -> float:
        return next(iter(self._failing.values()), NEVER)

    def advance(self, until: float) -> None:
        while self._failing and self.deadline <= until:
            turn, due = next(iter(self._failing.items()))
            self.now = self.now if until == NEVER else max(self.now, due)
            self._end(turn, "run.failed")

    def exit(self, now: int) -> None:
        """The process is ending, and all its work with it."""
        self.now = max(self.now, now)
        self._finalize(list(self._open.values()))

    def has(self, args: Json) -> bool:
        """Whether a hook with these arguments is about one of this profile's open turns."""
        name, session = self._ids(args)
        return name in self._open or any(session in turn.working for turn in self._open.values())

    def _ids(self, args: Json) -> tuple[str, str]:
        """The turn and the session. A turn's id begins with the session in which it began."""
        name = text(args.get("turn_id") or args.get("parent_turn_id"))
        session = text(args.get("session_id") or args.get("parent_session_id"))
        first = name.partition(":")[0]
        # An approval names no session, and compression gives one a new id in mid-turn.
        if name in self._open and session not in self._children:
            return name, self._open[name].session
        return name, first if first in self._children else session or first

    def _hear(self, hook: str, args: Json) -> None:
        name, session = self._ids(args)
        if hook.startswith("kanban_task_"):
            self._kanban(hook, args)
        elif hook == "on_session_start":
            self.tell(self.agent, None)
        elif hook == "on_session_finalize":
            # `/new` in a chat that has had no turn names no session, and ends nothing.
            ends_all = not session and args.get("reason") in (None, "shutdown")
            self._finalize([t for t in self._open.values() if ends_all or t.session == session])
        elif turn := self._find(hook, name, session, args):
            self._within(turn, hook, session or turn.session, args)
        elif args.get("failure") and self._over.get(name) is False and not args.get("interrupted"):
            # `on_session_end` came first, and cannot tell a failure from an unfinished turn.
            self._over[name] = True
            self.tell(
                self.agent, "run.failed", run=f"{name}@{self.now}", note=text(args["failure"])
            )

    def _find(self, hook: str, name: str, session: str, args: Json) -> _Turn | None:
        if session in self._children:
            turn = self._children[session]
            return turn if session in turn.working else None
        if name in self._open:
            return self._open[name]
        if hook == "pre_llm_call" or (
            hook == "pre_api_request" and name and self._over.get(name, True)
        ):
            return self._begin(name or f"{session}:{self.now}", session, args)
        others = [turn for turn in self._open.values() if session in ("", turn.session)]
        return others[0] if len(others) == 1 and not name else None

    def _begin(self, name: str, session: str, args: Json) -> _Turn:
        for earlier in list(self._open.values()):
            if earlier.session == session and session in earlier.working:
                self._end(earlier, "run.failed" if earlier.error else "run.aborted")
        run = self._worker_run or name
        if name in self._over:
            # It was slower to recover than we waited for. The office ignores a run that has ended.
            run, self._worker_run = f"{name}@{self.now}", ""
        is_child = args.get("platform") == "subagent"
        turn = self._open[name] = _Turn(name, run, session, self.now, {session}, is_child)
        self._worker_is_open = bool(self._worker_run)
        self.tell(self.agent, "run.started", run=run)
        return turn

    def _within(self, turn: _Turn, hook: str, session: str, args: Json) -> None:
        # Some models number their calls from 0, so two sessions may have the same id open.
        call = f"{session}/{text(args.get('tool_call_id')) or turn.run}"
        if hook in ("post_llm_call", "on_session_end", "turn_returned"):
            self._turn_over(turn, session, args)
        elif hook == "subagent_start" and (child := text(args.get("child_session_id"))):
            self._children[child] = turn
            turn.working.add(child)
        elif hook == "subagent_stop":
            self._leave(turn, text(args.get("child_session_id")))
        elif hook == "api_request_error":
            self._error(turn, session, args)
        elif hook in ("pre_approval_request", "post_approval_response"):
            # On the surface `smart` a model decides, and nobody is waited for.
            if args.get("surface") != "smart":
                self._wait(turn, APPROVAL, hook, call, note=text(args.get("description")))
        elif hook.endswith("_tool_call") and args.get("tool_name") == "clarify":
            self._wait(turn, QUESTION, hook, call, note="a question", expires_in=_QUESTION_SECONDS)
        else:
            self._alive(turn, hook, session, args)

    def _alive(self, turn: _Turn, hook: str, session: str, args: Json) -> None:
        if session == turn.session and hook.endswith("_api_request"):
            if self._failing.pop(turn, None):
                self.tell(self.agent, "provider.degraded", note=turn.error)
            turn.error = ""
        # That a fallback model works says nothing of the one that failed.
        if hook == "post_api_request" and text(args.get("model")) == self._troubled_model:
            self._troubled_model = None
            self.tell(self.agent, "provider.recovered")
        if self.now - turn.heard >= _PROGRESS_EVERY_MS:
            turn.heard = self.now
            self.tell(self.agent, "run.progressed", run=turn.run)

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
                self._failing.setdefault(turn, self.now + _GRACE_MS)
                return
        self.tell(self.agent, "provider.degraded", note=note)

    def _wait(self, turn: _Turn, kind: Wait, hook: str, name: str, **data: object) -> None:
        if hook.startswith("pre_"):
            turn.waits.add((kind, name))
            self.tell(self.agent, kind.begins, **{kind.field: name}, run=turn.run, **data)
        elif (kind, name) in turn.waits:
            turn.waits.discard((kind, name))
            self.tell(self.agent, kind.ends, **{kind.field: name})

    def _turn_over(self, turn: _Turn, session: str, args: Json) -> None:
        if session == turn.session and session in turn.working:
            turn.error = turn.error or text(args.get("failure"))
            if turn.error and not args.get("interrupted"):
                self._end(turn, "run.failed")
                return
            turn.error = ""
            self._failing.pop(turn, None)
            if args.get("interrupted") or args.get("completed") is False:
                turn.ending = "run.aborted"
        self._leave(turn, session)

    def _leave(self, turn: _Turn, session: str) -> None:
        turn.working.discard(session)
        if not turn.working:
            self._end(turn, turn.ending)

    def _finalize(self, turns: list[_Turn]) -> None:
        for turn in turns:
            self._end(turn, "run.failed" if turn.error else "run.aborted")
        if self._worker_is_open and not self._open:
            self._worker_is_open = False
            self.tell(self.agent, "run.finished", run=self._worker_run)

    def _end(self, turn: _Turn, event: str) -> None:
        self._open.pop(turn.name, None)
        self._over[turn.name] = event == "run.failed"
        turn.working.clear()
        self._failing.pop(turn, None)
        if event == "run.failed":
            self._worker_is_open = False
            self.tell(self.agent, event, run=turn.run, note=turn.error)
        elif turn.run != self._worker_run:
            self.tell(self.agent, event, run=turn.run)
        # A worker's run outlasts its turn, so the office would not end these by itself.
        for kind, name in sorted(turn.waits):
            self.tell(self.agent, kind.ends, **{kind.field: name})

    def _kanban(self, hook: str, args: Json) -> None:
        """No hook tells of an unblocking, so the next claim or the completion stands for it."""
        if not (task := text(args.get("task_id"))):
            return
        # A dispatcher's hooks are about other profiles' tasks.
        named, run = agent_id(args.get("assignee")), f"{task}#{number(args.get('run_id'))}"
        agent = named if named and named != args.get("profile_name") else self.agent
        if hook == "kanban_task_claimed":
            self.tell(agent, "run.started", run=run, note=task)
            self.tell(agent, "blocker.cleared", blocker=task)
        elif hook == "kanban_task_blocked":
            self.tell(agent, "blocker.raised", blocker=task, note=text(args.get("reason")))
            self.tell(agent, "run.finished", run=run)
        elif hook == "kanban_task_completed":
            self.tell(agent, "run.finished", run=run)
            self.tell(agent, "blocker.cleared", blocker=task)
