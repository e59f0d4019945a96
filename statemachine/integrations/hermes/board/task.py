"""One task on a board: what we know of it, and the delegation events that each move gives.

Whether it waits for a person, and for whom, is never worked out here. Each event also goes to a
`SimulatedTask` on the delegation machine, which gives that answer.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.delegation.extraction import valid_envelope
from statemachine.agents.delegation.loose import word
from statemachine.agents.delegation.simulated import SimulatedTask
from statemachine.errors import InputError, StepError
from statemachine.integrations.fields import Json, filled, mapping

# A comment that starts with one of these answers an escalation.
APPROVED, DECLINED = "APPROVED", "DECLINED"
DELETED = "Deleted from the board"
# The sender of news about a task that has no assignee.
THE_BOARD = "the board"
HERMES_ID = re.compile(r"\bt_[0-9a-f]{8,}\b")
_NOBODY_RELEASED = "Created on hold, and released by Hermes with nobody's approval"


def id_to_check(task: str, written: object) -> str | None:
    """The id that the envelope's `task_id` must match. None if it is only the role's own label."""
    envelope = valid_envelope(written)
    return task if envelope and HERMES_ID.search(envelope.task_id or "") else None


def holds_envelope(metadata: object) -> bool:
    """Whether the metadata has an envelope's keys, even if it is not a valid one."""
    return any(word(key) in ("role_output", "verdict") for key in mapping(metadata))


