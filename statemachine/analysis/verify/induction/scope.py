"""What an expression reads at one point of a symbolic step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from statemachine.analysis.symbolic.bdd import FALSE, TRUE, Bdd, all_of, any_of
from statemachine.analysis.symbolic.symbols import Cases, chosen, either
from statemachine.analysis.symbolic.terms import Evaluator
from statemachine.analysis.verify.induction.memory import Memory, Slot
from statemachine.definition.datatypes import TIME
from statemachine.definition.expressions.property_terms import is_shared_meta
from statemachine.definition.model import Term
from statemachine.kernel.semantics.tree import StateNode


@dataclass
class Scope(Evaluator):
    memory: Memory
    now: Cases
    read: Callable[[Slot], Cases]
    fields: Mapping[str, Cases] = field(default_factory=dict)

    def is_active(self, node: StateNode) -> Bdd:
        return self.holds(node, True)

    def is_in(self, top: StateNode, active: int) -> Bdd:
        """Whether this is the configuration of a layer."""
        leaves = self.memory.kernel.tree.leaves(active)
        return all_of(map(self.is_active, leaves)) if active else ~self.is_active(top)

    def holds(self, slot: Slot, value: object) -> Bdd:
        """For a slot with few values, such as a timer."""
        return self.read(slot).get(self.symbols.constant(value), FALSE)

    def given(self, term: Term) -> Cases:
        symbols, kernel = self.symbols, self.memory.kernel
        match term.op:
            case "param":
                return {symbols.constant(kernel.definition.params[term.value].default): TRUE}
            case "var":
                return self.read(term.value)
            case "active":
                return self.read(kernel.tree.nodes[term.value])
            case "field":
                return self.fields.get(term.value, {symbols.none: TRUE})
            case "now":
                return self.now
            case "snapshot" | "meta":
                # The view was worked out at another time, if the latest event was ignored.
                return Scope(symbols, self.memory, symbols.unknown(TIME), self.read)._shown(term)
        return symbols.unknown(term.type)

    def _shown(self, part: Term) -> Cases:
        """A part of the snapshot, from the first open overlay that covers an active state."""
        tree, options, hidden = self.memory.kernel.tree, [], FALSE
        if part.op == "meta" and is_shared_meta(self.memory.kernel.definition, part.value):
            return self._exported(tree.root.state.view.meta[part.value], part)
        for top in (*tree.overlays, tree.root):
            covered = [tree.nodes[path] for path in top.state.covers] if top.layer else [top]
            shows = ~hidden & self.is_active(top) & any_of(map(self.is_active, covered))
            if not shows:
                continue
            hidden |= shows
            for active in self.memory.configurations(top):
                if here := shows & self.is_in(top, active):
                    options.append((here, self._supplied(part, active | covered[0].bit, top.layer)))
        return chosen(*options)

    def _supplied(self, part: Term, active: int, layer: int) -> Cases:
        symbols, views = self.symbols, self.memory.kernel.planner.views
        if part.op == "snapshot":
            # Which term gives the reason depends on the last move, which is not tracked.
            first, *others = (
                self.cases(term) if term else symbols.unknown(part.type)
                for term in views.suppliers(active, part)
            )
            for other in others:
                first = either(symbols.maybe(), first, other)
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
        symbols = self.symbols
        if term and term.type.kind not in ("bool", "int", "float", "str", "enum", "none"):
            return symbols.unknown(part.type)
        return self.cases(term) if term else {symbols.none: TRUE}
