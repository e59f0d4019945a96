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
    """A list of the office's recent problems, for people to read. Subscribe `add` to an engine.

    `name_of` turns an agent's id into the name to display. A problem that returns within `quiet`
    reopens its old line instead of adding another.
    """

    def __init__(self, name_of: Callable[[str], object] = str, quiet: DurationLike = "10m") -> None:
        self._name_of = name_of
        self._quiet = timedelta(milliseconds=parse_duration(quiet))
        self._lines: deque[Line] = deque(maxlen=_KEPT_LINES)
        # Each agent's open line, and what it needed a person for.
        self._standing: dict[str, tuple[Line, str | None]] = {}
        self._lock = Lock()

    @property
    def lines(self) -> list[Line]:
        """The bulletin's lines, newest first."""
        with self._lock:
            return sorted(self._lines, key=lambda line: line.at)[::-1]

    def add(self, snapshot: Snapshot) -> Line | None:
        """Updates the bulletin from a snapshot. Returns the line if it is new or reworded."""
        new, need = self._line_for(snapshot), snapshot.meta.get("needs_person")
        with self._lock:
            line, needed = self._standing.get(new.agent, (None, None))
            if line and new.phrase and (new.phrase == line.phrase or (need and need == needed)):
                # The same trouble, in the words that hold now.
                is_news = new.phrase != line.phrase
                line.state, line.phrase, line.text = new.state, new.phrase, new.text
                line.note, self._standing[new.agent] = new.note, (line, need)
                return line if is_news else None
            # The line stays open while an overlay only covers its state. A need for a person shows
            # through overlays, so one that no longer shows has ended.
            if line and (new.phrase or needed or snapshot.beneath != line.state):
                line.cleared_at = new.at
                del self._standing[new.agent]
            return self._post(new, need) if new.phrase else None

    def forget(self, agent: str) -> None:
        """Deletes an agent's lines, as when the agent has been removed."""
        with self._lock:
            self._standing.pop(agent, None)
            self._lines = deque((it for it in self._lines if it.agent != agent), _KEPT_LINES)

    def _line_for(self, snapshot: Snapshot) -> Line:
        agent, state, note, meta = snapshot.agent, snapshot.state, snapshot.note, snapshot.meta
        if snapshot.beneath and meta.get("needs_person"):
            state, note = snapshot.beneath, meta.get("needs_person_note")
        phrase = meta.get("bulletin") or ""
        text = phrase and f"{self._name_of(agent) or agent} {phrase}"
        return Line(agent, state, phrase, text, note, snapshot.updated_at)

    def _post(self, new: Line, need: str | None) -> Line | None:
        for line in self._lines:
            is_recent = line.cleared_at and new.at - line.cleared_at <= self._quiet
            if is_recent and (line.agent, line.phrase) == (new.agent, new.phrase):
                line.at, line.note, line.cleared_at = new.at, new.note, None
                line.times += 1
                self._standing[new.agent] = line, need
                return None
        self._standing[new.agent] = new, need
        self._lines.append(new)
        return new
