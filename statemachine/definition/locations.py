"""Finds the file behind a shipped name or a path."""

from os import PathLike
from pathlib import Path

from statemachine.errors import DefinitionError, Place, Problem, suggestion

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the definitions inside the package; a checkout has them beside it.
SHIPPED = (_PACKAGE if (_PACKAGE / "definitions").is_dir() else _PACKAGE.parent) / "definitions"


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def locate(machine: str | PathLike[str]) -> Path:
    """The file for a shipped name or a path. A shipped name wins; write `./NAME` for a file."""
    if isinstance(machine, str) and machine in shipped_names():
        return SHIPPED / f"{machine}.yaml"
    path = Path(machine)
    if path.name == machine and not path.suffix and not path.exists():
        message = f"no such file or shipped machine{suggestion(path.name, shipped_names())}"
        raise DefinitionError([Problem(Place(path.name), message)])
    return path
