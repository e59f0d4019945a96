"""Recorded gateway traffic: a line for each frame, closed socket, or HTTP exchange with Studio."""

from collections.abc import Iterator
from typing import BinaryIO

from statemachine import limits
from statemachine.errors import InputError, quoted
from statemachine.integrations.claw3d.answers import Answers
from statemachine.integrations.fields import Json, mapping, number
from statemachine.integrations.logs import other_format, read_log
from statemachine.integrations.openclaw.translator import Translator
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item
from statemachine.times import parse_time


def read_recording(file: BinaryIO) -> Iterator[Item]:
    translator, studio = Translator(), Answers()

    def translate(fields: Json) -> tuple[int, list[Incoming]]:
        now, direction, frame = _time(fields), fields.get("dir"), fields.get("frame")
        conn = str(fields.get("conn", ""))[: limits.NAME_LENGTH]
        if direction == "close":
            return now, translator.closed(now, conn)
        if direction in ("in", "out"):
            if not isinstance(frame, dict):
                raise InputError(f"the frame must be an object, not {type(frame).__name__}")
            return now, translator.frame(now, conn, direction, frame)
        if "path" not in fields:
            raise InputError(f"dir is in, out or close, not {quoted(direction)}")
        return now, translator.advance(now) + studio.read(now, mapping(fields.get("response")))

    return read_log(file, translate, translator.advance)


def _time(fields: Json) -> int:
    if "t_ms" not in fields:
        raise other_format(fields, "t_ms, dir and frame")
    if (milliseconds := number(fields["t_ms"])) is None:
        raise InputError(f"t_ms is epoch milliseconds, not {quoted(fields['t_ms'])}")
    return parse_time(milliseconds / 1000)
