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

from collections.abc import Callable, Iterator
from typing import Any

from statemachine import limits
from statemachine.definition.model import ROOT, Definition, Record, Transition, matches
from statemachine.errors import StepError
from statemachine.kernel.compiler import Compiler, Line
from statemachine.kernel.configuration import Choices, Rule
from statemachine.kernel.planner import Planner
from statemachine.kernel.state import NEVER, NO_CAUSE, AgentState, Compiled, Data
from statemachine.kernel.timers import Timers
from statemachine.kernel.tree import Tree

NO_DATA: Data = {}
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
        self.planner = Planner(self, self._guard)
        self._facts: dict[str, Compiled | None] = {}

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
            self._take(state, self.planner.rule(root.initial).alone, NO_DATA)
            self._settle(state)
            return self._conclude(state, None)
        except Exception as error:
            raise self._failure(error) from error

    def step(self, old: AgentState, event: str, data: Data, now: int) -> AgentState:
        """The state after one event, whose data the caller has checked."""
        state = old.successor(now)
        try:
            try:
                facts = self._facts[event]
            except KeyError:
                facts = self._compile_facts(event)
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
            rule = self.planner.rule(self.timers.transitions[pending.key])
            if chosen := _choose((rule.alone,), NO_DATA, state):
                self._take(state, chosen, NO_DATA)
        elif not self._ignores(state, pending.event, pending.data or NO_DATA):
            self._offer(state, pending.event, pending.data or NO_DATA)
        self._settle(state)
        return self.timers.event_of(pending)

    def _ignores(self, state: AgentState, event: str, data: Data) -> bool:
        """Runs the event's `record` entries, unless an `ignore` entry drops it."""
        facts = self._facts[event] if event in self._facts else self._compile_facts(event)
        return facts is not None and bool(facts(state.values, data, state))

    def _offer(self, state: AgentState, event: str, data: Data) -> None:
        try:
            choices = state.configuration.choices[event]
        except KeyError:
            choices = self.planner.choices(state.configuration, event)
        if choices and (chosen := _choose(choices, data, state)):
            self._take(state, chosen, data)

    def _take(self, state: AgentState, chosen: tuple[Rule, ...], data: Data) -> None:
        source, values = state.configuration, state.values
        actions, target = source.plans.get(chosen) or self.planner.plan(
            source, chosen, state.history
        )
        for active, action in actions:
            state.active = active
            action(values, data, state)
        state.configuration = target
        state.active = target.active

    def _settle(self, state: AgentState) -> None:
        for _ in range(limits.MICROSTEPS):
            if chosen := _choose(state.configuration.eventless, NO_DATA, state):
                self._take(state, chosen, NO_DATA)
            elif state.raised:
                (event, data), state.raised = state.raised[0], state.raised[1:]
                self._offer(state, event, data)
            else:
                return
        cycle = dict.fromkeys(
            move.target or f"closing {move.source}" for move in state.moves[-200:]
        )
        names = " → ".join(cycle or state.configuration.leaves)
        place = chosen[0].transition.place if chosen else None
        raise StepError(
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

    def _guard(self, owner: Transition | Record) -> Compiled | None:
        guard = self.compiler.evaluator(owner.when, owner.place) if owner.when else None
        if (watcher := self._watcher) is None:
            return guard

        def watched(values: list[Any], data: Data, state: AgentState) -> bool:
            holds = guard is None or bool(guard(values, data, state))
            watcher(owner, holds, data, state)
            return holds

        return watched

    def _compile_facts(self, event: str) -> Compiled | None:
        """One function that runs the event's records, or answers True if it is to be ignored."""
        lines = list(self._fact_lines(event))
        facts = self.compiler.function(lines) if lines else None
        # Undeclared names are without number, so only so many are remembered.
        if event in self.definition.events or len(self._facts) < limits.COLLECTION_SIZE:
            self._facts[event] = facts
        return facts

    def _fact_lines(self, event: str) -> Iterator[Line]:
        compiler = self.compiler
        for entry in (*self.definition.ignore, *self.definition.record):
            if not matches(entry.on, event):
                continue
            test = compiler.code(entry.when) if entry.when else "True"
            if self._watcher:
                test = f"{compiler.share(entry, self._guard(entry))}(v, e, s)"
            text = entry.when.text if entry.when else ""
            if entry in self.definition.ignore:
                yield f"if {test}: return True", entry.place, text
            elif entry.do:
                yield f"if {test}:", entry.place, text
                yield from compiler.statements(entry.do, " ")


def _choose(choices: Choices, data: Data, state: AgentState) -> tuple[Rule, ...]:
    chosen: tuple[Rule, ...] = ()
    values = state.values
    for chain in choices:
        for rule in chain:
            guard = rule.guard
            if guard is None or guard(values, data, state):
                chosen += rule.alone
                break
    return chosen
