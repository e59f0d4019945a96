"""Feeds recorded input to an engine, on the input's own clock."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from msgspec import Struct
from msgspec.json import encode as to_json
from msgspec.structs import replace

from statemachine import limits
from statemachine.errors import (
    REFUSALS,
    BusyError,
    InputError,
    StateMachineError,
    UnknownAgentError,
)
from statemachine.kernel.agents import Sent, written_data
from statemachine.kernel.names import check_name
from statemachine.records import Step
from statemachine.runtime.clocks import ManualClock
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming, check_id, read_event
from statemachine.runtime.repeats import REMOVAL, Repeats, is_start
from statemachine.runtime.result import Result
from statemachine.runtime.retention import remove_agent
from statemachine.runtime.sending import check_event, stage_replayed
from statemachine.runtime.transaction import LongTransaction
from statemachine.times import parse_time

# The line number of an event that the input implies for after its end, such as a time-out.
AFTER_THE_END = 0
_ONE_ARRAY = "this is a JSON array; write one object on each line, as jq -c '.[]' does"


class Removal(NamedTuple):
    """An agent was removed at this time, with its history kept."""

    agent: str
    at: int


class Item(Struct):
    """What a line of input gave: an event, a removal, only a time in milliseconds, or a fault."""

    line: int
    value: Incoming | Removal | int | InputError


class Outcome(Struct):
    line: int
    event: Incoming | None
    result: Result | StateMachineError


def json_lines(file: BinaryIO, limit: int) -> Iterator[tuple[int, object]]:
    """Each line's number, with its value or an InputError. No line is held past `limit`."""
    number, is_first = 0, True
    while line := file.readline(limit + 1):
        number += 1
        if len(line) > limit:
            while line and not line.endswith(b"\n"):
                line = file.readline(limit)
            yield number, InputError(f"the line is longer than {limit:,} bytes")
            continue
        try:
            if text := line.decode().removeprefix("\ufeff").strip():
                value, is_first = json.loads(text), False
                yield number, value
        except UnicodeDecodeError:
            yield number, InputError("this is not UTF-8 text; save the file as UTF-8")
        except json.JSONDecodeError as error:
            if is_first and text.startswith("["):
                yield number, InputError(_ONE_ARRAY)
                return
            is_first = False
            message = f"not JSON ({error.msg}, column {error.colno}); write one object on each line"
            yield number, InputError(message)
        except (RecursionError, ValueError):
            yield number, InputError("the line nests too deeply, or holds too long a number")


def read_events(file: BinaryIO) -> Iterator[Item]:
    for number, value in json_lines(file, limits.EVENT_LINE_BYTES):
        try:
            if isinstance(value, dict) and "t_ms" in value:
                raise InputError("this looks like a recording; add --from gateway")
            if isinstance(value, list) and value and isinstance(value[0], dict):
                raise InputError(_ONE_ARRAY)
            yield Item(number, value if isinstance(value, InputError) else _read_line(value))
        except InputError as error:
            yield Item(number, error)


def _read_line(written: object) -> Incoming | Removal:
    is_removal = False
    if type(written) is dict and "removed" in written:
        is_removal = written.pop("removed") is True and "event" not in written
        if not is_removal:
            raise InputError("'removed' can only be true, on a line that has no 'event'")
    event = read_event(written)
    if event.at is None:
        raise InputError(
            "the key 'at' is missing; give the event's time, such as 2026-03-02T09:00:00Z"
        )
    return Removal(event.agent, event.at) if is_removal else event


def journal_lines(steps: Iterable[Step]) -> Iterator[str]:
    """Steps as an event file. A timer's step is written only if it is last, to set the end time.

    What one agent caused in another is left out, since the replay will cause it again. So is a
    command that was refused in a batch, which might be accepted by itself.
    """
    last_timer = None
    for step in removals_in_order(steps):
        if step.sender or (step.refused and step.refused.get("batch")):
            continue
        sent = Incoming(step.agent, step.event, step.data, parse_time(step.at), step.id)
        line = to_json(sent.to_dict() | ({"removed": True} if step.removed else {})).decode()
        last_timer = None if step.event or step.removed or is_start(step) else line
        if last_timer is None:
            yield line
    if last_timer:
        yield last_timer


def removals_in_order(steps: Iterable[Step]) -> Iterator[Step]:
    """A late event may start an agent anew at a time before its removal, which must come first."""
    lives = Counter[str]()
    for step in steps:
        if is_start(step) and not lives[step.agent]:
            lives[step.agent] = 1
        elif is_start(step) and not step.sender:
            lives[step.agent] += 1
            yield replace(step, snapshot=None, outputs=[], removed=True)
        elif step.removed and lives[step.agent]:
            lives[step.agent] -= 1
            if lives[step.agent]:
                continue
        yield step


