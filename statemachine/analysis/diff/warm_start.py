"""Where the agents of a pruned store stood when its kept steps begin.

A store keeps no state from the moment of pruning. An agent with no step since then is as it is
stored. Any other gets an estimate: the states that its first kept snapshot came from, with the
stored value of each variable that none of its kept events can have changed.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from statemachine.definition.model import ROOT, Definition, matches
from statemachine.errors import StepError
from statemachine.kernel.migration import Migration, MisfitError
from statemachine.kernel.semantics.microstep import Resolver
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.records import Snapshot, Step
from statemachine.runtime.repeats import is_start
from statemachine.times import parse_time


@dataclass
class KeptSteps:
    """What one agent has in the log."""

    has_start: bool
    first_snapshot: Snapshot | None = None
    events: set[str] = field(default_factory=set)
    last: Step | None = None


class LogSummary:
    """One pass over a log, in order of time."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.agents: dict[str, KeptSteps] = {}
        self.count = self.first = self.last = 0
        for step in steps:
            if not self.count:
                self.first = parse_time(step.at)
            self.count += 1
            if (kept := self.agents.get(step.agent)) is None:
                kept = self.agents[step.agent] = KeptSteps(is_start(step))
            kept.first_snapshot, kept.last = kept.first_snapshot or step.snapshot, step
            if step.event:
                kept.events.add(step.event)
        if self.count:
            self.last = parse_time(step.at)


def warm_states(stored: Mapping[str, AgentState], log: LogSummary) -> dict[str, AgentState]:
    """The agents that started before the log does. One is missing if no estimate can be made."""
    estimator, states = cache(_Estimator), {}
    for agent, state in stored.items():
        if (kept := log.agents.get(agent)) is None:
            states[agent] = state
        elif not kept.has_start:
            with suppress(StepError, MisfitError):
                states[agent] = estimator(Kernel.of(state)).estimate(state, kept, log.first)
    return states


class _Estimator:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._definition = kernel, kernel.definition
        self._resolver = Resolver(kernel.tree)
        self._paths = {self._definition.label(path): path for path in self._definition.states}
        self._starting_in = cache(self._migration_from)

    def estimate(self, stored: AgentState, kept: KeptSteps, now: int) -> AgentState:
        snapshot = kept.first_snapshot
        leaves = self._before(snapshot) if snapshot else stored.configuration.leaves
        kernel, migration = self._starting_in(tuple(filter(self._is_main, leaves)))
        # Entering the states sets their timers and tasks, which the store does not keep either.
        state = kernel.start(now)
        changed = _changeable(self._definition, kept.events)
        for slot, variable in enumerate(self._definition.variables.values()):
            if variable.name not in changed and not variable.is_internal:
                state.values[slot] = stored.values[slot]
        # As after an edit, the guards now read the new values.
        return migration.carry(state, now)

    def _before(self, snapshot: Snapshot) -> Iterable[str]:
        """The leaves before the snapshot's moves."""
        leaves = snapshot.configuration
        for move in reversed(snapshot.moves):
            if source := self._paths.get(move["from"] or ""):
                leaves = [source, *(leaf for leaf in leaves if self._are_together(leaf, source))]
        return sorted(set(leaves))

    def _are_together(self, one: str, other: str) -> bool:
        if one not in self._definition.states:
            return False
        entered = {node.state.path for node in self._resolver.default_entry([one, other]).entries}
        return {one, other} <= entered

    def _is_main(self, path: str) -> bool:
        node = self._kernel.tree.nodes.get(path)
        return node is not None and not node.layer

    def _migration_from(self, leaves: tuple[str, ...]) -> tuple[Kernel, Migration]:
        """A copy of the machine that starts in these states, and the way back from it."""
        states = self._definition.states
        root = states[ROOT]
        if leaves and root.initial:
            root = replace(root, initial=replace(root.initial, targets=leaves))
        kernel = Kernel(replace(self._definition, states={**states, ROOT: root}))
        return kernel, Migration(kernel, self._kernel)


def _changeable(definition: Definition, events: set[str]) -> set[str]:
    """The variables that these events may change, or time, or any move."""
    unsent = {name for name, it in definition.events.items() if it.origin == "declared"} - events
    unsent -= {action.name for action in definition.actions if action.op in ("raise", "send")}
    possible = (definition.events.keys() | events) - unsent
    rules = (it for it in definition.rules if not it.on or any(matches(it.on, e) for e in possible))
    return set().union(*(owner.writes for owner in (*rules, *definition.states.values())))
