"""Going through a collection: `for_each`, comprehensions, `all`, `any`, `sum`, a map's methods."""

import ast
from dataclasses import replace

from statemachine import limits
from statemachine.definition.datatypes import BOOL, INT, STR, UNKNOWN, Type
from statemachine.definition.expressions import operators
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.model import Term
from statemachine.definition.names import is_identifier
from statemachine.definition.ops import Op
from statemachine.errors import quoted, suggestion

_MAP_METHODS = {"get": "get(key) or get(key, fallback)", "keys": "keys()", "values": "values()"}


def over(collection: Term, name: str, scope: Scope) -> tuple[Term, Scope]:
    """The term for each member in turn, and the scope in which it has this name.

    It hides any other name, so that what a variant declares cannot break a loop in the original.
    """
    is_name = is_identifier(name) and name.strip("_")
    if not is_name or name in ("event", "now", "true", "false", "null"):
        raise ValueError(
            f"{quoted(name)} cannot name a loop variable; choose another name, such as item"
        )
    if scope.loops >= limits.LOOP_NESTING:
        raise ValueError(f"loops nest deeper than {limits.LOOP_NESTING} levels")
    members = _as_list(collection)
    member = Term(Op.LOCAL, members.type.item or UNKNOWN, name, (members,), scope.loops)
    return member, replace(scope.with_name(member), loops=scope.loops + 1)


def _as_list(collection: Term) -> Term:
    type_ = operators.present(collection).type
    if type_.kind in ("set", "map"):
        return Term(Op.KEYS, Type("list", item=type_.key or STR), collection.text, (collection,))
    if type_.kind not in ("list", "unknown"):
        raise ValueError(f"{quoted(collection.text)} is {type_}, not a list, a set or a map")
    if type_.item == UNKNOWN and collection.op == Op.LIST and not collection.args:
        raise ValueError(f"{quoted(collection.text)} is empty, so it has no members")
    return collection


def aggregate(name: str, collection: Term, scope: Scope, text: str) -> Term:
    """`all`, `any` or `sum`. Its one argument is always a comprehension."""
    if collection.op != Op.EACH:
        member, _ = over(collection, "member", scope)
        member = replace(member, text=f"a member of {collection.text}")
        collection = Term(Op.EACH, member.args[0].type, collection.text, (member, member))
    value = collection.args[1]
    if name != "sum":
        operators.condition(value)
        return Term(Op(name), BOOL, text, (collection,))
    kind = operators.present(value).type.kind
    if kind not in ("bool", "int", "float", "duration", "unknown"):
        raise ValueError(f"{quoted(value.text)} is {value.type}, which cannot be summed")
    return Term(Op(name), INT if kind == "bool" else value.type, text, (collection,))


def map_method(owner: Term, name: str, args: list[Term], text: str) -> Term:
    type_ = operators.present(owner).type
    if type_ == UNKNOWN:
        return Term(Op.CONST, UNKNOWN, text)
    if type_.kind == "set" and name == "note":
        if len(args) != 1:
            raise ValueError(f"write {owner.text}.note(member)")
        return Term(Op.NOTES, STR, text, (owner, operators.expect(args[0], STR)))
    if not (type_.key and type_.item) or name not in _MAP_METHODS:
        hint = suggestion(name, _MAP_METHODS) if type_.key else ""
        raise ValueError(
            f"{quoted(owner.text)} is {type_} and has no {quoted(name)} in an expression{hint}"
        )
    match name, args:
        case "keys" | "values", []:
            item = type_.key if name == "keys" else type_.item
            return Term(Op(name), Type("list", item=item), text, (owner,))
        case "get", [key]:
            return Term(Op.GET, type_.item.or_none, text, (owner, operators.expect(key, type_.key)))
        case "get", [key, fallback]:
            (_, fallback), either = operators.unified([Term(Op.INDEX, type_.item, text), fallback])
            return Term(Op(name), either, text, (owner, operators.expect(key, type_.key), fallback))
    raise ValueError(f"write {owner.text}.{_MAP_METHODS[name]}")


def free_names(node: ast.AST) -> set[ast.Name]:
    """The names that an expression takes from outside itself."""
    match node:
        case ast.Name():
            return {node}
        case ast.Call(ast.Name(), args):
            return {name for arg in args for name in free_names(arg)}
        case ast.ListComp(value, [loop]) | ast.GeneratorExp(value, [loop]):
            own = {name.id for name in free_names(loop.target)}
            inside = free_names(value).union(*map(free_names, loop.ifs))
            return free_names(loop.iter) | {name for name in inside if name.id not in own}
    return {name for child in ast.iter_child_nodes(node) for name in free_names(child)}
