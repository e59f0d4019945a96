"""Walks over a definition's expressions and actions, for the tools that reason about them."""

from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.model import Action, Definition, Term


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
