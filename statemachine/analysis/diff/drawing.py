"""Both versions in one diagram: the new machine, with what was removed put back and marked."""

import re
from dataclasses import replace
from typing import Any

from statemachine.analysis.diff.changes import report_lines
from statemachine.analysis.diff.comparison import Comparison
from statemachine.definition.model import Definition
from statemachine.diagram import markup
from statemachine.diagram.causes import Causes, worded_causes
from statemachine.diagram.chart import Part, chart_parts, stacked
from statemachine.diagram.dot import MARKS, Mark, Marks, to_dot
from statemachine.diagram.labels import shown_as
from statemachine.diagram.picture import subtree
from statemachine.diagram.renderer import Renderer
from statemachine.diagram.surveyed import causes_of

_WIDTH, _MOST_ROWS = 100, 54
_SIGNS = {"+": MARKS["added"][1]["color"], "-": MARKS["removed"][1]["color"]}
# What a removed state or transition may refer to.
_DECLARATIONS = ("params", "lets", "variables", "events", "outputs", "functions")
_MARKED = re.compile(r"\[(added|removed|changed|affected)\]")
_LEGEND: dict[Mark, str] = {
    "added": "Only in the new version.",
    "removed": "Only in the old version.",
    "changed": "In both versions, but not the same.",
    "affected": "Its ways out change, or what it reads, or the overlays that hide it.",
}
_OTHER_COLORS = "Only a colour with a label in brackets marks a change."


def change_picture(comparison: Comparison, kind: str) -> bytes:
    """The list of changes, the legend and then the whole chart, as `svg`, `png` or `dot`."""
    both, causes, marks = _drawn(comparison)
    marks = replace(marks, caption=markup.table([*_caption(comparison), *_legend(marks)], "left"))
    if kind == "dot":
        return to_dot(both, marks, causes).encode()
    with Renderer() as renderer:
        *parts, caption = chart_parts(both, causes, renderer, marks)
        return renderer.render(stacked([caption, *parts]), kind)


def marked_parts(comparison: Comparison) -> list[Part]:
    """The legend, and those pictures of the chart in which something is marked."""
    both, causes, marks = _drawn(comparison)
    if not (marks.states or marks.transitions):
        return []
    marks = replace(marks, caption=markup.table(_legend(marks), "left"))
    with Renderer() as renderer:
        *parts, legend = chart_parts(both, causes, renderer, marks)
    # Graphviz breaks long lines of DOT with a backslash.
    marked = [part for part in parts if _MARKED.search(part.source.replace("\\\n", ""))]
    return [legend, *marked] if marked else []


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
    causes = {**worded_causes(both), **causes_of(new)}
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


def _legend(marks: Marks) -> list[str]:
    """Rows that show and explain each mark in use."""
    used, rows = {*marks.states.values(), *marks.transitions.values()}, ""
    for mark, meaning in _LEGEND.items():
        if mark in used:
            name, style = MARKS[mark]
            color, width = style["color"], round(float(style["penwidth"]))
            [label] = markup.lines(name, _WIDTH, 1, tag="b")
            [words] = markup.lines(meaning, _WIDTH, 1)
            sample = f'<td border="{width}" color="{color}">{label}</td>'
            rows += f'<tr>{sample}<td align="left">{words}</td></tr>'
    table = f'<table border="0" cellspacing="5" cellpadding="3">{rows}</table>'
    return [table, *markup.lines(_OTHER_COLORS, _WIDTH, 1, color=markup.MUTED)] if rows else []


def _caption(comparison: Comparison) -> list[str]:
    """The changes in words, since a diagram has no place for most kinds of them."""
    lines = report_lines(replace(change, place=None) for change in comparison.changes)
    # The diagram marks what is affected.
    text = [line for line in lines if line and not line.startswith("    affects:")]
    rows = [row for line in text[: _MOST_ROWS + 1] for row in _rows(line)]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - 1 :] = _rows("… and more, which the command prints")
    return rows or _rows("No change in meaning")


def _rows(line: str) -> list[str]:
    indent = len(line) - len(line.lstrip())
    color = _SIGNS.get(line.lstrip()[0], markup.MUTED) if indent > 2 else markup.INK
    wrapped = markup.lines(line, _WIDTH, 3, size=12, color=color, tag="" if indent else "b")
    return [
        f"{'&#160;' * 2 * (indent + 2 * bool(index))}{row}" for index, row in enumerate(wrapped)
    ]
