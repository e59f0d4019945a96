"""Which runs are open, from signs that repeat, trail one another and sometimes never come."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from statemachine.integrations.office_events import Wait
from statemachine.integrations.openclaw.outbox import Outbox
from statemachine.integrations.recent import Recent

# The gateway's own grace for a retry after a lifecycle error.
RETRY_GRACE_MS = 15_000
# Run ids may be used again, and the office forgets an ended one after this long.
_REMEMBER_MS = 600_000

# The run in which a parent hears a sub-agent's result. Several may be queued at once.
_ANNOUNCEMENT = "announce:"

RunKey = tuple[str, str]


@dataclass(eq=False)
class Run:
    agent: str
    session: str
    # The gateway's id, or "" while only the session list has shown the run.
    wire_id: str
    # The id that the office knows it by, which stays if the gateway's changes.
    office_id: str
    # False after a gap in what we heard, until a frame shows that the run lives.
    certain: bool = True
    context: float = 0.0
    # A heartbeat is no work, so the office hears of it only if it fails.
    is_heartbeat: bool = False
    # False for a chat channel's run, which shows only in its session's row and transcript.
    is_streamed: bool = False
    # The error on which the gateway gave up, while its chat ending is still to come.
    final_error: str | None = None
    # Approvals and questions that cannot outlive it.
    waits: dict[str, Wait] = field(default_factory=dict)
    # True if they may have been answered in a gap.
    missed_answers: bool = False
    # The adapter sockets that have reported it. Only these would report its end.
    sockets: set[str] = field(default_factory=set)


class Runs:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._open: Recent[str, dict[str, Run]] = Recent()
        # When each ended, and whether the gateway said so or we only presumed it.
        self._ended: Recent[RunKey, tuple[int, bool]] = Recent()
        self._failing: dict[Run, tuple[int, str]] = {}
        self.heartbeats: Recent[RunKey, None] = Recent()
        # By session: the one that spawned it, its name in notes, and whether a run has failed.
        self.parents: Recent[str, str] = Recent()
        self.names: Recent[str, str] = Recent()
        self.failed: Recent[str, None] = Recent()

    def of(self, agent: str, session: str | None = None) -> list[Run]:
        runs = self._open.get(agent, {}).values()
        return [run for run in runs if session in (None, run.session)]

    def __iter__(self) -> Iterator[Run]:
        return iter([run for runs in self._open.values() for run in runs.values()])

    def find(self, agent: str, wire_id: str) -> Run | None:
        return next((run for run in self.of(agent) if run.wire_id == wire_id), None)

    def assume(self, agent: str, office_id: str, waits: Mapping[str, Wait]) -> None:
        run = self._add(Run(agent, "", office_id, office_id, certain=False))
        run.waits, run.missed_answers = dict(waits), True

    def listed(self, agent: str, session: str) -> None:
        """Opens a run that the session list shows but does not name."""
        run = self._add(Run(agent, session, "", f"{session}@{self._outbox.now}", certain=False))
        self._tell(run, "run.started" if self._parent(run) else "run.progressed")

    def alive(
        self, agent: str, session: str, wire_id: str, event: str = "run.progressed"
    ) -> Run | None:
        """Notes a sign of life. Gives None if the gateway has already said that the run ended."""
        ended_at, confirmed = self._ending(agent, wire_id)
        if confirmed:
            return None
        # A session runs one thing at a time, and a restarted gateway resumes it under a new id.
        unsure = (run for run in self.of(agent, session) if not run.certain)
        run = self.find(agent, wire_id) or next(unsure, None)
        if run is None:
            # The office would ignore the id of a run that we wrongly gave up on.
            office_id = wire_id if ended_at is None else f"{wire_id}@{self._outbox.now}"
            run = self._add(Run(agent, session, wire_id, office_id))
            run.is_heartbeat = (agent, wire_id) in self.heartbeats
            # Only a start can say whose sub-agent this is.
            event = "run.started" if self._parent(run) else event
        run.session, run.wire_id, run.certain = session or run.session, wire_id, True
        self._outbox.set_present(agent, True)
        self._tell(run, event)
        return run

    def progressed(self, agent: str, session: str) -> None:
        for run in self.of(agent, session):
            self._tell(run, "run.progressed")

    def end(self, agent: str, session: str, wire_id: str, event: str, note: str = "") -> None:
        """The gateway says that a run is over. Of its several endings, the first counts."""
        ended_at, confirmed = self._ending(agent, wire_id)
        # After a gap, the session's run may be known by an older id or by none.
        unsure = (run for run in self.of(agent, session) if not run.certain and not confirmed)
        if run := self.find(agent, wire_id):
            self._close(run, event, note)
        elif run := next(unsure, None):
            self.presume_ended(run, event, note)
        elif ended_at is None:
            is_heartbeat = (agent, wire_id) in self.heartbeats
            unseen = Run(agent, session, wire_id, wire_id, is_heartbeat=is_heartbeat)
            self._tell_end(unseen, event, note)
        self._ended[agent, wire_id] = self._outbox.now, True

    def presume_ended(self, run: Run, event: str, note: str = "") -> None:
        self._close(run, event, note)
        self._ended[run.agent, run.wire_id] = self._outbox.now, False

    def end_waits(self, run: Run) -> None:
        for wait, kind in sorted(run.waits.items()):
            self._outbox.add(run.agent, kind.ends, **{kind.field: wait})
        run.waits.clear()

    def untie(self, pending: set[str]) -> None:
        """After a gap we only guess which waits are a run's. A list will tell when these end."""
        for run in self:
            if run.missed_answers:
                run.waits = {wait: kind for wait, kind in run.waits.items() if wait not in pending}

    def lose_socket(self, conn: str) -> None:
        for run in self:
            if run.sockets == {conn}:
                self.presume_ended(run, "run.aborted")
            run.sockets.discard(conn)

    def may_fail(self, run: Run, note: str) -> None:
        self._failing[run] = self._outbox.now + RETRY_GRACE_MS, note

    def retries(self, run: Run) -> None:
        self._failing.pop(run, None)
        run.final_error = None

    def fail_overdue(self, now: float) -> None:
        for run, (deadline, note) in sorted(self._failing.items(), key=lambda item: item[1]):
            if deadline <= now:
                self._outbox.now = deadline
                self.presume_ended(run, "run.failed", note)

    def set_context(self, run: Run, context: float) -> None:
        """An agent is as pressed as the fullest of its open runs."""
        before, run.context = self._context(run.agent), context
        self._report_context(run.agent, before)

    def _context(self, agent: str) -> float:
        return max((run.context for run in self.of(agent)), default=0.0)

    def _report_context(self, agent: str, before: float) -> None:
        if self.of(agent) and (context := self._context(agent)) != before:
            self._outbox.add(agent, "load.reported", context=context)

    def _ending(self, agent: str, wire_id: str) -> tuple[int | None, bool]:
        ending = self._ended.get((agent, wire_id))
        return ending if ending and self._outbox.now < ending[0] + _REMEMBER_MS else (None, False)

    def _add(self, run: Run) -> Run:
        if run.agent not in self._open:
            self._open[run.agent] = Recent()
        self._open[run.agent][run.office_id] = run
        return run

    def _close(self, run: Run, event: str, note: str) -> None:
        before = self._context(run.agent)
        self._open.get(run.agent, {}).pop(run.office_id, None)
        self._failing.pop(run, None)
        self._tell_end(run, event, note)
        self.end_waits(run)
        self._report_context(run.agent, before)

    def _tell(self, run: Run, event: str) -> None:
        if not run.is_heartbeat:
            parent = self._parent(run) if event == "run.started" else None
            name = self.names.get(run.session)
            self._outbox.add(run.agent, event, run=run.office_id, parent=parent, note=name)

    def _tell_end(self, run: Run, event: str, note: str) -> None:
        if event == "run.failed":
            self.failed[run.session] = None
            if name := "Heartbeat" if run.is_heartbeat else self._name(run.session):
                note = f"{name}: {note or 'it failed'}"
        elif run.is_heartbeat:
            return
        self._outbox.add(run.agent, event, run=run.office_id, note=note)

    def _name(self, session: str) -> str:
        _, marker, key = session.partition(":subagent:")
        return self.names.get(session) or (marker and f"Sub-agent {key[:8]}")

    def _parent(self, run: Run) -> str:
        """The parent's open run, or failing that a session. Empty for an agent's own run."""
        if session := self.parents.get(run.session):
            return next((other.office_id for other in self if other.session == session), session)
        is_subrun = ":subagent:" in run.session or run.wire_id.startswith(_ANNOUNCEMENT)
        return run.session if is_subrun else ""
