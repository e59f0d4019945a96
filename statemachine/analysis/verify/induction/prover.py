"""Proves that no sequence of steps breaks a claim, by working backwards from a breach.

It finds the states from which one step can break the claim, then those from which one step leads
to such a state, and so on until there are no more. If an agent starts in none of them, the claim
is proved. Most claims need one round, which is plain induction. Only settled states count, since
no step ends while an eventless transition is enabled.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import count, permutations
from math import inf

from statemachine.analysis.symbolic.bdd import (
    FALSE,
    TRUE,
    Bdd,
    UnprovableError,
    all_of,
    any_of,
    levels,
    overlap,
    rewriter,
)
from statemachine.analysis.symbolic.symbols import Cases, Substitution
from statemachine.analysis.verify.claims import Condition, readings_of
from statemachine.analysis.verify.induction.actions import Signal, Store
from statemachine.analysis.verify.induction.leads import leading_events
from statemachine.analysis.verify.induction.memory import Memory, Slot
from statemachine.analysis.verify.induction.scope import Scope
from statemachine.analysis.verify.induction.steps import SymbolicStep
from statemachine.definition.checking.properties import sendable_events, timer_events
from statemachine.definition.model import Term, matches
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.influence import Influence

# A counter gives a new test in every round. After this many rounds, new tests are left unknown.
_EXACT_ROUNDS = 4
_MOST_CALENDARS = 4
_NOT_RULED_OUT = "it cannot rule out a breach"

Run = Callable[[SymbolicStep], None]


class Prover:
    """The claims share its symbolic steps. `room` limits the work for each proof."""

    def __init__(self, kernel: Kernel, claims: Sequence[Condition], room: int) -> None:
        self._definition, self._memory = kernel.definition, Memory(kernel)
        self._symbols = self._memory.symbols
        self._limited = partial(self._symbols.table.limited, room)
        self._influence = Influence(self._definition, readings_of(claims), counts_expiries=False)
        self._step, self._may_reach = cache(self._run), cache(self._find_may_reach)
        self._leads_to = cache(self._find_leads_to)
        # Where a shallow proof stopped: conditions of a breach, and the events of its last step.
        self._unproved: dict[Condition, tuple[Bdd, Bdd, list[str]]] = {}
        self._without_inputs = self._keeping(lambda it: not self._symbols.atoms[it].is_local)

    def prove(self, claim: Condition, depth: float = inf) -> None:
        """Proves that no step is one that the claim seeks. Raises UnprovableError if it cannot.

        At `depth` 0 it looks only at the settled states, and at 1 at single steps from those.
        """
        with self._limited():
            if not claim.needs_step:
                if not overlap(breach := self._sought(claim, self._new()), self._settled):
                    return
                self._unproved[claim] = breach, self._settled, []
            if depth == 0:
                raise UnprovableError(_NOT_RULED_OUT)
            start = self._step(SymbolicStep.start)
            is_judged = not (claim.property.on or claim.needs_past)
            if start.endless or (is_judged and self._sought(claim, start)):
                raise UnprovableError(_NOT_RULED_OUT)
            keys = _keys(claim)
            steps = [(self._step(run, *keys), on) for run, on in self._runs if _judges(claim, on)]
            targets = FALSE
            for step, events in steps:
                if overlap(breach := self._sought(claim, step), self._settled):
                    targets |= (breach := self._without_inputs(breach))
                    if depth == 1 and overlap(breach, self._invariant):
                        self._unproved[claim] = breach, self._invariant, events
                        raise UnprovableError(_NOT_RULED_OUT)
            if targets:
                self._rule_out(targets, self._invariant)

    def leads(self, claim: Condition, start: AgentState) -> tuple[str, ...]:
        """Patterns for the events that are likely to break a claim which `prove` gave up on."""
        if claim in self._unproved:
            breach, possible, last = self._unproved[claim]
            with suppress(UnprovableError), self._limited():
                return *leading_events(self._memory, breach & possible, self._in(start)), *last
        return ()

    def is_trap(self, claim: Condition, state: AgentState) -> bool:
        """Whether it is proved that no steps lead from this state to the claim's goal."""
        in_state = self._in(state)
        with suppress(UnprovableError), self._limited():
            goals = self._without_inputs(self._sought(claim, self._new()))
            facts = [it for test in self._tests for it in (test, ~test) if in_state(it) is TRUE]
            return not overlap(goals & self._preserved(facts), self._settled) or not in_state(
                self._may_reach(goals)
            )
        return False

    def _in(self, state: AgentState) -> Callable[[Bdd], Bdd]:
        """A function that evaluates a condition in this state."""
        values = {slot: {self._symbols.constant(it): TRUE} for slot, it in self._slots(state)}
        return Substitution(self._symbols, values.__getitem__).condition

    def _preserved(self, facts: list[Bdd]) -> Bdd:
        """What stays true for good of a state with these facts, as Houdini finds an invariant."""
        while True:
            possible = all_of(facts)
            steps = [self._step(run) for run, _ in self._runs]
            kept = [
                it
                for it in facts
                if not any(overlap(self._leads_to(step, ~it), possible) for step in steps)
            ]
            if kept == facts:
                return possible
            facts = kept

    @cached_property
    def _tests(self) -> list[Bdd]:
        """Tests of states and variables. Those that eventless transitions change cost too much."""
        symbols, scope = self._symbols, self._new().store.scope
        for run, _ in self._runs:
            self._step(run)
        atoms = [level for level, atom in symbols.atoms.items() if not atom.is_local]
        tests = map(Substitution(symbols, scope.read).condition, map(symbols.table.atom, atoms))
        nodes = (it for it in self._memory.kernel.tree.nodes.values() if not it.state.is_history)
        settled = Substitution(symbols, self._settling.store.scope.read).condition
        return [
            it for it in dict.fromkeys([*tests, *map(scope.is_active, nodes)]) if settled(it) is it
        ]

    def _find_may_reach(self, goals: Bdd) -> Bdd:
        """A superset of the states from which a goal can be reached."""
        with suppress(UnprovableError), self._limited():
            return any_of(self._predecessors(goals, self._invariant))
        return TRUE

    def _rule_out(self, targets: Bdd, possible: Bdd) -> None:
        """Raises UnprovableError unless no steps lead from the start to any of the `targets`."""
        start = Substitution(self._symbols, self._step(SymbolicStep.start).store.scope.read)
        if any(map(start.condition, self._predecessors(targets, possible))):
            raise UnprovableError(_NOT_RULED_OUT)

    def _predecessors(self, targets: Bdd, possible: Bdd) -> Iterator[Bdd]:
        """The targets, then the states one step before them, and so on, among the `possible`."""
        known, atoms = FALSE, levels(targets)
        for round_ in count():
            if not overlap(targets & ~known, possible):
                return
            yield targets
            known |= targets
            steps = [self._step(run) for run, _ in self._runs]
            earlier = (self._without_inputs(self._leads_to(step, targets)) for step in steps)
            targets = any_of(it for it in earlier if overlap(it & ~known, possible))
            if round_ < _EXACT_ROUNDS:
                atoms |= levels(targets)
            targets = self._keeping(atoms.__contains__)(targets)

    @cached_property
    def _invariant(self) -> Bdd:
        """The settled states, less those ruled out by `record` entries that run for every event.

        Such an entry keeps a variable up to date, so it is likely to have nothing left to change.
        """
        (step := self._new()).record("", TRUE, {})
        symbols, invariant = self._symbols, self._settled
        for name in sorted(self._influence.variables):
            before, after = self._memory.cases(name), step.store.scope.read(name)
            if all(symbol.op == "const" for symbol in (*before, *after)):
                outdated = self._without_inputs(~symbols.test("==", before, after))
                with suppress(UnprovableError):
                    self._rule_out(outdated, invariant)
                    invariant &= ~outdated
        return invariant

    def _find_leads_to(self, step: SymbolicStep, targets: Bdd) -> Bdd:
        after = Substitution(self._symbols, step.store.scope.read)
        return after.condition(targets) & step.possible | step.endless

    def _keeping(self, is_kept: Callable[[float], bool]) -> Callable[[Bdd], Bdd]:
        """A function that existentially quantifies each atom that is not kept."""
        return rewriter(lambda level: self._symbols.table.atom(level) if is_kept(level) else None)

    @cached_property
    def _settled(self) -> Bdd:
        """The agent settled at an earlier time, so `now` is an input here too."""
        return self._without_inputs(self._new().settled())

    @cached_property
    def _settling(self) -> SymbolicStep:
        step = self._new()
        step.run_eventless()
        return step

    def _new(self, settling: SymbolicStep | None = None, *keys: object) -> SymbolicStep:
        store = Store(self._memory, self._influence, keys)
        return SymbolicStep(self._memory, store, settling)

    def _run(self, run: Run, *keys: object) -> SymbolicStep:
        run(step := self._new(self._settling, *keys))
        return step

    @cached_property
    def _runs(self) -> list[tuple[Run, list[str]]]:
        """Every kind of step, with the names of its events."""
        definition, runs = self._definition, list[tuple[Run, list[str]]]()
        events = timer_events(definition) | sendable_events(definition)
        for name, event in events.items():
            if event.is_command:
                runs.append((partial(SymbolicStep.command, command=event), [name]))
            elif event.origin not in ("expiry", "calendar"):
                runs.append((partial(SymbolicStep.send, event=event), [name]))
        for rule in definition.transitions.values():
            if rule.after:
                name = f"after.{definition.label(rule.source)}"
                runs.append((partial(SymbolicStep.wait, name=name, transition=rule), [name]))
        if definition.sends_mail or definition.task_invokes or definition.accepts_undeclared:
            runs.append((partial(SymbolicStep.wait, name="", transition=None), [""]))
        changes = [name for name, event in events.items() if event.origin == "calendar"]
        due = [*(name for name in events if name.endswith(".expired")), *changes]
        # Calendars that change together do so in any order, which matters if a rule names one.
        named = tuple({pattern for rule in definition.rules for pattern in rule.on} - {"*"})
        is_named, calendars = (
            any(matches(named, it) for it in changes),
            definition.calendars.values(),
        )
        if is_named and len(calendars) > _MOST_CALENDARS:
            raise UnprovableError(f"there are more than {_MOST_CALENDARS} calendars")
        for order in permutations(calendars) if is_named else [tuple(calendars)]:
            followed = self._influence.variables
            runs.append((partial(SymbolicStep.expire, calendars=order, followed=followed), due))
        return runs

    def _sought(self, claim: Condition, step: SymbolicStep) -> Bdd:
        """When the step is one that the claim seeks, as in `Condition.sought`."""
        owner, after = claim.property, step.store.scope
        scope = _StepScope(self._symbols, self._memory, after.now, after.read, step=step)
        spared = any_of(it.condition for it in step.events if matches(owner.except_on, it.name))
        judged = [it for it in step.events if matches(owner.on, it.name)]
        sought = FALSE
        for _, condition, fields in judged if owner.on else [Signal("", TRUE, {})]:
            inner = replace(scope, fields=fields)
            if applies := condition & ~spared & inner.truth(owner.when):
                holds = inner.truth(claim.term)
                sought |= applies & (~holds if claim.kind == "always" else holds)
        return sought & step.possible | step.endless

    def _slots(self, state: AgentState) -> Iterator[tuple[Slot, object]]:
        tree, variables = self._memory.kernel.tree, self._definition.variables.values()
        tasks = [invoke.variable for invoke in self._definition.task_invokes.values()]
        for variable, value in zip(variables, state.values, strict=True):
            if variable.type.kind == "set":
                yield variable.name, dict.fromkeys(value)
            elif variable.name in tasks and value is not None:
                yield variable.name, "running" if value else "done"
            elif variable.type.kind == "timer" and value is not None:
                yield variable.name, "running" if isinstance(value, int) else value.split()[0]
            else:
                yield variable.name, value
        yield from ((node, bool(state.active & node.bit)) for node in tree.nodes.values())
        yield from zip(tree.history_slots, state.history, strict=True)


