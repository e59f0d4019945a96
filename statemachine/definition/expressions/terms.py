"""The allow-list: Python syntax to type-checked terms. Syntax with no case here is refused."""

import ast
from dataclasses import replace
from typing import Any

from statemachine import limits
from statemachine.definition.datatypes import (
    BOOL,
    DURATION,
    FLOAT,
    INT,
    NONE,
    STR,
    TIME,
    UNKNOWN,
    Type,
    literal,
)
from statemachine.definition.expressions import loops, operators
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionText
from statemachine.definition.listener import listener
from statemachine.definition.model import ROOT, Term
from statemachine.definition.names import unknown
from statemachine.definition.ops import BUILTINS, OF_AGENT, Op
from statemachine.definition.values import has_surrogate
from statemachine.definition.yaml.document import Node
from statemachine.errors import InputError, offer, quoted, suggestion

ARITHMETIC: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**",
}  # fmt: skip
_COMPARISONS: dict[type, str] = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not",
}  # fmt: skip
_YAML_WORDS = {"true": True, "false": False, "null": None}
# How each function is written. The last three have no `Op`, since they expand to other terms.
_FUNCTIONS = {name: builtin.usage for name, builtin in BUILTINS.items()} | {
    "covered": "covered()",
    "covered_except": "covered_except('overlay', …)",
    "str": "str(value)",
}
_PROPERTIES = {
    "timer": {"running": BOOL, "paused": BOOL, "done": BOOL, "remaining": DURATION},
    "set": {"notes": STR},
}
_NOW = Term(Op.NOW, TIME, "now")
# Stands for an expression whose fault has been reported.
FAULTY = Term(Op.CONST, UNKNOWN, "")
# No name joins these, or a machine that has it would stop loading. Its own function wins instead.
RESERVED = {"event", "now", *_YAML_WORDS, "active", "default", "len", "max", "min", "round", "str"}


def constant(value: Any, text: str | None = None) -> Term:
    text = str(value) if text is None else text
    if isinstance(value, str):
        if has_surrogate(value):
            raise ValueError(
                "this text has half of a Unicode surrogate pair; write the character itself"
            )
        return Term(Op.CONST, literal(value), text, value=value)
    type_ = {bool: BOOL, int: INT, float: FLOAT, type(None): NONE}.get(type(value))
    if type_ is None or (type_.is_number and not abs(value) <= limits.LARGEST_NUMBER):
        raise ValueError(f"{quoted(text)} is not a value that an expression can hold")
    return Term(Op.CONST, type_, text, value=value)


def check_expression(text: str, scope: Scope, node: Node, start: int = 0) -> Term:
    source = ExpressionText(text, node, start)
    return Checker(source).term(source.tree, scope)


def check_duration(text: str, scope: Scope, node: Node) -> Term:
    """A duration as a host may write it, such as `1h 30m`, or else an expression."""
    try:
        return operators.duration(text, text)
    except InputError:
        return operators.expect(check_expression(text, scope, node), DURATION)


def kind_of_name(term: Term) -> str:
    """What a message calls the thing that a name stands for."""
    if term.op == Op.VAR and term.value != term.text:
        return "calendar"
    return "loop's member" if term.op == Op.LOCAL else term.op


def is_too_large(term: Term) -> bool:
    return term.size > limits.EXPRESSION_TERMS or term.height > limits.EXPRESSION_NESTING


def _covered(excepted: list[Term], scope: Scope, text: str) -> Term:
    """Whether any other overlay is open and covers an active state, in terms of `active()`."""

    def active(path: str) -> Term:
        return Term(Op.ACTIVE, BOOL, f"active('{path}')", value=path)

    overlays = dict(scope.overlays)
    for term in excepted:
        if term.op != Op.CONST or term.value not in tuple(scope.overlays):
            hint = suggestion(str(term.value), scope.overlays)
            raise ValueError(f"expected an overlay's name in quotes, found {term.text}{hint}")
        overlays.pop(term.value, None)
    tests = []
    for name, paths in overlays.items():
        if ROOT in paths:
            tests.append(active(name))
        elif paths:
            tests.append(_joined(Op.AND, [active(name), _joined(Op.OR, list(map(active, paths)))]))
    return replace(_joined(Op.OR, tests) if tests else constant(False), text=text)


def _joined(op: Op, tests: list[Term]) -> Term:
    text = f"({f' {op} '.join(test.text for test in tests)})"
    return Term(op, BOOL, text, tuple(tests)) if len(tests) > 1 else tests[0]


