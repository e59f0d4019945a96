"""A machine's states and legal moves, as a Markdown page."""

import re
from collections.abc import Iterable, Iterator

from statemachine.definition.model import ROOT, Definition, State, Transition
from statemachine.definition.values import format_value
from statemachine.diagram import labels
from statemachine.diagram.focus import covering


def prose(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", labels.plain(text))


def code(text: str) -> str:
    text = labels.plain(text).replace("`", "'").replace("|", "\\|")
    return f"`{text}`" if text else ""


def table(heading: str, columns: tuple[str, ...], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    if body := [f"| {' | '.join(row)} |" for row in rows]:
        yield from (
            f"## {heading}",
            "",
            f"| {' | '.join(columns)} |",
            "|---" * len(columns) + "|",
            *body,
            "",
        )


def pictured(definition: Definition) -> list[State]:
    """The states that get a view of their own."""
    return [
        state for state in definition.states.values() if state.path != ROOT and not state.is_history
    ]


def moves_page(definition: Definition) -> Iterator[str]:
    yield from (f"# {prose(definition.name)}", "", prose(definition.description), "")
    yield from (
        "`make diagrams` writes this page from the YAML.",
        "",
        "![Overview](overview.svg)",
        "",
    )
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
    lets = ((code(name), code(term.text)) for name, term in definition.lets.items())
    yield from table("Names in guards", ("Name", "Means"), lets)
    reasons = ((code(name), prose(meaning)) for name, meaning in definition.reasons.items())
    yield from table("Reasons", ("Reason", "Means"), reasons)
    params = (
        (code(p.name), code(format_value(p.type, p.default))) for p in definition.params.values()
    )
    yield from table("Parameters", ("Name", "Default"), params)


def _state_row(definition: Definition, state: State) -> tuple[str, ...]:
    label = definition.label(state.path)
    inside = f"an overlay; {labels.coverage(definition, state)}" if state.kind == "overlay" else ""
    return (
        f"[{label}](states/{label}.svg)",
        inside or (definition.label(state.parent) if state.parent else ""),
        prose(labels.meaning(definition, state)),
        ", ".join(overlay.name for overlay in covering(definition, state)),
    )


def _move_row(definition: Definition, transition: Transition) -> tuple[str, ...]:
    source = definition.label(transition.source) if transition.source else "any state"
    source = {"initial": "(start)", "open": "(closed)"}.get(transition.kind, source)
    targets = ", ".join(map(definition.label, transition.targets))
    around = (state for target in transition.targets[:1] for state in definition.lineage(target))
    reason = transition.reason or next(filter(None, (state.view.reason for state in around)), None)
    return (
        source,
        targets or ("(the state beneath)" if transition.kind == "close" else "(stays)"),
        f"{code(labels.condition(transition))} {prose(transition.description)}".rstrip(),
        code(labels.reasons(reason)),
        code(labels.actions(transition)),
    )
