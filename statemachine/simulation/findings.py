"""What a survey has seen: the causes of each transition, and the moves between public states."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from statemachine.definition.model import State
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.samples import Stimulus

# Where the closing of an overlay leads, if no other overlay then shows.
BENEATH = "the state beneath"


class Trigger(NamedTuple):
    """An event, or a timer by the name that snapshots give it. `after` is a transition's id."""

    event: str
    is_timer: bool = False
    after: int | None = None


class Visit(NamedTuple):
    """An agent's state, and the step that led to it. A timer's step has no stimulus."""

    state: AgentState
    earlier: "Visit | None" = None
    trigger: Trigger = Trigger("")
    stimulus: Stimulus | None = None
    depth: int = 0
    # The milliseconds that were let pass after the step. `state` is as of their end.
    pause: int = 0

    def trace(self) -> "list[Visit]":
        """Every step since the start."""
        visits, visit = [], self
        while visit.earlier:
            visits.append(visit)
            visit = visit.earlier
        return visits[::-1]

    def timers_passed(self) -> set[Trigger]:
        """The timers that ran out just before this step, with no event between."""
        passed, visit = set(), self.earlier
        while visit and visit.trigger.is_timer:
            passed.add(visit.trigger)
            visit = visit.earlier
        return passed - {self.trigger}


@dataclass
class Cause:
    """All the steps in which one trigger was seen to lead to one transition."""

    # The shortest.
    example: Visit
    # The event's boolean fields that were true in every one of them.
    flags: set[str]


@dataclass
class PublicMove:
    """All the steps seen to lead from one card, by one trigger, to one target."""

    # The shortest.
    example: Visit
    # For each step, the ids of the transitions that it took, and the outputs that it emitted.
    paths: set[tuple[int, ...]] = field(default_factory=set)
    outputs: set[frozenset[str]] = field(default_factory=set)
    reasons: set[str] = field(default_factory=set)
    # The innermost states that were active before any of them.
    origins: set[str] = field(default_factory=set)
    # For each step to an overlay that was open already, where it would have led without that
    # overlay. None stands for any other step.
    in_place_of: set[str | None] = field(default_factory=set)

    @property
    def needs_open_overlay(self) -> bool:
        return None not in self.in_place_of


@dataclass
class CardFindings:
    """What was seen of agents on one card."""

    # By trigger and target. The target None is a step that stayed on the card.
    moves: dict[Trigger, dict[str | None, PublicMove]] = field(default_factory=dict)
    # Whether every event was tried on at least one of them.
    is_tried: bool = False
    shows: set[str] = field(default_factory=set)
    # The active leaves of each.
    configurations: set[tuple[str, ...]] = field(default_factory=set)
    # For an overlay, the first agent to have each public state beneath it.
    hides: dict[str, Visit] = field(default_factory=dict)
    # For an overlay, the cards that showed in its place while it stayed open.
    gives_way_to: set[str] = field(default_factory=set)
    # Those of them that were higher overlays, open already, and took over on a move beneath.
    overtaken_by: dict[str, State] = field(default_factory=dict)

    def is_implied(self, move: PublicMove) -> bool:
        """Whether an open overlay only hid targets that the same trigger was also seen to show."""
        moves = self.moves[move.example.trigger]
        shown = {to for to, it in moves.items() if to and not it.needs_open_overlay}
        return move.in_place_of <= shown


def card_name(state: str, overlay: State | None) -> str:
    """An overlay that can show any of several states has its own ways out, and so its own card."""
    shows = overlay and overlay.view.shows
    return f"{overlay.name} overlay" if overlay and shows and shows.op != "const" else state


