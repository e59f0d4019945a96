"""A profile's hooks as delegation events: one task for each sub-agent, and each Kanban task."""

import json

from statemachine import limits
from statemachine.integrations.fields import Json, agent_id, mapping, text
from statemachine.integrations.hermes.board.database import decoded
from statemachine.integrations.hermes.board.task import THE_BOARD
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import Outbox

_PROGRESS_EVERY_MS = 30_000


class DelegatedTasks(Outbox):
    def __init__(self) -> None:
        super().__init__()
        # Each child that has not yet answered, with its parent's session and when it was heard.
        self._children: Recent[str, tuple[str, int]] = Recent()
        # The hook for a completion has no metadata, but the tool call just before it has.
        self._metadata: Recent[str, object] = Recent()

    def hear(self, now: int, hook: str, args: Json) -> None:
        """An unknown hook or argument does nothing."""
        self.now = max(self.now, now)
        session, child = agent_id(args.get("session_id")), agent_id(args.get("child_session_id"))
        if hook.startswith("kanban_task_") and (task := agent_id(args.get("task_id"))):
            self._kanban(hook, task, args)
        elif hook == "pre_tool_call" and args.get("tool_name") == "kanban_complete":
            given = mapping(args.get("args"))
            self._metadata[text(given.get("task_id"))] = decoded(json.dumps(given.get("metadata")))
        elif hook == "post_tool_call" and args.get("tool_name") == "kanban_complete":
            # Metadata that is still here was refused, as a replaced worker's is.
            self._metadata.pop(text(mapping(args.get("args")).get("task_id")), None)
        elif hook == "subagent_start" and child:
            self._children[child] = agent_id(args.get("parent_session_id")), self.now
            self.send(child, "task.found", title=text(args.get("child_goal")) or child)
            self.send(child, "task.claimed")
        elif hook == "subagent_stop" and child in self._children:
            self._stop(child, text(args.get("child_status")), args.get("child_summary"))
        elif hook == "on_session_finalize":
            for name in [name for name, (parent, _) in self._children.items() if parent == session]:
                self._stop(name, "interrupted", None)
        elif session in self._children:
            self._from_child(session, hook, args)

    def _from_child(self, child: str, hook: str, args: Json) -> None:
        parent, heard = self._children[child]
        # subagent_stop waits for the whole batch, and never comes if the parent exits first.
        if hook == "post_llm_call" and args.get("assistant_response"):
            self._stop(child, "completed", args["assistant_response"])
        elif self.now - heard >= _PROGRESS_EVERY_MS:
            self._children[child] = parent, self.now
            self.send(child, "task.progressed", by=child)

    def _stop(self, child: str, status: str, answer: object) -> None:
        """A child that died is `completed` too, so only its words can give a verdict."""
        del self._children[child]
        if status in ("interrupted", "timeout"):
            reason = "It ran out of time" if status == "timeout" else "Its parent stopped first"
            self.send(child, "task.interrupted", reason=reason, by=child)
        else:
            output = text(answer, limits.EVENT_LINE_BYTES)
            self.send(child, "output.received", role_output=output, by=child)

    def _kanban(self, hook: str, task: str, args: Json) -> None:
        """Hermes refuses a replaced worker and calls no hook, so any news is the assignee's."""
        assignee = agent_id(args.get("assignee"))
        self.send(task, "task.found", title=task, role=assignee, on_board=True)
        if assignee:
            self.send(task, "task.assigned", role=assignee)
        if hook == "kanban_task_blocked":
            reason = text(args.get("reason")) or "No reason was given"
            self.send(task, "task.blocked", reason=reason, by=assignee or THE_BOARD)
        elif hook in ("kanban_task_claimed", "kanban_task_completed"):
            # No hook tells of an unblocking.
            self.send(task, "task.unblocked")
            if hook == "kanban_task_claimed":
                self.send(task, "task.claimed", by=assignee)
            else:
                # A worker need not name its own task.
                output = self._metadata.pop(task if task in self._metadata else "", None)
                self.send(task, "output.received", role_output=output, by=assignee or THE_BOARD)