def _keys(claim: Condition) -> list[object]:
    """The constants that it looks for in collections."""
    tests = (it for term, _ in claim.readings for it in term.walk() if it.op in ("in", "not in"))
    return list(dict.fromkeys(it.args[0].value for it in tests if it.args[0].op == "const"))


def _judges(claim: Condition, events: list[str]) -> bool:
    on, spared = claim.property.on or ("*",), claim.property.except_on
    return any(matches(on, event) and not matches(spared, event) for event in events)


@dataclass(kw_only=True)
class _StepScope(Scope):
    """Adds what only a property can read. Of a refused command, none of it happened."""

    step: SymbolicStep
    output: Signal | None = None

    def cases(self, term: Term) -> Cases:
        symbols, step = self.symbols, self.step
        match term:
            case Term(op="before", args=[inner]):
                return replace(self, read=self.memory.cases).cases(inner)
            case Term(op="refused"):
                return symbols.boolean(step.refused)
            case Term(op="moved"):
                return symbols.boolean(self._moved(*term.value) & ~step.refused)
            case Term(op="emitted"):
                test = term.args[0] if term.args else None
                outputs = (it for it in step.store.outputs if it.name == term.value)
                found = any_of(
                    it.condition & replace(self, output=it).truth(test) for it in outputs
                )
                return symbols.boolean(found & ~step.refused)
            case Term(op="member", args=[Term(op="output")]) if self.output:
                return self.output.fields.get(term.value) or symbols.unknown(term.type)
            case Term(op="output"):
                return symbols.unknown(term.type)
        return super().cases(term)

    def _moved(self, *ends: str | None) -> Bdd:
        nodes, finishes = self.memory.kernel.tree.nodes, self.step.finishes
        moved = self.step.moved(*(nodes[path].bit if path else 0 for path in ends))
        if not any(nodes[path].layer for path in ends if path):
            return moved
        # The transition that finishes the machine closes the overlays too.
        return moved & ~finishes | finishes & self.symbols.maybe()
