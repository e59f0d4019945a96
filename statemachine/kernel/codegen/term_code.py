"""Checked terms to the source of Python expressions, which `compiler.py` makes functions of."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import Definition, Term
from statemachine.definition.ops import ARITHMETIC, COMPARISONS, LINEAR, Op
from statemachine.definition.values import export_value, format_value, importer
from statemachine.kernel.codegen import operations
from statemachine.kernel.state import DONE

PLAIN_JSON = ("bool", "int", "float", "str", "enum", "none")
_COLLECTIONS = ("list", "map", "set")
# For each operator, the parts whose values it may give or hold without looking at them.
_RESULT_PARTS: dict[str, slice] = {
    Op.LIST: slice(None), Op.PLUS: slice(None), Op.EACH: slice(1, 2), Op.IF: slice(1, None),
    Op.DEFAULT: slice(1, None), Op.GET: slice(2, None), Op.OR: slice(-1, None),
}  # fmt: skip
# The cost of copying or searching one member or character, where evaluating one term costs 1.
_COPYING = 0.01
# The cost of formatting one member as text.
_WORDING = 10
# Whether the code being written stands inside a loop. Threads may share a compiler.
_in_loop = ContextVar("in_loop", default=False)
# The states that are active whenever the code being written runs, if they are known.
_known_active = ContextVar[int | None]("known_active", default=None)


class TermWriter:
    def __init__(
        self,
        definition: Definition,
        bits: Mapping[str, int],
        hosts: Mapping[str, Callable[..., Any]],
    ) -> None:
        """`bits` has each state's bit in `AgentState.active`, and `hosts` each host function."""
        self.definition, self._bits, self._hosts = definition, bits, hosts
        self.slots = {name: slot for slot, name in enumerate(definition.variables)}
        # What the code can reach by name.
        self._globals: dict[str, Any] = {"__builtins__": {}}
        self._shared: dict[object, str] = {}
        # Each entry keeps its term alive, so that no other takes its id.
        self._lets: dict[object, tuple[str, Term]] = {}

    def _once(self, write: Callable[[Term], str], body: Term) -> str:
        """A `let` is written out in the guards and actions of every configuration."""
        if Op.ACTIVE in body.ops and _known_active.get() is not None:
            return write(body)
        if (key := (write, id(body), _in_loop.get())) not in self._lets:
            self._lets[key] = write(body), body
        return self._lets[key][0]

    def test(self, term: Term) -> str:
        """Code whose truth is the term's, which is often cheaper than its value."""
        match term:
            case Term(op=Op.LET, args=[body]):
                return self._once(self.test, body)
            case Term(op=Op.NOT, args=[operand]):
                return f"(not {self.test(operand)})"
            case Term(op=Op.AND | Op.OR):
                return f"({f' {term.op} '.join(map(self.test, term.args))})"
            case Term(
                op=Op.GREATER | Op.EQUAL, args=[Term(op=Op.LEN) as size, Term(op=Op.CONST, value=0)]
            ):
                members = self.code(size.args[0])
                return f"({members})" if term.op == Op.GREATER else f"(not {members})"
        return self.code(term)

    def code(self, term: Term) -> str:
        op = term.op
        if op == Op.LET:
            return self._once(self.code, term.args[0])
        if op == Op.PRESENT:
            return f"present({self.code(term.args[0])}, {term.text!r})"
        if op == Op.NOT or (op in (Op.AND, Op.OR) and term.type.kind == "bool"):
            return f"(True if {self.test(term)} else False)"
        if op == Op.IF:
            test, then, otherwise = term.args
            value = self._as_json if term.type.kind == "json" else self.code
            return f"({value(then)} if {self.test(test)} else {value(otherwise)})"
        if op in (Op.LOCAL, Op.EACH, Op.ALL, Op.ANY, Op.SUM):
            return self._loop(term)
        if op in (Op.IS, Op.IS_NOT):
            # Python warns about `is` on a literal, so what may be one goes through a name.
            operand = self.code(term.args[0])
            is_read = term.args[0].op in (Op.VAR, Op.FIELD)
            return f"({operand if is_read else f'(given := {operand})'} {op} None)"
        if op == Op.JOIN:
            return f"joined({', '.join(map(self._text, term.joined_parts()))})"
        if op == Op.CALL:
            return self._host_call(term)
        if op in (Op.LIST, Op.OBJECT):
            return self._collection(term)
        args = [self._argument(term, arg) for arg in term.args]
        if op in COMPARISONS:
            return f"({args[0]} {op} {args[1]})"
        if op in ARITHMETIC and op != Op.POWER:
            return self._arithmetic(term, f"{args[0]} {op} {args[1]}")
        match op:
            case Op.CONST:
                return self._constant(term.value)
            case Op.PARAM:
                return self._constant(self.definition.params[term.value].default)
            case Op.VAR:
                return f"v[{self.slots[term.value]}]"
            case Op.FIELD:
                return f"e.get({term.value!r})" if term.type.optional else f"e[{term.value!r}]"
            case Op.MEMBER:
                return f"{args[0]}[{term.value!r}]"
            case Op.INDEX:
                return f"{args[0]}[{args[1]}]"
            case Op.ITEM:
                return "item"
            case Op.NOW:
                return "s.now"
            case Op.ACTIVE if (active := _known_active.get()) is not None:
                # Python then drops the branches that cannot be taken.
                return repr(bool(active & self._bits[term.value]))
            case Op.ACTIVE:
                return f"(s.active & {self._bits[term.value]:#x} != 0)"
            # Most timers are stopped most of the time, and None is the cheapest thing to test for.
            case Op.RUNNING:
                return f"({args[0]} is not None and {args[0]}.__class__ is int)"
            case Op.DONE:
                return f"({args[0]} is not None and {args[0]} == {DONE!r})"
            case Op.PAUSED:
                return f"is_paused({args[0]})"
            case Op.NOTES if len(args) > 1:
                return f"note_of({args[0]}, {args[1]})"
            case Op.GET:
                return f"{args[0]}.get({', '.join(args[1:])})"
            case Op.KEYS if term.args[0].type.kind == "set":
                return f"named_members({args[0]})"
            case Op.KEYS | Op.VALUES:
                return f"[*{args[0]}.{op}()]"
            case Op.POWER:
                power = "whole_power" if term.type.kind == "int" else "power"
                return f"{power}({args[0]}, {args[1]})"
            case Op.FORMAT:
                return f"format({args[0]}, {term.value!r})"
            case Op.OR:
                return f"({' or '.join(args)})"
            case Op.DEFAULT:
                return f"(given if (given := {args[0]}) is not None else {args[1]})"
        return f"{op}({', '.join(args)})"

    def _argument(self, term: Term, part: Term) -> str:
        return copied(self.code(part)) if _goes_through(term, part) else self.code(part)

    def exported(self, term: Term) -> str:
        """Code for the term's value as plain JSON data."""
        if term.type.item and term.type.item.kind in PLAIN_JSON and _is_fresh(term):
            return self.code(term)
        return self._exporting(term.type, self.code(term))

    def _as_json(self, term: Term) -> str:
        return self.code(term) if term.type.kind == "json" else self.exported(term)

    def _loop(self, term: Term) -> str:
        """Uses `map` and `filter`, since Python allows no `:=` in a comprehension's iterable."""
        if term.op == Op.LOCAL:
            return f"member{term.value}"
        member, value, *tests = term.args if term.op == Op.EACH else term.args[0].args
        members = self._members(member, sum(part.size for part in (value, *tests)))
        with looping():
            head, code = f"lambda {self.code(member)}:", self.code(value)
            if tests:
                members = f"filter({head} {' and '.join(map(self.test, tests))}, {members})"
            # Each inner list or text is counted too, since storing the result copies it.
            if term.op == Op.EACH and value.type.kind in (*_COLLECTIONS, "str"):
                code = f"spend(s, {code}, {_COPYING if value.type.is_text else 1})"
        values = f"map({head} {code}, {members})"
        if term.op == Op.SUM:
            return f"bounded(sum({values}))"
        return f"[*{values}]" if term.op == Op.EACH else f"{term.op}({values})"

    def _members(self, local: Term, body_size: int) -> str:
        source = local.args[0]
        code = f"spend(s, {self.code(source)}, {body_size + 1})"
        # A set or map variable is usually empty, and then there is nothing to list or count.
        is_remembered = source.op in (Op.KEYS, Op.VALUES) and source.args[0].op == Op.VAR
        return f"({self.code(source.args[0])} and {code})" if is_remembered else code

    def _collection(self, term: Term) -> str:
        if term.type.kind == "record":
            items = list(map(self._field_value, term.type.fields, term.args))
        else:
            items = list(map(self.exported if term.type.kind == "json" else self.code, term.args))
        if term.op == Op.LIST:
            return f"[{', '.join(items)}]"
        pairs = (f"{key!r}: {item}" for key, item in zip(term.value, items, strict=True))
        return f"{{{', '.join(pairs)}}}"

    def _field_value(self, field: Field, term: Term) -> str:
        code = self.code(checked_for_none(term, field.type))
        if not field.has_limits:
            return code
        check = partial(operations.within_limits, field, importer(field))
        return f"{self.share((field, 'limits'), check)}({code})"

    def _arithmetic(self, term: Term, code: str) -> str:
        if term.type.kind == "list":
            return f"sized({code})"
        if term.type.kind == "duration" and term.op in (Op.TIMES, Op.DIVIDE):
            return f"round(bounded({code}))"
        check = "bounded_time" if term.type.kind == "time" else "bounded"
        return f"({code})" if term.only_counts else f"{check}({code})"

    def _text(self, term: Term) -> str:
        code = self.code(term)
        if term.type.kind in _COLLECTIONS and _in_loop.get():
            code = f"spend(s, {code}, {_WORDING})"
        if term.type.kind == "set":
            code = f"format_set({code})"
        elif not term.type.is_text or term.type.optional:
            code = f"{self._converter(format_value, term.type)}({code})"
        return copied(code)

    def _constant(self, value: object) -> str:
        if value is None or isinstance(value, str | bool):
            return repr(value)
        return f"({value!r})" if isinstance(value, int | float) else self.share(id(value), value)

    def _converter(self, convert: Callable[[Type, Any], Any], type_: Type) -> str:
        return self.share((convert, type_), partial(convert, type_))

    def _host_call(self, term: Term) -> str:
        name, declared = term.value, self.definition.functions[term.value]
        terms = map(checked_for_none, term.args, (field.type for field in declared.args))
        args = [self._argument(term, arg) for arg in terms]
        given = map(self._exporting, (field.type for field in declared.args), args)
        checked = self.share((name, "result"), importer(Field(name, declared.returns)))
        call = f"{self.share(name, self._hosts[name])}({', '.join(given)})"
        # The commonest answers need no validator.
        if declared.returns.optional:
            return f"(None if (got := {call}) is None else {checked}(got))"
        if declared.returns.kind == "bool":
            return f"(got if (got := {call}).__class__ is bool else {checked}(got))"
        return f"{checked}({call})"

    def _exporting(self, type_: Type, code: str) -> str:
        if type_.kind in PLAIN_JSON:
            return code
        if type_.kind == "list" and not type_.optional and type_.item and type_.item.is_text:
            return f"[*{code}]"
        return f"{self._converter(export_value, type_)}({code})"

    def share(self, key: object, value: object) -> str:
        """The name under which compiled code can reach `value`."""
        name = self._shared.setdefault(key, f"shared{abs(hash(key)):x}_{len(self._shared)}")
        self._globals.setdefault(name, value)
        return name


