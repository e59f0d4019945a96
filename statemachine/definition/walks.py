"""Walks over a definition's expressions and actions, for the tools that reason about them."""

from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.model import Action, Definition, Term
from statemachine.definition.ops import BLOCKS


class GuardedAction(NamedTuple):
    """An action with none inside it, with the events that it answers and what decides if it runs.

    That is the test of each `when` and `if` on the way to it, and the member of each `for_each`.
    """

    action: Action
    on: tuple[str, ...]
    tests: tuple[Term, ...]


def guarded_actions(definition: Definition) -> Iterator[GuardedAction]:
    for state in definition.states.values():
        yield from _guarded((*state.entry, *state.exit), (), ())
    for rule in definition.rules:
        yield from _guarded(rule.do, rule.on, (rule.when,) if rule.when else ())


def _guarded(
    actions: tuple[Action, ...], on: tuple[str, ...], tests: tuple[Term, ...]
) -> Iterator[GuardedAction]:
    for action in actions:
        if action.op in BLOCKS:
            yield from _guarded((*action.then, *action.otherwise), on, tests + action.args)
        else:
            yield GuardedAction(action, on, tests)


def view_terms(definition: Definition, part: str) -> Iterator[tuple[Term, tuple[str, ...]]]:
    """What may supply `shows`, `reason`, `note` or `confidence`, each with the events it reads."""
    for state in definition.states.values():
        if term := getattr(state.view, part):
            yield term, ()
    for transition in definition.transitions.values():
        if term := getattr(transition, part, None):
            yield term, transition.on


def every_term(definition: Definition) -> Iterator[Term]:
    for owner in (*definition.rules, *definition.states.values()):
        yield from owner.terms
    yield from (term for public in definition.public.values() for term in public.meta.values())
    yield from (term for event in definition.events.values() for term in event.derived.values())


def written_fields(data: Term) -> list[bool]:
    """Whether the file gives each field. One left out has no text, and its declared type."""
    declared = {field.name: field.type for field in data.type.fields}
    fields = zip(data.value, data.args, strict=True)
    return [bool(arg.text) or arg.type != declared.get(name) for name, arg in fields]
