"""Why a command is refused: the `refuse` entry that matches, or else plain words of our own."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from statemachine.definition.model import ROOT, Record, Term, Transition, matches
from statemachine.definition.ops import COMPARISONS, LOGIC, Op
from statemachine.definition.values import brief_list, format_value
from statemachine.errors import quoted
from statemachine.kernel.codegen.compiler import Compiler
from statemachine.kernel.codegen.planner import Planner
from statemachine.kernel.semantics.tree import Tree
from statemachine.kernel.state import AgentState, Compiled, Data, Refusal

# How many guards, and how many values of each, a note tells.
_TOLD = 3
_VALUE_WIDTH = 60
_REMEMBERED_SITUATIONS = 2_000


class Refusals:
    def __init__(
        self, tree: Tree, compiler: Compiler, planner: Planner, guard_code: Callable[[Record], str]
    ) -> None:
        self._definition, self._tree = compiler.definition, tree
        self._compiler, self._planner, self._guard_code = compiler, planner, guard_code
        self._entries = (*self._definition.refuse, *self._definition.ignore)
        self._matcher = cache(self._compile_matcher)
        self._situation = lru_cache(_REMEMBERED_SITUATIONS)(self._find_situation)
        # By identity, since equal terms may be spelt differently.
        self._evaluators: dict[int, Compiled] = {}

    def before_record(self, state: AgentState, command: str, data: Data) -> Refusal | None:
        """The refusal of a finished agent, or that of the first `refuse` or `ignore` to match."""
        if state.configuration.finished:
            return Refusal(
                state.view.reason, f"{command} is not allowed, as the agent has finished"
            )
        index = self._matcher(command)(state.values, data, state)
        if index is None:
            return None
        entry = self._entries[index]
        reason = entry.reason and self._value(entry.reason, entry, state, data)
        note = (entry.note and self._value(entry.note, entry, state, data)) or entry.description
        if not note and entry.when:
            values = self._values(entry.when, entry, state, data)
            note = f"{command} is not allowed when {self._worded(entry.when)}"
            note += f", and {values}" if values else ""
        return Refusal(reason or state.view.reason, note or f"{command} is not allowed")

    def untaken(self, state: AgentState, command: str, data: Data) -> Refusal:
        """For a command that no transition has taken by name. `state` is as `record` left it."""
        tried, elsewhere = self._situation(state.active, command)
        needs = [self._need(transition, state, data) for transition in tried]
        if not tried:
            note = elsewhere
        elif all(needs):
            note = f"{command} needs {'; or it needs '.join(list(dict.fromkeys(needs))[:_TOLD])}"
        else:
            note = f"{command} is not allowed here, as a wildcard transition has priority"
        return Refusal(state.view.reason, note)

    def _compile_matcher(self, command: str) -> Compiled:
        lines = [
            (
                f"if {self._guard_code(it)}: return {index}",
                it.place,
                it.when.text if it.when else "",
            )
            for index, it in enumerate(self._entries)
            if matches(it.on, command)
        ]
        place = self._definition.places["commands", command]
        return self._compiler.function([*lines, ("return None", place, command)])

    def _find_situation(self, active: int, command: str) -> tuple[list[Transition], str]:
        """The active transitions that name the command; or none, and a note that says so."""
        chains = self._planner.candidates(active, command)
        tried = list(dict.fromkeys(it for chain in chains for it in chain if command in it.on))
        return tried, "" if tried else self._elsewhere(active, command)

    def _elsewhere(self, active: int, command: str) -> str:
        """Names the states that take the command, and the active ones that stand in their place."""
        label, nodes = self._definition.label, self._tree.nodes
        sources = [it.source for it in self._definition.transitions.values() if command in it.on]
        if not sources:
            return f"{command} is not allowed in any state"
        leaves = []
        for source in sources:
            around = next((n for n in nodes[source].lineage() if n.bit & active), nodes[ROOT])
            leaves.append(label(self._tree.first_leaf(active & around.below).state.path))
        legal = brief_list([label(source) for source in sources], shown=5)
        return f"{command} is not allowed in {brief_list(leaves)}; it is allowed in {legal}"

    def _need(self, transition: Transition, state: AgentState, data: Data) -> str:
        """The first part of its guard that is false, with the values that make it so."""
        if transition.when is None:
            return ""
        for part in self._conjuncts(transition.when):
            try:
                holds = self._value(part, transition, state, data)
            except Exception:
                # The step did not reach this guard, since another transition came first.
                break
            if not holds:
                values = self._values(part, transition, state, data)
                return self._worded(part) + (f", but {values}" if values else "")
        return ""

    def _conjuncts(self, term: Term) -> Iterator[Term]:
        if term.op == Op.AND or self._is_plain_let(term):
            for arg in term.args:
                yield from self._conjuncts(arg)
        else:
            yield term

    def _compared(self, term: Term) -> Iterator[Term]:
        if term.op in COMPARISONS:
            yield from (arg for arg in term.args if not arg.ops <= {Op.CONST, Op.LIST})
        elif term.op in LOGIC or term.op == Op.LET:
            for arg in term.args:
                yield from self._compared(arg)

    def _is_plain_let(self, term: Term) -> bool:
        return term.op == Op.LET and term.value not in self._definition.let_descriptions

    def _worded(self, term: Term) -> str:
        description = self._definition.let_descriptions.get(term.text)
        return f"{term.text} ({description.rstrip('.')})" if description else term.text

    def _values(self, guard: Term, rule: Transition | Record, state: AgentState, data: Data) -> str:
        told = {}
        for term in self._compared(guard):
            # One that a test before it protects, as from None, may have no value.
            with suppress(Exception):
                told[term.text] = _shown(term, self._value(term, rule, state, data))
        return " and ".join([f"{text} is {value}" for text, value in told.items()][:_TOLD])

    def _value(self, term: Term, rule: Transition | Record, state: AgentState, data: Data) -> Any:
        if id(term) not in self._evaluators:
            self._evaluators[id(term)] = self._compiler.evaluator(term, rule.place)
        return self._evaluators[id(term)](state.values, data, state)


def _shown(term: Term, value: Any) -> str:
    if value is None or term.type.is_text:
        return quoted(value, _VALUE_WIDTH)
    if term.type.kind == "set":
        return brief_list([str(member) for member in value])[:_VALUE_WIDTH] or "empty"
    return format_value(term.type, value)[:_VALUE_WIDTH] or "empty"
