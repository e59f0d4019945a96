"""Where Hermes keeps its files."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def hermes_root() -> Path:
    """The folder that all profiles share. Hermes is asked, if it is in this environment."""
    if find_spec("hermes_constants"):
        return Path(import_module("hermes_constants").get_default_hermes_root()).expanduser()
    home = Path(os.environ.get("HERMES_HOME", "").strip() or _usual_home()).expanduser()
    return home.parent.parent if home.parent.name == "profiles" else home


def _usual_home() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA", "").strip() or "~/AppData/Local", "hermes")
    return Path("~/.hermes")
