"""Carries an agent from one version of a definition to the next, or says why it does not fit."""

from typing import Any

from msgspec.structs import replace

from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import DEFERRED, ROOT, TaskInvoke, Transition
from statemachine.definition.successors import Successors
from statemachine.definition.values import export_fields, export_value, import_value
from statemachine.errors import InputError
from statemachine.kernel.codegen.microstep_code import after_timers
from statemachine.kernel.deferral import RELEASE
from statemachine.kernel.mail import ADDRESSEE, addressed
from statemachine.kernel.semantics.microstep import Resolver
from statemachine.kernel.semantics.tree import StateNode
from statemachine.kernel.state import AgentState, Data, Pending, timer_key
from statemachine.kernel.step import Kernel

EDIT_EVENT = "definition.changed"


class MisfitError(Exception):
    """Its arguments each complete the sentence "3 agents …"."""


class Migration:
    def __init__(self, old: Kernel, new: Kernel) -> None:
        self._old, self._new = old, new
        self._edits = new.definition.edits
        successors = Successors(old.definition, new.definition)
        self._paths, self._displaced = successors.paths, successors.displaced
        self._resolver = Resolver(new.tree)

    def carry(self, old: AgentState, now: int) -> AgentState:
        """The agent, whose due timers have fired, under the new definition."""
        misfits: list[str] = []
        now = max(old.now, now)
        state = self._new.blank(now)
        state.active = self._active(old, misfits)
        self._carry_variables(old, state, misfits)
        fresh = self._carry_pending(old, state, misfits)
        self._carry_tasks(old, state, misfits)
        if misfits:
            raise MisfitError(*dict.fromkeys(misfits))
        state.configuration = self._new.planner.configuration(state.active)
        self._new.calendars.start(state, known=self._old.definition.calendars)
        self._carry_memory(old, state)
        self._new.planner.start_timers(state, fresh)
        state = self._new.review(state, EDIT_EVENT, now)
        if old.configuration.finished and state.configuration.finished:
            # A child's parent has heard of its end already.
            state.mail = ()
        state.deadline = self._new.timers.earliest(state)
        if state.seq == old.seq:
            state.now = old.now
        return state

    def _successor(self, path: str) -> StateNode | None:
        found = self._paths.get(path)
        return None if found is None else self._new.tree.nodes[found]

    def _active(self, old: AgentState, misfits: list[str]) -> int:
        """The successors of the active states, with defaults where the edit left a choice."""
        wanted = 0
        for path in old.configuration.leaves:
            node, layer = self._successor(path), self._old.tree.nodes[path].layer
            if path not in self._paths or (node and node.state.is_history):
                misfits.append(f"in the state '{path}', which is gone")
            elif node and bool(node.layer) != bool(layer):
                misfits.append(f"in '{path}', which moved into or out of an overlay")
            elif node:
                wanted |= node.above
        tree = self._new.tree
        paths = [ROOT, *tree.paths(wanted)]
        entered = self._resolver.default_entry(paths).entered
        for node in tree.each(wanted & ~entered):
            if node.parent and node.parent.bit & entered:
                rivals = (child for child in node.parent.children if child.bit & wanted)
                names = " and ".join(f"'{child.state.name}'" for child in rivals)
                misfits.append(f"in {names} at once, which are no longer parallel")
        return entered

    def _carry_variables(self, old: AgentState, state: AgentState, misfits: list[str]) -> None:
        variables = self._new.definition.variables
        for before, value in zip(self._old.definition.variables.values(), old.values, strict=True):
            if before.name == DEFERRED:
                self._carry_deferred(value, state, misfits)
                continue
            name = (
                before.name
                if before.name in variables
                else self._edits.variables.get(before.name, "")
            )
            # With an invoke that is gone, it is the children that do not fit.
            if name is None or (not name and (value == before.default or before.is_internal)):
                continue
            if not name:
                misfits.append(f"with a value in the variable '{before.name}', which is gone")
                continue
            try:
                state.values[self._new.compiler.slots[name]] = _converted(
                    before, variables[name], value
                )
            except InputError:
                if value != before.default:
                    misfits.append(f"whose '{name}' is not a valid {variables[name].type}")

    def _carry_tasks(self, old: AgentState, state: AgentState, misfits: list[str]) -> None:
        """An invocation goes on, with its key. To cancel it silently could run its work twice."""
        for key, before in self._old.definition.task_invokes.items():
            if not (invocation := self._old.invocations.get(old, key)):
                continue
            after = self._new.definition.task_invokes.get(key)
            misfit = f"running the task '{invocation.task}' as '{key}', which is gone"
            if after and self._goes_on(before, after, state):
                timer = next(
                    (it for it in old.pending if it.key == timer_key(before.variable)), None
                )
                try:
                    args = export_fields(
                        after.task.args, _refitted(invocation.args, after.task.args)
                    )
                    self._new.invocations.carry(state, invocation._replace(args=args), timer)
                    continue
                except InputError:
                    misfit = f"running the task '{invocation.task}', whose args have changed"
            if not self._is_cancelled(before, state):
                misfits.append(misfit)
            elif after:
                state.values[self._new.invocations.slots[key]] = None

    def _goes_on(self, before: TaskInvoke, after: TaskInvoke, state: AgentState) -> bool:
        is_active = bool(self._new.tree.nodes[after.state].bit & state.active)
        is_same = after.task.name == before.task.name and before.state not in self._displaced
        return is_active and is_same

    def _is_cancelled(self, invoke: TaskInvoke, state: AgentState) -> bool:
        """Whether the edit says that the invocation may be given up."""
        node = self._successor(invoke.state)
        is_left = invoke.state in self._displaced or not (node and node.bit & state.active)
        return is_left or invoke.variable in self._edits.variables

    def _carry_deferred(self, queue: list[Any], state: AgentState, misfits: list[str]) -> None:
        """Makes each deferred event due at once, in order, for the new rules to take or defer."""
        definition = self._new.definition
        for event, data in queue:
            waiting = Pending(state.now, f"{RELEASE}{event}", event, data)
            if event in definition.commands:
                misfits.append(f"with a deferred '{event}', which is now a command")
            elif event in definition.events and event in self._old.definition.events:
                state.pending += self._sent(waiting, misfits)
            elif definition.accepts_undeclared:
                state.pending += (waiting._replace(data={}),)
            else:
                misfits.append(f"with a deferred '{event}', which is gone")

    def _carry_pending(self, old: AgentState, state: AgentState, misfits: list[str]) -> set[str]:
        """Keeps every deadline that still means something. Gives the new `after` timers."""
        fresh = {
            key for node in self._new.tree.each(state.active) for key in after_timers(node.state)
        }
        keys: dict[str, str] = {}
        for node in self._old.tree.each(old.active):
            successor = self._successor(node.state.path)
            if successor and node.state.path not in self._displaced:
                keys |= self._paired(after_timers(node.state), after_timers(successor.state))
        for pending in old.pending:
            if pending.key in self._old.invocations.by_timer | self._old.calendars.by_timer:
                continue
            if ADDRESSEE in (pending.data or ()):
                state.pending += (pending,)
            elif pending.event and pending.key != RELEASE:
                state.pending += self._sent(pending, misfits)
            elif keys.get(pending.key) in fresh:
                state.pending += (pending._replace(key=keys[pending.key]),)
        return fresh - set(keys.values())

    def _paired(self, old: dict[str, Transition], new: dict[str, Transition]) -> dict[str, str]:
        """Pairs a state's timers: by delay and target, then by target alone, then by delay."""
        pairs: dict[str, str] = {}
        for needs in ({"delay", "target"}, {"target"}, {"delay"}):
            for key, before in old.items():
                for successor, after in new.items():
                    alike = {"delay"} if before.after == after.after else set()
                    if tuple(map(self._paths.get, before.targets)) == after.targets:
                        alike.add("target")
                    if needs <= alike and key not in pairs and successor not in pairs.values():
                        pairs[key] = successor
        return pairs

    def _sent(self, pending: Pending, misfits: list[str]) -> tuple[Pending, ...]:
        name = str(pending.event)
        if (event := self._new.definition.events.get(name)) is None:
            return ()
        if event.is_command:
            misfits.append(f"awaiting a '{name}', which is now a command")
            return ()
        before = self._old.definition.events[name].fields
        if event.fields == before:
            return (pending,)
        fields = tuple(field for field in event.fields if not field.transient)
        try:
            data = _refitted(export_fields(before, pending.data or {}), fields)
            return (pending._replace(data=data),)
        except InputError:
            misfits.append(f"awaiting a '{name}' whose fields have changed")
            return ()

    def _carry_memory(self, old: AgentState, state: AgentState) -> None:
        tree, before = self._new.tree, self._old.tree
        history, causes = list(state.history), list(state.causes)
        for node, record in zip(before.history_slots, old.history, strict=True):
            memory = self._successor(node.state.path)
            kept = [self._successor(item.state.path) for item in before.each(record)]
            if memory in tree.history_slots and memory and memory.parent:
                inside = [item.bit for item in kept if item and item.bit & memory.parent.below]
                history[tree.history_slots[memory]] = sum(set(inside))
        for top, (reason, note) in zip((before.root, *before.overlays), old.causes, strict=True):
            if layer := self._successor(top.state.path):
                causes[layer.layer] = (
                    reason if reason in self._new.definition.reasons else None,
                    note,
                )
        state.history, state.causes = tuple(history), tuple(causes)
        moves = tuple(move._replace(transition=-1) for move in old.last_snapshot.moves)
        state.last_snapshot = replace(old.last_snapshot, moves=moves)
        state.seq, state.view = old.seq, old.view
        self._keep_a_reason(old, state)

    def _keep_a_reason(self, old: AgentState, state: AgentState) -> None:
        """If the edit left the view with no reason, the old one stands until the next move."""
        if not state.configuration.view(state.values, {}, state).reason:
            state.causes = tuple((reason or old.view.reason, note) for reason, note in state.causes)


