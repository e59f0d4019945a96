"""Tells scenario files from other YAML. pytest imports this in every project, so it stays light."""

import re
from pathlib import Path

from statemachine import limits
from statemachine.errors import InputError


def is_scenario_file(path: Path) -> bool:
    """Whether it is YAML with both `machine` and `scenarios` at the top. It is not parsed."""
    if path.suffix not in (".yaml", ".yml"):
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(limits.DEFINITION_BYTES)
    except OSError:
        return False
    keys = re.findall(r"""^["']?(machine|scenarios)["']? *:""", text, re.MULTILINE)
    return len(set(keys)) == 2


def scenario_files(folder: Path) -> list[Path]:
    """A name such as `door.scenarios.yaml` counts too, so that a misspelt key is reported."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            skipped = path.name.startswith(".") or (path / "pyvenv.cfg").exists()
            found += [] if skipped or path.is_symlink() else scenario_files(path)
        elif path.name.endswith((".scenarios.yaml", ".scenarios.yml")) or is_scenario_file(path):
            found.append(path)
    return found


def scenarios_of(machine: str) -> list[Path]:
    """A shipped machine's scenario files, or the one that `new` puts beside a machine's file."""
    from statemachine.definition.yaml.locations import SHIPPED, shipped_names

    for name in shipped_names():
        if machine == name or Path(machine).resolve() == (SHIPPED / f"{name}.yaml").resolve():
            folder = SHIPPED / "scenarios"
            files = scenario_files(folder)
            return [file for file in files if file.relative_to(folder).parts[0].startswith(name)]
    beside = Path(machine).parent / f"{Path(machine).stem}.scenarios.yaml"
    return [beside] if beside.is_file() else []


def scenario_files_at(given: str) -> list[Path]:
    """The files that a path on the command line stands for. Raises InputError."""
    from statemachine.definition.yaml.locations import shipped_names

    if given in shipped_names() or not Path(given).is_dir():
        return scenarios_of(given) or [Path(given)]
    if found := scenario_files(Path(given)):
        return found
    raise InputError(
        f"{given}: found no scenarios; no YAML file here has both 'machine' and 'scenarios'"
    )
