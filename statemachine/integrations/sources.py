"""The kinds of input that `run` reads."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from statemachine.errors import InputError

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.runtime.replay import Item


class InputFormat(StrEnum):
    EVENTS = "events"
    GATEWAY = "gateway"
    HERMES_HOOKS = "hermes-hooks"
    KANBAN = "kanban"


class Input(NamedTuple):
    items: "Iterator[Item]"
    # How much has been read, from 0 to 1, where that can be known.
    fraction: Callable[[], float | None]


@contextmanager
def open_input(source: InputFormat, file: str, definition: "Definition") -> Iterator[Input]:
    if source is InputFormat.KANBAN:
        from statemachine.integrations.hermes.board.follower import BoardFollower
        from statemachine.integrations.hermes.family import family_of

        if file == "-":
            raise InputError("a board is a SQLite file, and cannot be read from stdin")
        yield Input(BoardFollower(Path(file), family_of(definition)).items(), lambda: None)
        return
    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:  # noqa: PTH123
        size = os.fstat(stream.fileno()).st_size if file != "-" and stream.seekable() else 0
        items = _read_lines(source, stream, definition)
        yield Input(items, lambda: stream.tell() / size if size else None)


def _read_lines(
    source: InputFormat, stream: BinaryIO, definition: "Definition"
) -> "Iterator[Item]":
    if source is InputFormat.GATEWAY:
        from statemachine.integrations.openclaw.recording import read_recording

        return read_recording(stream)
    if source is InputFormat.HERMES_HOOKS:
        from statemachine.integrations.hermes.family import family_of
        from statemachine.integrations.hermes.hooks.log import read_hook_log

        return read_hook_log(stream, family_of(definition))
    from statemachine.runtime.replay import read_events

    return read_events(stream)
