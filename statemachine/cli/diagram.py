"""`statemachine diagram`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import Machine, Params, read_params, usage
from statemachine.cli.functions import Functions, load_machine
from statemachine.errors import InputError, StateMachineError

if TYPE_CHECKING:
    from statemachine import Definition, Snapshot


def diagram(
    machine: Machine,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="The file to write. Its extension sets the format: .svg, .png, .dot, .mmd"
            " (Mermaid), or .md for a page of charts and cards, with its pictures beside it.",
        ),
    ],
    focus: Annotated[
        str | None,
        typer.Option(
            metavar="STATE", help="Draw only this state, with the transitions into and out of it."
        ),
    ] = None,
    card: Annotated[
        str | None,
        typer.Option(
            metavar="STATE",
            help="Draw a summary of this public state: each event or timer that ends it, and where"
            " that leads.",
        ),
    ] = None,
    bare: Annotated[
        bool,
        typer.Option("--bare", help="Leave out the heading, the overlays and the legend."),
    ] = False,
    each_state: Annotated[
        bool, typer.Option("--each-state", help="On a page, add a picture of each state.")
    ] = False,
    timeline: Annotated[
        Path | None,
        typer.Option(
            metavar="EVENTS.jsonl",
            exists=True,
            dir_okay=False,
            help="On a page, replay these events and add a chart for each of the first agent's"
            " snapshots.",
        ),
    ] = None,
    param: Params = None,
    functions: Functions = None,
) -> None:
    """Draw a machine's states and transitions.

    Examples:
      statemachine diagram office -o office.svg
      statemachine diagram office -o review/README.md
      statemachine diagram office --card recovering -o recovering.svg
    """
    from statemachine.definition.parameters import with_params
    from statemachine.diagram.files import draw, write_files
    from statemachine.diagram.page import write_page

    kind = output.suffix.lower().removeprefix(".")
    if kind == "md" and (focus or card or bare):
        raise typer.BadParameter(
            "a page shows the whole machine", param_hint="--focus, --card or --bare"
        )
    if kind != "md" and (each_state or timeline):
        raise typer.BadParameter(
            "this option needs a page, such as -o README.md",
            param_hint="--each-state or --timeline",
        )
    definition = load_machine(machine, functions)
    definition = with_params(definition, read_params(definition, param))
    if kind == "md":
        snapshots = replayed(definition, timeline) if timeline else []
        write_page(definition, output, snapshots, each_state=each_state)
        return
    with usage("--output, --focus, --card or --bare"):
        write_files({output: draw(definition, kind, focus, card, bare=bare)})


def replayed(definition: "Definition", events: Path) -> "list[Snapshot]":
    """The snapshots of the first agent in a file of events."""
    from statemachine import Engine, ManualClock, RefusedError, Snapshot
    from statemachine.runtime.replay import Replay, read_events

    clock, snapshots = ManualClock(), list[Snapshot]()
    with Engine(definition, clock=clock) as engine, events.open("rb") as file:
        engine.subscribe(snapshots.append)
        for outcome in Replay(engine, clock, None).run(read_events(file)):
            fault = outcome.result
            if isinstance(fault, StateMachineError) and not isinstance(fault, RefusedError):
                raise InputError(f"{events}:{outcome.line}: {fault}")
    return [snapshot for snapshot in snapshots if snapshot.agent == snapshots[0].agent]
