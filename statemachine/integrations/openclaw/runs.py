"""Which runs are open, from frames that repeat, trail one another and sometimes never come."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from statemachine.integrations.fields import Json, agent_id, text
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import ABORTED, FAILED, Run, RunTracker, WaitKind

# The gateway's own grace for a retry after a lifecycle error.
RETRY_GRACE_MS = 15_000
# A model streams many frames a second. One step in this time shows that its run lives.
_PROGRESS_EVERY_MS = 5_000
# Run ids may be used again, and the office forgets an ended one after this long.
_REMEMBER_MS = 600_000
# The run in which a parent hears a sub-agent's result. Several may be queued at once.
_ANNOUNCEMENT = "announce:"


def session_of(payload: Json) -> str:
    """A cron run has a key of its own, but the session list shows only its job's."""
    key = text(payload.get("sessionKey") or payload.get("key"))
    return key.partition(":run:")[0] if ":cron:" in key else key


def agent_of(payload: Json) -> str:
    """Protocol 4 mostly names the agent. Otherwise it is in the key, as in `agent:alice:main`."""
    prefix, _, rest = session_of(payload).partition(":")
    in_key = rest.partition(":")[0] if prefix == "agent" else ""
    return agent_id(payload.get("agentId")) or agent_id(in_key)


@dataclass(eq=False)
class GatewayRun(Run):
    session: str = ""
    # The gateway's id, which may change, or "" while only the session list has shown the run.
    wire_id: str = ""
    # False after a gap in what we heard, until a frame shows that the run lives.
    certain: bool = True
    context: float = 0.0
    # A heartbeat is no work, so the office hears of it only if it fails.
    is_heartbeat: bool = False
    # False for a chat channel's run, which shows only in its session's row and transcript.
    is_streamed: bool = False
    # The error on which the gateway gave up, while its chat ending is still to come.
    final_error: str | None = None
    # True if its waits may have been answered in a gap.
    missed_answers: bool = False
    # The adapter sockets that have reported it. Only these would report its end.
    sockets: set[str] = field(default_factory=set)


