"""A board as events: an agent is a task for the delegation machine, an assignee for the office."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from statemachine import limits
from statemachine.definition.model import Definition
from statemachine.integrations.fields import Json, text
from statemachine.integrations.hermes.board.assignees import Assignees
from statemachine.integrations.hermes.board.database import is_on_no_board, open_board, read_news
from statemachine.integrations.hermes.board.history import Change, History
from statemachine.integrations.hermes.board.task import DELETED, HERMES_ID
from statemachine.integrations.hermes.machines import Family, delegation_machine
from statemachine.integrations.host import stored_variables
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item


class BoardFollower:
    """It reads from the start of the board. Each event has the same id at every reading, so an
    engine with a store applies none twice. `machine` is the delegation machine, with the host's
    parameters, whichever family the events are for."""

    def __init__(self, path: Path, family: Family, machine: Definition | None = None) -> None:
        self._path = Path(path).expanduser()
        self._name = text(str(self._path.resolve()), limits.TEXT_LENGTH)
        self._history = History(machine or delegation_machine(), self._name)
        self._assignees = Assignees() if family == "office" else None
        self._has_read = False

    def poll(self) -> list[Incoming]:
        """The events since the last call. If it raises StoreError, none is lost."""
        return [item.value for item in self.items() if isinstance(item.value, Incoming)]

    def items(self) -> Iterator[Item]:
        """As `poll`, for a replay: each is numbered by its board event, and time passes between."""
        with open_board(self._path) as board:
            news = read_news(board, self._history.cursor, self._history.statuses())
        now = real_time() if self._has_read and not news.events else None
        self._has_read = True
        return (item for change in self._history.fold(news, now) for item in self._items(change))

    def missed(self, engine: Engine) -> Iterator[Item]:
        """After a reading: the events that bring a store's agents in line with the board.

        A task that was deleted while nothing followed the board has left no other trace. And an
        agent may lack a wait whose event was too old to send, or was sent before its removal.
        """
        history = self._history
        for agent, variables in stored_variables(engine).items():
            for event, data, name in self._corrections(agent, variables):
                yield Item(max(history.cursor, 1), Incoming(agent, event, data, history.now, name))

    def _corrections(self, agent: str, variables: Json) -> Iterator[tuple[str, Json, str | None]]:
        tasks = self._history.tasks
        if not self._assignees:
            is_missing = variables.get("board") == self._name and agent not in tasks
            # Another worker may have met it since our reading, and a cancellation is final.
            if is_missing and is_on_no_board(agent, self._path):
                yield "task.cancelled", {"reason": DELETED}, "kanban:deleted"
            return
        for event, data in self._assignees.not_open(agent, variables, tasks):
            yield event, data, None
        # The office does not know where a hold came from, and other sources have theirs.
        for task, event, data in self._assignees.left_open(agent, variables):
            if task in tasks:
                # The plugin may hold a worker's run open for a little longer than its claim.
                is_over = "run" not in data
            else:
                is_over = bool(HERMES_ID.fullmatch(task)) and is_on_no_board(task, self._path)
            if is_over:
                yield event, data, None

    def _items(self, change: Change) -> Iterator[Item]:
        position, seen = max(change.position, 1), Counter[str | None]()
        for agent, event, data in self._events(change):
            seen[event] += 1
            name = f"{change.key}:{event or 'start'}:{seen[event]}"
            if len(name) > limits.NAME_LENGTH or not name.isprintable():
                name = sha256(name.encode()).hexdigest()
            yield Item(position, Incoming(agent, event, data, change.at, name))
        yield Item(position, change.at)

    def _events(self, change: Change) -> Iterator[tuple[str, str | None, Json]]:
        if self._assignees:
            return self._assignees.follow(change)
        return ((change.task.id, event, data) for event, data in change.events)
