"""A snapshot's diagram. A machine is laid out once, and each frame only restyles that drawing."""

import html
import re
from typing import NamedTuple

from statemachine.definition.model import ROOT, Definition, State
from statemachine.diagram.cache import cached
from statemachine.diagram.card_drawing import CENTRE, card_dot
from statemachine.diagram.cards import Card
from statemachine.diagram.chart import chart_parts, stacked
from statemachine.diagram.labels import with_glyph
from statemachine.diagram.markup import FONT, INK, MUTED, SMALL
from statemachine.diagram.renderer import Renderer
from statemachine.diagram.surveyed import card_named, causes_of, without_host_functions
from statemachine.errors import InputError
from statemachine.records import Snapshot, Trace, trace_of
from statemachine.simulation.findings import card_name
from statemachine.simulation.wording import shortened
from statemachine.times import format_duration, format_time, parse_time

_HEADER_HEIGHT = 122
_NARROWEST = 720
_MOST_MOVES = 50
_LIVE, _TAKEN = "#0550ae", "#d1242f"
_STYLE = f"""<style>
.sm-text{{font-family:{FONT};fill:{INK};font-size:{SMALL}px}}
.sm-muted{{fill:{MUTED}}}
.sm-badge{{font-family:{FONT};font-size:{SMALL}px;font-weight:bold;fill:#fff;text-anchor:middle}}
.sm-now path,.sm-beneath path{{stroke:{_LIVE};stroke-width:4}}
.sm-now path{{fill:#fff8c5}}
.sm-beneath path{{stroke-dasharray:7 4}}
.sm-around path,.node.sm-around polygon{{stroke:{_LIVE};stroke-width:2}}
.edge.sm-taken path{{stroke:{_TAKEN};stroke-width:3.5}}
.edge.sm-taken polygon{{stroke:{_TAKEN};fill:{_TAKEN};stroke-width:3}}
.node.sm-taken polygon,.row.sm-taken polygon{{fill:#ffebe9}}
</style>"""
_ELEMENT = re.compile(r'<g id="(((?:state|move)-\d+)[^"]*)" class="(\w+)()"')
# Graphviz gives a cell of a table no class, and its own prefix to the id.
_ROW = re.compile(r'<g id="a_(move-\d+-in-\d+)">')
_OUTLINE = re.compile(r' (?:d|points)="([^"]*)"')
_POINT = re.compile(r"(-?[\d.]+),(-?[\d.]+)")


class _Point(NamedTuple):
    x: float
    y: float


