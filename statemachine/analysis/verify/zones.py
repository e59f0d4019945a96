"""Every timing that a state can have, as bounds on the differences between its deadlines.

This is the difference-bound matrix of timed automata, in whole milliseconds. Index 0 is the
present, and the timers follow. `zone[i][j]` is the most by which i can be later than j.
"""

from collections.abc import Iterable
from operator import le

from statemachine.analysis.verify.space import FAR, Choice
from statemachine.simulation.samples import Stimulus

Zone = tuple[tuple[int, ...], ...]
NO_TIMERS: Zone = ((0,),)


def waited(zone: Zone, choice: Choice) -> Zone | None:
    """The timings in which `choice` comes next, at that moment. None if there are none."""
    if choice == ():
        return zone
    due = () if isinstance(choice, Stimulus) else [n + 1 for n in choice]
    timers = range(1, len(zone))
    # The present is not past any deadline, and is short of those that do not run out now.
    ahead = [min(zone[i][j] - (i not in due) for i in timers) for j in timers]
    behind = [min(zone[i][j] for j in (0, *due)) for i in timers]
    if any(one + other < 0 for one, other in zip(ahead, behind, strict=True)):
        return None
    rows = (
        (left, *(min(bound, left + right) for bound, right in zip(row[1:], ahead, strict=True)))
        for row, left in zip(zone[1:], behind, strict=True)
    )
    return ((0, *ahead), *rows)


def carried(zone: Zone, deadlines: Iterable[int]) -> Zone:
    """The timings after a step that left these deadlines."""
    origins = [(0, 0), *((due - FAR + 1, 0) if due >= FAR else (0, due) for due in deadlines)]
    return tuple(tuple(zone[i][j] + more - less for j, less in origins) for i, more in origins)


def within(zone: Zone, other: Zone) -> bool:
    return all(all(map(le, mine, theirs)) for mine, theirs in zip(zone, other, strict=True))
