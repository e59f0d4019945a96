"""Gathers envelopes for a brief: from files, from Hermes' own JSON, and from a board."""

import json
from collections.abc import Iterable
from pathlib import Path

from statemachine.agents.delegation.brief import Brief, make_brief
from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.delegation.extraction import parsed, read_envelope, valid_envelope
from statemachine.agents.delegation.packet import HEADING
from statemachine.agents.delegation.simulated import Ruling
from statemachine.definition.model import Definition
from statemachine.errors import InputError, quoted
from statemachine.integrations.fields import Json, agent_id, mapping, mappings, number
from statemachine.integrations.hermes.board.database import News, open_board, read_news
from statemachine.integrations.hermes.board.history import History
from statemachine.integrations.hermes.board.task import Task, holds_envelope
from statemachine.integrations.hermes.machines import delegation_machine


class Handoffs:
    """Whatever should have held an envelope and does not is named in `faults`."""

    def __init__(self, machine: Definition | None = None) -> None:
        self._machine = machine or delegation_machine()
        # One from a board has its ruling already, which rests on the task's whole history.
        self.envelopes: list[RoleOutput | Ruling] = []
        self.faults: list[str] = []

    def brief(self) -> Brief:
        return make_brief(self.envelopes, left_out=self.faults, machine=self._machine)

    def add(self, name: str, written: object) -> None:
        """Text or data that holds envelopes, a list of them, or the result of delegate_task."""
        try:
            found = parsed(written) if isinstance(written, str) else [written]
        except InputError as error:
            self.faults.append(f"{name}: {error}")
            return
        items = [item for data in found for item in (data if isinstance(data, list) else [data])]
        for position, item in enumerate(items or [None], 1):
            place = f"{name}, envelope {position}" if len(items) > 1 else name
            self._add_item(place, item)

    def _add_item(self, name: str, item: object) -> None:
        fields = {} if holds_envelope(item) else mapping(item)
        if results := mappings(fields.get("results")):
            # A child that died is `completed` too, so only its words count.
            for position, result in enumerate(results, 1):
                self._add_envelope(f"{name}, child {position}", result.get("summary"))
        elif "task" in fields and "runs" in fields:
            self._add_shown(name, fields)
        else:
            self._add_envelope(name, item)

    def _add_shown(self, name: str, shown: Json) -> None:
        """The output of `hermes kanban show --json`, which is read as a board of one task."""
        row = mapping(shown["task"])
        row = row | {"id": agent_id(row.get("id")) or "task", "status": row.get("status")}
        events, runs, comments = (_rows(shown, key, row) for key in ("events", "runs", "comments"))
        [task] = self._tasks(News([row], [], events, runs, comments, 0)).values()
        self._add_task(task, f"{name}: ")

    def _tasks(self, news: News) -> dict[str, Task]:
        history = History(self._machine)
        for _ in history.fold(news):
            pass
        return history.tasks

    def _add_envelope(self, name: str, written: object) -> None:
        try:
            self.envelopes.append(read_envelope(written))
        except InputError as error:
            self.faults.append(f"{name}: {error}")

    def add_board(self, path: Path, wanted: Iterable[str] = ()) -> None:
        """By default, each unarchived task that was asked for an envelope or gave one."""
        with open_board(path) as board:
            news = read_news(board, 0, {})
            asked = "body" in board.columns("tasks") and board.rows(
                "tasks", "instr(body, ?)", HEADING, columns="id"
            )
        tasks, ours = self._tasks(news), {row["id"] for row in asked or ()}
        names = list(dict.fromkeys(wanted)) or [
            task.id
            for task in tasks.values()
            if task.status != "archived" and (task.id in ours or holds_envelope(task.output))
        ]
        if not names:
            self.faults.append(f"{path}: no task on this board has a role_output")
        for name in names:
            if name in tasks:
                self._add_task(tasks[name])
            else:
                self.faults.append(f"{path}: there is no task {quoted(name)}")

    def _add_task(self, task: Task, source: str = "") -> None:
        name = f"{source}{task.id} ({task.title[:80]})"
        if task.result == "declined":
            self.faults.append(f"{name}: its escalation was declined: {task.why}".rstrip(": "))
        elif task.result not in ("", "cancelled") or (task.wait and task.output):
            if task.simulated.text("verdict") and (envelope := valid_envelope(task.output)):
                self.envelopes.append(task.simulated.ruling(envelope))
            else:
                self.faults.append(f"{name}: {task.simulated.text('remark')}")
        elif task.wait == "anyone":
            # A block is how a role on a board asks for help, with or without an envelope.
            asked = {"role": task.assignee or task.id, "summary": task.why}
            given = valid_envelope(task.why)
            self._add_envelope(
                name, (given.model_dump() if given else asked) | {"verdict": "blocked"}
            )
        else:
            self.faults.append(f"{name}: it has handed nothing back, and is {task.status}")


def _rows(shown: Json, key: str, task: Json) -> list[Json]:
    """As the board's table has them. Only a run is shown with its id."""
    return [
        row
        | {"id": number(row.get("id")) or position, "run_id": number(row.get("run_id"))}
        | {"task_id": task["id"], "kind": row.get("kind")}
        | {column: json.dumps(row.get(column)) for column in ("payload", "metadata")}
        for position, row in enumerate(mappings(shown.get(key)), 1)
    ]
