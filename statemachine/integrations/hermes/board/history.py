"""Folds a board's events into its tasks, in the order of their ids.

The log cannot be trusted to be whole: Hermes drops old events, deletes tasks without a trace, and
gains new kinds of event. So after the events, each task is made to agree with its row.
"""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from statemachine import limits
from statemachine.agents.delegation.simulated import SimulatedTask
from statemachine.definition.model import Definition
from statemachine.errors import InputError
from statemachine.integrations.fields import Json, agent_id, mapping, number, text, texts
from statemachine.integrations.hermes.board.database import News, decoded
from statemachine.integrations.hermes.board.task import APPROVED, DECLINED, DELETED, Task
from statemachine.kernel.state import NEVER
from statemachine.kernel.step import Kernel
from statemachine.times import parse_time

_INTERRUPTIONS = {
    "crashed": "Its worker crashed",
    "protocol_violation": "Its worker ended without a handoff",
    "reclaimed": "Its claim was taken back",
    "timed_out": "Its worker ran out of time",
    "stale": "Its worker went silent",
    "rate_limited": "Its worker met a rate limit",
    "spawn_failed": "Its worker could not start",
    "reconciled": "Its claim had no worker",
}
_REVIEWS = ("review_requested", "changes_requested", "review_reopened")
_MOVES = {"promoted": "ready", "specified": "todo", "decomposed": "todo", "scheduled": "scheduled"}
_LONGEST_CLAIM = 365 * 86_400
# Our own kind of event: make the task agree with its row. No kind of Hermes' has a space in it.
_ROW = "the row"


class Change(NamedTuple):
    """The next change may alter `task`. `key` is the same each time that the board is read."""

    task: Task
    events: list[tuple[str, Json]]
    at: int
    key: str
    position: int


