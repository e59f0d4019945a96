"""Replays one input on two definitions at once, and finds where each agent's timelines part."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import tee, zip_longest
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.errors import StateMachineError
from statemachine.records import Output, Snapshot
from statemachine.runtime.clocks import ManualClock
from statemachine.runtime.engine import Engine
from statemachine.runtime.replay import Item, Replay

Entry = Snapshot | Output
_KEPT_AFTER_PARTING = 3


class Fault(NamedTuple):
    """What the old and the new machine said against a line, or against a timer if `line` is 0."""

    line: int
    old: str | None
    new: str | None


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
        if theirs and not mine and _gist(theirs[0]) == _gist(entry):
            self.shared = theirs.popleft()
        elif not theirs or len(mine) < _KEPT_AFTER_PARTING:
            mine.append(entry)

    @property
    def have_parted(self) -> bool:
        return any(self.rest)

    @property
    def part_by_meta_alone(self) -> bool:
        firsts = [side[0] for side in self.rest if side and isinstance(side[0], Snapshot)]
        return len(firsts) == 2 and view(firsts[0])[:-1] == view(firsts[1])[:-1]

    def after_parting(self, side: int) -> list[Entry]:
        return list(self.rest[side])[:_KEPT_AFTER_PARTING]


def view(snapshot: Snapshot) -> tuple[object, ...]:
    return snapshot.state, snapshot.reason, snapshot.note, snapshot.confidence, snapshot.meta


def _gist(entry: Entry) -> object:
    if isinstance(entry, Snapshot):
        return entry.updated_at, view(entry)
    return entry.at, entry.output, json.dumps(entry.data, sort_keys=True)


class SideBySide:
    """After `run`, `agents` holds each one's timelines."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self._definitions = old, new
        self.agents: dict[str, Timelines] = defaultdict(Timelines)

    def run(self, items: Iterable[Item], until: int | None, linger: int) -> Iterator[Fault]:
        timers: list[Fault] = []
        replays = []
        for side, copy in enumerate(tee(items)):
            clock = ManualClock()
            engine = Engine(self._definitions[side], clock=clock)
            hear, fail = partial(self._hear, side), partial(_timer_failed, timers, side)
            engine.subscribe(hear, on_output=hear, on_error=fail)
            replays.append(Replay(engine, clock, until, linger).run(copy))
        for outcomes in zip_longest(*replays):
            old, new = (
                str(it.result) if it and isinstance(it.result, StateMachineError) else None
                for it in outcomes
            )
            if old or new:
                yield Fault((outcomes[0] or outcomes[1]).line, old, new)
        yield from timers

    def _hear(self, side: int, entry: Entry) -> None:
        self.agents[entry.agent].add(side, entry)


def _timer_failed(faults: list[Fault], side: int, error: Exception) -> None:
    faults.append(Fault(0, None, str(error)) if side else Fault(0, str(error), None))
