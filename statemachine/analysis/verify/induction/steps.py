"""One step of the machine, run on symbols. It follows the rules in `kernel/step.py`.

`kernel.advance` cannot drive this, since a step here takes every path at once. The kernel's own
planner and resolver still choose the transitions, and the states that they exit and enter.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

from statemachine.analysis.symbolic.bdd import FALSE, TRUE, Bdd, all_of, any_of
from statemachine.analysis.symbolic.symbols import Substitution, either
from statemachine.analysis.verify.induction.actions import Fields, Signal, Store
from statemachine.analysis.verify.induction.memory import Memory
from statemachine.definition.calendars import Calendar
from statemachine.definition.datatypes import BOOL
from statemachine.definition.model import Event, Record, Transition, matches
from statemachine.kernel.codegen.microstep_code import done_events
from statemachine.kernel.semantics.microstep import Microstep
from statemachine.kernel.semantics.tree import StateNode

_MOST_MICROSTEPS = 30


class Choice(NamedTuple):
    """The transitions that the layer under `top` offers, where `condition` holds."""

    condition: Bdd
    top: StateNode
    active: int
    transitions: tuple[Transition, ...]


class Path(NamedTuple):
    """What one layer does in a microstep, where `condition` holds."""

    condition: Bdd
    layer: int
    active: int
    history: tuple[int, ...]
    microstep: Microstep


class SymbolicStep:
    """Call one of the methods from `start` to `expire`, and then read what it did."""

    def __init__(self, memory: Memory, store: Store, settling: "SymbolicStep | None") -> None:
        """`settling` has run `run_eventless`, and its effect is reused by substitution."""
        self._memory, self._symbols, self.store = memory, memory.symbols, store
        self._definition, self._tree = memory.kernel.definition, memory.kernel.tree
        self._settling = settling
        self.events: list[Signal] = []
        # When the step can happen, when it is a refusal, and when it finishes the machine.
        self.possible, self.refused, self.finishes = TRUE, FALSE, FALSE
        # When it was still moving as it was given up, so that anything may follow.
        self.endless = FALSE
        self._paths: list[Path] = []
        self._settlings: list[Callable[[int, int], Bdd]] = []

    def moved(self, source: int, target: int) -> Bdd:
        """When one transition exits the state `source` and enters `target`. 0 is any state."""
        own = (
            condition
            for condition, _, active, history, microstep in self._paths
            for exited, entered in self._memory.crossings(active, history, tuple(microstep.taken))
            if exited & source == source and entered & target == target
        )
        return any_of([*own, *(moved(source, target) for moved in self._settlings)])

    def settled(self) -> Bdd:
        """When no eventless transition is enabled."""
        by_layer = groupby(self._choices(None, TRUE, {}), lambda choice: choice.top)
        return ~any_of(any_of(it.condition for it in choices) for _, choices in by_layer)

    def start(self) -> None:
        root, store = self._tree.root, self.store
        for name, variable in self._definition.variables.items():
            store.assign(name, TRUE, variable.default)
        for node in self._tree.nodes.values():
            store.assign(node, TRUE, 0 if node.state.is_history else node is root)
        for calendar in self._definition.calendars.values():
            store.write(calendar.variable, TRUE, self._symbols.unknown(BOOL))
        assert root.state.initial
        self._take(list(self._paths_of(TRUE, root, root.bit, (root.state.initial,))), {})
        self._settle(TRUE)

    def run_eventless(self) -> None:
        for _ in range(_MOST_MICROSTEPS):
            if not self._offer(None, TRUE, {}):
                return
        self.endless = ~self.settled()

    def send(self, event: Event) -> None:
        """An event with any data: from a host, a child or a task, or sent or deferred earlier."""
        maybe, scope, nodes = self._symbols.maybe, self.store.scope, self._tree.nodes
        fields, heard = self._any_fields(event), ~self._is_finished()
        self.events.append(Signal(event.name, TRUE, fields))
        holders = [node for node in nodes.values() if matches(node.state.defer, event.name)]
        for invoke in self._definition.invokes.values():
            if invoke.is_heard_as(event):
                heard &= scope.is_active(nodes[invoke.state])
        for task in self._definition.task_invokes.values():
            if task.is_heard_as(event):
                # A deferred end may come later, whatever has become of the task.
                is_current = maybe() if holders else TRUE
                running = scope.holds(task.variable, "running") & is_current
                heard &= running | ~is_current
                self.store.assign(task.variable, running, "done")
        if any(it.op == "post" and it.name == event.name for it in self._definition.actions):
            # An event for another agent is a step here too, as its delay runs out.
            heard &= maybe()
        heard &= ~any_of(map(scope.is_active, holders)) | maybe()
        heard = self.record(event.name, heard, fields)
        self._offer(event.name, heard, fields, holders)
        self._settle(heard)

    def command(self, command: Event) -> None:
        name, fields = command.name, self._any_fields(command)
        self.events.append(Signal(name, TRUE, fields))
        barred = self._matched(self._definition.refuse, name, fields) | self._is_finished()
        paths = self._offer(name, self.record(name, ~barred, fields), fields)
        named = (it for it in paths if any(name in rule.on for rule in it.microstep.taken))
        accepted = any_of(path.condition for path in named)
        self._settle(accepted)
        self.refused, after, before = ~accepted, self.store.scope.read, self._memory.cases
        self.store.rebase(lambda slot: either(accepted, after(slot), before(slot)))

    def wait(self, name: str, transition: Transition | None) -> None:
        """An `after` runs out; or, with no transition, a timer that no rule hears."""
        self.events.append(Signal(name, TRUE, {}))
        self.possible &= ~self._is_finished()
        if transition is None:
            return self._settle(self._symbols.maybe())
        scope, source = self.store.scope, self._tree.nodes[transition.source]
        self.possible &= scope.is_active(source)
        top, paths = self._memory.layers[source.layer], list[Path]()
        for active in self._memory.configurations(top):
            if active & source.bit:
                taken = scope.truth(transition.when) & scope.is_in(top, active)
                paths += self._paths_of(taken, top, active, (transition,))
        self._take(paths, {})
        return self._settle(TRUE)

    def expire(self, calendars: Iterable[Calendar], followed: set[str]) -> None:
        """Any running timers and members of sets expire, and any calendars change, together."""
        symbols, store = self._symbols, self.store
        for name in filter(self._can_expire, self._definition.variables):
            due = symbols.maybe(self._memory.symbol(name))
            if name in followed and self._definition.variables[name].type.kind == "timer":
                due &= store.scope.holds(name, "running")
                store.assign(name, due, "done")
            elif name in followed:
                due &= symbols.truth(store.scope.read(name))
                store.shrink(name, due)
            event = self._definition.events[f"{name}.expired"]
            self.events.append(Signal(event.name, due, self._any_fields(event)))
        for calendar in calendars:
            due = symbols.maybe(self._memory.symbol(calendar.variable))
            was_open = store.scope.holds(calendar.variable, True)
            for opens, changes in ((True, due & ~was_open), (False, due & was_open)):
                store.assign(calendar.variable, changes, opens)
                self.events.append(Signal(calendar.event(opens), changes, {}))
        self.possible &= any_of(it.condition for it in self.events) & ~self._is_finished()
        for signal in [it._replace(condition=self.record(*it)) for it in self.events]:
            self._offer(*signal)
        self._settle(TRUE)

    def _can_expire(self, name: str) -> bool:
        actions = [action for action in self._definition.actions if action.name == name]
        lasting = (it.args[1].type.kind != "none" for it in actions if it.op == "add")
        return any(it.op in ("start", "mark") for it in actions) or any(lasting)

    def _any_fields(self, event: Event) -> Fields:
        """A machine's own `send` is not held to the limits of the fields."""
        symbols, fields = self._symbols, {}
        sent = (action.name for action in self._definition.actions if action.op == "send")
        is_checked = event.origin == "declared" and event.name not in sent
        for item in event.fields:
            # Events share the symbol of a field that they share, and so much of the work.
            key = (item.name, item.type, event.name if event.origin == "expiry" else "")
            value = {symbols.make("input", key, (), item.type): TRUE}
            fields[item.name] = symbols.split(*value)
            if is_checked and item.minimum is not None and item.type.is_number:
                self.possible &= symbols.test(">=", value, {symbols.constant(item.minimum): TRUE})
            if is_checked and item.maximum is not None and item.type.is_number:
                self.possible &= symbols.test(">=", {symbols.constant(item.maximum): TRUE}, value)
        return fields

    def _is_finished(self) -> Bdd:
        finals = (node for node in self._tree.root.children if node.state.kind == "final")
        return any_of(map(self.store.scope.is_active, finals))

    def record(self, event: str, condition: Bdd, fields: Fields) -> Bdd:
        """Runs the `record` entries, and gives the condition under which the event is heard."""
        scope = replace(self.store.scope, fields=fields)
        condition &= ~self._matched(self._definition.ignore, event, fields)
        for entry in self._definition.record:
            if matches(entry.on, event) and self.store.matter(entry.do):
                self.store.run(entry.do, condition & scope.truth(entry.when), scope)
        return condition

    def _matched(self, entries: Iterable[Record], event: str, fields: Fields) -> Bdd:
        scope = replace(self.store.scope, fields=fields)
        return any_of(scope.truth(entry.when) for entry in entries if matches(entry.on, event))

    def _settle(self, condition: Bdd) -> None:
        """Eventless transitions, and then each raised event followed by eventless transitions."""
        raised = self.store.raised
        self._apply_settling(condition)
        for _ in range(_MOST_MICROSTEPS):
            if raised:
                name, occurs, fields = raised.popleft()
                if paths := self._offer(name, occurs & condition, fields):
                    self._apply_settling(any_of(path.condition for path in paths))
        self.endless |= any_of(signal.condition for signal in raised) & condition

    def _apply_settling(self, condition: Bdd) -> None:
        assert self._settling
        settling, store, earlier = self._settling, self.store, self.store.scope.read
        at = Substitution(self._symbols, earlier)

        def here(inner: Bdd) -> Bdd:
            return condition & at.condition(inner)

        def signals(written: Iterable[Signal]) -> Iterator[Signal]:
            for name, inner, fields in written:
                if occurs := here(inner):
                    yield Signal(name, occurs, {key: at.cases(it) for key, it in fields.items()})

        # Outputs with no data are joined first, since their union is simpler than any of them.
        outputs = settling.store.outputs
        for name in dict.fromkeys(it.name for it in outputs if not it.fields):
            occurs = any_of(it.condition for it in outputs if it.name == name and not it.fields)
            store.outputs += signals([Signal(name, occurs, {})])
        store.outputs += signals(it for it in outputs if it.fields)
        store.raised += signals(settling.store.raised)
        self.finishes |= here(settling.finishes)
        self.endless |= here(settling.endless)
        self._settlings.append(lambda source, target: here(settling.moved(source, target)))
        later = settling.store.scope.read
        store.rebase(cache(lambda it: either(condition, at.cases(later(it)), earlier(it))))

    def _offer(
        self, event: str | None, condition: Bdd, fields: Fields, holders: Iterable[StateNode] = ()
    ) -> list[Path]:
        """Takes the transitions that the event enables, or the eventless ones."""
        choices = self._choices(event, condition, fields, holders)
        paths = [path for choice in choices for path in self._paths_of(*choice)]
        self._take(paths, fields)
        return paths

    def _choices(
        self, event: str | None, condition: Bdd, fields: Fields, holders: Iterable[StateNode] = ()
    ) -> Iterator[Choice]:
        """The ancestors of an active state that defers the event are not asked."""
        scope = replace(self.store.scope, fields=fields)
        guard = cache(lambda rule: scope.truth(rule.when))
        if not (condition := condition & ~self._is_finished()):
            return
        for top, active, chains in self._memory.candidates(event):
            above = (it for holder in holders if holder.bit & active for it in holder.lineage())
            skipped = {node.parent.state.path for node in above if node.parent}
            choices: dict[tuple[Transition, ...], Bdd] = {(): condition & scope.is_in(top, active)}
            for chain in chains:
                for earlier, rule in product(list(choices), chain):
                    if rule.source not in skipped and choices[earlier]:
                        taken = choices[earlier] & guard(rule)
                        choices[*earlier, rule] = choices.get((*earlier, rule), FALSE) | taken
                        choices[earlier] &= ~guard(rule)
            for transitions, taken in choices.items():
                if transitions and taken:
                    yield Choice(taken, top, active, transitions)

    def _paths_of(
        self, condition: Bdd, top: StateNode, active: int, transitions: tuple[Transition, ...]
    ) -> Iterator[Path]:
        """One path, or one for each history that can make a difference."""
        recalls, blank = self._memory.recalls(transitions), {self._symbols.constant(0): TRUE}
        slots = self._tree.history_slots
        held = (
            self.store.scope.read(it) if recalls and it.layer == top.layer else blank
            for it in slots
        )
        for records in product(*(cases.items() for cases in held)):
            if taken := condition & all_of(inner for _, inner in records):
                history = tuple(record.value for record, _ in records)
                microstep = self._memory.microstep(active, history, transitions)
                yield Path(taken, top.layer, active, history, microstep)

    def _take(self, paths: list[Path], fields: Fields) -> None:
        """One microstep: every layer's exits, then the transitions' actions, then the entries."""
        store, scope = self.store, replace(self.store.scope, fields=fields)
        self._paths += paths
        ends = any_of(it.condition for it in paths if self._memory.resolver.is_finished(_after(it)))
        self.finishes |= ends
        paths = self._with_overlays_closed(paths, ends) if ends else paths
        for condition, _, _, _, microstep in reversed(paths):
            for node, slot in self._tree.history_slots.items():
                if slot in microstep.records:
                    store.assign(node, condition, microstep.records[slot])
            for node in microstep.exits:
                store.run(node.state.exit, condition, scope)
                store.assign(node, condition, False)
        for condition, _, _, _, microstep in paths:
            store.run((it for rule in microstep.taken for it in rule.do), condition, scope)
        for condition, _, active, _, microstep in paths:
            active &= ~microstep.exited
            for node in microstep.entries:
                active |= node.bit
                store.assign(node, condition, True)
                defaults = (
                    it for owner, rule in microstep.defaults if owner is node for it in rule.do
                )
                store.run((*node.state.entry, *defaults), condition, scope)
                store.raised += (Signal(it, condition, {}) for it in done_events(node, active))

    def _with_overlays_closed(self, paths: list[Path], ends: Bdd) -> list[Path]:
        """Where the machine finishes, overlays' transitions still act, but every overlay closes."""
        changed = [path for path in paths if not path.layer]
        for path in (path for path in paths if path.layer):
            acting = Microstep(path.microstep.taken)
            changed.append(path._replace(condition=path.condition & ~ends))
            changed.append(path._replace(condition=path.condition & ends, microstep=acting))
        for top in self._tree.overlays:
            for active in self._memory.configurations(top):
                closing = Microstep([], self._tree.each(active)[::-1], exited=active)
                condition = ends & self.store.scope.is_in(top, active)
                changed.append(Path(condition, top.layer, active, (), closing))
        return sorted(changed, key=lambda path: path.layer)


def _after(path: Path) -> int:
    return path.active & ~path.microstep.exited | path.microstep.entered
