"""The machine's actions, run on symbols. Each changes a variable only where its condition holds."""

from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from statemachine.analysis.symbolic.bdd import TRUE, Bdd, UnprovableError
from statemachine.analysis.symbolic.symbols import Cases, Symbol, either, merged
from statemachine.analysis.verify.induction.memory import Memory, Slot
from statemachine.analysis.verify.induction.scope import Scope
from statemachine.definition.model import Action, Term
from statemachine.simulation.influence import Influence

Fields = Mapping[str, Cases]
# Each write that has not been worked out takes some frames of Python's stack.
_LONGEST_CHAIN = 40
_PHASES = {"start": "running", "stop": None, "start_task": "running", "stop_task": None}
_PHASE_CHANGES = {"pause": ("running", "paused"), "resume": ("paused", "running")}
# Any event may come at any time, so what these schedule or ask of others is covered already.
_NO_EFFECT = ("send", "cancel", "post", "invoke", "dismiss")


class Signal(NamedTuple):
    """An event or an output, and the condition under which it occurs."""

    name: str
    condition: Bdd
    fields: Fields


class Store:
    """An agent's values as they change. Most are never read, so a write is worked out on demand."""

    def __init__(self, memory: Memory, influence: Influence, keys: Sequence[object]) -> None:
        """Only what `influence` names is followed. So are the members `keys`, through loops."""
        self._memory, self._symbols, self._influence = memory, memory.symbols, influence
        self._keys = [self._symbols.constant(key) for key in keys]
        self.outputs: list[Signal] = []
        self.raised = deque[Signal]()
        self._writes = Counter[Slot]()
        self.rebase(memory.cases)

    def rebase(self, earlier: Callable[[Slot], Cases]) -> None:
        """Gives every slot a new value. An earlier `scope` keeps the values that it had."""
        written: dict[Slot, Callable[[], Cases]] = {}
        self._written, self._earlier = written, earlier
        self.scope = Scope(
            self._symbols,
            self._memory,
            {self._symbols.now: TRUE},
            lambda slot: written[slot]() if slot in written else earlier(slot),
        )

    def write(self, slot: Slot, condition: Bdd, cases: Cases) -> None:
        earlier = self._earlier
        old = self._written.get(slot, lambda: earlier(slot))
        self._written[slot] = cache(lambda: either(condition, cases, old()))
        self._writes[slot] += 1
        if self._writes[slot] % _LONGEST_CHAIN == 0:
            self._written[slot]()

    def assign(self, slot: Slot, condition: Bdd, value: object) -> None:
        self.write(slot, condition, {self._symbols.constant(value): TRUE})

    def shrink(self, name: str, condition: Bdd, *kept: Symbol) -> None:
        """The collection loses any of its members but these."""
        args = [self.scope.read(name), *({key: TRUE} for key in kept)]
        type_ = self._memory.symbol(name).type.required
        self.write(name, condition, self._symbols.apply("subset", object(), type_, args))

    def matter(self, actions: Iterable[Action]) -> bool:
        return any(
            self._influence.matters(part) and part.op not in _NO_EFFECT
            for action in actions
            for part in action.walk()
        )

    def run(self, actions: Iterable[Action], condition: Bdd, scope: Scope) -> None:
        for action in actions:
            if not (condition and self.matter([action])):
                continue
            if action.op == "if":
                test = scope.truth(action.args[0])
                self.run(action.then, condition & test, scope)
                self.run(action.otherwise, condition & ~test, scope)
            elif action.op == "for_each":
                self._loop(action, condition, scope)
            elif action.op in ("raise", "emit"):
                pairs = zip(action.args[0].value, action.args[0].args, strict=True)
                is_read = action.op == "raise" or action.name in self._influence.outputs_with_data
                fields = {name: scope.cases(term) for name, term in pairs if is_read}
                signals = self.raised if action.op == "raise" else self.outputs
                signals.append(Signal(action.name, condition, fields))
            else:
                self.write(action.name, condition, self._new_value(action, scope))

    def _new_value(self, action: Action, scope: Scope) -> Cases:
        symbols, op = self._symbols, action.op
        type_ = self._memory.symbol(action.name).type.required
        if op == "assign":
            return scope.cases(action.args[0])
        if op in _PHASES:
            return {symbols.constant(_PHASES[op]): TRUE}
        if op == "clear":
            return {symbols.constant([] if type_.kind == "list" else {}): TRUE}
        old = scope.read(action.name)
        if op in _PHASE_CHANGES:
            earlier, later = map(symbols.constant, _PHASE_CHANGES[op])
            return merged((later if it is earlier else it, inner) for it, inner in old.items())
        if op in ("put", "append", "discard"):
            return symbols.apply(op, None, type_, [old, *map(scope.cases, action.args)])
        if op in ("add", "mark"):
            member = [scope.cases(action.args[0])] if op == "add" else []
            return symbols.apply(op, object(), type_, [old, *member])
        raise UnprovableError(f"it does not support the action '{action.text}'")

    def _loop(self, loop: Action, condition: Bdd, scope: Scope) -> None:
        """What a loop writes becomes unknown, but for collections that only lose its member."""
        symbols, item = self._symbols, loop.args[0]
        source = item.args[0].args[0] if item.args[0].op == "keys" else item.args[0]
        members = scope.cases(source)
        condition &= symbols.truth(members)
        inside = [part for action in loop.then for part in action.walk()]
        body = [it for it in inside if it.op not in ("if", "for_each") and self.matter([it])]
        names = {it.name for it in body}
        names -= {it.name for it in body if (it.op, it.args) != ("discard", (item,))}
        is_separate = all(_reads_only_at(arg, item, names) for it in inside for arg in it.args)
        shrinking = sorted(names) if is_separate and item.args[0].op == "keys" else []
        others = [action for action in body if action.name not in shrinking]
        if shrinking:
            for key in self._keys:
                self._forget(others, condition)
                inner = replace(scope, members={**scope.members, item.value: {key: TRUE}})
                self.run(loop.then, condition & symbols.test("in", {key: TRUE}, members), inner)
        self._forget(others, condition)
        for name in shrinking:
            self.shrink(name, condition, *self._keys)

    def _forget(self, actions: Iterable[Action], condition: Bdd) -> None:
        """The actions run any number of times, with any values."""
        for action in actions:
            if action.op == "raise":
                raise UnprovableError("it does not support 'raise' inside 'for_each'")
            if action.op == "emit":
                self.outputs.append(Signal(action.name, condition & self._symbols.maybe(), {}))
            else:
                near = self._memory.symbol(action.name)
                self.write(action.name, condition, self._symbols.unknown(near.type, near))


def _reads_only_at(term: Term, item: Term, names: Container[str]) -> bool:
    """Whether the term reads these collections only at the loop's own member."""
    if term.op in ("in", "not in", "index"):
        key, whole = term.args[::-1] if term.op == "index" else term.args
        if key == item and whole.op == "var":
            return True
    if term.op == "let" or term.op == "var":
        return not any(name in names for name in term.reads)
    return term == item or all(_reads_only_at(arg, item, names) for arg in term.args)