def carried_message(pending: Pending, sender: str, old: Kernel, new: Kernel) -> Pending:
    """Fits a delayed message to its receiver. `old` and `new` are the kernels of root agents."""
    data, name = dict(pending.data or {}), str(pending.event)
    if (to := data.pop(ADDRESSEE, None)) is None:
        return pending
    try:
        old.locate(addressed(sender, to)).kernel.intake.check_message(name, data, sender)
    except InputError:
        # It would have failed without the edit too.
        return pending
    try:
        receiver = new.locate(addressed(sender, to)).kernel
        if event := receiver.definition.events.get(name):
            data = {field.name: data[field.name] for field in event.fields if field.name in data}
        receiver.intake.check_message(name, data, sender)
    except InputError:
        raise MisfitError(f"about to send a '{name}' that its receiver no longer takes") from None
    return pending._replace(data=data | {ADDRESSEE: to})


def _refitted(given: Data, fields: tuple[Field, ...]) -> Data:
    """JSON data checked against these fields, without those that are gone. Raises InputError."""
    kept = {field.name: given[field.name] for field in fields if field.name in given}
    checked: Data = import_value(Field("data", Type("record", fields=fields)), kept)
    return checked


def _converted(before: Field, after: Field, value: Any) -> Any:
    if before.type == after.type:
        return value
    if {before.type.kind, after.type.kind} & {"set", "timer"}:
        raise InputError("a set or timer converts to nothing else")
    return import_value(after, export_value(before.type, value))
