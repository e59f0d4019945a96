"""YAML values in which `{expression}` is filled in, and the `cases` that choose among them."""

import re
from collections.abc import Iterator

from statemachine.definition.datatypes import JSON, STR, UNKNOWN, Type
from statemachine.definition.expressions import operators
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionError, template_parts
from statemachine.definition.expressions.terms import check_expression, constant, is_too_large
from statemachine.definition.listener import listener
from statemachine.definition.model import Term
from statemachine.definition.ops import Op
from statemachine.definition.values import format_value
from statemachine.definition.yaml.document import Node
from statemachine.errors import quoted, suggestion

_CASE_KEYS = ("when", "then")
_FORMAT = re.compile(r":([^:'\"\])]*)$")
_NUMBER_FORMAT = re.compile(r"\+?(0?\d{1,2})?,?(\.\d{1,2}[f%]|d)|,")


def check_template(value: object, scope: Scope, node: Node, wanted: Type | None = None) -> Term:
    """A lone `{expression}` keeps its type. With no `wanted`, any JSON value will do."""
    wanted = None if wanted and wanted.kind == "json" else wanted
    if isinstance(value, dict) and "cases" in value and (wanted or _is_choice(node, scope)):
        if others := value.keys() - {"cases"}:
            raise ValueError(
                f"'cases' cannot have other keys beside it; remove {quoted(min(others))}"
            )
        return check_cases(node["cases"], scope, wanted)
    if wanted and wanted.kind == "str":
        value = _as_spelt(value, node)
    term = _filled(value, scope, node)
    if wanted is None:
        return term
    if wanted.kind == "str" and not term.type.is_text:
        return Term(Op.JOIN, STR, term.text, (term,))
    return operators.expect(term, wanted)


def check_cases(node: Node, scope: Scope, wanted: Type | None) -> Term:
    """The `then` of the first `when` that holds, as a chain of conditionals.

    The values may differ in type if none is `wanted`. With UNKNOWN they share one, whatever it is.
    """
    tests: list[Term] = []
    values: list[Term] = []
    for case in _cases(node):
        test = _condition(case["when"], scope) if "when" in case.entries else None
        if test:
            tests.append(test)
        values.append(_outcome(case["then"], scope.given(test), wanted))
        scope = scope.given(test, holds=False)
    if len(values) == len(tests):
        if wanted and not wanted.optional and wanted != UNKNOWN:
            raise ValueError("a value is needed here, so end with a case that has no 'when'")
        values.append(constant(None))
    if wanted == UNKNOWN:
        values = list(operators.unified(values)[0])
    whole = values.pop()
    for test, value in reversed(list(zip(tests, values, strict=True))):
        whole = _conditional(test, value, whole, wanted)
        if is_too_large(whole):
            raise ValueError("with each let expanded, these cases are too many or too large")
    return whole


def expressions_in(node: Node) -> Iterator[str]:
    """The text of each expression in some `cases`."""
    for key, child in node.entries.items():
        yield from [str(child.value)] if key == "when" else expressions_in(child)
    if isinstance(node.value, list):
        for child in node.value:
            yield from expressions_in(child)
    elif isinstance(node.value, str):
        parts = template_parts(node.value, node)
        yield from (_FORMAT.sub("", text) for text, offset in parts if offset is not None)


def _as_spelt(value: object, node: Node) -> object:
    """Keeps `1.10` or `007` as text, in the node too, since a store saves the node's value."""
    if node.spelling and isinstance(node.value, int | float):
        shown = value if isinstance(value, str) else format_value(constant(value).type, value)
        if shown != node.spelling.text:
            value = node.value = node.spelling.text
    return value


