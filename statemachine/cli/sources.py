"""The kinds of input that `run` reads."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.runtime.replay import Item


class Source(StrEnum):
    EVENTS = "events"
    GATEWAY = "gateway"


class Input(NamedTuple):
    items: "Iterator[Item]"
    # How much has been read, from 0 to 1, where that can be known.
    fraction: Callable[[], float | None]


@contextmanager
def open_input(source: Source, file: str, definition: "Definition") -> Iterator[Input]:
    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:  # noqa: PTH123
        size = os.fstat(stream.fileno()).st_size if file != "-" and stream.seekable() else 0
        if source is Source.GATEWAY:
            from statemachine.integrations.openclaw.recording import read_recording as read
        else:
            from statemachine.runtime.replay import read_events as read
        yield Input(read(stream), lambda: stream.tell() / size if size else None)
