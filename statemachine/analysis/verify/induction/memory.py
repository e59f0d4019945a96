"""What an agent holds before a step, as symbols; and what the kernel says of its states."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import product
from math import prod
from typing import cast

from statemachine.analysis.symbolic.bdd import TRUE, UnprovableError, any_of
from statemachine.analysis.symbolic.symbols import Cases, Symbol, Symbols
from statemachine.analysis.symbolic.terms import TIMER_PHASES
from statemachine.analysis.verify.claims import crossings
from statemachine.definition.datatypes import BOOL, Type
from statemachine.definition.model import Transition
from statemachine.kernel.codegen.planner import Chain
from statemachine.kernel.semantics.microstep import Microstep, Resolver
from statemachine.kernel.semantics.tree import StateNode
from statemachine.kernel.step import Kernel

# A variable's name; a state, which holds whether it is active; or a history state, with its record.
Slot = str | StateNode
_MOST_CONFIGURATIONS = 500


class Memory:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.symbols, self.resolver = kernel, Symbols(), Resolver(kernel.tree)
        # The main states and each overlay are layers that no transition crosses.
        self.layers = [kernel.tree.root, *kernel.tree.overlays]
        self.symbol, self.cases = cache(self._symbol), cache(self._cases)
        self.configurations, self.candidates = cache(self._configurations), cache(self._candidates)
        self.microstep = cache(self._microstep)
        self.crossings = cache(lambda *path: list(crossings(self.resolver, *path)))

    def recalls(self, transitions: Iterable[Transition]) -> bool:
        """Whether these can enter a history state, if only by way of an `initial`."""
        definition = self.kernel.definition
        initials = (it for it in definition.transitions.values() if it.kind == "initial")
        targets = (path for it in (*transitions, *initials) for path in it.targets)
        return any(definition.states[path].is_history for path in targets)

    def _symbol(self, slot: Slot) -> Symbol:
        definition, type_ = self.kernel.definition, BOOL
        if isinstance(slot, str):
            type_ = definition.variables[slot].type
            tasks = (invoke.variable for invoke in definition.task_invokes.values())
            if type_.kind == "timer" or slot in tasks:
                pauses = any(it.op == "pause" and it.name == slot for it in definition.actions)
                type_ = (
                    TIMER_PHASES if pauses else replace(TIMER_PHASES, values=("running", "done"))
                )
        elif slot.state.is_history and slot.parent:
            left = self.configurations(slot.parent)
            records = dict.fromkeys([0, *(self.resolver.record(slot, it) for it in left)])
            type_ = Type("enum", values=cast("tuple[str, ...]", tuple(records)))
        return self.symbols.make("var", slot, (), type_)

    def _cases(self, slot: Slot) -> Cases:
        """States are built from their parents and siblings, so every configuration is legal."""
        symbols = self.symbols
        if isinstance(slot, str) or slot.state.is_history or slot.state.kind == "overlay":
            return symbols.split(self.symbol(slot))
        if slot.parent is None:
            return symbols.boolean(TRUE)
        active, siblings = symbols.truth(self.cases(slot.parent)), slot.parent.children
        if not slot.parent.is_parallel:
            earlier = siblings[: siblings.index(slot)]
            active &= ~any_of(symbols.truth(self.cases(it)) for it in earlier)
            if slot is not siblings[-1]:
                active &= symbols.truth(symbols.split(self.symbol(slot)))
        return symbols.boolean(active)

    def _configurations(self, node: StateNode) -> list[int]:
        """Every set of active states that there can be, from this state down."""
        below = [self.configurations(child) for child in node.children]
        if node.is_parallel and prod(map(len, below)) > _MOST_CONFIGURATIONS:
            raise UnprovableError(f"there are more than {_MOST_CONFIGURATIONS} configurations")
        if node.is_parallel:
            return [node.bit + sum(regions) for regions in product(*below)]
        return [node.bit + inside for some in below for inside in some] or [node.bit]

    def _candidates(self, event: str | None) -> list[tuple[StateNode, int, list[Chain]]]:
        """The configurations that have transitions for the event. A closed overlay's is 0."""
        planner, nodes, found = self.kernel.planner, self.kernel.tree.nodes, []
        for top in self.layers:
            for active in [*self.configurations(top), 0] if top.layer else self.configurations(top):
                chains = planner.candidates(active, event)
                if own := [it for it in chains if nodes[it[0].source].layer == top.layer]:
                    found.append((top, active, own))
        return found

    def _microstep(
        self, active: int, history: tuple[int, ...], transitions: tuple[Transition, ...]
    ) -> Microstep:
        return self.resolver.resolve(active, history, list(transitions))
