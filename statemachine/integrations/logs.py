"""Reads a log of another program's traffic, one JSON object a line, for `run` to replay."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from statemachine import limits
from statemachine.errors import InputError
from statemachine.integrations.fields import Json, mapping
from statemachine.kernel.state import NEVER
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import AFTER_THE_END, Item, json_lines


def read_log(
    file: BinaryIO,
    translate: Callable[[Json], tuple[int, list[Incoming]]],
    advance: Callable[[float], Iterable[Incoming]] = lambda until: (),
) -> Iterator[Item]:
    """`translate` gives a line's time and events, or raises InputError.

    `advance` gives the events that fall due by a time with no further line, such as a failure that
    nothing has followed.
    """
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
    yield from (Item(AFTER_THE_END, event) for event in advance(NEVER))


def other_format(fields: Json, expected: str) -> InputError:
    """The error for a line that lacks the keys of its format."""
    hint = "; this looks like an event file, so leave out --from" if "agent" in fields else ""
    return InputError(f"expected an object with {expected}{hint}")
