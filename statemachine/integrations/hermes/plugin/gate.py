"""Whether `kanban_complete` may go ahead."""

from statemachine.agents.delegation.extraction import read_envelope
from statemachine.agents.delegation.functions import task_id_fault
from statemachine.agents.delegation.packet import HEADING
from statemachine.errors import InputError
from statemachine.integrations.fields import mapping, text
from statemachine.integrations.hermes.board.database import board_path, open_board
from statemachine.integrations.hermes.board.task import id_to_check

_TIMEOUT_SECONDS = 0.5


def objection(args: object, own_task: str) -> str | None:
    """What the model must fix, on a task whose body is our packet. Other tasks are left alone."""
    given = mapping(args)
    task = text(given.get("task_id")) or own_task
    if not (fault := _fault(given.get("metadata"), task)):
        return None
    with open_board(board_path(text(given.get("board"))), timeout=_TIMEOUT_SECONDS) as board:
        if not board.rows("tasks", "id = ? AND instr(body, ?)", task, HEADING, columns="id"):
            return None
    return (
        f"{task} is still open, because its metadata is not a valid role_output: {fault}. Fix that"
        ' and call kanban_complete again. The least that will do is metadata={"role_output":'
        ' {"role": "<your role>", "verdict": "<go, no_go, refine or blocked>"}}; the task\'s body'
        " shows every field."
    )


def _fault(metadata: object, task: str) -> str:
    try:
        envelope = read_envelope(metadata)
    except InputError as error:
        return str(error)
    return task_id_fault(envelope, id_to_check(task, envelope))
