"""Works out each choice and each microstep once, and remembers it in bounded tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from threading import RLock
from typing import Any, TypeVar

from statemachine.definition.model import Transition, matches
from statemachine.kernel.codegen.compiler import Compiler, Line
from statemachine.kernel.codegen.microstep_code import Effects
from statemachine.kernel.codegen.views import Views
from statemachine.kernel.semantics.microstep import Resolver
from statemachine.kernel.semantics.tree import StateNode, Tree
from statemachine.kernel.state import AgentState, Compiled, Configuration, Plan
from statemachine.kernel.timers import Timers

# Parallel regions multiply configurations, so past this many entries the tables start afresh.
# The moves of each region are remembered apart, which makes an entry cheap to work out again.
_REMEMBERED_ENTRIES = 20_000
_REMEMBERED_CHAINS = 2_000
_FEW_CHAINS = 16

Entry = TypeVar("Entry")
# The transitions that one leaf could take, in order of priority.
Chain = tuple[Transition, ...]


class Planner:
    def __init__(
        self,
        kernel: object,
        tree: Tree,
        compiler: Compiler,
        timers: Timers,
        guard_code: Callable[[Transition], str],
    ) -> None:
        definition = self._definition = compiler.definition
        self._kernel, self._tree, self._compiler, self._timers = kernel, tree, compiler, timers
        self._guard_code = guard_code
        self._resolver = Resolver(tree)
        self.views = Views(tree, compiler)
        self._effects = Effects(tree, compiler, self.views)
        self._starts_in_history = any(
            definition.states[target].is_history
            for transition in definition.transitions.values()
            for target in transition.targets
            if transition.kind == "initial"
        )
        self._chain_of = lru_cache(_REMEMBERED_CHAINS)(_chain_of)
        self._configurations: dict[int, Configuration] = {}
        self._timer_choosers: dict[Transition, Compiled] = {}
        self._filled: list[dict[Any, Any]] = []
        self._lock = RLock()

    def configuration(self, active: int) -> Configuration:
        if known := self._configurations.get(active):
            return known
        with self._lock:
            return self._remember(self._configurations, active, self._describe(active))

    def chooser(self, configuration: Configuration, event: str) -> Compiled | None:
        with self._lock:
            chains = self.candidates(configuration.active, event)
            return self._remember(configuration.choosers, event, self._chooser(chains))

    def chooser_below(
        self, configuration: Configuration, event: str, holders: list[StateNode]
    ) -> Compiled | None:
        """The chooser for an event that `holders` defer. It leaves out their ancestors."""
        key, nodes = f" {event}", self._tree.nodes
        deaf = {node for holder in holders for node in list(holder.lineage())[1:]}
        with self._lock:
            if key in configuration.choosers:
                return configuration.choosers[key]
            chains = self._chains(
                configuration.active,
                lambda item: matches(item.on, event) and nodes[item.source] not in deaf,
            )
            return self._remember(configuration.choosers, key, self._chooser(chains))

    def timer_chooser(self, transition: Transition) -> Compiled:
        with self._lock:
            known = self._timer_choosers.get(transition)
            return known or self._remember(
                self._timer_choosers, transition, self._compile([(transition,)])
            )

    def plan(
        self, source: Configuration, chosen: tuple[int, ...], history: tuple[int, ...]
    ) -> Plan:
        """A plan that may depend on history is kept under a key that the hot path does not try."""
        if known := source.plans.get((chosen, history)):
            return known
        nodes = self._tree.nodes
        transitions = [self._definition.transitions[id_] for id_ in chosen]
        targets = (nodes[path].state for transition in transitions for path in transition.targets)
        recalls = self._starts_in_history or any(target.is_history for target in targets)
        with self._lock:
            step = self._resolver.resolve(source.active, history, transitions)
            target = self.configuration(source.active & ~step.exited | step.entered)
            actions = self._compiler.function(self._effects.of(step, source.active))
            return self._remember(
                source.plans, (chosen, history) if recalls else chosen, (actions, target)
            )

    def takes_by_name(self, state: AgentState, chosen: tuple[int, ...], event: str) -> bool:
        """Whether a chosen transition that names the event is left once conflicts are settled."""
        if len(chosen) < 2:
            return bool(chosen) and event in self._definition.transitions[chosen[0]].on
        taken = [self._definition.transitions[id_] for id_ in chosen]
        if len({event in transition.on for transition in taken}) > 1:
            with self._lock:
                taken = self._resolver.resolve(state.active, state.history, taken).taken
        return any(event in transition.on for transition in taken)

    def ways_out(self, configuration: Configuration) -> list[Transition]:
        """Every transition that could make the next move."""
        chains = self._chains(configuration.active, lambda transition: transition.moves)
        return list(dict.fromkeys(transition for chain in chains for transition in chain))

    def candidates(self, active: int, event: str | None) -> list[Chain]:
        """What each leaf would try for an event, or with none."""
        leaves = self._offering(active)
        chains = [self._chain_of(leaf, bool(leaf.bit & active), event) for leaf in leaves]
        return list(dict.fromkeys(filter(None, chains)))

    def showing_overlay(self, configuration: Configuration) -> str | None:
        layer = self.views.showing_layer(configuration.active)
        return self._tree.overlays[layer - 1].state.name if layer else None

    def start_timers(self, state: AgentState, keys: Iterable[str]) -> None:
        """Sets these `after` timers, as entering their states would."""
        timers = {key: self._timers.transitions[key] for key in sorted(keys)}
        if timers:
            self._compiler.function(self._effects.schedules(timers))(state.values, {}, state)

    def _remember(self, table: dict[Any, Entry], key: object, entry: Entry) -> Entry:
        if len(self._filled) >= _REMEMBERED_ENTRIES:
            for filled in self._filled:
                filled.clear()
            self._filled.clear()
        self._filled.append(table)
        table[key] = entry
        return entry

    def _describe(self, active: int) -> Configuration:
        return Configuration(
            self._kernel,
            self._definition,
            active,
            tuple(leaf.state.path for leaf in self._tree.leaves(active)),
            tuple(overlay.state.name for overlay in self._tree.overlays if overlay.bit & active),
            self._resolver.is_finished(active),
            self.views.compile(active),
            self._chooser(self.candidates(active, None)),
        )

    def _offering(self, active: int) -> Sequence[StateNode]:
        """The active leaves and the closed overlays, in file order."""
        if self._resolver.is_finished(active):
            return []
        closed = sum(overlay.bit for overlay in self._tree.overlays) & ~active
        return self._tree.leaves(active | closed)

    def _chains(self, active: int, wanted: Callable[[Transition], bool]) -> list[Chain]:
        chains = (tuple(filter(wanted, _in_reach(leaf, active))) for leaf in self._offering(active))
        return list(dict.fromkeys(chain for chain in chains if chain))

    def _chooser(self, chains: list[Chain]) -> Compiled | None:
        return self._compile(chains) if chains else None

    def _compile(self, chains: list[Chain]) -> Compiled:
        tries = [[(self._guard_code(item), item) for item in chain] for chain in chains]
        if all(first == "True" for (first, _), *_ in tries):
            ids = tuple(chain[0].id for chain in chains)
            return lambda values, data, state: ids
        place = chains[0][0].place
        if len(tries) == 1:
            lines = [_tried(item, f"if {guard}: return ({item.id},)") for guard, item in tries[0]]
            return self._compiler.function([*lines, ("return ()", place, "")])
        # A tuple is faster to grow than a list, but only while it is short.
        empty, result = ("()", "chosen") if len(chains) <= _FEW_CHAINS else ("[]", "(*chosen,)")
        lines = [(f"chosen = {empty}", place, "")]
        for chain in tries:
            # A loop to break out of, since Python's parser nests a long `elif` too deeply.
            lines.append(("while True:", place, ""))
            lines += [
                _tried(it, f" if {guard}: chosen += ({it.id},); break") for guard, it in chain
            ]
            lines.append((" break", place, ""))
        return self._compiler.function([*lines, (f"return {result}", place, "")])


def _tried(transition: Transition, code: str) -> Line:
    return code, transition.place, transition.when.text if transition.when else ""


def _chain_of(leaf: StateNode, is_active: bool, event: str | None) -> Chain:
    within = _in_reach(leaf, leaf.above if is_active else 0)
    return tuple(it for it in within if (matches(it.on, event) if event else it.is_eventless))


def _in_reach(leaf: StateNode, active: int) -> Iterator[Transition]:
    """A leaf's transitions and its ancestors'; or the ways to open a closed overlay."""
    for node in leaf.lineage():
        for transition in node.state.transitions:
            if node.bit & active:
                if not (transition.kind == "open" and transition.is_eventless):
                    yield transition
            elif transition.kind == "open":
                yield transition