class Replay:
    """It ends at `until`, or else `linger` milliseconds after the latest time in the input."""

    def __init__(
        self, engine: Engine, clock: ManualClock, until: int | None, linger: int = 0
    ) -> None:
        self._engine, self._clock = engine, clock
        self._until, self._linger = until, linger
        self._latest = self._reached = 0
        self._repeats: Repeats | None = None

    def run(
        self,
        items: Iterable[Item],
        *,
        together: int = 1,
        then: Callable[[], Iterable[Item]] = tuple,
    ) -> Iterator[Outcome]:
        """`together` items share a commit. `then` gives more, once all of `items` are applied."""
        yield from self._take_all(iter(items), together)
        yield from self._take_all(iter(then()), together)
        # Even if the clock is there already, since a late line may have left timers due.
        self._clock.advance_to(max(self._end(), self._reached) / 1000)

    def _take_all(self, items: Iterator[Item], together: int) -> Iterator[Outcome]:
        while some := deque(islice(items, together)):
            times = [_time_of(item.value) for item in some]
            until = max(self._reached, *times)
            if self._repeats is None and any(times) and self._engine._store.shared:
                self._repeats = Repeats(self._engine.journal(since=min(filter(None, times)) / 1000))
            while some:
                yield from self._take_until_one_fails(some, until)

    def _take_until_one_fails(self, items: deque[Item], until: int) -> list[Outcome]:
        """One commit. It stops at a fault or a refusal, for the caller to hear in its place."""
        commits, outcomes, busy = self._engine._commits, list[Outcome](), None
        with commits.transaction(LongTransaction) as transaction:
            assert isinstance(transaction, LongTransaction)
            transaction.until = until
            while items and (not outcomes or type(outcomes[-1].result) is Result):
                try:
                    outcome = self._take(transaction, items[0])
                except BusyError as error:
                    busy = error.agent
                    break
                items.popleft()
                if outcome:
                    outcomes.append(outcome)
        commits.delivery.drain()
        if busy is not None:
            # This call is tried until the other worker lets go of the agent.
            commits.run(lambda it: it.agents.get(busy))
        return outcomes

    def _take(self, transaction: LongTransaction, item: Item) -> Outcome | None:
        line, value = item.line, item.value
        if isinstance(value, InputError):
            return Outcome(line, None, value)
        at = _time_of(value)
        if (self._until is not None or line == AFTER_THE_END) and at > self._end():
            return None
        if not isinstance(value, Incoming):
            self._reach(transaction, at, line)
            return self._remove(transaction, line, value) if isinstance(value, Removal) else None
        try:
            # A translator's events have not been through `read_event`.
            if value.agent not in transaction.agents.states:
                check_name("an agent's id", value.agent)
            check_id(value.id)
            # A bad line must not move the clock, or a wrong time on it would age every agent.
            sent = check_event(transaction.agents.kernel, value, is_replay=True)
            self._reach(transaction, at, line)
            if self._repeats and self._is_repeat(self._repeats, sent, at):
                return Outcome(line, value, Result("", None))
            return Outcome(line, value, stage_replayed(transaction, sent, at))
        except REFUSALS as error:
            return Outcome(line, value, error)

    def _is_repeat(self, repeats: Repeats, sent: Sent, at: int) -> bool:
        data = written_data(self._engine.definition_of(sent.agent), sent.event, sent.data)
        return repeats.take(sent.agent, sent.event, data, at, sent.id)

    def _remove(self, transaction: LongTransaction, line: int, removal: Removal) -> Outcome | None:
        if self._repeats and self._repeats.take(removal.agent, REMOVAL, {}, removal.at, None):
            return None
        try:
            # A child has gone already, with its parent.
            with suppress(UnknownAgentError):
                remove_agent(removal.agent, True, transaction)
        except InputError as error:
            return Outcome(line, None, error)
        return None

    def _end(self) -> int:
        return self._latest + self._linger if self._until is None else self._until

    def _reach(self, transaction: LongTransaction, time: int, line: int) -> None:
        if time > self._latest and line != AFTER_THE_END:
            self._latest = time
        if time > self._reached:
            # The clock is set without waking the engine, whose timers join this transaction.
            self._reached = self._clock._time = transaction.now = time
            if time >= transaction.next_deadline:
                self._engine._scheduler.stage_due(transaction)


def _time_of(value: Incoming | Removal | int | InputError) -> int:
    if isinstance(value, (Incoming, Removal)):
        return value.at or 0
    return value if isinstance(value, int) else 0
