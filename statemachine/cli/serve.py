"""`statemachine serve`: the live office."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli import notices
from statemachine.cli.board import read_board_params
from statemachine.cli.console import (
    Machine,
    Params,
    complain,
    engine_log,
    printable,
    read_age,
    require_extra,
    usage,
)
from statemachine.cli.functions import Functions, FunctionsFile, load_machine
from statemachine.integrations.sources import LiveOptions, OptionError, open_live, secret

_TOKEN_VARIABLE = "STATEMACHINE_TOKEN"
_READ_TOKEN_VARIABLE = "STATEMACHINE_READ_TOKEN"
_SOURCES = "Sources of events"
_LIBRARIES = ("cryptography", "fastapi", "httpx", "uvicorn", "watchfiles", "websockets")


def _source(metavar: str, about: str) -> object:
    return typer.Option(metavar=metavar, help=about, rich_help_panel=_SOURCES)


def _source_flag(name: str, about: str) -> object:
    return typer.Option(name, help=about, rich_help_panel=_SOURCES)


def serve(
    machine: Machine = "office",
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help=f"The address to listen on. Unless it is a loopback address, set {_TOKEN_VARIABLE}"
            " to a secret that clients must send.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8750,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="The SQLite file or postgresql:// database that saves the agents. Default: a file"
            " named after the machine, such as office.db.",
        ),
    ] = None,
    retain: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Delete history older than this, such as 30d."),
    ] = None,
    fsync: Annotated[
        bool,
        typer.Option(help="Sync each SQLite commit. Without, a power cut may lose the last ones."),
    ] = True,
    swap: Annotated[
        bool,
        typer.Option("--swap", help="Switch the store's other running workers to this machine."),
    ] = False,
    param: Params = None,
    functions: Functions = None,
    demo: Annotated[
        bool, _source_flag("--demo", "Show simulated agents. Nothing is saved without --store.")
    ] = False,
    gateway: Annotated[
        str | None, _source("URL", "Follow the agents of this OpenClaw gateway.")
    ] = None,
    gateway_admin: Annotated[
        bool,
        _source_flag(
            "--gateway-admin",
            "Ask the gateway for the operator.admin scope, which is needed to see every approval"
            " request. The server never answers one.",
        ),
    ] = False,
    gateway_fingerprint: Annotated[
        str | None,
        _source(
            "SHA256",
            "Accept only the gateway certificate with this fingerprint, such as a self-signed one.",
        ),
    ] = None,
    relay: Annotated[
        str | None,
        _source(
            "URL",
            "Follow this Claw3D adapter, by acting as a proxy for it. Point Claw3D at this"
            " server's /relay.",
        ),
    ] = None,
    relay_states: Annotated[
        bool,
        _source_flag(
            "--relay-states", "With --relay, show each agent's state under its avatar in Claw3D."
        ),
    ] = False,
    studio: Annotated[
        str | None, _source("URL", "Follow the standup and tasks of this Claw3D Studio.")
    ] = None,
    kanban: Annotated[Path | None, _source("PATH", "Follow this Hermes kanban board.")] = None,
    record: Annotated[
        Path | None,
        _source(
            "FILE", "Append the sources' traffic to this file, for 'run --from gateway' to replay."
        ),
    ] = None,
    webhook: notices.Webhooks = None,
    notify: notices.Notify = None,
    notify_after: notices.NotifyAfter = "1m",
    notify_finished: notices.NotifyFinished = False,
) -> None:
    """Start a server with a live web page of every agent, and an HTTP API.

    Events come from your programs through the API, from coding agents that you
    'connect', or from the sources below. By default the page is at
    http://127.0.0.1:8750/. It needs the 'server' extra.

    Examples:
      statemachine serve --demo
      statemachine serve desk.yaml --retain 30d
    """
    from statemachine import Engine

    require_extra("serve", "server", *_LIBRARIES)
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
        kept_for = None if retain is None else read_age(retain)
    definition = load_machine(machine, functions)
    params, tasks = read_board_params(definition, param, has_board=bool(kanban))
    receivers = notices.read_receivers(definition, webhook, notify, notify_after, notify_finished)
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
        stack.enter_context(engine_log(complain))
        engine = stack.enter_context(
            Engine(definition, params=params, store=store, retain=retain, fsync=fsync, swap=swap)
        )
        # `Process` resumes it, once the events from the downtime have been applied.
        engine._scheduler.pause()
        service = Service(engine, token, sources, read_token)
        service.receivers = receivers
        if functions:
            host_code = FunctionsFile(functions)
            host_code.handle_tasks(engine)
            service.library.bind = host_code.bind
            service.library.when_in_force = partial(host_code.handle_tasks, engine)
        notices.start_receivers(receivers, engine, stack)
        process = Process(service, complain)
        here = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        complain(f"Serving {definition.name} at http://{here}/ (Ctrl-C stops it)")
        if engine._store.shared and engine.cursor() == 0:
            complain(f"The store {engine._log.store.name} is new, or has no history yet")
        commands = (it for _, item in definition.family() for it in item.commands.values())
        if not token and any("person" in command.by for command in commands):
            link = service.token.sign_in_link(f"http://{here}/")
            complain(f"To give a person's commands, sign in at {link}")
        if relay:
            query = f"?token=${_READ_TOKEN_VARIABLE}" if token else ""
            complain(f"Give Claw3D ws://{here}/relay{query} as its gateway")
        process.run_until_signalled(listener)
