"""Approvals, which reach an observer by up to three routes."""

from pathlib import PurePosixPath

from statemachine import limits
from statemachine.integrations.fields import Json, mapping, number, text
from statemachine.integrations.openclaw.outbox import Outbox, Recent, agent_of

_FOLLOW_UP = "exec-approval-followup:"


class Approvals:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        # The agent that waits for each, or None once it is resolved, since its request may trail.
        self._waiting: Recent[str, str | None] = Recent()

    def request(
        self, agent: str, approval: str, command: object, lasting: float | None = None
    ) -> None:
        if agent and approval and approval not in self._waiting:
            self._waiting[approval] = agent
            seconds = None if lasting is None else min(lasting, limits.LONGEST_DURATION_MS) / 1000
            note = _subject(text(command, 1000))
            self._outbox.add(
                agent, "approval.requested", approval=approval, expires_in=seconds, note=note
            )

    def announced(self, record: Json, *, just_now: bool) -> None:
        """A fresh one is timed by the gateway's clock alone, which may differ from ours."""
        request, expires = mapping(record.get("request")), number(record.get("expiresAtMs"))
        start = (number(record.get("createdAtMs")) if just_now else None) or self._outbox.now
        if expires is None or expires > start:
            lasting = None if expires is None else expires - start
            self.request(agent_of(request), text(record.get("id")), request.get("command"), lasting)

    def resolve(self, approval: str, agent: str = "") -> None:
        waiting = self._waiting.get(approval, agent)
        if approval and waiting:
            self._outbox.add(waiting, "approval.resolved", approval=approval)
        self._waiting[approval] = None

    def followed_up(self, agent: str, run: str) -> None:
        """Under protocol 3 this run is all that a read-only observer sees of the answer."""
        if run.startswith(_FOLLOW_UP):
            self.resolve(run.removeprefix(_FOLLOW_UP).partition(":")[0], agent)


def _subject(command: str) -> str:
    """Only the program's name: the rest of a command line may hold secrets or people's text."""
    program = PurePosixPath(next(iter(command.split()), "")).name
    is_plain = "=" not in command.split()[0] if program else False
    return f"running {program[:40]}" if is_plain else "a tool call"
