"""What commands share: their common arguments, and writing safely to a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.errors import InputError, StateMachineError
from statemachine.times import parse_duration, parse_time

if TYPE_CHECKING:
    from statemachine.definition.model import Definition

Machine = Annotated[
    str,
    typer.Argument(
        metavar="MACHINE",
        help="A machine's YAML file, or the name of a shipped machine, such as office.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on each line.")]
Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        metavar="NAME=VALUE",
        help="Override one of the machine's parameters. Can be repeated.",
    ),
]


def printable(text: str) -> str:
    """One line in which nothing can move the cursor, or pass for another line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def complain(message: str) -> None:
    sys.stdout.flush()
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


@contextmanager
def engine_log(write: Callable[[str], object]) -> Iterator[None]:
    """Gives the engine's log to `write`, in place of Python's own way of printing warnings."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            write(record.getMessage())

    logger = logging.getLogger("statemachine")
    logger.addHandler(handler := Handler())
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


@contextmanager
def usage(option: str) -> Iterator[None]:
    """A value refused in the block is wrong usage of `option`."""
    try:
        yield
    except InputError as error:
        raise typer.BadParameter(printable(str(error)), param_hint=option) from None


def require_extra(feature: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise StateMachineError(
            f"{feature} needs an extra: pip install '.[{extra}]' in the project's folder"
        )


def read_params(definition: "Definition", settings: list[str] | None) -> dict[str, object]:
    from statemachine.definition.parameters import parse_setting, with_params

    with usage("--param"):
        params = dict(parse_setting(definition, setting) for setting in settings or ())
        with_params(definition, params)
    return params


def read_age(text: str) -> int:
    """How much history to keep. A bare number may mean days or seconds, so it is refused."""
    if (age := parse_duration(text)) and not any(char.isalpha() or char == ":" for char in text):
        raise InputError(f"{text} has no unit; write {text}d for days, or {text}s for seconds")
    return age


def read_until(until: str | None) -> tuple[int | None, int]:
    """When a replay ends: a time, or else None and the milliseconds after its last line."""
    if until is None:
        return None, 0
    with usage("--until"):
        if until.startswith("+"):
            return None, parse_duration(until[1:])
        try:
            return parse_time(until), 0
        except InputError as error:
            with suppress(InputError):
                return None, parse_duration(until)
            raise InputError(f"{error}, or a duration such as +2h") from None


class Progress:
    """Says how far long work has come, on stderr. Short work says nothing."""

    def __init__(self, *, clears: bool = False) -> None:
        """With `clears`, the caller promises to call `clear` before it prints anything."""
        self._in_place = sys.stderr.isatty() and (clears or not sys.stdout.isatty())
        self._next = time.monotonic() + 2
        self._shown = False

    def update(self, describe: Callable[[], str]) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + (0.2 if self._in_place else 5)
            self._shown = self._in_place
            print(
                describe(), end="\x1b[K\r" if self._in_place else "\n", file=sys.stderr, flush=True
            )

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            print("\x1b[K", end="", file=sys.stderr, flush=True)
