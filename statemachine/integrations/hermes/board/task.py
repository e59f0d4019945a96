"""One task on a board: what we know of it, and the delegation events that each move gives."""

from dataclasses import dataclass, field

from statemachine.errors import InputError
from statemachine.integrations.fields import Json
from statemachine.machines.delegation.envelope import RoleOutput
from statemachine.machines.delegation.extraction import read_envelope
from statemachine.machines.delegation.functions import asks_the_owner

# A comment that starts with one of these answers an escalation.
APPROVED, DECLINED = "APPROVED", "DECLINED"


def valid_envelope(written: object) -> RoleOutput | None:
    try:
        return read_envelope(written)
    except InputError:
        return None


@dataclass
class Task:
    id: str
    title: str
    assignee: str = ""
    status: str = ""
    parents: set[str] = field(default_factory=set)
    flagged: set[str] = field(default_factory=set)
    last_event: int = 0
    last_comment: int = 0
    # The open run, if it is claimed; and whether the last one ended by choice.
    run: str = ""
    ended_well: bool = True
    # Who must act before it goes on: anyone, the owner, the orchestrator, or another task.
    wait: str = ""
    why: str = ""
    # The verdict, or a word for why there is none. Empty until it is finished.
    result: str = ""
    # What it last handed back, and an envelope that a comment in this run has held.
    output: object = None
    offered: RoleOutput | None = None
    events: list[tuple[str, Json]] = field(default_factory=list)

    @property
    def is_escalated(self) -> bool:
        return self.wait in ("owner", "orchestrator")

    def tell(self, event: str, **data: object) -> None:
        given = {key: value for key, value in data.items() if value is not None and value != ""}
        self.events.append((event, given))

    def move(self, status: str, why: str = "") -> None:
        """To a status in which nobody works on it. This ends no wait for a person."""
        if self.run:
            self.tell("task.interrupted", reason=why)
        elif status == "ready" and self.status != "ready":
            self.tell("task.released")
        self._reopen()
        self.status, self.run, self.ended_well = status, "", False
        if status != "ready":
            self.tell("task.deferred", reason=why or self._why_deferred())
        elif self.wait == "task":
            self.wait = ""

    def _why_deferred(self) -> str:
        if self.status == "todo" and self.parents:
            return f"Waits for {', '.join(sorted(self.parents)[:10])}"
        return f"Its status on the board is {self.status}"

    def _reopen(self) -> None:
        if self.result:
            self.result = ""
            self.tell("task.reopened")

    def claim(self, run: str, lasting: float | None) -> None:
        self._reopen()
        self.status, self.run, self.ended_well, self.offered = "running", run, False, None
        self.wait = "" if self.wait == "task" else self.wait
        self.tell("task.claimed", by=self.assignee, expires_in=lasting)

    def pause(self, why: str) -> None:
        """Its role has found that it must wait for another task."""
        self.status, self.run, self.ended_well = "todo", "", True
        if not self.wait:
            self.wait, self.why = "task", why
        self.tell("task.deferred", reason=why)

    def block(self, status: str, reason: str, *, by_choice: bool = True) -> None:
        """A block has no metadata, so its envelope is in the reason or in a comment before it."""
        self._reopen()
        self.status, self.run, self.ended_well = status, "", by_choice
        envelope = valid_envelope(reason) or (self.offered if by_choice else None)
        self.offered = None
        if self.is_escalated:
            return
        if envelope and envelope.verdict == "blocked":
            if self.wait == "anyone":
                self.tell("task.unblocked")
            self._hand_back(envelope.to_dict(), envelope)
        else:
            self.wait, self.why, self.output = "anyone", reason or "No reason was given", None
            self.tell("task.blocked", reason=self.why)

    def unblock(self, how: str) -> None:
        """Someone has acted on the task itself, which ends any wait for a person."""
        if self.is_escalated:
            self.tell("escalation.answered", answer=how)
        self.tell("task.unblocked")
        self.wait, self.why = "", ""

    def complete(self, metadata: object) -> None:
        if self.wait not in ("", "task"):
            self.unblock("Completed on the board")
        self._reopen()
        self.status, self.run, self.ended_well = "done", "", True
        self._conclude(metadata)

    def amend(self, metadata: object) -> None:
        """It is told even if it seems unchanged: an earlier reading may have seen the original."""
        self.tell("task.unblocked")
        if self.is_escalated:
            # An edit cannot take back a question, and the machine ignores it if one is open.
            self.tell("output.received", role_output=metadata, amended=True)
        else:
            self._conclude(metadata, amended=True)

    def _conclude(self, metadata: object, *, amended: bool | None = None) -> None:
        envelope = valid_envelope(metadata)
        self.result = envelope.verdict if envelope else "invalid" if metadata else "missing"
        self._hand_back(metadata, envelope, amended)

    def _hand_back(
        self, output: object, envelope: RoleOutput | None, amended: bool | None = None
    ) -> None:
        self.output, self.wait, self.why = output, "", ""
        if envelope and envelope.question:
            self.wait = "owner" if asks_the_owner(envelope) else "orchestrator"
            self.why = envelope.question
        elif envelope and envelope.verdict == "blocked":
            self.wait, self.why = "anyone", envelope.summary or f"{envelope.role} is blocked"
        self.tell("output.received", role_output=output, amended=amended)

    def comment(self, author: str, body: str) -> None:
        self.tell("task.commented", author=author, text=body)
        word, _, answer = body.partition(":")
        # A role cannot answer its own question.
        if word in (APPROVED, DECLINED) and author.lower() != self.assignee:
            self._answer(answer.strip(), proceed=word == APPROVED)
        elif self.run and "verdict" in body:
            self.offered = valid_envelope(body) or self.offered

    def _answer(self, answer: str, *, proceed: bool) -> None:
        self.tell("escalation.answered", answer=answer, proceed=proceed)
        if self.is_escalated:
            self.wait, self.why = "", answer
            self.result = self.result if proceed else "declined"

    def close(self, how: str) -> None:
        """It was archived or deleted. That leaves a verdict standing, but not a question."""
        if not self.result or self.wait:
            self.result = "cancelled"
        self.status, self.run, self.ended_well, self.wait = "archived", "", False, ""
        self.tell("task.cancelled", reason=how)
