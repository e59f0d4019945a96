"""Lines for the changes that matter. Their words are the `bulletin` entry of the machine's meta."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from threading import Lock
from typing import Any

from statemachine.records import Snapshot
from statemachine.times import DurationLike, format_time, parse_duration, parse_time

_KEPT_LINES = 200


@dataclass
class Line:
    """`at` is when the trouble last began, and `times` how often it has."""

    agent: str
    state: str
    phrase: str
    text: str
    note: str | None
    at: datetime
    times: int = 1
    cleared_at: datetime | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "state": self.state,
            "text": self.text,
            "note": self.note,
            "at": format_time(parse_time(self.at)),
            "times": self.times,
            "clearedAt": self.cleared_at and format_time(parse_time(self.cleared_at)),
        }


class Bulletin:
    """Trouble that returns within `quiet` counts on its old line, so flapping is no flood."""

    def __init__(self, name_of: Callable[[str], object] = str, quiet: DurationLike = "10m") -> None:
        self._name_of = name_of
        self._quiet = timedelta(milliseconds=parse_duration(quiet))
        self._lines: deque[Line] = deque(maxlen=_KEPT_LINES)
        self._standing: dict[str, Line] = {}
        self._lock = Lock()

    @property
    def lines(self) -> list[Line]:
        """The latest first."""
        with self._lock:
            return sorted(self._lines, key=lambda line: line.at)[::-1]

    def add(self, snapshot: Snapshot) -> Line | None:
        """Gives a line only if it is news."""
        phrase, agent = snapshot.meta.get("bulletin"), snapshot.agent
        with self._lock:
            if standing := self._standing.get(agent):
                # Trouble that an overlay only hides is not over.
                if phrase == standing.phrase or (not phrase and snapshot.beneath == standing.state):
                    return None
                self._standing.pop(agent).cleared_at = snapshot.updated_at
            return self._post(snapshot, phrase) if phrase else None

    def _post(self, snapshot: Snapshot, phrase: str) -> Line | None:
        agent, at = snapshot.agent, snapshot.updated_at
        for line in self._lines:
            is_recent = line.cleared_at and at - line.cleared_at <= self._quiet
            if is_recent and (line.agent, line.phrase) == (agent, phrase):
                line.at, line.note, line.cleared_at = at, snapshot.note, None
                line.times += 1
                self._standing[agent] = line
                return None
        text = f"{self._name_of(agent) or agent} {phrase}"
        line = self._standing[agent] = Line(agent, snapshot.state, phrase, text, snapshot.note, at)
        self._lines.append(line)
        return line
