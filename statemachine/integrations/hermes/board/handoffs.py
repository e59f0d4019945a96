"""Gathers envelopes for a brief: from files, from Hermes' own JSON, and from a board."""

from collections.abc import Iterable
from pathlib import Path

from statemachine.errors import InputError, quoted
from statemachine.integrations.fields import Json, mapping, mappings, text
from statemachine.integrations.hermes.board.database import open_board, read_news
from statemachine.integrations.hermes.board.history import History
from statemachine.integrations.hermes.board.task import Task, valid_envelope
from statemachine.machines.delegation.envelope import RoleOutput
from statemachine.machines.delegation.extraction import parsed, read_envelope
from statemachine.machines.delegation.loose import word
from statemachine.machines.delegation.packet import HEADING


class Handoffs:
    """Whatever should have held an envelope and does not is named in `faults`."""

    def __init__(self) -> None:
        self.envelopes: list[RoleOutput] = []
        self.faults: list[str] = []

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
        fields = mapping(item)
        if fields.keys() & {"role_output", "verdict"}:
            self._add_envelope(name, item)
        elif results := mappings(fields.get("results")):
            # A child that died is `completed` too, so only its words count.
            for position, result in enumerate(results, 1):
                self._add_envelope(f"{name}, child {position}", result.get("summary"))
        elif "task" in fields and "runs" in fields:
            self._add_shown(name, fields)
        else:
            self._add_envelope(name, item)

    def _add_shown(self, name: str, shown: Json) -> None:
        """The output of `hermes kanban show --json`."""
        status, last = (
            text(mapping(shown["task"]).get("status")),
            [{}, *mappings(shown["runs"])][-1],
        )
        if last.get("outcome") == "completed":
            self._add_envelope(name, last.get("metadata"))
        elif last.get("outcome") == "blocked" and (envelope := valid_envelope(last.get("summary"))):
            self.envelopes.append(envelope)
        else:
            self.faults.append(f"{name}: the task is {status}, and has handed nothing back")

    def _add_envelope(self, name: str, written: object) -> None:
        try:
            self.envelopes.append(read_envelope(written))
        except InputError as error:
            self.faults.append(f"{name}: {error}")

    def add_board(self, path: Path, wanted: Iterable[str] = ()) -> None:
        """By default, each unarchived task that was asked for an envelope or gave one."""
        history = History()
        with open_board(path) as board:
            news = read_news(board, 0, {})
            asked = "body" in board.columns("tasks") and board.rows(
                "tasks", "instr(body, ?)", HEADING, columns="id"
            )
        for _ in history.fold(news):
            pass
        ours = {row["id"] for row in asked or ()}
        names = list(dict.fromkeys(wanted)) or [
            task.id
            for task in history.tasks.values()
            if task.status != "archived" and (task.id in ours or _gave_one(task))
        ]
        if not names:
            self.faults.append(f"{path}: no task on this board has a role_output")
        for name in names:
            if name in history.tasks:
                self._add_task(history.tasks[name])
            else:
                self.faults.append(f"{path}: there is no task {quoted(name)}")

    def _add_task(self, task: Task) -> None:
        name = f"{task.id} ({task.title[:80]})"
        if task.result == "declined":
            self.faults.append(f"{name}: its escalation was declined: {task.why}".rstrip(": "))
        elif task.result not in ("", "cancelled") or (task.wait and task.output):
            envelope = valid_envelope(task.output)
            if envelope and not task.is_escalated:
                # Any question in it has been answered since.
                settled = envelope.escalation.model_copy(update={"needed": False})
                self.envelopes.append(envelope.model_copy(update={"escalation": settled}))
            else:
                self._add_envelope(name, task.output)
        elif task.wait == "anyone":
            # A block is how a role on a board asks for help, with or without an envelope.
            asked = {"role": task.assignee or task.id, "verdict": "blocked", "summary": task.why}
            self._add_envelope(name, asked)
        else:
            self.faults.append(f"{name}: it has handed nothing back, and is {task.status}")


def _gave_one(task: Task) -> bool:
    return any(word(key) in ("role_output", "verdict") for key in mapping(task.output))
