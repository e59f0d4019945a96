"""Graphviz markup in which a designer's text stays text, and the look that all pictures share."""

import html
import textwrap
from collections.abc import Iterable

import graphviz

from statemachine.simulation.wording import plain, shortened

FONT = "Helvetica,Arial,sans-serif"
INK, MUTED, RULE, FAINT, OUTPUT = "#1f2328", "#59636e", "#8c959f", "#d1d9e0", "#8250df"
# Sizes of text, in points. `geometry.WIDEST` assumes that no text is below SMALL.
SMALL, NORMAL, LARGE = 12, 13, 15
# The space round a picture, in points.
PAD = 9
_NO_FRAME = 'border="0" cellspacing="0" cellpadding="0" cellborder="0"'


def new_graph(**attributes: str) -> graphviz.Digraph:
    # Without newrank, Graphviz loses edges between clusters, and sometimes crashes.
    usual = {"newrank": "true", "fontname": FONT, "pad": f"{PAD / 72:.3f}", "tooltip": " "}
    graph = graphviz.Digraph("machine", graph_attr=usual | attributes)
    graph.attr(
        "node",
        shape="box",
        style="rounded,filled",
        fillcolor="white",
        color=RULE,
        fontname=FONT,
        margin="0.12,0.07",
    )
    graph.attr("edge", color=MUTED, fontname=FONT, arrowsize="0.8")
    return graph


def new_rows_graph() -> graphviz.Digraph:
    """For rows that run from left to right, whose arrows are level and so cross nothing."""
    graph = new_graph(rankdir="LR", nodesep="0.12", ranksep="0.4")
    # Graphviz pulls a cluster together with a weight of 128, which would tilt them.
    graph.attr("edge", weight="2000")
    return graph


def tint(color: str) -> str:
    return "#" + bytes(255 - (255 - channel) // 12 for channel in bytes.fromhex(color[1:])).hex()


def tooltip(*parts: str) -> str:
    text = " — ".join(plain(part) for part in parts if part)
    return str(graphviz.escape(html.escape(shortened(text, 1500), quote=False))) or " "


def lines(
    text: str, width: int, most: int, *, size: int = SMALL, color: str = INK, tag: str = ""
) -> list[str]:
    """Up to `most` lines of `width` characters. Only a word of twice that width is broken."""
    text = plain(text)
    longest = max(map(len, text.split()), default=0)
    width = max(width, min(longest, 2 * width))
    wrapped = textwrap.wrap(text, width, max_lines=most, placeholder=" …", break_on_hyphens=False)
    opening, closing = (f"<{tag}>", f"</{tag}>") if tag else ("", "")
    return [
        f'<font point-size="{size}" color="{color}">{opening}{_escaped(line)}{closing}</font>'
        for line in wrapped
    ]


def stack(rows: Iterable[str], align: str = "left") -> str:
    """Rows one above another, as the content of a cell."""
    cells = "".join(f'<tr><td align="{align}">{row}</td></tr>' for row in rows)
    return cells and f"<table {_NO_FRAME}>{cells}</table>"


def table(rows: Iterable[str], align: str = "center", padding: int = 0) -> str:
    """A whole label."""
    body = stack(rows, align)
    if body and padding:
        body = f'<table {_NO_FRAME}><tr><td cellpadding="{padding}">{body}</td></tr></table>'
    return body and f"<{body}>"


def framed(rows: list[str], id_: str, hint: str, color: str | None = None) -> str:
    """A row that is set apart by a rule above it, and is an element of its own in an SVG."""
    hint = _escaped(shortened(hint, 1500))
    frame = f'border="2" color="{color}"' if color else f'border="1" sides="t" color="{FAINT}"'
    # A snapshot can highlight only a cell that has a fill, so it gets one that is all but clear.
    return (
        f'<table border="0" cellspacing="2" cellpadding="3"><tr><td id="{id_}" tooltip="{hint} "'
        f' {frame} bgcolor="#ffffff01">{stack(rows)}</td></tr></table>'
    )


def _escaped(text: str) -> str:
    return html.escape(text).replace("\\", "\\\\")