class Checker:
    def __init__(self, source: ExpressionText) -> None:
        self._source = source

    def term(self, node: ast.AST, scope: Scope) -> Term:
        try:
            term = self._term(node, scope, self._source.segment(node))
        except ValueError as error:
            raise self._source.error(str(error), node) from None
        if is_too_large(term):
            raise self._source.error("with each let expanded, this expression is too large", node)
        listener.get().reads(self._source, node, term, scope)
        if term in scope.present:
            return replace(term, type=term.type.required, is_narrowed=True)
        return term

    def _other_words(self, scope: Scope) -> dict[str, str]:
        """What may stand where a name does, each with how it is written."""
        words = _FUNCTIONS | {word: word for word in (*_YAML_WORDS, *scope.functions)}
        return words if scope.fields is None else words | {"event": "event.field"}

    def _term(self, node: ast.AST, scope: Scope, text: str) -> Term:
        match node:
            case ast.Constant(value):
                return constant(value, text)
            case ast.Name():
                return self._name(text, scope)
            case ast.Attribute(ast.Name("event"), name):
                return self._field(name, scope, text)
            case ast.Attribute(owner, name):
                return self._member(self.term(owner, scope), name, text)
            case ast.Subscript(owner, key):
                return self._index(self.term(owner, scope), self.term(key, scope), text)
            case ast.List(items) | ast.Tuple(items):
                return operators.listed(tuple(self.term(item, scope) for item in items), text)
            case ast.UnaryOp(ast.Not(), operand):
                return Term(Op.NOT, BOOL, text, (operators.condition(self.term(operand, scope)),))
            case ast.UnaryOp(ast.USub(), operand):
                return self._negative(self.term(operand, scope), text)
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                one, other = self.term(left, scope), self.term(right, scope)
                return operators.arithmetic(ARITHMETIC[type(op)], one, other, text)
            case ast.BoolOp():
                return self._logic(node, scope, text)
            case ast.Compare():
                return self._comparison(node, scope, text)
            case ast.IfExp():
                return self._conditional(node, scope, text)
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node, scope, text)
            case ast.Call(ast.Attribute(owner, name), args, []):
                given = [self.term(arg, scope) for arg in args]
                return loops.map_method(self.term(owner, scope), name, given, text)
            case ast.Call(ast.Name(name), args, []):
                return self._call(name, [self.term(arg, scope) for arg in args], scope, text)
        raise ValueError(f"{quoted(text)} is not part of the expression language")

    def _name(self, name: str, scope: Scope) -> Term:
        if name[0].isdigit():
            return operators.duration(name, name)
        if name in _YAML_WORDS:
            return constant(_YAML_WORDS[name], name)
        if name == "event":
            raise ValueError("'event' needs a field, as in event.run")
        term = _NOW if name == "now" else scope.names.get(name)
        if term is None:
            hint = suggestion(name, [*scope.names, "now"])
            offer(name, self._other_words(scope))
            if name in (scope.fields or {}):
                hint = f"; did you mean 'event.{name}'?"
            raise ValueError(f"unknown name {quoted(name)}{hint}")
        if scope.on_arrival and term.ops & OF_AGENT:
            raise ValueError(f"a derived field reads only the event and parameters, not '{name}'")
        return term

    def _field(self, name: str, scope: Scope, text: str) -> Term:
        if scope.fields is None:
            raise ValueError(
                f"there is no event here, so {quoted(text)} cannot be read;"
                " read it in a rule that has 'on', or save it in a variable"
            )
        if name not in scope.fields:
            raise ValueError(
                f"the event has no field {quoted(name)}{suggestion(name, scope.fields)}"
            )
        if scope.fields[name].transient and not scope.on_arrival:
            raise ValueError(f"'{text}' is transient: only a derived field can read it")
        return Term(Op.FIELD, scope.fields[name].type, text, value=name)

    def _member(self, owner: Term, name: str, text: str) -> Term:
        properties = _PROPERTIES.get(owner.type.kind, {})
        fields = {field.name: field.type for field in operators.present(owner).type.fields}
        if name in properties:
            # It has `now` as a part, so that every check for a reading of the clock finds it.
            parts = (owner, _NOW) if name == "remaining" else (owner,)
            return Term(Op(name), properties[name], text, parts)
        if name in fields or owner.type == UNKNOWN:
            return Term(Op.MEMBER, fields.get(name, UNKNOWN), text, (owner,), name)
        hint = suggestion(name, [*properties, *fields])
        if owner.op == Op.NOW:
            hint = "; for days and hours, declare a calendar under 'calendars' and test its name"
        raise ValueError(f"{quoted(owner.text)} is {owner.type} and has no {quoted(name)}{hint}")

    def _index(self, owner: Term, key: Term, text: str) -> Term:
        type_ = operators.present(owner).type
        if type_.item is None and type_ != UNKNOWN:
            raise ValueError(f"{quoted(owner.text)} is {type_}, not a list or a map")
        if type_.item == UNKNOWN:
            raise ValueError(f"{quoted(owner.text)} is empty, so it has no item to take")
        key = operators.expect(key, type_.key or INT) if type_.item else key
        return Term(Op.INDEX, type_.item or UNKNOWN, text, (owner, key))

    def _negative(self, operand: Term, text: str) -> Term:
        if operand.op == Op.CONST and operand.type.is_number:
            return constant(-operand.value, text)
        return operators.arithmetic("*", constant(-1), operand, text)

    def _logic(self, node: ast.BoolOp, scope: Scope, text: str) -> Term:
        is_and = isinstance(node.op, ast.And)
        args = []
        for value in node.values:
            args.append(self.term(value, scope))
            scope = scope.given(args[-1], holds=is_and)
        if not is_and and all(arg.type.is_text for arg in args):
            # `event.note or 'No details'` picks the first text that is not empty.
            return Term(Op.OR, STR.or_none if args[-1].type.optional else STR, text, tuple(args))
        return Term(Op.AND if is_and else Op.OR, BOOL, text, tuple(map(operators.condition, args)))

    def _comparison(self, node: ast.Compare, scope: Scope, text: str) -> Term:
        terms = [self.term(operand, scope) for operand in (node.left, *node.comparators)]
        symbols = [_COMPARISONS[type(op)] for op in node.ops]
        if len(symbols) == 1:
            return operators.comparison(symbols[0], terms[0], terms[1], text)
        links = (
            operators.comparison(symbol, left, right, f"{left.text} {symbol} {right.text}")
            for symbol, left, right in zip(symbols, terms, terms[1:], strict=False)
        )
        return Term(Op.AND, BOOL, text, tuple(links))

    def _conditional(self, node: ast.IfExp, scope: Scope, text: str) -> Term:
        test = operators.condition(self.term(node.test, scope))
        then = self.term(node.body, scope.given(test))
        otherwise = self.term(node.orelse, scope.given(test, holds=False))
        branches, type_ = operators.unified([then, otherwise])
        return Term(Op.IF, type_, text, (test, *branches))

    def _comprehension(
        self, node: ast.ListComp | ast.GeneratorExp, scope: Scope, text: str
    ) -> Term:
        loop = node.generators[0]
        if len(node.generators) > 1 or loop.is_async or not isinstance(loop.target, ast.Name):
            raise ValueError("write one 'for' with one name, as in [x for x in items if test]")
        name = self._source.segment(loop.target)
        member, scope = loops.over(self.term(loop.iter, scope), name, scope)
        tests = []
        for test in loop.ifs:
            tests.append(operators.condition(self.term(test, scope)))
            scope = scope.given(tests[-1])
        value = self.term(node.elt, scope)
        if value.type.kind in ("set", "timer"):
            raise ValueError(f"a list cannot hold a {value.type.kind}")
        return Term(Op.EACH, Type("list", item=value.type), text, (member, value, *tests))

    def _call(self, name: str, args: list[Term], scope: Scope, text: str) -> Term:
        if name in _FUNCTIONS and (name in RESERVED or name not in scope.functions):
            return self._builtin(name, args, scope, text)
        function = scope.functions.get(name)
        if function is None:
            raise ValueError(unknown("function", name, [*_FUNCTIONS, *scope.functions]))
        if len(args) != len(function.args):
            raise ValueError(f"write {name}({', '.join(field.name for field in function.args)})")
        checked = map(operators.expect, args, (field.type for field in function.args))
        return Term(Op.CALL, function.returns, text, tuple(checked), name)

    def _builtin(self, name: str, args: list[Term], scope: Scope, text: str) -> Term:
        builtin = BUILTINS.get(name)
        if builtin and builtin.gives and len(args) == len(builtin.takes):
            checked = map(operators.expect, args, builtin.takes)
            return Term(Op(name), builtin.gives, text, tuple(checked))
        match name, args:
            case "active", [Term(op=Op.CONST, value=str(state))] if not scope.on_arrival:
                return Term(Op.ACTIVE, BOOL, text, value=scope.find_state(state))
            case ("covered", []) | ("covered_except", [_, *_]) if not scope.on_arrival:
                return _covered(args, scope, text)
            case "default", [value, fallback]:
                terms, type_ = operators.unified([operators.none_if_missing(value), fallback])
                type_ = type_ if fallback.type.optional else type_.required
                return Term(Op.DEFAULT, type_, text, terms)
            case "len", [collection]:
                operators.member_type(operators.present(collection))
                return Term(Op(name), INT, text, (collection,))
            case (("min" | "max"), [_, _, *_]):
                terms, type_ = operators.unified([operators.present(arg) for arg in args])
                return Term(Op(name), type_, text, tuple(map(operators.ordered, terms)))
            case "str", [value]:
                return Term(Op.JOIN, STR, text, (value,))
            case "abs", [number]:
                size = operators.expect(number, DURATION if number.type == DURATION else FLOAT)
                return Term(Op(name), size.type, text, (size,))
            case (("all" | "any" | "sum"), [collection]):
                return loops.aggregate(name, collection, scope, text)
        raise ValueError(f"write {_FUNCTIONS[name]}")
