"""Whether guards can hold together, taking each variable, field and parameter to have any value.

"Cannot" is certain, and "can" only means that nothing in `analysis/symbolic/` forbids it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

from statemachine.analysis.symbolic.bdd import FALSE, TRUE, Bdd, UnprovableError, any_of
from statemachine.analysis.symbolic.symbols import Cases, Symbols, either
from statemachine.analysis.symbolic.terms import TIMER_PHASES, Evaluator
from statemachine.definition.datatypes import BOOL, Type
from statemachine.definition.model import ROOT, Definition, Term, matches

# The work allowed for one question, and for all of a definition's. Past it nothing is claimed.
_EFFORT, _TOTAL_EFFORT = 20_000, 1_000_000
_MOST_NODES = 100_000

# None is a condition that was too much work to follow.
Formula = Bdd | None
Limits = tuple[float | None, float | None]


def negated(formula: Formula) -> Formula:
    with suppress(RecursionError):
        return None if formula is None else ~formula
    return None


class Solver:
    """The formulas in one question must come from one `Translator`."""

    def __init__(self) -> None:
        self._left = _TOTAL_EFFORT
        self._can_hold = cache(self._search)

    def spend(self, effort: int = 1) -> bool:
        """Counts work against `_TOTAL_EFFORT`, and gives False once that is used up."""
        self._left -= effort
        return self._left > 0

    def excludes(self, *formulas: Formula) -> bool:
        return self._can_hold(frozenset(formulas) - {None}) is False

    def allows(self, *formulas: Formula) -> bool:
        return None not in formulas and self._can_hold(frozenset(formulas)) is True

    def _search(self, formulas: frozenset[Bdd]) -> bool | None:
        """It follows the BDDs side by side, since one case is enough. None if it gave up."""
        floor = max(0, self._left - _EFFORT)
        waiting = [formulas - {TRUE}]
        seen = set(waiting)
        while waiting:
            if FALSE in (nodes := waiting.pop()):
                continue
            if len(nodes) < 2:
                return True
            if not self.spend(len(nodes)) or self._left < floor:
                return None
            level = min(node.level for node in nodes)
            low = frozenset(it.low if it.level == level else it for it in nodes) - {TRUE}
            high = frozenset(it.high if it.level == level else it for it in nodes) - {TRUE}
            waiting += (branch for branch in (low, high) if branch not in seen)
            seen |= {low, high}
        return False


class Translator:
    """A host may override a parameter, so its value counts as known only with `fixed_params`.

    An action may run between one state's exit and the next one's entry. So with `in_actions`, that
    one state is not active says nothing of the others.
    """

    def __init__(
        self, definition: Definition, *, fixed_params: bool = False, in_actions: bool = False
    ) -> None:
        self._definition, self._symbols = definition, Symbols()
        self._fixed_params, self._in_actions = fixed_params, in_actions
        # `diff` pools the states of two versions, so a state's own list of children may lack some.
        self._children: dict[str | None, list[str]] = defaultdict(list)
        for state in definition.states.values():
            self._children[state.parent].append(state.path)
        self.active, self._limits = cache(self._active), cache(self._find_limits)
        self._cases = cache(self._any_value)
        self._scope = cache(lambda on: _AnyAgent(self._symbols, partial(self._value, on=on)))

    def formula(self, term: Term | None, on: tuple[str, ...] = ()) -> Formula:
        """`on` gives the events whose fields it reads."""
        return self._within_effort(lambda: self._scope(on).truth(term)) if term else TRUE

    def any_of(self, formulas: Iterable[Formula]) -> Formula:
        known = list(formulas)
        return None if None in known else self._within_effort(lambda: any_of(filter(None, known)))

    def _within_effort(self, work: Callable[[], Bdd]) -> Formula:
        table = self._symbols.table
        with suppress(UnprovableError), table.limited(min(_EFFORT, _MOST_NODES - len(table))):
            return work()
        return None

    def _active(self, path: str) -> Bdd:
        """Each state that is not parallel has one active child, and each overlay is open or not."""
        lineage = self._definition.lineage(path)
        top = lineage[-1].path
        active = TRUE if top == ROOT else self._flag("open", top)
        for child, parent in pairwise(lineage):
            if parent.kind != "parallel":
                active &= self._is_chosen(child.path, self._children[parent.path])
            if self._in_actions:
                active &= self._flag("entered", child.path)
        return active

    def _is_chosen(self, child: str, siblings: Sequence[str]) -> Bdd:
        """Each flag halves the siblings, so a state among thousands takes only a few."""
        if len(siblings) == 1:
            return TRUE
        middle = len(siblings) // 2
        is_later, later = self._flag("from", siblings[middle]), siblings[middle:]
        if child in later:
            return is_later & self._is_chosen(child, later)
        return ~is_later & self._is_chosen(child, siblings[:middle])

    def _flag(self, *name: Hashable) -> Bdd:
        return self._symbols.truth(self._symbols.split(self._symbols.make("var", name, (), BOOL)))

    def _value(self, term: Term, on: tuple[str, ...]) -> Cases:
        symbols = self._symbols
        if term.op == "active":
            return symbols.boolean(self.active(term.value))
        if term.op == "param" and self._fixed_params:
            return {symbols.constant(self._definition.params[term.value].default): TRUE}
        # Two events, or two versions of a machine, may give one name different types and limits.
        type_ = TIMER_PHASES if term.type.kind == "timer" else term.type
        limits = self._limits(term.value, on) if term.op == "field" else (None, None)
        return self._cases((term.op, term.value, term.args), type_, limits)

    def _any_value(self, name: Hashable, type_: Type, limits: Limits) -> Cases:
        symbols = self._symbols
        symbol = symbols.make("var", (name, type_.required, limits), (), type_.required)
        symbols.confine(symbol, *limits)
        missing = self._flag("missing", name) if type_.optional else FALSE
        return either(missing, {symbols.none: TRUE}, symbols.split(symbol))

    def _find_limits(self, field: str, on: tuple[str, ...]) -> Limits:
        """A field's `min` and `max`, if all these events agree on them."""
        events = (it for it in self._definition.events.values() if matches(on, it.name))
        found = {(it.minimum, it.maximum) for e in events for it in e.fields if it.name == field}
        return found.pop() if len(found) == 1 else (None, None)


@dataclass
class _AnyAgent(Evaluator):
    value: Callable[[Term], Cases]

    def given(self, term: Term) -> Cases:
        return self.value(term)