class Runs(RunTracker[GatewayRun]):
    def __init__(self) -> None:
        super().__init__(_PROGRESS_EVERY_MS)
        # Each agent met, and whether the gateway still has it.
        self.agents: dict[str, bool] = {}
        self.default_agent = ""
        # By agent and id: when each run ended, and whether the gateway confirmed that.
        self._ended: Recent[tuple[str, str], tuple[int, bool]] = Recent()
        self.heartbeats: Recent[tuple[str, str], None] = Recent()
        # By session: the one that spawned it, its name in notes, and whether a run has failed.
        self.parents: Recent[str, str] = Recent()
        self.names: Recent[str, str] = Recent()
        self.failed: Recent[str, None] = Recent()

    def owner(self, payload: Json) -> str:
        """Under protocol 3 nothing names the agent of the global session."""
        return agent_of(payload) or (self.default_agent if session_of(payload) == "global" else "")

    def meet(self, agent: str) -> None:
        """Starts a new agent, or restores the link of one that a store holds as stale."""
        if agent not in self.agents:
            self.agents[agent] = True
            self.send(agent, "link.restored")

    def set_present(self, agent: str, present: bool) -> None:
        if self.agents.get(agent, present) != present:
            self.agents[agent] = present
            self.send(agent, "link.restored" if present else "link.lost")

    def send(self, agent: str, event: str | None, **data: object) -> None:
        self.meet(agent)
        super().send(agent, event, **data)

    def in_session(self, agent: str, session: str) -> list[GatewayRun]:
        return [run for run in self.runs_of(agent) if run.session == session]

    def find(self, agent: str, wire_id: str) -> GatewayRun | None:
        return next((run for run in self.runs_of(agent) if run.wire_id == wire_id), None)

    def assume(self, agent: str, stored: str, waits: Mapping[str, WaitKind]) -> None:
        run = self.add(GatewayRun(agent, stored, stored, wire_id=stored, certain=False))
        run.waits, run.missed_answers = dict(waits), True

    def listed(self, agent: str, session: str) -> None:
        """Opens a run that the session list shows but does not name."""
        name = f"{session}@{self.now}"
        run = self.add(GatewayRun(agent, name, name, session=session, certain=False))
        self.report(run, is_start=bool(self._parent(run)))

    def alive(
        self, agent: str, session: str, wire_id: str, *, is_start: bool = False
    ) -> GatewayRun | None:
        """Notes activity in a run. Gives None if the gateway has already said that it ended."""
        ended_at, confirmed = self._ending(agent, wire_id)
        if confirmed:
            return None
        # A session runs one thing at a time, and a restarted gateway resumes it under a new id.
        run = self.find(agent, wire_id) or self._uncertain(agent, session)
        if run is None:
            # The office would ignore the id of a run that we wrongly gave up on.
            name = wire_id if ended_at is None else f"{wire_id}@{self.now}"
            run = self.add(GatewayRun(agent, name, name, session=session, wire_id=wire_id))
            run.is_heartbeat = (agent, wire_id) in self.heartbeats
            # Only a start can say whose sub-agent this is.
            is_start = is_start or bool(self._parent(run))
        run.session, run.wire_id, run.certain = session or run.session, wire_id, True
        self.set_present(agent, True)
        self.report(run, is_start=is_start)
        return run

    def report(self, run: GatewayRun, *, is_start: bool = False) -> None:
        if run.is_heartbeat:
            return
        if is_start:
            self.start(run, self._parent(run), self.names.get(run.session, ""))
        else:
            self.progress(run, self.names.get(run.session, ""))

    def confirm_end(
        self, agent: str, session: str, wire_id: str, event: str, note: str = ""
    ) -> None:
        """The gateway says that a run is over. Of its several endings, the first counts."""
        ended_at, confirmed = self._ending(agent, wire_id)
        run = self.find(agent, wire_id)
        if run is None and not confirmed:
            # After a gap, the session's run may be known by an older id or by none.
            run = self._uncertain(agent, session)
        if run is None and ended_at is None:
            run = GatewayRun(agent, wire_id, wire_id, session=session, wire_id=wire_id)
            run.is_heartbeat = (agent, wire_id) in self.heartbeats
        if run:
            self.end(run, event, note)
        self._ended[agent, wire_id] = self.now, True

    def end(self, run: GatewayRun, event: str, note: str = "") -> None:
        """Unless `confirm_end` follows, this is only presumed, and a frame may open it again."""
        before = self._context(run.agent)
        if event == FAILED:
            self.failed[run.session] = None
            if name := "Heartbeat" if run.is_heartbeat else self._name(run.session):
                note = f"{name}: {note or 'it failed'}"
        if run.is_heartbeat and event != FAILED:
            self.forget(run)
        else:
            super().end(run, event, note)
        # The gateway announces most waits without their run, so the office cannot end them.
        self.answer_all(run)
        self._report_context(run.agent, before)
        self._ended[run.agent, run.wire_id] = self.now, False

    def untie(self, pending: set[str]) -> None:
        """Detaches listed waits from the runs that, after a gap, were only guessed to have them.

        The end of such a run must not end the wait, and a later list will tell when it is over.
        """
        for run in self:
            if run.missed_answers:
                run.waits = {wait: kind for wait, kind in run.waits.items() if wait not in pending}

    def lose_socket(self, conn: str) -> None:
        for run in self:
            if run.sockets == {conn}:
                self.end(run, ABORTED)
            run.sockets.discard(conn)

    def fail_overdue(self, now: float) -> None:
        for run, note in self.overdue(now):
            self.end(run, FAILED, note)

    def set_context(self, run: GatewayRun, context: float) -> None:
        """An agent is as pressed as the fullest of its open runs."""
        before, run.context = self._context(run.agent), context
        self._report_context(run.agent, before)

    def _context(self, agent: str) -> float:
        return max((run.context for run in self.runs_of(agent)), default=0.0)

    def _report_context(self, agent: str, before: float) -> None:
        if self.runs_of(agent) and (context := self._context(agent)) != before:
            self.send(agent, "load.reported", context=context)

    def _uncertain(self, agent: str, session: str) -> GatewayRun | None:
        return next((run for run in self.in_session(agent, session) if not run.certain), None)

    def _ending(self, agent: str, wire_id: str) -> tuple[int | None, bool]:
        ending = self._ended.get((agent, wire_id))
        return ending if ending and self.now < ending[0] + _REMEMBER_MS else (None, False)

    def _name(self, session: str) -> str:
        _, marker, key = session.partition(":subagent:")
        return self.names.get(session) or (marker and f"Sub-agent {key[:8]}")

    def _parent(self, run: GatewayRun) -> str:
        """The parent's open run, or failing that a session. Empty for an agent's own run."""
        if session := self.parents.get(run.session):
            return next((other.id for other in self if other.session == session), session)
        is_subrun = ":subagent:" in run.session or run.wire_id.startswith(_ANNOUNCEMENT)
        return run.session if is_subrun else ""
