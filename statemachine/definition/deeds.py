"""Walks over a definition's expressions and actions, for the tools that reason about them."""

from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.model import Action, Definition, Record, State, Term, Transition

# The actions that change the variable which they name, and nothing else.
WRITES = (
    "assign", "put", "append", "add", "mark", "discard", "clear", "start", "stop",
    "pause", "resume",
)  # fmt: skip
# The actions whose name is that of an event, an id or an output.
SIGNALS = ("raise", "send", "cancel", "emit", "post")
# `+` and `-` are taken to be safe, though they can pass the limit on numbers.
_INFALLIBLE = frozenset((
    "const", "param", "var", "let", "field", "member", "now", "active", "running", "done", "notes",
    "if", "list", "object", "join", "not", "and", "or", "default", "len", "min", "max", "round",
    "==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not", "+", "-",
    "paused", "remaining", "before", "snapshot", "meta", "moved", "emitted", "output", "refused",
))  # fmt: skip


class Deed(NamedTuple):
    """An action with none inside it, with the events that it answers and what decides if it runs.

    That is the test of each `when` and `if` on the way to it, and the member of each `for_each`.
    """

    action: Action
    on: tuple[str, ...]
    tests: tuple[Term, ...]


def deeds(definition: Definition) -> Iterator[Deed]:
    for state in definition.states.values():
        yield from _deeds((*state.entry, *state.exit), (), ())
    for rule in definition.rules:
        yield from _deeds(rule.do, rule.on, (rule.when,) if rule.when else ())


def _deeds(
    actions: tuple[Action, ...], on: tuple[str, ...], tests: tuple[Term, ...]
) -> Iterator[Deed]:
    for action in actions:
        if action.op in ("if", "for_each"):
            yield from _deeds((*action.then, *action.otherwise), on, tests + action.args)
        else:
            yield Deed(action, on, tests)


def view_terms(definition: Definition, part: str) -> Iterator[tuple[Term, tuple[str, ...]]]:
    """What may supply `shows`, `reason`, `note` or `confidence`, each with the events it reads."""
    for state in definition.states.values():
        if term := getattr(state.view, part):
            yield term, ()
    for transition in definition.transitions.values():
        if term := getattr(transition, part, None):
            yield term, transition.on


def terms_of(owner: Transition | Record | State) -> Iterator[Term]:
    """The expressions of a rule, or those of a state without its transitions."""
    actions: tuple[Action, ...]
    if isinstance(owner, State):
        view, actions = owner.view, owner.entry + owner.exit
        terms = [view.shows, view.reason, view.note, view.confidence, *view.meta.values()]
    else:
        actions = owner.do
        terms = [getattr(owner, key, None) for key in ("when", "after", "reason", "note")]
    yield from filter(None, terms)
    yield from (arg for outer in actions for action in outer.walk() for arg in action.args)


def every_term(definition: Definition) -> Iterator[Term]:
    for owner in (*definition.rules, *definition.states.values()):
        yield from terms_of(owner)
    yield from (term for public in definition.public.values() for term in public.meta.values())
    yield from (term for event in definition.events.values() for term in event.derived.values())


def written_fields(data: Term) -> list[bool]:
    """Whether the file gives each field. One left out has no text, and its declared type."""
    declared = {field.name: field.type for field in data.type.fields}
    fields = zip(data.value, data.args, strict=True)
    return [bool(arg.text) or arg.type != declared.get(name) for name, arg in fields]


def can_fail(term: Term | None) -> bool:
    """Whether it may raise, as by dividing, indexing or calling. Any unlisted operator may."""
    return term is not None and any(part.op not in _INFALLIBLE for part in term.walk())
