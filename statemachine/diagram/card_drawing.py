"""A card as DOT: the state's box holds a row for each way out, whose arrow leads to its targets."""

from itertools import groupby

from graphviz import Digraph

from statemachine.definition.model import Definition
from statemachine.diagram.cards import Card, Target, Way
from statemachine.diagram.labels import colors, with_glyph
from statemachine.diagram.markup import (
    MUTED,
    NORMAL,
    OUTPUT,
    RULE,
    lines,
    new_rows_graph,
    stack,
    table,
    tooltip,
)
from statemachine.simulation.wording import either

# The id of the card's own state, which a snapshot's frame marks.
CENTRE = "state-0"
_WIDTH, _TARGET_WIDTH, _WHOLE_WIDTH = 40, 32, 100


def card_dot(definition: Definition, card: Card) -> str:
    graph = new_rows_graph()
    title = lines(with_glyph(definition, card.name), 24, 2, size=18, tag="b")
    title += lines(card.meaning, _WIDTH, 6, color=MUTED)
    own = colors(definition.public.get(card.name)) | {
        "id": CENTRE,
        "label": table(title),
        "tooltip": tooltip(card.name, card.meaning),
        "penwidth": "3",
    }
    ways = list(enumerate(card.ways))
    if ways:
        with graph.subgraph(name="cluster_centre") as centre:
            centre.attr(style="rounded,filled", labelloc="t", labeljust="c", **own)
            for number, way in ways:
                _trigger(centre, way, f"way_{number}")
    else:
        graph.node("centre", **own)
    for number, way in ways:
        _targets(graph, definition, way, f"way_{number}")
    notes = [row for it in card.outputs for row in lines(it, _WHOLE_WIDTH, 5, color=OUTPUT)]
    sources = [f"It comes from {either(card.sources)}."] if card.sources else []
    notes += (row for note in (*sources, *card.notes) for row in lines(note, _WHOLE_WIDTH, 5))
    graph.attr(label=table(notes, "left", padding=6), labelloc="b", labeljust="l")
    return str(graph.source)


def _shared_outputs(way: Way) -> str:
    outputs = {target.outputs for target in way.targets}
    return outputs.pop() if len(outputs) == 1 and len(way.targets) > 1 else ""


def _line(way: Way) -> dict[str, str]:
    hint = tooltip(*way.events, *way.timers)
    return {"style": "dashed" if way.timers else "solid", "tooltip": hint}


def _trigger(graph: Digraph, way: Way, name: str) -> None:
    rows = lines(", ".join(way.events), _WIDTH - 7, 12, size=NORMAL, tag="b")
    for duration, timings in groupby(way.deadlines, lambda timing: timing.duration):
        after = f"or after {duration}" if rows else f"after {duration}"
        rows += lines(after, _WIDTH - 7, 5, size=NORMAL, tag="b")
        for timing in timings:
            rows += lines(timing.sentences, _WIDTH, 8, color=MUTED)
    for remark in way.remarks:
        rows += lines(remark, _WIDTH, 6, color=MUTED)
    rows += lines(_shared_outputs(way), _WIDTH, 3, color=OUTPUT, tag="b")
    line = _line(way)
    line["style"] += ",rounded,filled"
    graph.node(name, table(rows), width="4.1", height="0", **line)


def _targets(graph: Digraph, definition: Definition, way: Way, name: str) -> None:
    cells = "".join(_target(definition, target, _shared_outputs(way)) for target in way.targets)
    examples = tooltip(*(f"{it.name}: {' → '.join(it.example)}" for it in way.targets))
    # The arrow points at them all, so several targets share a frame.
    frame = f'border="{int(len(way.targets) > 1)}" style="rounded" color="{RULE}"'
    label = f'<<table {frame} cellspacing="3" cellpadding="3" cellborder="1">{cells}</table>>'
    graph.node(f"{name}_to", label, shape="plain", style="", tooltip=examples)
    graph.edge(name, f"{name}_to", id=name, **_line(way))


def _target(definition: Definition, target: Target, shared_outputs: str) -> str:
    look = colors(definition.public.get(target.name))
    title = lines(with_glyph(definition, target.name), 16, 3, size=NORMAL, tag="b")
    rows = lines(" or ".join(target.reasons), _TARGET_WIDTH, 8, tag="i")
    rows += lines(target.condition, _TARGET_WIDTH, 5, color=MUTED)
    rows += lines(target.remark, _TARGET_WIDTH, 5, color=MUTED)
    if not shared_outputs:
        rows += lines(target.outputs, _TARGET_WIDTH, 4, color=OUTPUT, tag="b")
    return (
        f'<tr><td width="140" style="rounded" color="{look["color"]}"'
        f' bgcolor="{look["fillcolor"]}">{"<br/>".join(title) or " "}</td>'
        f'<td width="230" border="0">{stack(rows)}</td></tr>'
    )
