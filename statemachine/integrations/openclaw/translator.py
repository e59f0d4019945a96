"""Gateway frames to office events, for protocols 3 and 4 and for Claw3D's two adapters.

It has no clock and no socket, so a recording and a live connection go through the same code.
Message text is never read.
"""

from collections.abc import Collection, Iterable

from statemachine.integrations.fields import Json, agent_id, mapping, mappings, number, text
from statemachine.integrations.openclaw.approvals import Approvals
from statemachine.integrations.openclaw.outbox import Outbox, Recent, agent_of, session_of
from statemachine.integrations.openclaw.runs import Runs
from statemachine.integrations.openclaw.sessions import Sessions
from statemachine.runtime.events import Incoming

_CHAT_ENDINGS = {"final": "run.finished", "aborted": "run.aborted", "error": "run.failed"}
_FOLLOWED_METHODS = ("chat.abort", "sessions.list", "agents.list")
_NOTE_LENGTH = 200


class Translator:
    """Times are epoch milliseconds. `conn` tells sockets apart; the link is up while any is."""

    def __init__(self) -> None:
        self._outbox = Outbox()
        self._runs = Runs(self._outbox)
        self._approvals = Approvals(self._outbox)
        self._sessions = Sessions(self._outbox, self._runs)
        # Each open socket, with the last `seq` on it.
        self._links: Recent[str, float | None] = Recent()
        self._adapters: set[str] = set()
        self._conn = ""
        self._requests: Recent[tuple[str, str], tuple[str, Json]] = Recent()

    @property
    def needs_session_list(self) -> bool:
        """True from a connection or a gap in `seq` until a whole `sessions.list` has come."""
        return self._sessions.is_behind

    def assume(self, agent: str, open_runs: Collection[str], approvals: Iterable[str] = ()) -> None:
        """Takes up an agent from a store, so that the next session list settles its runs."""
        self._outbox.agents[agent] = True
        for run in open_runs:
            # A store does not say which run an approval belongs to.
            self._runs.assume(agent, run, approvals if len(open_runs) == 1 else ())

    def advance(self, now: float) -> list[Incoming]:
        """The failures whose time for a retry has run out."""
        self._runs.fail_overdue(now)
        return self._outbox.take()

    def frame(self, now: int, conn: str, direction: str, frame: object) -> list[Incoming]:
        self._runs.fail_overdue(now)
        self._outbox.now, self._conn, fields = now, conn, mapping(frame)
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
        return self._outbox.take()

    def closed(self, now: int, conn: str) -> list[Incoming]:
        self._runs.fail_overdue(now)
        self._outbox.now = now
        self._links.pop(conn, None)
        self._adapters.discard(conn)
        self._runs.lose_socket(conn)
        if not self._links:
            self._sessions.fall_behind()
            self._tell_everyone("link.lost")
        return self._outbox.take()

    def _link(self, conn: str, seq: float | None) -> None:
        if not self._links:
            self._tell_everyone("link.restored")
        last = self._links.get(conn)
        if seq is not None and last is not None and seq > last + 1:
            self._sessions.fall_behind()
        self._links[conn] = last if seq is None else seq

    def _tell_everyone(self, event: str) -> None:
        for agent, is_present in self._outbox.agents.items():
            if is_present:
                self._outbox.add(agent, event)

    def _answer(self, method: str, params: Json, payload: object) -> None:
        """Lists are known by their shape too, since a recording may lack the requests."""
        answer = mapping(payload)
        if "adapterType" in answer:
            self._adapters.add(self._conn)
        elif isinstance(answer.get("sessions"), list):
            self._sessions.listing(params, answer)
        elif method == "chat.abort" and answer.get("aborted"):
            # The Hermes adapter acknowledges an abort and then sends no ending.
            wanted = text(params.get("runId"))
            for run in self._runs.of(agent_of(params), session_of(params)):
                if wanted in ("", run.wire_id):
                    self._runs.end(run.agent, run.session, run.wire_id, "run.aborted")
        for record in mappings(payload):
            if "request" in record:
                self._approvals.announced(record, just_now=False)
        self._roster(mappings(answer.get("agents")), is_whole=method == "agents.list")

    def _roster(self, entries: list[Json], *, is_whole: bool) -> None:
        listed = {agent: entry for entry in entries if (agent := agent_id(entry.get("id")))}
        for agent, entry in listed.items():
            name = text(mapping(entry.get("identity")).get("name") or entry.get("name"))
            self._outbox.add(agent, "agent.configured", name=name)
        for agent in self._outbox.agents if is_whole and listed else ():
            self._outbox.set_present(agent, agent in listed or bool(self._runs.of(agent)))

    def _event(self, name: str, payload: Json) -> None:
        if name in ("exec.approval.requested", "plugin.approval.requested"):
            self._approvals.announced(payload, just_now=True)
        elif name in ("exec.approval.resolved", "plugin.approval.resolved"):
            self._approvals.resolve(
                text(payload.get("id")), agent_of(mapping(payload.get("request")))
            )
        elif name in ("agent", "chat", "session.tool", "sessions.changed"):
            self._about_a_session(name, payload)

    def _about_a_session(self, name: str, payload: Json) -> None:
        run, session = text(payload.get("runId")), session_of(payload)
        owners = (known.agent for known in self._runs if run and known.wire_id == run)
        if not (agent := agent_of(payload) or next(owners, "")):
            return
        if name == "sessions.changed":
            self._session_changed(agent, session, run, payload)
        elif run:
            self._sessions.heard_from(session)
            if name != "chat":
                self._stream(agent, session, run, payload)
            elif ending := _CHAT_ENDINGS.get(text(payload.get("state"))):
                self._runs.end(agent, session, run, ending, _failure(payload.get("errorMessage")))
            elif alive := self._runs.alive(agent, session, run):
                alive.sockets |= {self._conn} & self._adapters
                if alive.missed_answers and payload.get("state") == "delta":
                    self._runs.end_approvals(alive)
        # After the run has opened, so that the agent goes from waiting straight to working.
        self._approvals.followed_up(agent, run)

    def _stream(self, agent: str, session: str, wire_id: str, payload: Json) -> None:
        stream, data = text(payload.get("stream")), mapping(payload.get("data"))
        phase, approval = text(data.get("phase")), text(data.get("approvalId"))
        match stream, phase:
            case "error", _:
                # The gateway's diagnostic about a gap in its own numbering.
                pass
            case "lifecycle", "end" | "error" if data.get("aborted"):
                self._runs.end(agent, session, wire_id, "run.aborted")
            case "lifecycle", "end":
                self._runs.end(agent, session, wire_id, "run.finished")
            case "lifecycle", "fallback" | "fallback_step" | "fallback_cleared":
                self._fallback(agent, phase, data)
            case ("lifecycle", "approval-resolved") | ("approval", "resolved"):
                self._approvals.resolve(approval, agent)
                for run in self._runs.of(agent):
                    run.approvals.discard(approval)
            case "approval", "requested":
                self._approvals.request(agent, approval, data.get("command"))
            case _:
                self._activity(agent, session, wire_id, (stream, phase), data)

    def _activity(
        self, agent: str, session: str, wire_id: str, kind: tuple[str, str], data: Json
    ) -> None:
        event = "run.started" if kind == ("lifecycle", "start") else "run.progressed"
        if (run := self._runs.alive(agent, session, wire_id, event)) is None:
            return
        match kind:
            case "lifecycle", "error":
                self._runs.may_fail(run, _failure(data.get("error")))
            case "lifecycle", "waiting-approval" if approval := text(data.get("approvalId")):
                run.approvals.add(approval)
                run.missed_answers = False
                self._approvals.request(agent, approval, None)
            case "compaction", "end" if data.get("completed") is not False:
                self._sessions.compacted(run)
            case ("lifecycle", "start") | ("compaction", "start"):
                self._runs.retries(run)

    def _fallback(self, agent: str, phase: str, data: Json) -> None:
        if phase == "fallback_cleared":
            self._outbox.add(agent, "provider.recovered")
        elif phase == "fallback" or data.get("fallbackStepFinalOutcome") == "next_fallback":
            active = [text(data.get(key)) for key in ("activeProvider", "activeModel")]
            model = text(data.get("fallbackStepToModel")) or "/".join(filter(None, active))
            self._outbox.add(agent, "provider.degraded", note=model and f"Fell back to {model}")

    def _session_changed(self, agent: str, session: str, run: str, payload: Json) -> None:
        """It trails the stream, but is all that shows of a run from a chat channel or heartbeat."""
        row, phase = mapping(payload.get("session")) or payload, payload.get("phase")
        known = self._runs.find(agent, run) if run else None
        if run and phase in ("end", "error"):
            self._sessions.heard_from(session)
            aborted = row.get("abortedLastRun") or row.get("status") == "killed"
            ending = (
                "run.aborted" if aborted else "run.finished" if phase == "end" else "run.failed"
            )
            self._runs.end(agent, session, run, ending, _failure(row.get("lastRunError")))
        elif run and (phase == "start" or known):
            self._runs.alive(agent, session, run, "run.progressed" if known else "run.started")
        elif phase == "message":
            for open_run in self._runs.of(agent, session):
                self._outbox.add(agent, "run.progressed", run=open_run.office_id)
        self._sessions.measure(agent, session, row)


def _failure(message: object) -> str:
    line = text(message, _NOTE_LENGTH + 1).strip().partition("\n")[0]
    return line if len(line) <= _NOTE_LENGTH else line[: _NOTE_LENGTH - 1] + "…"
