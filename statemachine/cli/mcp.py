"""`statemachine mcp`: one agent's commands, as the tools of an MCP server."""

import signal
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from statemachine.cli.console import (
    Machine,
    Params,
    complain,
    engine_log,
    read_params,
    require_extra,
    usage,
)
from statemachine.cli.functions import Functions, FunctionsFile, load_machine
from statemachine.errors import InputError
from statemachine.times import parse_duration


def mcp(
    machine: Machine,
    store: Annotated[
        str,
        typer.Option(
            metavar="PATH_OR_URL",
            help="The SQLite file or postgresql:// database that saves the agents.",
        ),
    ],
    agent: Annotated[str, typer.Option(metavar="ID", help="The agent that the model acts as.")],
    param: Params = None,
    functions: Functions = None,
    wait: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="The longest that an answer waits for a task that its command starts.",
        ),
    ] = "30s",
) -> None:
    """Give a model an agent's commands as tools, over MCP.

    The tools are the commands marked 'by: model', and 'status'. The machine
    refuses a call that is not legal, and says why. The server talks over standard
    input and output, so configure your MCP client to start it. It needs the 'mcp'
    extra.

    Example:
      statemachine mcp refund.yaml --store refunds.db --agent order-17
    """
    require_extra("mcp", "mcp", "mcp")
    import asyncio

    from statemachine import Engine
    from statemachine.kernel.names import check_name

    with usage("--wait"):
        parse_duration(wait)
    with usage("--agent"):
        check_name("an agent's id", agent)
    # Standard output carries the protocol, and the user's Python may print.
    with redirect_stdout(sys.stderr):
        definition = load_machine(machine, functions)
    params = read_params(definition, param)
    family = [item for _, item in definition.family()]
    if not any("model" in command.by for item in family for command in item.commands.values()):
        raise InputError(f"{definition.name} has no command for a model; give one 'by: model'")
    handlers = FunctionsFile(functions).handlers(definition) if functions else {}

    # These are slow, and an open engine would meanwhile warn of tasks that have no handler.
    from mcp.server.stdio import stdio_server

    from statemachine.integrations.mcp import create_server

    async def serve(engine: Engine) -> None:
        server = create_server(engine, agent, wait=wait)
        async with stdio_server() as (requests, responses):
            with redirect_stdout(sys.stderr):
                for name, handler in handlers.items():
                    await asyncio.to_thread(engine.handle, name, handler)
                await server.run(requests, responses, server.create_initialization_options())

    # The SDK cannot be interrupted while it waits for input, and every answer is already on disk.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with engine_log(complain), Engine(definition, params=params, store=store) as engine:
        asyncio.run(serve(engine))
