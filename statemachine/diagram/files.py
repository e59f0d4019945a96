"""A diagram as the bytes of a file."""

import base64
import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from statemachine import limits
from statemachine.definition.model import Definition
from statemachine.diagram.card_drawing import card_dot
from statemachine.diagram.cards import find_card
from statemachine.diagram.dot import to_dot
from statemachine.diagram.focus import find_state, focus_dot
from statemachine.diagram.mermaid import to_mermaid
from statemachine.errors import DiagramError, InputError, quoted

_PNG_OPTIONS = ["-Gdpi=120", "-Gsize=80,80"]


def render(source: str, kind: str) -> bytes:
    """DOT as `svg`, `png` or `dot`."""
    return source.encode() if kind == "dot" else render_all([source], kind)[0]


def render_all(sources: Sequence[str], kind: str) -> list[bytes]:
    options = _PNG_OPTIONS if kind == "png" else []
    if find_spec("pygraphviz"):
        # -P keeps this folder, whose module names are common words, off the child's import path.
        child = [sys.executable, "-P", str(Path(__file__).with_name("layout_process.py"))]
        drawings = _lay_out([*child, kind, *options], json.dumps(sources))
        return [base64.b64decode(drawing) for drawing in json.loads(drawings)]
    if not (dot := shutil.which("dot")):
        raise DiagramError(
            "drawing needs Graphviz, which this platform's package does not include; "
            "install it so that `dot` is on PATH, or write a .dot or .mmd file"
        )
    return [_lay_out([dot, f"-T{kind}", *options], source) for source in sources]


def _lay_out(command: list[str], text: str) -> bytes:
    try:
        done = subprocess.run(
            command,
            input=text.encode(),
            capture_output=True,
            timeout=limits.LAYOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise DiagramError(
            f"the layout took over {limits.LAYOUT_SECONDS} s; draw one state with --focus"
        ) from None
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = last_words if done.returncode == 1 else f"it crashed with status {done.returncode}"
        raise DiagramError(f"Graphviz could not lay the diagram out: {cause}")
    return done.stdout


def draw(
    definition: Definition, kind: str, focus: str | None = None, card: str | None = None
) -> bytes:
    if kind not in ("svg", "png", "dot", "mmd"):
        raise InputError(
            f"cannot write {quoted('.' + kind)}; end the name in .svg, .png, .dot or .mmd"
        )
    if focus and card:
        raise InputError("a diagram is of one state or of one card, not both")
    if kind == "mmd":
        if focus or card:
            raise InputError("a Mermaid diagram shows the whole machine; use .svg, .png or .dot")
        return to_mermaid(definition).encode()
    if card:
        return render(card_dot(definition, find_card(definition, card)), kind)
    source = focus_dot(definition, find_state(definition, focus)) if focus else to_dot(definition)
    return render(source, kind)
