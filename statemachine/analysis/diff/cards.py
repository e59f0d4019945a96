"""How the cards of two versions differ: the ways out of each public state, found by running."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.diagram.cards import Card
from statemachine.diagram.surveyed import surveyed


class WayChange(NamedTuple):
    """Events or timers that lead to `target` differently. None means that they do not."""

    causes: tuple[str, ...]
    target: str
    before: str | None
    after: str | None


class CardChange(NamedTuple):
    """`before` or `after` is None where that version has no such state."""

    name: str
    before: Card | None
    after: Card | None
    ways: list[WayChange]
    # The sentences that only one version of the card has.
    lost: list[str]
    gained: list[str]


def changed_cards(old: Definition, new: Definition) -> Iterator[CardChange]:
    """There are none if either machine cannot start."""
    olds, news = surveyed(old), surveyed(new)
    if not (olds.cards and news.cards):
        return
    for name in news.cards | olds.cards:
        before, after = olds.cards.get(name), news.cards.get(name)
        were, are = olds.ways.get(name, {}), news.ways.get(name, {})
        causes = defaultdict(list)
        for cause, target in are | were:
            if (pair := (were.get((cause, target)), are.get((cause, target))))[0] != pair[1]:
                causes[target, *pair].append(cause)
        ways = [WayChange(tuple(found), *rest) for rest, found in causes.items()]
        # A way that opens or closes matters more than a detail of one that stays.
        ways.sort(key=lambda way: None not in (way.before, way.after))
        said, says = _sentences(before), _sentences(after)
        lost, gained = [it for it in said if it not in says], [it for it in says if it not in said]
        if ways or lost or gained:
            yield CardChange(name, before, after, ways, lost, gained)


def _sentences(card: Card | None) -> tuple[str, ...]:
    return (*card.notes, *card.outputs) if card else ()
