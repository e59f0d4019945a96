"""The machine's expressions, evaluated on symbols."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from statemachine.analysis.verify.induction.bdd import (
    FALSE,
    TRUE,
    Bdd,
    all_of,
    any_of,
)
from statemachine.analysis.verify.induction.memory import Memory, Slot
from statemachine.analysis.verify.induction.symbols import Cases, chosen
from statemachine.definition.datatypes import INT, JSON, TIME
from statemachine.definition.expressions.property_terms import is_shared_meta
from statemachine.definition.model import Term
from statemachine.kernel.semantics.tree import StateNode

_NEGATIONS = {"!=": "==", "is not": "is", "not in": "in", "<": ">=", "<=": ">"}
_TESTS = ("==", "is", "in", ">", ">=")
# Operators whose value cannot be worked out from the values of their parts.
_UNKNOWABLE = ("remaining", "before", "emitted")


@dataclass
class Scope:
    """Everything that an expression can read."""

    memory: Memory
    now: Cases
    read: Callable[[Slot], Cases]
    fields: Mapping[str, Cases] = field(default_factory=dict)
    # By depth, the members of the loops around the expression.
    members: Mapping[int, Cases] = field(default_factory=dict)

    def is_active(self, node: StateNode) -> Bdd:
        return self.holds(node, True)

    def is_in(self, top: StateNode, active: int) -> Bdd:
        """Whether this is the configuration of a layer."""
        leaves = self.memory.kernel.tree.leaves(active)
        return all_of(map(self.is_active, leaves)) if active else ~self.is_active(top)

    def holds(self, slot: Slot, value: object) -> Bdd:
        """For a slot with few values, such as a timer."""
        return self.read(slot).get(self.memory.symbols.constant(value), FALSE)

    def truth(self, term: Term | None) -> Bdd:
        if term is None:
            return TRUE
        symbols, op, args = self.memory.symbols, term.op, term.args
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
        if op in ("running", "paused", "done"):
            return self.cases(args[0]).get(symbols.constant(str(op)), FALSE)
        if op == "active":
            return self.is_active(self.memory.kernel.tree.nodes[term.value])
        return symbols.truth(self.cases(term))

    def cases(self, term: Term) -> Cases:
        symbols, op, args, kind = self.memory.symbols, term.op, term.args, term.type.kind
        match op:
            case "const":
                return {symbols.constant(term.value): TRUE}
            case "param":
                value = self.memory.kernel.definition.params[term.value].default
                return {symbols.constant(value): TRUE}
            case "var":
                return self.read(term.value)
            case "field":
                return self.fields.get(term.value, {symbols.none: TRUE})
            case "local":
                return self.members[term.value]
            case "let":
                return self._outside_loops().cases(args[0])
            case "now":
                return self.now
            case "or" if kind != "bool":
                return self._first(args, symbols.truth)
            case "default":
                return self._first(args, lambda cases: ~cases.get(symbols.none, FALSE))
            case "if" if kind != "json":
                test = self.truth(args[0])
                branches = ((test, args[1]), (~test, args[2]))
                return chosen(*((it, self.cases(branch)) for it, branch in branches if it))
            case "and" | "or" | "not" | "running" | "paused" | "done" | "active":
                return symbols.boolean(self.truth(term))
            case _ if op in _NEGATIONS or op in _TESTS:
                return symbols.boolean(self.truth(term))
            case "snapshot" | "meta":
                # The view was worked out at another time, if the latest event was ignored.
                return Scope(self.memory, symbols.unknown(TIME), self.read)._shown(term)
            case "each" | "all" | "any" | "sum":
                return self._loop(term)
            case _ if op in _UNKNOWABLE or any(arg.type.kind == "timer" for arg in args):
                return symbols.unknown(term.type)
        return self._applied(term, [self.cases(arg) for arg in args])

    def _outside_loops(self) -> "Scope":
        """A `let` numbers its own loops from 0, wherever it is used."""
        return replace(self, members={}) if self.members else self

    def _applied(self, term: Term, args: list[Cases]) -> Cases:
        symbols, type_ = self.memory.symbols, term.type
        match term.op:
            case "+" | "-" if type_.kind in ("int", "duration", "time"):
                return symbols.apply("linear", (0, 1, 1 if term.op == "+" else -1), INT, args)
            case "min" | "max" if len(args) == 2:
                first = symbols.test(">=", *(args if term.op == "max" else args[::-1]))
                return chosen((first, args[0]), (~first, args[1]))
            case "member":
                return symbols.apply(
                    "index", None, type_, [*args, {symbols.constant(term.value): TRUE}]
                )
            case "index":
                return symbols.apply("index", None, type_, args)
            case "get":
                has, item = symbols.test("in", args[1], args[0]), term.args[0].type.item or JSON
                fallback = args[2] if args[2:] else {symbols.none: TRUE}
                return chosen((has, symbols.apply("index", None, item, args[:2])), (~has, fallback))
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
        return chosen((test, cases), (~test, self._first(terms[1:], will_do)))

    def _loop(self, term: Term) -> Cases:
        """A comprehension is an opaque function of all that it reads from outside itself."""
        if term.op == "each" and term.args[1:] == term.args[:1]:
            return self.cases(term.args[0].args[0])
        parts = list(self._outer_parts(term))
        if not term.ops.isdisjoint(_UNKNOWABLE):
            return self.memory.symbols.unknown(term.type)
        return self.memory.symbols.apply("loop", term, term.type, map(self.cases, parts))

    def _outer_parts(self, term: Term) -> Iterator[Term]:
        depths = (part.value for part in term.walk() if part.op == "local")
        if term.op == "let" or all(depth in self.members for depth in depths):
            yield term
        else:
            yield from dict.fromkeys(it for arg in term.args for it in self._outer_parts(arg))

    def _shown(self, part: Term) -> Cases:
        """A part of the snapshot, from the first open overlay that covers an active state."""
        tree, options, hidden = self.memory.kernel.tree, [], FALSE
        if part.op == "meta" and is_shared_meta(self.memory.kernel.definition, part.value):
            return self._exported(tree.root.state.view.meta[part.value], part)
        for top in (*tree.overlays, tree.root):
            covered = [tree.nodes[path] for path in top.state.covers] or [tree.root][top.layer :]
            shows = ~hidden & self.is_active(top) & any_of(map(self.is_active, covered))
            hidden |= shows
            for active in self.memory.configurations(top) if shows else ():
                if here := shows & self.is_in(top, active):
                    options.append((here, self._supplied(part, active | covered[0].bit, top.layer)))
        return chosen(*options)

    def _supplied(self, part: Term, active: int, layer: int) -> Cases:
        symbols, views = self.memory.symbols, self.memory.kernel.planner.views
        if part.op == "snapshot":
            # Which term gives the reason depends on the last move, which is not tracked.
            first, *others = (
                self.cases(term) if term else symbols.unknown(part.type)
                for term in views.suppliers(active, part)
            )
            for other in others:
                first = chosen((maybe := symbols.maybe(), first), (~maybe, other))
            return first
        sources, options = views.sources(active, layer), []
        public = self.memory.kernel.definition.public.values()
        for name, condition in self.cases(views.name_of(sources)[0]).items():
            if name.op != "const" and any(part.value in it.meta for it in public):
                return symbols.unknown(part.type)
            entries = views.meta_entries(
                active, sources, layer, name.value if name.op == "const" else None
            )
            options.append((condition, self._exported(entries.get(part.value), part)))
        return chosen(*options)

    def _exported(self, term: Term | None, part: Term) -> Cases:
        """A snapshot holds some values in another form, such as a duration's seconds."""
        symbols = self.memory.symbols
        if term and term.type.kind not in ("bool", "int", "float", "str", "enum", "none"):
            return symbols.unknown(part.type)
        return self.cases(term) if term else {symbols.none: TRUE}
