"""Actions written as one line: assignments, and the methods of sets, timers, lists and maps."""

import ast

from statemachine.definition.datatypes import DURATION, STR, UNKNOWN, Type
from statemachine.definition.expressions import loops, operators
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionText
from statemachine.definition.expressions.templates import check_cases
from statemachine.definition.expressions.terms import ARITHMETIC, Checker, constant, kind_of_name
from statemachine.definition.listener import listener
from statemachine.definition.model import Action, Term
from statemachine.definition.ops import ActionOp, Op
from statemachine.definition.yaml.document import Node
from statemachine.errors import offer, quoted, suggestion

_ZEROS = {"int": 0, "float": 0.0, "duration": 0, "str": ""}
# In a variant's list of actions, it stands for those of the machine that it extends.
INHERITED = "inherited"
# What is done, to which variable, and with what arguments.
_Statement = tuple[str, Term, list[Term]]


def check_statement(text: str, scope: Scope, node: Node) -> Action:
    source = ExpressionText(text, node, statement=True)
    try:
        op, variable, args = _statement(source, scope)
    except ValueError as error:
        raise source.error(str(error)) from None
    return Action(ActionOp(op), variable.value, tuple(args), source.text, node.place)


def check_chosen_value(name: str, scope: Scope, node: Node) -> Action:
    """`{assign: NAME, cases: […]}`."""
    listener.get().refers("name", name, node["assign"])
    variable = _assignable(_variable(name, scope))
    wanted = None if variable.type.kind == "json" else variable.type
    value = check_cases(node["cases"], scope, wanted)
    return Action(ActionOp.ASSIGN, name, (value,), f"{name} = {value.text}", node.place)


def _statement(source: ExpressionText, scope: Scope) -> _Statement:
    def term(node: ast.AST) -> Term:
        return Checker(source).term(node, scope)

    def variable(node: ast.Name) -> Term:
        found = _variable(node.id, scope)
        listener.get().reads(source, node, found, scope)
        return found

    match source.tree:
        case ast.Assign([ast.Name() as target], value):
            return _assignment(variable(target), term(value))
        case ast.AugAssign(ast.Name() as target, op, value) if symbol := ARITHMETIC.get(type(op)):
            total = operators.arithmetic(symbol, term(target), term(value), source.text)
            return _assignment(variable(target), total)
        case ast.Assign([ast.Subscript(ast.Name() as target, key)], value):
            return _method(variable(target), "put", [term(key), term(value)], {})
        case ast.AugAssign(ast.Subscript(ast.Name() as target, key), op, value) if (
            symbol := ARITHMETIC.get(type(op))
        ):
            map_, at = variable(target), term(key)
            entry = _entry(map_, at, source.segment(source.tree.target))
            total = operators.arithmetic(symbol, entry, term(value), source.text)
            return _method(map_, "put", [at, total], {})
        case ast.Expr(ast.Call(ast.Attribute(ast.Name() as target, method), args, keywords)):
            named = {str(keyword.arg): term(keyword.value) for keyword in keywords}
            return _method(variable(target), method, [term(arg) for arg in args], named)
        case ast.Expr(ast.Name(name)) if name == INHERITED:
            raise ValueError(
                f"'{name}' is only for a variant's 'entry', 'exit', or the 'do' of a 'change'"
            )
        # These two are actions that are still being typed.
        case ast.Expr(ast.Name(name)):
            offer(name, _variables(scope))
        case ast.Expr(ast.Attribute(ast.Name(name), method)) if name in scope.names:
            offer(method, _methods(scope.names[name].type))
    raise ValueError(
        f"{quoted(source.text)} is not an action; assign a variable or call its method"
    )


def _variables(scope: Scope) -> list[str]:
    return [name for name, term in scope.names.items() if kind_of_name(term) == "var"]


def _variable(name: str, scope: Scope) -> Term:
    term = scope.names.get(name)
    if term is None:
        raise ValueError(f"unknown variable {quoted(name)}{suggestion(name, _variables(scope))}")
    if (kind := kind_of_name(term)) != "var":
        raise ValueError(f"'{name}' is a {kind}, and only a variable can change")
    return term


def _assignable(variable: Term) -> Term:
    if variable.type.kind in ("set", "timer"):
        methods = ", ".join(_methods(variable.type))
        raise ValueError(f"a {variable.type} is not assigned; use its methods: {methods}")
    return variable


def _assignment(variable: Term, value: Term) -> _Statement:
    return "assign", variable, [operators.expect(value, _assignable(variable).type)]


def _entry(map_: Term, key: Term, text: str) -> Term:
    """What `map[key] += …` adds to. A new key starts at zero or empty, as a variable does."""
    if map_.type.kind not in ("map", "unknown"):
        raise ValueError(f"'{map_.text}' is {map_.type}, and only a map's entries can change")
    item = (map_.type.item or UNKNOWN).required
    if item.kind == "list":
        return loops.map_method(map_, "get", [key, Term(Op.LIST, item, "[]")], text)
    if item.kind not in _ZEROS and item != UNKNOWN:
        raise ValueError(f"{quoted(text)} is {item}, so assign it with =")
    zero = Term(Op.CONST, item, "0", value=_ZEROS.get(item.kind))
    return Term(Op.DEFAULT, item, text, (loops.map_method(map_, "get", [key], text), zero))


def _methods(type_: Type) -> dict[str, dict[str, Type]]:
    """Each method's arguments. One that is optional, other than a stored value, may be left out."""
    key, item = type_.key or UNKNOWN, type_.item or UNKNOWN
    return {
        "set": {
            "add": {"member": STR, "lasting": DURATION.or_none, "note": STR.or_none},
            "mark": {"lasting": DURATION},
            "discard": {"member": STR},
            "clear": {},
        },
        "timer": {"start": {"lasting": DURATION}, "stop": {}, "pause": {}, "resume": {}},
        "list": {"append": {"value": item}, "clear": {}},
        "map": {"put": {"key": key, "value": item}, "discard": {"key": key}, "clear": {}},
    }.get(type_.kind, {})


def _method(variable: Term, method: str, args: list[Term], named: dict[str, Term]) -> _Statement:
    if variable.type == UNKNOWN:
        # Its declaration is already an error, so loading fails. CLEAR is only a placeholder.
        return ActionOp.CLEAR, variable, args
    methods = _methods(operators.present(variable).type)
    if method not in methods:
        hint = suggestion(method, methods)
        raise ValueError(f"'{variable.text}' is {variable.type} and has no {quoted(method)}{hint}")
    wanted = methods[method]
    omissible = {name for name, type_ in wanted.items() if type_.optional and name != "value"}
    given = dict.fromkeys(omissible, constant(None)) | dict(zip(wanted, args, strict=False)) | named
    if len(args) + len(named) > len(wanted) or set(given) != set(wanted):
        raise ValueError(f"write {variable.text}.{method}({', '.join(wanted)})")
    return method, variable, [operators.expect(given[name], wanted[name]) for name in wanted]
