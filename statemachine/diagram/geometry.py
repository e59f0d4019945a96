"""Judges a layout, from the JSON in which Graphviz says where it has put each line and text.

A point is a complex number.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from math import floor
from typing import Any, NamedTuple

from statemachine.diagram.markup import PAD, SMALL

# In points. Shown 1,100 px wide, a picture no wider than this has no text under 11 px.
WIDEST = 100 * SMALL
# Two arrows share a stretch if they stay this close for this long. Lines that only cross do not.
_CLOSE, _STRETCH = 3 + 3j, 20
_ROUND_A_TIP, _BESIDE = 4 + 4j, 7 + 7j
# The distance between an arrow's points, and the side of a `_Grid` square, which exceeds the above.
_STEP, _SQUARE = 2, 12


class Geometry(NamedTuple):
    """Arrows and groups are named by their ids."""

    width: float
    height: float
    # The arrows that cross text or share a stretch, and the groups whose titles are crossed.
    bad_arrows: set[str]
    crossed_titles: set[str]
    # Lesser faults: arrows that cross, or run close beside one another or along a group's border.
    blemishes: int

    @property
    def is_readable(self) -> bool:
        return self.width <= WIDEST and not self.bad_arrows and not self.crossed_titles


class _Grid:
    """The points of all arrows, filed in squares so that those near a place are quick to find."""

    def __init__(self, arrows: dict[str, list[complex]]) -> None:
        self._squares: dict[tuple[int, int], dict[str, list[complex]]] = defaultdict(dict)
        for name, points in arrows.items():
            for point in points:
                self._squares[_square(point)].setdefault(name, []).append(point)

    def arrows_in(self, centre: complex, reach: complex) -> set[str]:
        """Those with a point in the box that reaches this far to each side, and up and down."""
        (left, bottom), (right, top) = _square(centre - reach), _square(centre + reach)
        return {
            name
            for square in product(range(left, right + 1), range(bottom, top + 1))
            if square in self._squares
            for name, points in self._squares[square].items()
            for point in points
            if abs(point.real - centre.real) <= reach.real
            and abs(point.imag - centre.imag) <= reach.imag
        }

    def crowded_squares(self) -> set[tuple[int, int]]:
        """Those in or next to which there are several arrows. Most of an arrow runs alone."""
        around: dict[tuple[int, int], set[str]] = defaultdict(set)
        for (column, row), arrows in self._squares.items():
            for square in product(range(column - 1, column + 2), range(row - 1, row + 2)):
                around[square].update(arrows)
        return {square for square, arrows in around.items() if len(arrows) > 1}


def _square(point: complex) -> tuple[int, int]:
    return floor(point.real / _SQUARE), floor(point.imag / _SQUARE)


def measure(layout: bytes) -> Geometry:
    graph = json.loads(layout)
    edges = {edge["id"]: edge for edge in graph.get("edges", ()) if "_draw_" in edge}
    arrows = {name: list(_points(edge)) for name, edge in edges.items()}
    grid = _Grid(arrows)
    bad, titles, crossings, along_borders = set[str](), set[str](), 0, 0
    crowded = grid.crowded_squares()

    def others_near(name: str, points: list[complex], reach: complex) -> Counter[str]:
        at_risk = (point for point in points if _square(point) in crowded)
        return Counter(it for point in at_risk for it in grid.arrows_in(point, reach) - {name})

    for name, points in arrows.items():
        near, beside = others_near(name, points, _CLOSE), others_near(name, points[::4], _BESIDE)
        crossings += len(near) + sum(count * 4 * _STEP >= 3 * _STRETCH for count in beside.values())
        if any(count * _STEP >= _STRETCH for count in near.values()):
            bad.add(name)
        # An arrowhead that another arrow touches could belong to either.
        if others_near(name, [*_tips(edges[name]).values()], _ROUND_A_TIP):
            bad.add(name)
    for item in graph.get("objects", ()):
        crossing = {name for box in _text_boxes(item) for name in grid.arrows_in(*box)}
        if "pos" in item:
            # An arrow that grazes a box seems to end there.
            size = complex(float(item["width"]), float(item["height"])) * 72
            grazing = grid.arrows_in(_point(item["pos"]), size / 2 + 1 + 1j)
            ends = ((it, (edges[it]["tail"], edges[it]["head"])) for it in grazing)
            bad |= crossing | {name for name, nodes in ends if item["_gvid"] not in nodes}
        elif "bb" in item:
            along_borders += _along_border(arrows, *map(float, item["bb"].split(",")))
            if crossing:
                titles.add(item["id"])
    width, height = map(float, graph["bb"].split(",")[2:])
    return Geometry(width + 2 * PAD, height, bad, titles, crossings // 2 + 2 * along_borders)


def _along_border(
    arrows: dict[str, list[complex]], left: float, bottom: float, right: float, top: float
) -> int:
    gap = _CLOSE.real
    lengths = (
        _STEP
        * sum(
            left - gap <= at.real <= right + gap
            and bottom - gap <= at.imag <= top + gap
            and not (left + gap < at.real < right - gap and bottom + gap < at.imag < top - gap)
            for at in points
        )
        for points in arrows.values()
    )
    return sum(length >= 2 * _STRETCH for length in lengths)


def _text_boxes(item: dict[str, Any]) -> Iterator[tuple[complex, complex]]:
    """The centre, and half the width and height, of each line of the item's label."""
    size = SMALL
    for op in item.get("_ldraw_", ()):
        size = op.get("size", size)
        if op["op"] == "T":
            shift = op["width"] * {"l": 0.5, "c": 0, "r": -0.5}[op["align"]]
            centre = complex(*op["pt"]) + complex(shift, 0.35 * size)
            yield centre, complex(op["width"] / 2 + 2, 0.7 * size)


def _point(text: str) -> complex:
    return complex(*map(float, text.split(",")))


def _tips(edge: dict[str, Any]) -> dict[str, complex]:
    """Of the arrowheads at its start, `s`, and its end, `e`."""
    return {it[0]: _point(it[2:]) for it in edge.get("pos", "").split() if it[0] in "se"}


def _points(edge: dict[str, Any]) -> Iterator[complex]:
    """Along its line and its arrowheads, `_STEP` apart."""
    tips, ahead = _tips(edge), 0.0
    line = (it for op in edge["_draw_"] if op["op"] == "b" for it in _flattened(op["points"]))
    corners = [it for it in (tips.get("s"), *line, tips.get("e")) if it is not None]
    for start, end in pairwise(corners):
        length = abs(end - start)
        while ahead < length:
            yield start + (end - start) * ahead / length
            ahead += _STEP
        ahead -= length


def _flattened(controls: list[list[float]]) -> Iterator[complex]:
    """A chain of cubic Bézier curves as short straight lines."""
    points = [complex(*point) for point in controls]
    for index in range(0, len(points) - 3, 3):
        a, b, c, d = points[index : index + 4]
        for t in (step / 12 for step in range(13)):
            yield (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
