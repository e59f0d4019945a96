"""The rules of execution. They are the W3C SCXML algorithm's, with `record` and overlays added.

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
Variables and calendars that change at one instant do so in one step, so no view shows half of it.

An event that an active state defers joins a queue, before rule 1 is applied, unless a transition
in that state's layer takes it; those of the state's ancestors are not asked. Once no active state
defers it, it is a step of its own, like a timer of no length. What a step asks of other agents is
left in its `mail`, for `advance` to deliver.

A command is refused if the agent has finished, if a `refuse` or `ignore` entry matches, or if none
of the transitions that rule 2 picks names it. A refusal changes nothing, and is left in `refusal`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from statemachine import limits
from statemachine.definition.model import (
    CANCEL_EVENT,
    ROOT,
    Action,
    Definition,
    Invoke,
    Record,
    TaskInvoke,
    Transition,
)
from statemachine.definition.values import export_fields
from statemachine.errors import InputError, StepError, quoted
from statemachine.kernel.calendar_timers import CalendarTimers
from statemachine.kernel.codegen.availability import Availability
from statemachine.kernel.codegen.compiler import Compiler
from statemachine.kernel.codegen.planner import Planner
from statemachine.kernel.codegen.recording import Recording
from statemachine.kernel.deferral import RELEASE, Deferrals
from statemachine.kernel.intake import Intake
from statemachine.kernel.invocations import Invocations
from statemachine.kernel.mail import ADDRESSEE, Message, post, send_to
from statemachine.kernel.refusals import Refusals
from statemachine.kernel.semantics.tree import Tree
from statemachine.kernel.state import (
    NEVER,
    NO_CAUSE,
    NO_DATA,
    AgentState,
    Compiled,
    Data,
    LastSnapshot,
    PublicView,
    Refusal,
)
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

    def __init__(self, definition: Definition, watcher: Watcher | None = None) -> None:
        self.definition, self.sends_mail = definition, definition.sends_mail
        self.children = {key: ChildKernel(item.machine) for key, item in definition.invokes.items()}
        self._watcher = watcher
        self.tree = Tree(definition)
        self.compiler = Compiler(
            definition, {path: node.bit for path, node in self.tree.nodes.items()}
        )
        self.timers = Timers(definition)
        self.planner = Planner(self, self.tree, self.compiler, self.timers, self._guard_code)
        self.intake = Intake(self.compiler)
        self.deferrals = Deferrals(definition, self.tree)
        self.invocations = Invocations(definition, self.compiler.fixed_value)
        self.calendars = CalendarTimers(definition)
        self.availability = Availability(self.compiler, self.planner)
        self._refusals = Refusals(self.tree, self.compiler, self.planner, self._guard_code)
        self.recording = Recording(self.compiler, self._guard_code)
        self._reporters = {
            name: invoke
            for invoke in definition.invokes.values()
            for name, event in definition.events.items()
            if invoke.is_heard_as(event)
        }
        self._defers = self.deferrals.are_possible
        # The events that need more than rules 1 to 5.
        self._special = {*definition.commands, *self._reporters}
        self._special.update(self.invocations.by_ending, self.calendars.by_event)
        # The others that have been seen, each with its entry in `recording`.
        self._plain: dict[str, Compiled | None] = {}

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
        state.view = PublicView("", "", None, 1.0, NO_DATA, None)
        state.last_snapshot = LastSnapshot(now, None, None, ())
        state.pending = state.moves = state.raised = state.outputs = state.mail = ()
        state.is_ignored, state.refusal, state.work = False, None, 0
        return state

    def start(self, now: int, seq: int = 0) -> AgentState:
        """A new agent, whose snapshots are numbered from one more than `seq`."""
        state, root = self.blank(now), self.definition.states[ROOT]
        assert root.initial is not None
        state.seq = seq
        try:
            self.calendars.start(state)
            self._take(state, (root.initial.id,), NO_DATA)
            self._settle(state)
            return self._conclude(state, None)
        except Exception as error:
            raise self._failure(error) from error

    def step(self, old: AgentState, event: str, data: Data, now: int) -> AgentState:
        """The state after one event, whose data the caller has checked."""
        state = old.successor(now)
        try:
            if event not in self._plain:
                return self._general_step(old, state, event, data)
            # The rest is `_deliver`, written out since nearly every step comes this way.
            record = self._plain[event]
            if record is not None and (
                state.configuration.finished or record(state.values, data, state)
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
        if not self._changes_due(state):
            pending = self.timers.take_pending(state)
            if pending.key == RELEASE:
                self.deferrals.drop_next(state)
                self.deferrals.call_next(state)
            elif pending.key in self.invocations.by_timer:
                self.invocations.end(state, self.invocations.by_timer[pending.key])
        state.deadline = self.timers.earliest(state)
        return state

    def review(self, old: AgentState, event: str, now: int) -> AgentState:
        """The state once invokes, eventless transitions and the view have followed an edit."""
        state, definition = old.successor(now), self.definition
        invokes: list[Invoke | TaskInvoke] = [*definition.invokes.values()]
        try:
            for invoke in (*invokes, *definition.task_invokes.values()):
                is_active = bool(self.tree.nodes[invoke.state].bit & state.active)
                if is_active == (state.values[self.compiler.slots[invoke.variable]] is None):
                    self._run(state, invoke.start if is_active else invoke.stop)
                    self.invocations.mark_edit(state, invoke.id)
            self._settle(state)
            return self._conclude(state, event)
        except Exception as error:
            raise self._failure(error) from error

    def running(self, state: AgentState, invoke: Invoke) -> list[str] | None:
        """The items of the invoke's children that have not ended, or None outside its state."""
        items: list[str] | None = state.values[self.compiler.slots[invoke.variable]]
        return items

    def without_child(self, old: AgentState, invoke: Invoke, item: str) -> AgentState:
        state, others = old.successor(old.now), self.running(old, invoke) or ()
        state.values[self.compiler.slots[invoke.variable]] = [x for x in others if x != item]
        return state

    def _general_step(
        self, old: AgentState, state: AgentState, event: str, data: Data
    ) -> AgentState:
        if event not in self._special and event in self.recording and not self._defers:
            self._plain[event] = self.recording[event]
        if event in self.definition.commands:
            if refusal := self._obey(state, event, data):
                state = old.successor(state.now)
                state.refusal = refusal
                return state
        elif not (self._is_current(state, event) and self._deliver(state, event, data)):
            return state
        return self._conclude(state, event)

    def _obey(self, state: AgentState, command: str, data: Data) -> Refusal | None:
        if refusal := self._refusals.before_record(state, command, data):
            return refusal
        self._ignores(state, command, data)
        try:
            choose = state.configuration.choosers[command]
        except KeyError:
            choose = self.planner.chooser(state.configuration, command)
        chosen = choose(state.values, data, state) if choose else ()
        if not self.planner.takes_by_name(state, chosen, command):
            return self._refusals.untaken(state, command, data)
        self._take(state, chosen, data)
        self._settle(state)
        return None

    def _is_current(self, state: AgentState, event: str) -> bool:
        """Notes a task's end or a calendar's change. Gives False for news that is out of date."""
        if invoke := self.invocations.by_ending.get(event):
            if exists := self.invocations.get(state, invoke) is not None:
                self.invocations.end(state, invoke)
            return exists
        if event in self.calendars.by_event:
            return not state.configuration.finished and self.calendars.change(state, event)
        reporter = self._reporters.get(event)
        return reporter is None or self.running(state, reporter) is not None

    def _deliver(self, state: AgentState, event: str, data: Data) -> bool:
        """Rules 1 to 4. Gives False if the event was deferred or dropped."""
        if self._defers and self.deferrals.holders(state, event):
            return self._takes_now(state, event, data)
        if state.configuration.finished:
            return False
        if self._ignores(state, event, data):
            state.is_ignored = True
            return False
        self._offer(state, event, data)
        self._settle(state)
        return True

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

    def _run(self, state: AgentState, action: Action) -> None:
        run = self.compiler.function(self.compiler.statements([action]))
        try:
            run(state.values, NO_DATA, state)
        except Exception as error:
            raise self._failure(error) from error

    def _changes_due(self, state: AgentState) -> list[tuple[str, Data]]:
        expired = self.timers.expire_variables(state)
        return expired + self.calendars.fire_due(state) if self.calendars.by_timer else expired

    def _expire_variables(self, state: AgentState) -> str | None:
        expired = self._changes_due(state)
        if not expired:
            return None
        heard = [(event, data) for event, data in expired if not self._ignores(state, event, data)]
        for event, data in heard:
            self._offer(state, event, data)
        self._settle(state)
        return self.timers.decisive([event for event, _ in expired], state.moves)

    def _fire_pending(self, state: AgentState) -> str:
        pending = self.timers.take_pending(state)
        _, key, event, data = pending
        if key == RELEASE:
            self.deferrals.drop_next(state)
        if event is None:
            choose = self.planner.timer_chooser(self.timers.transitions[key])
            if chosen := choose(state.values, NO_DATA, state):
                self._take(state, chosen, NO_DATA)
            self._settle(state)
        elif data and ADDRESSEE in data:
            data = dict(data)
            send_to(state, data.pop(ADDRESSEE), event, data)
        elif key not in self.invocations.by_timer or self.invocations.fire(state, pending):
            self._deliver(state, event, data or NO_DATA)
        return self.timers.event_of(pending)

    def _ignores(self, state: AgentState, event: str, data: Data) -> bool:
        """Runs the event's `record` entries, unless an `ignore` entry drops it."""
        record = self.recording[event]
        return record is not None and bool(record(state.values, data, state))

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
        if self._defers:
            self.deferrals.call_next(state)
        # Through a name, since Python looks up a function in a slot slowly if it is called there.
        view_of = state.configuration.view
        view = view_of(state.values, NO_DATA, state)
        if state.moves or view != state.view:
            previous = state.view.shows or None
            state.last_snapshot = LastSnapshot(state.now, previous, event, state.moves)
            state.view = view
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


class ChildKernel(Kernel):
    """For an invoked machine, whose outputs and end are told to its parent."""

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
        state = self.start(leaving.now, old.seq)
        state.last_snapshot = replace(state.last_snapshot, previous=old.view.shows)
        state.mail = leaving.mail + state.mail
        return state

    def step(self, old: AgentState, event: str, data: Data, now: int) -> AgentState:
        is_over = old.configuration.finished and event not in self.definition.commands
        return old.successor(now) if is_over else super().step(old, event, data, now)

    def _conclude(self, state: AgentState, event: str | None) -> AgentState:
        for name, data in state.outputs:
            exported = export_fields(self.definition.outputs[name], data)
            post(state, Message("output", event=name, data=exported))
        if state.configuration.finished:
            post(state, Message("end"))
        return super()._conclude(state, event)
