"""Expressions and writes, on sets of states that keep only a few facts about the variables.

A cell holds a flag, an enum, a timer's phase, whether a collection is empty, or the answer to one
other test, which is forgotten when what it reads changes. Any other value, such as an event's
field, is unknown each time that it is read. So every answer says what may be, and loses no state.
"""

import operator
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from itertools import product
from typing import Any

from statemachine.analysis.verify.decisions import (
    ALL,
    MOST_LEVELS,
    NONE,
    States,
    Table,
    UnprovableError,
    union,
)
from statemachine.definition.datatypes import Type
from statemachine.definition.deeds import deeds
from statemachine.definition.model import Term
from statemachine.kernel.step import Kernel

# For each value, the states in which an expression or a cell may have it.
Cases = dict[Any, States]
UNKNOWN = object()
ANY: Cases = {UNKNOWN: ALL}
COLLECTIONS = ("set", "list", "map")
_TESTS = {"==": operator.eq, "is": operator.is_}
_OPPOSITES = {"!=": "==", "is not": "is", "not in": "in", "<=": ">", ">=": "<"}
# With only these in it, an expression keeps its value until a variable that it reads changes.
_STEADY = {*_TESTS, *_OPPOSITES, *"+-*/%<>", "const", "param", "var", "let", "member", "index"}
_STEADY |= {"call", "len", "min", "max", "default", "list", "if", "not", "and", "or", "in"}


def values_of(type_: Type) -> tuple[Any, ...]:
    """Every value of a bool, an enum or None. Empty for any other type."""
    values = (False, True) if type_.kind == "bool" else type_.values
    return (*values, *[None] * type_.optional) if values or type_.kind == "none" else ()


