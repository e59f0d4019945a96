"""A diagram as the bytes of a file."""

import base64
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from statemachine import limits
from statemachine.definition.model import Definition
from statemachine.diagram.card_drawing import card_dot
from statemachine.diagram.cards import find_card
from statemachine.diagram.dot import to_dot
from statemachine.diagram.focus import find_state, focus_dot
from statemachine.errors import DiagramError, InputError, quoted


def render(source: str, kind: str) -> bytes:
    """DOT as `svg`, `png` or `dot`."""
    return source.encode() if kind == "dot" else render_all([source], kind)[0]


def render_all(sources: Sequence[str], kind: str) -> list[bytes]:
    # -P keeps this folder, whose module names are common words, off the child's import path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("layout_process.py")), kind]
    try:
        done = subprocess.run(
            command,
            input=json.dumps(sources).encode(),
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
    return [base64.b64decode(drawing) for drawing in json.loads(done.stdout)]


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
        from statemachine.diagram.mermaid import to_mermaid

        if focus or card:
            raise InputError("a Mermaid diagram shows the whole machine; use .svg, .png or .dot")
        return to_mermaid(definition).encode()
    if card:
        return render(card_dot(definition, find_card(definition, card)), kind)
    source = focus_dot(definition, find_state(definition, focus)) if focus else to_dot(definition)
    return render(source, kind)
