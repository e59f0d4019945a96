"""Finds the file behind a shipped name or a path."""

from os import PathLike
from os.path import isfile
from pathlib import Path

from statemachine.definition.yaml.document import refusal
from statemachine.errors import InputError, Place, quoted, suggestion

_PACKAGE = Path(__file__).parents[2]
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
        raise refusal(Place(path.name), message)
    return path


def locate_from(reference: str, file: Path) -> Path:
    """The machine that `file` names: a shipped one, or a path from that file's folder."""
    if reference in shipped_names():
        return locate(reference)
    # Path.is_file would raise on a name that is too long.
    if not isfile(path := file.parent / reference):  # noqa: PTH113
        beside = sorted(other.name for other in file.parent.glob("*.y*ml") if other != file)
        hint = suggestion(reference, [*shipped_names(), *beside])
        raise InputError(
            f"{quoted(reference)} is neither a shipped machine nor a file relative to this"
            f" one{hint}"
        )
    return path
