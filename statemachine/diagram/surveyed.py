"""A definition's cards and causes. One survey gives both."""

from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.diagram.cache import cached
from statemachine.diagram.cards import Card, written_cards
from statemachine.diagram.causes import Causes, worded_causes
from statemachine.errors import DiagramError, InputError, StepError, quoted, suggestion
from statemachine.simulation.survey import survey


class _Surveyed(NamedTuple):
    """It holds only words, since findings refer to their definition and would keep it alive."""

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
    return _surveyed(definition).causes


def cards_of(definition: Definition) -> dict[str, Card]:
    """By name, in the order of `public`. The first call for a definition takes a few seconds."""
    if failure := _surveyed(definition).failure:
        raise DiagramError(f"a card needs a machine that can start: {failure}")
    return _surveyed(definition).cards


def find_card(definition: Definition, name: str) -> Card:
    cards = cards_of(definition)
    if card := cards.get(name) or cards.get(f"{name} overlay"):
        return card
    raise InputError(f"no public state is called {quoted(name)}{suggestion(name, cards)}")
