"""A definition as one `HierarchicalMachine` of the `transitions` library."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from transitions.extensions.nesting import HierarchicalMachine, NestedState

from statemachine.definition.model import ROOT, Action, Definition, State, Term, Transition, matches
from statemachine.definition.ops import INVOCATIONS, SIGNALS, ActionOp, Op
from statemachine.definition.values import export_value
from statemachine.errors import InputError, Place, quoted
from statemachine.exchange.losses import Losses, transitions_of
from statemachine.kernel.intake import Intake
from statemachine.kernel.step import Kernel

_EVENTLESS = "eventless"
_TIMED = {ActionOp.START, ActionOp.STOP, ActionOp.PAUSE, ActionOp.RESUME, ActionOp.MARK}
# These actions need a clock, a queue, a worker or another agent.
_LEFT_OUT = _TIMED | (SIGNALS - {ActionOp.EMIT}) | INVOCATIONS
Callback = Callable[[Any], Any]


class Exported(NamedTuple):
    """A machine, and each way in which it differs from its definition."""

    machine: HierarchicalMachine
    losses: list[str]


class _DottedState(NestedState):
    # The library's own separator is `_`, which our names may hold.
    separator = "."


class _Machine(HierarchicalMachine):
    state_cls = _DottedState


class _Model:
    """What the machine drives. The library adds `state` and `trigger`."""

    def __init__(self, kernel: Kernel) -> None:
        self._agent = kernel.blank(0)
        self._declared = kernel.definition.variables

    @property
    def variables(self) -> dict[str, Any]:
        pairs = zip(self._declared.values(), self._agent.values, strict=True)
        return {field.name: export_value(field.type, value) for field, value in pairs}

    @property
    def outputs(self) -> list[tuple[str, dict[str, Any]]]:
        return list(self._agent.outputs)


def to_transitions(definition: Definition) -> Exported:
    """Converts a definition to a started `HierarchicalMachine` of the `transitions` library.

    It runs the definition's guards and actions. Send it events with `machine.model.trigger(event,
    **data)`. The model has `state`, which is a dotted path, `variables` and `outputs`.
    """
    if "state" in definition.events:
        raise InputError("the library keeps the name 'state' for itself; rename that event")
    builder = _Builder(definition)
    return Exported(builder.machine(), builder.losses.lines())


class _Builder:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._states = definition, definition.states
        self._kernel = Kernel(definition)
        self._intake, self._model = Intake(self._kernel.compiler), _Model(self._kernel)
        self._agent = self._model._agent
        self.losses = Losses(definition)
        self._data: Mapping[str, Any] = {}
        # The library has no hook between exits and entries, so the first entry runs these.
        self._between: list[Callback] = []
        named = (
            pattern.removesuffix(".*")
            for transition in definition.transitions.values()
            for pattern in transition.on
            if definition.accepts_undeclared and pattern not in ("*", "state", "state.*")
        )
        self._events = list(dict.fromkeys([*definition.events, *named]))

    def machine(self) -> HierarchicalMachine:
        root = self._states[ROOT]
        assert root.initial is not None
        machine = _Machine(
            model=None,
            states=[self._state(state) for state in self._children(root)],
            initial=None,
            auto_transitions=False,
            ignore_invalid_triggers=True,
            send_event=True,
            prepare_event=self._receive,
        )
        for state in self.losses.main_states[1:]:
            if state.is_history:
                self.losses.add(state.place, "this history state is left out")
            for transition in transitions_of(self._definition, state):
                self._add(machine, state, transition)
        # The library enters its first states without their callbacks.
        self._callback(root.initial.do)(None)
        first = self._target(root.initial)
        for state in (*self._definition.lineage(first)[-2:0:-1], *self._entered(first)):
            self._enter(state, self._callback(state.entry), None)
        machine.add_model(self._model, initial=first)
        return machine

    def _children(self, state: State) -> list[State]:
        children = (self._states[path] for path in state.children)
        return [child for child in children if not child.is_history]

    def _entered(self, path: str) -> Iterator[State]:
        yield (state := self._states[path])
        for child in self._first_children(state):
            yield from self._entered(child.path)

    def _first_children(self, state: State) -> list[State]:
        children = self._children(state)
        if state.initial is None:
            return children
        lineage = self._definition.lineage(state.initial.targets[0])
        return [child for child in children if child in lineage] or children[:1]

    def _state(self, state: State) -> dict[str, Any]:
        first = self._first_children(state)
        if state.kind == "parallel":
            message = "the library settles entries and conflicts across regions in its own way"
            self.losses.add(state.place, f"'{state.name}' is parallel: {message}")
        if state.initial and (state.initial.do or state.initial.targets != (first[0].path,)):
            message = f"'{state.name}' starts at '{first[0].name}', with no initial actions"
            self.losses.add(state.initial.place, message)
        names = [child.name for child in first]
        return {
            "name": state.name,
            "children": [self._state(child) for child in self._children(state)],
            "initial": names if len(names) > 1 else next(iter(names), None),
            "final": state.kind == "final",
            "on_enter": [partial(self._enter, state, self._callback(state.entry))],
            "on_exit": [partial(self._exit, state, self._callback(state.exit))],
        }

    def _add(self, machine: HierarchicalMachine, source: State, transition: Transition) -> None:
        guard, do = transition.when, self._callback(transition.do)
        if guard and not self._can_read(guard):
            message = "this transition is left out: its guard reads a clock or an overlay"
            self.losses.add(transition.place, message)
            return
        target = self._target(transition) if transition.targets else None
        if target and self._skips_reentry(transition, target):
            message = "the library keeps a state active here that would be left and re-entered"
            self.losses.add(transition.place, message)
        for trigger in self._triggers(transition):
            machine.add_transition(
                trigger,
                source.path,
                target,
                conditions=[self._condition(guard, transition.place)] if guard else [],
                before=[partial(self._defer, do) if target else do],
            )

    def _triggers(self, transition: Transition) -> list[str]:
        if not transition.on:
            name = _EVENTLESS
            if transition.after:
                index = self._states[transition.source].transitions.index(transition)
                name = ".".join(filter(None, ("after", transition.source, str(index))))
            self.losses.add(transition.place, f"this fires only when you trigger '{name}'")
            return [name]
        if self._definition.accepts_undeclared and "*" in "".join(transition.on):
            self.losses.add(transition.place, "a wildcard takes only events that the file names")
        events = [name for name in self._events if matches(transition.on, name)]
        for name in events:
            if (event := self._definition.events.get(name)) and event.origin != "declared":
                self.losses.add(transition.place, f"'{name}' comes only when you trigger it")
        return events

    def _target(self, transition: Transition) -> str:
        target = self._states[transition.targets[0]]
        if target.is_history:
            parent = self._states[target.parent or ROOT]
            target = parent if parent.path else self._first_children(parent)[0]
        if transition.targets != (target.path,):
            self.losses.add(transition.place, f"this leads to '{target.name}', entered as usual")
        return target.path

    def _skips_reentry(self, transition: Transition, target: str) -> bool:
        """The library leaves no ancestor of the target. That shows only if one has actions."""
        source, ancestors = self._states[transition.source], self._definition.lineage(target)[1:]
        if source not in ancestors:
            return False
        below = ancestors[: ancestors.index(source)]
        reentered = [*below, source] if transition.reenter else below
        return any(state.entry or state.exit for state in reentered)

    def _can_read(self, term: Term) -> bool:
        return not any(
            part.op in (Op.NOW, Op.RUNNING, Op.PAUSED, Op.DONE)
            or (part.op == Op.VAR and self._definition.variables[part.value].is_internal)
            or (part.op == Op.ACTIVE and self._kernel.tree.nodes[part.value].layer)
            for part in term.walk()
        )

    def _runnable(self, actions: tuple[Action, ...]) -> Iterator[Action]:
        for action in actions:
            is_timed = action.op == ActionOp.ADD and action.args[1].type.kind != "none"
            if action.op in _LEFT_OUT:
                self.losses.add(action.place, f"{quoted(action.text)} is left out")
            elif not all(map(self._can_read, action.args)):
                message = "is left out: it reads a clock or an overlay"
                self.losses.add(action.place, f"{quoted(action.text)} {message}")
            else:
                if is_timed:
                    self.losses.add(action.place, f"members of '{action.name}' never expire")
                then, otherwise = (
                    tuple(self._runnable(do)) for do in (action.then, action.otherwise)
                )
                yield replace(action, then=then, otherwise=otherwise)

    def _callback(self, actions: tuple[Action, ...]) -> Callback:
        compiler = self._kernel.compiler
        lines = list(compiler.statements(self._runnable(actions)))
        return partial(self._run, compiler.function(lines)) if lines else lambda event: None

    def _condition(self, guard: Term, place: Place) -> Callback:
        compiled = self._kernel.compiler.evaluator(guard, place)
        return lambda event: bool(self._run(compiled, event))

    def _run(self, compiled: Callable[..., Any], event: Any) -> Any:
        self._agent.work = 0
        try:
            return compiled(self._agent.values, self._data, self._agent)
        except Exception as error:
            raise self._kernel.compiler.failure(error) from error

    def _receive(self, event: Any) -> None:
        known = self._definition.events.get(event.event.name)
        is_declared = known is not None and known.origin == "declared"
        self._data = (
            self._intake.check(event.event.name, event.kwargs) if is_declared else event.kwargs
        )

    def _defer(self, do: Callback, event: Any) -> None:
        self._between = [do]

    def _enter(self, state: State, do: Callback, event: Any) -> None:
        while self._between:
            self._between.pop()(event)
        self._agent.active |= self._kernel.tree.nodes[state.path].bit
        do(event)

    def _exit(self, state: State, do: Callback, event: Any) -> None:
        do(event)
        self._agent.active &= ~self._kernel.tree.nodes[state.path].bit