def _words(value: object) -> str:
    return text(value, limits.TEXT_LENGTH // 2).strip()


def run_name(task: str, run: object) -> str:
    """The plugin gives a worker's run the same name, so the office counts it once."""
    return f"{task}#{run}"


class History:
    """`machine` is the delegation machine with the host's parameters. `board` names the board."""

    def __init__(self, machine: Definition, board: str = "") -> None:
        self._kernel, self._board = Kernel(machine), board
        self.tasks: dict[str, Task] = {}
        self.cursor = self.now = 0
        self._children: dict[str, set[str]] = defaultdict(set)
        self._rows: dict[str, Json] = {}
        self._runs: dict[str, dict[object, Json]] = {}
        self._comments: dict[str, list[Json]] = {}
        self._links: dict[str, set[str]] = {}

    def statuses(self) -> dict[str, str]:
        return {task.id: task.status for task in self.tasks.values()}

    def fold(self, news: News, now: int | None = None) -> Iterator[Change]:
        """`now` dates what left no time of its own, such as a deletion."""
        self._index(news)
        events = [event for event in news.events if event["task_id"] in self._rows]
        for event in heapq.merge(self._unlogged(events), events, key=_when):
            yield from self._apply(event)
        self.now = max(self.now, now or 0)
        for task in list(self.tasks.values()):
            if task.id not in self._rows:
                self.tasks.pop(task.id).close(DELETED)
                yield self._change(task, "deleted")
            elif (task.status, task.assignee) != _place(self._rows[task.id]):
                yield from self._apply({"task_id": task.id, "kind": _ROW})
        self.cursor = news.cursor

    def _index(self, news: News) -> None:
        self._rows = {
            row["id"]: row for row in news.tasks if agent_id(row["id"]) == row["id"] != ""
        }
        self._runs, self._comments = defaultdict(dict), defaultdict(list)
        self._links = defaultdict(set)
        for run in news.runs:
            self._runs[run["task_id"]][run["id"]] = run
        for comment in news.comments:
            self._comments[comment["task_id"]].append(comment)
        for link in news.links:
            self._links[text(link.get("child_id"))].add(text(link.get("parent_id")))

    def _unlogged(self, events: list[Json]) -> list[Json]:
        """Stands in for a task's events up to its end, if Hermes' `gc` has deleted them."""
        made: list[Json] = []
        first = {event["task_id"]: _when(event) for event in reversed(events)}
        created = {event["task_id"] for event in events if event["kind"] == "created"}
        for name in self._rows.keys() - self.tasks.keys() - created:
            row, kept_from = self._rows[name], first.get(name, NEVER)
            ended = row.get("completed_at") or row.get("started_at") or row.get("created_at")
            ending = {"task_id": name, "kind": _ROW, "created_at": ended}
            is_over = row.get("completed_at") and _place(row)[0] in ("done", "archived")
            if name in first and not (is_over and _when(ending) < kept_from):
                continue
            made += {"task_id": name, "kind": "", "created_at": row.get("created_at")}, ending
            # The comments are kept, and one of them may answer an escalation.
            for comment in self._comments[name]:
                is_answer = text(comment.get("body")).startswith((APPROVED, DECLINED))
                if is_answer and _when(ending) < _when(comment) < kept_from:
                    payload = json.dumps({"author": text(comment.get("author"))})
                    id_ = f"comment {comment['id']}"
                    made.append(comment | {"id": id_, "kind": "commented", "payload": payload})
        return sorted(made, key=lambda event: (_when(event), event["kind"], event["task_id"]))

    def _apply(self, event: Json) -> Iterator[Change]:
        name, kind, position = event["task_id"], text(event["kind"]), event.get("id")
        payload = mapping(decoded(event.get("payload")))
        self.now = max(self.now, _when(event))
        if name not in self.tasks:
            yield self._change(self._create(name, payload if kind == "created" else {}), "created")
        task = self.tasks[name]
        if isinstance(position, int):
            if position <= task.last_event:
                return
            task.last_event = position
        result, run = task.result, self._runs[name].get(event.get("run_id"), {})
        if kind == _ROW:
            # Another reading may not see this change, so it must not alter later events' ids.
            had_new_ids, key = task.has_new_ids, self._reconcile(task)
            task.has_new_ids = had_new_ids
        else:
            self._happen(task, kind, payload, run or {"id": event.get("run_id")})
            key = f"run {run['id']}" if kind == "completed" and run else str(position)
        self._flag(task)
        yield self._change(task, key)
        if task.result == result:
            return
        # A verdict that is edited later matters to the tasks that it has already released.
        for child in sorted(self._children[name]):
            if child in self.tasks and self._flag(self.tasks[child]):
                yield self._change(self.tasks[child], f"{name}:{key}")

    def _change(self, task: Task, key: str) -> Change:
        events, task.events = task.events, []
        key = f"kanban:{task.id}:{key}{' again' if task.has_new_ids else ''}"
        return Change(task, events, self.now, key, task.last_event)

    def _create(self, name: str, payload: Json) -> Task:
        row = self._rows[name]
        assignee = agent_id(payload.get("assignee", row.get("assignee")))
        title = _words(row.get("title")) or name
        task = self.tasks[name] = Task(name, title, SimulatedTask(self._kernel), assignee)
        parents = texts(payload["parents"]) if "parents" in payload else self._links[name]
        for parent in parents:
            self._link(task, parent)
        task.tell("task.found", title=task.title, role=assignee, on_board=True)
        task.tell("task.listed", board=self._board)
        if (status := text(payload.get("status")) or self._free_status(task)) != "ready":
            task.on_hold = status == "blocked"
            task.move(status, "Created on hold" if task.on_hold else "")
        return task

    def _link(self, task: Task, parent: str) -> None:
        task.parents.add(parent)
        self._children[parent].add(task.id)

    def _free_status(self, task: Task) -> str:
        parents = (self.tasks[name] for name in task.parents if name in self.tasks)
        return "ready" if all(item.status in ("done", "archived") for item in parents) else "todo"

    def _happen(self, task: Task, kind: str, payload: Json, run: Json) -> None:
        reason, status = _words(payload.get("reason")), text(payload.get("status"))
        match kind:
            case "claimed":
                if payload.get("source_status") == "review" and task.status != "review":
                    task.move("review")
                task.has_new_ids |= task.status == "review"
                task.assignee = agent_id(run.get("profile")) or task.assignee
                task.claim(run_name(task.id, run["id"]), self._lasting(payload.get("expires")))
            case "heartbeat" | "claim_extended" if task.run:
                lasting = self._lasting(payload.get("claim_expires_now"))
                task.report("task.progressed", expires_in=lasting)
            case "blocked" | "block_loop_detected":
                task.block("blocked" if kind == "blocked" else "triage", reason)
            case "gave_up":
                error = _words(payload.get("error"))
                task.block("blocked", f"Hermes gave up: {error}".rstrip(": "), by_choice=False)
            case "dependency_wait":
                task.pause(reason or "Waits for another task")
            case "status" if reason == "parent_reopened":
                task.move(status)
            case "unblocked" | "promoted_manual" | "status":
                task.unblock("Released on the board")
                self._take_status(task, status or "ready")
            case "completed":
                task.complete(decoded(run.get("metadata")))
            case "edited" if "metadata" in texts(payload.get("fields")) and task.status == "done":
                task.amend(decoded(run.get("metadata")))
            case "archived":
                task.close("Archived on the board")
            case "commented":
                author = text(payload.get("author")).strip()
                task.comment(author, self._next_comment(task, author))
            case _ if kind in _INTERRUPTIONS:
                task.interrupt(": ".join(filter(None, (_INTERRUPTIONS[kind], reason))))
            case _ if kind in _REVIEWS:
                _review(task, kind, payload, run)
            case _:
                self._arrange(task, kind, payload)

    def _arrange(self, task: Task, kind: str, payload: Json) -> None:
        """Events about a task's place on the board. One of an unknown kind does nothing."""
        if kind == "assigned":
            task.assign(agent_id(payload.get("assignee")))
        elif kind == "unlinked":
            task.parents.discard(text(payload.get("parent")))
        elif kind == "linked":
            self._link(task, text(payload.get("parent")))
        elif kind == "decomposed":
            for parent in self._links[task.id]:
                self._link(task, parent)
        if kind in _MOVES:
            task.move(_MOVES[kind], _words(payload.get("reason")))
        elif kind in ("linked", "claim_rejected") and task.status == "ready":
            task.move(self._free_status(task))

    def _lasting(self, expires: object) -> float | None:
        until = number(expires)
        return (until and min(max(until - self.now / 1000, 1), _LONGEST_CLAIM)) or None

    def _next_comment(self, task: Task, author: str) -> str:
        """The event has neither the text nor an id, and some comments have no event."""
        for comment in self._comments[task.id]:
            is_new = isinstance(comment["id"], int) and comment["id"] > task.last_comment
            if is_new and comment.get("author") == author and _when(comment) >= self.now - 5_000:
                task.last_comment = comment["id"]
                return _words(comment.get("body"))
        return ""

    def _reconcile(self, task: Task) -> str:
        """Gives the change's key. A completion's is its run's, whether or not its event remains."""
        status, assignee = _place(self._rows[task.id])
        if assignee != task.assignee:
            task.assign(assignee)
        run = self._last_run(task, "completed")
        if status == "archived" and run and not task.result:
            task.complete(decoded(run.get("metadata")))
        if status != task.status:
            self._take_status(task, status)
        return f"run {run['id']}" if task.result and run else f"{task.last_event} {status}"

    def _take_status(self, task: Task, status: str) -> None:
        row = self._rows[task.id]
        if status == "running":
            task.claim(run_name(task.id, row.get("current_run_id")), None)
        elif status == "blocked":
            reason = self._last_run(task, "blocked").get("summary") or row.get("last_failure_error")
            task.block(status, _words(reason))
        elif status == "done":
            task.complete(decoded(self._last_run(task, "completed").get("metadata")))
        elif status == "archived":
            task.close("Archived on the board")
        else:
            task.move(status)

    def _last_run(self, task: Task, outcome: str) -> Json:
        runs = reversed(self._runs[task.id].values())
        return next((run for run in runs if run.get("outcome") == outcome), {})

    def _flag(self, task: Task) -> bool:
        """Hermes releases a task when its parents are finished, whatever they said."""
        if task.status not in ("ready", "running"):
            return bool(task.events)
        for name in sorted(task.parents - task.flagged):
            parent = self.tasks.get(name)
            if parent and parent.result and (parent.result != "go" or parent.simulated.decider):
                task.flagged.add(name)
                verdict = "escalated" if parent.simulated.decider else parent.result
                task.tell("task.flagged", parent=name, verdict=verdict)
        return bool(task.events)


def _review(task: Task, kind: str, payload: Json, run: Json) -> None:
    """These change the assignee with no `assigned` event."""
    assignee = agent_id(payload.get("reviewer" if kind == "review_requested" else "implementer"))
    if assignee not in ("", task.assignee):
        task.assign(assignee)
    if kind == "review_requested":
        task.submitted = decoded(run.get("metadata"))
        task.review(_words(payload.get("summary")))
    else:
        task.send_back(text(payload.get("status")) or "ready", _words(payload.get("reason")))


def _place(row: Json) -> tuple[str, str]:
    return text(row.get("status")), agent_id(row.get("assignee"))


def _when(row: Json) -> int:
    with suppress(InputError):
        return parse_time(row.get("created_at"))
    return 0
