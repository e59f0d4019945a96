"""How long an agent spent in each state."""

from collections import Counter
from collections.abc import Sequence

from statemachine.records import Snapshot
from statemachine.times import parse_time


def time_in_states(snapshots: Sequence[Snapshot], start: int, end: int) -> dict[str, int]:
    """Milliseconds by public state between two times, the longest first."""
    spent: Counter[str] = Counter()
    changes = [max(start, parse_time(snapshot.updated_at)) for snapshot in snapshots]
    for snapshot, entered, left in zip(snapshots, changes, [*changes[1:], end], strict=True):
        spent[snapshot.state] += max(0, left - entered)
    return dict(spent.most_common())
