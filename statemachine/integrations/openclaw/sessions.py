"""What session rows say: how full a context is and, after a gap, which runs are still open."""

from statemachine.integrations.fields import Json, mappings, number, text, texts
from statemachine.integrations.openclaw.runs import GatewayRun, Runs, session_of
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import ABORTED, FAILED, FINISHED

_ENDINGS = {"done": FINISHED, "failed": FAILED}
# A list with any other parameter is filtered, so a session's absence from it means nothing.
_UNFILTERED = {"limit", "offset", "includeGlobal", "includeUnknown"}


class Sessions:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        # Rows lag behind the stream, so they open and close runs only just after a gap.
        self.is_behind = True
        # Since the gap: the sessions that sent a frame, those that were listed, and the agents
        # with a row that does not say whether it has a run.
        self._heard: Recent[str, None] = Recent()
        self._listed: set[str] = set()
        self._unsure: set[str] = set()
        self._tokens: Recent[str, float] = Recent()
        self._before_compaction: Recent[str, float | None] = Recent()

    def fall_behind(self) -> None:
        self.is_behind = True
        for seen in (self._heard, self._listed, self._unsure):
            seen.clear()
        for run in self._runs:
            run.certain, run.missed_answers = False, True

    def heard_from(self, session: str) -> None:
        self._heard[session] = None

    def subagent_changed(self, agent: str, session: str, reason: object, row: Json) -> None:
        """Protocol 3 has no tasks, so a new session is the only early sign of a sub-agent."""
        runs, status = self._runs.in_session(agent, session), text(row.get("status"))
        if status == "running":
            if reason == "create" and not runs and session not in self._heard:
                self._runs.listed(agent, session)
        elif status and status != "queued":
            for run in runs:
                if not run.wire_id:
                    self._runs.end(run, _ENDINGS.get(status, ABORTED))

    def listing(self, params: Json, answer: Json) -> None:
        for row in mappings(answer.get("sessions")):
            if agent := self._runs.owner(row):
                self._runs.meet(agent)
                if self.is_behind:
                    self._settle(agent, row)
                self.measure(agent, session_of(row), row)
        if self.is_behind and not answer.get("hasMore") and params.keys() <= _UNFILTERED:
            self.is_behind = False
            for run in self._runs:
                # A run from the store has no session, so any unclear row of its agent may be its.
                may_live = run.session in self._listed if run.session else run.agent in self._unsure
                if not run.certain and not may_live:
                    self._runs.end(run, ABORTED)

    def measure(self, agent: str, session: str, row: Json) -> None:
        used, window = number(row.get("totalTokens")), number(row.get("contextTokens"))
        if row.get("totalTokensFresh") is False:
            context = 0.0
        elif used is None or not window or not 0 <= used <= window:
            return
        else:
            self._tokens[session] = used
            context = 0.0 if used == self._before_compaction.get(session) else used / window
        for run in self._runs.in_session(agent, session):
            self._runs.set_context(run, context)

    def compacted(self, run: GatewayRun) -> None:
        """Rows give the old count until the next model call, so that count is distrusted."""
        self._before_compaction[run.session] = self._tokens.get(run.session)
        self._runs.set_context(run, 0.0)

    def _settle(self, agent: str, row: Json) -> None:
        session, status = session_of(row), text(row.get("status"))
        has_run, named = row.get("hasActiveRun"), texts(row.get("activeRunIds"))
        self._listed.add(session)
        if has_run is False:
            for run in self._runs.in_session(agent, session):
                if not run.certain:
                    failure = "The run failed while the gateway was out of reach"
                    note = failure if status == "failed" else ""
                    self._runs.end(run, _ENDINGS.get(status, ABORTED), note)
            return
        # Under protocol 3 either field can be wrong alone, so work is revived only if both agree.
        if has_run is not True or status != "running":
            self._unsure.add(agent)
        elif session not in self._heard:
            for wire_id in named:
                if not (known := self._runs.find(agent, wire_id)) or not known.session:
                    self._runs.alive(agent, session, wire_id)
            if not named and not self._runs.in_session(agent, session):
                self._adopt_listed_run(agent, session)

    def _adopt_listed_run(self, agent: str, session: str) -> None:
        if sessionless := self._runs.in_session(agent, ""):
            sessionless[0].session = session
        else:
            self._runs.listed(agent, session)
