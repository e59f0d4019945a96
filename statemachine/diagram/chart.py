"""Divides a machine into pictures that can be read, by trying layouts and measuring them.

A picture that fails is simplified: first a few arrows become rows in their boxes, then its groups
are closed and get pictures of their own, and last any arrow may become a row. A column of boxes
with no arrows cannot fail, so the search ends.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from statemachine.definition.model import ROOT, Definition
from statemachine.diagram.causes import Causes
from statemachine.diagram.dot import Drawing, Marks
from statemachine.diagram.geometry import WIDEST, Geometry, measure
from statemachine.diagram.legend import legend
from statemachine.diagram.markup import PAD, new_graph
from statemachine.diagram.picture import Arrow, Contents, Picture, subtree
from statemachine.diagram.renderer import Renderer
from statemachine.errors import DiagramError

# A picture with more than these is not even tried, which also bounds the time of each layout.
_MOST_ARROWS, _MOST_BOXES = 28, 20
_FEW_ROWS = 2
_SHUFFLES = 16
# In points: how much taller a layout may be, to avoid one blemish.
_COST_OF_A_BLEMISH = 150
_GAP = 24
_LEGEND_WIDTHS = (116, 90, 60)
_ABOUT_ARROWS = (
    "Any one of an arrow's causes, in bold, takes it if its guard (“when”) holds. Numbered guards"
    " are tried in order. An arrow from a group's border applies in every state of the group."
)
_ABOUT_OVERLAYS = (
    "An overlay hides the states that it covers, which carry on beneath it. When it closes, the"
    " state beneath shows again."
)
_ABOUT_FLAGS = "Each of these is open or closed by itself, and hides no state."
_ABOUT_CLOSED = "A deep box holds other states, and has a picture of its own."
_POSITIONS = re.compile(r'(?<=[\t\[])(pos|bb|lp)="((?:[-\d.,es ]|\\\n)+)"')
_POINT = re.compile(r"(-?[\d.]+(?:e-?\d+)?),(-?[\d.]+(?:e-?\d+)?)")


class Part(NamedTuple):
    """One picture, as DOT in which Graphviz has placed everything."""

    title: str
    source: str
    # False for the overview, the overlays and the legend.
    is_detail: bool = False


def chart_parts(
    definition: Definition, causes: Causes, renderer: Renderer, marks: Marks | None = None
) -> list[Part]:
    """The main states, the inside of any that are closed, the overlays, and the legend."""
    search = _LayoutSearch(definition, causes, marks or Marks(), renderer)
    main = subtree(definition.states, ROOT)
    parts = list(
        search.parts(Picture(main, title=definition.name, remark=_ABOUT_ARROWS), is_detail=False)
    )
    if overlays := definition.overlays:
        names = [overlay.name for overlay in overlays if overlay.covers]
        remark = _ABOUT_OVERLAYS if names else _ABOUT_FLAGS
        if len(names) > 1:
            remark += f" If several are open, the first of these wins: {', '.join(names)}."
        states = tuple(
            path for overlay in overlays for path in subtree(definition.states, overlay.path)
        )
        parts += search.parts(Picture(states, title="Overlays", remark=remark), is_detail=False)
    for width in _LEGEND_WIDTHS:
        graph = new_graph()
        label = marks.caption if marks and marks.caption else legend(definition, width)
        graph.node("legend", label, shape="plain", style="", tooltip=" ")
        source = renderer.render(graph.source, "dot").decode()
        if _size(source)[0] + 2 * PAD <= WIDEST:
            break
    return [*parts, Part("Legend", source)] if label else parts


def bare_parts(definition: Definition, causes: Causes, renderer: Renderer) -> list[Part]:
    """Only the main states, with no heading."""
    search = _LayoutSearch(definition, causes, Marks(), renderer)
    return list(search.parts(Picture(subtree(definition.states, ROOT)), is_detail=False))


def stacked(parts: Sequence[Part]) -> str:
    """One graph with each part below the last. Graphviz's `nop2` draws it without moving any."""
    bodies, widest, height = [], 0.0, 0.0
    for number, part in enumerate(reversed(parts)):
        width, own_height = _size(part.source)
        body = _raised(part.source[part.source.index("{") + 1 :], height)
        # As a cluster, it keeps its title and its defaults to itself.
        bodies.append(f"subgraph cluster_part_{number} {{\n\tgraph [pencolor=none];{body}")
        widest, height = max(widest, width), height + own_height + _GAP
    height -= _GAP
    # Without a viewport, Graphviz would widen the picture to the curves' control points.
    viewport = f"{widest + 2 * PAD:.0f},{height + 2 * PAD:.0f},1,{widest / 2:.1f},{height / 2:.1f}"
    graph = new_graph(layout="nop2", notranslate="true", viewport=viewport)
    graph.body += reversed(bodies)
    return str(graph.source)


