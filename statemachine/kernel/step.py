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
Timers are steps of their own. `advance` runs `expire` while `deadline` is not after the event.
Variables that expire at one instant do so in one step, so no view shows half of that instant.

An event that an active state defers joins a queue, before rule 1 is applied, unless a transition
in that state's layer takes it; those of the state's ancestors are not asked. Once no active state
defers it, it is a step of its own, like a timer of no length. What a step asks of other agents is
left in its `mail`, for `advance` to deliver.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from statemachine import limits
from statemachine.definition.model import (
    CANCEL_EVENT,
    DEFERRED,
    ROOT,
    Action,
    Definition,
    Invoke,
    Record,
    Transition,
)
from statemachine.definition.values import export_fields
from statemachine.errors import InputError, StepError, quoted
from statemachine.kernel.codegen.compiler import Compiler
from statemachine.kernel.codegen.facts import Facts
from statemachine.kernel.codegen.planner import Planner
from statemachine.kernel.deferral import RELEASE, Deferrals
from statemachine.kernel.intake import Intake
from statemachine.kernel.mail import ADDRESSEE, Message, post, send_to
from statemachine.kernel.semantics.tree import Tree
from statemachine.kernel.state import NEVER, NO_CAUSE, NO_DATA, AgentState, Data
from statemachine.kernel.timers import Timers

# Told of each guard tried: whose it is, its answer, and the event's data and state that it saw.
Watcher = Callable[[Transition | Record, bool, Data, AgentState], None]


class Member(NamedTuple):
    """What an agent's name says of it. Only a child has a `parent` and an `invoke`."""

    kernel: "Kernel"
    root: str
    parent: str | None = None
    invoke: Invoke | None = None
    item: str = ""


class Kernel:
    """A definition compiled. It holds no agent, and threads may share it."""

    def __new__(cls, definition: Definition, watcher: Watcher | None = None) -> "Kernel":
        """Gives a `CooperatingKernel` only where it is needed, so other machines run faster."""
        cooperates = definition.talks or DEFERRED in definition.variables
        return super().__new__(CooperatingKernel if cooperates else cls)

    def __init__(self, definition: Definition, watcher: Watcher | None = None) -> None:
        self.definition, self.talks = definition, definition.talks
        self.children = {key: ChildKernel(item.machine) for key, item in definition.invokes.items()}
        self._watcher = watcher
        self.tree = Tree(definition)
        self.compiler = Compiler(
            definition, {path: node.bit for path, node in self.tree.nodes.items()}
        )
        self.timers = Timers(definition)
        self.planner = Planner(self, self.tree, self.compiler, self.timers, self._guard_code)
        self.intake = Intake(self.compiler)
        self._facts = Facts(self.compiler, self._guard_code)

    @staticmethod
    def of(state: AgentState) -> "Kernel":
        """The kernel that made this state."""
        kernel: Kernel = state.configuration.kernel
        return kernel

    def locate(self, agent: str) -> Member:
        """A child is named PARENT/ID or PARENT/ID/ITEM. Raises InputError for half such a name."""
        parts = agent.split("/") if self.children else [agent]
        end = next((n for n, part in enumerate(parts) if n and part in self.children), len(parts))
        member = Member(self, "/".join(parts[:end]))
        while end < len(parts):
            invoke = member.kernel.definition.invokes.get(parts[end])
            if invoke is None or end + invoke.is_many >= len(parts):
                form = f"{'/'.join(parts[:end])}/{f'{invoke.id}/ITEM' if invoke else 'ID'}"
                raise InputError(f"{quoted(agent)} names no child; expected {form}")
            item = parts[end + 1] if invoke.is_many else ""
            kernel = member.kernel.children[invoke.id]
            member = Member(kernel, member.root, "/".join(parts[:end]), invoke, item)
            end += 1 + invoke.is_many
        return member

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
        state.pending = state.moves = state.raised = state.outputs = state.mail = ()
        state.is_ignored, state.refusal = False, None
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
                state.is_ignored = not state.configuration.finished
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
        if not expired:
            return None
        heard = [(event, data) for event, data in expired if not self._ignores(state, event, data)]
        for event, data in heard:
            self._offer(state, event, data)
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


