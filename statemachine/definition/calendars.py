"""Calendars: weekly opening hours on the wall clock of one time zone.

A calendar is open at an instant if the zone's clocks then show a time within its hours, on a date
that is not excepted. So hours that daylight saving skips do not happen, and repeated ones do twice.
"""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo, available_timezones

from statemachine.definition.names import unknown
from statemachine.errors import quoted, suggestion

_MINUTE, _DAY = 60_000, 86_400_000
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOURS = re.compile(r"(\D*)(\d\d?):(\d\d)-(\d\d?):(\d\d)", re.ASCII)
_EPOCH = date(1970, 1, 1)
# Two days short of the end of the year 9999, so that every zone's local time can be written.
_LAST_TIME = 253_402_128_000_000


@dataclass(frozen=True)
class Calendar:
    """`hours` are as the file gives them, and `closed` holds the dates under `except`."""

    name: str
    zone: str
    hours: tuple[str, ...]
    closed: tuple[date, ...] = ()
    description: str = field(default="", compare=False)
    # If false it sets no timers, and only its events change it. See `Definition.unscheduled`.
    is_scheduled: bool = True

    @property
    def variable(self) -> str:
        """It holds whether the calendar is open, as far as the agent has heard."""
        return f"calendar.{self.name}"

    @property
    def is_always_open(self) -> bool:
        """By its hours, that is. It still closes on the excepted dates."""
        return all(edges == [0, _DAY] for edges in self._edges)

    def event(self, opens: bool) -> str:
        return f"{self.name}.began" if opens else f"{self.name}.ended"

    def is_open(self, time: int) -> bool:
        day, time_of_day = divmod(time + self._offset(time), _DAY)
        edges = self._edges[(day + _EPOCH.weekday()) % 7]
        return day not in self._closed_days and bisect_right(edges, time_of_day) % 2 == 1

    def next_change(self, time: int) -> int | None:
        """The first instant after `time` at which it opens or closes, if there is one."""
        was_open = self.is_open(time)
        waits_for_a_date = was_open and self.is_always_open
        while time < _LAST_TIME:
            if waits_for_a_date:
                # Every zone's date is within two days of the date in UTC.
                coming = [day for day in self._closed_days if (day + 2) * _DAY > time]
                time = max(time, (min(coming) - 2) * _DAY) if coming else _LAST_TIME
            time = self._next_edge(time)
            if self.is_open(time) != was_open:
                return time
        return None

    def _next_edge(self, time: int) -> int:
        """The next start or end of some hours, midnight, or change of the zone's offset."""
        offset = self._offset(time)
        day, time_of_day = divmod(time + offset, _DAY)
        edges = self._edges[(day + _EPOCH.weekday()) % 7]
        edge = time - time_of_day + next((it for it in edges if it > time_of_day), _DAY)
        if self._offset(edge) == offset:
            return edge
        return time + bisect_left(range(time, edge), True, key=lambda t: self._offset(t) != offset)

    def _offset(self, time: int) -> int:
        seconds = min(time, _LAST_TIME) // 1000
        offset = datetime.fromtimestamp(seconds, ZoneInfo(self.zone)).utcoffset()
        return round(offset.total_seconds() * 1000) if offset else 0

    @cached_property
    def _closed_days(self) -> frozenset[int]:
        return frozenset((day - _EPOCH).days for day in self.closed)

    @cached_property
    def _edges(self) -> list[list[int]]:
        """For each weekday, the times of day at which it opens and closes, in turn."""
        edges: list[list[int]] = [[] for _ in _DAYS]
        for day, start, end in sorted(span for text in self.hours for span in parse_hours(text)):
            if edges[day] and start <= edges[day][-1]:
                edges[day][-1] = max(end, edges[day][-1])
            else:
                edges[day] += start, end
        return edges


def parse_hours(text: str) -> list[tuple[int, int, int]]:
    """Reads `Mon-Fri 09:00-17:00` as spans within one day: weekday, start, end.

    Hours that cross midnight start on the days that are named. Raises ValueError.
    """
    found = _HOURS.fullmatch("-".join(part.strip() for part in re.split("[-\u2013]", text)))
    if not found:
        raise ValueError(
            f'{quoted(text)} is not a range of hours; write one such as "Mon-Fri 09:00-17:00",'
            " in quotes if it holds a comma"
        )
    start, end = _time_of_day(found[2], found[3]), _time_of_day(found[4], found[5])
    if start in (end, _DAY):
        raise ValueError(f"{quoted(text)} is empty; for the whole day, write 00:00-24:00")
    days = _weekdays(found[1].strip() or "Mon-Sun")
    if start < end:
        return [(day, start, end) for day in days]
    evenings = [(day, start, _DAY) for day in days]
    return evenings + [((day + 1) % 7, 0, end) for day in days if end]


def _time_of_day(hour: str, minute: str) -> int:
    time = (int(hour) * 60 + int(minute)) * _MINUTE
    if int(minute) > 59 or time > _DAY:
        raise ValueError(f"{hour}:{minute} is not a time of day; write one from 00:00 to 24:00")
    return time


def _weekdays(text: str) -> list[int]:
    days = []
    for part in text.split(","):
        first, dash, last = part.strip().partition("-")
        start, end = _weekday(first), _weekday(last if dash else first)
        days += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    return days


def _weekday(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and name.startswith(word.lower()):
            return number
    names = [name[:3].title() for name in _DAYS]
    raise ValueError(unknown("day", word, names))


def parse_date(text: str) -> date:
    """Raises ValueError."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a date; write one such as 2027-12-24") from None


def check_zone(name: str) -> None:
    """Raises ValueError unless this is the name of a zone in the IANA database."""
    try:
        ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        known = sorted(available_timezones())
        cities = [zone for zone in known if zone.lower().endswith(f"/{name.lower()}")]
        hint = suggestion(cities[0] if cities else name, known)
        hint = hint or "; write one such as Europe/Berlin"
        if not known:
            hint = "; this system has no time zone data, so install the tzdata package"
        raise ValueError(f"unknown time zone {quoted(name)}{hint}") from None
