"""Runs Graphviz: the copy inside pygraphviz, in a child process, or else the system's `dot`."""

import base64
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Timer
from time import monotonic
from typing import NoReturn, Self

from statemachine import limits
from statemachine.errors import DiagramError

_PNG = {"dpi": "120", "size": "80,250"}


class Renderer:
    """One child process serves all its drawings, since starting one costs more than most do."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._warnings = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._warnings.close()

    def render(self, source: str, kind: str) -> bytes:
        """`kind` is one of Graphviz's formats. Raises DiagramError, and can be used again after."""
        attributes = _PNG if kind == "png" else {}
        is_bundled = find_spec("pygraphviz") is not None
        if is_bundled:
            # -P keeps this folder, whose module names are common words, off the child's path.
            command = [sys.executable, "-P", str(Path(__file__).with_name("layout_process.py"))]
        elif dot := shutil.which("dot"):
            command = [dot, f"-T{kind}", *(f"-G{key}={it}" for key, it in attributes.items())]
        else:
            raise DiagramError(
                "drawing needs Graphviz, which this platform's package does not include; "
                "install it so that `dot` is on PATH, or write a .dot or .mmd file"
            )
        child = self._child = self._child or subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._warnings
        )
        assert child.stdin is not None
        assert child.stdout is not None
        deadline = monotonic() + limits.LAYOUT_SECONDS
        watchdog = Timer(limits.LAYOUT_SECONDS, child.kill)
        watchdog.start()
        try:
            if not is_bundled:
                self._child = None
                drawing = child.communicate(source.encode())[0]
                return self._fail(child, deadline) if child.returncode else drawing
            with suppress(BrokenPipeError):
                child.stdin.write(json.dumps([source, kind, attributes]).encode() + b"\n")
                child.stdin.flush()
            line = child.stdout.readline()
            return base64.b64decode(line) if line.endswith(b"\n") else self._fail(child, deadline)
        finally:
            watchdog.cancel()

    def _fail(self, child: subprocess.Popen[bytes], deadline: float) -> NoReturn:
        status = child.wait()
        self._stop()
        if monotonic() >= deadline:
            raise DiagramError(
                f"the layout took over {limits.LAYOUT_SECONDS} s; draw one state with --focus"
            )
        self._warnings.seek(0)
        last_words = self._warnings.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = last_words if status == 1 else f"it crashed with status {status}"
        raise DiagramError(f"Graphviz could not lay the diagram out: {cause}")

    def _stop(self) -> None:
        if child := self._child:
            self._child = None
            child.kill()
            child.communicate()