@dataclass
class Task:
    id: str
    title: str
    simulated: SimulatedTask
    assignee: str = ""
    status: str = "ready"
    parents: set[str] = field(default_factory=set)
    flagged: set[str] = field(default_factory=set)
    last_event: int = 0
    last_comment: int = 0
    # The open run, if it is claimed; and whether the last one ended by choice.
    run: str = ""
    ended_well: bool = True
    # Its role's words for the other task that it waits for.
    awaited: str = ""
    # The words of its latest block, or of the latest answer.
    why: str = ""
    # Hermes lifts these two kinds of block by itself, and no other.
    on_hold: bool = False
    given_up: bool = False
    # The verdict, or a word for why there is none. Empty until it is finished.
    result: str = ""
    # What it last handed back, and an envelope that a comment in this run has held.
    output: object = None
    offered: RoleOutput | None = None
    # The metadata with which its role asked for a review.
    submitted: object = None
    events: list[tuple[str, Json]] = field(default_factory=list)
    # Set at the first event that a store of format 1 cannot have received. Such a store gets the
    # event out of order, so every later event takes a new id and is applied again after it.
    has_new_ids: bool = False

    @property
    def wait(self) -> str:
        """Who must act before it goes on: the machine's decider, anyone, a task, or nobody."""
        blocked = "anyone" if self.simulated.is_in("blocked") else ""
        return self.simulated.decider or blocked or ("task" if self.awaited else "")

    @property
    def waits_for(self) -> str:
        if self.simulated.decider:
            return self.simulated.text("question")
        return self.awaited if self.wait == "task" else self.why

    def tell(self, event: str, **data: object) -> None:
        """Adds an event to `events`, and applies it to `simulated`."""
        given = filled(data)
        self.events.append((event, given))
        # An engine would refuse it too, say why, and leave the task as it was.
        with suppress(InputError, StepError):
            self.simulated.send(event, given)

    def report(self, event: str, **data: object) -> None:
        """As `tell`, with the assignee as `by`, since Hermes refuses any replaced worker."""
        self.tell(event, **data, by=self.assignee or THE_BOARD)

    def assign(self, assignee: str) -> None:
        self.assignee = assignee
        self.tell("task.assigned", role=assignee)

    def move(self, status: str, why: str = "") -> None:
        """To a status in which nobody works on it. This ends no wait for a person."""
        if status == "review":
            self.review(why)
            return
        self._recover()
        if self.run:
            self.report("task.interrupted", reason=why)
        elif status == "ready" and self.status != "ready":
            self._release()
        if status == "ready" and self.simulated.is_in("under_review"):
            self.tell("review.returned", reason=why)
        self._reopen()
        self.status, self.run, self.ended_well = status, "", False
        if status == "ready":
            self.awaited = ""
        else:
            self.tell("task.deferred", reason=why or self._why_deferred())

    def _why_deferred(self) -> str:
        if self.status == "todo" and self.parents:
            return f"Waits for {', '.join(sorted(self.parents)[:10])}"
        return f"Its status on the board is {self.status}"

    def _release(self) -> None:
        self.tell("task.released", warning=_NOBODY_RELEASED if self.on_hold else None)
        self.on_hold = False

    def _recover(self) -> None:
        if self.given_up:
            self.given_up, self.has_new_ids = False, True
            self.tell("task.unblocked", reason="Hermes tries it again")

    def _reopen(self) -> None:
        if self.simulated.is_in("cancelled"):
            # The machine never leaves `cancelled`, but the task can hold up its assignee again.
            self.simulated.restart()
            self.simulated.send("task.found", {"title": self.title, "on_board": True})
        if self.result:
            self.result = ""
            self.tell("task.reopened")

    def claim(self, run: str, lasting: float | None) -> None:
        self._recover()
        self._reopen()
        if self.on_hold:
            self._release()
        self.status, self.run, self.ended_well = "running", run, False
        self.awaited, self.offered = "", None
        self.tell("task.claimed", by=self.assignee, expires_in=lasting)

    def interrupt(self, why: str) -> None:
        if self.simulated.is_in("under_review"):
            self.status, self.run, self.ended_well = "review", "", False
            self.report("task.interrupted", reason=why)
        else:
            self.move("ready", why)

    def review(self, summary: str = "") -> None:
        self._recover()
        self._reopen()
        self.status, self.run, self.ended_well, self.awaited = "review", "", True, ""
        self.has_new_ids = True
        self.report("review.requested", reason=summary)

    def send_back(self, status: str, reason: str) -> None:
        self.status, self.run, self.submitted = "ready", "", None
        self.tell("review.returned", reason=reason)
        if status != "ready":
            self.move(status)
        self.ended_well = True

    def pause(self, why: str) -> None:
        """Its role has found that it must wait for another task."""
        self.status, self.run, self.ended_well, self.awaited = "todo", "", True, why
        self.tell("task.deferred", reason=why)

    def block(self, status: str, reason: str, *, by_choice: bool = True) -> None:
        """A block has no metadata, so its envelope is in the reason or in a comment before it."""
        self._reopen()
        self.status, self.run, self.ended_well, self.awaited = status, "", by_choice, ""
        envelope = valid_envelope(reason) or (self.offered if by_choice else None)
        self.offered, self.given_up = None, not by_choice and (self.given_up or not self.wait)
        if self.simulated.decider:
            return
        if envelope and envelope.verdict == "blocked":
            if self.wait:
                self.tell("task.unblocked")
            self._hand_back(envelope.to_dict())
            # If the machine made nothing of the envelope, the board still holds it for a person.
            if self.wait:
                return
        self.why, self.output = reason or "No reason was given", None
        self.report("task.blocked", reason=self.why)

    def unblock(self, how: str) -> None:
        """Someone has acted on the task itself, which ends any wait for a person."""
        if self.simulated.decider:
            asked = valid_envelope(self.output)
            self.has_new_ids |= not (asked and asked.question)
            self.tell("escalation.answered", answer=how)
        self.tell("task.unblocked")
        self.awaited, self.why, self.on_hold, self.given_up = "", "", False, False

    def complete(self, metadata: object) -> None:
        is_passed = self.simulated.is_in("under_review") and not holds_envelope(metadata)
        if is_passed and holds_envelope(self.submitted):
            metadata = self.submitted
        if self.wait not in ("", "task"):
            self.unblock("Completed on the board")
        self._reopen()
        self.status, self.run, self.ended_well, self.on_hold = "done", "", True, False
        self._conclude(metadata)

    def amend(self, metadata: object) -> None:
        """Sent even if it looks unchanged, since a store may hold the output before the edit."""
        self.tell("task.unblocked")
        if self.simulated.decider:
            # An edit cannot take back a question, and the machine ignores it if one is open.
            self.report("output.received", role_output=metadata, amended=True)
        else:
            self._conclude(metadata, amended=True)

    def _conclude(self, metadata: object, *, amended: bool | None = None) -> None:
        self._hand_back(metadata, amended)
        self.result = self.simulated.text("verdict") or ("invalid" if metadata else "missing")

    def _hand_back(self, output: object, amended: bool | None = None) -> None:
        own_id = id_to_check(self.id, output)
        self.report("output.received", role_output=output, amended=amended, task_id=own_id)
        self.output, self.awaited = output, ""
        self.why = self.simulated.text("remark") or "No reason was given"

    def comment(self, author: str, body: str) -> None:
        self.tell("task.commented", author=author, text=body)
        mark, _, answer = body.partition(":")
        # A role cannot answer its own question.
        if mark in (APPROVED, DECLINED) and author.lower() != self.assignee:
            self._answer(answer.strip(), proceed=mark == APPROVED)
        elif self.run and "verdict" in body:
            self.offered = valid_envelope(body) or self.offered

    def _answer(self, answer: str, *, proceed: bool) -> None:
        if self.simulated.decider:
            self.why, self.result = answer, self.result if proceed else "declined"
        self.tell("escalation.answered", answer=answer, proceed=proceed)

    def close(self, how: str) -> None:
        """It was archived or deleted. That leaves a verdict standing, but not a question."""
        if not self.result or self.wait:
            self.result = "cancelled"
        self.status, self.run, self.ended_well, self.awaited = "archived", "", False, ""
        self.tell("task.cancelled", reason=how)
