"""Samples for one agent: with ids from its own memory, and the plainest data first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count, islice
from string import digits
from typing import Any

from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import ITEM, Definition, Event, Term
from statemachine.definition.walks import guarded_actions, view_terms
from statemachine.errors import InputError
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Choices, Sampler, Stimulus, stimulus, variations

_MOST_FOR_AN_EVENT = 200
# Among a field's samples, this is replaced by the ids that an agent knows and one that it does not.
# It must be no word that a machine might use as a value, or that value would be taken for an id.
NEW_ID = "some-id"
# A list of ids. With three children, one can have answered, one failed and one still be running.
_SEVERAL = ["a", "b", "c"]


def is_made_up(value: object) -> bool:
    return isinstance(value, str) and value.rstrip(digits) == NEW_ID


class AgentSampler(Sampler):
    """Threads may share it."""

    def __init__(self, kernel: Kernel, influence: Influence | None = None) -> None:
        """By default it tries what can affect the state and the reason that show."""
        definition, self._intake = kernel.definition, kernel.intake
        shown = [item for part in ("shows", "reason") for item in view_terms(definition, part)]
        super().__init__(influence or Influence(definition, shown), {})
        self.ids, self._events = [NEW_ID], sendable_events(definition)
        self._holders, self._slots = _holders(definition), kernel.compiler.slots
        # By each event that says which child it is from, the variable that holds the running ones.
        self._children = {
            name: invoke.variable
            for invoke in definition.invokes.values()
            for name, event in self._events.items()
            if invoke.is_heard_as(event) and ITEM in event.fields
        }
        self._choices = {name: self.choices(event) for name, event in self._events.items()}
        # By event, each field that holds an id, with the slots of the variables that know such ids.
        self._id_fields = {
            name: {field: slots for field in choices if (slots := self._knowing(name, field))}
            for name, choices in self._choices.items()
        }
        self._stimuli = lru_cache(maxsize=1024)(self._make_stimuli)

    def choices(self, event: Event) -> Choices:
        """A default comes first. A property's samples are the only guide to a host function."""
        choices, properties = super().choices(event), self.influence.definition.properties
        for field in (it for it in event.fields if it.name in choices):
            is_plain = field.default is not None and field.type.kind in ("bool", "enum", "str")
            values = [field.default] if is_plain else []
            values += choices[field.name]
            if [NEW_ID] in values:
                values.append(_SEVERAL)
            is_id = self._holders[field.name] and NEW_ID in values
            if not is_id and self.influence.reads_field(event.name, field.name):
                for claim in properties.values():
                    values += claim.samples.get((event.name, field.name), ())
            choices[field.name] = list({repr(value): value for value in values}.values())
        return choices | {ITEM.name: [NEW_ID]} if event.name in self._children else choices

    def on(self, state: AgentState, first: Iterable[str] = ()) -> Iterator[Stimulus]:
        """The events in `first`, then the rest in file order, each with its plainest data first."""
        for event in dict.fromkeys((*first, *self._id_fields)):
            fields = self._id_fields[event]
            stimuli = self._stimuli(event, *[_ids(state, slots) for slots in fields.values()])
            yield from (sent for sent in stimuli if self.can_come(state, sent))

    def can_come(self, state: AgentState, sent: Stimulus) -> bool:
        """False for an event from a child that is not running."""
        variable = self._children.get(sent.event)
        running = variable and state.values[self._slots[variable]]
        return variable is None or sent.data[ITEM.name] in (running or ())

    def _knowing(self, event: str, field: str) -> list[int]:
        if field == ITEM.name and event in self._children:
            return [self._slots[self._children[event]]]
        is_id = NEW_ID in self._choices[event][field]
        return [self._slots[variable] for variable in self._holders[field]] if is_id else []

    def _make_stimuli(self, name: str, *ids: tuple[str, ...]) -> list[Stimulus]:
        event, choices = self._events[name], dict(self._choices[name])
        for field, known in zip(self._id_fields[name], ids, strict=True):
            groups = (known if value == NEW_ID else [value] for value in choices[field])
            choices[field] = list(dict.fromkeys(value for group in groups for value in group))
        found = []
        for values in islice(variations(choices), _MOST_FOR_AN_EVENT):
            # An agent may hold an id that this field does not accept.
            with suppress(InputError):
                if sent := stimulus(self._intake, event, values):
                    found.append(_without_defaults(event, sent))
        return found


def _without_defaults(event: Event, sent: Stimulus) -> Stimulus:
    """So that an example is short."""
    for field in event.fields:
        may_go = not (field.is_required or field.transient or field.name in event.derived)
        if may_go and sent.data[field.name] == field.default:
            sent.written.pop(field.name, None)
    return sent


def _ids(state: AgentState, slots: list[int]) -> tuple[str, ...]:
    """The oldest, middle and newest id in each variable, then one that is in none of them."""
    held: list[Any] = [state.values[slot] for slot in slots]
    held = [[value] if isinstance(value, str) else value for value in held if value]
    # A map may hold ids on either side.
    held = [*(value.values() for value in held if isinstance(value, dict)), *held]
    held = [ids for value in held if (ids := [it for it in value if isinstance(it, str)])]
    ends = [end for value in held for end in (value[0], value[len(value) // 2], value[-1])]
    names = (f"{NEW_ID}{number if number > 1 else ''}" for number in count(1))
    unknown = next(name for name in names if not any(name in value for value in held))
    return (*dict.fromkeys(ends), unknown)


def _holders(definition: Definition) -> dict[str, dict[str, None]]:
    """By a field's name, the variables that it is compared with, looked up in or added to."""
    holders: dict[str, dict[str, None]] = defaultdict(dict)

    def link(terms: tuple[Term, ...], *variables: str) -> None:
        parts = [part for term in terms for part in term.walk()]
        names = [*variables, *(part.value for part in parts if part.op == "var")]
        for field in (part.value for part in parts if part.op == "field"):
            for name in names:
                if definition.variables[name].type.kind in ("str", "set", "map", "list"):
                    holders[field][name] = None

    expressions = [rule.when for rule in definition.rules if rule.when]
    for action, _, tests in guarded_actions(definition):
        expressions += (*tests, *action.args)
        if action.op in ("add", "put", "discard"):
            link(action.args[: 2 if action.op == "put" else 1], action.name)
    for term in (part for whole in dict.fromkeys(expressions) for part in whole.walk()):
        if term.op in ("==", "!=", "in", "not in", "index", "get"):
            link(term.args)
    return holders
