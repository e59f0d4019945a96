"""Tells scenario files from other YAML. pytest imports this in every project, so it stays light."""

import re
from pathlib import Path

from statemachine import limits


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
