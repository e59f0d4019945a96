"""A machine as a Markdown page: its public moves and cards, and then its full chart."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from statemachine.definition.datatypes import Type
from statemachine.definition.model import ROOT, Definition, Record, State, Transition
from statemachine.definition.values import format_value
from statemachine.diagram import labels
from statemachine.diagram.cards import Card, Target, Way, cards_of
from statemachine.diagram.focus import covering
from statemachine.simulation.wording import either

_INTRODUCTION = (
    "`make diagrams` writes this page from the YAML. The public moves and the cards are found by"
    " running the machine on sample events, so each can really happen, though a rare one may be"
    " missing. [The full chart](#the-full-chart) has every rule."
)
_ABOUT_CARDS = (
    "A card gives the ways out of one public state, with timers dashed. A time is counted from the"
    " latest start of its timer, which may be before the state began. Of"
    " several targets, the first is the most direct. After *if* come the machine's own tests, made"
    " once the event has changed its memory. Tables below explain the timers, and the names in"
    " these tests."
)


def prose(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", labels.plain(text))


def code(text: str) -> str:
    text = labels.plain(text).replace("`", "'").replace("|", "\\|")
    return f"`{text}`" if text else ""


def table(heading: str, columns: tuple[str, ...], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    if body := [f"| {' | '.join(row)} |" for row in rows]:
        yield from (f"## {heading}", "") if heading else ()
        yield from (f"| {' | '.join(columns)} |", "|---" * len(columns) + "|", *body, "")


def pictured(definition: Definition) -> list[State]:
    """The states that get a view of their own."""
    return [
        state for state in definition.states.values() if state.path != ROOT and not state.is_history
    ]


def card_path(card: Card) -> str:
    """Without the file's extension."""
    return f"cards/{_slug(card.name)}"


def moves_page(definition: Definition) -> Iterator[str]:
    yield from (f"# {prose(definition.name)}", "", prose(definition.description), "")
    yield from (_INTRODUCTION, "")
    cards = cards_of(definition).values()
    yield from table(
        "Public moves",
        ("From", "Meaning", "On a timer", "On an event"),
        map(_summary_row, cards),
    )
    yield from ("## Cards", "", _ABOUT_CARDS, "")
    for card in cards:
        yield from _card_section(card)
    timings = {it.ending: it for card in cards for way in card.ways for it in way.timers.values()}
    yield from table(
        "Timers on the cards",
        ("Timer", "Lasts", "Is started, or started again, by", "If", "Remark"),
        (
            (
                prose(ending),
                prose(it.duration),
                prose(either(it.causes)),
                code(it.condition),
                prose(it.description),
            )
            for ending, timing in timings.items()
            for it in timing.starts
        ),
    )
    yield from _chart_sections(definition)


def _chart_sections(definition: Definition) -> Iterator[str]:
    yield from ("## The full chart", "", "![Overview](overview.svg)", "")
    yield from table(
        "States",
        ("State, with its ways in and out", "Inside", "Meaning", "Can be hidden by"),
        (_state_row(definition, state) for state in pictured(definition)),
    )
    yield from table(
        "Legal moves",
        ("From", "To", "When", "Reason", "Does"),
        (
            _move_row(definition, transition)
            for transition in definition.transitions.values()
            if transition.kind != "initial" or transition.source == ROOT
        ),
    )
    for heading, entries in (
        ("Events that are ignored", definition.ignore),
        ("What each event does before any move", definition.record),
    ):
        yield from table(heading, ("On", "If", "Does", "Remark"), map(_record_row, entries))
    lets = ((code(name), code(term.text)) for name, term in definition.lets.items())
    yield from table("Named expressions", ("Name", "Means"), lets)
    reasons = ((code(name), prose(meaning)) for name, meaning in definition.reasons.items())
    yield from table("Reasons", ("Reason", "Means"), reasons)
    params = ((code(p.name), code(_default(p.type, p.default))) for p in definition.params.values())
    yield from table("Parameters", ("Name", "Default"), params)


