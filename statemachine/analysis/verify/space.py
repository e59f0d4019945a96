"""An agent's states with the clock taken out, so that there are only so many.

Here it is always time 0. A timer that is due has the deadline 0, and any other has FAR plus its
position among the state's timers. So after a step, a deadline tells which timer it was before, or,
if it is below FAR, the length of one just started. What a paused timer has left is lost here, but
for whether it is anything at all.

This steps the kernel itself, where an engine uses `kernel.advance`: that fires timers in the order
of their deadlines, and a search has to try every order. `traces.py` then plays each sequence that
the search finds through `advance`, so no counter-example rests on this module.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, combinations, compress, count
from operator import is_not
from typing import Any, TypeVar

from statemachine.analysis.verify.claims import Observed, event_step, first_step, timer_step
from statemachine.analysis.verify.clock import ClockOracle, FreeCalendars
from statemachine.definition.model import DEFERRED, Term
from statemachine.definition.walks import guarded_actions
from statemachine.kernel.codegen.operations import is_paused
from statemachine.kernel.members import LargeSet, Members
from statemachine.kernel.state import DONE, PAUSED, AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Stimulus

FAR = 1 << 60
# How far a count or a collection may grow if it is compared with nothing larger.
_SMALLEST_BOUND = 3

# An event, or the positions of the timers that run out together: none, if one is already due.
Choice = Stimulus | tuple[int, ...]
# A variable's slot and a set's member; or None and a position among the pending events.
Handle = tuple[int | None, Any]
Key = tuple[Hashable, ...]
Item = TypeVar("Item")


class Space:
    def __init__(
        self, kernel: Kernel, influence: Influence, oracle: ClockOracle | None = None
    ) -> None:
        """With an `oracle`, `influence` is that of its definition."""
        definition, self._calendars = influence.definition, FreeCalendars(influence.definition)
        if oracle or definition.calendars:
            kernel = Kernel(definition)
            kernel.calendars = self._calendars
        self._kernel, self._influence, self.oracle = kernel, influence, oracle
        self.loses_lengths = influence.pauses_timers or bool(oracle or definition.calendars)
        self._frozen = partial(_frozen, in_order=True) if influence.reads_key_order else _frozen
        variables = list(enumerate(definition.variables.values()))
        self._freezers = {
            slot: self._freezer(item.name)
            for slot, item in variables
            if item.name in influence.variables
        }
        self._expiring = [slot for slot, item in variables if item.type.kind in ("set", "timer")]
        self._history = cache(self._live_history)
        self._tallies = self._counting_maps()
        growing = self._growing()
        self._bounds = [
            (slot, item.name, self._bound(item.name, item.default))
            for slot, item in variables
            if item.name in growing
        ]

    @property
    def shape(self) -> Hashable:
        """What tells its states apart, and how far they go."""
        influence = self._influence
        reads = influence.reads_causes, influence.reads_key_order, bool(self.oracle)
        return tuple(self._freezers), frozenset(influence.read_in_full), reads, tuple(self._bounds)

    def starts(self) -> Iterator[Observed | None]:
        """One for each way that the calendars may be, and the oracle may answer."""
        for opened in ((), *_subsets(list(self._kernel.definition.calendars))):
            self._calendars.opened = opened
            start = partial(first_step, self._kernel, 0)
            yield from self.oracle.outcomes(start) if self.oracle else [start()]

    def waits(self, state: AgentState, timers: list[Handle]) -> Iterator[tuple[int, ...]]:
        return iter([()]) if state.deadline == 0 else _subsets(range(len(timers)))

    def is_calendar(self, state: AgentState, timer: Handle) -> bool:
        return timer[0] is None and state.pending[timer[1]].key in self._calendars.by_timer

    def take(self, state: AgentState, timers: list[Handle], choice: Choice) -> Observed:
        if isinstance(choice, Stimulus):
            return event_step(self._kernel, state, choice.event, choice.data, 0)
        state = state.successor(0)
        _set_deadlines(state, [(timers[position], 0) for position in choice])
        return timer_step(self._kernel, state)

    def timers(self, state: AgentState) -> dict[Handle, int]:
        """Each running timer and its deadline, in an order that equal states share."""
        found: dict[Handle, int] = {}
        if state.configuration.finished:
            return found
        for slot in self._expiring:
            value = state.values[slot]
            if isinstance(value, int):
                found[slot, None] = value
            elif isinstance(value, (dict, LargeSet)):
                found |= {(slot, key): due for key, due in _ordered(value) if due is not None}
        return found | {(None, index): item.deadline for index, item in enumerate(state.pending)}

    def settled(self, state: AgentState) -> tuple[AgentState, list[Handle]]:
        """A state fresh from a step, with its deadlines renumbered for the next; and its timers."""
        timers, state = self.timers(state), state.successor(0)
        deadlines = [due and FAR + position for position, due in enumerate(timers.values())]
        _set_deadlines(state, zip(timers, deadlines, strict=True))
        state.deadline = min(deadlines, default=FAR)
        if self.loses_lengths:
            for slot in self._expiring:
                if is_paused(state.values[slot]):
                    state.values[slot] = _phase(state.values[slot])
        return state, list(timers)

    def key(self, state: AgentState, earlier: AgentState | None = None, known: Key = ()) -> Key:
        """Equal for states that behave alike. `known` is the key of `earlier`, to save work."""
        new, freezers = state.values, self._freezers
        parts = [*known[: len(new)]] or [None] * len(new)
        for slot in compress(count(), map(is_not, new, earlier.values)) if earlier else freezers:
            if slot in freezers:
                parts[slot] = freezers[slot](new[slot])
        for item in state.pending:
            parts.append((item.deadline > 0, item.key, item.event, self._frozen(item.data)))
        causes = state.causes if self._influence.reads_causes else None
        return (*parts, state.active, self._history(state.active, state.history), causes)

    def beyond_bounds(self, state: AgentState) -> str | None:
        """The bound that this state has passed, in words."""
        for slot, name, bound in self._bounds:
            value = state.values[slot]
            if isinstance(value, (dict, list, str, LargeSet)):
                if len(value) > bound:
                    return f"len({name}) up to {bound:g}"
                counts = value.values() if name in self._tallies and isinstance(value, dict) else ()
                if any(abs(it or 0) > bound for it in counts):
                    return f"each value of {name} up to {bound:g}"
            elif value and abs(value) > bound:
                return f"{name} up to {bound:g}"
        sent = sum(item.event is not None for item in state.pending)
        if sent > (most := _SMALLEST_BOUND + len({item.key for item in state.pending})):
            return f"up to {most} sent events waiting"
        return None

    def _freezer(self, name: str) -> Callable[[Any], Hashable]:
        """What matters of a variable's value."""
        definition, influence = self._kernel.definition, self._influence
        kind = definition.variables[name].type.kind
        if any(invoke.variable == name for invoke in definition.task_invokes.values()):
            return lambda invocation: invocation is not None and bool(invocation) + 1
        if kind == "timer":
            # Only `.done` tells a timer that has run out from one that is stopped.
            is_told = name in influence.read_in_full
            return _phase if is_told else lambda timer: None if timer == DONE else _phase(timer)
        if kind == "set":
            return _in_full if name in influence.read_in_full else _members
        return self._frozen

    def _live_history(self, active: int, history: tuple[int, ...]) -> tuple[int, ...]:
        """A record means nothing while its state is active, unless it is recalled from inside."""
        definition, tree, live = self._kernel.definition, self._kernel.tree, list(history)
        moves = (it for it in definition.transitions.values() if it.kind != "initial")
        recalls = [it for it in moves if any(definition.states[to].is_history for to in it.targets)]
        for node, slot in tree.history_slots.items():
            owner = node.parent.bit if node.parent else 0
            if owner & active and not any(owner & tree.nodes[it.source].above for it in recalls):
                live[slot] = 0
        return tuple(live)

    def _counting_maps(self) -> set[str]:
        return {
            action.name
            for action, _, _ in guarded_actions(self._kernel.definition)
            if action.op == "put" and action.args[1].type.is_number
            if any(map(_accumulates, action.args[1].walk()))
        }

    def _growing(self) -> set[str]:
        """The variables that matter, and that repeating one event could make ever larger."""
        growing = self._tallies | {
            action.name
            for action, _, _ in guarded_actions(self._kernel.definition)
            if action.op in ("mark", "append")
            or any(_accumulates(term) for arg in action.args[:1] for term in arg.walk())
        }
        growing.add(DEFERRED)
        variables = self._kernel.definition.variables
        sizeable = ("int", "float", "str", "list", "map", "set")
        return {
            n for n in growing & self._influence.variables if variables[n].type.kind in sizeable
        }

    def _bound(self, name: str, initial: Any) -> float:
        constants = [*self._influence.compared_constants(name), initial]
        sizes = [len(it) if isinstance(it, str | list | dict) else abs(it or 0) for it in constants]
        return max(_SMALLEST_BOUND, max(sizes) + 1)


