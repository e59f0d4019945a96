"""What each task on a board means for its assignee in the office."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from statemachine.integrations.fields import Json, texts
from statemachine.integrations.hermes.board.history import Change
from statemachine.integrations.hermes.board.task import Task
from statemachine.integrations.tracker import (
    ABORTED,
    APPROVAL,
    BLOCKER,
    DEPENDENCY,
    FINISHED,
    WaitKind,
)

_LONGEST_NOTE = 300
# The office lets an approval lapse, but only an answer ends an escalation.
_FOR_GOOD = "520w"
# A run opens and closes as a wait does. Closing is an abort, unless it ended well.
_RUN = WaitKind("run", "run.started", ABORTED)
# Any other decider is a person, whose approval is awaited.
_WAITS = {"anyone": BLOCKER, "orchestrator": DEPENDENCY, "task": DEPENDENCY}
# The office's variable for each kind.
_HELD = {"runs": _RUN, "blockers": BLOCKER, "approvals": APPROVAL, "dependencies": DEPENDENCY}


class _Hold(NamedTuple):
    """A run or a wait that a task keeps open on its assignee."""

    agent: str
    kind: WaitKind
    name: str


def _holds(task: Task) -> list[_Hold]:
    wait = task.wait
    waits = [_Hold(task.assignee, _WAITS.get(wait, APPROVAL), task.id)] if wait else []
    runs = [_Hold(task.assignee, _RUN, task.run)] if task.run else []
    return waits + runs if task.assignee else []


class Assignees:
    def __init__(self) -> None:
        self._held: dict[str, list[_Hold]] = {}
        self._met: set[str] = set()

    def follow(self, change: Change) -> Iterator[tuple[str, str | None, Json]]:
        """Each is an agent, an event and its data. Holds open before others close, so that an
        agent does not pass through idle between two of them."""
        task, told = change.task, dict(change.events)
        old, new = self._held.pop(task.id, []), _holds(task)
        if new:
            self._held[task.id] = new
        if task.assignee and task.assignee not in self._met:
            self._met.add(task.assignee)
            yield task.assignee, None, {}
        for hold in new:
            if hold not in old:
                yield hold.agent, hold.kind.begins, _opening(task, hold)
            elif hold.kind == _RUN and told.keys() & {"task.progressed", "task.commented"}:
                yield hold.agent, "run.progressed", {"run": hold.name}
        # A block that only the row showed is not seen again after a restart, but must still end.
        if "task.unblocked" in told and task.assignee:
            old = list(dict.fromkeys([*old, _Hold(task.assignee, BLOCKER, task.id)]))
        for hold in sorted(set(old) - set(new), key=lambda hold: (hold.kind != _RUN, hold)):
            event = FINISHED if hold.kind == _RUN and task.ended_well else hold.kind.ends
            data: Json = {hold.kind.field: hold.name}
            if hold.kind == APPROVAL and "escalation.answered" in told:
                data["approved"] = told["escalation.answered"].get("proceed", True)
            yield hold.agent, event, data

    def left_open(self, agent: str, variables: Json) -> Iterator[tuple[str, str, Json]]:
        """What a stored agent holds and no task does: its task's id, and the event that ends it."""
        for variable, kind in _HELD.items():
            for name in texts(variables.get(variable)):
                task = name.partition("#")[0] if kind == _RUN else name
                if _Hold(agent, kind, name) not in self._held.get(task, ()):
                    yield task, kind.ends, {kind.field: name}

    def not_open(
        self, agent: str, variables: Json, tasks: Mapping[str, Task]
    ) -> Iterator[tuple[str, Json]]:
        """The events for the waits that tasks hold, and that a stored agent lacks."""
        stored = {(kind, name) for key, kind in _HELD.items() for name in texts(variables.get(key))}
        for task, holds in self._held.items():
            for hold in holds:
                # A run that is missing was dropped for its silence, and its next sign reopens it.
                if hold.agent == agent and hold.kind != _RUN and hold[1:] not in stored:
                    yield hold.kind.begins, _opening(tasks[task], hold)


def _opening(task: Task, hold: _Hold) -> Json:
    note = task.title if hold.kind == _RUN else f"{task.title}: {task.waits_for}"
    if hold.kind == _RUN and task.flagged:
        note += f" (released by {', '.join(sorted(task.flagged))} without a go)"
    elif hold.kind == _RUN and (warning := task.simulated.text("flagged")):
        note += f" ({warning})"
    data = {hold.kind.field: hold.name, "note": note[:_LONGEST_NOTE]}
    return data | {"expires_in": _FOR_GOOD} if hold.kind == APPROVAL else data
