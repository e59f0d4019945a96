"""The words for a state and for a transition."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from statemachine.definition.datatypes import Field
from statemachine.definition.model import Action, Definition, Public, State, Term, Transition
from statemachine.definition.ops import BLOCKS, WRITES
from statemachine.definition.values import format_value
from statemachine.diagram.causes import Wording
from statemachine.diagram.markup import INK, LARGE, MUTED, NORMAL, OUTPUT, RULE, lines, tint
from statemachine.simulation.explanation import describe, trigger_of
from statemachine.simulation.wording import either

MOST_CAUSES = 10
_MOST_CHOICES = 4
_TIMER_VERBS = ("start", "stop", "pause", "resume")
# In characters.
BOX_WIDTH, ARROW_WIDTH = 28, 22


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


def colors(public: Public | None) -> dict[str, str]:
    if public and public.color:
        return {"color": public.color, "fillcolor": tint(public.color)}
    return {"color": RULE, "fillcolor": "white"}


def with_glyph(definition: Definition, name: str) -> str:
    public = definition.public.get(name)
    return f"{public.glyph} {name}" if public and public.glyph else name


def meaning(definition: Definition, state: State) -> str:
    public = public_of(definition, state)
    return state.description or (public.description if public else "")


def choices(definition: Definition, term: Term | None, noun: str = "reason") -> str:
    """The values that a template can have or, if they are many, where its value comes from."""
    if term is None:
        return ""
    if values := few_values(definition, term):
        return " or ".join(values)
    if term.op in ("var", "let", "param", "field"):
        return f"the {noun} in {'event.' if term.op == 'field' else ''}{term.value}"
    return f"a {noun} that varies"


def few_values(definition: Definition, term: Term) -> list[str]:
    values = possible_values(definition, term)
    return values if len(values) <= _MOST_CHOICES else []


def possible_values(definition: Definition, term: Term) -> list[str]:
    """Empty if some value is not known until the machine runs."""
    values = list(dict.fromkeys(_values(definition, term, set())))
    return [] if None in values else values


def _values(definition: Definition, term: Term, followed: set[str]) -> Iterator[Any]:
    if term.op == "const":
        yield from filter(None, [term.value])
    elif term.op == "param":
        yield from filter(None, [definition.params[term.value].default])
    elif term.op in ("let", "if", "or", "default"):
        for part in term.args[1:] if term.op == "if" else term.args:
            yield from _values(definition, part, followed)
    elif term.op != "var":
        yield from term.type.values or [None]
    elif term.value not in followed:
        followed.add(term.value)
        yield from filter(None, [definition.variables[term.value].default])
        for action in definition.actions:
            if action.op == "assign" and action.name == term.value:
                yield from _values(definition, action.args[0], followed)


def _shown(definition: Definition, term: Term) -> str:
    """As in "held if against, else agreed"."""
    cases = []
    while term.op == "if":
        test, then, term = term.args
        cases.append(f"{choices(definition, then, 'name')} if {test.text}")
    return ", else ".join([*cases, choices(definition, term, "name")])


def default(param: Field) -> str:
    type_, value = param.type, param.default
    if type_.kind == "map" and type_.item and value:
        return ", ".join(f"{key}: {format_value(type_.item, it)}" for key, it in value.items())
    return format_value(type_, value)


def emitted(block: Iterable[Action]) -> str:
    inner = (part for action in block for part in action.walk())
    return ", ".join(dict.fromkeys(part.name for part in inner if part.op == "emit"))


def messages(block: Iterable[Action]) -> list[str]:
    """In words, the actions that send to other agents or start them."""
    inner = (part for action in block for part in action.walk())
    return list(dict.fromkeys(_action(part) for part in inner if part.op in ("post", "invoke")))


def _action(action: Action) -> str:
    is_message = action.op in ("post", "invoke")
    return action.text.replace("{", "‹").replace("}", "›") if is_message else action.text


def actions(block: Iterable[Action], word: Callable[[Action], str] = _action) -> str:
    """`word` gives the text of an action that has none inside it."""
    texts = []
    for action in block:
        otherwise = f" else [{actions(action.otherwise, word)}]" if action.otherwise else ""
        inside = f"[{actions(action.then, word)}]{otherwise}"
        texts.append(f"{action.text} {inside}" if action.op in BLOCKS else word(action))
    return "; ".join(texts)


def condition(transition: Transition) -> str:
    """Its trigger and guard, as the file has them."""
    guard = f"when {transition.when.text}" if transition.when else ""
    usual = "at the start" if transition.kind == "initial" else "at once"
    return " ".join(filter(None, (trigger_of(transition), guard))) or usual


def holding_guard(state: State) -> Term | None:
    """The guard of an overlay written with `while`."""
    match [item.when for item in state.transitions if item.kind != "move" and item.is_eventless]:
        case [Term(op="not", args=[negated]), guard] if negated is guard:
            return guard
    return None


def coverage(definition: Definition, overlay: State) -> str:
    covered = [definition.label(path) if path else "everything" for path in overlay.covers]
    return f"covers {', '.join(covered)}" if covered else "a flag: covers nothing"


def title_rows(definition: Definition, state: State, mark: str = "") -> list[str]:
    public = public_of(definition, state)
    name = " ".join(filter(None, (mark, public.glyph if public else None, state.name)))
    kind = {"parallel": " (all at once)", "final": " (final)"}.get(state.kind, "")
    return lines(name + kind, 30, 2, size=LARGE, tag="b")


def state_rows(definition: Definition, state: State, *, has_meaning: bool = True) -> list[str]:
    """All that a state's box says below its title, but for its transitions."""
    rows = lines(meaning(definition, state) if has_meaning else "", BOX_WIDTH, 5, color=MUTED)
    if state.view.shows and state.view.shows.text != state.name:
        rows += lines(f"shows {_shown(definition, state.view.shows)}", BOX_WIDTH, 6, color=MUTED)
    if not state.children:
        reasons = choices(definition, inherited(definition, state.path, "reason"))
        rows += lines(reasons, BOX_WIDTH, 3, color=MUTED, tag="i")
    if state.kind == "overlay":
        rows += lines(coverage(definition, state), BOX_WIDTH, 3)
    if guard := holding_guard(state):
        rows += lines(f"open while {_guard(definition, guard)}", BOX_WIDTH, 6)
    effects = [
        f"runs the task {it.task.name}" + ("" if it.id == it.task.name else f" as {it.id}")
        for it in definition.task_invokes.values()
        if it.state == state.path
    ]
    for occasion, block in (("entry", state.entry), ("exit", state.exit)):
        if names := emitted(block):
            effects.append(f"emits {names} on {occasion}")
    effects += messages(state.entry) + [f"on exit: {it}" for it in messages(state.exit)]
    rows += _effect_rows(effects, BOX_WIDTH)
    return rows + lines(f"defers {', '.join(state.defer)}" if state.defer else "", BOX_WIDTH, 4)


