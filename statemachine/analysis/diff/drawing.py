"""Both versions in one diagram: the new machine, with what was removed put back and marked."""

from dataclasses import replace

from statemachine.analysis.diff.changes import report_lines
from statemachine.analysis.diff.comparison import Comparison
from statemachine.definition.model import Definition, State
from statemachine.diagram import markup
from statemachine.diagram.dot import Mark, Marks, to_dot
from statemachine.diagram.labels import shown_as

_COLUMNS, _ROWS = 3, 18
_SIGNS = {"+": "#1a7f37", "-": "#cf222e"}


def comparison_dot(comparison: Comparison, *, has_caption: bool = True) -> str:
    new, marks = comparison.new, comparison.marks
    # A rule far from a state can change its ways out, as a timer's length does.
    names = {card.name for card in comparison.cards if card.ways}
    affected: dict[str, Mark] = {
        path: "affected"
        for path, state in new.states.items()
        if not (state.children or state.is_history) and shown_as(new, state) in names
    }
    caption = _caption(comparison) if has_caption else ""
    return to_dot(
        _both(comparison), Marks({**affected, **marks.states}, marks.transitions, caption)
    )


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
    ordered = {
        it.path: it for top in states.values() if top.parent is None for it in _tree(states, top)
    }
    return replace(
        new, states=ordered, params={**old.params, **new.params}, lets={**old.lets, **new.lets}
    )


def _tree(states: dict[str, State], top: State) -> list[State]:
    return [top, *(state for child in top.children for state in _tree(states, states[child]))]


def _caption(comparison: Comparison) -> str:
    """The changes in words, since a diagram has no place for most kinds of them."""
    lines = report_lines(replace(change, place=None) for change in comparison.changes)
    # The diagram marks what is affected.
    text = [line for line in lines if line and not line.startswith("    affects:")]
    rows = [row for line in text[: _COLUMNS * _ROWS + 1] for row in _rows(line)]
    if len(rows) > _COLUMNS * _ROWS:
        rows[_COLUMNS * _ROWS - 1 :] = _rows("… and more, which the command prints")
    columns = [rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS)]
    cells = "".join(
        f'<td valign="top" balign="left">{"<br/>".join(column)}<br/></td>'
        for column in columns or [_rows("No change in meaning")]
    )
    return f'<<table border="0" cellpadding="12"><tr>{cells}</tr></table>>'


def _rows(line: str) -> list[str]:
    indent = len(line) - len(line.lstrip())
    color = _SIGNS.get(line.lstrip()[0], markup.MUTED) if indent > 2 else markup.INK
    wrapped = markup.lines(line, 72, 3, size=12, color=color, tag="" if indent else "b")
    return [
        f"{'&#160;' * 2 * (indent + 2 * bool(index))}{row}" for index, row in enumerate(wrapped)
    ]