class Layout:
    """The full chart or a card, cut at each place where a frame may add a class."""

    def __init__(self, definition: Definition, drawing: str, *, is_card: bool = False) -> None:
        self._is_card = is_card
        self._states = {path: f"state-{number}" for number, path in enumerate(definition.states)}
        self.overview = drawing[drawing.index("<svg") :]
        width, height = map(float, re.findall(r'viewBox="\S+ \S+ (\S+) (\S+)"', drawing)[0])
        self._size = _Point(max(width, _NARROWEST), height + _HEADER_HEIGHT)
        body = drawing[drawing.index("<g ") : drawing.rindex("</g>")]
        body = re.sub(r"<!--.*?-->\n?|<title>.*?</title>\n?", "", body, flags=re.DOTALL)
        body = body.replace("&#45;", "-")
        self._pieces: list[str] = []
        self._slots: dict[str, list[int]] = {}
        self._anchors: dict[str, list[_Point]] = {}
        # By state or transition, the id of the element that a viewer should bring into view.
        self._ids: dict[str, str] = {}
        self._cut(_ROW.sub(r'<g id="\1" class="row">', body))

    def _cut(self, body: str) -> None:
        position = 0
        for element in _ELEMENT.finditer(body):
            id_, name, kind = element.group(1, 2, 3)
            self._pieces += [body[position : element.start(4)], ""]
            self._slots.setdefault(name, []).append(len(self._pieces) - 1)
            position = element.start(4)
            outline = _OUTLINE.search(body, position)
            points = _POINT.findall(outline[1]) if outline else []
            if points and kind != "edge":
                xs, ys = [float(x) for x, _ in points], [float(y) for _, y in points]
                # A badge sits at the top right of a state, or the top left of a transition's label.
                x = max(xs) - 38 if name.startswith("state") else min(xs) - 4
                self._anchors.setdefault(name, []).append(_Point(x, min(ys)))
                self._ids[name] = id_
        self._pieces.append(body[position:])

    def frame(self, definition: Definition, snapshot: Snapshot) -> str:
        pieces, badges, trace = self._pieces.copy(), list[str](), trace_of(snapshot)
        marks = (
            {CENTRE: ("now", "now")} if self._is_card else self._state_marks(definition, snapshot)
        )
        # Transitions are numbered by version, so moves made before an edit go unmarked.
        taken = trace.transitions[:_MOST_MOVES] if trace.version == definition.digest[:12] else []
        for name, (style, word) in marks.items():
            for slot in self._slots.get(name, ()):
                pieces[slot] = f" sm-{style}"
            if word:
                badges += (_badge(at, word, _LIVE) for at in self._anchors.get(name, ()))
        for number, transition in enumerate(taken, 1):
            for slot in self._slots.get(name := f"move-{transition}", ()):
                pieces[slot] = " sm-taken"
            badges += (_badge(at, str(number), _TAKEN) for at in self._anchors.get(name, ()))
        (width, height), header = self._size, self._header(definition, snapshot, trace)
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
            f' width="{width:.0f}pt" height="{height:.0f}pt" '
            f'viewBox="0 0 {width:.0f} {height:.0f}" role="img"'
            f" {self._for_viewer(definition, snapshot, marks, taken)}>"
            f'{_STYLE}<rect width="100%" height="100%" fill="#fff"/>{header}'
            f'<g transform="translate(0 {_HEADER_HEIGHT})">{"".join(pieces + badges)}'
            f"</g></g></svg>\n"
        )

    def _for_viewer(
        self,
        definition: Definition,
        snapshot: Snapshot,
        marks: dict[str, tuple[str, str]],
        taken: list[int],
    ) -> str:
        """What to keep in view, the most important first: what moved, what shows, and why."""
        if self._is_card:
            return 'data-fit="width"'
        states, transitions = definition.states, definition.transitions
        targets = (states[it] for id_ in reversed(taken) for it in transitions[id_].targets)
        entered = [target.parent if target.is_history else target.path for target in targets]
        names = [
            self._states[leaf]
            for path in entered
            for leaf in snapshot.configuration
            if not path or f"{leaf}.".startswith(f"{path}.")
        ]
        names += (name for name, (style, _) in marks.items() if style == "now")
        names += (f"move-{transition}" for transition in taken)
        ids = dict.fromkeys(self._ids[name] for name in names if name in self._ids)
        return f'data-follow="{" ".join(ids)}"'

    def _state_marks(
        self, definition: Definition, snapshot: Snapshot
    ) -> dict[str, tuple[str, str]]:
        """For each active state's element, its style and the word on its badge."""
        active = _active(definition, snapshot)
        showing = _showing_overlay(definition, active) or definition.states[ROOT]
        marks = {self._states[path]: ("around", "") for path in sorted(active)}
        for leaf in active.intersection(snapshot.configuration):
            top = definition.lineage(leaf)[-1]
            hidden = ("beneath", "open" if top.kind == "overlay" else "beneath")
            marks[self._states[leaf]] = ("now", "now") if top is showing else hidden
        return marks

    def _header(self, definition: Definition, snapshot: Snapshot, trace: Trace) -> str:
        title, *rows = heading(definition, snapshot, trace)
        fits = int(self._size.x - 40) // 7
        title = html.escape(shortened(title, fits * 7 // 13))
        return (
            f"<title>{title}</title>"
            f'<rect width="100%" height="{_HEADER_HEIGHT - 4}" fill="#f6f8fa"/>'
            f'<text class="sm-text" x="18" y="30" style="font-size:20px;font-weight:bold">'
            f"{title}</text>"
        ) + "".join(
            f'<text class="sm-text{"" if index else " sm-muted"}" x="18" y="{50 + 18 * index}">'
            f"{html.escape(shortened(row, fits))}</text>"
            for index, row in enumerate(rows)
        )


def heading(definition: Definition, snapshot: Snapshot, trace: Trace) -> list[str]:
    """A frame's title, and the lines below it."""
    at, state = parse_time(snapshot.updated_at), with_glyph(definition, snapshot.state)
    over = f" (over {snapshot.beneath})" if snapshot.beneath else ""
    doubt = f" · confidence {snapshot.confidence:g}" if snapshot.confidence < 1 else ""
    meaning = definition.reasons.get(snapshot.reason)
    why = " — ".join(filter(None, (snapshot.reason, meaning, snapshot.note)))
    moves = [f"{number}. {_worded(move)}" for number, move in enumerate(snapshot.moves[:9], 1)]
    timers = [
        f"{timer.name} in {format_duration(max(0, timer.deadline - at))}"
        for timer in sorted(trace.timers, key=lambda timer: timer.deadline)[:12]
    ]
    return [
        f"{shortened(snapshot.agent, 30)}: {state}{over}",
        f"#{snapshot.seq} · {format_time(at)} · {snapshot.event or 'start'}{doubt}",
        f"Reason: {why}",
        f"Moves: {', '.join(moves) or 'none; only the view changed'}",
        f"Timers: {', '.join(timers) or 'none'}",
    ]


def _active(definition: Definition, snapshot: Snapshot) -> set[str]:
    """A snapshot from before an edit may name states that are gone."""
    leaves = (leaf for leaf in snapshot.configuration if leaf in definition.states)
    return {state.path for leaf in leaves for state in definition.lineage(leaf)}


def _showing_overlay(definition: Definition, active: set[str]) -> State | None:
    opened = (overlay for overlay in definition.overlays if overlay.path in active)
    return next((overlay for overlay in opened if active.intersection(overlay.covers)), None)


def _worded(move: dict[str, str | None]) -> str:
    if move["to"] is None:
        return f"{move['from']} closes"
    return f"{move['from']} → {move['to']}" if move["from"] else f"→ {move['to']}"


def _badge(at: _Point, word: str, color: str) -> str:
    width = 10 + 8 * len(word)
    return (
        f'<rect x="{at.x - width / 2:.1f}" y="{at.y - 8:.1f}" width="{width}" height="16"'
        f' rx="8" fill="{color}"/>'
        f'<text class="sm-badge" x="{at.x:.1f}" y="{at.y + 4:.1f}">{word}</text>'
    )


def layout_of(definition: Definition, card: Card | None = None) -> Layout:
    definition = without_host_functions(definition)
    return cached(definition, ("layout", card and card.name), lambda: _laid_out(definition, card))


def _laid_out(definition: Definition, card: Card | None) -> Layout:
    with Renderer() as renderer:
        if card:
            source = card_dot(definition, card)
        else:
            source = stacked(chart_parts(definition, causes_of(definition), renderer))
        return Layout(definition, renderer.render(source, "svg").decode(), is_card=bool(card))


def card_of(definition: Definition, snapshot: Snapshot) -> Card:
    overlay = _showing_overlay(definition, _active(definition, snapshot))
    return card_named(without_host_functions(definition), card_name(snapshot.state, overlay))


def render_svg(
    definition: Definition, snapshot: Snapshot | None = None, *, card: bool = False
) -> str:
    """Draws the machine as SVG text, highlighting a snapshot's states, moves, reason and timers.

    With `card`, it draws the card of the snapshot's public state instead of the full chart. The
    first call for each drawing is slow, because Graphviz lays it out and causes are found by
    simulation. That never calls your host functions. Raises DiagramError.
    """
    if snapshot is None:
        if card:
            raise InputError("a card is drawn for a snapshot, and none was given")
        return layout_of(definition).overview
    layout = layout_of(definition, card_of(definition, snapshot) if card else None)
    return layout.frame(definition, snapshot)
