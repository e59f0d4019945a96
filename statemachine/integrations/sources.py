"""Every source of events: the files that `run` replays, and the programs that `serve` follows.

Every command imports this, so each source's own code is imported only when it is asked for.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from statemachine.errors import InputError

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.integrations.live import Source
    from statemachine.runtime.engine import Engine
    from statemachine.runtime.replay import Item


class InputFormat(StrEnum):
    EVENTS = "events"
    GATEWAY = "gateway"
    HERMES_HOOKS = "hermes-hooks"
    KANBAN = "kanban"
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"


class CodingAgent(StrEnum):
    """The programs whose hooks `connect` installs, and every office takes."""

    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"


class Input(NamedTuple):
    items: "Iterator[Item]"
    # How much has been read, from 0 to 1, where that can be known.
    fraction: Callable[[], float | None]
    # What follows the items, once they are applied, for agents that a store held already.
    missed: "Callable[[Engine], Iterable[Item]]" = lambda engine: ()


@contextmanager
def open_input(
    source: InputFormat, file: str, definition: "Definition", delegation: "Definition | None" = None
) -> Iterator[Input]:
    if source is InputFormat.KANBAN:
        from statemachine.integrations.hermes.board.follower import BoardFollower
        from statemachine.integrations.hermes.machines import family_of

        if file == "-":
            raise InputError("a board is a SQLite file, and cannot be read from stdin")
        follower = BoardFollower(Path(file), family_of(definition), delegation)
        yield Input(follower.items(), lambda: None, follower.missed)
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
        from statemachine.integrations.hermes.hooks.log import read_hook_log
        from statemachine.integrations.hermes.machines import family_of

        return read_hook_log(stream, family_of(definition))
    if source.name in CodingAgent.__members__:
        from statemachine.integrations.coding_agents.log import read_payloads

        return read_payloads(stream, source.value)
    from statemachine.runtime.replay import read_events

    assert source is InputFormat.EVENTS, f"{source} has no reader"
    return read_events(stream)


class LiveOptions(NamedTuple):
    """What `serve` was asked to follow. Each field has the name of its option."""

    demo: bool
    gateway: str | None
    relay: str | None
    studio: str | None
    kanban: Path | None
    record: Path | None
    retain: int | None
    delegation: "Definition | None" = None
    gateway_admin: bool = False
    gateway_fingerprint: str | None = None
    relay_states: bool = False


class OptionError(InputError):
    """An option's value is wrong, or does not go with the others."""

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


def secret(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def open_live(
    wanted: LiveOptions,
    definition: "Definition",
    stack: ExitStack,
    report: Callable[[str], None],
    hidden: Iterable[str | None],
) -> "list[Source]":
    """`hidden` holds the service's own secrets, which a recording must leave out."""
    from statemachine.integrations.claw3d import studio
    from statemachine.integrations.claw3d.subtitles import SubtitlingRelay
    from statemachine.integrations.demo import Demo
    from statemachine.integrations.hermes.board.live import LiveBoard
    from statemachine.integrations.hermes.machines import family_of
    from statemachine.integrations.live import Reconnecting, checked_url
    from statemachine.integrations.openclaw import observer
    from statemachine.integrations.openclaw.device import Device, state_folder
    from statemachine.integrations.openclaw.relay import Relay
    from statemachine.integrations.recorder import Recorder

    _check_together(wanted, definition)
    secrets = [secret(observer.TOKEN_VARIABLE), secret(studio.TOKEN_VARIABLE)]
    recorder = None
    if wanted.record:
        recorder = Recorder(wanted.record, [*secrets, *hidden], report)
        stack.enter_context(closing(recorder))
    sources: list[Reconnecting] = []
    if address := wanted.gateway or wanted.relay:
        with _as_error_of("--relay" if wanted.relay else "--gateway"):
            url = checked_url(address, "ws")
        relay = SubtitlingRelay if wanted.relay_states else Relay
        kind = relay if wanted.relay else observer.Observer
        device, pin = Device(state_folder(), url), wanted.gateway_fingerprint
        with _as_error_of("--gateway-fingerprint"):
            sources.append(
                kind(url, secrets[0], device, recorder, admin=wanted.gateway_admin, fingerprint=pin)
            )
    if wanted.kanban:
        with _as_error_of("--kanban"):
            family = family_of(definition)
            sources.append(LiveBoard(wanted.kanban, family, wanted.retain, wanted.delegation))
    if wanted.studio:
        with _as_error_of("--studio"):
            url = checked_url(wanted.studio, "http")
        sources.append(studio.Studio(url, secrets[1], recorder, list(sources)))
    return [Demo(), *sources] if wanted.demo else [*sources]


@contextmanager
def _as_error_of(option: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise OptionError(str(error), option) from None


def _check_together(wanted: LiveOptions, definition: "Definition") -> None:
    from statemachine.agents.registry import family_name

    if wanted.gateway and wanted.relay:
        raise OptionError("a relay observes its gateway too; leave out --gateway")
    if (wanted.gateway_admin or wanted.gateway_fingerprint is not None) and not wanted.gateway:
        raise OptionError("--gateway-admin and --gateway-fingerprint need --gateway")
    if wanted.relay_states and not wanted.relay:
        raise OptionError("--relay-states needs --relay")
    if wanted.record and not (wanted.gateway or wanted.relay or wanted.studio):
        raise OptionError("--record needs --gateway, --relay or --studio")
    for option in ("demo", "gateway", "relay", "studio"):
        if getattr(wanted, option) and family_name(definition) != "office":
            message = f"it sends office events, and '{definition.name}' is not an office"
            raise OptionError(message, f"--{option}")
