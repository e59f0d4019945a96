"""The words on a diagram, as Graphviz markup in which a designer's text stays text."""

import html
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import graphviz

from statemachine.definition.deeds import deeds, view_terms
from statemachine.definition.model import Action, Definition, Public, State, Term, Transition
from statemachine.diagram.timers import Timings
from statemachine.simulation.explanation import describe, trigger_of
from statemachine.simulation.sightings import Trigger
from statemachine.times import format_duration

FONT = "Helvetica,Arial,sans-serif"
INK, MUTED, RULE = "#1f2328", "#59636e", "#8c959f"
OUTPUT = "#8250df"
_GLOSSARY_ENTRIES = 24
_MOST_CHOICES = 4
_MOST_LISTED = 4


def plain(text: str) -> str:
    """One line, without the characters that XML forbids."""
    return "".join(char for char in " ".join(text.split()) if char.isprintable())


def shortened(text: str, width: int) -> str:
    text = plain(text[: width * 4])
    return text if len(text) <= width else text[: width - 1] + "…"


def tooltip(*parts: str) -> str:
    text = " — ".join(plain(part) for part in parts if part)
    return str(graphviz.escape(html.escape(shortened(text, 1500), quote=False))) or " "


def lines(
    text: str, width: int, most: int, *, size: int, color: str = INK, tag: str = ""
) -> list[str]:
    wrapped = textwrap.wrap(
        plain(text), width, max_lines=most, placeholder=" …", break_on_hyphens=False
    )
    opening, closing = (f"<{tag}>", f"</{tag}>") if tag else ("", "")
    escaped = (html.escape(line).replace("\\", "\\\\") for line in wrapped)
    return [
        f'<font point-size="{size}" color="{color}">{opening}{line}{closing}</font>'
        for line in escaped
    ]


def table(rows: Iterable[str], align: str = "center", padding: int = 0) -> str:
    cells = "".join(f'<tr><td align="{align}">{row}</td></tr>' for row in rows)
    frame = 'border="0" cellspacing="0" cellpadding="0" cellborder="0"'
    if cells and padding:
        cells = f'<tr><td cellpadding="{padding}"><table {frame}>{cells}</table></td></tr>'
    return f"<<table {frame}>{cells}</table>>" if cells else ""


def inherited(definition: Definition, path: str, part: str) -> Term | None:
    """The `shows` or `reason` of a state, or else of the nearest state around it that has one."""
    return next(filter(None, (getattr(it.view, part) for it in definition.lineage(path))), None)


def shown_as(definition: Definition, state: State) -> str | None:
    """The name that a state shows. Inside one whose `shows` varies, its own name is assumed."""
    shows = inherited(definition, state.path, "shows")
    if shows and shows.op == "const":
        return str(shows.value)
    return None if state.view.shows or state.children else state.name


def public_of(definition: Definition, state: State) -> Public | None:
    """The public state whose colour, glyph and meaning it is drawn with."""
    name = shown_as(definition, state)
    is_own = state.view.shows or name == state.name
    return definition.public.get(name) if name and is_own else None


def with_glyph(definition: Definition, name: str) -> str:
    public = definition.public.get(name)
    return f"{public.glyph} {name}" if public and public.glyph else name


def meaning(definition: Definition, state: State) -> str:
    public = public_of(definition, state)
    return state.description or (public.description if public else "")


def reasons(definition: Definition, term: Term | None) -> str:
    return _choices(definition, term, "reason") if term else ""


def _shown(definition: Definition, term: Term) -> str:
    """As in "held if against, else agreed"."""
    cases = []
    while term.op == "if":
        test, then, term = term.args
        cases.append(f"{_choices(definition, then, 'name')} if {test.text}")
    return ", else ".join([*cases, _choices(definition, term, "name")])


def _choices(definition: Definition, term: Term, noun: str) -> str:
    """The values that a template can have, in words."""
    values = list(dict.fromkeys(_values(definition, term, set())))
    if None in values or not values:
        return f"a {noun} that varies"
    return f"one of {len(values)} {noun}s" if len(values) > _MOST_CHOICES else " or ".join(values)


