"""What names may look like, and how one that stands for nothing is reported."""

import keyword
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from statemachine.errors import quoted, suggestion

Meaning = TypeVar("Meaning")


def is_identifier(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def unknown(noun: object, name: str, known: Collection[str]) -> str:
    return f"unknown {noun} {quoted(name)}{suggestion(name, known)}"


def look_up(noun: str, name: str, known: Mapping[str, Meaning]) -> Meaning:
    """Raises ValueError."""
    if name not in known:
        raise ValueError(unknown(noun, name, known))
    return known[name]


def path_ending(reference: str, paths: Iterable[str]) -> str | None:
    """The one dotted path that ends in `reference`, if any. Raises ValueError if several do."""
    found = [path for path in paths if path.endswith(f".{reference}")]
    if len(found) > 1:
        raise ValueError(f"{quoted(reference)} could be {' or '.join(found[:5])}; write the path")
    return found[0] if found else None
