"""How the cards of two versions differ: the ways out of each public state, found by running."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.diagram.cards import ALREADY_OPEN, Card
from statemachine.diagram.surveyed import cards_of
from statemachine.simulation.wording import either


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
    """Raises DiagramError if either machine cannot start."""
    olds, news = cards_of(old), cards_of(new)
    for name in news | olds:
        before, after = olds.get(name), news.get(name)
        were, are = _ways(before) if before else {}, _ways(after) if after else {}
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


def _ways(card: Card) -> dict[tuple[str, str], str]:
    """What happens, by cause and target. Conditions are left to the changes in the rules."""
    found = {}
    for way in card.ways:
        delays = dict.fromkeys(way.events, "")
        delays |= {timing.ending: f"after {timing.duration}" for timing in way.timers.values()}
        for cause, delay in delays.items():
            for target in way.targets:
                reasons = f"reason {either(target.reasons)}" if target.reasons else ""
                # No rule says this, so the changes in the rules would not show it.
                only = ALREADY_OPEN if ALREADY_OPEN in target.condition else ""
                parts = filter(None, (delay, only, reasons, target.outputs))
                found[cause, target.name] = "; ".join(parts) or "leads there"
    return found


def _sentences(card: Card | None) -> tuple[str, ...]:
    return (*card.notes, *card.outputs) if card else ()
