"""Helpers for every test."""

import os
import shutil
import textwrap
from functools import cache
from pathlib import Path

import pytest

from statemachine import DefinitionError, Engine, ManualClock, load
from statemachine.definition.loader import bind, load_text

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
START = "2026-03-02T09:00:00Z"
# Finding a machine's cards takes seconds, and they are kept with its definition.
shipped = cache(load)


def unavailable(reason):
    """Skips where something outside the project is missing, but fails in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(*parts):
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists():
        unavailable(f"../shared/{'/'.join(parts)} is not beside the project")
    return path


def chromium():
    return shutil.which("chromium") or unavailable("Chromium is not on PATH")


def source(text):
    """A small machine. Unless it says otherwise, it is named `m` and every move has reason `r`."""
    text = textwrap.dedent(text).strip("\n") + "\n"
    if not text.startswith("machine:"):
        text += "machine: m\n"
        text += "" if "reasons:" in text else "reasons: [r]\nreason: r\n"
    return text


def machine(text, **functions):
    return bind(load_text(source(text), "m.yaml"), functions)


def problems(text):
    with pytest.raises(DefinitionError) as caught:
        machine(text)
    return [str(problem) for problem in caught.value.problems]


class Agent:
    """One agent on a manual clock, with everything that it has emitted."""

    def __init__(self, definition, name="a", **options):
        self.name, self.clock = name, ManualClock(START)
        definition = machine(definition) if isinstance(definition, str) else definition
        self.engine = Engine(definition, clock=self.clock, **options)
        self.snapshots, self.outputs, self.errors = [], [], []
        self.engine.subscribe(
            self.snapshots.append, on_output=self.outputs.append, on_error=self.errors.append
        )
        self.engine.start(name)

    def send(self, event, **data):
        return self.engine.send(self.name, event, data)

    def wait(self, duration):
        self.clock.advance(duration)

    @property
    def now(self):
        return self.engine.snapshot(self.name)

    @property
    def shows(self):
        return self.now.state, self.now.reason

    @property
    def vars(self):
        return self.engine.variables(self.name)


def rounds(usual, thorough):
    """How many cases to try. `make test THOROUGH=1` tries more."""
    return thorough if os.environ.get("THOROUGH") else usual
