"""Checked terms to ECMAScript. A duration is a number of milliseconds there, as it is here."""

import json
from collections.abc import Mapping

from statemachine.definition.model import Definition, Term
from statemachine.definition.ops import Op
from statemachine.errors import quoted
from statemachine.exchange.writing import Names

_SCALARS = ("bool", "int", "float", "str", "enum", "duration", "none")
_INFIX = {
    "is": "==", "is not": "!=", "and": "&&", "or": "||",
    "<": "<", "<=": "<=", ">": ">", ">=": ">=", "+": "+", "-": "-", "*": "*", "/": "/",
}  # fmt: skip
_RESERVED = """
    In Infinity Math NaN _event _ioprocessors _name _sessionid _x arguments case catch const
    debugger delete do enum eval export extends function implements instanceof interface let new
    package private protected public static super switch this throw typeof undefined var void
"""


class Unwritable(Exception):  # noqa: N818
    """Says which part has no counterpart in SCXML."""


class Script:
    def __init__(self, definition: Definition, ids: Mapping[str, str]) -> None:
        self._definition, self._ids = definition, ids
        self._names = Names(_RESERVED.split())
        self._variables = self._names.assign({name: name for name in definition.variables})

    def variable(self, name: str) -> str:
        type_ = self._definition.variables[name].type
        if any(name == calendar.variable for calendar in self._definition.calendars.values()):
            raise Unwritable("it reads a calendar")
        if type_.kind not in _SCALARS:
            raise Unwritable(f"'{name}' is a {type_}")
        return self._variables[name]

    def condition(self, term: Term) -> str:
        # An empty collection is false here and true in ECMAScript.
        if term.type.kind not in _SCALARS:
            raise Unwritable(f"{quoted(term.text)} is a {term.type}")
        return self.code(term)

    def code(self, term: Term) -> str:
        match term.op:
            case Op.CONST if term.type.kind in _SCALARS:
                return json.dumps(term.value)
            case Op.PARAM if term.type.kind in _SCALARS:
                return json.dumps(self._definition.params[term.value].default)
            case Op.VAR:
                return self.variable(term.value)
            case Op.FIELD:
                return self._field(term)
            case Op.ACTIVE if term.value in self._ids:
                return f"In('{self._ids[term.value]}')"
            case Op.EQUAL | Op.UNEQUAL:
                return f"({self._equality(term.op, *term.args)})"
            case Op.IN | Op.NOT_IN if term.args[1].op == Op.LIST:
                member, items = term.args[0], term.args[1].args
                found = " || ".join(self._equality("==", member, item) for item in items) or "false"
                return f"({found})" if term.op == Op.IN else f"!({found})"
        return self._operation(term, [self.condition(arg) for arg in term.args])

    def _equality(self, op: str, left: Term, right: Term) -> str:
        # A field that was left out is `undefined`, which equals `null` only loosely.
        is_loose = all(side.type.optional or side.type.kind == "none" for side in (left, right))
        return f"{self.condition(left)} {op if is_loose else f'{op}='} {self.condition(right)}"

    def _field(self, term: Term) -> str:
        """SCXML neither converts nor derives a field on arrival, and fills in no default."""
        events, code = self._definition.events.values(), f"_event.data.{term.value}"
        defaults = [f.default for event in events for f in event.fields if f.name == term.value]
        is_plain = term.type.kind in set(_SCALARS) - {"duration"} and not any(
            term.value in event.derived for event in events
        )
        if not is_plain or any(default != defaults[0] for default in defaults):
            raise Unwritable(f"{quoted(term.text)} has no counterpart")
        if defaults[0] is None:
            return code
        return f"({code} != null ? {code} : {json.dumps(defaults[0])})"

    def _operation(self, term: Term, args: list[str]) -> str:
        if term.op in _INFIX:
            code = f"({f' {_INFIX[term.op]} '.join(args)})"
            if term.op in (Op.AND, Op.OR) and any(arg.type != term.type for arg in term.args):
                return f"!!{code}" if term.type.kind == "bool" else code
            scales = term.type.kind == "duration" and term.op in (Op.TIMES, Op.DIVIDE)
            return f"Math.round{code}" if scales else code
        match term.op:
            case Op.LET:
                return args[0]
            case Op.NOT:
                return f"!{args[0]}"
            case Op.IF:
                return f"({args[0]} ? {args[1]} : {args[2]})"
            case Op.DEFAULT:
                return f"({args[0]} != null ? {args[0]} : {args[1]})"
            case Op.REMAINDER:
                return f"(({args[0]} % {args[1]} + {args[1]}) % {args[1]})"
            case Op.FLOOR_DIVIDE:
                return f"Math.floor({args[0]} / {args[1]})"
            case Op.ABS | Op.MIN | Op.MAX if not term.type.is_text:
                return f"Math.{term.op}({', '.join(args)})"
            case Op.JOIN if all(arg.type.kind != "duration" for arg in term.args):
                return f"({' + '.join(args if term.args[0].type.is_text else [repr(''), *args])})"
            case Op.OBJECT:
                pairs = zip(map(json.dumps, term.value), args, strict=True)
                return f"({{{', '.join(f'{key}: {code}' for key, code in pairs)}}})"
        raise Unwritable(f"{quoted(term.text)} has no counterpart")