class Abstraction:
    def __init__(self, kernel: Kernel, room: int) -> None:
        self._kernel, self._table = kernel, Table()
        self._table.room = room
        # A cell's key is a variable's name, a test, or a term that asks about the step.
        self.cells: dict[Hashable, Cases] = {}
        self._reads: list[set[Hashable]] = []
        self.cases, self.truth = self._remembered(self._cases), self._remembered(self._truth)
        self.variable = cache(self._variable)

    def _remembered(self, work: Callable[[Any, int], Cases]) -> Callable[[Any, int], Cases]:
        """Caches by the term's id, since hashing it is slow, and by `active` if it reads that."""
        known: dict[int, tuple[int, dict[int, Cases], object]] = {}

        def answer(term: Term | None, active: int) -> Cases:
            if id(term) not in known:
                ops = {part.op for part in term.walk()} if term else set()
                known[id(term)] = -1 if ops & {"active", "snapshot", "meta"} else 0, {}, term
            mask, found, _ = known[id(term)]
            return found.get(active & mask) or found.setdefault(active & mask, work(term, active))

        return answer

    def cell(self, key: Hashable, values: tuple[Any, ...], reads: Iterable[str] = ()) -> Cases:
        if values and key not in self.cells:
            if (level := len(self.cells)) == MOST_LEVELS:
                raise UnprovableError(f"the rules make more than {MOST_LEVELS} tests")
            rows = {one: tuple(ALL if it == one else NONE for it in values) for one in values}
            self.cells[key] = {one: self._table.node(level, row) for one, row in rows.items()}
            self._reads.append({key, *reads})
        return self.cells.get(key, ANY)

    def written(self, states: States, key: Hashable, cases: Cases) -> States:
        cell = self.variable(key) if isinstance(key, str) else self.cells[key]
        stale = frozenset(level for level, reads in enumerate(self._reads) if key in reads)
        parts = cases.items()
        return union((states & it).forgetting(stale) & cell.get(value, ALL) for value, it in parts)

    def _truth(self, term: Term | None, active: int) -> Cases:
        """The cases True and False, which overlap where the answer is unknown."""
        if term is None or term.op == "let":
            return self.truth(term.args[0], active) if term else {True: ALL, False: NONE}
        if term.op == "var" and term.type.kind in COLLECTIONS:
            return self.variable(term.value)
        cases = self.cases(term, active)
        if UNKNOWN in cases and all(part.op in _STEADY for part in term.walk()):
            return self.cell(term, (False, True), (p.value for p in term.walk() if p.op == "var"))
        return {
            answer: union(
                it for value, it in cases.items() if value is UNKNOWN or bool(value) == answer
            )
            for answer in (True, False)
        }

    def _cases(self, term: Term, active: int) -> Cases:
        truth, cases, op, args = self.truth, self.cases, term.op, term.args
        match term:
            case Term(op="const" | "param"):
                params = self._kernel.definition.params
                value = params[term.value].default if op == "param" else term.value
                return {value: ALL} if isinstance(value, Hashable) else ANY
            case Term(op="var") if term.type.kind not in (*COLLECTIONS, "timer"):
                return self.variable(term.value)
            case Term(op="running" | "paused" | "done", args=[Term(op="var", value=name)]):
                return _merged((phase == op, it) for phase, it in self.variable(name).items())
            case Term(op="active"):
                return {bool(active & self._kernel.tree.nodes[term.value].bit): ALL}
            case Term(op="before" | "moved" | "emitted"):
                return self.cells.get(term, ANY)
            case Term(op="let" | "snapshot" | "meta"):
                terms = args or self._kernel.planner.views.suppliers(active, term)
                return _merged(
                    p for it in terms for p in (cases(it, active) if it else ANY).items()
                )
            case Term(op=">", args=[Term(op="len", args=[whole]), Term(op="const", value=0)]):
                return truth(whole, active)
            case Term(op="==", args=[Term(op="len", args=[whole]), Term(op="const", value=0)]):
                return cases(Term("not", term.type, "", (whole,)), active)
            case Term(op="in", args=[member, Term(op="list", args=items)]):
                tests = tuple(Term("==", term.type, "", (member, item)) for item in items)
                return cases(Term("or", term.type, "", tests), active)
            case Term(op="and" | "or") if term.type.kind == "bool":
                decisive, decided, going_on = op == "or", NONE, ALL
                for test in (truth(arg, active) for arg in args):
                    decided, going_on = decided | test[decisive], going_on & test[not decisive]
                return {decisive: decided, not decisive: going_on}
            case Term(op="if"):
                ways = [
                    (it, cases(args[2 - yes], active)) for yes, it in truth(args[0], active).items()
                ]
                return _merged(
                    (value, way & it) for way, found in ways for value, it in found.items()
                )
        if op == "not" or op in _OPPOSITES:
            opposite = args[0] if op == "not" else Term(_OPPOSITES[op], term.type, "", args)
            test = truth(opposite, active)
            return {True: test[False], False: test[True]}
        if op not in _TESTS:
            return ANY
        pairs = product(*(cases(arg, active).items() for arg in args))
        return _merged(
            (UNKNOWN if UNKNOWN in (one, other) else _TESTS[op](one, other), mine & theirs)
            for (one, mine), (other, theirs) in pairs
        )

    def _variable(self, name: str) -> Cases:
        """Text has a cell if it is only ever given a few known words."""
        variable = self._kernel.definition.variables[name]
        kind, values = variable.type.kind, values_of(variable.type)
        writes = (it.action for it in deeds(self._kernel.definition) if it.action.name == name)
        words = [values_of(it.args[0].type) if it.op == "assign" else () for it in writes]
        if kind == "str" and all(words):
            values = tuple(dict.fromkeys((variable.default, *(w for some in words for w in some))))
        values = ("running", "paused", "done", None) if kind == "timer" else values
        return self.cell(name, (False, True) if kind in COLLECTIONS else values)


def _merged(pairs: Iterable[tuple[Any, States]]) -> Cases:
    cases: Cases = {}
    for value, states in (pair for pair in pairs if pair[1]):
        cases[value] = cases.get(value, NONE) | states
    return cases
