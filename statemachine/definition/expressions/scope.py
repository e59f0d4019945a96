"""The names that an expression may use at one place in a definition."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from statemachine.definition.datatypes import Field, Type, common
from statemachine.definition.model import Event, Function, Term
from statemachine.definition.ops import Op


@dataclass(frozen=True)
class Scope:
    names: Mapping[str, Term]
    functions: Mapping[str, Function]
    # A name or dotted path to the state's full path. Raises ValueError.
    find_state: Callable[[str], str]
    # Each overlay, with the paths of the main states that it covers.
    overlays: Mapping[str, tuple[str, ...]]
    # None where no event is at hand.
    fields: Mapping[str, Field] | None = None
    # The events that those fields come from.
    events: tuple[Event, ...] = ()
    # True for a derived field, which is computed before the event reaches an agent.
    on_arrival: bool = False
    # Optional values that a condition has shown not to be None. A set would hash whole terms.
    present: tuple[Term, ...] = ()
    # How many loops stand around this place.
    loops: int = 0

    def given(self, condition: Term | None, *, holds: bool = True) -> "Scope":
        """The scope in which `condition` is known to hold, or not to."""
        found = _present(condition, holds) if condition else ()
        return replace(self, present=self.present + found) if found else self

    def with_name(self, term: Term) -> "Scope":
        """The scope in which the term's text stands for it, whatever that meant before."""
        return replace(self, names={**self.names, term.text: term})

    def after_writing(self, variables: Iterable[str]) -> "Scope":
        written = set(variables)
        kept = tuple(term for term in self.present if not term.reads & written)
        return self if kept == self.present else replace(self, present=kept)

    def for_events(self, events: list[Event]) -> "Scope":
        """The scope for a rule that takes any of `events`. A field that some lack is optional."""
        namesakes: dict[str, list[Field]] = defaultdict(list)
        for event in events:
            for item in event.fields:
                namesakes[item.name].append(item)
        fields: dict[str, Field] = {}
        for name, found in namesakes.items():
            type_: Type | None = found[0].type
            for item in found[1:]:
                type_ = type_ and common(type_, item.type)
            if type_:
                type_ = type_.or_none if len(found) < len(events) else type_
                fields[name] = Field(name, type_, transient=any(item.transient for item in found))
        return replace(self, fields=fields, events=tuple(events))


def _present(condition: Term, holds: bool) -> tuple[Term, ...]:
    if condition.op == (Op.AND if holds else Op.OR):
        return tuple(term for arg in condition.args for term in _present(arg, holds))
    if condition.op == (Op.IS_NOT if holds else Op.IS):
        return condition.args[:1]
    own = (condition,) if holds and condition.type.optional else ()
    # A faulty `let` has no body.
    if condition.op in (Op.NOT, Op.LET) and condition.args:
        return own + _present(condition.args[0], holds != (condition.op == Op.NOT))
    return own
