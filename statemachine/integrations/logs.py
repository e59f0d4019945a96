"""Reads a log of another program's traffic, one JSON object a line, for `run` to replay."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

from statemachine import limits
from statemachine.errors import InputError
from statemachine.integrations.fields import Json, mapping
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item, json_lines


def read_log(
    file: BinaryIO, translate: Callable[[Json], tuple[int, list[Incoming]]]
) -> Iterator[Item]:
    """`translate` gives a line's time and events, or raises InputError."""
    # A line may carry a whole conversation.
    for line, value in json_lines(file, limits.GATEWAY_LINE_BYTES):
        try:
            if isinstance(value, InputError):
                raise value
            now, events = translate(mapping(value))
        except InputError as error:
            yield Item(line, error)
        else:
            yield from (Item(line, event) for event in events)
            yield Item(line, now)