def _values(definition: Definition, term: Term, followed: set[str]) -> Iterator[Any]:
    """None stands for text that is not known until the machine runs."""
    if term.op == "const":
        yield from filter(None, [term.value])
    elif term.op == "param":
        yield from filter(None, [definition.params[term.value].default])
    elif term.op in ("let", "if", "or", "default"):
        for part in term.args[term.op == "if" :]:
            yield from _values(definition, part, followed)
    elif term.op != "var":
        yield from term.type.values or [None]
    elif term.value not in followed:
        followed.add(term.value)
        yield from filter(None, [definition.variables[term.value].default])
        for action, _, _ in deeds(definition):
            if action.op == "assign" and action.name == term.value:
                yield from _values(definition, action.args[0], followed)


def emitted(actions: Iterable[Action]) -> str:
    inner = (part for action in actions for part in action.walk())
    return ", ".join(dict.fromkeys(part.name for part in inner if part.op == "emit"))


def messages(actions: Iterable[Action]) -> list[str]:
    """In words, the actions that send to other agents or start them."""
    inner = (part for action in actions for part in action.walk())
    return list(dict.fromkeys(_action(part) for part in inner if part.op in ("post", "invoke")))


def _output_rows(texts: Iterable[str], width: int = 40) -> list[str]:
    return [row for text in texts for row in lines(text, width, 3, size=10, color=OUTPUT, tag="b")]


def _trigger(definition: Definition, transition: Transition) -> str:
    if transition.after and transition.after.op == "param":
        time = format_duration(definition.params[transition.after.value].default)
        return f"{trigger_of(transition)} ({time})"
    return trigger_of(transition)


def _guard(transition: Transition) -> str:
    return f"when {transition.when.text}" if transition.when else ""


def condition(transition: Transition, definition: Definition | None = None) -> str:
    """With a definition, it gives the default of a timer's parameter too."""
    trigger = _trigger(definition, transition) if definition else trigger_of(transition)
    usual = "at the start" if transition.kind == "initial" else "at once"
    return " ".join(filter(None, (trigger, _guard(transition)))) or usual


def actions(block: Iterable[Action]) -> str:
    return "; ".join(map(_action, block))


def _action(action: Action) -> str:
    if action.op in ("post", "invoke"):
        return action.text.replace("{", "‹").replace("}", "›")
    if action.op not in ("if", "for_each"):
        return action.text
    otherwise = f" else [{actions(action.otherwise)}]" if action.otherwise else ""
    return f"{action.text} [{actions(action.then)}]{otherwise}"


def state_rows(definition: Definition, state: State, mark: str = "") -> list[str]:
    public = public_of(definition, state)
    name = " ".join(filter(None, (mark, public.glyph if public else None, state.name)))
    kind = {"parallel": " (all at once)", "final": " (final)"}.get(state.kind, "")
    rows = lines(name + kind, 40, 2, size=14, tag="b")
    if not state.children or state.kind == "overlay":
        rows += lines(meaning(definition, state), 34, 3, size=10, color=MUTED)
    if state.view.shows and state.view.shows.text != state.name:
        rows += lines(f"shows {_shown(definition, state.view.shows)}", 40, 4, size=10, color=MUTED)
    if not state.children:
        reason = inherited(definition, state.path, "reason")
        rows += lines(reasons(definition, reason), 40, 2, size=10, color=MUTED, tag="i")
    if state.kind == "overlay":
        rows += lines(coverage(definition, state), 40, 3, size=11)
    for occasion, block in (("entry", state.entry), ("exit", state.exit)):
        if names := emitted(block):
            rows += _output_rows([f"emits {names} on {occasion}"])
    rows += _output_rows(messages(state.entry) + [f"on exit: {it}" for it in messages(state.exit)])
    rows += lines(f"defers {', '.join(state.defer)}" if state.defer else "", 40, 3, size=11)
    return rows + listed_rows(state)


def holding_guard(state: State) -> Term | None:
    """The guard of an overlay written with `while`."""
    match [item.when for item in state.transitions if item.kind != "move" and item.is_eventless]:
        case [Term(op="not", args=[negated]), guard] if negated is guard:
            return guard
    return None


def listed(state: State) -> list[Transition]:
    """The transitions written inside a state's box, instead of by a line."""
    by_guard = holding_guard(state) is not None
    return [
        item for item in state.transitions if not item.moves or (by_guard and item.kind != "move")
    ]