class CooperatingKernel(Kernel):
    """For a machine that defers events, sends to other agents, or has children."""

    def __init__(self, definition: Definition, watcher: Watcher | None = None) -> None:
        super().__init__(definition, watcher)
        self.deferrals = Deferrals(definition, self.tree)
        self._reporters = {
            name: invoke
            for invoke in definition.invokes.values()
            for name, event in definition.events.items()
            if invoke.is_heard_as(event)
        }

    def step(self, old: AgentState, event: str, data: Data, now: int) -> AgentState:
        if self._is_stale(old, event):
            return old.successor(now)
        if not self.deferrals.holders(old, event):
            return super().step(old, event, data, now)
        state = old.successor(now)
        try:
            return self._conclude(state, event) if self._takes_now(state, event, data) else state
        except Exception as error:
            raise self._failure(error) from error

    def abandon(self, old: AgentState) -> AgentState:
        state = super().abandon(old)
        if any(item.key == RELEASE and item not in state.pending for item in old.pending):
            self.deferrals.drop_next(state)
            self.deferrals.call_next(state)
        return state

    def review(self, old: AgentState, event: str, now: int) -> AgentState:
        """An edit may also have put the agent into a state that invokes, or taken it out of one."""
        state = old.successor(now)
        for invoke in self.definition.invokes.values():
            is_active = bool(self.tree.nodes[invoke.state].bit & state.active)
            if is_active == (self.running(state, invoke) is None):
                self._run(state, invoke.start if is_active else invoke.stop)
        return _after_mail_of(state, super().review(state, event, now))

    def running(self, state: AgentState, invoke: Invoke) -> list[str] | None:
        items: list[str] | None = state.values[self.compiler.slots[invoke.variable]]
        return items

    def without_child(self, old: AgentState, invoke: Invoke, item: str) -> AgentState:
        state, others = old.successor(old.now), self.running(old, invoke) or ()
        state.values[self.compiler.slots[invoke.variable]] = [x for x in others if x != item]
        return state

    def _run(self, state: AgentState, action: Action) -> None:
        try:
            self.compiler.function(self.compiler.statements([action]))(state.values, NO_DATA, state)
        except Exception as error:
            raise self._failure(error) from error

    def _is_stale(self, state: AgentState, event: str) -> bool:
        return event in self._reporters and self.running(state, self._reporters[event]) is None

    def _takes_now(self, state: AgentState, event: str, data: Data) -> bool:
        """Queues an event that an active state defers, unless a transition takes it at once.

        A guard reads what `record` wrote, so both are tried on a copy.
        """
        holders, trial = self.deferrals.holders(state, event), state.successor(state.now)
        choose = self.planner.chooser_below(state.configuration, event, holders)
        heard = choose and not self._ignores(trial, event, data)
        chosen = choose(trial.values, data, trial) if choose and heard else ()
        sources = (self.tree.nodes[self.definition.transitions[id_].source] for id_ in chosen)
        if {node.layer for node in sources}.isdisjoint(node.layer for node in holders):
            self.deferrals.keep(state, event, data)
            return False
        state.values, state.pending, state.deadline = trial.values, trial.pending, trial.deadline
        state.raised, state.outputs, state.mail = trial.raised, trial.outputs, trial.mail
        self._take(state, chosen, data)
        self._settle(state)
        return True

    def _fire_pending(self, state: AgentState) -> str:
        _, key, event, data = min(state.pending, key=lambda pending: pending.deadline)
        data = dict(data or ())
        if key == RELEASE:
            self.deferrals.drop_next(state)
        if event and ADDRESSEE in data:
            self.timers.take_pending(state)
            send_to(state, data.pop(ADDRESSEE), event, data)
        elif event and self.deferrals.holders(state, event):
            self.timers.take_pending(state)
            self._takes_now(state, event, data)
        else:
            return super()._fire_pending(state)
        return event

    def _take(self, state: AgentState, chosen: tuple[int, ...], data: Data) -> None:
        """Drops deferred events from cancelled children, which would seem to be from new ones."""
        before = state.values.copy()
        super()._take(state, chosen, data)
        slots = self.compiler.slots
        stale = {
            event
            for event, invoke in self._reporters.items()
            if before[slots[invoke.variable]] is not state.values[slots[invoke.variable]]
        }
        if stale:
            queue = self.deferrals.queue(state)
            self.deferrals.replace(state, [item for item in queue if item[0] not in stale])

    def _conclude(self, state: AgentState, event: str | None) -> AgentState:
        self.deferrals.call_next(state)
        return super()._conclude(state, event)


class ChildKernel(CooperatingKernel):
    """For an invoked machine, whose outputs and end are told to its parent."""

    def __new__(cls, definition: Definition) -> "ChildKernel":
        return object.__new__(cls)

    def cancel(self, old: AgentState, now: int) -> AgentState:
        """Takes the move that `invoke` added to the machine, whatever else would hear its event."""
        state, move = old.successor(now), self.definition.states[ROOT].transitions[-1]
        try:
            self._take(state, (move.id,), NO_DATA)
            return self._conclude(state, CANCEL_EVENT)
        except Exception as error:
            raise self._failure(error) from error

    def restart(self, old: AgentState, now: int) -> AgentState:
        """A new child under an old one's name. Its snapshots go on from the old one's number."""
        leaving = old.successor(now)
        for invoke in self.definition.invokes.values():
            self._run(leaving, invoke.stop)
        state = self.start(leaving.now)
        state.seq += old.seq
        state.latest = (state.now, old.shown[0], *state.latest[2:])
        return _after_mail_of(leaving, state)

    def step(self, old: AgentState, event: str, data: Data, now: int) -> AgentState:
        is_over = old.configuration.finished
        return old.successor(now) if is_over else super().step(old, event, data, now)

    def _conclude(self, state: AgentState, event: str | None) -> AgentState:
        for name, data in state.outputs:
            exported = export_fields(self.definition.outputs[name], data)
            post(state, Message("output", event=name, data=exported))
        if state.configuration.finished:
            post(state, Message("end"))
        return super()._conclude(state, event)


def _after_mail_of(earlier: AgentState, state: AgentState) -> AgentState:
    state.mail = earlier.mail + state.mail
    return state
