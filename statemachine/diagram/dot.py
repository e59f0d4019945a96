"""A whole machine as DOT. States are `state-N` by their order, and transitions `move-ID`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from graphviz import Digraph

from statemachine.definition.model import ROOT, Definition, State, Transition
from statemachine.diagram import labels
from statemachine.diagram.labels import FONT, INK, MUTED, RULE

Mark = Literal["added", "removed", "changed", "affected"]
_MARKS: dict[Mark | None, tuple[str, dict[str, str]]] = {
    None: ("", {}),
    "added": ("[added]", {"color": "#1a7f37", "penwidth": "3"}),
    "removed": ("[removed]", {"color": "#cf222e", "penwidth": "3"}),
    "changed": ("[changed]", {"color": "#bf8700", "penwidth": "3"}),
    "affected": ("[affected]", {"color": "#bf8700", "penwidth": "1.4"}),
}
_DEPTH_FILLS = ("#f6f8fa", "#ffffff")
_CAPTION = {
    "shape": "box",
    "style": "",
    "color": "transparent",
    "margin": "0.03",
    "width": "0",
    "height": "0",
}
START = {
    "label": "",
    "shape": "point",
    "width": "0.12",
    "color": INK,
    "fillcolor": INK,
    "tooltip": "start",
}
_ABOUT_OVERLAYS = (
    "An overlay hides the states that it covers, which carry on beneath it."
    " When it closes, the state beneath shows again. The top one wins."
)


@dataclass(frozen=True)
class Marks:
    """States by path and transitions by id, to set apart in a comparison."""

    states: Mapping[str, Mark] = field(default_factory=dict)
    transitions: Mapping[int, Mark] = field(default_factory=dict)
    # Graphviz markup to stand above the diagram, in place of the glossary below it.
    caption: str = ""


def holds(definition: Definition, outer: str, inner: str) -> bool:
    """Whether `inner` is `outer` or lies within it."""
    return any(state.path == outer for state in definition.lineage(inner))


def new_graph(**attributes: str) -> Digraph:
    # Without newrank, Graphviz loses edges between clusters, and sometimes crashes.
    graph = Digraph(
        "machine",
        graph_attr={"newrank": "true", "fontname": FONT, "pad": "0.25", "tooltip": " "}
        | attributes,
    )
    graph.attr(
        "node",
        shape="box",
        style="rounded,filled",
        fillcolor="white",
        color=RULE,
        fontname=FONT,
        margin="0.2,0.08",
    )
    graph.attr("edge", color=MUTED, fontname=FONT, arrowsize="0.8")
    return graph


def box(definition: Definition, state: State, mark: str = "") -> dict[str, str]:
    """The attributes of a state drawn as one node."""
    attributes = {"tooltip": labels.state_tooltip(definition, state)}
    if state.is_history:
        symbol = "H*" if state.kind == "deep_history" else "H"
        rows = labels.lines(f"{mark} {symbol} {state.name}", 30, 1, size=12, tag="b")
        rows += labels.lines("back to where it was", 30, 1, size=10, color=MUTED)
        return attributes | {"label": labels.table(rows), "shape": "ellipse", "margin": "0.02"}
    attributes["label"] = labels.table(labels.state_rows(definition, state, mark))
    if (public := labels.public_of(definition, state)) and public.color:
        attributes |= {"color": public.color, "fillcolor": tint(public.color), "penwidth": "1.4"}
    return attributes | ({"peripheries": "2"} if state.kind == "final" else {})


def tint(color: str) -> str:
    return "#" + bytes(255 - (255 - channel) // 12 for channel in bytes.fromhex(color[1:])).hex()


def to_dot(definition: Definition, marks: Marks | None = None) -> str:
    return _Overview(definition, marks or Marks()).source()


class _End(NamedTuple):
    node: str
    # The cluster at whose border the line stops, if any.
    border: str = ""


class _Overview:
    """A transition's label is a node on its line, since Graphviz lets edge labels cross borders."""

    def __init__(self, definition: Definition, marks: Marks) -> None:
        self._definition, self._marks = definition, marks
        self._numbers = {path: number for number, path in enumerate(definition.states)}
        self._graph = new_graph(compound="true", nodesep="0.22", ranksep="0.24", mclimit="4")
        # States that a transition joins to something inside them, which no border can show.
        self._with_ports = {
            outer
            for transition in definition.transitions.values()
            if transition.kind == "move"
            for target in transition.targets
            for outer, inner in ((transition.source, target), (target, transition.source))
            if definition.states[outer].children and holds(definition, outer, inner)
        }
        self._with_starts = _used_defaults(definition)
        self._lines: list[tuple[str, str, dict[str, str]]] = []
        # The label nodes that belong in each state, or under None among the overlays.
        self._captions: dict[str | None, list[tuple[str, dict[str, str]]]] = defaultdict(list)

    def source(self) -> str:
        definition, graph = self._definition, self._graph
        for transition in definition.transitions.values():
            self._transition(transition)
        self._contents(graph, definition.states[ROOT], 0)
        if definition.overlays:
            with graph.subgraph(name="cluster_overlays") as cluster:
                self._overlays(cluster)
        for tail, head, attributes in self._lines:
            graph.edge(tail, head, **attributes)
        caption = self._marks.caption
        label = caption or labels.glossary(definition)
        graph.attr(label=label, labelloc="t" if caption else "b", labeljust="l")
        return str(graph.source)

    def _name(self, role: str, path: str) -> str:
        return f"{role}_{self._numbers[path]}"

    def _state(self, graph: Digraph, state: State, depth: int) -> None:
        listed = {self._marks.transitions.get(item.id) for item in labels.listed(state)} - {None}
        mark = self._marks.states.get(state.path)
        if listed and mark in (None, "affected"):
            mark = "affected" if listed == {"affected"} else "changed"
        word, style = _MARKS[mark]
        own = {"id": f"state-{self._numbers[state.path]}"} | style
        if not state.children:
            graph.node(self._name("state", state.path), **box(self._definition, state, word) | own)
            return
        parent = self._definition.states[state.parent or ROOT]
        attributes = box(self._definition, state, word) | {
            "style": "rounded,filled,dashed" if parent.kind == "parallel" else "rounded,filled",
            "labeljust": "l",
            "labelloc": "t",
            "margin": "12",
            "label": labels.table(labels.state_rows(self._definition, state, word), "left"),
        }
        usual = {"color": RULE, "fillcolor": _DEPTH_FILLS[depth % 2], "penwidth": "1"}
        with graph.subgraph(name=self._name("cluster", state.path)) as cluster:
            cluster.attr(**usual | attributes | own)
            self._contents(cluster, state, depth + 1)

    def _contents(self, graph: Digraph, state: State, depth: int) -> None:
        if state.path in self._with_starts:
            graph.node(self._name("start", state.path), **START)
        if state.path in self._with_ports or (state.path == ROOT and state.transitions):
            rows = labels.lines(f"anywhere in {state.name}", 24, 2, size=10, color=MUTED)
            rows += labels.listed_rows(state) if state.path == ROOT else []
            tooltip = labels.state_tooltip(self._definition, state)
            name = self._name("port", state.path)
            graph.node(
                name, labels.table(rows), style="rounded,dotted", height="0.3", tooltip=tooltip
            )
        for child in state.children:
            self._state(graph, self._definition.states[child], depth)
        for name, attributes in self._captions[state.path]:
            graph.node(name, **attributes)

    def _overlays(self, cluster: Digraph) -> None:
        rows = labels.lines("Overlays", 40, 1, size=14, tag="b")
        rows += labels.lines(_ABOUT_OVERLAYS, 48, 5, size=11, color=MUTED)
        cluster.attr(label=labels.table(rows, "left"), labeljust="l", labelloc="t")
        cluster.attr(style="rounded,dashed", color=RULE, margin="12")
        closed = labels.table(labels.lines("closed", 10, 1, size=10, color=MUTED))
        above = None
        for overlay in self._definition.overlays:
            top = self._inside(overlay.path, 0)
            if not labels.holding_guard(overlay):
                top = self._name("closed", overlay.path)
                cluster.node(top, closed, style="rounded,dashed", height="0.1", tooltip="closed")
            self._state(cluster, overlay, 0)
            if above:
                cluster.edge(above, top, style="invis", weight="10")
            above = self._inside(overlay.path, -1)
        for name, attributes in self._captions[None]:
            cluster.node(name, **attributes)

    def _inside(self, path: str, end: int, *, entering: bool = True) -> str:
        """A node on which to hang a line to a state's border: its first, or its last."""
        states = self._definition.states
        if not states[path].children:
            return self._name("state", path)
        # A line that leaves hangs on another node than one that enters, or the two would merge.
        if entering and end == 0 and path in self._with_starts:
            return self._name("start", path)
        children = [child for child in states[path].children if not states[child].is_history]
        # In a comparison, a removed history state can be all that a state holds.
        return self._inside((children or states[path].children)[end], end, entering=entering)

    def _end(self, path: str, other: str | None, *, entering: bool = True) -> _End:
        if not self._definition.states[path].children:
            return _End(self._name("state", path))
        if other is not None and holds(self._definition, path, other):
            return _End(self._name("port", path))
        # Hanging the line on a group's first node lets sibling groups stand side by side. If the
        # other state has a transition back into the group, the line hangs on its target instead.
        ways_back = self._definition.states[other].transitions if other else ()
        inner = (
            target
            for way in ways_back
            for target in way.targets
            if holds(self._definition, path, target)
        )
        return _End(
            self._inside(next(inner, path), 0, entering=entering), self._name("cluster", path)
        )

    def _transition(self, transition: Transition) -> None:
        source = self._definition.states[transition.source]
        if transition in labels.listed(source):
            return
        if transition.kind in ("open", "close"):
            ends = _End(self._name("closed", source.path)), self._end(source.path, None)
            self._line(transition, *ends, None, 0, upwards=transition.kind == "close")
            return
        is_start = transition.kind == "initial" and not source.is_history
        if is_start and source.path not in self._with_starts:
            return
        for index, target in enumerate(transition.targets):
            start = _End(self._name("start", source.path))
            ends = (
                start if is_start else self._end(source.path, target, entering=False),
                self._end(target, source.path),
            )
            around = self._definition.lineage(source.path)
            home = next(
                s.path for s in around if s.children and holds(self._definition, s.path, target)
            )
            # Drawn from the top down, so that states keep the order in which the file tells them.
            upwards = not is_start and self._numbers[target] < self._numbers[source.path]
            upper, lower = reversed(ends) if upwards else ends
            self._line(transition, upper, lower, home, index, upwards=upwards)

    def _line(
        self,
        transition: Transition,
        upper: _End,
        lower: _End,
        home: str | None,
        index: int,
        *,
        upwards: bool,
    ) -> None:
        word, style = _MARKS[self._marks.transitions.get(transition.id)]
        tooltip = labels.transition_tooltip(self._definition, transition)
        name = f"move-{transition.id}-{index}"
        shared = {"tooltip": tooltip} | style | ({"style": "dashed"} if transition.after else {})
        first = shared | {"id": f"{name}-upper", "dir": "back" if upwards else "none"}
        second = shared | {"id": f"{name}-lower", "dir": "none" if upwards else "forward"}
        first |= {"ltail": upper.border} if upper.border else {}
        second |= {"lhead": lower.border} if lower.border else {}
        caption = labels.table(labels.transition_rows(self._definition, transition, word))
        if not caption:
            self._lines.append((upper.node, lower.node, first | second))
            return
        node = f"label_{transition.id}_{index}"
        self._captions[home].append(
            (node, {"label": caption, "id": name, "tooltip": tooltip} | _CAPTION)
        )
        self._lines.append((upper.node, node, first))
        if lower == upper:
            self._lines.append((upper.node, node, second | {"dir": "back"}))
        else:
            self._lines.append((node, lower.node, second))


def _used_defaults(definition: Definition) -> set[str]:
    """The states whose initial child some move enters by default. Other defaults are clutter."""
    states = definition.states
    waiting = [ROOT] + [
        target
        for transition in definition.transitions.values()
        if transition.kind != "initial" or states[transition.source].is_history
        for target in transition.targets
    ]
    waiting += [
        child for state in states.values() if state.kind == "parallel" for child in state.children
    ]
    used: set[str] = set()
    while waiting:
        state = states[waiting.pop()]
        if state.initial and not state.is_history and state.path not in used:
            used.add(state.path)
            waiting += state.initial.targets
    return used
