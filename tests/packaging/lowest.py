"""Prints the oldest version that pyproject.toml admits of each dependency, as a pin."""

import re
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
extras = settings["project"]["optional-dependencies"]
del extras["dev"]
for names in (
    settings["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"],
    *extras.values(),
):
    print(*(re.sub(r">=([\d.]+).*", r"==\1", name) for name in names), sep="\n")
