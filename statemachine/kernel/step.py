"""The rules of execution. They are the W3C SCXML algorithm's, with facts and overlays added.

A step handles one event and runs to completion:

1. `ignore` may drop the event. Otherwise every matching `record` entry runs, in file order.
2. Each active leaf offers its first enabled transition: child before parent, then file order. An
   overlay is a leaf of its own, so it never takes an event from the main states. Where two
   transitions would exit the same state, a descendant's wins, and else the earlier.
3. The microstep exits states innermost first, runs the transitions' actions, and enters states
   outermost first, in file order.
4. Eventless transitions, and then raised events, repeat 2 and 3 until there are none.
5. The step counts as a snapshot if it made a move or changed the public view.

A step is all or nothing: it changes a copy, so the state passed in stays good if it raises.
Timers are steps of their own. The caller runs `expire` while `deadline` is not after the event.
Variables that expire at one instant do so in one step, so no view shows half of that instant.
"""

from collections.abc import Callable
from typing import Any

from statemachine import limits
from statemachine.definition.model import ROOT, Definition, Record, Transition
from statemachine.errors import StepError
from statemachine.kernel.codegen.compiler import Compiler
from statemachine.kernel.codegen.facts import Facts
from statemachine.kernel.codegen.planner import Planner
from statemachine.kernel.intake import Intake
from statemachine.kernel.semantics.tree import Tree
from statemachine.kernel.state import NEVER, NO_CAUSE, NO_DATA, AgentState, Data
from statemachine.kernel.timers import Timers

# Told of each guard tried: whose it is, its answer, and the event's data and state that it saw.
Watcher = Callable[[Transition | Record, bool, Data, AgentState], None]


