"""Feeds recorded input to an engine, on the input's own clock."""

import json
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from msgspec.json import encode as to_json

from statemachine import limits
from statemachine.errors import InputError, StateMachineError, StepError
from statemachine.kernel.step import Kernel
from statemachine.records import Step
from statemachine.runtime.clocks import ManualClock
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming, read_event
from statemachine.runtime.result import Result
from statemachine.times import parse_time

# The line number of an event that the input implies for after its end, such as a time-out.
AFTER_THE_END = 0
_ONE_ARRAY = "this is a JSON array; write one object on each line, as jq -c '.[]' does"


class Item(NamedTuple):
    """What a line of input gave: an event, only a time in milliseconds, or a fault."""

    line: int
    value: Incoming | int | InputError


class Outcome(NamedTuple):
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
            if text := line.decode("utf-8-sig").strip():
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
            event = value if isinstance(value, InputError) else read_event(value)
            if isinstance(event, Incoming) and event.at is None:
                raise InputError(
                    "the key 'at' is missing; give the event's time, such as 2026-03-02T09:00:00Z"
                )
            yield Item(number, event)
        except InputError as error:
            yield Item(number, error)


def journal_lines(steps: Iterable[Step]) -> Iterator[str]:
    """Steps as an event file. A timer's step is written only if it is last, to set the end time.

    What one agent caused in another is left out, since the replay will cause it again.
    """
    last_timer = None
    for step in (step for step in steps if not step.sender):
        sent = Incoming(step.agent, step.event, step.data, parse_time(step.at), step.id)
        line = to_json(sent.to_dict()).decode()
        last_timer = None if step.event or is_start(step) else line
        if last_timer is None:
            yield line
    if last_timer:
        yield last_timer


def is_start(step: Step) -> bool:
    return step.snapshot is not None and step.snapshot.seq == 1


class Replay:
    """It ends at `until`, or else `linger` milliseconds after the latest time in the input."""

    def __init__(
        self, engine: Engine, clock: ManualClock, until: int | None, linger: int = 0
    ) -> None:
        self._engine, self._clock = engine, clock
        self._kernel = Kernel(engine.definition)
        self._until, self._linger = until, linger
        self._latest = self._reached = 0

    def run(self, items: Iterable[Item]) -> Iterator[Outcome]:
        for line, value in items:
            if isinstance(value, InputError):
                yield Outcome(line, None, value)
                continue
            at = value if isinstance(value, int) else value.at or 0
            if at > self._end() and (self._until is not None or line == AFTER_THE_END):
                continue
            if isinstance(value, int):
                self._reach(at, line)
                continue
            try:
                yield Outcome(line, value, self._apply(value, at, line))
            except (InputError, StepError) as error:
                yield Outcome(line, value, error)
        # Even if the clock is there already, since a late line may have left timers due.
        self._clock.advance_to(max(self._end(), self._reached) / 1000)

    def _apply(self, event: Incoming, at: int, line: int) -> Result:
        if event.event is None:
            self._reach(at, line)
            return self._engine.start(event.agent, at=at / 1000)
        # A bad line must not move the clock, or a wrong time on it would age every agent.
        self._kernel.locate(event.agent).kernel.intake.check(event.event, event.data)
        self._reach(at, line)
        return self._engine.send(event.agent, event.event, event.data, at=at / 1000, id=event.id)

    def _end(self) -> int:
        return self._latest + self._linger if self._until is None else self._until

    def _reach(self, time: int, line: int) -> None:
        if line != AFTER_THE_END:
            self._latest = max(self._latest, time)
        if time > self._reached:
            self._reached = time
            self._clock.advance_to(time / 1000)
