"""Replays one input on two definitions at once, and finds where each agent's timelines part."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, tee, zip_longest
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.errors import RefusedError, StateMachineError
from statemachine.records import Output, Snapshot
from statemachine.runtime.clocks import ManualClock
from statemachine.runtime.engine import Engine
from statemachine.runtime.replay import Item, Outcome, Replay
from statemachine.times import format_time


class Refused(NamedTuple):
    at: int
    command: str
    reason: str
    note: str


Entry = Snapshot | Output | Refused
_KEPT_AFTER_PARTING = 3
_SIDES = ("old", "new")


@dataclass
class Timelines:
    """One agent's. `rest` holds the old and the new entries that come after the last shared one."""

    shared: Entry | None = None
    rest: tuple[deque[Entry], deque[Entry]] = field(default_factory=lambda: (deque(), deque()))
    latest: list[Snapshot | None] = field(default_factory=lambda: [None, None])

    def add(self, side: int, entry: Entry) -> None:
        if isinstance(entry, Snapshot):
            before, self.latest[side] = self.latest[side], entry
            # A move that shows nothing new is no part of what people see.
            if before is not None and view(before) == view(entry):
                return
        mine, theirs = self.rest[side], self.rest[1 - side]
        if theirs and not mine and _compared_part(theirs[0]) == _compared_part(entry):
            self.shared = theirs.popleft()
        elif not theirs or len(mine) < _KEPT_AFTER_PARTING:
            mine.append(entry)

    @property
    def have_parted(self) -> bool:
        return any(self.rest)

    def lines(self, agent: str) -> Iterator[str]:
        """The last entry that the timelines share, and the next few of each."""
        firsts = [side[0] for side in self.rest if side and isinstance(side[0], Snapshot)]
        keys = []
        if len(firsts) == 2 and view(firsts[0])[:-1] == view(firsts[1])[:-1]:
            # Only `meta` differs, so the two lines would otherwise read the same.
            one, other = (first.meta for first in firsts)
            keys = [key for key in one | other if one.get(key, ...) != other.get(key, ...)]
        yield from ("", agent)
        if self.shared:
            yield f"  both  {_line(self.shared, [])}"
        for label, entries in zip(_SIDES, self.rest, strict=True):
            texts = [_line(entry, keys) for entry in islice(entries, _KEPT_AFTER_PARTING)]
            yield from (f"  {label:<4}  {text}" for text in texts or ["nothing more"])


def _line(entry: Entry, meta_keys: list[str]) -> str:
    if isinstance(entry, Refused):
        return f"{format_time(entry.at)}  {entry.command} refused ({entry.reason})  “{entry.note}”"
    if isinstance(entry, Output):
        data = json.dumps(entry.data, ensure_ascii=False)
        return f"{entry.to_dict()['at']}  » {entry.output} {data}"
    details = [
        entry.to_dict()["updatedAt"],
        f"{entry.state} ({entry.reason})",
        f"← {entry.event}" if entry.event else "",
        f"confidence {entry.confidence:g}" if entry.confidence < 1 else "",
        f"“{entry.note}”" if entry.note else "",
        *(f"meta.{key} {json.dumps(entry.meta[key])}" for key in meta_keys if key in entry.meta),
    ]
    return "  ".join(filter(None, details))


def view(snapshot: Snapshot) -> tuple[object, ...]:
    return snapshot.state, snapshot.reason, snapshot.note, snapshot.confidence, snapshot.meta


def _compared_part(entry: Entry) -> object:
    if isinstance(entry, Snapshot):
        return entry.updated_at, view(entry)
    if isinstance(entry, Refused):
        return entry
    return entry.at, entry.output, json.dumps(entry.data, sort_keys=True)


class SideBySide:
    """After `run`, `agents` holds each one's timelines."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self._definitions, self._failed_timers = (old, new), list[str]()
        self.agents: dict[str, Timelines] = defaultdict(Timelines)

    def run(
        self, items: Iterable[Item], until: int | None, linger: int
    ) -> Iterator[tuple[int, str]]:
        """Yields each failure with the number of its line, which is 0 for a timer."""
        replays = []
        for side, copy in enumerate(tee(items)):
            clock = ManualClock()
            engine = Engine(self._definitions[side], clock=clock)
            hear = partial(self._hear, side)
            engine.subscribe(hear, on_output=hear, on_error=hear)
            replays.append(Replay(engine, clock, until, linger).run(copy))
        for outcomes in zip_longest(*replays):
            old, new = (self._fault(side, it) if it else None for side, it in enumerate(outcomes))
            line = (outcomes[0] or outcomes[1]).line
            sides = {"": old} if old == new else {"old: ": old, "new: ": new}
            yield from ((line, label + message) for label, message in sides.items() if message)
        yield from ((0, message) for message in self._failed_timers)

    def _fault(self, side: int, outcome: Outcome) -> str | None:
        """A refusal is no fault, but an entry of the timeline."""
        sent, result = outcome.event, outcome.result
        if isinstance(result, RefusedError) and sent:
            refused = Refused(sent.at or 0, sent.event or "", result.reason, result.note)
            self.agents[sent.agent].add(side, refused)
            return None
        return str(result) if isinstance(result, StateMachineError) else None

    def _hear(self, side: int, entry: Snapshot | Output | Exception) -> None:
        if isinstance(entry, Exception):
            self._failed_timers.append(f"{_SIDES[side]}: {entry}")
        else:
            self.agents[entry.agent].add(side, entry)
