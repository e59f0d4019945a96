"""Works out each choice and each microstep once, and remembers it in bounded tables."""

from collections.abc import Callable, Iterator
from threading import RLock
from typing import TYPE_CHECKING, Any, TypeVar

from statemachine.definition.model import Transition, matches
from statemachine.kernel.configuration import Choices, Configuration, Plan, Rule
from statemachine.kernel.effects import Effects
from statemachine.kernel.microstep import Resolver
from statemachine.kernel.state import AgentState, Compiled
from statemachine.kernel.tree import StateNode
from statemachine.kernel.views import Views

if TYPE_CHECKING:
    from statemachine.kernel.step import Kernel

# Parallel regions multiply configurations, so past this many entries the tables start afresh.
# The moves of each region are remembered apart, which makes an entry cheap to work out again.
_REMEMBERED_ENTRIES = 20_000

Entry = TypeVar("Entry")
Guards = Callable[[Transition], Compiled | None]


class Planner:
    def __init__(self, kernel: "Kernel", guards: Guards) -> None:
        definition, tree, compiler = kernel.definition, kernel.tree, kernel.compiler
        self._kernel, self._tree, self._guards = kernel, tree, guards
        self._resolver = Resolver(tree)
        self._views = Views(definition, tree, compiler)
        self._effects = Effects(definition, tree, compiler, self._views)
        self._enters_history = any(
            definition.states[target].is_history
            for transition in definition.transitions.values()
            for target in transition.targets
            if transition.kind == "initial"
        )
        self._rules: dict[Transition, Rule] = {}
        self._configurations: dict[int, Configuration] = {}
        self._filled: list[dict[Any, Any]] = []
        self._lock = RLock()

    def rule(self, transition: Transition) -> Rule:
        with self._lock:
            if transition not in self._rules:
                rule = self._rules[transition] = Rule(transition, self._guards(transition))
                rule.alone = (rule,)
            return self._rules[transition]

    def configuration(self, active: int) -> Configuration:
        with self._lock:
            known = self._configurations.get(active)
            return known or self._remember(self._configurations, active, self._describe(active))

    def choices(self, configuration: Configuration, event: str) -> Choices:
        with self._lock:
            found = self._choices(configuration.active, lambda item: matches(item.on, event))
            return self._remember(configuration.choices, event, found)

    def plan(
        self, source: Configuration, rules: tuple[Rule, ...], history: tuple[int, ...]
    ) -> Plan:
        """A plan that may depend on history is kept under a key that the hot path does not try."""
        nodes = self._tree.nodes
        chosen = [rule.transition for rule in rules]
        targets = (nodes[path].state for transition in chosen for path in transition.targets)
        recalls = self._enters_history or any(target.is_history for target in targets)
        key = (rules, history) if recalls else rules
        if known := source.plans.get(key):
            return known
        with self._lock:
            step = self._resolver.resolve(source.active, history, chosen)
            target = self.configuration(source.active & ~step.exited | step.entered)
            actions = tuple(self._effects.of(step, source.active))
            return self._remember(source.plans, key, (actions, target))

    def ways_out(self, configuration: Configuration) -> list[Transition]:
        """Every transition that could make the next move."""
        chains = self._choices(configuration.active, lambda transition: transition.moves)
        return list(dict.fromkeys(rule.transition for chain in chains for rule in chain))

    def showing_overlay(self, configuration: Configuration) -> str | None:
        layer = self._views.showing_layer(configuration.active)
        return self._tree.overlays[layer - 1].state.name if layer else None

    def start_timers(self, state: AgentState, keys: set[str]) -> None:
        """Sets these `after` timers, as entering their states would."""
        lines = self._effects.schedules(
            {key: self._kernel.timers.transitions[key] for key in sorted(keys)}
        )
        if lines:
            self._kernel.compiler.function(lines)(state.values, {}, state)

    def _remember(self, table: dict[Any, Entry], key: object, entry: Entry) -> Entry:
        if len(self._filled) >= _REMEMBERED_ENTRIES:
            for filled in self._filled:
                filled.clear()
            self._filled.clear()
        self._filled.append(table)
        table[key] = entry
        return entry

    def _describe(self, active: int) -> Configuration:
        started = active != self._tree.root.bit
        return Configuration(
            self._kernel,
            active,
            tuple(leaf.state.path for leaf in self._tree.leaves(active)),
            tuple(overlay.state.name for overlay in self._tree.overlays if overlay.bit & active),
            self._resolver.is_finished(active),
            self._choices(active, lambda transition: transition.is_eventless) if started else (),
            self._views.compile(active),
        )

    def _choices(self, active: int, wanted: Callable[[Transition], bool]) -> Choices:
        if self._resolver.is_finished(active):
            return ()
        closed = [overlay for overlay in self._tree.overlays if not overlay.bit & active]
        chains = (
            tuple(self.rule(item) for item in self._in_reach(leaf, active) if wanted(item))
            for leaf in sorted(self._tree.leaves(active) + closed, key=lambda node: node.bit)
        )
        return tuple(dict.fromkeys(chain for chain in chains if chain))

    def _in_reach(self, leaf: StateNode, active: int) -> Iterator[Transition]:
        """A leaf's transitions and its ancestors'; or the ways to open a closed overlay."""
        for node in leaf.lineage():
            for transition in node.state.transitions:
                if node.bit & active:
                    if not (transition.kind == "open" and transition.is_eventless):
                        yield transition
                elif transition.kind == "open":
                    yield transition
