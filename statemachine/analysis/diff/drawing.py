"""Both versions in one diagram: the new machine, with what was removed put back and marked."""

import re
from dataclasses import replace
from typing import Any

from statemachine.analysis.diff.cards import surveyed
from statemachine.analysis.diff.changes import report_lines
from statemachine.analysis.diff.comparison import Comparison
from statemachine.definition.model import Definition
from statemachine.diagram import markup
from statemachine.diagram.causes import Causes, has_hidden_causes, worded_causes
from statemachine.diagram.chart import Part, chart_parts, stacked
from statemachine.diagram.dot import Mark, Marks, to_dot
from statemachine.diagram.labels import shown_as
from statemachine.diagram.picture import subtree
from statemachine.diagram.renderer import Renderer

_WIDTH, _MOST_ROWS = 100, 54
_SIGNS = {"+": "#1a7f37", "-": "#cf222e"}
# What a removed state or transition may refer to.
_DECLARATIONS = ("params", "lets", "variables", "events", "outputs", "functions")
_MARKED = re.compile(r"\[(added|removed|changed|affected)\]")


def change_picture(comparison: Comparison, kind: str) -> bytes:
    """The list of changes and then the whole chart, as `svg`, `png` or `dot`."""
    both, causes, marks = _drawn(comparison)
    marks = replace(marks, caption=_caption(comparison))
    if kind == "dot":
        return to_dot(both, marks, causes).encode()
    with Renderer() as renderer:
        *parts, caption = chart_parts(both, causes, renderer, marks)
        return renderer.render(stacked([caption, *parts]), kind)


def marked_parts(comparison: Comparison) -> list[Part]:
    """Those pictures of the chart in which something is marked."""
    both, causes, marks = _drawn(comparison)
    if not (marks.states or marks.transitions):
        return []
    with Renderer() as renderer:
        parts = chart_parts(both, causes, renderer, marks)
    # Graphviz breaks long lines of DOT with a backslash.
    return [part for part in parts if _MARKED.search(part.source.replace("\\\n", ""))]


def _drawn(comparison: Comparison) -> tuple[Definition, Causes, Marks]:
    both, new, marks = _both(comparison), comparison.new, comparison.marks
    # A rule far from a state can change its ways out, as a timer's length does.
    names = {card.name for card in comparison.cards if card.ways}
    affected: dict[str, Mark] = {
        path: "affected"
        for path, state in new.states.items()
        if not (state.children or state.is_history) and shown_as(new, state) in names
    }
    # The two versions together cannot be run, so a removed arrow says only what its file does.
    causes = dict(worded_causes(both))
    causes |= surveyed(new).causes if has_hidden_causes(new) else worded_causes(new)
    return both, causes, Marks({**affected, **marks.states}, marks.transitions)


def _both(comparison: Comparison) -> Definition:
    old, new, marks = comparison.old, comparison.new, comparison.marks
    states = dict(new.states)
    for path, state in old.states.items():
        if path not in states:
            unwritten = tuple(it for it in state.transitions if it.id not in marks.transitions)
            states[path] = replace(state, children=(), transitions=unwritten, initial=None)
            if state.parent is not None:
                parent = states[state.parent]
                states[state.parent] = replace(parent, children=(*parent.children, path))
    for path, state in old.states.items():
        removed = tuple(item for item in state.transitions if item.id in marks.transitions)
        states[path] = replace(states[path], transitions=states[path].transitions + removed)
    # Overlays come after the main states, and a parent before its children.
    tops = [path for path, state in states.items() if state.parent is None]
    ordered = {path: states[path] for top in tops for path in subtree(states, top)}
    declared: dict[str, Any] = {
        key: {**getattr(old, key), **getattr(new, key)} for key in _DECLARATIONS
    }
    return replace(new, states=ordered, **declared)


def _caption(comparison: Comparison) -> str:
    """The changes in words, since a diagram has no place for most kinds of them."""
    lines = report_lines(replace(change, place=None) for change in comparison.changes)
    # The diagram marks what is affected.
    text = [line for line in lines if line and not line.startswith("    affects:")]
    rows = [row for line in text[: _MOST_ROWS + 1] for row in _rows(line)]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - 1 :] = _rows("… and more, which the command prints")
    return markup.table(rows or _rows("No change in meaning"), "left")


def _rows(line: str) -> list[str]:
    indent = len(line) - len(line.lstrip())
    color = _SIGNS.get(line.lstrip()[0], markup.MUTED) if indent > 2 else markup.INK
    wrapped = markup.lines(line, _WIDTH, 3, size=12, color=color, tag="" if indent else "b")
    return [
        f"{'&#160;' * 2 * (indent + 2 * bool(index))}{row}" for index, row in enumerate(wrapped)
    ]
