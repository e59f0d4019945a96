"""Gateway frames to office events, for protocols 3 and 4 and for Claw3D's two adapters.

It has no clock and no socket, so a recording and a live connection go through the same code.
Message text is never read.
"""

from collections.abc import Collection, Iterable, Mapping

from statemachine.integrations.fields import (
    Json,
    agent_id,
    first_line,
    mapping,
    mappings,
    number,
    text,
    texts,
)
from statemachine.integrations.openclaw.background import Background
from statemachine.integrations.openclaw.runs import (
    RETRY_GRACE_MS,
    GatewayRun,
    Runs,
    agent_of,
    session_of,
)
from statemachine.integrations.openclaw.sessions import Sessions
from statemachine.integrations.openclaw.waits import ASK_TOOL, FAMILIES, Waits
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import ABORTED, APPROVAL, FAILED, FINISHED, QUESTION
from statemachine.runtime.events import Incoming

_CHAT_ENDINGS = {"final": FINISHED, "aborted": ABORTED, "error": FAILED}
WAIT_LISTS = {f"{family}.list": family for family in FAMILIES}
_FOLLOWED_METHODS = ("chat.abort", "sessions.list", "agents.list", *WAIT_LISTS)
ADMIN_SCOPE = "operator.admin"
_HEARS_QUESTIONS = {"operator.questions", ADMIN_SCOPE}


