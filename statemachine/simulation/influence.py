"""Which variables and event fields can affect a verdict, and the values that they are tested for.

A search tells states apart only by what can affect it: a name kept for a note would otherwise
multiply them for nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from statemachine.definition.datatypes import Type
from statemachine.definition.expressions.property_terms import is_shared_meta, meta_terms
from statemachine.definition.model import Action, Definition, Term, matches
from statemachine.definition.ops import COMPARISONS, INVOCATIONS
from statemachine.definition.walks import GuardedAction, guarded_actions, view_terms

# A term, and the `on` that says which events its fields belong to.
Reading = tuple[Term, tuple[str, ...]]
# These read no more of a set than its members, and do not tell a stopped timer from a done one.
_OF_MEMBERSHIP = ("len", "in", "not in", "and", "or", "not", "if", "let", "running", "paused")
_VIEW_PARTS = {"state": "shows", "beneath": "shows"}


class Influence:
    def __init__(
        self,
        definition: Definition,
        observed: Iterable[Reading],
        *,
        counts_expiries: bool = True,
    ) -> None:
        """Finds all that the `observed` terms, and the machine's guards and delays, depend on.

        With `counts_expiries`, every set and timer counts too, since its expiry is a step.
        """
        self.definition = definition
        self.variables = {
            name
            for name, item in definition.variables.items()
            if item.type.kind in ("set", "timer") and counts_expiries
        }
        self.variables |= {name for name, item in definition.variables.items() if item.is_internal}
        self.reads_clock = self.reads_causes = self.reads_key_order = False
        # The sets whose order or notes are read, and the timers of which `.done` is.
        self.read_in_full: set[str] = set()
        self.outputs: set[str] = set()
        self.outputs_with_data: set[str] = set()
        self._members: set[str] = set()
        self._noted: set[str] = set()
        self._fields: dict[str, set[str]] = defaultdict(set)
        # Every expression that counts.
        self.readings: list[Reading] = []
        # These hold the `id` of each term, since hashing a term visits all its parts.
        self._listed: set[tuple[int, tuple[str, ...]]] = set()
        self._visited: set[tuple[int, tuple[str, ...]]] = set()
        # By name. A variable and a field of one name share theirs, which costs only a few samples.
        self._constants_of: dict[str, list[Any]] = defaultdict(list)
        every = list(guarded_actions(definition))
        self.pauses_timers = any(action.op == "pause" for action in definition.actions)
        self._assigned: dict[str, list[Term]] = defaultdict(list)
        for action, _, _ in every:
            if action.op == "assign" and action.args[0].op in ("const", "param"):
                self._assigned[action.name].append(action.args[0])
        for reading in (*observed, *self._guards_and_delays()):
            self._read(*reading)
        self._add_truth_test(term for term, _ in self._guards_and_delays())
        self._keyed = {
            action.name
            for action, _, _ in every
            if action.op in ("add", "put") and action.args[0].type.kind == "str"
        }
        self._follow(every)

    def reads_field(self, event: str, field: str) -> bool:
        return matches(tuple(self._fields.get(field, ())), event)

    def reads_member(self, name: str) -> bool:
        return name in self._members

    def compared_constants(self, name: str) -> list[Any]:
        """The constants with which a variable, a field or a record's member is compared."""
        return self._constants_of.get(name, [])

    def compared_numbers(self, name: str) -> list[Any]:
        return [it for it in self.compared_constants(name) if not isinstance(it, str)]

    def members_needed(self) -> list[int]:
        """For each collection of ids, how many would pass every size that it is compared with."""
        compared = map(self.compared_numbers, self._keyed & self.variables)
        return [int(max(sizes)) + 1 for sizes in compared if sizes]

    def _guards_and_delays(self) -> Iterator[Reading]:
        for item in self.definition.transitions.values():
            yield from ((term, item.on) for term in (item.when, item.after) if term)
        entries = (*self.definition.refuse, *self.definition.ignore)
        yield from ((entry.when, entry.on) for entry in entries if entry.when)

    def _follow(self, every: list[GuardedAction]) -> None:
        """Reads what feeds each action that matters, until that finds nothing new."""
        known = None
        while (found := self._amount_found()) != known:
            known = found
            for action, on, tests in (it for it in every if self.matters(it.action)):
                drops_note = action.op == "add" and action.name not in self._noted
                args = action.args[:2] if drops_note else action.args
                is_unread = action.op == "emit" and action.name not in self.outputs_with_data
                if is_unread or action.op in INVOCATIONS:
                    # Only the members for which children start affect this agent.
                    args = args[:1] if action.op == "invoke" else ()
                self._add_truth_test(tests)
                for term in (*args, *tests):
                    self._read(term, on)
                if action.op in ("assign", "put", "append", "add"):
                    stored = args[:1] if action.op == "add" else args
                    self._add_compared(stored, self.compared_constants(action.name))
                elif action.op in ("raise", "send", "emit") and args:
                    for name, term in zip(args[0].value, args[0].args, strict=True):
                        self._add_compared([term], self.compared_constants(name))

    def _amount_found(self) -> tuple[int, int, int]:
        return len(self.readings), len(self._noted), sum(map(len, self._constants_of.values()))

    def matters(self, action: Action) -> bool:
        """Whether an action can affect what is observed, leaving aside those inside it."""
        if action.op == "emit":
            return action.name in self.outputs
        return action.op in ("raise", "send", "cancel") or action.name in self.variables

    def _read(self, whole: Term, on: tuple[str, ...]) -> None:
        if (id(whole), on) in self._listed:
            return
        self._listed.add((id(whole), on))
        self.readings.append((whole, on))
        for term in self._new_parts(whole, on):
            if term.op in ("call", "join", "==", "!=", "in", "not in"):
                self._members.update(name for arg in term.args for name in _members(arg.type))
            if term.op not in _OF_MEMBERSHIP:
                whole_values = (arg for arg in term.args if arg.type.kind in ("set", "timer"))
                self.read_in_full.update(*(arg.reads for arg in whole_values))
            match term.op:
                case "member":
                    self._members.add(term.value)
                case "var":
                    self.variables.add(term.value)
                case "field":
                    self._fields[term.value].update(on)
                case "now":
                    self.reads_clock = True
                case "emitted":
                    self.outputs.add(term.value)
                    self.outputs_with_data.update([term.value] if term.args else [])
                case "notes" | "join":
                    self._noted.update(*(arg.reads for arg in term.args if arg.type.kind == "set"))
                case "snapshot" | "meta":
                    for reading in self._view_readings(term):
                        self._read(*reading)
                case op if op in COMPARISONS:
                    constants = [it for arg in term.args for it in self._constants_in(arg)]
                    self._add_compared(term.args, constants)
                case "not" | "and" | "or":
                    self._add_truth_test(term.args)
                case "if":
                    self._add_truth_test(term.args[:1])
                case "keys" | "values":
                    self.reads_key_order |= term.args[0].type.kind == "map"
                case "all" | "any":
                    self._add_truth_test(term.args[0].args[1:])
                case "each":
                    self._add_truth_test(term.args[2:])
                case "get" | "index":
                    self._add_compared(term.args[1:2], self._keys(term.args[0]))

    def _new_parts(self, term: Term, on: tuple[str, ...]) -> Iterator[Term]:
        """As `Term.walk`, but the body of a `let` comes once, however often it is used."""
        if term.op == "let":
            body = term.args[0]
            if (key := (id(body), on if "field" in body.ops else ())) in self._visited:
                return
            self._visited.add(key)
        yield term
        for arg in term.args:
            yield from self._new_parts(arg, on)

    def _view_readings(self, term: Term) -> Iterator[Reading]:
        if term.op == "meta":
            yield from (
                (item, ()) for key, item in meta_terms(self.definition) if key == term.value
            )
            if is_shared_meta(self.definition, term.value):
                return
        part = "shows" if term.op == "meta" else _VIEW_PARTS.get(term.value, term.value)
        self.reads_causes |= part in ("reason", "note")
        yield from view_terms(self.definition, part)

    def _add_compared(self, terms: Iterable[Term], values: list[Any]) -> None:
        for term in terms:
            fitting = [value for value in dict.fromkeys(values) if _may_hold(term.type, value)]
            for name in _names_in_value(term):
                known = self._constants_of[name]
                known += [value for value in fitting if value not in known]

    def _add_truth_test(self, terms: Iterable[Term]) -> None:
        """To test text for truth is to compare it with empty text."""
        self._add_compared([term for term in terms if term.type.kind == "str"], [""])

    def _constants_in(self, term: Term) -> Iterator[Any]:
        if term.op in ("const", "param"):
            yield from _scalars(self._value(term))
        elif term.op == "var" and term.type.kind != "enum":
            yield from filter(None, _scalars(self.definition.variables[term.value].default))
            for value in self._assigned[term.value]:
                yield from self._constants_in(value)
        for arg in _value_parts(term):
            yield from self._constants_in(arg)

    def _keys(self, term: Term) -> list[Any]:
        value = self._value(term) if term.op == "param" else None
        return list(value) if isinstance(value, dict) else []

    def _value(self, term: Term) -> Any:
        return self.definition.params[term.value].default if term.op == "param" else term.value


def _value_parts(term: Term) -> tuple[Term, ...]:
    """The parts that go into a term's value, rather than choose it."""
    if term.type.kind == "bool" or term.op == "call":
        return ()
    args = term.args
    return {"if": args[1:], "index": args[:1], "get": args[::2]}.get(term.op, args)


def _members(type_: Type) -> Iterator[str]:
    for field in type_.fields:
        yield field.name
        yield from _members(field.type)
    yield from _members(type_.item) if type_.item else ()


def _may_hold(type_: Type, value: object) -> bool:
    if type_.is_text or type_.kind == "set":
        return isinstance(value, str)
    return not (type_.is_number and isinstance(value, str))


def _names_in_value(term: Term) -> Iterator[str]:
    if term.op in ("var", "field", "member"):
        yield term.value
    for arg in _value_parts(term):
        yield from _names_in_value(arg)


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _scalars(item)
    elif value is not None and not isinstance(value, bool):
        yield value
