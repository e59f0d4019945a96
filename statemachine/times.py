"""Times and durations: whole milliseconds inside, so that deadlines compare exactly."""

import re
from datetime import UTC, datetime, timedelta

from statemachine import limits
from statemachine.errors import InputError, quoted

TimeLike = datetime | float | str
DurationLike = timedelta | float | str

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# In the year 5138. Any larger number is almost surely epoch milliseconds.
_LATEST_SECONDS = 100_000_000_000

_UNIT_SPELLINGS = {
    1: "ms msec msecs millisecond milliseconds",
    1_000: "s sec secs second seconds",
    60_000: "m min mins minute minutes",
    3_600_000: "h hr hrs hour hours",
    86_400_000: "d day days",
    604_800_000: "w week weeks",
}
_UNITS = {word: size for size, words in _UNIT_SPELLINGS.items() for word in words.split()}
_NUMBER = r"(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})"
_EPOCH_SECONDS = re.compile(_NUMBER)
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)(?:\s*,|\s+and\b)?\s*")
_UTC_NAME = re.compile(r" ?(UTC|GMT)$| Z$")
_CLOCK = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)")
_ISO_DURATION = re.compile(r"^p(?:(\d+[dw]))?(?:t(?=\d)|$)")


def parse_duration(value: object) -> int:
    """Milliseconds for a number of seconds, a timedelta, or text such as `1h 30m`."""
    if type(value) is int and 0 <= value * 1000 <= limits.LONGEST_DURATION_MS:
        return value * 1000
    if isinstance(value, timedelta):
        length: float | None = value / _MILLISECOND
    elif isinstance(value, int | float) and not isinstance(value, bool):
        length = value * 1000
    else:
        length = _spelled_duration(value.strip().lower()) if isinstance(value, str) else None
    if length is None:
        raise InputError(f"{quoted(value)} is not a duration; write seconds, or 90s, 10m, 1h 30m")
    if not 0 <= length <= limits.LONGEST_DURATION_MS:
        raise InputError(f"the duration {quoted(value)} is not between 0 and 100 years")
    return round(length)


def _spelled_duration(text: str) -> float | None:
    if re.fullmatch(f"-?{_NUMBER}", text):
        return float(text) * 1000
    if clock := _CLOCK.fullmatch(text):
        return (int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])) * 1000
    text = _ISO_DURATION.sub(r"\1", text)
    total, position = 0.0, 0
    while (part := _PART.match(text, position)) and part[2] in _UNITS:
        total += float(part[1]) * _UNITS[part[2]]
        position = part.end()
    return total if text and position == len(text) else None


def parse_time(value: object) -> int:
    """Epoch milliseconds for RFC 3339 text, epoch seconds or a datetime. Text may omit `Z`."""
    if isinstance(value, (int, float)) and type(value) is not bool:
        seconds = value
    elif isinstance(value, str) and _EPOCH_SECONDS.fullmatch(value.strip()):
        seconds = float(value)
    else:
        if isinstance(value, datetime) and value.utcoffset() is None:
            raise InputError(
                f"the datetime {value} has no time zone; use datetime.now(UTC),"
                " or call .astimezone() on a local time"
            )
        moment = value if isinstance(value, datetime) else _spelled_time(value)
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()
        if not 0 <= seconds < _LATEST_SECONDS:
            raise InputError(f"the time {quoted(value)} is not between the years 1970 and 5138")
    if not 0 <= seconds < _LATEST_SECONDS:
        hint = "; if these are milliseconds, divide by 1000" if seconds > 0 else ""
        raise InputError(f"the time {quoted(value)} is out of range for epoch seconds{hint}")
    return round(seconds * 1000)


def _spelled_time(value: object) -> datetime:
    try:
        text = value.strip().upper() if isinstance(value, str) else ""
        return datetime.fromisoformat(_UTC_NAME.sub("Z", text))
    except ValueError:
        raise InputError(
            f"{quoted(value)} is not a time; write 2026-03-02T09:00:00Z or epoch seconds"
        ) from None


def to_datetime(time: int) -> datetime:
    return _EPOCH + time * _MILLISECOND


def format_time(time: int) -> str:
    return to_datetime(time).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def format_duration(duration: int) -> str:
    """Text such as `1h 30m`, which `parse_duration` reads back exactly."""
    if duration < 0:
        return "-" + format_duration(-duration)
    parts = []
    for unit in "dhm":
        count, duration = divmod(duration, _UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    if duration or not parts:
        parts.append(f"{duration / 1000:g}s")
    return " ".join(parts)
