"""The `statemachine` command."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated

import typer

from statemachine.cli import (
    authoring,
    brief,
    check,
    claw3d,
    connect,
    copy,
    diagram,
    diff,
    exchange,
    history,
    lsp,
    mcp,
    notices,
    prune,
    report,
    run,
    scenarios,
    serve,
    verify,
)
from statemachine.cli.console import complain
from statemachine.errors import StateMachineError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

app.command()(run.run)
app.command()(serve.serve)
app.command()(connect.connect)
app.command()(mcp.mcp)
app.command()(diagram.diagram)
app.command()(brief.brief)
app.add_typer(claw3d.app, name="claw3d")

DESIGN = "Designing a machine"
app.command(rich_help_panel=DESIGN)(authoring.new)
app.command(rich_help_panel=DESIGN)(check.check)
app.command(rich_help_panel=DESIGN)(scenarios.test)
app.command(rich_help_panel=DESIGN)(verify.verify)
app.command(rich_help_panel=DESIGN)(diff.diff)
app.command(rich_help_panel=DESIGN)(authoring.schema)
app.command(rich_help_panel=DESIGN)(authoring.stubs)
app.command(rich_help_panel=DESIGN)(lsp.lsp)
app.command("import", rich_help_panel=DESIGN)(exchange.import_)
app.command(rich_help_panel=DESIGN)(exchange.export)

STORES = "Saved agents"
app.command(rich_help_panel=STORES)(history.status)
app.command(rich_help_panel=STORES)(history.history)
app.command(rich_help_panel=STORES)(report.report)
app.command(rich_help_panel=STORES)(history.journal)
app.command(rich_help_panel=STORES)(copy.copy)
app.command(rich_help_panel=STORES)(prune.prune)
app.command(rich_help_panel=STORES)(notices.notices)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("agent-statemachine"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Track what each AI agent is doing, and why, with state machines.

    A machine is a YAML file of states and the events that move an agent between
    them. Where a command takes MACHINE, give such a file, or the name of a
    machine that comes with the package, such as office.

    The exit status is 0 on success, 1 for bad input or a failed check, and 2
    for wrong usage.

    Examples:
      statemachine serve --demo    Watch simulated agents in your browser
      statemachine new desk        Start a machine of your own
      statemachine run --help      Read about one command
    """


@cache
def _command() -> Callable[..., object]:
    """Calling `app` itself would build every command anew each time."""
    return typer.main.get_command(app)


def _collect_less_garbage() -> None:
    """Modules are never garbage, yet searching them for it took a fifth of a short command."""
    gc.set_threshold(150_000)
    atexit.register(gc.freeze)


def main(args: list[str] | None = None) -> None:
    """Exits with 0 if all is well, 1 for findings or bad input, and 2 for wrong usage."""
    if args is None:
        _collect_less_garbage()
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        _command()(args, prog_name="statemachine")
    except StateMachineError as error:
        complain(str(error))
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("STATEMACHINE_DEBUG"):
            raise
        complain(f"internal error: {error!r}; set STATEMACHINE_DEBUG=1 to see where")
    sys.exit(1)
