"""Rules that can never apply, and guards between which only their order decides."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations, takewhile
from typing import Any

from statemachine.analysis.lint.finding import Finding
from statemachine.analysis.lint.logic import Solver, Translator, negated
from statemachine.analysis.symbolic.bdd import TRUE
from statemachine.analysis.symbolic.terms import TIMER_PHASES
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.datatypes import BOOL
from statemachine.definition.model import (
    Action,
    Definition,
    Record,
    State,
    Term,
    Transition,
    endings,
    matches,
)
from statemachine.definition.ops import COMPARISONS, Op
from statemachine.definition.values import format_value
from statemachine.errors import Place, quoted
from statemachine.simulation.boundaries import numbers_around, tests_in

Rule = Transition | Record
_NUMERIC = ("int", "float", "duration", "time")


class Guards:
    """After `findings`, `dead` holds the transitions that are never taken."""

    def __init__(self, definition: Definition) -> None:
        self._definition, self._logic, self._solver = definition, Translator(definition), Solver()
        self._action_logic = Translator(definition, in_actions=True)
        self._events = list({**definition.events, **sendable_events(definition)})
        self._raised = {it.name for it in definition.actions if it.op == "raise"}
        self._formulas = {
            rule: self._logic.formula(rule.when, rule.on) for rule in definition.rules
        }
        self._triggers = cache(self._find_triggers)
        self._ends = {
            event: it for it in definition.task_invokes.values() for event in endings(it.id)
        }
        self.dead: set[Rule] = set()

    def findings(self) -> Iterator[Finding]:
        for rule in self._definition.rules:
            if finding := self._impossible(rule) or self._misplaced(rule) or self._shadowed(rule):
                self.dead.add(rule)
                yield finding
            yield from self._impossible_branches(rule.do, rule.on, rule)
        for state in self._definition.states.values():
            yield from self._impossible_branches((*state.entry, *state.exit), (), state)
            yield from self._overlaps(state)

    def _impossible(self, rule: Rule) -> Finding | None:
        if rule.when is None:
            return None
        message = f"{quoted(rule.when.text)} can never be true"
        if not self._solver.excludes(self._formulas[rule]):
            if not isinstance(rule, Transition) or rule.kind != "move":
                return None
            if not self._solver.excludes(self._formulas[rule], self._logic.active(rule.source)):
                return None
            message += f" in '{self._definition.label(rule.source)}'"
        return Finding(rule.place, "impossible", message, owners=(rule,))

    def _misplaced(self, rule: Rule) -> Finding | None:
        """A task is cancelled when its state is left, so no state apart from that hears its end."""
        invokes = [self._ends.get(event) for event in rule.on]
        if not (isinstance(rule, Transition) and rule.kind == "move" and invokes and invokes[0]):
            return None
        here = self._logic.active(rule.source)
        if not all(
            it and self._solver.excludes(here, self._logic.active(it.state)) for it in invokes
        ):
            return None
        owner = self._definition.label(invokes[0].state)
        message = f"'{rule.on[0]}' never comes here: leaving '{owner}' cancels that task"
        return Finding(rule.place, "impossible", message, owners=(rule,))

    def _impossible_branches(
        self, actions: tuple[Action, ...], on: tuple[str, ...], owner: Rule | State
    ) -> Iterator[Finding]:
        for action in (inner for outer in actions for inner in outer.walk() if inner.op == "if"):
            if self._solver.excludes(self._action_logic.formula(action.args[0], on)):
                message = f"{quoted(action.args[0].text)} can never be true"
                yield Finding(action.place, "impossible", message, owners=(owner,))

    def _find_triggers(self, on: tuple[str, ...]) -> dict[str, None]:
        """The events that a rule takes, or "" for one that needs none."""
        known = self._events if any("*" in pattern for pattern in on) else on
        return {name: None for name in known if matches(on, name)} if on else {"": None}

    def _shadowed(self, rule: Rule) -> Finding | None:
        rivals: list[Rule] = []
        if rule in self._definition.refuse:
            rivals = self._refused_first(rule)
        elif isinstance(rule, Transition) and rule.kind != "initial":
            source = self._definition.states[rule.source]
            rivals = (
                [] if rule.is_eventless or rule.kind == "open" else self._left_before(rule, source)
            )
            if not rivals and not rule.after:
                rivals = self._outranked(rule, source)
        if not rivals:
            return None
        places = sorted({rival.place for rival in rivals})
        lines = list(dict.fromkeys(_line(place, rule.place) for place in places))
        which = f"the rule on line {lines[0]} always comes"
        if len(lines) > 1:
            which = f"the rules on lines {', '.join(lines[:5])} always come"
        return Finding(rule.place, "shadowed", f"this is never taken: {which} first", "", (rule,))

    def _refused_first(self, entry: Rule) -> list[Rule]:
        """The earlier `refuse` entries, if between them they match whenever this one would."""
        earlier = list(takewhile(lambda other: other is not entry, self._definition.refuse))
        winners: list[Rule] = []
        for command in self._triggers(entry.on).keys() & self._definition.commands.keys():
            rivals = [rival for rival in earlier if matches(rival.on, command)]
            passed_over = (negated(self._formulas[rival]) for rival in rivals)
            if not self._solver.excludes(self._formulas[entry], *passed_over):
                return []
            winners += (rival for rival in rivals if not self._exclusive(entry, rival))
        return winners

    def _left_before(self, rule: Transition, source: State) -> list[Rule]:
        """What always leaves the state before this rule's event or time can come."""
        if not self._solver.spend(len(source.transitions) // 10):
            return []
        for rival in source.transitions:
            if rival is rule or rival.when or rival.on or not self._leaves(rival):
                continue
            if rival.after is None:
                return [rival]
            if rule.after is None:
                continue
            is_tie = rival.after == rule.after
            is_fixed = rival.after.op == rule.after.op == "const"
            if rival.id < rule.id if is_tie else is_fixed and rival.after.value < rule.after.value:
                return [rival]
        return []

    def _leaves(self, transition: Transition) -> bool:
        inside = f"{transition.source}." if transition.source else ""
        return transition.kind == "close" or (
            transition.kind == "move"
            and any(not target.startswith(inside) for target in transition.targets)
        )

    def _outranked(self, rule: Transition, source: State) -> list[Rule]:
        """The rules that between them take every event that this one could, if there are such."""
        earlier = source.transitions[: source.transitions.index(rule)]
        # A closed overlay hears only its `open`.
        earlier = tuple(item for item in earlier if rule.kind != "open" or item.kind == "open")
        chains = [earlier] if rule.kind == "open" else self._chains(source, earlier)
        winners: list[Rule] = []
        for chain in chains:
            for event in self._triggers(rule.on):
                if not self._solver.spend(1 + len(chain) // 10):
                    return []
                rivals = [
                    *self._dropping_rules(event),
                    *(r for r in chain if self._competes(r, event)),
                ]
                passed_over = (negated(self._formulas[rival]) for rival in rivals)
                if not rivals or not self._solver.excludes(self._formulas[rule], *passed_over):
                    return []
                winners += (rival for rival in rivals if not self._exclusive(rule, rival))
        return winners

    def _chains(
        self, state: State, above: tuple[Transition, ...]
    ) -> Iterator[tuple[Transition, ...]]:
        """For each leaf in a state, the transitions that are tried on the way up."""
        if not state.children:
            yield above
        for child in map(self._definition.states.__getitem__, state.children):
            if not child.is_history:
                yield from self._chains(child, child.transitions + above)

    def _competes(self, rival: Transition, event: str) -> bool:
        return rival.after is None and event in self._triggers(rival.on)

    def _dropping_rules(self, event: str) -> list[Rule]:
        """A guarded `ignore` or `refuse` cannot count: it reads the variables before `record`."""
        if not event or event in self._raised or event.startswith("done.state."):
            return []
        refusals = self._definition.refuse if event in self._definition.commands else ()
        entries = (*refusals, *self._definition.ignore)
        return [entry for entry in entries if not entry.when and matches(entry.on, event)]

    def _exclusive(self, one: Rule, other: Rule) -> bool:
        return self._solver.excludes(self._formulas[one], self._formulas[other])

    def _overlaps(self, state: State) -> Iterator[Finding]:
        """A list that ends in a rule with no guard is meant to be read in order."""
        live = [
            t for t in state.transitions if t.kind == "move" and not t.after and t not in self.dead
        ]
        fallbacks = {
            event for t in live if self._formulas[t] is TRUE for event in self._triggers(t.on)
        }
        reported = set()
        for one, other in combinations([item for item in live if item.when], 2):
            if not self._solver.spend():
                return
            shared = (self._triggers(one.on).keys() & self._triggers(other.on).keys()) - fallbacks
            differ = (one.targets, one.do, one.reason) != (other.targets, other.do, other.reason)
            if shared and differ and other not in reported and (found := self._overlap(one, other)):
                reported.add(other)
                yield found

    def _overlap(self, one: Transition, other: Transition) -> Finding | None:
        if not (one.when and other.when) or (example := self._in_both_ranges(one, other)) is None:
            return None
        message = (
            f"{quoted(other.when.text)} and {quoted(one.when.text)} "
            f"on line {_line(one.place, other.place)} "
            f"can both be true{example and f' when {example}'}, and then only the earlier is taken"
        )
        return Finding(other.place, "overlap", message, owners=(one, other))

    def _in_both_ranges(self, one: Transition, other: Transition) -> str | None:
        """A case such as "n is 5", if the guards confine one value to ranges that partly overlap.

        That is likely a mistake, while guards on separate matters are an order of priority. The
        text is empty if the case has no short description.
        """
        allows, guards = self._solver.allows, (self._formulas[one], self._formulas[other])
        for partition in _partitions(one.when, other.when):
            if not allows(*guards):
                return None
            cases = [(test.text, self._logic.formula(test, one.on)) for test in partition]
            cases = [(text, case) for text, case in cases if allows(case)]
            mine, theirs = ([allows(guard, case) for _, case in cases] for guard in guards)
            if mine != theirs and not all(mine) and not all(theirs):
                return next((text for text, case in cases if allows(*guards, case)), None)
        return None


def _line(place: Place, seen_from: Place) -> str:
    """A variant's rules and those that it extends are in different files."""
    return str(place.line) if place.file == seen_from.file else f"{place.line} of {place.file}"


def _partitions(one: Term | None, other: Term | None) -> Iterator[list[Term]]:
    """For each value that both guards test, a test for each case that it can be in."""
    mine, theirs = _comparisons(one), _comparisons(other)
    for key in (key for key in mine if key in theirs):
        sides, constants = mine[key][0], mine[key][1] + theirs[key][1]
        if constants:
            yield [_is(sides[0], value) for value in _values(sides[0], constants)]
        else:
            yield [Term(op, BOOL, "", sides) for op in (Op.LESS, Op.EQUAL, Op.GREATER)]


def _comparisons(guard: Term | None) -> dict[frozenset[str], tuple[tuple[Term, ...], list[Any]]]:
    """By their text: a value with the constants it is compared with, or two numbers with none."""
    found: dict[frozenset[str], tuple[tuple[Term, ...], list[Any]]] = {}

    def note(sides: tuple[Term, ...], constants: Iterable[Any]) -> None:
        _, known = found.setdefault(frozenset(it.text for it in sides), (sides, []))
        known.extend(constants)

    if guard is None:
        return found
    for test in tests_in(guard):
        if test.op in TIMER_PHASES.values:
            note(test.args, (None, *TIMER_PHASES.values))
        elif test.op in COMPARISONS:
            subject, other = sorted(map(_without_lets, test.args), key=lambda it: it.op == "const")
            items = map(_without_lets, other.args) if other.op == "list" else [other]
            if constants := [it.value for it in items if it.op == "const" and it.value is not None]:
                note((subject,), constants)
            elif subject.type.kind in _NUMERIC and other.type.kind in _NUMERIC:
                note((subject, other), ())
    return found


def _values(subject: Term, constants: list[Any]) -> list[Any]:
    if subject.type.kind in _NUMERIC:
        return numbers_around(subject.type, constants)
    if subject.type.is_text:
        return list(subject.type.values or (*constants, "?" + "".join(constants)))
    return constants if subject.type.kind == "timer" else []


def _is(subject: Term, value: Any) -> Term:
    type_ = subject.type
    words = value or "stopped" if type_.kind == "timer" else format_value(type_, value)
    constant = Term(Op.CONST, type_, "", value=value)
    return Term(Op.EQUAL, BOOL, f"{subject.text} is {words}", (subject, constant))


def _without_lets(term: Term) -> Term:
    return _without_lets(term.args[0]) if term.op == "let" else term
