"""What each operator accepts and gives. Every function raises ValueError on a misfit."""

from dataclasses import replace

from statemachine import limits
from statemachine.definition.datatypes import (
    BOOL,
    DURATION,
    FLOAT,
    INT,
    JSON,
    NONE,
    STR,
    TIME,
    UNKNOWN,
    Type,
    common,
    fits,
)
from statemachine.definition.listener import listener
from statemachine.definition.model import Term
from statemachine.definition.names import unknown
from statemachine.definition.ops import Op
from statemachine.errors import quoted
from statemachine.times import parse_duration

_TIME_ARITHMETIC = {
    ("duration", "+", "duration"): DURATION,
    ("duration", "-", "duration"): DURATION,
    ("duration", "%", "duration"): DURATION,
    ("duration", "/", "duration"): FLOAT,
    ("duration", "*", "number"): DURATION,
    ("number", "*", "duration"): DURATION,
    ("duration", "/", "number"): DURATION,
    ("time", "+", "duration"): TIME,
    ("duration", "+", "time"): TIME,
    ("time", "-", "duration"): TIME,
    ("time", "-", "time"): DURATION,
}


def adapted(term: Term, wanted: Type) -> Term:
    """Reads a literal such as `90` or `'90s'` as a duration where one is wanted."""
    is_literal = term.op == Op.CONST and (term.type.is_number or term.type.is_text)
    if wanted.kind == "duration" and is_literal:
        return duration(term.value, term.text)
    return term


def duration(value: object, text: str) -> Term:
    return Term(Op.CONST, DURATION, text, value=parse_duration(value))


def expect(term: Term, wanted: Type) -> Term:
    term = adapted(term, wanted)
    listener.get().meets(term, wanted)
    if fits(term.type, wanted):
        return term
    if fits(term.type.required, wanted) and term.type.kind != "none":
        raise _may_be_missing(term)
    _check_spelling(term.type, wanted)
    _check_spelling(term.type.item or UNKNOWN, wanted.item or UNKNOWN)
    raise ValueError(f"expected {wanted}, but {quoted(term.text)} is {term.type}")


def present(term: Term) -> Term:
    if term.type.optional:
        raise _may_be_missing(term)
    return term


def none_if_missing(term: Term) -> Term:
    """The term, but None where it takes a key or a position that is missing."""
    tests: list[Term] = []
    part = term
    while part.op in (Op.INDEX, Op.MEMBER, Op.LET) and part.args:
        if part.op == Op.INDEX:
            tests[:0] = _has_entry(*part.args)
        part = part.args[0]
    if not tests:
        return term
    test = Term(Op.AND, BOOL, term.text, tuple(tests)) if len(tests) > 1 else tests[0]
    return Term(Op.IF, term.type.or_none, term.text, (test, term, Term(Op.CONST, NONE, "None")))


def _has_entry(owner: Term, key: Term) -> list[Term]:
    if owner.type.kind == "map":
        return [Term(Op.IN, BOOL, f"{key.text} in {owner.text}", (key, owner))]
    size = Term(Op.LEN, INT, f"len({owner.text})", (owner,))
    lowest = Term(Op.MINUS, INT, f"-{size.text}", (Term(Op.CONST, INT, "0", value=0), size))
    return [
        Term(Op.LESS, BOOL, f"{key.text} < {size.text}", (key, size)),
        Term(Op.AT_LEAST, BOOL, f"{key.text} >= {lowest.text}", (key, lowest)),
    ]


def condition(term: Term) -> Term:
    """A bool; or text, a collection or an optional value, which holds unless it is empty."""
    kind = term.type.kind
    if kind == "timer":
        raise ValueError(
            f"a timer is not a condition; write {term.text}.running or {term.text}.done"
        )
    if kind in ("int", "float", "duration", "time"):
        hint = f"write '{term.text} is not None' or " if term.type.optional else ""
        raise ValueError(f"{quoted(term.text)} is {term.type}, not a condition; {hint}compare it")
    if kind == "enum" and not term.type.optional:
        raise ValueError(f"{quoted(term.text)} is {term.type}, not a condition; compare it")
    return term


