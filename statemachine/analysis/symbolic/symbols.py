"""Symbolic values, and what the operators do to them.

A symbol stands for a value, in terms of the variables and, within a step, of the step's inputs. An
operator that is not known here gives a new symbol, of which only this is known: equal parts give
an equal result. A test that cannot be decided becomes an atom of the BDDs. Atoms are taken to be
independent unless a rule here relates them, which can lose a proof but never gives a false one.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import count, product
from math import ceil, floor
from typing import Any

from statemachine.analysis.symbolic.bdd import (
    FALSE,
    TRUE,
    Bdd,
    Table,
    all_of,
    any_of,
    if_else,
    rewriter,
)
from statemachine.definition.datatypes import BOOL, FLOAT, INT, JSON, STR, TIME, Type

_WHOLE = ("int", "duration", "time")
_NUMBERS = (*_WHOLE, "float")
_TYPES: dict[type, Type] = {bool: BOOL, int: INT, float: FLOAT, str: STR}
_LIST, _MAP = Type("list"), Type("map")
# Each of these has a part that is not followed, and so a `value` that no other shares.
_LOCAL = ("input", "add", "mark", "subset")
_LARGEST_KNOWN_COLLECTION = 30
_ATOMS_IN_A_RANK = 1 << 32


@dataclass(eq=False, slots=True, repr=False)
class Symbol:
    """`Symbols.make` interns them, so they compare by identity."""

    op: str
    value: Any
    args: tuple["Symbol", ...]
    type: Type
    serial: int
    # Atoms are ordered by rank, which keeps those about one variable together and the BDDs small.
    rank: int
    # Whether it depends on an input, and so means nothing outside its step.
    is_local: bool


# The values that something may have, each with its condition. The conditions exclude each other.
Cases = dict[Symbol, Bdd]


def merged(pairs: Iterable[tuple[Symbol, Bdd]]) -> Cases:
    cases: Cases = {}
    for symbol, condition in pairs:
        if condition is not FALSE:
            cases[symbol] = cases[symbol] | condition if symbol in cases else condition
    return cases


def chosen(*options: tuple[Bdd, Cases]) -> Cases:
    """The cases of whichever option's condition holds."""
    return merged(
        (symbol, condition & inner)
        for condition, cases in options
        if condition is not FALSE
        for symbol, inner in cases.items()
    )


def either(condition: Bdd, then: Cases, otherwise: Cases) -> Cases:
    return merged(
        (symbol, if_else(condition, then.get(symbol, FALSE), otherwise.get(symbol, FALSE)))
        for symbol in then | otherwise
    )


