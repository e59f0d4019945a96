"""One state, with its ways in and out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from graphviz import Digraph

from statemachine.definition.model import ROOT, Definition, State, Transition, matches
from statemachine.diagram import labels
from statemachine.diagram.dot import START, box, holds, new_graph
from statemachine.diagram.labels import MUTED
from statemachine.errors import InputError, quoted, suggestion


class Way(NamedTuple):
    """`other` is the state at the far end, or None for the start or a closed overlay."""

    transition: Transition
    other: str | None
    remark: str = ""


def find_state(definition: Definition, reference: str) -> State:
    paths = [path for path in definition.states if path and f".{path}".endswith(f".{reference}")]
    if reference in paths or len(paths) == 1:
        return definition.states[reference if reference in paths else paths[0]]
    if paths:
        raise InputError(f"{quoted(reference)} could be {' or '.join(paths[:5])}; write the path")
    known = [definition.label(path) for path in definition.states if path]
    raise InputError(f"unknown state {quoted(reference)}{suggestion(reference, known)}")


def ways_in(definition: Definition, state: State) -> list[Way]:
    ways = []
    for transition in definition.transitions.values():
        is_start = transition.kind == "initial" and transition.source == ROOT
        source = None if is_start or transition.kind == "open" else transition.source
        if (transition.kind == "initial" and not is_start) or (
            source and holds(definition, state.path, source)
        ):
            continue
        for target in transition.targets:
            if (remark := _arrival(definition, definition.states[target], state)) is not None:
                ways.append(Way(transition, source, remark))
                break
    return ways


def ways_out(definition: Definition, state: State) -> list[Way]:
    """In the order in which they are tried."""
    inner = [
        item
        for item in definition.states.values()
        if item is not state and holds(definition, state.path, item.path)
    ]
    ways = []
    for transition in (
        *(it for item in inner for it in item.transitions),
        *_in_force(definition, state),
    ):
        source = definition.states[transition.source]
        remark = (
            "" if source is state else f"from {'anywhere in ' * (source not in inner)}{source.name}"
        )
        targets = (
            [None]
            if transition.kind == "close"
            else transition.targets * (transition.kind == "move")
        )
        for target in targets:
            stays = target is not None and holds(definition, state.path, target)
            if not stays or (source is state and target == state.path):
                ways.append(Way(transition, target, remark))
    return ways


def _in_force(definition: Definition, state: State) -> Iterator[Transition]:
    """Its own and its ancestors' transitions, less the events that an earlier one always takes."""
    taken: tuple[str, ...] = ()
    for source in definition.lineage(state.path):
        if source.kind == "parallel":
            # Another region may pass the event on.
            taken = ()
        for transition in source.transitions:
            events = tuple(event for event in transition.on if not matches(taken, event))
            if events or not transition.on:
                yield replace(transition, on=events)
            if transition.when is None and transition.kind != "open":
                taken += events


def covering(definition: Definition, state: State) -> list[State]:
    around = {item.path for item in definition.lineage(state.path)}
    return [overlay for overlay in definition.overlays if around.intersection(overlay.covers)]


def _arrival(definition: Definition, target: State, state: State) -> str | None:
    """How a move to `target` comes to `state`, or None if it never does."""
    if holds(definition, state.path, target.path):
        return "" if target is state else f"into {target.name}"
    if target.is_history:
        inside = holds(definition, target.parent or ROOT, state.path)
        return f"by {target.name}, if it was here" if inside else None
    if not holds(definition, target.path, state.path):
        return None
    defaults = target.initial.targets if target.initial else target.children
    below = (_arrival(definition, definition.states[path], state) for path in defaults)
    return f"entering {target.name}" if any(remark is not None for remark in below) else None


def focus_dot(definition: Definition, state: State) -> str:
    graph = new_graph(rankdir="LR", nodesep="0.25", ranksep="0.3")
    rows = labels.state_rows(definition, state)
    if state.children:
        names = ", ".join(definition.states[path].name for path in state.children)
        rows += labels.lines(f"holds {names}", 40, 4, size=11)
    graph.node("focus", **box(definition, state) | {"label": labels.table(rows), "penwidth": "3"})
    for way in ways_in(definition, state):
        graph.edge(_neighbour(graph, definition, way, "from"), "focus", **_edge(definition, way))
    for way in ways_out(definition, state):
        graph.edge("focus", _neighbour(graph, definition, way, "to"), **_edge(definition, way))
    caption = labels.lines(
        f"Ways into and out of {definition.label(state.path)}", 90, 2, size=14, tag="b"
    )
    if overlays := covering(definition, state):
        names = ", ".join(overlay.name for overlay in overlays)
        caption += labels.lines(
            f"These overlays can hide it for a while: {names}.", 110, 3, size=11, color=MUTED
        )
    graph.attr(label=labels.table(caption, "left", padding=6), labelloc="t", labeljust="l")
    return str(graph.source)


def _neighbour(graph: Digraph, definition: Definition, way: Way, side: str) -> str:
    number = "outside" if way.other is None else list(definition.states).index(way.other)
    name = f"{side}_{number}"
    if any(line.startswith(f"\t{name} [") for line in graph.body):
        return name
    if way.other:
        graph.node(name, **box(definition, definition.states[way.other]))
    elif way.transition.kind == "initial":
        graph.node(name, **START)
    else:
        words = {"move": "any state", "open": "closed"}.get(
            way.transition.kind, "closed: the state beneath shows again"
        )
        label = labels.table(labels.lines(words, 24, 3, size=11))
        graph.node(name, label, style="rounded,dashed", tooltip=words)
    return name


def _edge(definition: Definition, way: Way) -> dict[str, str]:
    rows = labels.transition_rows(definition, way.transition, width=40, most=5)
    rows += labels.lines(way.transition.description, 44, 4, size=10, color=MUTED)
    rows += labels.lines(way.remark and f"({way.remark})", 44, 2, size=10, color=MUTED)
    tooltip = labels.transition_tooltip(definition, way.transition)
    style = "dashed" if way.transition.after else "solid"
    return {
        "label": labels.table(rows, padding=4),
        "tooltip": tooltip,
        "labeltooltip": tooltip,
        "style": style,
    }