def _cases(node: Node) -> list[Node]:
    if not isinstance(node.value, list) or not node.value:
        raise ExpressionError("write the cases as a list of {when, then}", node.heading)
    for case in node.items:
        for key, item in case.entries.items():
            if key not in _CASE_KEYS:
                hint = suggestion(key, _CASE_KEYS)
                if item.value is None and "did you mean" not in hint:
                    hint = "; inside { }, quote text that holds a comma"
                raise ExpressionError(f"unknown key {quoted(key)}{hint}", item.heading)
        if "then" not in case.entries:
            raise ExpressionError("a case needs a 'then'", case.place)
        if "when" not in case.entries and case is not node.value[-1]:
            raise ExpressionError("only the last case may have no 'when'", case.place)
    return node.items


def _is_choice(node: Node, scope: Scope) -> bool:
    """Where any JSON may stand, `cases` is an ordinary key unless it holds a real condition."""
    cases = node["cases"].value
    if len(node.entries) > 1 or not isinstance(cases, list):
        return False
    if any(case.entries.keys() - {"when"} != {"then"} for case in cases):
        return False
    return any(_is_condition(case["when"], scope) for case in cases if "when" in case.entries)


def _is_condition(node: Node, scope: Scope) -> bool:
    try:
        return _condition(node, scope).op != Op.CONST
    except ExpressionError:
        return False


def _condition(node: Node, scope: Scope) -> Term:
    try:
        if not isinstance(node.value, str | bool):
            raise ValueError(f"expected a condition, found {quoted(node.plain())}")
        return operators.condition(check_expression(str(node.value), scope, node))
    except ValueError as error:
        raise ExpressionError(str(error), node.place) from None


def _outcome(node: Node, scope: Scope, wanted: Type | None) -> Term:
    try:
        if node.value is None:
            return operators.expect(constant(None), wanted or UNKNOWN)
        return check_template(node.plain(), scope, node, wanted)
    except ValueError as error:
        raise ExpressionError(str(error), node.place) from None


def _conditional(test: Term, then: Term, otherwise: Term, wanted: Type | None) -> Term:
    try:
        (then, otherwise), type_ = operators.unified([then, otherwise])
    except ValueError:
        type_ = wanted or JSON
    first = f"({then.text})" if then.op == Op.IF else _as_expression(then)
    text = f"{first} if {test.text} else {_as_expression(otherwise)}"
    return Term(Op.IF, type_, text, (test, then, otherwise))


def _as_expression(term: Term) -> str:
    """The term's text, in quotes if it was written as a template rather than an expression."""
    is_words = term.value == term.text if term.op == Op.CONST else term.op == Op.JOIN
    return repr(term.text) if is_words and (term.op == Op.CONST or "{" in term.text) else term.text


def _filled(value: object, scope: Scope, node: Node) -> Term:
    if isinstance(value, list):
        items = tuple(check_template(item, scope, node[i]) for i, item in enumerate(value))
        return operators.listed(items, str(value), mixed=True)
    if isinstance(value, dict):
        if len(value) == 1 and None in value.values():
            raise ValueError(f'quote text that starts with {{, as in "{{{next(iter(value))}}}"')
        items = tuple(check_template(item, scope, node[key]) for key, item in value.items())
        return Term(Op.OBJECT, JSON, str(value), items, tuple(value))
    if not isinstance(value, str):
        return constant(value)
    parts = [
        constant(text) if offset is None else _placeholder(text, scope, node, offset)
        for text, offset in template_parts(value, node)
    ]
    if parts[0].value == value:
        listener.get().spells(parts[0], node)
    return parts[0] if len(parts) == 1 else Term(Op.JOIN, STR, value, tuple(parts))


def _placeholder(text: str, scope: Scope, node: Node, offset: int) -> Term:
    found = _FORMAT.search(text)
    term = check_expression(text[: found.start()] if found else text, scope, node, offset)
    if not found:
        return term
    if not _NUMBER_FORMAT.fullmatch(found[1]):
        message = f"unknown format {quoted(found[1])}; write one such as .2f, .0%, ,d or 02d"
        raise ExpressionError(message, node.place_at(offset + found.start(1)))
    number = operators.expect(term, Type("int" if found[1].endswith("d") else "float"))
    return Term(Op.FORMAT, STR, text, (number,), found[1])