class Kernel:
    """A definition compiled. It holds no agent, and threads may share it."""

    def __init__(self, definition: Definition, watcher: Watcher | None = None) -> None:
        self.definition = definition
        self._watcher = watcher
        self.tree = Tree(definition)
        self.compiler = Compiler(
            definition, {path: node.bit for path, node in self.tree.nodes.items()}
        )
        self.timers = Timers(definition)
        self.planner = Planner(self, self.tree, self.compiler, self.timers, self._guard_code)
        self.intake = Intake(self.compiler)
        self._facts = Facts(definition, self.compiler, self._guard_code)

    @staticmethod
    def of(state: AgentState) -> "Kernel":
        """The kernel that made this state."""
        kernel: Kernel = state.configuration.kernel
        return kernel

    def blank(self, now: int) -> AgentState:
        """An agent that has entered nothing yet."""
        state = AgentState()
        state.configuration = self.planner.configuration(self.tree.root.bit)
        state.active = self.tree.root.bit
        state.values = [variable.default for variable in self.definition.variables.values()]
        state.history = (0,) * len(self.tree.history_slots)
        state.causes = (NO_CAUSE,) * (len(self.tree.overlays) + 1)
        state.now, state.deadline, state.seq = now, NEVER, 0
        state.shown, state.latest = ("", "", None, 1.0, NO_DATA, None), (now, None, None, ())
        state.pending = state.moves = state.raised = state.outputs = ()
        return state

    def start(self, now: int) -> AgentState:
        state, root = self.blank(now), self.definition.states[ROOT]
        assert root.initial is not None
        try:
            self._take(state, (root.initial.id,), NO_DATA)
            self._settle(state)
            return self._conclude(state, None)
        except Exception as error:
            raise self._failure(error) from error

    def step(self, old: AgentState, event: str, data: Data, now: int) -> AgentState:
        """The state after one event, whose data the caller has checked."""
        state = old.successor(now)
        try:
            facts = self._facts[event]
            if facts is not None and (
                state.configuration.finished or facts(state.values, data, state)
            ):
                return state
            self._offer(state, event, data)
            if state.raised or state.configuration.eventless:
                self._settle(state)
            return self._conclude(state, event)
        except Exception as error:
            raise self._failure(error) from error

    def expire(self, old: AgentState) -> AgentState:
        """The state after whatever falls due at `old.deadline`, which may be nothing."""
        if (due := self.timers.earliest(old)) > old.deadline:
            state = old.successor(old.now)
            state.deadline = due
            return state
        state = old.successor(int(due))
        try:
            event = self._expire_variables(state) or self._fire_pending(state)
            state.deadline = self.timers.earliest(state)
            return self._conclude(state, event)
        except Exception as error:
            raise self._failure(error) from error

    def abandon(self, old: AgentState) -> AgentState:
        """Drops the timer on which `expire` failed, which would otherwise bar every later event."""
        state = old.successor(int(self.timers.earliest(old)))
        if not self.timers.expire_variables(state):
            self.timers.take_pending(state)
        state.deadline = self.timers.earliest(state)
        return state

    def review(self, old: AgentState, event: str, now: int) -> AgentState:
        """The state once eventless transitions and the view have caught up with an edit."""
        state = old.successor(now)
        try:
            self._settle(state)
            return self._conclude(state, event)
        except Exception as error:
            raise self._failure(error) from error

    def _expire_variables(self, state: AgentState) -> str | None:
        expired = self.timers.expire_variables(state)
        heard = [(event, data) for event, data in expired if not self._ignores(state, event, data)]
        for event, data in heard:
            self._offer(state, event, data)
        if not expired:
            return None
        self._settle(state)
        return self.timers.decisive([event for event, _ in expired], state.moves)

    def _fire_pending(self, state: AgentState) -> str:
        pending = self.timers.take_pending(state)
        if pending.event is None:
            choose = self.planner.timer_chooser(self.timers.transitions[pending.key])
            if chosen := choose(state.values, NO_DATA, state):
                self._take(state, chosen, NO_DATA)
        elif not self._ignores(state, pending.event, pending.data or NO_DATA):
            self._offer(state, pending.event, pending.data or NO_DATA)
        self._settle(state)
        return self.timers.event_of(pending)

    def _ignores(self, state: AgentState, event: str, data: Data) -> bool:
        """Runs the event's `record` entries, unless an `ignore` entry drops it."""
        facts = self._facts[event]
        return facts is not None and bool(facts(state.values, data, state))

    def _offer(self, state: AgentState, event: str, data: Data) -> bool:
        """Gives whether any transition took the event."""
        try:
            choose = state.configuration.choosers[event]
        except KeyError:
            choose = self.planner.chooser(state.configuration, event)
        if choose and (chosen := choose(state.values, data, state)):
            self._take(state, chosen, data)
            return True
        return False

    def _take(self, state: AgentState, chosen: tuple[int, ...], data: Data) -> None:
        source = state.configuration
        act, target = source.plans.get(chosen) or self.planner.plan(source, chosen, state.history)
        act(state.values, data, state)
        state.configuration = target

    def _settle(self, state: AgentState) -> None:
        remaining, has_changed = limits.MICROSTEPS, True
        while True:
            choose = state.configuration.eventless if has_changed else None
            chosen = choose and choose(state.values, NO_DATA, state)
            if not chosen and not state.raised:
                return
            if (remaining := remaining - 1) < 0:
                raise self._cycle(state, chosen)
            if chosen:
                self._take(state, chosen, NO_DATA)
            else:
                (event, data), state.raised = state.raised[0], state.raised[1:]
                has_changed = self._offer(state, event, data)

    def _cycle(self, state: AgentState, chosen: tuple[int, ...] | None) -> StepError:
        cycle = dict.fromkeys(
            move.target or f"closing {move.source}" for move in state.moves[-200:]
        )
        names = " → ".join(cycle or state.configuration.leaves)
        place = self.definition.transitions[chosen[0]].place if chosen else None
        return StepError(
            f"still moving after {limits.MICROSTEPS:,} steps, in the cycle {names}", place
        )

    def _conclude(self, state: AgentState, event: str | None) -> AgentState:
        shown = state.configuration.view(state.values, NO_DATA, state)
        if state.moves or shown != state.shown:
            state.latest = (state.now, state.shown[0] or None, event, state.moves)
            state.shown = shown
            state.seq += 1
        return state

    def _failure(self, error: Exception) -> StepError:
        return error if isinstance(error, StepError) else self.compiler.failure(error)

    def _guard_code(self, owner: Transition | Record) -> str:
        if (watcher := self._watcher) is None:
            return self.compiler.test(owner.when) if owner.when else "True"
        guard = self.compiler.evaluator(owner.when, owner.place) if owner.when else None

        def watched(values: list[Any], data: Data, state: AgentState) -> bool:
            holds = guard is None or bool(guard(values, data, state))
            watcher(owner, holds, data, state)
            return holds

        return f"{self.compiler.share(owner, watched)}(v, e, s)"
