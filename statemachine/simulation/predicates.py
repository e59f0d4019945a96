"""A predicate abstraction: an agent as one bit for each value of each test in its machine."""

from collections.abc import Iterator
from operator import itemgetter

from statemachine.definition.model import ROOT, Definition, Term
from statemachine.definition.walks import guarded_actions, view_terms
from statemachine.kernel.state import DONE, AgentState
from statemachine.kernel.step import Kernel
from statemachine.simulation.boundaries import tests_in
from statemachine.simulation.influence import Influence

# Counts above this are not told apart.
_LARGEST_COUNT = 50


class Predicates:
    def __init__(self, kernel: Kernel, influence: Influence) -> None:
        definition, compiler = kernel.definition, kernel.compiler
        # Each level is Python code that gives a small number, with that number's maximum.
        levels = [(f"1 if {compiler.test(term)} else 0", 1) for term in _tests(definition)]
        levels += _variable_levels(definition, influence)
        self._size = len(kernel.tree.nodes) + 1
        code, first = ["bits = 0"], 2 * self._size
        for level, most in levels:
            # Without the rest of its guard an atom may raise, as on a missing key.
            code += ("try:", f" bits |= {1 << first} << ({level})", "except: pass")
            first += most + 1
        self._timers, self._first_free = kernel.timers, first
        self._timer_bits: dict[str, int] = {}
        place = definition.states[ROOT].place
        self._answers = compiler.function((line, place, "") for line in (*code, "return bits"))

    def of(self, state: AgentState) -> int:
        """A bit for each test's value, the next timer, and each active or remembered state."""
        answers: int = self._answers(state.values, {}, state)
        if rows := self._timers.rows(state):
            bit = 1 << self._first_free + len(self._timer_bits)
            answers |= self._timer_bits.setdefault(min(rows, key=itemgetter(0))[1], bit)
        return answers | sum(state.history) << self._size | state.active


def _tests(definition: Definition) -> list[Term]:
    """The atoms of the guards and of the view that read only the agent, not the event or clock."""
    guards = [rule.when for rule in definition.rules if rule.when]
    guards += (test for it in guarded_actions(definition) for test in it.tests)
    for whole, _ in (*view_terms(definition, "shows"), *view_terms(definition, "reason")):
        guards += (term.args[0] for term in whole.walk() if term.op == "if")
    tests = dict.fromkeys(test for guard in guards for test in tests_in(guard))
    return [
        test
        for test in tests
        if test.ops.isdisjoint(("field", "now", "call")) and not _needs_a_member(test)
    ]


def _needs_a_member(test: Term) -> bool:
    """Whether it reads the variable of a loop around it, and so has no value by itself."""
    own = {term.args[0] for term in test.walk() if term.op == "each"}
    return any(term.op == "local" and term not in own for term in test.walk())


def _variable_levels(definition: Definition, influence: Influence) -> Iterator[tuple[str, int]]:
    """Code that tells apart values which no guard does yet, such as counts below their limit."""
    for slot, (name, variable) in enumerate(definition.variables.items()):
        if name not in influence.variables:
            continue
        value, kind = f"v[{slot}]", variable.type.kind
        marks = [abs(mark) for mark in influence.compared_numbers(name)]
        # A count that is compared only with other variables is told apart up to three.
        most = min(int(max([1, *marks]) if marks else 2) + 1, _LARGEST_COUNT)
        if kind == "timer":
            other = f"2 if {value} == {DONE!r} else 3 * bool({value})"
            yield f"1 if {value}.__class__ is int else {other}", 3
        elif kind in ("set", "list", "map"):
            yield f"min(len({value}), {most})", most
            if kind == "map":
                yield f"1 if [it for it in {value}.values() if it] else 0", 1
        elif kind == "int":
            yield f"min(max({value}, -{value}), {most})", most
        else:
            yield f"1 if {value} else 0", 1
