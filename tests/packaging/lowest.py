"""Prints the oldest version that pyproject.toml admits of each dependency, as a pin."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = (names for extra, names in project["optional-dependencies"].items() if extra != "dev")
for names in (project["dependencies"], *extras):
    print(*(re.sub(r">=([^,]+).*", r"==\1", name) for name in names), sep="\n")
