"""`statemachine brief`: several roles' outputs to one brief."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import Params, complain, read_params

if TYPE_CHECKING:
    from statemachine.integrations.hermes.board.handoffs import Handoffs


def brief(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Files with the roles' answers, a Hermes kanban board, or - for standard input.",
        ),
    ],
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Read only this task from the board. Can be repeated."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON instead of Markdown.")
    ] = False,
    param: Params = None,
) -> None:
    """Summarise several AI agents' answers for the person who must decide.

    Each answer is a role_output in YAML or JSON, from a role such as cto or
    legal. The summary compares their verdicts, and gives the decision needed
    and a recommended plan.

    Examples:
      statemachine brief cto.yaml legal.json
      statemachine brief ~/.hermes/kanban.db
    """
    from statemachine.definition.parameters import with_params
    from statemachine.integrations.hermes.board.handoffs import Handoffs
    from statemachine.integrations.hermes.machines import delegation_machine

    machine = delegation_machine()
    handoffs = Handoffs(with_params(machine, read_params(machine, param)))
    boards = [file for file in files if _gather(handoffs, file, task or [])]
    if task and len(boards) != 1:
        raise typer.BadParameter(
            "this option needs exactly one Hermes board among the files", param_hint="--task"
        )
    for fault in handoffs.faults:
        complain(" ".join(fault.splitlines()))
    if handoffs.envelopes:
        made = handoffs.brief()
        print(json.dumps(made.to_dict()) if as_json else made.to_markdown().rstrip())
    raise typer.Exit(int(bool(handoffs.faults)))


def _gather(handoffs: "Handoffs", file: str, tasks: list[str]) -> bool:
    """Adds a file's answers to `handoffs`, and returns whether it is a board."""
    from statemachine.agents.delegation.extraction import LONGEST_TEXT
    from statemachine.integrations.hermes.board.database import SQLITE_HEADER

    name = "<stdin>" if file == "-" else file
    with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
        content = stream.read(LONGEST_TEXT + 1)
    if content.startswith(SQLITE_HEADER) and file != "-":
        handoffs.add_board(Path(file), tasks)
        return True
    if len(content) > LONGEST_TEXT:
        handoffs.faults.append(f"{name}: the file is larger than {LONGEST_TEXT:,} bytes")
        return False
    try:
        handoffs.add(name, content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        handoffs.faults.append(f"{name}: this is not UTF-8 text; save the file as UTF-8")
    return False
