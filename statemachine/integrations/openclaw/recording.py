"""Recorded gateway traffic: a line for each frame, closed socket, or HTTP exchange with Studio."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from statemachine import limits
from statemachine.errors import InputError, quoted
from statemachine.integrations.claw3d.standup import Standup
from statemachine.integrations.claw3d.tasks import BlockedTasks
from statemachine.integrations.fields import Json, mapping, number
from statemachine.integrations.logs import read_log
from statemachine.integrations.openclaw.translator import Translator
from statemachine.kernel.state import NEVER
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import AFTER_THE_END, Item
from statemachine.times import parse_time

# The reader of each key in Studio's answers.
_Studio = dict[str, Standup | BlockedTasks]


def read_recording(file: BinaryIO) -> Iterator[Item]:
    translator = Translator()
    studio: _Studio = {"meeting": Standup(), "tasks": BlockedTasks()}

    def translate(fields: Json) -> tuple[int, list[Incoming]]:
        return (now := _time(fields)), _translate(fields, now, translator, studio)

    yield from read_log(file, translate)
    yield from (Item(AFTER_THE_END, event) for event in translator.advance(NEVER))


def _time(fields: Json) -> int:
    if "t_ms" not in fields:
        hint = "; this looks like an event file, so leave out --from" if "agent" in fields else ""
        raise InputError(f"expected an object with t_ms, dir and frame{hint}")
    if (milliseconds := number(fields["t_ms"])) is None:
        raise InputError(f"t_ms is epoch milliseconds, not {quoted(fields['t_ms'])}")
    return parse_time(milliseconds / 1000)


def _translate(fields: Json, now: int, translator: Translator, studio: _Studio) -> list[Incoming]:
    direction, conn = fields.get("dir"), str(fields.get("conn", ""))[: limits.NAME_LENGTH]
    if direction == "close":
        return translator.closed(now, conn)
    if direction in ("in", "out"):
        if not isinstance(fields.get("frame"), dict):
            raise InputError(
                f"the frame must be an object, not {type(fields.get('frame')).__name__}"
            )
        return translator.frame(now, conn, direction, fields["frame"])
    if "path" not in fields:
        raise InputError(f"dir is in, out or close, not {quoted(direction)}")
    answer = mapping(fields.get("response"))
    changes = (reader.seen(now, answer[key]) for key, reader in studio.items() if key in answer)
    return [*translator.advance(now), *chain.from_iterable(changes)]
