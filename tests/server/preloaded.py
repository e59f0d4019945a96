"""What the processes of warm.py start with."""

import gc
from importlib import import_module

from statemachine import load

gc.set_threshold(50_000)
for name in ("cli.app", "server.process", "integrations.sources"):
    import_module(f"statemachine.{name}")
load("office")
