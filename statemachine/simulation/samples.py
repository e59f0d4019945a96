"""The events to try on a machine: the values for their fields, and those put together."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice, product
from string import ascii_lowercase
from typing import Any, NamedTuple

from statemachine import limits
from statemachine.definition.datatypes import INT, Field
from statemachine.definition.model import Event
from statemachine.definition.values import export_value
from statemachine.errors import StepError
from statemachine.kernel.intake import Intake
from statemachine.kernel.state import Data
from statemachine.simulation.boundaries import numbers_around
from statemachine.simulation.influence import Influence

# For each field, its values as a host would write them. None leaves the field out.
Choices = dict[str, Sequence[Any]]
Given = Mapping[tuple[str, str], Sequence[Any]]

_USUAL: dict[str, list[Any]] = {
    "int": [0, 1],
    "float": [0.0, 1.0],
    "duration": [60_000],
    "time": [0],
}
# A search tries each of its events and their values from every state, so it takes only so many.
MOST_STIMULI = 10_000
# Each further id doubles the states that a set can be in.
_MOST_IDS = 4
_MOST_WIDE_IDS = 100
_WIDE_DURATIONS = [0, 1_000, 600_000, 3_600_000, 10_800_000, 86_400_000, 2_592_000_000]
_WIDE: dict[str, list[Any]] = {
    "int": [-100, -5, -1, 0, 1, 2, 7, 100, 1000],
    "float": [-100.0, -0.5, 0.0, 0.3, 0.95, 2.5, 1000.0],
    "duration": _WIDE_DURATIONS,
    "time": _WIDE_DURATIONS,
}


class Stimulus(NamedTuple):
    """An event with its data, as written in a file and as the kernel takes it."""

    event: str
    written: Data
    data: Data


class Sampler:
    def __init__(
        self, influence: Influence, given: Given, ids: int = 2, *, wide: bool = False
    ) -> None:
        """`wide` adds extreme values and many ids, which random runs can afford."""
        needed = influence.members_needed()
        if wide:
            ids = min(2 * max(needed, default=1), _MOST_WIDE_IDS)
        ids = max([ids, *(count for count in needed if count <= _MOST_IDS)])
        self.influence, self._given, self._is_wide = influence, given, wide
        self.ids = [f"{ascii_lowercase[n % 26]}{n // 26 or ''}" for n in range(ids)]
        self.lacks_ids = any(count > ids for count in needed)

    def choices(self, event: Event) -> Choices:
        """Derived fields are sent directly, unless there are samples of what they come from."""
        derives = any(
            item.transient and (event.name, item.name) in self._given for item in event.fields
        )
        choices: Choices = {}
        for field in event.fields:
            is_derived = field.name in event.derived
            if (event.name, field.name) in self._given:
                choices[field.name] = self._given[event.name, field.name]
            elif (is_derived and derives) or (field.transient and event.derived and not derives):
                continue
            elif self._matters(event, field, derives=derives):
                choices[field.name] = self._values(field)
            elif field.is_required or is_derived:
                choices[field.name] = self._values(field)[:1]
        return choices

    def _matters(self, event: Event, field: Field, *, derives: bool) -> bool:
        formulas = event.derived.values() if derives else ()
        return self.influence.reads_field(event.name, field.name) or any(
            term.op == "field" and term.value == field.name
            for formula in formulas
            for term in formula.walk()
        )

    def _members(self, record: Field) -> Choices:
        reads = self.influence.reads_member
        return {
            item.name: self._values(item)[: None if reads(item.name) else 1]
            for item in record.type.fields
            if item.is_required or reads(item.name)
        }

    def _values(self, field: Field) -> list[Any]:
        values, type_ = self._usual_values(field), field.type
        if self._is_wide and type_.kind in _WIDE:
            values += [export_value(type_, it) for it in _clamped(field, _WIDE[type_.kind])]
        elif self._is_wide and type_.kind == "list":
            values.append([item for items in values[:20] for item in items[:1]])
        elif self._is_wide and type_.kind == "str":
            values.append("")
        return [None, *values] if type_.optional else values

    def _usual_values(self, field: Field) -> list[Any]:
        type_, numbers = field.type, self.influence.compared_numbers(field.name)
        match type_.kind:
            case "bool":
                return [False, True]
            case "enum":
                return list(type_.values)
            case "int" | "float" | "duration" | "time":
                return [export_value(type_, number) for number in _numbers(field, numbers)]
            case "record":
                return list(islice(variations(self._members(field)), MOST_STIMULI + 1))
            case "list" if type_.item:
                items = self._values(Field(field.name, type_.item))
                lengths = _lengths(numbers, limits.COLLECTION_SIZE)
                lists = [
                    [],
                    *([item] for item in items),
                    *(items[:1] * n for n in lengths if n > 1),
                ]
                # What counts distinct members, such as a quorum, needs several in one list.
                return [*lists, list(self.ids)] if type_.item.kind == "str" else lists
            case "map" if type_.key and type_.item:
                key = self._values(Field("", type_.key))[0]
                return [{}, *({key: item} for item in self._values(Field(field.name, type_.item)))]
        constants = self.influence.compared_constants(field.name)
        texts = (value for value in (field.default, *constants) if isinstance(value, str))
        long = ("a" * length for length in _lengths(numbers, limits.TEXT_LENGTH))
        return list(dict.fromkeys([*self.ids, *texts, *long]))


def stimulus(intake: Intake, event: Event, values: Data) -> Stimulus | None:
    """None if a derived field fails, since an engine then refuses the event."""
    # A derived field that is left out would be computed, so its None has to be written.
    written = {key: it for key, it in values.items() if it is not None or key in event.derived}
    check = intake.check_report if event.origin == "child" else intake.check
    try:
        return Stimulus(event.name, written, check(event.name, written))
    except StepError:
        return None


def variations(choices: Choices) -> Iterator[Data]:
    """Each field's first value; then with one field changed, then with two, and so on."""
    plain = {field: values[0] for field, values in choices.items()}
    varying = [field for field, values in choices.items() if len(values) > 1]
    for size in range(len(varying) + 1):
        for fields in combinations(varying, size):
            for values in product(*(choices[field][1:] for field in fields)):
                yield plain | dict(zip(fields, values, strict=True))


def _lengths(compared: list[Any], most: int) -> list[int]:
    """A number that text or a list is compared with can only be its length."""
    return [length for length in numbers_around(INT, compared) if 0 <= length <= most]


def _numbers(field: Field, compared: list[Any]) -> list[Any]:
    """Each number that the field is compared with, and one on either side of it."""
    numbers = numbers_around(field.type, compared) if compared else _USUAL[field.type.kind]
    return _clamped(field, [*numbers, *([] if field.default is None else [field.default])])


def _clamped(field: Field, numbers: list[Any]) -> list[Any]:
    is_temporal = field.type.kind in ("duration", "time")
    most = limits.LONGEST_DURATION_MS if is_temporal else limits.LARGEST_NUMBER
    low = (0 if is_temporal else -most) if field.minimum is None else field.minimum
    high = most if field.maximum is None else field.maximum
    return sorted({min(max(number, low), high) for number in numbers})
