"""Expressions, evaluated on symbols."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from statemachine.analysis.symbolic.bdd import FALSE, TRUE, Bdd
from statemachine.analysis.symbolic.symbols import Cases, Symbols, chosen, either
from statemachine.definition.datatypes import INT, JSON, Type
from statemachine.definition.model import Term

# What is known of a timer. None is one that is stopped.
TIMER_PHASES = Type("enum", optional=True, values=("running", "paused", "done"))
_NEGATIONS = {"!=": "==", "is not": "is", "not in": "in", "<": ">=", "<=": ">"}
_TESTS = ("==", "is", "in", ">", ">=")
# Operators whose value cannot be worked out from the values of their parts.
_UNKNOWABLE = ("remaining", "before", "emitted")


@dataclass
class Evaluator(ABC):
    """It knows the operators. A subclass says what there is to read."""

    symbols: Symbols
    # By depth, the members of the loops around the expression.
    members: Mapping[int, Cases] = field(default_factory=dict, kw_only=True)

    @abstractmethod
    def given(self, term: Term) -> Cases:
        """The value of a term that does not follow from the values of its parts."""

    def truth(self, term: Term | None) -> Bdd:
        if term is None:
            return TRUE
        symbols, op, args = self.symbols, term.op, term.args
        if op in ("and", "or"):
            decisive = TRUE if op == "or" else FALSE
            result = ~decisive
            for arg in args:
                if result is not decisive:
                    result = result | self.truth(arg) if op == "or" else result & self.truth(arg)
            return result
        if op == "let":
            return self._outside_loops().truth(args[0])
        if op == "not":
            return ~self.truth(args[0])
        if op in _NEGATIONS:
            return ~symbols.test(_NEGATIONS[op], *map(self.cases, args))
        if op in _TESTS:
            return symbols.test(op, *map(self.cases, args))
        if op in TIMER_PHASES.values:
            return self.cases(args[0]).get(symbols.constant(str(op)), FALSE)
        return symbols.truth(self.cases(term))

    def cases(self, term: Term) -> Cases:
        symbols, op, args, kind = self.symbols, term.op, term.args, term.type.kind
        match op:
            case "const":
                return {symbols.constant(term.value): TRUE}
            case "param" | "var" | "field" | "now" | "active" | "snapshot" | "meta":
                return self.given(term)
            case "local":
                return self.members.get(term.value) or self.given(term)
            case "let":
                return self._outside_loops().cases(args[0])
            case "or" if kind != "bool":
                return self._first(args, symbols.truth)
            case "default":
                return self._first(args, lambda cases: ~cases.get(symbols.none, FALSE))
            case "if" if kind != "json":
                test = self.truth(args[0])
                branches = ((test, args[1]), (~test, args[2]))
                return chosen(*((it, self.cases(branch)) for it, branch in branches if it))
            case "and" | "or" | "not" | "running" | "paused" | "done":
                return symbols.boolean(self.truth(term))
            case _ if op in _NEGATIONS or op in _TESTS:
                return symbols.boolean(self.truth(term))
            case "each" | "all" | "any" | "sum":
                return self._loop(term)
            case _ if op in _UNKNOWABLE or any(arg.type.kind == "timer" for arg in args):
                return self.given(term)
        return self._applied(term, [self.cases(arg) for arg in args])

    def _outside_loops(self) -> Self:
        """A `let` numbers its own loops from 0, wherever it is used."""
        return replace(self, members={}) if self.members else self

    def _applied(self, term: Term, args: list[Cases]) -> Cases:
        symbols, type_ = self.symbols, term.type
        match term.op:
            case "+" | "-" if type_.kind in ("int", "duration", "time"):
                return symbols.apply("linear", (0, 1, 1 if term.op == "+" else -1), INT, args)
            case "min" | "max" if len(args) == 2:
                first = symbols.test(">=", *(args if term.op == "max" else args[::-1]))
                return either(first, args[0], args[1])
            case "member":
                return symbols.apply(
                    "index", None, type_, [*args, {symbols.constant(term.value): TRUE}]
                )
            case "index":
                return symbols.apply("index", None, type_, args)
            case "get":
                has, item = symbols.test("in", args[1], args[0]), term.args[0].type.item or JSON
                fallback = args[2] if args[2:] else {symbols.none: TRUE}
                return either(has, symbols.apply("index", None, item, args[:2]), fallback)
            case "len" | "list" if type_.kind != "json":
                return symbols.apply(term.op, None, type_, args)
        # How a value is formatted or exported depends on its type.
        kinds = (str(arg.type.required) for arg in term.args if not arg.type.is_text)
        op = "json" if term.op == "list" else term.op
        return symbols.apply(op, (term.value, *kinds), type_, args)

    def _first(self, terms: tuple[Term, ...], will_do: Callable[[Cases], Bdd]) -> Cases:
        """The first value that will do, or else the last."""
        cases = self.cases(terms[0])
        if len(terms) == 1 or (test := will_do(cases)) is TRUE:
            return cases
        return either(test, cases, self._first(terms[1:], will_do))

    def _loop(self, term: Term) -> Cases:
        """A comprehension is an opaque function of all that it reads from outside itself."""
        if term.op == "each" and term.args[1:] == term.args[:1]:
            return self.cases(term.args[0].args[0])
        parts = list(self._outer_parts(term))
        if not term.ops.isdisjoint(_UNKNOWABLE):
            return self.given(term)
        return self.symbols.apply("loop", term, term.type, map(self.cases, parts))

    def _outer_parts(self, term: Term) -> Iterator[Term]:
        depths = (part.value for part in term.walk() if part.op == "local")
        if term.op == "let" or all(depth in self.members for depth in depths):
            yield term
        else:
            yield from dict.fromkeys(it for arg in term.args for it in self._outer_parts(arg))