class Findings:
    def __init__(self, kernel: Kernel, start: AgentState) -> None:
        self._kernel = kernel
        self._overlays: dict[int, State | None] = {}
        # The first is the card on which an agent starts.
        self.by_card: dict[str, CardFindings] = defaultdict(CardFindings)
        # Each move that leaves its card, in the order of their finding.
        self.ways: list[PublicMove] = []
        # By a transition's id, each trigger whose step took it. A cause is direct if the step
        # found the transition's source active, and indirect if it had to enter that state first.
        self.direct_causes: dict[int, dict[Trigger, Cause]] = defaultdict(dict)
        self.indirect_causes: dict[int, dict[Trigger, Cause]] = defaultdict(dict)
        self._arrive(Visit(start))

    def card_of(self, state: AgentState) -> str:
        return card_name(state.view.shows, self._overlay(state))

    def note(self, before: AgentState, visit: Visit) -> None:
        after, source = visit.state, self.by_card[self.card_of(before)]
        if after.moves:
            self._note_causes(before, visit)
        target = None if after.seq == before.seq else self._target(before, visit)
        moves = source.moves.setdefault(visit.trigger, {})
        if (move := moves.get(target)) is None:
            move = moves[target] = PublicMove(visit)
            if target:
                self.ways.append(move)
        elif visit.depth < move.example.depth:
            move.example = visit
        if target or after.outputs:
            move.outputs.add(frozenset(name for name, _ in after.outputs))
        if target:
            self._note_way_out(before, after, moves, target)

    def _note_way_out(
        self, before: AgentState, after: AgentState, moves: dict[str | None, PublicMove], to: str
    ) -> None:
        source, move = self.by_card[self.card_of(before)], moves[to]
        old, new, hidden = self._overlay(before), self._overlay(after), None
        if new and new is not old and new.name in before.configuration.overlays:
            hidden = BENEATH if self._uncovers(before, after) else after.view.beneath
            if old and old.name in after.configuration.overlays and self._covers(old, after):
                source.overtaken_by[to] = new
        move.in_place_of.add(hidden)
        # The guards that lead to a state are the same whether or not an overlay then hides it.
        for way in (move, moves.get(hidden, move) if hidden else move):
            way.origins.update(before.configuration.leaves)
            way.paths.add(tuple(item.transition for item in after.moves))
        if to != BENEATH:
            move.reasons.add(after.view.reason)
        if old and old.name in after.configuration.overlays:
            source.gives_way_to.add(to)

    def _note_causes(self, before: AgentState, visit: Visit) -> None:
        transitions, nodes = self._kernel.definition.transitions, self._kernel.tree.nodes
        data = visit.stimulus.data if visit.stimulus else {}
        flags = {name for name, value in data.items() if value is True}
        for move in visit.state.moves:
            transition = transitions[move.transition]
            is_direct = transition.kind == "open" or before.active & nodes[transition.source].bit
            causes = (self.direct_causes if is_direct else self.indirect_causes)[transition.id]
            if (cause := causes.get(visit.trigger)) is None:
                cause = causes[visit.trigger] = Cause(visit, flags)
            cause.flags = cause.flags & flags
            if visit.depth < cause.example.depth:
                cause.example = visit

    def _arrive(self, visit: Visit) -> str:
        found, view = self.by_card[card := self.card_of(visit.state)], visit.state.view
        found.shows.add(view.shows)
        found.configurations.add(visit.state.configuration.leaves)
        if view.beneath:
            found.hides.setdefault(view.beneath, visit)
        return card

    def _target(self, before: AgentState, visit: Visit) -> str | None:
        if (card := self._arrive(visit)) == self.card_of(before):
            return None
        is_bare = self._overlay(visit.state) is None
        return BENEATH if is_bare and self._uncovers(before, visit.state) else card

    def _uncovers(self, before: AgentState, after: AgentState) -> bool:
        """Whether the overlay that showed has closed, over a state that it would still hide."""
        old = self._overlay(before)
        return bool(
            old and old.name not in after.configuration.overlays and self._covers(old, after)
        )

    def _covers(self, overlay: State, state: AgentState) -> bool:
        return any(self._kernel.tree.nodes[path].bit & state.active for path in overlay.covers)

    def _overlay(self, state: AgentState) -> State | None:
        if state.active not in self._overlays:
            name = self._kernel.planner.showing_overlay(state.configuration)
            self._overlays[state.active] = self._kernel.definition.states[name] if name else None
        return self._overlays[state.active]