def _accumulates(term: Term) -> bool:
    return term.op in ("+", "-", "*", "**", "sum", "join") and any(
        part.op == "var" for part in term.walk()
    )


def _phase(timer: int | str | None) -> Hashable:
    if timer.__class__ is str and is_paused(timer) and timer != f"{PAUSED}0":
        return f"{PAUSED}1"
    return timer > 0 if isinstance(timer, int) else timer


def _subsets(items: Sequence[Item]) -> Iterator[tuple[Item, ...]]:
    """All but the empty one, the smallest first."""
    return chain.from_iterable(combinations(items, size + 1) for size in range(len(items)))


def _in_full(members: Members) -> Hashable:
    return tuple([(key, _phase(due), note) for key, (due, note) in members.items()])


def _members(members: Members) -> Hashable:
    """Without their order and notes. A mark's number means nothing either."""
    if len(members) < 2:
        return tuple(
            [(type(key) is str and key, it[0] and it[0] > 0) for key, it in members.items()]
        )
    return tuple([(type(key) is str and key, due and due > 0) for key, due in _ordered(members)])


def _ordered(members: Members) -> list[tuple[str | int, int | None]]:
    keys = members if len(members) < 2 else sorted(members, key=lambda key: (type(key) is str, key))
    return [(key, members[key][0]) for key in keys]


def _frozen(value: Any, in_order: bool = False) -> Hashable:
    if isinstance(value, dict):
        pairs = ((key, _frozen(item, in_order)) for key, item in value.items())
        return tuple(pairs) if in_order else frozenset(pairs)
    return tuple(_frozen(item, in_order) for item in value) if isinstance(value, list) else value


def _set_deadlines(state: AgentState, deadlines: Iterable[tuple[Handle, int]]) -> None:
    values = state.values
    for (slot, key), due in deadlines:
        if slot is None:
            changed = state.pending[key]._replace(deadline=due)
            state.pending = (*state.pending[:key], changed, *state.pending[key + 1 :])
        elif key is None:
            values[slot] = due
        else:
            values[slot] = {**values[slot], key: (due, values[slot][key][1])}
    state.deadline = 0
