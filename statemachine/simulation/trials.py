"""What to try on a copy of an agent: events, with ids from its own memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, count, islice, product
from string import digits
from typing import Any

from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import ITEM, Definition, Event, Term
from statemachine.definition.walks import guarded_actions, view_terms
from statemachine.errors import InputError, StepError
from statemachine.kernel.state import AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Choices, Sampler, Stimulus

_MOST_FOR_AN_EVENT = 200
_MOVES_IN_A_STEP = 5
# A step that fails may have gone round a cycle up to the kernel's limit.
_STEPS_IN_A_FAILURE = 25
# Among a field's samples, this is replaced by the ids that an agent knows and one that it does not.
# It must be no word that a machine might use as a value, or that value would be taken for an id.
NEW_ID = "some-id"
# With three in a list, some can have answered, one be lost and one still be awaited.
_SEVERAL = ["a", "b", "c"]


def is_made_up(value: object) -> bool:
    return isinstance(value, str) and value.rstrip(digits) == NEW_ID


class Allowance:
    """The kernel has no clock, so work on copies is bounded by counting its steps and moves."""

    def __init__(self, steps: int) -> None:
        self._left = steps

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def charge(self, after: AgentState) -> AgentState:
        self._left -= 1 + len(after.moves) // _MOVES_IN_A_STEP
        return after

    def charge_failure(self) -> None:
        self._left -= _STEPS_IN_A_FAILURE


class Trials:
    """Threads may share it."""

    def __init__(self, kernel: Kernel, influence: Influence | None = None) -> None:
        """By default it tries what can affect the state and the reason that show."""
        definition, self._intake = kernel.definition, kernel.intake
        shown = [item for part in ("shows", "reason") for item in view_terms(definition, part)]
        self.influence = influence or Influence(definition, shown)
        self._events = sendable_events(definition)
        holders, sampler = _holders(definition), Sampler(self.influence, {})
        sampler.ids = [NEW_ID]
        self._choices: dict[str, Choices] = {}
        # By event, each field that holds an id, with the slots of the variables that know such ids.
        self._id_fields: dict[str, dict[str, list[int]]] = {}
        for name, event in self._events.items():
            choices = self._choices[name] = sampler.choices(event)
            self._id_fields[name] = {
                field: [kernel.compiler.slots[variable] for variable in holders[field]]
                for field, values in choices.items()
                if holders[field] and NEW_ID in values
            }
            self._add_declared_samples(definition, event, choices)
        # By each event that says which child it is from, the slot that holds the running ones.
        self._children = {
            name: kernel.compiler.slots[invoke.variable]
            for invoke in definition.invokes.values()
            for name, event in self._events.items()
            if invoke.is_heard_as(event) and ITEM in event.fields
        }
        for name, slot in self._children.items():
            self._choices[name][ITEM.name], self._id_fields[name][ITEM.name] = [NEW_ID], [slot]
        self._stimuli = lru_cache(maxsize=1024)(self._make_stimuli)

    def on(self, state: AgentState, first: Iterable[str] = ()) -> Iterator[Stimulus]:
        """The events in `first`, then the rest in file order, each with its plainest data first."""
        for event in dict.fromkeys((*first, *self._id_fields)):
            fields = self._id_fields[event]
            stimuli = self._stimuli(event, *[_ids(state, slots) for slots in fields.values()])
            yield from (stimulus for stimulus in stimuli if self.can_come(state, stimulus))

    def can_come(self, state: AgentState, stimulus: Stimulus) -> bool:
        """False for an event from a child that is not running."""
        slot = self._children.get(stimulus.event)
        return slot is None or stimulus.data[ITEM.name] in (state.values[slot] or ())

    def _add_declared_samples(self, definition: Definition, event: Event, choices: Choices) -> None:
        """A property's samples are the only guide to what a host function looks for."""
        for field in event.fields:
            if field.name in choices:
                is_plain = field.default is not None and field.type.kind in ("bool", "enum", "str")
                values = [field.default] if is_plain else []
                values += choices[field.name]
                if [NEW_ID] in values:
                    values.append(_SEVERAL)
                is_id = field.name in self._id_fields[event.name]
                if not is_id and self.influence.reads_field(event.name, field.name):
                    for claim in definition.properties.values():
                        values += claim.samples.get((event.name, field.name), ())
                choices[field.name] = list({repr(value): value for value in values}.values())

    def _make_stimuli(self, event: str, *ids: tuple[str, ...]) -> list[Stimulus]:
        choices = dict(self._choices[event])
        for field, known in zip(self._id_fields[event], ids, strict=True):
            groups = (known if value == NEW_ID else [value] for value in choices[field])
            choices[field] = list(dict.fromkeys(value for group in groups for value in group))
        stimuli = []
        for values in islice(_variations(choices), _MOST_FOR_AN_EVENT):
            # An engine would refuse such an event too.
            with suppress(InputError, StepError):
                stimuli.append(self._stimulus(self._events[event], values))
        return stimuli

    def _stimulus(self, event: Event, values: Data) -> Stimulus:
        """Without the fields that are at their defaults, so that an example is short."""
        stimulus = Stimulus.of(self._intake, event, values)
        for field in event.fields:
            may_go = not field.is_required and field.name not in event.derived
            if may_go and not field.transient and stimulus.data[field.name] == field.default:
                stimulus.written.pop(field.name, None)
        return stimulus


def _variations(choices: Choices) -> Iterator[Data]:
    """Each field's first value; then with one field changed, then with two, and so on."""
    plain = {field: values[0] for field, values in choices.items()}
    varying = [field for field, values in choices.items() if len(values) > 1]
    for size in range(len(varying) + 1):
        for fields in combinations(varying, size):
            for values in product(*(choices[field][1:] for field in fields)):
                yield plain | dict(zip(fields, values, strict=True))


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
