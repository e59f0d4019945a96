"""A card as DOT: where the state comes from, the state, and a row for each way out."""

from itertools import groupby

from graphviz import Digraph

from statemachine.definition.model import Definition
from statemachine.diagram import labels
from statemachine.diagram.cards import Card, Target, Way
from statemachine.diagram.dot import new_graph, tint
from statemachine.diagram.labels import MUTED, RULE, lines, with_glyph

# The id of the state in the middle, which a snapshot's frame marks.
CENTRE = "state-0"
_MOST_SOURCES = 14
_WIDTH = 44


def card_dot(definition: Definition, card: Card) -> str:
    graph = new_graph(rankdir="LR", nodesep="0.14", ranksep="0.6", ordering="out", splines="line")
    rows = lines(with_glyph(definition, card.name), 24, 2, size=18, tag="b")
    rows += lines(card.meaning, 24, 6, size=12, color=MUTED)
    tooltip = labels.tooltip(card.name, card.meaning)
    colors = _colors(definition, card.name) | {"penwidth": "3"}
    graph.node("centre", labels.table(rows), id=CENTRE, tooltip=tooltip, margin="0.2", **colors)
    if card.sources:
        rows = lines("comes from", 20, 1, size=11, color=MUTED)
        rows += (row for it in card.sources[:_MOST_SOURCES] for row in lines(it, 20, 2, size=11))
        rows += lines("and others" * (len(card.sources) > _MOST_SOURCES), 20, 1, size=11)
        graph.node("sources", labels.table(rows), style="rounded,dotted", tooltip="comes from")
        graph.edge("sources", "centre", tooltip=" ")
    for number, way in enumerate(card.ways):
        _way(graph, definition, way, f"way_{number}")
    notes = [row for it in card.outputs for row in lines(it, 120, 4, size=12, color=labels.OUTPUT)]
    notes += (row for note in card.notes for row in lines(note, 120, 4, size=12))
    graph.attr(label=labels.table(notes, "left", padding=8), labelloc="b", labeljust="l")
    return str(graph.source)


def _way(graph: Digraph, definition: Definition, way: Way, name: str) -> None:
    rows = lines(", ".join(way.events), _WIDTH - 4, 8, size=13, tag="b")
    for duration, timings in groupby(way.timers.values(), lambda timing: timing.duration):
        rows += lines(f"{'or ' * bool(rows)}after {duration}", _WIDTH - 4, 4, size=13, tag="b")
        for timing in timings:
            rows += lines(f"{timing.ending}; {timing.origin}", _WIDTH + 6, 5, size=11, color=MUTED)
    for remark in way.remarks:
        rows += lines(remark, _WIDTH + 6, 4, size=11, color=MUTED)
    outputs = {target.outputs for target in way.targets}
    shared = outputs.pop() if len(outputs) == 1 and len(way.targets) > 1 else ""
    rows += lines(shared, _WIDTH, 3, size=11, color=labels.OUTPUT, tag="b")
    line = "dashed" if way.timers else "solid"
    tooltip = labels.tooltip(*way.events, *way.timers)
    graph.node(
        name, labels.table(rows), style=f"rounded,{line}", width="4.6", height="0", tooltip=tooltip
    )
    cells = "".join(_target(definition, target, shared) for target in way.targets)
    examples = labels.tooltip(*(f"{it.name}: {' → '.join(it.example)}" for it in way.targets))
    # The arrow points at them all, so several targets share a frame.
    frame = f'border="{int(len(way.targets) > 1)}" style="rounded" color="{RULE}"'
    table = f'<<table {frame} cellspacing="3" cellpadding="3" cellborder="1">{cells}</table>>'
    graph.node(f"{name}_to", table, shape="plain", style="", tooltip=examples)
    graph.edge("centre:e", f"{name}:w", style=line, arrowhead="none", tooltip=tooltip)
    graph.edge(name, f"{name}_to", style=line, weight="100", tooltip=tooltip)


def _target(definition: Definition, target: Target, shared_outputs: str) -> str:
    colors = _colors(definition, target.name)
    title = "<br/>".join(lines(with_glyph(definition, target.name), 22, 2, size=13, tag="b"))
    rows = lines(" or ".join(target.reasons), _WIDTH, 5, size=11, tag="i")
    rows += lines(target.condition, _WIDTH, 3, size=11, color=MUTED)
    rows += lines(target.remark, _WIDTH, 3, size=11, color=MUTED)
    if not shared_outputs:
        rows += lines(target.outputs, _WIDTH, 3, size=11, color=labels.OUTPUT, tag="b")
    return (
        f'<tr><td width="150" style="rounded" color="{colors["color"]}"'
        f' bgcolor="{colors["fillcolor"]}">{title or " "}</td>'
        f'<td width="260" border="0" align="left" balign="left">{"<br/>".join(rows)}</td></tr>'
    )


def _colors(definition: Definition, name: str) -> dict[str, str]:
    if (public := definition.public.get(name)) and public.color:
        return {"color": public.color, "fillcolor": tint(public.color)}
    return {"color": RULE, "fillcolor": "white"}