def _size(source: str) -> list[float]:
    box = next(found[2] for found in _POSITIONS.finditer(source) if found[1] == "bb")
    return [float(number) for number in box.split(",")[2:]]


def _raised(source: str, by: float) -> str:
    def moved(found: re.Match[str]) -> str:
        points = found[2].replace("\\\n", "")
        points = _POINT.sub(lambda it: f"{it[1]},{float(it[2]) + by:.2f}", points)
        return f'{found[1]}="{points}"'

    return _POSITIONS.sub(moved, source)


class _Attempt(NamedTuple):
    picture: Picture
    source: str
    geometry: Geometry

    @property
    def cost(self) -> tuple[float, float]:
        found = self.geometry
        faults = len(found.bad_arrows) + len(found.crossed_titles)
        excess = max(0, found.width - WIDEST)
        return (
            faults + excess / 50,
            found.height + found.width / 3 + _COST_OF_A_BLEMISH * found.blemishes,
        )


class _LayoutSearch:
    def __init__(
        self, definition: Definition, causes: Causes, marks: Marks, renderer: Renderer
    ) -> None:
        self._definition, self._causes, self._marks = definition, causes, marks
        self._renderer = renderer
        self._numbers = {path: number for number, path in enumerate(definition.states)}

    def parts(self, picture: Picture, *, is_detail: bool) -> Iterator[Part]:
        groups = sorted(
            self._groups(picture), key=lambda path: len(subtree(self._definition.states, path))
        )
        while not (whole := self._readable(picture)) and groups:
            picture = self._closed(picture, groups.pop())
        attempts = [whole] if whole else self._in_slices(picture)
        for attempt in attempts:
            source = self._renderer.render(attempt.source, "dot").decode()
            yield Part(attempt.picture.title, source, is_detail)
        for path in sorted(picture.closed, key=self._numbers.__getitem__):
            inside = Picture(
                subtree(self._definition.states, path),
                title=f"Inside {self._definition.label(path)}",
            )
            yield from self.parts(inside, is_detail=True)

    def _arrows(self, picture: Picture) -> list[Arrow]:
        return Contents(self._definition, picture).arrows

    def _readable(self, picture: Picture) -> _Attempt | None:
        """A readable layout in which few arrows have become rows, if there is one."""
        if len(picture.states) > _MOST_BOXES or len(self._arrows(picture)) > _MOST_ARROWS:
            return None
        best = self._fitted(picture, _FEW_ROWS)
        return best if best and best.geometry.is_readable else None

    def _groups(self, picture: Picture) -> list[str]:
        """Those that could be closed: the outermost that have a sibling."""
        states = self._definition.states
        level = [it for it in picture.states if states[it].parent not in picture.states]
        while len(level) == 1:
            level = list(states[level[0]].children)
        return [path for path in level if states[path].children]

    def _closed(self, picture: Picture, path: str) -> Picture:
        hidden = set(subtree(self._definition.states, path)[1:])
        remark = picture.remark if picture.closed else f"{picture.remark} {_ABOUT_CLOSED}"
        states = tuple(it for it in picture.states if it not in hidden)
        return replace(picture, states=states, closed=picture.closed | {path}, remark=remark)

    def _in_slices(self, picture: Picture) -> Iterator[_Attempt]:
        """For a picture with no group left to close. Each slice is a run of its states."""
        count = -(-len(picture.states) // _MOST_BOXES)
        size = -(-len(picture.states) // count)
        for number in range(count):
            states = picture.states[number * size : (number + 1) * size]
            title = f"{picture.title}, {number + 1} of {count}" if count > 1 else picture.title
            part = replace(picture, states=states, closed=picture.closed & {*states}, title=title)
            if (excess := len(self._arrows(part)) - _MOST_ARROWS) > 0:
                part = self._with_rows(part, excess)
            # If Graphviz failed on every layout, `_measured` raises its error.
            yield self._fitted(part, _MOST_ARROWS, is_quick=count > 2) or self._measured(part)

    def _fitted(
        self, picture: Picture, most_rows: int, *, is_quick: bool = False
    ) -> _Attempt | None:
        """The best layout, with up to `most_rows` arrows turned into rows if none is readable."""
        best, rows = self._best(self._alternatives(picture, is_quick=is_quick)), 0
        while best and not best.geometry.is_readable and rows < most_rows:
            count = max(1, rows)
            simpler = self._with_rows(best.picture, count, best.geometry.bad_arrows)
            variants = [simpler, *self._alternatives(simpler, is_quick=True)]
            best, rows = self._best(variants) or best, rows + count
        return best

    def _with_rows(self, picture: Picture, count: int, bad: set[str] | None = None) -> Picture:
        """The arrows that become rows are the bad ones, and then those that reach farthest."""
        ids = {int(name.split("-")[1]) for name in bad or ()}
        arrows = sorted(
            self._arrows(picture),
            key=lambda it: (
                it.transition.id not in ids,
                -abs(self._numbers[it.source] - self._numbers[it.target]),
            ),
        )
        return replace(
            picture, written=picture.written | {it.transition.id for it in arrows[:count]}
        )

    def _alternatives(self, picture: Picture, *, is_quick: bool) -> list[Picture]:
        """Four regular layouts, the most compact first, and then shuffled ones."""
        picture = replace(picture, title_sides={})
        regular = [
            replace(picture, columns=columns, is_staggered=is_staggered, seed=0)
            for columns, is_staggered in ((0, False), (0, True), (2, True), (1, False))
        ]
        seeds = () if is_quick else range(1, _SHUFFLES + 1)
        return regular + [replace(regular[seed % len(regular)], seed=seed) for seed in seeds]

    def _best(self, pictures: list[Picture]) -> _Attempt | None:
        best = None
        for number, picture in enumerate(pictures):
            # Graphviz crashes on a few layouts of nested groups.
            with suppress(DiagramError):
                attempt = self._with_clear_titles(self._measured(picture))
                best = min(attempt, best or attempt, key=lambda it: it.cost)
            # The first is the most compact. If it is flawed, the first four are all compared.
            found = best and best.geometry
            if found and found.is_readable and not found.blemishes and number not in (1, 2):
                break
        return best

    def _with_clear_titles(self, attempt: _Attempt) -> _Attempt:
        """Moves each crossed title along its border, which moves nothing else."""
        for side in "rc":
            found = attempt.geometry
            if found.crossed_titles and not found.bad_arrows and found.width <= WIDEST:
                paths = list(self._definition.states)
                moved = {paths[int(name.split("-")[1])]: side for name in found.crossed_titles}
                sides = {**attempt.picture.title_sides, **moved}
                attempt = self._measured(replace(attempt.picture, title_sides=sides))
        return attempt

    def _measured(self, picture: Picture) -> _Attempt:
        drawing = Drawing(self._definition, picture, self._causes, self._marks)
        source = str(drawing.graph().source)
        return _Attempt(picture, source, measure(self._renderer.render(source, "json")))
