"""Which runs are open, from signs that repeat, trail one another and sometimes never come."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from statemachine.integrations.openclaw.outbox import Outbox, Recent

# The gateway's own grace for a retry after a lifecycle error.
RETRY_GRACE_MS = 15_000
# Run ids may be used again, and the office forgets an ended one after this long.
_REMEMBER_MS = 600_000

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
    # Approvals that cannot outlive it.
    approvals: set[str] = field(default_factory=set)
    # True if they may have been answered in a gap.
    missed_answers: bool = False
    # The sockets to an adapter that have told of it. No other would tell of its end.
    sockets: set[str] = field(default_factory=set)


class Runs:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._open: Recent[str, dict[str, Run]] = Recent()
        # When each ended, and whether the gateway said so or we only presumed it.
        self._ended: Recent[RunKey, tuple[int, bool]] = Recent()
        self._failing: dict[Run, tuple[int, str]] = {}

    def of(self, agent: str, session: str | None = None) -> list[Run]:
        runs = self._open.get(agent, {}).values()
        return [run for run in runs if session in (None, run.session)]

    def __iter__(self) -> Iterator[Run]:
        return iter([run for runs in self._open.values() for run in runs.values()])

    def find(self, agent: str, wire_id: str) -> Run | None:
        return next((run for run in self.of(agent) if run.wire_id == wire_id), None)

    def assume(self, agent: str, office_id: str, approvals: Iterable[str]) -> None:
        run = self._add(Run(agent, "", office_id, office_id, certain=False))
        run.approvals, run.missed_answers = set(approvals), True

    def listed(self, agent: str, session: str) -> None:
        """Opens a run that the session list shows but does not name."""
        run = self._add(Run(agent, session, "", f"{session}@{self._outbox.now}", certain=False))
        self._outbox.add(agent, "run.progressed", run=run.office_id)

    def alive(
        self, agent: str, session: str, wire_id: str, event: str = "run.progressed"
    ) -> Run | None:
        """Notes a sign of life. Gives None if it only trails the run's end."""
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
        run.session, run.wire_id, run.certain = session or run.session, wire_id, True
        self._outbox.set_present(agent, True)
        self._outbox.add(agent, event, run=run.office_id)
        return run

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
            self._outbox.add(agent, event, run=wire_id, note=note)
        self._ended[agent, wire_id] = self._outbox.now, True

    def presume_ended(self, run: Run, event: str, note: str = "") -> None:
        self._close(run, event, note)
        self._ended[run.agent, run.wire_id] = self._outbox.now, False

    def end_approvals(self, run: Run) -> None:
        for approval in sorted(run.approvals):
            self._outbox.add(run.agent, "approval.resolved", approval=approval)
        run.approvals.clear()

    def lose_socket(self, conn: str) -> None:
        for run in self:
            if run.sockets == {conn}:
                self.presume_ended(run, "run.aborted")
            run.sockets.discard(conn)

    def may_fail(self, run: Run, note: str) -> None:
        self._failing[run] = self._outbox.now + RETRY_GRACE_MS, note

    def retries(self, run: Run) -> None:
        self._failing.pop(run, None)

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
        self._outbox.add(run.agent, event, run=run.office_id, note=note)
        self.end_approvals(run)
        self._report_context(run.agent, before)
