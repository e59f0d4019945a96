"""Simple ECMAScript expressions to ours. What would mean something else here is not read."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from statemachine import limits
from statemachine.errors import quoted
from statemachine.exchange.writing import field_name

# The field in which an event gives its own name.
EVENT_NAME = "event_name"
_EVENT = re.compile(r"""\b_event\b(?:\.data\.(\w+)|\.data\[['"](\w+)['"]\]|\.(\w+))?""")
_TOKEN = re.compile(
    rf"""{_EVENT.pattern}|In\(\s*[^'"()\s]+\s*\)|"""
    r"""(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[\w$]+|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
    r"|[=!]==?|[<>]=?|&&|\|\||\+\+|--|\S"
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]{1,6}\}|x[0-9a-fA-F]{2}|.)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
_WORDS = {"true": True, "false": False, "null": None, "undefined": None}
# How tightly each operator binds: in ECMAScript, and then here.
_BINDING = {
    "||": 1, "&&": 2, "==": 3, "!=": 3, "===": 3, "!==": 3, "<": 4, "<=": 4, ">": 4, ">=": 4,
    "+": 5, "-": 5, "*": 6, "/": 6, "%": 6,
}  # fmt: skip
_IF, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _ATOM = range(8)
_NUMBERS = {"int", "float"}


class Value(NamedTuple):
    """An expression of ours. `kind` is a type's name, `none`, or `truth` for a mere condition."""

    text: str
    kind: str
    binding: int = _ATOM
    optional: bool = False
    # Holds the value of a literal.
    constant: tuple[Any, ...] = ()

    def at(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    @property
    def number(self) -> str:
        if self.kind not in _NUMBERS:
            raise ValueError(f"{self.kind} is not a number")
        return defined(self).at(_SUM)


def event_fields(code: str) -> list[str]:
    """The fields that stand for what the code reads of `_event`. All its data is `data`."""
    fields = []
    for found in _EVENT.finditer(code):
        word = found[1] or found[2] or (EVENT_NAME if found[3] == "name" else found[3])
        fields += [field_name(word)] if word else [EVENT_NAME, "data"]
    return fields


def compared_names(code: str) -> list[str]:
    return re.findall(r"""_event\.name\s*[=!]==?\s*['"]([^'"]+)""", code)


def literal(value: Any) -> Value:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return Value(text, "none" if value is None else type(value).__name__, constant=(value,))


def shared_kind(one: str, other: str) -> str:
    kinds = {one, other} - {"none"}
    if kinds == _NUMBERS:
        return "float"
    if "truth" in kinds:
        raise ValueError("&& and || give a value only between booleans")
    if len(kinds) > 1:
        raise ValueError(f"{one} and {other} cannot be mixed")
    return kinds.pop() if kinds else "none"


def truth(value: Value) -> Value:
    if value.constant:
        return literal(bool(value.constant[0]))
    if value.kind in _NUMBERS:
        return Value(f"{defined(value).at(_SUM)} != 0", "bool", _COMPARISON)
    return literal(False) if value.kind == "none" else value


def as_text(value: Value) -> Value:
    return value if value.kind == "str" else Value(f"str({value.text})", "str")


class Translation:
    """One expression. `value` is the result. Raises ValueError."""

    def __init__(
        self,
        text: str,
        variables: Mapping[str, Value],
        find_state: Callable[[str], str],
        find_field: Callable[[str], Value],
    ) -> None:
        if len(text) > limits.EXPRESSION_LENGTH:
            raise ValueError(f"this is longer than {limits.EXPRESSION_LENGTH:,} characters")
        self._variables, self._find_state, self._find_field = variables, find_state, find_field
        tokens = [found[0] for found in _TOKEN.finditer(text.strip().removesuffix(";"))]
        self._tokens = ["", *reversed(tokens)]
        self._depth = 0
        # True if it calculates with a variable that may be undefined, which counts as empty here.
        self.assumes_defined = False
        self.value = self._conditional()
        self._expect("")

    def _accept(self, token: str) -> bool:
        if found := self._tokens[-1] == token:
            self._tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise _unexpected(self._tokens[-1])

    def _conditional(self) -> Value:
        test = self._binary(1)
        if not self._accept("?"):
            return test
        then = self._nested(self._conditional)
        self._expect(":")
        otherwise = self._nested(self._conditional)
        if test.text == f"{then.text} != None" and then.optional:
            kind = shared_kind(then.kind, otherwise.kind)
            optional = otherwise.optional or otherwise.kind == "none"
            return Value(f"default({then.text}, {otherwise.text})", kind, optional=optional)
        optional = any(side.optional or side.kind == "none" for side in (then, otherwise))
        text = f"{then.at(_OR)} if {truth(test).at(_OR)} else {otherwise.text}"
        return Value(text, shared_kind(then.kind, otherwise.kind), _IF, optional)

    def _nested(self, part: Callable[[], Value]) -> Value:
        self._depth += 1
        if self._depth > limits.EXPRESSION_NESTING:
            raise ValueError(f"this nests deeper than {limits.EXPRESSION_NESTING} levels")
        value = part()
        self._depth -= 1
        return value

    def _binary(self, weakest: int) -> Value:
        left = self._operand()
        while _BINDING.get(symbol := self._tokens[-1], 0) >= weakest:
            self._tokens.pop()
            right = self._binary(_BINDING[symbol] + 1)
            if symbol in ("&&", "||"):
                left = _logic(symbol, left, right)
            elif _BINDING[symbol] < _BINDING["+"]:
                left = _comparison(symbol, left, right)
            else:
                self.assumes_defined |= left.optional or right.optional
                left = _arithmetic(symbol, defined(left), defined(right))
            if len(left.text) > limits.EXPRESSION_LENGTH:
                raise ValueError(f"this grows past {limits.EXPRESSION_LENGTH:,} characters")
        return left

    def _operand(self) -> Value:
        token = self._tokens.pop()
        if token == "(":
            value = self._nested(self._conditional)
            self._expect(")")
            return value
        if token == "!":
            return Value(f"not {truth(self._nested(self._operand)).at(_ATOM)}", "bool", _NOT)
        if token == "-":
            value = self._nested(self._operand)
            self.assumes_defined |= value.optional
            if value.constant and value.kind in _NUMBERS:
                return literal(-value.constant[0])
            return _arithmetic("*", literal(-1), defined(value))
        if token.startswith("In(") and token[3:-1].strip() not in self._variables:
            return Value(f"active({self._find_state(token[3:-1].strip())!r})", "bool")
        if _EVENT.fullmatch(token) and len(fields := event_fields(token)) == 1:
            return self._find_field(fields[0])
        if token == "In" and self._accept("("):
            state = self._nested(self._conditional)
            self._expect(")")
            if state.kind != "str" or not state.constant:
                raise ValueError("In() takes a state's id in quotes")
            return Value(f"active({self._find_state(state.constant[0])!r})", "bool")
        if token == "typeof":
            return _type_name(self._nested(self._operand))
        if token == "Math" and self._accept("."):
            return self._math()
        return self._variables.get(token) or _literal(token)

    def _math(self) -> Value:
        if (name := self._tokens.pop()) not in ("abs", "floor", "round", "min", "max"):
            raise ValueError(f"{quoted(f'Math.{name}')} is not supported here")
        self._expect("(")
        given = [self._nested(self._conditional)]
        while name in ("min", "max") and self._accept(","):
            given.append(self._nested(self._conditional))
        self._expect(")")
        self.assumes_defined |= any(value.optional for value in given)
        args = list(map(defined, given))
        if name in ("floor", "round"):
            # Our `round` takes a half to the even side, and ECMAScript's takes it up.
            half = " + 0.5" if name == "round" else ""
            return Value(f"round(({args[0].number}{half}) // 1)", "int")
        if name == "abs":
            name, args = "max", [args[0], _arithmetic("*", literal(-1), args[0])]
        kinds = {value.kind for value in args}
        if not kinds <= _NUMBERS or len(args) < 2:
            raise ValueError(f"Math.{name} takes two or more numbers")
        text = f"{name}({', '.join(value.text for value in args)})"
        if len(text) > limits.EXPRESSION_LENGTH:
            raise ValueError(f"this grows past {limits.EXPRESSION_LENGTH:,} characters")
        return Value(text, "float" if "float" in kinds else "int")


def _type_name(value: Value) -> Value:
    kind = shared_kind(value.kind, "none")
    name = {"none": "undefined", "bool": "boolean", "str": "string"}.get(kind, "number")
    if not value.optional or kind == "none":
        return literal(name)
    return Value(f"'undefined' if {value.at(_SUM)} is None else '{name}'", "str", _IF)


def _literal(token: str) -> Value:
    if token in _WORDS:
        return literal(_WORDS[token])
    if len(token) > 1 and token[0] in "'\"":
        return literal(
            _ESCAPE.sub(_unescaped, token[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16")
        )
    if re.match(r"\.?[0-9]", token) and not re.match(r"0\d", token):
        if not float(token) <= limits.LARGEST_NUMBER:
            raise ValueError(f"{quoted(token)} is too large a number")
        return literal(int(token) if token.isdigit() else float(token))
    if re.fullmatch(r"[\w$]+", token):
        raise ValueError(f"{quoted(token)} is not a typed variable")
    raise _unexpected(token)


def _unescaped(found: re.Match[str]) -> str:
    if found[1] in "123456789":
        raise ValueError("an octal escape is not supported")
    digits = found[1][1:].strip("{}")
    return chr(int(digits, 16)) if digits else _ESCAPES.get(found[1], found[1])


def _unexpected(token: str) -> ValueError:
    return ValueError(f"{quoted(token)} is not supported here" if token else "it ends too soon")


def defined(value: Value) -> Value:
    empty = {"str": "''", "bool": "false"}.get(value.kind, "0")
    return Value(f"default({value.text}, {empty})", value.kind) if value.optional else value


def _logic(symbol: str, left: Value, right: Value) -> Value:
    word, binding = ("and", _AND) if symbol == "&&" else ("or", _OR)
    if word == "or" and left.kind == right.kind == "str":
        return Value(f"{left.at(_OR)} or {right.at(_OR)}", "str", _OR, right.optional)
    plain = all(side.kind == "bool" and not side.optional for side in (left, right))
    text = f"{truth(left).at(binding)} {word} {truth(right).at(binding)}"
    return Value(text, "bool" if plain else "truth", binding)


def _comparison(symbol: str, left: Value, right: Value) -> Value:
    kinds = {left.kind, right.kind}
    differ = len(kinds) == 2 and kinds != _NUMBERS and not kinds & {"none", "truth"}
    if len(symbol) == 3 and differ and not (left.optional or right.optional):
        return literal(symbol == "!==")
    shared_kind(left.kind, right.kind)
    if symbol[0] in "<>" and kinds & {"bool", "none"}:
        raise ValueError(f"{left.kind} {symbol} {right.kind} is not supported")
    if left.kind == "none" and symbol[0] in "=!":
        left, right = right, left
    text = f"{left.at(_SUM)} {symbol[:2]} {right.at(_SUM)}"
    # Nothing is less or greater than undefined.
    tests = [f"{side.at(_SUM)} is not None" for side in (left, right) if side.optional]
    if tests and symbol[0] in "<>":
        return Value(" and ".join([*tests, text]), "bool", _AND)
    return Value(text, "bool", _COMPARISON)


def _arithmetic(symbol: str, left: Value, right: Value) -> Value:
    kinds = {left.kind, right.kind}
    if symbol == "+" and "str" in kinds and kinds <= {"str", "int", "bool"}:
        return Value(f"{as_text(left).at(_SUM)} + {as_text(right).at(_PRODUCT)}", "str", _SUM)
    if not kinds <= _NUMBERS:
        raise ValueError(f"{left.kind} {symbol} {right.kind} is not supported")
    kind = "float" if symbol == "/" else shared_kind(left.kind, right.kind)
    if symbol == "%":
        # ECMAScript's remainder has the sign of the dividend, and ours that of the divisor.
        one, other = left.at(_ATOM), right.at(_ATOM)
        size = abs(right.constant[0]) if right.constant else f"max({other}, -{other})"
        return Value(f"{one} % {size} if {one} >= 0 else -(-{one} % {size})", kind, _IF)
    binding = _SUM if symbol in "+-" else _PRODUCT
    return Value(f"{left.at(binding)} {symbol} {right.at(binding + 1)}", kind, binding)
