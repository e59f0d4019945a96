"""`--param` for a command that reads a Hermes board, where two machines may be at work."""

from typing import TYPE_CHECKING

from statemachine.cli.console import read_params

if TYPE_CHECKING:
    from statemachine.definition.model import Definition


def read_board_params(
    definition: "Definition", settings: list[str] | None, *, has_board: bool
) -> "tuple[dict[str, object], Definition | None]":
    """The parameters for `definition`, and the delegation machine to run the board's tasks."""
    if not has_board:
        return read_params(definition, settings), None
    from statemachine.agents.registry import family_name
    from statemachine.definition.parameters import with_params
    from statemachine.integrations.hermes.machines import delegation_machine

    if family_name(definition) == "delegation":
        params = read_params(definition, settings)
        return params, with_params(definition, params)
    machine = delegation_machine()
    names = machine.params.keys() - definition.params.keys()
    theirs = [setting for setting in settings or () if setting.partition("=")[0].strip() in names]
    own = [setting for setting in settings or () if setting not in theirs]
    return read_params(definition, own), with_params(machine, read_params(machine, theirs))
