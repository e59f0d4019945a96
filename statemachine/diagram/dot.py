"""States and transitions as DOT. In an SVG, they are `state-N` by their order, and `move-ID`.

A transition's label is a node on its arrow, and a group's own rules are a node inside it, since
Graphviz steers arrows round nodes but not round the labels of edges and clusters. A transition
that has no arrow is a row in the box of its source.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple

from graphviz import Digraph

from statemachine.definition.model import ROOT, Definition, State, Transition
from statemachine.diagram import labels
from statemachine.diagram.causes import Causes, worded_causes
from statemachine.diagram.labels import ARROW_WIDTH, BOX_WIDTH
from statemachine.diagram.legend import legend
from statemachine.diagram.markup import (
    FAINT,
    INK,
    MUTED,
    NORMAL,
    framed,
    lines,
    new_graph,
    table,
    tooltip,
)
from statemachine.diagram.picture import Arrow, Contents, Picture, holds, is_start
from statemachine.simulation.wording import either

Mark = Literal["added", "removed", "changed", "affected"]
MARKS: dict[Mark | None, tuple[str, dict[str, str]]] = {
    None: ("", {}),
    "added": ("[added]", {"color": "#1a7f37", "penwidth": "3"}),
    "removed": ("[removed]", {"color": "#cf222e", "penwidth": "3"}),
    "changed": ("[changed]", {"color": "#bf8700", "penwidth": "3"}),
    "affected": ("[affected]", {"color": "#bf8700", "penwidth": "1.4"}),
}
_DEPTH_FILLS = ("#f6f8fa", "#ffffff")
_ARROW_LABEL = {
    "color": FAINT,
    "style": "filled",
    "margin": "0.07,0.04",
    "height": "0",
    "width": "0",
}
_START = {"label": "", "shape": "point", "width": "0.12", "color": INK, "fillcolor": INK}


@dataclass(frozen=True)
class Marks:
    """States by path and transitions by id, to set apart in a comparison."""

    states: Mapping[str, Mark] = field(default_factory=dict)
    transitions: Mapping[int, Mark] = field(default_factory=dict)
    # Graphviz markup to stand above the diagram, in place of the legend below it.
    caption: str = ""


def to_dot(definition: Definition, marks: Marks | None = None, causes: Causes | None = None) -> str:
    """The whole machine as one graph, however large. It needs neither Graphviz nor a survey."""
    marks = marks or Marks()
    whole = Picture(tuple(definition.states))
    graph = Drawing(definition, whole, causes or worded_causes(definition), marks).graph()
    label, side = (marks.caption, "t") if marks.caption else (legend(definition), "b")
    graph.attr(label=label, labelloc=side, labeljust="l")
    return str(graph.source)


class _End(NamedTuple):
    node: str
    # The cluster at whose border the arrow stops, if any.
    border: str = ""


class Drawing:
    def __init__(
        self, definition: Definition, picture: Picture, causes: Causes, marks: Marks
    ) -> None:
        self._definition, self._picture = definition, picture
        self._causes, self._marks = causes, marks
        self._numbers = {path: number for number, path in enumerate(definition.states)}
        self._contents = contents = Contents(definition, picture)
        self._inner = contents.inner
        self._ends = Counter(end for it in contents.arrows for end in (it.source, it.target))
        self._with_starts = {
            it.source for it in contents.arrows if is_start(definition, it.transition)
        }
        # Groups with an arrow to or from a state inside them, which cannot end at their border.
        self._with_arrows = {
            outer
            for it in contents.arrows
            if not is_start(definition, it.transition)
            for outer, inner in ((it.source, it.target), (it.target, it.source))
            if self._inner[outer] and holds(definition, outer, inner)
        }
        groups = (definition.states[path] for path in picture.states if self._inner[path])
        self._ports = {group.path: self._port_rows(group) for group in groups}
        self._chance = Random(picture.seed)
        self._columns = {
            path: self._chance.choice((0, 1, 2, picture.columns))
            if picture.seed
            else picture.columns
            for path in (None, *picture.states)
        }
        self._edges: list[tuple[str, str, dict[str, str]]] = []
        self._labels: dict[str | None, list[tuple[str, dict[str, str]]]] = defaultdict(list)

    def graph(self) -> Digraph:
        graph = new_graph(compound="true", nodesep="0.2", ranksep="0.36", mclimit="4")
        arrows = self._contents.arrows.copy()
        if self._picture.seed:
            self._chance.shuffle(arrows)
        for turn, arrow in enumerate(arrows):
            self._arrow(arrow, is_low=self._picture.is_staggered and turn % 2 == 1)
        self._children(graph, None, 0)
        for tail, head, attributes in self._edges:
            graph.edge(tail, head, **attributes)
        rows = lines(self._picture.title, 70, 2, size=18, tag="b")
        rows += lines(self._picture.remark, 84, 4, color=MUTED)
        graph.attr(label=table(rows, "left", padding=6), labelloc="t", labeljust="l")
        return graph

    def _name(self, role: str, path: str) -> str:
        """A closed group is drawn open in another picture, and names must not clash with that."""
        role = "closed" if path in self._picture.closed else role
        return f"{role}_{self._numbers[path]}"

    def _children(self, graph: Digraph, path: str | None, depth: int) -> None:
        for child in self._inner[path]:
            self._state(graph, self._definition.states[child], depth)
        for name, attributes in self._labels[path]:
            graph.node(name, **attributes)
        if columns := self._columns[path]:
            children = self._proper_children(path)
            for upper, lower in zip(children, children[columns:], strict=False):
                self._keep_above(self._inside(upper, -1), self._tops(lower))

    def _state(self, graph: Digraph, state: State, depth: int) -> None:
        definition, path = self._definition, state.path
        word, style = MARKS[self._marks.states.get(path)]
        suffix = "-closed" if path in self._picture.closed else ""
        own = labels.colors(public := labels.public_of(definition, state)) | {
            "id": f"state-{self._numbers[path]}{suffix}",
            "tooltip": tooltip(*labels.state_hint(definition, state)),
            "penwidth": "1.4" if public else "1",
        }
        title = labels.title_rows(definition, state, word)
        if path == ROOT:
            self._group(graph, state, depth)
        elif not self._inner[path]:
            graph.node(self._name("state", path), **own | self._box(state, title) | style)
        else:
            is_region = definition.states[state.parent or ROOT].kind == "parallel"
            own |= {} if public else {"fillcolor": _DEPTH_FILLS[depth % 2]}
            with graph.subgraph(name=self._name("cluster", path)) as cluster:
                cluster.attr(
                    label=table(title),
                    style="rounded,filled,dashed" if is_region else "rounded,filled",
                    labeljust=self._picture.title_sides.get(path, "l"),
                    labelloc="t",
                    margin="10",
                    pencolor=(own | style)["color"],
                    **own | style,
                )
                self._group(cluster, state, depth + 1)

    def _box(self, state: State, title: list[str]) -> dict[str, str]:
        rows = labels.state_rows(self._definition, state)
        if state.is_history:
            symbol = "H*" if state.kind == "deep_history" else "H"
            rows = lines(f"{symbol}: back to where it was", 14, 2, color=MUTED)
        shape = {"penwidth": "3.5"} if state.kind == "final" else {}
        if state.path in self._picture.closed:
            names = either((self._definition.states[it].name for it in state.children), "and")
            rows += lines(f"holds {names}", BOX_WIDTH, 4)
            shape = {"shape": "box3d", "style": "filled", "fillcolor": _DEPTH_FILLS[0]}
        # Arrows aim at a box's centre, so many of them need a wide box to keep their ends apart.
        shape["width"] = f"{min(max(0.75, 0.4 * self._ends[state.path]), 5):g}"
        return {"label": table([*title, *rows, *self._written(state.path)])} | shape

    def _group(self, graph: Digraph, state: State, depth: int) -> None:
        path = state.path
        if path in self._with_starts:
            graph.node(self._name("start", path), tooltip="start", **_START)
        if rows := self._ports.get(path):
            hint = tooltip(*labels.state_hint(self._definition, state))
            port = self._name("port", path)
            graph.node(port, table(rows), style="rounded,dotted", height="0.3", tooltip=hint)
            if path != ROOT:
                self._keep_above(port, self._tops(path, has_port=False))
            elif path not in self._with_arrows:
                # At the top, it would push the states that a reader wants first off the screen.
                self._keep_above(self._inside(ROOT, -1), [port])
        self._children(graph, path, depth)

    def _port_rows(self, state: State) -> list[str]:
        """The rows of a group's port: a node at its top, for its own rules and arrows."""
        is_overlay, has_arrows = state.kind == "overlay", state.path in self._with_arrows
        rows = labels.state_rows(self._definition, state, has_meaning=is_overlay)
        rows += self._written(state.path)
        if has_arrows or (rows and not is_overlay):
            name = state.name or self._definition.name
            return lines(f"anywhere in {name}", BOX_WIDTH, 2, color=MUTED) + rows
        return rows

    def _written(self, path: str) -> Iterator[str]:
        """Rows for the transitions into and out of `path` that have no arrow."""
        if origins := self._contents.entries[path]:
            yield from lines(f"← from {either(origins)}", BOX_WIDTH, 6)
        if targets := self._contents.exits[path]:
            yield from lines(f"→ also to {either(targets)}", BOX_WIDTH, 6)
        for transition in sorted(self._contents.rows[path], key=lambda it: it.kind != "open"):
            names = either(map(self._definition.label, transition.targets), "and")
            verb = {"open": "opens", "close": "closes"}.get(transition.kind, "")
            rows = lines(verb, BOX_WIDTH, 1, tag="u")
            rows += self._words(transition, path, None, BOX_WIDTH)
            if not verb:
                end = "starts in" if is_start(self._definition, transition) else "→"
                rows += lines(f"{end} {names}" if names else "↻ stays", BOX_WIDTH, 3, size=NORMAL)
            id_ = f"move-{transition.id}-in-{self._numbers[path]}"
            color = MARKS[self._marks.transitions.get(transition.id)][1].get("color")
            yield framed(rows, id_, self._hint(transition), color)

    def _words(
        self, transition: Transition, source: str, target: str | None, width: int
    ) -> list[str]:
        """Its label, with the real ends where `source` or `target` only stands for them."""
        definition = self._definition
        rows = lines(MARKS[self._marks.transitions.get(transition.id)][0], width, 1, tag="b")
        rows += labels.transition_rows(definition, transition, self._causes[transition.id], width)
        if source != transition.source:
            rows += lines(f"from {definition.label(transition.source)}", width, 2)
        if target is not None and target not in transition.targets:
            inner = (it for it in transition.targets if holds(definition, target, it))
            rows += lines(f"to {either(map(definition.label, inner), 'and')}", width, 2)
        return rows

    def _hint(self, transition: Transition) -> str:
        return labels.transition_hint(self._definition, transition, self._causes[transition.id])

    def _proper_children(self, path: str | None) -> list[str]:
        return [it for it in self._inner[path] if not self._definition.states[it].is_history]

    def _inside(self, path: str, end: int) -> str:
        """The node of the first leaf inside `path` if `end` is 0, or of the last if it is -1."""
        if not (inner := self._inner[path]):
            return self._name("state", path)
        # In a comparison, a removed history state can be all that a state holds.
        return self._inside((self._proper_children(path) or inner)[end], end)

    def _tops(self, path: str, *, has_port: bool = True) -> list[str]:
        """The nodes at the top of a state: one, or one for each of its parallel regions."""
        if not (inner := self._inner[path]):
            return [self._name("state", path)]
        if has_port and self._ports[path]:
            return [self._name("port", path)]
        if path in self._with_starts:
            return [self._name("start", path)]
        children = self._proper_children(path) or inner[:1]
        regions = children if self._definition.states[path].kind == "parallel" else children[:1]
        return [top for region in regions for top in self._tops(region)]

    def _keep_above(self, upper: str, lowers: list[str]) -> None:
        self._edges += ((upper, lower, {"style": "invis"}) for lower in lowers)

    def _home(self, one: str, other: str) -> str | None:
        """The innermost open group that holds both."""
        around = (state.path for state in self._definition.lineage(one))
        groups = (it for it in around if self._inner[it] and holds(self._definition, it, other))
        return next(groups, None)

    def _end(self, path: str, other: str, *, entering: bool) -> _End:
        if not self._inner[path]:
            return _End(self._name("state", path))
        if holds(self._definition, path, other):
            return _End(self._name("port", path))
        # Hanging the arrow on a group's first node lets sibling groups stand side by side, unless
        # they are to be stacked.
        is_stacked = self._columns[self._home(path, other)] == 1
        if is_stacked and self._numbers[path] < self._numbers[other]:
            node = self._inside(path, -1)
        elif entering or self._ports[path]:
            node = self._tops(path)[0]
        else:
            # On the start's dot, it would merge with an arrow that enters.
            node = self._inside(path, 0)
        return _End(node, self._name("cluster", path))

    def _arrow(self, arrow: Arrow, *, is_low: bool) -> None:
        transition, number, source, target = arrow
        starts = is_start(self._definition, transition)
        start = _End(self._name("start", source))
        ends = (
            start if starts else self._end(source, target, entering=False),
            self._end(target, source, entering=True),
        )
        # Edges all point down, so that states keep the order in which the file tells them.
        upwards = not starts and self._numbers[target] < self._numbers[source]
        upper, lower = reversed(ends) if upwards else ends
        name, causes = f"move-{transition.id}-{number}", self._causes[transition.id]
        hint = {"tooltip": tooltip(self._hint(transition))}
        mark = MARKS[self._marks.transitions.get(transition.id)][1]
        named = [cause for cause in causes if cause.text]
        is_timed = named and all(cause.is_timer for cause in named if not cause.is_late)
        shared = hint | mark | ({"style": "dashed"} if is_timed else {})
        first = shared | {"id": f"{name}-upper", "dir": "back" if upwards else "none"}
        second = shared | {"id": f"{name}-lower", "dir": "none" if upwards else "forward"}
        # A group's margin and title take up the space between two ranks, and would leave no line.
        first |= {"ltail": upper.border, "minlen": "2"} if upper.border else {}
        second |= {"lhead": lower.border, "minlen": "3" if starts else "2"} if lower.border else {}
        if not (caption := table(self._words(transition, source, target, ARROW_WIDTH))):
            self._edges.append(
                (upper.node, lower.node, second | first if upwards else first | second)
            )
            return
        node = f"label_{transition.id}_{number}"
        attributes = {"label": caption, "id": name} | hint | _ARROW_LABEL
        self._labels[self._home(source, target)].append((node, attributes))
        if lower == upper:
            self._edges += [(upper.node, node, first), (upper.node, node, second | {"dir": "back"})]
            return
        if lower.border:
            self._keep_above(node, self._tops(source if upwards else target)[1:])
        if self._picture.is_staggered:
            (first if is_low else second).setdefault("minlen", "2")
        self._edges += [(upper.node, node, first), (node, lower.node, second)]
