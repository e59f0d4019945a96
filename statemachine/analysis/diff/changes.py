"""One change, and the comparison of a thing's keys that finds it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import eq
from typing import Any, Literal, NamedTuple

from statemachine.errors import Place

Verb = Literal["added", "removed", "changed", "reordered"]
SECTIONS = (
    "Machine", "Parameters", "States", "Overlays", "Moves", "Commands", "Refusals", "Tasks",
    "Calendars", "Named expressions", "Facts", "Variables", "Events", "Outputs", "Functions",
    "Types", "Reasons", "Public names", "Properties", "Invoked machines", "Stored agents",
)  # fmt: skip


class Aspect(NamedTuple):
    """What one key holds: as it is shown, and as it is compared."""

    text: str
    value: Any
    same: Callable[[Any, Any], bool] = eq
    # The text of each action, if it is a list of them.
    actions: tuple[str, ...] = ()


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
    # The designer's own words for the thing, which tell a reviewer what it is for.
    description: str = ""


def compared(
    section: str, subject: str, place: Place | None, old: Aspects | None, new: Aspects | None
) -> Change | None:
    """`old` or `new` is None where the thing does not exist."""
    details = []
    for key in {**(old or {}), **(new or {})}:
        before, after = (old or {}).get(key), (new or {}).get(key)
        if before and after:
            details += (
                [] if after.same(before.value, after.value) else _difference(key, before, after)
            )
        elif key != ORDER:
            details += _sides(key, before, after)
    verb: Verb = "added" if old is None else "removed" if new is None else "changed"
    is_same = verb == "changed" and not details
    return None if is_same else Change(section, verb, subject, place, tuple(details))


def _sides(key: str, before: Aspect | None, after: Aspect | None) -> list[str]:
    sides = (("-", before), ("+", after))
    return [f"{sign} {key}: {it.text}" for sign, it in sides if it and it.text]


def _difference(key: str, before: Aspect, after: Aspect) -> list[str]:
    if before.text == after.text:
        # As when `covered()` gains an overlay.
        return [f"~ {key}: {after.text or 'it'} is written as before, but means something else"]
    lines = _sides(key, before, after)
    if set(before.actions) & set(after.actions):
        # One action is easy to miss between two long lines that are otherwise the same.
        lines += (f"no longer does: {it}" for it in before.actions if it not in after.actions)
        lines += (f"now also does: {it}" for it in after.actions if it not in before.actions)
    return lines


def by_section(changes: Iterable[Change]) -> Iterator[tuple[str, Iterator[Change]]]:
    ordered = sorted(changes, key=lambda change: SECTIONS.index(change.section))
    return groupby(ordered, key=lambda change: change.section)


def report_lines(changes: Iterable[Change]) -> Iterator[str]:
    for section, group in by_section(changes):
        yield section
        for change in group:
            place = f"  ({change.place.file}:{change.place.line})" if change.place else ""
            yield f"  {change.verb} {change.subject}{place}"
            yield from (f"    {' '.join(detail.split())}" for detail in change.details)
        yield ""
