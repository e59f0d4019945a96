"""What the processes of warm.py start with."""

import gc
from importlib import import_module

from statemachine import Engine, load
from statemachine.diagram.frames import render_svg

gc.set_threshold(50_000)
for name in ("cli.app", "server.process", "integrations.sources"):
    import_module(f"statemachine.{name}")
# The first diagram of a machine takes seconds, and every process would otherwise draw it again.
with Engine(office := load("office")) as engine:
    engine.start("first")
    render_svg(office, engine.snapshot("first"))
