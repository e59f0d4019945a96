"""Expression text to Python's syntax tree. Parsing runs nothing."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from statemachine import limits
from statemachine.definition.yaml.document import Node
from statemachine.errors import Place, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DURATION = re.compile(rf"{_QUOTED}|(?<![\w.])((?:\d+(?:\.\d+)?(?:ms|min|[smhdw]))+)\b")
_TEMPLATE_PART = re.compile(rf"""\{{\{{|\}}\}}|\{{((?:{_QUOTED}|[^{{}}'"])*)\}}|[{{}}]""")
_COMMENT = re.compile(rf"{_QUOTED}|(#)")
_TOKEN = re.compile(r"\w+|\S")
_WORD = re.compile(r"\S+")
_JAVASCRIPT_OPERATORS = {"&&": "and", "||": "or", "===": "==", "!==": "!="}


class ExpressionError(Exception):
    """A fault in an expression."""

    def __init__(self, message: str, place: Place) -> None:
        super().__init__(message)
        self.place = place


class ExpressionText:
    """One line of the language, parsed. In `tree`, a duration such as `90s` is the name `___`.

    It is written in the scalar `node`, from `start` characters in.
    """

    def __init__(self, text: str, node: Node, start: int = 0, *, statement: bool = False) -> None:
        self.node, self._start = node, start + len(text) - len(text.lstrip())
        if len(text) > limits.EXPRESSION_LENGTH:
            limit = limits.EXPRESSION_LENGTH
            message = f"this is longer than {limit:,} characters; move parts of it into 'let'"
            raise ExpressionError(message, node.place)
        self.text = re.sub("[\r\n]", " ", text).strip()
        self._bytes = self.text.encode(errors="replace")
        # The stand-in is as long as the duration, so every column stays true.
        python = _DURATION.sub(
            lambda found: "_" * len(found[1]) if found[1] else found[0], self.text
        )
        self.tree: ast.AST = self._parse(python, statement)
        if _is_too_deep(self.tree, python):
            raise self.error(f"this nests deeper than {limits.EXPRESSION_NESTING} levels")
        if "#" in text:
            self._refuse_lines_after_comment()

    def segment(self, node: ast.AST) -> str:
        start, end = getattr(node, "col_offset", 0), getattr(node, "end_col_offset", None)
        return self._bytes[start:end].decode(errors="replace")

    def offset(self, part: ast.AST | None) -> int:
        """How many characters of the scalar come before this part."""
        before = self._bytes[: getattr(part, "col_offset", 0)]
        return self._start + len(before.decode(errors="replace"))

    def error(self, message: str, part: ast.AST | None = None) -> ExpressionError:
        return ExpressionError(message, self.node.place_at(self.offset(part)))

    def _parse(self, python: str, statement: bool) -> ast.AST:
        try:
            body = _statements(python)
        except SyntaxError as error:
            message = f"cannot read {quoted(self.text)}: {self._advice(error)}"
            place = self.node.place_at(self._start + (error.offset or 1) - 1)
            raise ExpressionError(message, place) from None
        except (ValueError, RecursionError, MemoryError):
            raise self.error(f"cannot read {quoted(self.text)}") from None
        if len(body) != 1:
            raise self.error(f"expected one expression, found {quoted(self.text)}")
        if statement:
            return body[0]
        if not isinstance(body[0], ast.Expr):
            hint = "; to compare, write ==" if isinstance(body[0], ast.Assign) else ""
            raise self.error(f"{quoted(self.text)} is not an expression{hint}")
        return body[0].value

    def _refuse_lines_after_comment(self) -> None:
        comment = next((found for found in _COMMENT.finditer(self.text) if found[1]), None)
        if not comment:
            return
        words = _WORD.finditer(self.text, comment.start())
        for _, line in groupby(words, lambda it: self.node.place_at(self._start + it.start()).line):
            if not next(line)[0].startswith("#"):
                raise ExpressionError(
                    "the lines of an expression are joined, so this comment would hide those"
                    " after it; move it above the key",
                    self.node.place_at(self._start + comment.start()),
                )

    def _advice(self, error: SyntaxError) -> str:
        for symbol, word in _JAVASCRIPT_OPERATORS.items():
            if symbol in self.text:
                return f"write '{word}' for '{symbol}'"
        if re.search("!(?!=)", self.text):
            return "write 'not' for '!'"
        if "never closed" in error.msg or "unmatched" in error.msg:
            return f"{error.msg}; inside [ ] or {{ }}, quote text that holds a comma"
        return error.msg


@lru_cache(maxsize=1024)
def _statements(python: str) -> list[ast.stmt]:
    """Each `let` is read twice, and an editor reads the whole file again at every edit."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(python).body


def _is_too_deep(tree: ast.AST, text: str) -> bool:
    # Counting tokens is far cheaper than a walk, and no token adds more than two levels.
    if 2 * len(_TOKEN.findall(text)) < limits.EXPRESSION_NESTING:
        return False
    level = [tree]
    for _ in range(limits.EXPRESSION_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return bool(level)


def template_parts(text: str, node: Node) -> Iterator[tuple[str, int | None]]:
    """Literal runs with None, and each `{expression}` with its offset. `{{` is a brace."""
    if len(text) > limits.EXPRESSION_LENGTH:
        message = f"this is longer than {limits.EXPRESSION_LENGTH:,} characters"
        raise ExpressionError(message, node.place)
    literal, position = "", 0
    for part in _TEMPLATE_PART.finditer(text):
        literal += text[position : part.start()]
        position = part.end()
        if part[1] is not None:
            if literal:
                yield literal, None
            yield part[1], part.start(1)
            literal = ""
        elif len(part[0]) == 2:
            literal += part[0][0]
        else:
            message = f"unmatched '{part[0]}'; write it twice for a literal brace"
            raise ExpressionError(message, node.place_at(part.start()))
    if literal + text[position:] or not text:
        yield literal + text[position:], None
