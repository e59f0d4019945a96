"""One picture of a chart: which states it shows, and which transitions get arrows in it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from statemachine.definition.model import ROOT, Definition, State, Transition


@dataclass(frozen=True)
class Picture:
    """The states that are drawn together, and the choices that steer their layout."""

    # In file order. A group is closed, and drawn as one box, if it is in `closed`.
    states: tuple[str, ...]
    closed: frozenset[str] = frozenset()
    title: str = ""
    remark: str = ""
    # The transitions to write as rows in their source's box, though they could have arrows.
    written: frozenset[int] = frozenset()
    # How many states of one group may stand side by side. With 0, any number.
    columns: int = 0
    # Whether labels between the same two ranks are spread over two rows.
    is_staggered: bool = False
    # Any seed but 0 gives another layout. It shuffles the arrows, since Graphviz depends on their
    # order, and varies `columns` from one group to another.
    seed: int = 0
    # By a group's path, "r" or "c" if its title is not on the left.
    title_sides: Mapping[str, str] = field(default_factory=dict)


class Arrow(NamedTuple):
    """`source` and `target` are the states in the picture that stand for its real ends."""

    transition: Transition
    number: int
    source: str
    target: str


def holds(definition: Definition, outer: str, inner: str) -> bool:
    """Whether `inner` is `outer` or lies within it."""
    return any(state.path == outer for state in definition.lineage(inner))


def subtree(states: Mapping[str, State], path: str) -> tuple[str, ...]:
    """The state and all within it, each parent before its children."""
    return (path, *(inner for child in states[path].children for inner in subtree(states, child)))


def is_start(definition: Definition, transition: Transition) -> bool:
    return transition.kind == "initial" and not definition.states[transition.source].is_history


class Contents:
    """Each transition that concerns a picture, as arrows, as a row, or as a way in from outside."""

    def __init__(self, definition: Definition, picture: Picture) -> None:
        self._definition, self._picture, self._drawn = definition, picture, set(picture.states)
        # By an open group, its children in the picture. The outermost states are under None.
        self.inner: dict[str | None, list[str]] = defaultdict(list)
        for path in picture.states:
            parent = definition.states[path].parent
            self.inner[parent if parent in self._drawn else None].append(path)
        self.arrows: list[Arrow] = []
        self.rows: dict[str, list[Transition]] = defaultdict(list)
        # By state, the names of those in other pictures that lead to it.
        self.entries: dict[str, dict[str, None]] = defaultdict(dict)
        # By a closed group, the names of the states that it leads to with no arrow.
        self.exits: dict[str, dict[str, None]] = defaultdict(dict)
        defaults = _used_defaults(definition)
        for transition in definition.transitions.values():
            if not is_start(definition, transition) or transition.source in defaults:
                self._place(transition)

    def _place(self, transition: Transition) -> None:
        source = self._stand_in(transition.source)
        targets = [self._stand_in(target) for target in transition.targets]
        if source is None:
            origin = "the start" if transition.kind == "initial" else "any state"
            origin = self._definition.label(transition.source) if transition.source else origin
            for target in filter(None, targets):
                self.entries[target][origin] = None
        elif source in self._picture.closed and all(target == source for target in targets):
            # It stays within a closed group, whose own picture draws it.
            return
        elif (
            not targets
            or None in targets
            or transition.kind == "open"
            or transition.id in self._picture.written
        ):
            if source in self._picture.closed:
                # The closed group's own picture has the full row.
                names = map(self._definition.label, transition.targets)
                self.exits[source] |= dict.fromkeys(names)
            else:
                self.rows[source].append(transition)
        else:
            ends = enumerate(target for target in targets if target is not None)
            self.arrows += (Arrow(transition, number, source, target) for number, target in ends)

    def _stand_in(self, path: str) -> str | None:
        """The state itself, or the closed group that holds it, or None if it is elsewhere."""
        if path in self._drawn:
            return path
        around = (state.path for state in self._definition.lineage(path))
        return next((it for it in around if it in self._picture.closed), None)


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