def _default(type_: Type, value: Any) -> str:
    if type_.kind == "map" and type_.item and value:
        return ", ".join(f"{key}: {format_value(type_.item, it)}" for key, it in value.items())
    return format_value(type_, value)


def _slug(name: str) -> str:
    return re.sub(r"\W", "-", name)


def _summary_row(card: Card) -> tuple[str, ...]:
    timed = (
        f"{either(target.name for target in way.targets)} after"
        f" {either(dict.fromkeys(timing.duration for timing in way.timers.values()))}"
        for way in card.ways
        if way.timers
    )
    events: dict[str, list[str]] = {}
    for way in card.ways:
        for target in way.targets if way.events else ():
            events.setdefault(target.name, []).extend(way.events)
    targets: dict[tuple[str, ...], list[str]] = {}
    for name, causes in events.items():
        targets.setdefault(tuple(causes), []).append(name)
    caused = (
        f"{prose(either(names))} on {either(map(code, causes))}"
        for causes, names in targets.items()
    )
    link = f"[{prose(card.name)}](#{_slug(card.name).lower()})"
    return link, prose(card.meaning), "<br>".join(map(prose, timed)) or "none", "<br>".join(caused)


def _card_section(card: Card) -> Iterator[str]:
    name = prose(card.name)
    yield from (f"### {name}", "", f"![The card of {name}]({card_path(card)}.svg)", "")
    yield from table(
        "",
        ("Way out", "Leads to", "Reason", "Outputs", "For example, from the start"),
        (
            (
                "(the same)" if index else _trigger_cell(way),
                _target_cell(target),
                either(map(code, target.reasons)),
                prose(target.outputs),
                prose(" → ".join(target.example)),
            )
            for way in card.ways
            for index, target in enumerate(way.targets)
        ),
    )
    yield from (*(f"- {prose(note)}" for note in (*card.notes, *card.outputs)), "")


def _target_cell(target: Target) -> str:
    heading = ", ".join(filter(None, (target.name, target.condition)))
    return "<br>".join(prose(part) for part in (heading, target.remark) if part)


def _trigger_cell(way: Way) -> str:
    timers = (
        f"**After {prose(timing.duration)}**: {prose(f'{timing.ending}; {timing.origin}')}"
        for timing in way.timers.values()
    )
    parts = (either(map(code, way.events)), *timers, *map(prose, way.remarks))
    return "<br>".join(filter(None, parts))


def _state_row(definition: Definition, state: State) -> tuple[str, ...]:
    label = definition.label(state.path)
    inside = f"an overlay; {labels.coverage(definition, state)}" if state.kind == "overlay" else ""
    return (
        f"[{label}](states/{label}.svg)",
        inside or (definition.label(state.parent) if state.parent else ""),
        prose(labels.meaning(definition, state)),
        ", ".join(overlay.name for overlay in covering(definition, state)),
    )


def _record_row(entry: Record) -> tuple[str, ...]:
    return (
        either(map(code, entry.on)),
        code(entry.when.text if entry.when else ""),
        "<br>".join(code(labels.actions([action])) for action in entry.do) or "nothing",
        prose(entry.description),
    )


def _move_row(definition: Definition, transition: Transition) -> tuple[str, ...]:
    source = definition.label(transition.source) if transition.source else "any state"
    source = {"initial": "(start)", "open": "(closed)"}.get(transition.kind, source)
    targets = ", ".join(map(definition.label, transition.targets))
    reason = transition.reason
    if not reason and transition.targets:
        reason = labels.inherited(definition, transition.targets[0], "reason")
    when = code(labels.condition(transition, definition))
    return (
        source,
        targets or ("(closed)" if transition.kind == "close" else "(stays)"),
        f"{when} {prose(transition.description)}".rstrip(),
        code(labels.reasons(definition, reason)),
        code(labels.actions(transition.do)),
    )