class Translator:
    """Times are epoch milliseconds. `conn` tells sockets apart; the link is up while any is."""

    def __init__(self) -> None:
        self._runs = Runs()
        self._waits = Waits(self._runs)
        self._background = Background(self._runs)
        self._sessions = Sessions(self._runs)
        # Each open socket, with the last `seq` on it.
        self._links: Recent[str, float | None] = Recent()
        self._adapters: set[str] = set()
        # The sockets that are told of questions, which makes watching the tool calls needless.
        self._hear_questions: set[str] = set()
        self._admins: set[str] = set()
        self.needs_agent_list = False
        self._conn = ""
        self._requests: Recent[tuple[str, str], tuple[str, Json]] = Recent()

    @property
    def agents(self) -> set[str]:
        """The agents that a frame has named, or that `assume` was given."""
        return set(self._runs.agents)

    def waits_by_agent(self) -> dict[str, dict[str, str]]:
        """For each of `agents`, the `families` that `assume` needs after a restart."""
        found: dict[str, dict[str, str]] = {agent: {} for agent in self._runs.agents}
        for wait, (agent, family) in self._waits.families.items():
            found[agent][wait] = family
        return found

    @property
    def needs_session_list(self) -> bool:
        """True from a connection or a gap in `seq` until a whole `sessions.list` has come."""
        return self._sessions.is_behind

    def assume(
        self,
        agent: str,
        open_runs: Collection[str],
        approvals: Iterable[str] = (),
        questions: Iterable[str] = (),
        families: Mapping[str, str] | None = None,
    ) -> None:
        """Takes up an agent from a store, so that the next lists settle its runs and waits."""
        self._waits.assume(agent, families or {})
        self._runs.agents[agent] = True
        waits = dict.fromkeys(approvals, APPROVAL) | dict.fromkeys(questions, QUESTION)
        for run in open_runs:
            # With several runs, a sign of life from one says nothing of any wait.
            self._runs.assume(agent, run, waits if len(open_runs) == 1 else {})

    def advance(self, now: float) -> list[Incoming]:
        """The failures whose time for a retry has run out."""
        self._runs.fail_overdue(now)
        return self._runs.take()

    def frame(self, now: int, conn: str, direction: str, frame: object) -> list[Incoming]:
        self._runs.fail_overdue(now)
        self._runs.now, self._conn, fields = now, conn, mapping(frame)
        key, kind = (conn, str(fields.get("id"))[:100]), fields.get("type")
        if direction == "out":
            if kind == "req" and fields.get("method") in _FOLLOWED_METHODS:
                self._requests[key] = fields["method"], mapping(fields.get("params"))
        elif kind == "res":
            method, params = self._requests.pop(key, ("", {}))
            if fields.get("ok"):
                self._link(conn, None)
                self._answer(method, params, fields.get("payload"))
        elif kind == "event" and fields.get("event") != "connect.challenge":
            self._link(conn, number(fields.get("seq")))
            self._event(text(fields.get("event")), mapping(fields.get("payload")))
        return self._runs.take()

    def closed(self, now: int, conn: str) -> list[Incoming]:
        self._runs.fail_overdue(now)
        self._runs.now = now
        self._links.pop(conn, None)
        self._adapters.discard(conn)
        self._hear_questions.discard(conn)
        self._admins.discard(conn)
        self._runs.lose_socket(conn)
        if not self._links:
            self._sessions.fall_behind()
            self._tell_everyone("link.lost")
        return self._runs.take()

    def _link(self, conn: str, seq: float | None) -> None:
        if not self._links:
            self._tell_everyone("link.restored")
        last = self._links.get(conn)
        if seq is not None and last is not None and seq > last + 1:
            self._sessions.fall_behind()
        self._links[conn] = last if seq is None else seq

    def _tell_everyone(self, event: str) -> None:
        for agent, is_present in self._runs.agents.items():
            if is_present:
                self._runs.send(agent, event)

    def _answer(self, method: str, params: Json, payload: object) -> None:
        """Lists are known by their shape too, since a recording may lack the requests."""
        answer = mapping(payload)
        scopes = texts(mapping(answer.get("auth")).get("scopes"))
        if ADMIN_SCOPE in scopes:
            self._admins.add(self._conn)
        if "adapterType" in answer:
            self._adapters.add(self._conn)
        elif _HEARS_QUESTIONS.intersection(scopes):
            self._hear_questions.add(self._conn)
        elif method in WAIT_LISTS:
            family, is_whole = WAIT_LISTS[method], self._conn in self._admins
            self._runs.untie(self._waits.listing(self._conn, family, payload, is_whole=is_whole))
        elif isinstance(answer.get("sessions"), list):
            self._sessions.listing(params, answer)
        elif method == "chat.abort" and answer.get("aborted"):
            # The Hermes adapter acknowledges an abort and then sends no ending.
            wanted = text(params.get("runId"))
            for run in self._runs.in_session(agent_of(params), session_of(params)):
                if wanted in ("", run.wire_id):
                    self._runs.confirm_end(run.agent, run.session, run.wire_id, ABORTED)
        for record in mappings(payload):
            if "request" in record:
                self._waits.announced(APPROVAL, record, just_now=False)
        if method == "agents.list":
            self.needs_agent_list = False
            self._runs.default_agent = agent_id(answer.get("defaultId"))
        self._roster(mappings(answer.get("agents")), is_whole=method == "agents.list")

    def _roster(self, entries: list[Json], *, is_whole: bool) -> None:
        listed = {agent: entry for entry in entries if (agent := agent_id(entry.get("id")))}
        for agent, entry in listed.items():
            name = text(mapping(entry.get("identity")).get("name") or entry.get("name"))
            self._runs.send(agent, "agent.configured", name=name)
        if is_whole and listed:
            for agent in self._runs.agents:
                self._runs.set_present(agent, agent in listed or bool(self._runs.runs_of(agent)))

    def _event(self, name: str, payload: Json) -> None:
        family, _, verb = name.rpartition(".")
        if family in FAMILIES and verb == "requested":
            self._waits.announced(FAMILIES[family], payload, family, just_now=True)
        elif family in FAMILIES and verb == "resolved":
            agent = agent_of(mapping(payload.get("request")))
            self._waits.resolve(FAMILIES[family], text(payload.get("id")), agent, payload)
        elif name == "task":
            self._background.task(mapping(payload.get("task")))
        elif name == "cron":
            self._background.job(payload)
        elif name == "config.changed":
            self.needs_agent_list = True
        elif name in ("agent", "chat", "session.tool", "session.message", "sessions.changed"):
            self._about_a_session(name, payload)

    def _about_a_session(self, name: str, payload: Json) -> None:
        run, session = text(payload.get("runId")), session_of(payload)
        owners = (known.agent for known in self._runs if run and known.wire_id == run)
        if not (agent := self._runs.owner(payload) or next(owners, "")):
            return
        if name == "session.message":
            self._message(agent, session, mapping(payload.get("message")))
            return
        self._background.learn(agent, session, run, payload)
        if name == "sessions.changed":
            self._session_changed(agent, session, run, payload)
        elif run:
            self._sessions.heard_from(session)
            (self._chat if name == "chat" else self._stream)(agent, session, run, payload)
        # After the run has opened, so that the agent goes from waiting straight to working.
        self._waits.followed_up(agent, run)

    def _chat(self, agent: str, session: str, wire_id: str, payload: Json) -> None:
        state, known = text(payload.get("state")), self._runs.find(agent, wire_id)
        if state == "aborted" and known and known.final_error is not None:
            # An empty reply ends so, and the person is then shown an error.
            self._runs.confirm_end(agent, session, wire_id, FAILED, known.final_error)
        elif ending := _CHAT_ENDINGS.get(state):
            self._runs.confirm_end(
                agent, session, wire_id, ending, first_line(payload.get("errorMessage"))
            )
        elif run := self._runs.alive(agent, session, wire_id):
            run.sockets |= {self._conn} & self._adapters
            if run.missed_answers and state == "delta":
                self._runs.answer_all(run)

    def _message(self, agent: str, session: str, message: Json) -> None:
        """A chat channel's run has no stream, so its question shows only as a tool's name here."""
        if message.get("role") == "user":
            self._background.spoken_to(session)
        for run in self._runs.in_session(agent, session):
            if run.missed_answers and message.get("role") == "assistant":
                self._runs.answer_all(run)
            elif not run.is_streamed:
                self._waits.tool_answered(run)
        asks = any(part.get("name") == ASK_TOOL for part in mappings(message.get("content")))
        wire_id = text(mapping(message.get("__openclaw")).get("runId"))
        asking = self._runs.alive(agent, session, wire_id) if asks and wire_id else None
        if asking and not asking.is_streamed:
            self._tool_asks(asking)

    def _tool_asks(self, run: GatewayRun) -> None:
        if not self._hear_questions:
            self._waits.tool_asks(run)

    def _stream(self, agent: str, session: str, wire_id: str, payload: Json) -> None:
        stream, data = text(payload.get("stream")), mapping(payload.get("data"))
        phase, approval = text(data.get("phase")), text(data.get("approvalId"))
        match stream, phase:
            case "error", _:
                # The gateway's diagnostic about a gap in its own numbering.
                pass
            case "lifecycle", "end" | "error" if data.get("aborted"):
                self._runs.confirm_end(agent, session, wire_id, ABORTED)
            case "lifecycle", "end":
                self._runs.confirm_end(agent, session, wire_id, FINISHED)
            case "lifecycle", "fallback" | "fallback_step" | "fallback_cleared":
                self._fallback(agent, phase, data)
            case ("lifecycle", "approval-resolved") | ("approval", "resolved"):
                self._waits.resolve(APPROVAL, approval, agent, data)
                for run in self._runs.runs_of(agent):
                    run.waits.pop(approval, None)
            case "approval", "requested":
                self._waits.request(agent, approval, data.get("command"))
            case _:
                self._activity(agent, session, wire_id, (stream, phase), data)

    def _activity(
        self, agent: str, session: str, wire_id: str, kind: tuple[str, str], data: Json
    ) -> None:
        is_start = kind == ("lifecycle", "start")
        if (run := self._runs.alive(agent, session, wire_id, is_start=is_start)) is None:
            return
        run.is_streamed = True
        match kind:
            case "lifecycle", "error":
                self._runs.fail_later(run, RETRY_GRACE_MS, first_line(data.get("error")))
                if data.get("executionSettled"):
                    run.final_error = first_line(data.get("error"))
            case "lifecycle", "waiting-approval":
                self._waits.request(agent, text(data.get("approvalId")), None, run)
            case "item", "start" if data.get("name") == ASK_TOOL:
                self._tool_asks(run)
            case "item", "end" if data.get("name") == ASK_TOOL:
                self._waits.tool_answered(run)
            case "compaction", "end" if data.get("completed") is not False:
                self._sessions.compacted(run)
            case ("lifecycle", "start") | ("compaction", "start"):
                self._runs.cancel_failure(run)
                run.final_error = None

    def _fallback(self, agent: str, phase: str, data: Json) -> None:
        if phase == "fallback_cleared":
            self._runs.send(agent, "provider.recovered")
        elif phase == "fallback" or data.get("fallbackStepFinalOutcome") == "next_fallback":
            active = [text(data.get(key)) for key in ("activeProvider", "activeModel")]
            model = text(data.get("fallbackStepToModel")) or "/".join(filter(None, active))
            self._runs.send(agent, "provider.degraded", note=model and f"Fell back to {model}")

    def _session_changed(self, agent: str, session: str, run: str, payload: Json) -> None:
        """It trails the stream, but is all that shows of a run from a chat channel or heartbeat."""
        row, phase = mapping(payload.get("session")) or payload, payload.get("phase")
        known = self._runs.find(agent, run) if run else None
        if run and phase in ("end", "error"):
            self._sessions.heard_from(session)
            aborted = row.get("abortedLastRun") or row.get("status") == "killed"
            ending = ABORTED if aborted else FINISHED if phase == "end" else FAILED
            self._runs.confirm_end(agent, session, run, ending, first_line(row.get("lastRunError")))
        elif run and (phase == "start" or known):
            self._runs.alive(agent, session, run, is_start=not known)
        elif phase == "message":
            for each in self._runs.in_session(agent, session):
                self._runs.report(each)
        elif row.get("spawnedBy"):
            self._sessions.subagent_changed(agent, session, payload.get("reason"), row)
        self._sessions.measure(agent, session, row)
