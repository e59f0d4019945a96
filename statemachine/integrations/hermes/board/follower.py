"""A board as events: an agent is a task for the delegation machine, an assignee for the office."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from statemachine import limits
from statemachine.integrations.fields import Json
from statemachine.integrations.hermes.board.assignees import Assignees
from statemachine.integrations.hermes.board.database import open_board, read_news
from statemachine.integrations.hermes.board.history import Change, History
from statemachine.integrations.hermes.family import Family
from statemachine.runtime.clocks import real_time
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item


class BoardFollower:
    """It reads from the start of the board. Each event has the same id at every reading, so an
    engine with a store applies none twice."""

    def __init__(self, path: Path, family: Family) -> None:
        self._path, self._history = Path(path).expanduser(), History()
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
