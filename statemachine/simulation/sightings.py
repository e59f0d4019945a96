"""The public moves that a survey has seen, filed by the card that they belong on."""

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


class Moment(NamedTuple):
    """An agent's state, and the step that led to it. A timer's step has no stimulus."""

    state: AgentState
    earlier: "Moment | None" = None
    trigger: Trigger = Trigger("")
    stimulus: Stimulus | None = None
    depth: int = 0

    def story(self) -> "list[Moment]":
        """Every step since the start."""
        moments, moment = [], self
        while moment.earlier:
            moments.append(moment)
            moment = moment.earlier
        return moments[::-1]


@dataclass
class Outcome:
    """All the steps seen to lead from one card, by one trigger, to one target."""

    # The shortest.
    example: Moment
    # For each step, the ids of the transitions that it took, and the outputs that it emitted.
    paths: set[tuple[int, ...]] = field(default_factory=set)
    outputs: set[frozenset[str]] = field(default_factory=set)
    reasons: set[str] = field(default_factory=set)
    # The innermost states that were active before any of them.
    origins: set[str] = field(default_factory=set)


@dataclass
class Sighting:
    """What was seen of agents on one card."""

    # By trigger and target. The target None is a step that stayed on the card.
    outcomes: dict[Trigger, dict[str | None, Outcome]] = field(default_factory=dict)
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


class Sightings:
    def __init__(self, kernel: Kernel, start: AgentState) -> None:
        self._kernel = kernel
        self._overlays: dict[int, State | None] = {}
        self.by_card: dict[str, Sighting] = defaultdict(Sighting)
        # Each outcome that leaves its card, in the order of their finding.
        self.ways: list[Outcome] = []
        self._arrive(start)

    def card_of(self, state: AgentState) -> str:
        return card_name(state.shown[0], self._overlay(state))

    def note(self, before: AgentState, moment: Moment) -> None:
        after, source = moment.state, self.by_card[self.card_of(before)]
        target = None if after.seq == before.seq else self._target(before, after)
        outcomes = source.outcomes.setdefault(moment.trigger, {})
        if (outcome := outcomes.get(target)) is None:
            outcome = outcomes[target] = Outcome(moment)
            self.ways += [outcome] if target else []
        elif moment.depth < outcome.example.depth:
            outcome.example = moment
        if target or after.outputs:
            outcome.outputs.add(frozenset(name for name, _ in after.outputs))
        if target:
            outcome.origins.update(before.configuration.leaves)
            outcome.paths.add(tuple(move.transition for move in after.moves))
            if target == (card := self.card_of(after)):
                outcome.reasons.add(after.shown[1])
                overlay = self._overlay(before)
                if overlay and overlay.name in after.configuration.overlays:
                    source.gives_way_to.add(card)
            elif target != BENEATH:
                source.revealed.add(card)

    def _arrive(self, state: AgentState) -> str:
        sighting = self.by_card[card := self.card_of(state)]
        sighting.shows.add(state.shown[0])
        sighting.hides.update(filter(None, state.shown[5:]))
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
        return after.shown[5] if was_open else card

    def _overlay(self, state: AgentState) -> State | None:
        if state.active not in self._overlays:
            name = self._kernel.planner.showing_overlay(state.configuration)
            self._overlays[state.active] = self._kernel.definition.states[name] if name else None
        return self._overlays[state.active]
