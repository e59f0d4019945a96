"""For each command, code that says whether some data could get it accepted.

A guard has three values here: true, false, or dependent on the data. The last is settled in the
command's favour, so a command is ruled out only if it would be refused whatever its data.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from statemachine.definition.expressions.terms import constant
from statemachine.definition.json_schema import Schema, object_schema
from statemachine.definition.model import Action, Actor, Definition, Event, Term, matches
from statemachine.definition.ops import LOGIC, ActionOp, Op
from statemachine.kernel.codegen.compiler import Compiler, Line
from statemachine.kernel.codegen.planner import Chain, Planner
from statemachine.kernel.state import Compiled

_REMEMBERED_CONFIGURATIONS = 2_000


class Command(NamedTuple):
    """A command on offer. `schema`, the JSON Schema of its data, is shared: only read it."""

    name: str
    description: str
    by: tuple[Actor, ...]
    schema: Schema


class _Unknowns:
    """What depends on one command's data: its fields, and what `record` writes from them."""

    def __init__(self, definition: Definition, command: Event) -> None:
        self._fields = {field.name for field in command.fields}
        self.variables: set[str] = set()
        records = [
            Action(
                ActionOp.IF, "", (entry.when or constant(True),), "record", entry.place, entry.do
            )
            for entry in definition.record
            if matches(entry.on, command.name)
        ]
        while found := set(self._written(records)) - self.variables:
            self.variables |= found
        # What `record` does to the other variables.
        self.known_actions = self._known(records)

    def assuming(self, term: Term | None, guess: bool, *, recorded: bool) -> Term:
        """The guard with its unknown parts set so that it is `guess`, if it can be."""
        if term is None or not self._is_unknown(term, recorded=recorded):
            return term or constant(True)
        if term.op in LOGIC or term.op == Op.LET:
            guess ^= term.op == Op.NOT
            parts = (self.assuming(arg, guess, recorded=recorded) for arg in term.args)
            return replace(term, args=tuple(parts))
        return constant(guess)

    def _is_unknown(self, term: Term, *, recorded: bool = True) -> bool:
        if recorded and term.reads & self.variables:
            return True
        return any(part.op == Op.FIELD and part.value in self._fields for part in term.walk())

    def _written(self, actions: Iterable[Action]) -> Iterator[str]:
        for action in actions:
            if any(map(self._is_unknown, action.args)):
                yield from action.writes
            else:
                yield from self._written((*action.then, *action.otherwise))

    def _known(self, actions: Iterable[Action]) -> tuple[Action, ...]:
        return tuple(
            replace(action, then=self._known(action.then), otherwise=self._known(action.otherwise))
            for action in actions
            if action.writes - self.variables
        )


class Availability:
    def __init__(self, compiler: Compiler, planner: Planner) -> None:
        self._definition, self._compiler, self._planner = compiler.definition, compiler, planner
        self._commands = [
            (Command(it.name, it.description, it.by, object_schema(it)), it)
            for it in self._definition.commands.values()
        ]
        self._test = lru_cache(_REMEMBERED_CONFIGURATIONS)(self._compile)
        self.tests = lru_cache(_REMEMBERED_CONFIGURATIONS)(self._tests)

    def _tests(self, active: int) -> list[tuple[Command, Compiled | None]]:
        """The commands that an active transition names. A test that is None always holds."""
        tests = []
        for command, event in self._commands:
            chains = self._planner.candidates(active, event.name)
            naming = [chain for chain in chains if any(event.name in it.on for it in chain)]
            if naming:
                tests.append((command, self._test(event.name, tuple(naming))))
        return tests

    def _compile(self, name: str, chains: tuple[Chain, ...]) -> Compiled | None:
        definition, place = self._definition, self._definition.places["commands", name]
        entries = [it for it in (*definition.refuse, *definition.ignore) if matches(it.on, name)]
        if not entries and any(name in first.on and not first.when for first, *_ in chains):
            return None
        unknowns, test = _Unknowns(definition, definition.events[name]), self._compiler.test
        lines: list[Line] = []
        for entry in entries:
            surely = test(unknowns.assuming(entry.when, False, recorded=False))
            lines.append((f"if {surely}: return False", place, name))
        read = {it for chain in chains for rule in chain if rule.when for it in rule.when.reads}
        if any(action.writes & read for action in unknowns.known_actions):
            lines.append(("s = s.successor(s.now); v = s.values", place, name))
            lines += self._compiler.statements(unknowns.known_actions)
        for chain in chains:
            # A wildcard transition that surely takes the command hides the rest of its chain.
            lines.append(("while True:", place, name))
            for transition in chain:
                is_named = name in transition.on
                guard = test(unknowns.assuming(transition.when, is_named, recorded=True))
                lines.append(
                    (f" if {guard}: {'return True' if is_named else 'break'}", place, name)
                )
            lines.append((" break", place, name))
        return self._compiler.function([*lines, ("return False", place, name)])