def unified(terms: list[Term]) -> tuple[tuple[Term, ...], Type]:
    """Terms that must share a type, such as the branches of a conditional, and that type."""
    if any(term.type.kind == "duration" for term in terms):
        terms = [adapted(term, DURATION) for term in terms]
    shared = terms[0].type
    for term in terms[1:]:
        joined = common(shared, term.type)
        if joined is None:
            raise ValueError(
                f"{quoted(term.text)} is {term.type}, but the values before it are {shared};"
                " give them all one type"
            )
        shared = joined
    return tuple(terms), shared


def listed(items: tuple[Term, ...], text: str, *, mixed: bool = False) -> Term:
    try:
        items, item_type = unified(list(items)) if items else ((), UNKNOWN)
    except ValueError:
        if mixed:
            return Term(Op.LIST, JSON, text, items)
        raise
    return Term(Op.LIST, Type("list", item=item_type), text, items)


def arithmetic(symbol: str, left: Term, right: Term, text: str) -> Term:
    if symbol in "+-" and {left.type.kind, right.type.kind} & {"duration", "time"}:
        left, right = adapted(left, DURATION), adapted(right, DURATION)
    one, other = present(left).type, present(right).type
    kinds = ["number" if type_.is_number else type_.kind for type_ in (one, other)]
    result = _TIME_ARITHMETIC.get((kinds[0], symbol, kinds[1]))
    if "unknown" in kinds:
        result = UNKNOWN
    elif one.is_number and other.is_number:
        result = INT if one == other == INT and symbol != "/" else FLOAT
        if symbol == "**" and result == INT and right.op == Op.CONST:
            if right.value >= limits.LARGEST_NUMBER.bit_length():
                raise ValueError(
                    f"{quoted(text)} would exceed the largest number allowed,"
                    f" {limits.LARGEST_NUMBER:,}"
                )
            result = FLOAT if right.value < 0 else INT
    elif symbol == "+" and one.is_text and other.is_text:
        return Term(Op.JOIN, STR, text, (left, right))
    elif symbol == "+" and one.kind == "list":
        result = common(one, other)
    if result is None:
        hint = "; make text with str()" if one.is_text or other.is_text else ""
        raise ValueError(f"cannot compute {one} {symbol} {other} in {quoted(text)}{hint}")
    return Term(Op(symbol), result, text, (left, right))


def comparison(symbol: str, left: Term, right: Term, text: str) -> Term:
    if symbol in ("==", "!=") and right.type.kind == "none":
        symbol = "is" if symbol == "==" else "is not"
    if symbol in ("is", "is not"):
        if right.type.kind != "none":
            raise ValueError(f"'{symbol}' only tests for None; write == or !=")
    elif symbol in ("in", "not in"):
        _check_comparable(left, replace(right, type=member_type(present(right))))
        left = expect(left, STR) if right.type.is_text else left
    else:
        left, right = adapted(left, right.type), adapted(right, left.type)
        _check_comparable(left, right)
        if symbol not in ("==", "!="):
            ordered(present(left))
            ordered(present(right))
    return Term(Op(symbol), BOOL, text, (left, right))


def ordered(term: Term) -> Term:
    if term.type.kind not in ("int", "float", "duration", "time", "str", "unknown"):
        if term.type.is_text and not term.type.name:
            return term
        raise ValueError(
            f"{quoted(term.text)} is {term.type}, which cannot be compared by size; use == or !="
        )
    return term


def member_type(collection: Term) -> Type:
    type_ = collection.type
    if type_.kind == "set" or type_.is_text:
        return STR
    if found := type_.key or type_.item or (UNKNOWN if type_ == UNKNOWN else None):
        return found
    raise ValueError(f"{quoted(collection.text)} is {type_}, which has no members")


def _check_comparable(left: Term, right: Term) -> None:
    listener.get().meets(left, right.type)
    listener.get().meets(right, left.type)
    if left.type.kind in ("set", "timer") or common(left.type, right.type) is None:
        raise ValueError(
            f"cannot compare {quoted(left.text)}, which is {left.type}, with {right.type}"
        )
    for one, other in ((left.type, right.type), (right.type, left.type)):
        if other.name and not one.name:
            _check_spelling(one, other)


def _check_spelling(given: Type, wanted: Type) -> None:
    if given.kind == wanted.kind == "enum":
        for value in given.values:
            if value not in wanted.values:
                noun = "reason" if wanted.name == "Reason" else wanted.required
                raise ValueError(unknown(noun, value, wanted.values))


def _may_be_missing(term: Term) -> ValueError:
    return ValueError(
        f"{quoted(term.text)} may be None; test it with 'is not None', or use default()"
    )