class Symbols:
    def __init__(self) -> None:
        self.table = Table()
        # By level, the test that an atom stands for.
        self.atoms: dict[float, Symbol] = {}
        self._made: dict[tuple[object, ...], Symbol] = {}
        self._applied: dict[Hashable, Cases] = {}
        self._serials = count(1)
        # By symbol: its comparisons with constants, which constrain each other.
        self._equalities: dict[Symbol, dict[Any, Bdd]] = defaultdict(dict)
        self._thresholds: dict[Symbol, dict[tuple[float, bool], Bdd]] = defaultdict(dict)
        # By symbol: when it equals none of the constants that it has been compared with.
        self._unequal: dict[Symbol, Bdd] = {}
        self.now = self.make("input", "now", (), TIME)
        self.none, self._true, self._false = map(self.constant, (None, True, False))

    def make(self, op: str, value: Any, args: tuple[Symbol, ...], type_: Type) -> Symbol:
        if (found := self._made.get(key := (op, value, type(value), args))) is None:
            serial = next(self._serials)
            rank = serial if op == "var" else max((arg.rank for arg in args), default=0)
            is_local = op in _LOCAL or any(arg.is_local for arg in args)
            found = self._made[key] = Symbol(op, value, args, type_, serial, rank, is_local)
        elif type_.optional:
            found.type = type_
        return found

    def constant(self, value: Any) -> Symbol:
        if not isinstance(value, list | dict):
            return self.make("const", value, (), _TYPES.get(type(value), JSON))
        if len(value) > _LARGEST_KNOWN_COLLECTION:
            return self.make("large", repr(value), (), _LIST)
        if isinstance(value, list):
            return self.make("list", None, tuple(map(self.constant, value)), _LIST)
        symbol = self.make("list", "map", (), _MAP)
        for key, item in value.items():
            symbol = self.make("put", None, (symbol, self.constant(key), self.constant(item)), _MAP)
        return symbol

    def unknown(self, type_: Type, *near: Symbol) -> Cases:
        """Any value of the type, unrelated to every other. `near` only ranks its atoms."""
        return self.split(self.make("input", next(self._serials), near, type_))

    def confine(self, symbol: Symbol, least: float | None, most: float | None) -> None:
        """Takes a number to be within these limits, in every test of it that is made later."""
        if least is not None:
            self._thresholds[symbol][_threshold(symbol, least, False)] = TRUE
        if most is not None:
            self._thresholds[symbol][_threshold(symbol, most, True)] = FALSE

    def maybe(self, *near: Symbol) -> Bdd:
        return self.truth(self.unknown(BOOL, *near))

    def boolean(self, condition: Bdd) -> Cases:
        return merged([(self._true, condition), (self._false, ~condition)])

    def split(self, symbol: Symbol) -> Cases:
        """None is a case of its own, and so is each value of a bool or an enum."""
        type_, cases = symbol.type, {symbol: TRUE}
        if type_.kind == "bool":
            cases = self.boolean(self._atom("truth", None, symbol))
        elif type_.values:
            *others, last = map(self.constant, type_.values)
            # A test is built on those made before it, and shares their nodes if it is above them.
            for other in others:
                self._atom("==", None, symbol, other)
            tests = {other: self._equal(symbol, other) for other in reversed(others)}
            cases = {other: tests[other] for other in others} | {last: ~any_of(tests.values())}
        if not type_.optional and type_.kind != "json":
            return cases
        missing = self._atom("is", None, symbol)
        return either(missing, {self.none: TRUE}, cases)

    def truth(self, cases: Cases) -> Bdd:
        return any_of(condition & self._truth(symbol) for symbol, condition in cases.items())

    def test(self, op: str, *args: Cases) -> Bdd:
        """As the truth of `apply`, but with no work for the many cases in which it is false."""
        found = FALSE
        for pairs in product(*(cases.items() for cases in args)):
            if holds := self.truth(self._of(op, None, BOOL, *[it for it, _ in pairs])):
                found |= all_of(inner for _, inner in pairs) & holds
        return found

    def apply(self, op: str, value: Any, type_: Type, args: Iterable[Cases]) -> Cases:
        options = []
        for pairs in product(*(cases.items() for cases in args)):
            condition = TRUE
            for _, inner in pairs:
                condition &= inner
            if condition is not FALSE:
                options.append((condition, self._of(op, value, type_, *[it for it, _ in pairs])))
        return chosen(*options)

    def _of(self, op: str, value: Any, type_: Type, *args: Symbol) -> Cases:
        if (key := (op, value, type_.optional, args)) not in self._applied:
            result = self._simplified(op, value, type_, args)
            if result is None:
                result = self.split(self.make(op, value, args, type_))
            self._applied[key] = self.boolean(result) if isinstance(result, Bdd) else result
        return self._applied[key]

    def _simplified(
        self, op: str, value: Any, type_: Type, args: tuple[Symbol, ...]
    ) -> Cases | Bdd | None:
        match op, args:
            case "truth", [one]:
                return self._truth(one)
            case "is", [one, *_]:
                return TRUE if one is self.none else FALSE
            case "==", [one, other]:
                return self._equal(one, other)
            case ">" | ">=", [one, other]:
                return self._greater(one, other, op == ">")
            case "in", [member, whole]:
                return self._contains(whole, member)
            case "len", [whole]:
                return self._length(whole)
            case "index", [Symbol(op="put", args=[whole, key, item]), wanted]:
                same, earlier = self._equal(key, wanted), self._of(op, value, type_, whole, wanted)
                return either(same, {item: TRUE}, earlier)
            case "index", [Symbol(op="discard" | "subset", args=[whole, *_]), wanted]:
                return self._of(op, value, type_, whole, wanted)
            case "linear", _:
                return {self._linear(value[0], zip(value[1:], args, strict=True)): TRUE}
            case "join", [text] if text.type.kind == "str":
                return {text: TRUE}
        return None

    def _atom(self, op: str, value: Any, *args: Symbol) -> Bdd:
        test = self.make(op, value, args, BOOL)
        level = test.rank * _ATOMS_IN_A_RANK + test.serial
        self.atoms[level] = test
        return self.table.atom(level)

    def _truth(self, symbol: Symbol) -> Bdd:
        if symbol.op == "const":
            return TRUE if symbol.value else FALSE
        if symbol.type.kind == "str":
            return ~self._equal(symbol, self.constant(""))
        if symbol.type.kind in ("set", "list", "map"):
            return self.test(">", self._of("len", None, INT, symbol), {self.constant(0): TRUE})
        return self._atom("truth", None, symbol)

    def _equal(self, one: Symbol, other: Symbol) -> Bdd:
        one, other = sorted((one, other), key=lambda it: (it.op == "const", it.serial))
        if one is other or one.op == "const" or other is self.none:
            return (
                TRUE if one is other or (one.op == "const" and one.value == other.value) else FALSE
            )
        if one.type.kind in _NUMBERS and other.type.kind in _NUMBERS:
            return self._greater(one, other, False) & ~self._greater(one, other, True)
        if one.op == "join" and other.op == "const" and other.value == "":
            parts = (self._truth(part) for part in one.args if part.type.kind == "str")
            return ~any_of(parts) & self._atom("==", None, one, other)
        # A member of a collection equals only what is in that collection.
        owners = ((_owner(one), other), (_owner(other), one))
        possible = all_of(self._contains(whole, it) for whole, it in owners if whole)
        if other.op != "const":
            return possible & self._atom("==", None, one, other)
        known = self._equalities[one]
        if other.value not in known:
            is_new = self._unequal.get(one, TRUE)
            known[other.value] = possible & self._atom("==", None, one, other) & is_new
            self._unequal[one] = is_new & ~known[other.value]
        return known[other.value]

    def _greater(self, one: Symbol, other: Symbol, strictly: bool) -> Bdd:
        if one.type.kind in _WHOLE and other.type.kind in _WHOLE:
            # Whole numbers can be rearranged exactly, so `n + 1 > 3` is the same test as `n > 2`.
            offset, parts = _parts(self._linear(0, [(1, one), (-1, other)]))
            if parts and parts[0][0] < 0:
                return ~self._greater(other, one, not strictly)
            one, other = self._linear(0, parts), self.constant(-offset)
        if other.op == "const" and other.type.is_number and one.type.kind in _NUMBERS:
            return self._above(one, other.value, strictly)
        if one.op == "const" and other.op != "const":
            return ~self._greater(other, one, not strictly)
        if not strictly:
            return ~self._greater(other, one, True)
        if one.serial < other.serial:
            return self._atom(">", None, one, other)
        # Each cannot be greater than the other.
        return self._atom(">", None, one, other) & ~self._atom(">", None, other, one)

    def _above(self, symbol: Symbol, bound: float, strictly: bool) -> Bdd:
        if symbol.op == "const":
            return (
                TRUE if symbol.value > bound or (symbol.value == bound and not strictly) else FALSE
            )
        key = bound, strictly = _threshold(symbol, bound, strictly)
        if symbol.op == "len" and bound < 0:
            return TRUE
        known = self._thresholds[symbol]
        if key not in known:
            lower = max((it for it in known if it < key), default=None)
            upper = min((it for it in known if it > key), default=None)
            test = self._atom(">" if strictly else ">=", None, symbol, self.constant(bound))
            if symbol.op == "len" and symbol.args[0].op == "subset":
                whole = self._of("len", None, INT, symbol.args[0].args[0])
                test &= self.test(">", whole, {self.constant(bound): TRUE})
            known[key] = test & (known[lower] if lower else TRUE) | (
                known[upper] if upper else FALSE
            )
        return known[key]

    def _linear(self, offset: int, parts: Iterable[tuple[int, Symbol]]) -> Symbol:
        factors: dict[Symbol, int] = defaultdict(int)
        for factor, symbol in parts:
            inner_offset, inner = _parts(symbol)
            offset += factor * inner_offset
            for inner_factor, part in inner:
                factors[part] += factor * inner_factor
        args = tuple(sorted(filter(factors.get, factors), key=lambda it: it.serial))
        value = (offset, *map(factors.get, args))
        if value == (0, 1):
            return args[0]
        return self.make("linear", value, args, INT) if args else self.constant(offset)

    def _contains(self, whole: Symbol, member: Symbol) -> Bdd:
        if _owner(member) is whole:
            return self._truth(whole)
        if whole.op == "list":
            return any_of(self._equal(item, member) for item in whole.args)
        if whole.op in ("add", "put"):
            return self._equal(whole.args[1], member) | self._contains(whole.args[0], member)
        if whole.op == "discard":
            return ~self._equal(whole.args[1], member) & self._contains(whole.args[0], member)
        if whole.op == "subset":
            # Its other parts are the members that it is known to keep.
            earlier, *kept = whole.args
            stays = any_of(self._equal(it, member) for it in kept)
            return self._contains(earlier, member) & (stays | self._atom("in", None, member, whole))
        has_any = self._truth(whole) if whole.type.kind in ("set", "list", "map") else TRUE
        return has_any & self._atom("in", None, member, whole)

    def _length(self, whole: Symbol) -> Cases | None:
        if whole.op == "list":
            return {self.constant(len(whole.args)): TRUE}
        if whole.op not in ("add", "put", "discard", "mark", "append"):
            return None
        earlier = self._of("len", None, INT, whole.args[0])
        changes = TRUE if whole.op in ("mark", "append") else ~self._contains(*whole.args[:2])
        if whole.op == "discard":
            changes = ~changes
        changed = self.apply("linear", (-1 if whole.op == "discard" else 1, 1), INT, [earlier])
        return either(changes, changed, earlier)


