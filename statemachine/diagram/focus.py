"""One state, with its ways in and out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from statemachine.definition.model import ROOT, Definition, State, Transition, matches
from statemachine.diagram import labels
from statemachine.diagram.causes import Causes
from statemachine.diagram.markup import MUTED, lines, new_rows_graph, table, tooltip
from statemachine.diagram.picture import holds, subtree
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
    around = definition.lineage(state.path)
    histories = (
        it for outer in around for it in outer.children if definition.states[it].is_history
    )
    # Only a move to one of these can arrive, which spares a close look at the many others.
    related = {*subtree(definition.states, state.path), *(it.path for it in around), *histories}
    ways = []
    for transition in definition.transitions.values():
        if related.isdisjoint(transition.targets):
            continue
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
    inner = [definition.states[it] for it in subtree(definition.states, state.path)[1:]]
    ways = []
    for transition in (
        *(it for item in inner for it in item.transitions),
        *_in_force(definition, state),
    ):
        source = definition.states[transition.source]
        where = source.name if source in inner else f"anywhere in {source.name}"
        remark = "" if source is state else f"from {where}"
        targets = {"close": (None,), "move": transition.targets}.get(transition.kind, ())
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


def focus_dot(definition: Definition, state: State, causes: Causes) -> str:
    """The state's box holds the label of each way, with its other end to the left or right."""
    graph = new_rows_graph()
    rows = labels.title_rows(definition, state) + labels.state_rows(definition, state)
    names = ", ".join(definition.states[path].name for path in state.children)
    rows += lines(names and f"holds {names}", 40, 4)
    own = labels.colors(labels.public_of(definition, state)) | {
        "label": table(rows),
        "tooltip": tooltip(*labels.state_hint(definition, state)),
        "penwidth": "3",
    }
    ways = [(way, True) for way in ways_in(definition, state)]
    ways += ((way, False) for way in ways_out(definition, state))
    if not ways:
        graph.node("focus", **own)
    for number, (way, is_in) in enumerate(ways):
        label, other = f"way_{number}", f"other_{number}"
        transition, taken_by = way.transition, causes[way.transition.id]
        # An inherited transition loses the events that the state takes itself.
        lost = {*definition.transitions[transition.id].on} - {*transition.on}
        taken_by = tuple(cause for cause in taken_by if cause.text not in lost)
        rows = labels.transition_rows(definition, transition, taken_by, 40)
        rows += lines(transition.description, 44, 4, color=MUTED)
        rows += lines(way.remark and f"({way.remark})", 44, 2, color=MUTED)
        hint = tooltip(labels.transition_hint(definition, transition, taken_by))
        with graph.subgraph(name="cluster_focus") as box:
            box.attr(style="rounded,filled", labelloc="t", labeljust="c", rank="same", **own)
            box.node(label, table(rows or lines("at the start", 40, 1)), width="4.4", tooltip=hint)
        graph.node(other, **_neighbour(definition, way))
        graph.edge(*((other, label) if is_in else (label, other)), id=label, tooltip=hint)
    if overlays := covering(definition, state):
        names = ", ".join(overlay.name for overlay in overlays)
        caption = lines(f"These overlays can hide it for a while: {names}.", 90, 3, color=MUTED)
        graph.attr(label=table(caption, "left", padding=6), labelloc="b", labeljust="l")
    return str(graph.source)


def _neighbour(definition: Definition, way: Way) -> dict[str, str]:
    if way.other:
        other = definition.states[way.other]
        look = labels.colors(labels.public_of(definition, other))
        return look | {"label": table(labels.title_rows(definition, other)), "tooltip": other.path}
    words = {"initial": "the start", "move": "any state", "open": "closed"}.get(
        way.transition.kind, "closed: the state beneath shows again"
    )
    return {"label": table(lines(words, 24, 3)), "style": "rounded,dashed", "tooltip": words}
