"""How the cards of two versions differ: the ways out of each public state, found by running."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.diagram.cache import cached
from statemachine.diagram.cards import ALREADY_OPEN, Card, written_cards
from statemachine.diagram.causes import Causes, worded_causes
from statemachine.diagram.timers import Timings
from statemachine.errors import StepError
from statemachine.simulation.findings import CardFindings, PublicMove
from statemachine.simulation.survey import survey
from statemachine.simulation.wording import either

# What happens, in words, by cause and target.
Ways = dict[tuple[str, str], str]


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


class Surveyed(NamedTuple):
    """A machine that cannot start has no cards."""

    cards: dict[str, Card]
    ways: dict[str, Ways]
    causes: Causes


def surveyed(definition: Definition) -> Surveyed:
    """The first call for a definition takes a few seconds."""

    def run() -> Surveyed:
        try:
            findings = survey(definition)
        except StepError:
            return Surveyed({}, {}, worded_causes(definition))
        timings, by_card = Timings(definition), findings.by_card
        ways = {name: _ways(timings, seen) for name, seen in by_card.items()}
        cards = written_cards(definition, findings)
        return Surveyed(cards, ways, worded_causes(definition, findings))

    return cached(definition, "ways", run)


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
    always, ever = frozenset.intersection(*move.outputs), frozenset.union(*move.outputs)
    reasons = either(sorted(move.reasons))
    parts = (
        delay,
        # No rule says this, so the changes in the rules would not show it.
        ALREADY_OPEN if move.needs_open_overlay else "",
        f"reason {reasons}" if reasons else "",
        f"emits {', '.join(sorted(always))}" if always else "",
        f"may emit {', '.join(sorted(ever - always))}" if ever - always else "",
    )
    return "; ".join(filter(None, parts)) or "leads there"


def _sentences(card: Card | None) -> tuple[str, ...]:
    return (*card.notes, *card.outputs) if card else ()
