"""A property's conditions, compiled to tests of one step."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

from statemachine.definition.checking.properties import timer_events
from statemachine.definition.expressions.property_terms import reads_step
from statemachine.definition.expressions.terms import constant
from statemachine.definition.model import Property, Term, Transition, matches
from statemachine.errors import StepError
from statemachine.kernel.codegen.compiler import Compiler
from statemachine.kernel.semantics.microstep import Resolver
from statemachine.kernel.state import NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.simulation.influence import Reading


class Observed(NamedTuple):
    """One step. `events` is empty for the start. Timers that run out together give one each."""

    before: AgentState
    after: AgentState
    events: Iterable[tuple[str, Data]]
    # If the step failed, `after` is `before`.
    error: StepError | None = None


def first_step(kernel: Kernel, now: int) -> Observed:
    blank = kernel.blank(now)
    try:
        return Observed(blank, kernel.start(now), ())
    except StepError as error:
        return Observed(blank, blank, (), error)


def event_step(kernel: Kernel, state: AgentState, event: str, data: Data, now: int) -> Observed:
    try:
        return Observed(state, Kernel.step(kernel, state, event, data, now), ((event, data),))
    except StepError as error:
        return Observed(state, state, ((event, data),), error)


def timer_step(kernel: Kernel, state: AgentState) -> Observed:
    """The step for what falls due at the state's deadline."""
    try:
        return Observed(state, Kernel.expire(kernel, state), _Due(kernel, state))
    except StepError as error:
        return Observed(state, state, _Due(kernel, state), error)


class _Due:
    """A timer step's events, worked out only for the few claims that ask."""

    def __init__(self, kernel: Kernel, state: AgentState) -> None:
        self._kernel, self._state = kernel, state

    def __iter__(self) -> Iterator[tuple[str, Data]]:
        timers, scratch = self._kernel.timers, self._state.successor(int(self._state.deadline))
        if events := timers.expire_variables(scratch) + self._kernel.calendars.fire_due(scratch):
            yield from events
        else:
            pending = timers.take_pending(scratch)
            yield timers.event_of(pending), pending.data or NO_DATA


class Claim:
    """What a search tests at each step: here that no step fails, and in `Condition` a property."""

    property: Property | None = None
    kind = "never"
    needs_step = True

    def __init__(self) -> None:
        self.readings: list[Reading] = []

    def sought(self, step: Observed) -> bool | None:
        """Whether this is the step that the search is after; None if it is not one to judge."""
        return step.error is not None


class Condition(Claim):
    """One condition of a property. A search seeks a breach of it, or what it calls reachable."""

    property: Property

    def __init__(self, compiler: "ClaimCompiler", owner: Property, term: Term) -> None:
        self.property, self.kind, self.term = owner, owner.kind, term
        terms = [part for part in (owner.when, term) if part]
        self.needs_step = bool(owner.on or owner.except_on) or any(map(reads_step, terms))
        self.needs_past = any("before" in part.ops for part in terms)
        self._spares_timers = bool(owner.on) and not any(
            matches(owner.on, name) for name in compiler.timer_events
        )
        self._compiler = compiler
        self._judges = cache(lambda event: matches(owner.on, event))
        self._spares = cache(lambda event: matches(owner.except_on, event))
        self.readings = [(part, owner.on) for part in terms]
        test = f"{'not' if owner.kind == 'always' else 'bool'}({compiler.code(term)})"
        when = compiler.code(owner.when) if owner.when else "True"
        lines = ["step, e = e; s.work = step.before.work = 0", f"return {test} if {when} else None"]
        self._test: Callable[..., bool | None] = compiler.function(
            (line, owner.place, term.text) for line in lines
        )

    def sought(self, step: Observed) -> bool | None:
        if step.error or (self.needs_past and not step.events):
            return None
        if self._spares_timers and isinstance(step.events, _Due):
            return None
        if self.property.except_on and any(self._spares(event) for event, _ in step.events):
            return None
        if not self.property.on:
            return self._answer(step, NO_DATA)
        # Sets that expire together are one step, with an event for each.
        answers = (self._answer(step, data) for event, data in step.events if self._judges(event))
        return max((answer for answer in answers if answer is not None), default=None)

    def _answer(self, step: Observed, data: Data) -> bool | None:
        try:
            return self._test(step.after.values, (step, data), step.after)
        except Exception as error:
            raise self._compiler.failure(error) from error


class Witness(Condition):
    """A step to which a property applies. Without one, the property is true but says nothing."""

    def __init__(self, compiler: "ClaimCompiler", owner: Property) -> None:
        super().__init__(compiler, replace(owner, kind="reachable"), constant(True))
        self.needs_past |= any("before" in term.ops for term in owner.conditions)
        self.needs_step |= self.needs_past


def readings_of(claims: Iterable[Claim]) -> list[Reading]:
    return [reading for claim in claims for reading in claim.readings]


class ClaimCompiler(Compiler):
    """Adds what only a property can read. Its code has the `Observed` at hand as `step`."""

    def __init__(self, kernel: Kernel) -> None:
        self._state_bits = {path: node.bit for path, node in kernel.tree.nodes.items()}
        super().__init__(kernel.definition, self._state_bits)
        self._transitions, self._resolver = kernel.definition.transitions, Resolver(kernel.tree)
        self.timer_events = timer_events(kernel.definition)
        self._crossings = lru_cache(50_000)(lambda *way: tuple(crossings(self._resolver, *way)))

    def code(self, term: Term) -> str:
        match term.op:
            case "before":
                return f"(lambda v, s: {self.code(term.args[0])})(step.before.values, step.before)"
            case "snapshot":
                return "s.view.shows" if term.value == "state" else f"s.view.{term.value}"
            case "meta":
                return f"s.view.meta.get({term.value!r})"
            case "moved":
                source, target = (self._state_bits[path] if path else 0 for path in term.value)
                return f"{self.share('<moved>', self._moved)}(step, {source:#x}, {target:#x})"
            case "emitted":
                test = self.code(term.args[0]) if term.args else "True"
                return f"{self.share('<emitted>', _emitted)}(s, {term.value!r}, lambda o: {test})"
            case "refused":
                return "(s.refusal is not None)"
            case "output":
                return "o"
        return super().code(term)

    def _moved(self, step: Observed, source: int, target: int) -> bool:
        """Whether one transition of the step left `source` and entered `target`. 0 is any state."""
        if not step.after.moves:
            return False
        taken = tuple(self._transitions[move.transition] for move in step.after.moves)
        return any(
            exited & source == source and entered & target == target
            for exited, entered in self._crossings(step.before.active, step.before.history, taken)
        )


def crossings(
    resolver: Resolver, active: int, history: tuple[int, ...], taken: Iterable[Transition]
) -> Iterator[tuple[int, int]]:
    """What each transition exited and entered. A move names only one state of either."""
    for transition in taken:
        step = resolver.resolve(active, history, [transition])
        yield step.exited, step.entered
        active = active & ~step.exited | step.entered
        history = tuple(step.records.get(slot, old) for slot, old in enumerate(history))


def _emitted(state: AgentState, output: str, test: Any) -> bool:
    return any(name == output and test(data) for name, data in state.outputs)
