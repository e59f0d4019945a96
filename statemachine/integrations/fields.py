"""Reads another program's JSON, in which any field may be absent or of another type."""

import json
from hashlib import sha256
from typing import Any

from statemachine import limits

Json = dict[str, Any]
_NOTE_LENGTH = 200


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def parsed(message: str | bytes) -> Json:
    """Empty for anything that is not a JSON object."""
    try:
        return mapping(json.loads(message))
    except (ValueError, RecursionError):
        return {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object, most: int = limits.NAME_LENGTH) -> str:
    """JavaScript can send half a character, which nothing of ours could store."""
    return value[:most].encode(errors="replace").decode() if isinstance(value, str) else ""


def first_line(value: object) -> str:
    """As much of an error message as a note holds."""
    line = text(value, _NOTE_LENGTH + 1).strip().partition("\n")[0]
    return line if len(line) <= _NOTE_LENGTH else line[: _NOTE_LENGTH - 1] + "…"


def agent_id(value: object) -> str:
    """Empty unless the engine would take it, since one bad id must not spoil a batch."""
    found = text(value).strip()
    return found if found.isprintable() else ""


def texts(value: object) -> list[str]:
    return [found for item in value if (found := text(item))] if isinstance(value, list) else []


def filled(data: Json) -> Json:
    """An event's data without the fields for which the other program gave nothing."""
    return {key: value for key, value in data.items() if value not in (None, "")}


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if abs(value) <= limits.LARGEST_NUMBER else None


def digest(*parts: object) -> str:
    """Text that is safe as an event's id, whatever another program put in the parts."""
    return sha256(ascii(parts).encode()).hexdigest()