def listed_rows(state: State) -> list[str]:
    guard, staying = holding_guard(state), [item for item in state.transitions if not item.moves]
    rows = lines(f"open while {guard.text}" if guard else "", 40, 2, size=11)
    told, rest = staying[:_MOST_LISTED], staying[_MOST_LISTED:]
    for transition in told:
        rows += lines(f"↻ {condition(transition)}", 40, 2, size=10) + _effect_rows(transition.do)
    rows += lines(f"↻ and {len(rest)} more" if rest else "", 40, 1, size=10)
    return rows + _effect_rows([action for transition in rest for action in transition.do])


def _effect_rows(block: Sequence[Action], width: int = 40) -> list[str]:
    names = emitted(block)
    return _output_rows([*messages(block), names and f"emits {names}"], width)


def glossary(definition: Definition) -> str:
    """Below the chart: the names and timers in its guards, and the outputs that no move emits."""
    guards = [item.when for item in definition.transitions.values() if item.when and item.moves]
    guards += (shows for shows, _ in view_terms(definition, "shows"))
    used = {term.value for guard in guards for term in guard.walk() if term.op == "let"}
    named = [f"{name} = {body.text}" for name, body in definition.lets.items() if name in used]
    timers = _durations(definition, guards)
    outputs = [
        f"on {', '.join(entry.on)}: emits {names}"
        for entry in definition.record
        if (names := emitted(entry.do))
    ]
    sections = _section("Names in guards", named, MUTED)
    sections += _section("Timers in guards, from their last start", timers, MUTED)
    sections += _section("Outputs in any state", outputs, OUTPUT)
    return f'<<table border="0" cellpadding="3">{sections}</table>>' if sections else ""


def _durations(definition: Definition, guards: list[Term]) -> list[str]:
    read = {term.value for guard in guards for term in guard.walk() if term.op == "var"}
    timings = Timings(definition)
    return [
        f"{'a member of ' * (variable.type.kind == 'set')}{name} lasts {duration}"
        for name, variable in definition.variables.items()
        if name in read and (duration := timings.of(Trigger(f"{name}.expired")).duration)
    ]


def _section(title: str, texts: list[str], color: str) -> str:
    entries = [lines(text, 70, 3, size=10, color=color) for text in texts[:_GLOSSARY_ENTRIES]]
    columns = [entries[: (len(entries) + 1) // 2], entries[(len(entries) + 1) // 2 :]]
    cells = '<td width="30"></td>'.join(
        f'<td valign="top" align="left" balign="left">'
        f"{'<br/>'.join(row for entry in column for row in entry)}</td>"
        for column in columns
    )
    heading = f'<tr><td align="left">{lines(title, 40, 1, size=11, tag="b")[0]}</td></tr>'
    return f"{heading}<tr>{cells}</tr>" if texts else ""


def coverage(definition: Definition, overlay: State) -> str:
    covered = [definition.label(path) if path else "everything" for path in overlay.covers]
    return f"covers {', '.join(covered)}" if covered else "a flag: covers nothing"


def state_tooltip(definition: Definition, state: State) -> str:
    effects = [
        f"{key}: {actions(do)}" for key, do in (("entry", state.entry), ("exit", state.exit)) if do
    ]
    staying = [
        f"{condition(item)}: {actions(item.do)}" for item in state.transitions if not item.moves
    ]
    return tooltip(state.path, meaning(definition, state), *effects, *staying)


def transition_rows(
    definition: Definition,
    transition: Transition,
    mark: str = "",
    *,
    width: int = 24,
    most: int = 2,
) -> list[str]:
    rows = lines(mark, width, 1, size=11, tag="b")
    rows += lines(_trigger(definition, transition), width, most + 1, size=11, tag="b")
    rows += lines(_guard(transition) or "at once" * transition.is_eventless, width, most, size=11)
    rows += lines(reasons(definition, transition.reason), width, 2, size=10, color=MUTED, tag="i")
    return rows + _effect_rows(transition.do, width)


def transition_tooltip(definition: Definition, transition: Transition) -> str:
    move = describe(definition, transition)
    return tooltip(move, _guard(transition), actions(transition.do), transition.description)
