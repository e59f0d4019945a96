"""A definition's cards and causes. One survey gives both.

The survey runs the machine on sample values, and so calls whatever functions are bound to it.
"""

from dataclasses import replace
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.diagram.cache import cached
from statemachine.diagram.cards import UNKNOWN_CARD, Card, written_cards
from statemachine.diagram.causes import Causes, has_hidden_causes, worded_causes
from statemachine.errors import DiagramError, InputError, StepError, quoted, suggestion
from statemachine.simulation.survey import survey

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


class _Surveyed(NamedTuple):
    """Text only: cached `Findings` would refer to their definition, and keep it alive."""

    cards: dict[str, Card]
    causes: Causes
    # Why no agent could start, if none could.
    failure: str = ""


def _surveyed(definition: Definition) -> _Surveyed:
    return cached(definition, "survey", lambda: _run(definition))


def _run(definition: Definition) -> _Surveyed:
    try:
        findings = survey(definition)
    except StepError as error:
        return _Surveyed({}, worded_causes(definition), str(error))
    return _Surveyed(written_cards(definition, findings), worded_causes(definition, findings))


def causes_of(definition: Definition) -> Causes:
    if has_hidden_causes(definition):
        return _surveyed(definition).causes
    return worded_causes(definition)


def cards_of(definition: Definition) -> dict[str, Card]:
    """By name, in the order of `public`. The first call for a definition takes a few seconds."""
    if failure := _surveyed(definition).failure:
        raise DiagramError(f"a card needs a machine that can start: {failure}")
    return _surveyed(definition).cards


def card_named(definition: Definition, name: str) -> Card:
    """For a state that an agent is in, which the survey may not have reached."""
    return _surveyed(definition).cards.get(name, UNKNOWN_CARD)


def find_card(definition: Definition, name: str) -> Card:
    cards = cards_of(definition)
    if card := cards.get(name) or cards.get(f"{name} overlay"):
        return card
    raise InputError(f"no public state is called {quoted(name)}{suggestion(name, cards)}")
