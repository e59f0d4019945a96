"""A definition's cards, causes and ways out. One survey gives them all.

The survey runs the machine on sample values, and so calls whatever functions are bound to it.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.diagram.cache import cached
from statemachine.diagram.cards import (
    ALREADY_OPEN,
    UNKNOWN_CARD,
    Card,
    worded_outputs,
    written_cards,
)
from statemachine.diagram.causes import Causes, has_hidden_causes, worded_causes
from statemachine.diagram.timers import Timings
from statemachine.errors import DiagramError, InputError, StepError, quoted, suggestion
from statemachine.simulation.findings import CardFindings, PublicMove
from statemachine.simulation.survey import survey
from statemachine.simulation.wording import either

# What happens, in words, by cause and target.
Ways = dict[tuple[str, str], str]

# The functions that come with the package are pure. A host's may write, or pay for a model's call.
_SHIPPED = "statemachine.agents."


def without_host_functions(definition: Definition) -> Definition:
    """The machine to survey, unless the user has asked for their own functions to be called."""
    shipped = {
        name: function
        for name, function in definition.bindings.items()
        if str(getattr(function, "__module__", "")).startswith(_SHIPPED)
    }
    if len(shipped) == len(definition.bindings):
        return definition
    return cached(definition, "unbound", lambda: replace(definition, bindings=shipped))


class Surveyed(NamedTuple):
    """Text only: cached `Findings` would refer to their definition, and keep it alive."""

    cards: dict[str, Card]
    causes: Causes
    # By card, for `diff` to compare.
    ways: dict[str, Ways]
    # Why no agent could start, if none could.
    failure: str = ""


def surveyed(definition: Definition) -> Surveyed:
    return cached(definition, "survey", lambda: _run(definition))


def _run(definition: Definition) -> Surveyed:
    try:
        findings = survey(definition)
    except StepError as error:
        return Surveyed({}, worded_causes(definition), {}, str(error))
    timings = Timings(definition)
    ways = {name: _ways(timings, seen) for name, seen in findings.by_card.items()}
    return Surveyed(written_cards(definition, findings), worded_causes(definition, findings), ways)


def _ways(timings: Timings, seen: CardFindings) -> Ways:
    """Each cause by itself. Conditions are left to the changes in the rules.

    A card's rows will not do, since each pools the reasons and outputs of several causes.
    """
    effects = defaultdict(list)
    for trigger in sorted(seen.moves, key=lambda it: not it.is_timer):
        for target, move in seen.moves[trigger].items():
            if target and not seen.is_implied(move):
                cause, delay = trigger.event, ""
                if trigger.is_timer:
                    timing = timings.of(trigger)
                    cause, delay = timing.ending, f"after {timing.duration}"
                effects[cause, target].append(_effect(move, delay))
    # A state may have several `after` transitions to one target.
    return {way: ", or ".join(sorted(texts)) for way, texts in effects.items()}


def _effect(move: PublicMove, delay: str) -> str:
    reasons = either(sorted(move.reasons))
    parts = (
        delay,
        # No rule says this, so the changes in the rules would not show it.
        ALREADY_OPEN if move.needs_open_overlay else "",
        f"reason {reasons}" if reasons else "",
        worded_outputs([move]),
    )
    return "; ".join(filter(None, parts)) or "leads there"


def causes_of(definition: Definition) -> Causes:
    if has_hidden_causes(definition):
        return surveyed(definition).causes
    return worded_causes(definition)


def cards_of(definition: Definition) -> dict[str, Card]:
    """By name, in the order of `public`. The first call for a definition takes a few seconds."""
    if failure := surveyed(definition).failure:
        raise DiagramError(f"a card needs a machine that can start: {failure}")
    return surveyed(definition).cards


def card_named(definition: Definition, name: str) -> Card:
    """For a state that an agent is in, which the survey may not have reached."""
    return surveyed(definition).cards.get(name, UNKNOWN_CARD)


def find_card(definition: Definition, name: str) -> Card:
    cards = cards_of(definition)
    if card := cards.get(name) or cards.get(f"{name} overlay"):
        return card
    raise InputError(f"no public state is called {quoted(name)}{suggestion(name, cards)}")
