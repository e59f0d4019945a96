"""One change, and the comparison of a thing's keys that finds it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import eq
from typing import Any, Literal, NamedTuple

from statemachine.errors import Place

Verb = Literal["added", "removed", "changed", "reordered"]
SECTIONS = (
    "Machine", "Parameters", "States", "Overlays", "Moves", "Named expressions", "Facts",
    "Variables", "Events", "Outputs", "Functions", "Types", "Reasons", "Public names",
    "Properties", "Invoked machines", "Stored agents",
)  # fmt: skip


class Aspect(NamedTuple):
    """What one key holds: as it is shown, and as it is compared."""

    text: str
    value: Any
    same: Callable[[Any, Any], bool] = eq


# The order of a value's entries, which is worth telling only when it changes.
ORDER = "order of entries"
# A key that is not set has no text.
Aspects = Mapping[str, Aspect]


def plain(text: object) -> Aspect:
    """An aspect that is compared as it is shown."""
    return Aspect("" if text is None else str(text), text)


@dataclass(frozen=True)
class Change:
    section: str
    verb: Verb
    subject: str
    place: Place | None
    details: tuple[str, ...] = ()


def compared(
    section: str, subject: str, place: Place | None, old: Aspects | None, new: Aspects | None
) -> Change | None:
    """`old` or `new` is None where the thing does not exist."""
    details = []
    for key in {**(old or {}), **(new or {})}:
        before, after = (old or {}).get(key), (new or {}).get(key)
        if before is None or after is None or not after.same(before.value, after.value):
            sides = (("-", before), ("+", after))
            lines = [f"{sign} {key}: {it.text}" for sign, it in sides if it and it.text]
            if key == ORDER and not (before and after):
                continue
            # Whether something changed never rests on whether there are words for it.
            details += lines or [f"~ {key}"] * bool(before and after)
    verb: Verb = "added" if old is None else "removed" if new is None else "changed"
    is_same = verb == "changed" and not details
    return None if is_same else Change(section, verb, subject, place, tuple(details))


def report_lines(changes: Iterable[Change]) -> Iterator[str]:
    ordered = sorted(changes, key=lambda change: SECTIONS.index(change.section))
    for section, group in groupby(ordered, key=lambda change: change.section):
        yield section
        for change in group:
            place = f"  ({change.place.file}:{change.place.line})" if change.place else ""
            yield f"  {change.verb} {change.subject}{place}"
            yield from (f"    {' '.join(detail.split())}" for detail in change.details)
        yield ""