class Substitution:
    """Gives symbols and conditions as they are once each variable has its value from `read`."""

    def __init__(self, symbols: Symbols, read: Callable[[Any], Cases]) -> None:
        self._symbols, self._read = symbols, read
        self._value = cache(self._value_of)
        self.condition = rewriter(lambda level: symbols.truth(self._value(symbols.atoms[level])))

    def cases(self, cases: Cases) -> Cases:
        return chosen(*((self.condition(it), self._value(symbol)) for symbol, it in cases.items()))

    def _value_of(self, symbol: Symbol) -> Cases:
        if symbol.op == "var":
            return self._read(symbol.value)
        if symbol.op == "const" or symbol is self._symbols.now:
            return {symbol: TRUE}
        if symbol.op == "input":
            # What was unknown is unknown again, and need not be the same.
            return self._symbols.unknown(symbol.type, *symbol.args)
        value = object() if symbol.op in _LOCAL else symbol.value
        return self._symbols.apply(symbol.op, value, symbol.type, map(self._value, symbol.args))


def _threshold(symbol: Symbol, bound: float, strictly: bool) -> tuple[float, bool]:
    """For a whole number, `>= 3` is the same test as `> 2`."""
    if symbol.type.kind in _WHOLE:
        return floor(bound) if strictly else ceil(bound) - 1, True
    return bound, strictly


def _owner(symbol: Symbol) -> Symbol | None:
    """The set or map of which this is one of the keys."""
    is_key = symbol.op == "index" and symbol.args[0].op == "keys"
    return symbol.args[0].args[0] if is_key else None


def _parts(symbol: Symbol) -> tuple[int, list[tuple[int, Symbol]]]:
    """A whole number as a constant and some multiples of symbols."""
    if symbol.op == "linear":
        return symbol.value[0], list(zip(symbol.value[1:], symbol.args, strict=True))
    if symbol.op == "const" and symbol.type is INT:
        return symbol.value, []
    return 0, [(1, symbol)]
