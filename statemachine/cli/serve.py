"""`statemachine serve`: the live office."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli import notices
from statemachine.cli.board import read_board_params
from statemachine.cli.console import Machine, Params, complain, printable, usage
from statemachine.errors import StateMachineError
from statemachine.integrations.sources import LiveOptions, OptionError, open_live, secret
from statemachine.times import parse_duration

_TOKEN_VARIABLE = "STATEMACHINE_TOKEN"
_READ_TOKEN_VARIABLE = "STATEMACHINE_READ_TOKEN"
_SOURCES = "Sources"


def _address(about: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="URL", help=about, rich_help_panel=_SOURCES
    )
    return option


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
    gateway_admin: Annotated[
        bool,
        typer.Option(
            "--gateway-admin",
            help="Ask for operator.admin, which alone sees every approval. It never answers one.",
            rich_help_panel=_SOURCES,
        ),
    ] = False,
    gateway_fingerprint: Annotated[
        str | None,
        typer.Option(
            metavar="SHA256", help="Trust this certificate alone.", rich_help_panel=_SOURCES
        ),
    ] = None,
    relay: Annotated[str | None, _address("Stand at /relay in front of a Claw3D adapter.")] = None,
    relay_states: Annotated[
        bool,
        typer.Option(
            "--relay-states", help="Put each state under its avatar.", rich_help_panel=_SOURCES
        ),
    ] = False,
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
    webhook: notices.Webhooks = None,
    notify: notices.Notify = None,
    notify_after: notices.NotifyAfter = "1m",
) -> None:
    """Serve a machine's agents: a page, an HTTP API and a stream."""
    from statemachine import Engine, load

    _require_extra()
    from statemachine.server.guard import check_tokens, is_loopback
    from statemachine.server.process import Process, listen
    from statemachine.server.service import Service

    token, read_token = secret(_TOKEN_VARIABLE), secret(_READ_TOKEN_VARIABLE)
    with usage(f"{_READ_TOKEN_VARIABLE} and {_TOKEN_VARIABLE}"):
        check_tokens(token, read_token)
    if not token and not is_loopback(host):
        message = f"others could reach this address, so set {_TOKEN_VARIABLE} first"
        raise typer.BadParameter(message, param_hint="--host")
    if demo and store is None:
        store, retain = ":memory:", retain or "1h"
    with usage("--retain"):
        kept_for = None if retain is None else parse_duration(retain)
    definition = load(machine)
    params, tasks = read_board_params(definition, param, has_board=bool(kanban))
    receivers = notices.read_receivers(definition, webhook, notify, notify_after)
    store = store or f"{definition.name}.db"
    with ExitStack() as stack:
        wanted = LiveOptions(
            demo,
            gateway,
            relay,
            studio,
            kanban,
            record,
            kept_for,
            tasks,
            gateway_admin,
            gateway_fingerprint,
            relay_states,
        )
        try:
            sources = open_live(wanted, definition, stack, complain, hidden=[token, read_token])
        except OptionError as error:
            raise typer.BadParameter(printable(str(error)), param_hint=error.option) from None
        listener = stack.enter_context(listen(host, port))
        engine = Engine(definition, params=params, store=store, retain=retain, fsync=fsync)
        service = Service(stack.enter_context(engine), token, sources, read_token)
        service.receivers = receivers
        notices.start_receivers(receivers, engine, stack)
        process = Process(service, complain)
        here = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        complain(f"Serving {definition.name} at http://{here}/ (Ctrl-C stops it)")
        if relay:
            query = f"?token=${_READ_TOKEN_VARIABLE}" if token else ""
            complain(f"Give Claw3D ws://{here}/relay{query} as its gateway")
        process.run_until_signalled(listener)


def _require_extra() -> None:
    from importlib.util import find_spec

    needed = ("cryptography", "fastapi", "httpx", "uvicorn", "watchfiles", "websockets")
    if not all(map(find_spec, needed)):
        raise StateMachineError(
            "serve needs an extra: pip install '.[server]' in the project's folder"
        )
