"""Work that nobody in a chat began: sub-agents, scheduled jobs and heartbeats."""

from statemachine.integrations.fields import Json, agent_id, first_line, mapping, text
from statemachine.integrations.openclaw.runs import Runs, agent_of, session_of
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import ABORTED, FAILED, FINISHED

# What the gateway writes in a transcript in place of a heartbeat's prompt.
HEARTBEAT_PREVIEW = "[OpenClaw heartbeat poll]"
_TASK_ENDINGS = {
    "completed": FINISHED,
    "cancelled": ABORTED,
    "failed": FAILED,
    "timed_out": FAILED,
}
_LABEL_LENGTH = 60


class Background:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        # Sessions in which a person has written since their last run ended.
        self._spoken_to: Recent[str, None] = Recent()
        # Agents whose heartbeat has been started, and whose run has not ended since.
        self._in_heartbeat: Recent[str, None] = Recent()

    def spoken_to(self, session: str) -> None:
        self._spoken_to[session] = None

    def learn(self, agent: str, session: str, run: str, payload: Json) -> None:
        """Notes what a frame or a session's row says of whose work this is."""
        row, phase = mapping(payload.get("session")) or payload, payload.get("phase")
        if parent := text(row.get("spawnedBy")):
            self._runs.parents[session] = parent
            if label := text(row.get("label"), _LABEL_LENGTH):
                self._runs.names[session] = f"Sub-agent {label}"
        # The gateway seldom sends frames for a heartbeat run, so its session's preview tells of it.
        is_poll = row.get("lastMessagePreview") == HEARTBEAT_PREVIEW
        # A busy gateway may tell of the start only after the end, in a row with no preview.
        is_poll = is_poll or (agent in self._in_heartbeat and row.get("hasActiveRun") is False)
        if payload.get("isHeartbeat") is True or (is_poll and session not in self._spoken_to):
            self._runs.heartbeats[agent, run] = None
        if phase in ("end", "error"):
            self._spoken_to.pop(session, None)
            self._in_heartbeat.pop(agent, None)

    def task(self, task: Json) -> None:
        """A sub-agent's task is told before its parent can end. Its run may start much later."""
        session, wire_id = text(task.get("childSessionKey")), text(task.get("runId"))
        agent = agent_of({"sessionKey": session})
        if task.get("runtime") != "subagent" or not (agent and wire_id):
            return
        self._runs.parents[session] = text(task.get("sessionKey"))
        if ending := _TASK_ENDINGS.get(text(task.get("status"))):
            if self._runs.find(agent, wire_id):
                self._runs.confirm_end(
                    agent, session, wire_id, ending, first_line(task.get("error"))
                )
        elif mapping(task.get("execution")).get("state") not in ("waiting", "finished"):
            self._runs.alive(agent, session, wire_id)

    def job(self, payload: Json) -> None:
        """A job can fail with no run, or after its run has ended well, as when delivery fails."""
        job, job_id = mapping(payload.get("job")), text(payload.get("jobId"), 100)
        agent = agent_id(job.get("agentId")) or agent_of(payload) or self._runs.default_agent
        is_heartbeat = mapping(job.get("payload")).get("kind") == "heartbeat"
        if is_heartbeat and payload.get("action") == "started":
            self._in_heartbeat[agent] = None
        if is_heartbeat or not (agent and job_id):
            return
        session = session_of(payload) or f"agent:{agent}:cron:{job_id}"
        name = f"Job {text(job.get('name'), _LABEL_LENGTH) or job_id}"
        if payload.get("action") == "started":
            self._runs.names[f"agent:{agent}:cron:{job_id}"] = name
            self._runs.failed.pop(session, None)
        elif payload.get("action") == "finished" and session not in self._runs.failed:
            error = first_line(payload.get("error") or payload.get("deliveryError"))
            if payload.get("status") == "error" or payload.get("deliveryError"):
                run, note = f"cron:{job_id}@{self._runs.now}", f"{name}: {error or 'it failed'}"
                self._runs.send(agent, FAILED, run=run, note=note)