def while_active(states: int) -> AbstractContextManager[None]:
    """For writing code that runs only while exactly these states are active."""
    return _setting(_known_active, states)


def looping() -> AbstractContextManager[None]:
    return _setting(_in_loop, True)


@contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _is_fresh(term: Term) -> bool:
    """Whether its value is a list that it builds itself, and so shares with nothing."""
    if term.op in (Op.IF, Op.LET):
        return all(map(_is_fresh, term.args[-2:]))
    return term.op in (Op.LIST, Op.PLUS, Op.EACH)


def copied(code: str) -> str:
    """In a loop, work that grows with the size of a value counts too."""
    return f"spend(s, {code}, {_COPYING})" if _in_loop.get() else code


def checked_for_none(term: Term, wanted: Type) -> Term:
    """The term for a place that cannot hold None, testing again whatever a condition narrowed."""
    if term.is_narrowed and not wanted.optional and wanted.kind != "json" and term.op != Op.FIELD:
        return Term(Op.PRESENT, term.type, term.text, (term,))
    parts, args = _RESULT_PARTS.get(term.op, slice(0)), list(term.args)
    if term.op in (Op.LIST, Op.EACH):
        wanted = wanted.item or wanted
    args[parts] = [checked_for_none(arg, wanted) for arg in args[parts]]
    return replace(term, args=tuple(args))


def _goes_through(term: Term, part: Term) -> bool:
    """Whether the term's cost grows with the size of this part."""
    if term.op in (Op.IN, Op.NOT_IN):
        return part is term.args[1] and part.type.kind in ("list", "str")
    return term.op in LINEAR and part.type.kind in _COLLECTIONS
