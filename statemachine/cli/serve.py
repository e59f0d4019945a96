"""`statemachine serve`: the live office."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from statemachine.cli.console import Machine, Params, complain, read_params, usage
from statemachine.errors import StateMachineError
from statemachine.times import parse_duration

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.integrations.live import Source

_TOKEN_VARIABLE = "STATEMACHINE_TOKEN"
_SOURCES = "Sources"


def _address(about: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="URL", help=about, rich_help_panel=_SOURCES
    )
    return option


class _Wanted(NamedTuple):
    demo: bool
    gateway: str | None
    relay: str | None
    studio: str | None
    kanban: Path | None
    record: Path | None


def serve(
    machine: Machine = "office",
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help=f"Any but loopback needs {_TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8750,
    store: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="Default: the machine's name, as in office.db."),
    ] = None,
    retain: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Drop history past this age: 30d.")
    ] = None,
    fsync: Annotated[
        bool, typer.Option("--fsync", help="Make each SQLite commit survive a power cut.")
    ] = False,
    param: Params = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Scripted agents, in memory.", rich_help_panel=_SOURCES)
    ] = False,
    gateway: Annotated[str | None, _address("Observe an OpenClaw gateway.")] = None,
    relay: Annotated[str | None, _address("Stand at /relay in front of a Claw3D adapter.")] = None,
    studio: Annotated[str | None, _address("Poll Claw3D Studio's standup and tasks.")] = None,
    kanban: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Follow a Hermes board.", rich_help_panel=_SOURCES),
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Add the sources' frames to FILE.", rich_help_panel=_SOURCES
        ),
    ] = None,
) -> None:
    """Serve a machine's agents: a page, an HTTP API and a stream."""
    from statemachine import Engine, load

    _require_extra()
    from statemachine.server.guard import is_loopback
    from statemachine.server.process import Process, listen
    from statemachine.server.service import Service

    token = _secret(_TOKEN_VARIABLE)
    if not token and not is_loopback(host):
        message = f"others could reach this address, so set {_TOKEN_VARIABLE} first"
        raise typer.BadParameter(message, param_hint="--host")
    if demo and store is None:
        store, retain = ":memory:", retain or "1h"
    with usage("--retain"):
        kept_for = None if retain is None else parse_duration(retain)
    definition = load(machine)
    params = read_params(definition, param)
    store = store or f"{definition.name}.db"
    with ExitStack() as stack:
        wanted = _Wanted(demo, gateway, relay, studio, kanban, record)
        sources = _sources(wanted, definition, kept_for, stack)
        listener = stack.enter_context(listen(host, port))
        engine = Engine(definition, params=params, store=store, retain=retain, fsync=fsync)
        process = Process(Service(stack.enter_context(engine), token, sources), complain)
        here = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        complain(f"Serving {definition.name} at http://{here}/ (Ctrl-C stops it)")
        if relay:
            complain(f"Give Claw3D ws://{here}/relay as its gateway")
        process.run_until_signalled(listener)


def _require_extra() -> None:
    from importlib.util import find_spec

    needed = ("cryptography", "fastapi", "httpx", "uvicorn", "watchfiles", "websockets")
    if not all(map(find_spec, needed)):
        raise StateMachineError(
            "serve needs an extra: pip install '.[server]' in the project's folder"
        )


def _secret(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def _sources(
    wanted: _Wanted, definition: "Definition", kept_for: int | None, stack: ExitStack
) -> "list[Source]":
    from statemachine.integrations.claw3d import studio
    from statemachine.integrations.demo import Demo
    from statemachine.integrations.hermes.board.live import LiveBoard
    from statemachine.integrations.hermes.family import family_of
    from statemachine.integrations.live import checked_url
    from statemachine.integrations.openclaw import observer
    from statemachine.integrations.openclaw.device import Device, state_folder
    from statemachine.integrations.openclaw.relay import Relay
    from statemachine.integrations.recorder import Recorder

    _check_together(wanted, definition)
    secrets = [_secret(observer.TOKEN_VARIABLE), _secret(studio.TOKEN_VARIABLE)]
    recorder = None
    if wanted.record:
        hidden = [*secrets, _secret(_TOKEN_VARIABLE)]
        recorder = stack.enter_context(closing(Recorder(wanted.record, hidden, complain)))
    sources: list[Source] = [Demo()] if wanted.demo else []
    if address := wanted.gateway or wanted.relay:
        with usage("--relay" if wanted.relay else "--gateway"):
            url = checked_url(address, "ws")
        kind = Relay if wanted.relay else observer.Observer
        sources.append(kind(url, secrets[0], Device(state_folder(), url), recorder))
    if wanted.studio:
        with usage("--studio"):
            sources.append(studio.Studio(checked_url(wanted.studio, "http"), secrets[1], recorder))
    if wanted.kanban:
        with usage("--kanban"):
            sources.append(LiveBoard(wanted.kanban, family_of(definition), kept_for))
    return sources


def _check_together(wanted: _Wanted, definition: "Definition") -> None:
    from statemachine.server.library import is_office

    if wanted.gateway and wanted.relay:
        raise typer.BadParameter("a relay observes its gateway too; leave out --gateway")
    if wanted.record and not (wanted.gateway or wanted.relay or wanted.studio):
        raise typer.BadParameter("--record needs --gateway, --relay or --studio")
    for option in ("demo", "gateway", "relay", "studio"):
        if getattr(wanted, option) and not is_office(definition):
            message = f"it sends office events, and '{definition.name}' is not an office"
            raise typer.BadParameter(message, param_hint=f"--{option}")
