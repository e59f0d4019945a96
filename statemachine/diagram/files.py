"""Diagrams as the bytes of files."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from statemachine.definition.model import Definition
from statemachine.diagram.card_drawing import card_dot
from statemachine.diagram.chart import bare_parts, chart_parts, stacked
from statemachine.diagram.dot import to_dot
from statemachine.diagram.focus import find_state, focus_dot
from statemachine.diagram.mermaid import to_mermaid
from statemachine.diagram.renderer import Renderer
from statemachine.diagram.surveyed import causes_of, find_card
from statemachine.errors import InputError, quoted


def render(source: str, kind: str) -> bytes:
    """DOT as `svg`, `png` or `dot`."""
    return source.encode() if kind == "dot" else render_all([source], kind)[0]


def render_all(sources: Iterable[str], kind: str) -> list[bytes]:
    with Renderer() as renderer:
        return [renderer.render(source, kind) for source in sources]


def write_files(contents: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
    """In their order, once the `stale` files of an earlier run are gone."""
    for path in stale:
        path.unlink(missing_ok=True)
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def draw(
    definition: Definition,
    kind: str,
    focus: str | None = None,
    card: str | None = None,
    *,
    bare: bool = False,
) -> bytes:
    if kind not in ("svg", "png", "dot", "mmd"):
        raise InputError(
            f"cannot write {quoted('.' + kind)}; end the name in .svg, .png, .dot, .mmd or .md"
        )
    if focus and card:
        raise InputError("a diagram is of one state or of one card, not both")
    if bare and (focus or card or kind not in ("svg", "png")):
        raise InputError("only a whole chart, as .svg or .png, can be bare")
    if kind == "mmd":
        if focus or card:
            raise InputError("a Mermaid diagram shows the whole machine; use .svg, .png or .dot")
        return to_mermaid(definition).encode()
    if card:
        return render(card_dot(definition, find_card(definition, card)), kind)
    if focus:
        state = find_state(definition, focus)
        return render(focus_dot(definition, state, causes_of(definition)), kind)
    if kind == "dot":
        return to_dot(definition, causes=causes_of(definition)).encode()
    with Renderer() as renderer:
        parts = (bare_parts if bare else chart_parts)(definition, causes_of(definition), renderer)
        return renderer.render(stacked(parts), kind)
