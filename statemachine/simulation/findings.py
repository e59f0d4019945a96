"""What a survey has seen: the causes of each transition, and the moves between public states."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from statemachine.definition.model import State
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.samples import Stimulus

# Where the closing of an overlay leads.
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


@dataclass
class CardFindings:
    """What was seen of agents on one card."""

    # By trigger and target. The target None is a step that stayed on the card.
    moves: dict[Trigger, dict[str | None, PublicMove]] = field(default_factory=dict)
    # Whether every event was tried on at least one of them.
    is_tried: bool = False
    shows: set[str] = field(default_factory=set)
    hides: set[str] = field(default_factory=set)
    # The cards of overlays that were open already, and so showed in place of a target.
    revealed: set[str] = field(default_factory=set)
    # For an overlay, the cards that showed in its place while it stayed open.
    gives_way_to: set[str] = field(default_factory=set)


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
        self._arrive(start)

    def card_of(self, state: AgentState) -> str:
        return card_name(state.view.shows, self._overlay(state))

    def note(self, before: AgentState, visit: Visit) -> None:
        after, source = visit.state, self.by_card[self.card_of(before)]
        if after.moves:
            self._note_causes(before, visit)
        target = None if after.seq == before.seq else self._target(before, after)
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
            move.origins.update(before.configuration.leaves)
            move.paths.add(tuple(item.transition for item in after.moves))
            if target == (card := self.card_of(after)):
                move.reasons.add(after.view.reason)
                overlay = self._overlay(before)
                if overlay and overlay.name in after.configuration.overlays:
                    source.gives_way_to.add(card)
            elif target != BENEATH:
                source.revealed.add(card)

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

    def _arrive(self, state: AgentState) -> str:
        found, view = self.by_card[card := self.card_of(state)], state.view
        found.shows.add(view.shows)
        if view.beneath:
            found.hides.add(view.beneath)
        return card

    def _target(self, before: AgentState, after: AgentState) -> str | None:
        if (card := self._arrive(after)) == self.card_of(before):
            return None
        old, new = self._overlay(before), self._overlay(after)
        nodes = self._kernel.tree.nodes
        closed = old and old.name not in after.configuration.overlays
        if old and closed and any(nodes[path].bit & after.active for path in old.covers):
            return BENEATH
        # A card says once, and not for each way, that an open overlay hides what it covers.
        was_open = new and new is not old and new.name in before.configuration.overlays
        return after.view.beneath if was_open else card

    def _overlay(self, state: AgentState) -> State | None:
        if state.active not in self._overlays:
            name = self._kernel.planner.showing_overlay(state.configuration)
            self._overlays[state.active] = self._kernel.definition.states[name] if name else None
        return self._overlays[state.active]