def state_hint(definition: Definition, state: State) -> list[str]:
    blocks = (("entry", state.entry), ("exit", state.exit))
    effects = [f"{key}: {actions(block)}" for key, block in blocks if block]
    return [state.path, meaning(definition, state), *effects]


def transition_rows(
    definition: Definition, transition: Transition, causes: Sequence[Wording], width: int
) -> list[str]:
    """Its causes, then its guard, its reason and what it emits."""
    prompt = [cause for cause in causes if not cause.is_late]
    rows = lines("on entry, after", width, 1) if any(it.is_indirect for it in prompt) else []
    rows += (row for cause in prompt[:MOST_CAUSES] for row in _cause_rows(cause, width))
    if len(prompt) > MOST_CAUSES:
        rows += lines(f"and {len(prompt) - MOST_CAUSES} more", width, 1)
    if late := [cause.text for cause in causes if cause.is_late]:
        rows += lines(f"or put off until {either(late)}", width, 6)
    is_said = transition.kind != "move" and holding_guard(definition.states[transition.source])
    number = _priority(definition, transition)
    if transition.when and not is_said:
        guard = f"{number}when {_guard(definition, transition.when)}"
    elif transition.when:
        guard = ""
    elif number:
        guard = f"{number}otherwise"
    else:
        guard = "at once" if transition.is_eventless else ""
    rows += lines(guard, width, 6, color=MUTED if causes else INK)
    rows += lines(choices(definition, transition.reason), width, 3, color=MUTED, tag="i")
    names = emitted(transition.do)
    effects = _effect_rows([*messages(transition.do), names and f"emits {names}"], width)
    if not transition.moves and not effects:
        inner = (it for action in transition.do for it in action.walk() if it.op in WRITES)
        changes = (f"{it.op if it.op in _TIMER_VERBS else 'change'}s {it.name}" for it in inner)
        words = transition.description or either(dict.fromkeys(changes), "and")
        rows += lines(words, width, 4, color=MUTED)
    return rows + effects


def transition_hint(
    definition: Definition, transition: Transition, causes: Sequence[Wording]
) -> str:
    parts = (
        describe(definition, transition),
        f"when {transition.when.text}" if transition.when else "",
        actions(transition.do),
        transition.description,
        f"caused by {cause_list(causes)}" if len(causes) > MOST_CAUSES else "",
    )
    return " — ".join(filter(None, parts))


def cause_list(causes: Sequence[Wording]) -> str:
    return ", ".join(f"{cause.text} {cause.remark}".strip() for cause in causes)


def _priority(definition: Definition, transition: Transition) -> str:
    """As in "(2) ", where its state has several moves for one event or time, or for no event."""
    rivals = [
        it.id
        for it in definition.states[transition.source].transitions
        if it.kind == transition.kind == "move" and _compete(it, transition)
    ]
    return f"({rivals.index(transition.id) + 1}) " if len(rivals) > 1 else ""


def _compete(one: Transition, other: Transition) -> bool:
    if one.after and other.after:
        return one.after.text == other.after.text
    return (one.is_eventless and other.is_eventless) or not {*one.on}.isdisjoint(other.on)


def _guard(definition: Definition, guard: Term) -> str:
    """A guard that is one described name is given with its description."""
    described = definition.let_descriptions.get(guard.value) if guard.op == "let" else None
    return f"{guard.text}: {described.removesuffix('.')}" if described else guard.text


def _cause_rows(cause: Wording, width: int) -> list[str]:
    rows = lines(cause.text, width, 4, size=NORMAL, tag="b")
    if rows and cause.remark and len(cause.text) + len(cause.remark) < width + 2:
        return [f"{rows[0]}&#160; {lines(cause.remark, width + 2, 1, color=MUTED)[0]}"]
    return rows + lines(cause.remark, width + 4, 3, color=MUTED)


def _effect_rows(texts: Iterable[str], width: int) -> list[str]:
    return [row for text in texts for row in lines(text, width, 4, color=OUTPUT)]
