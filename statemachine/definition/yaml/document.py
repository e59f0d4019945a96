"""YAML to a tree of values that remember where they were written.

The tree is built from the parser's events, so that tags, depth and alias expansion are refused
before anything is constructed.
"""

import json
import math
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from yaml import events
from yaml.reader import ReaderError

from statemachine import limits
from statemachine.definition.yaml.spelling import LINE_BREAK, Spelling
from statemachine.errors import DefinitionError, Place, Problem, quoted

_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?\d{1,30}(_\d{3}){0,9}")
# A long exponent needs its sign, so that a hexadecimal id such as 12e345 stays text.
_FLOAT = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE](\d{1,2}|[-+]\d{1,3}))?")
# JSON escapes an emoji as two surrogates, which libyaml refuses. A noncharacter stands in for the
# backslash of each, which keeps every position, and the scalar puts the halves together.
_SURROGATE_ESCAPE = re.compile(r"\\(?:\\|(u[dD][89a-fA-F][0-9a-fA-F]{2}))")
_MASK = "\ufdd0"
_MASKED = re.compile(_MASK + r"u([dD][89a-fA-F][0-9a-fA-F]{2})")
# What was meant as the rest of a text, such as "ticket #{id}" or "issue #12", and is a comment.
_CUT_TEMPLATE, _CUT_NOTE = re.compile(r" +#\{"), re.compile(r" +#[{\d]")
_TOO_DEEP = f"nesting goes deeper than {limits.NESTING} levels"


class YamlSyntaxError(DefinitionError):
    """`line` is where the parser gave up, or where the bracket, quote or key it was in began."""

    line: int


@dataclass(slots=True)
class Node:
    """A scalar, a list of nodes, or a mapping from text to nodes."""

    value: Any
    place: Place
    # One of its keys was reported as faulty, so a key that seems to be missing is not reported too.
    damaged: bool = False
    # How a scalar from a file is written there.
    spelling: Spelling | None = None
    key: "Node | None" = None

    @classmethod
    def of(cls, data: object, place: Place) -> "Node":
        if isinstance(data, dict):
            return cls({key: cls.of(item, place) for key, item in data.items()}, place)
        return cls(
            [cls.of(item, place) for item in data] if isinstance(data, list) else data, place
        )

    def __getitem__(self, key: str | int) -> "Node":
        """The child, or else this node: a problem with an absent key belongs to its parent."""
        if isinstance(self.value, dict) and key in self.value:
            return self.value[key]  # type: ignore[no-any-return]
        if isinstance(self.value, list) and isinstance(key, int) and key < len(self.value):
            return self.value[key]  # type: ignore[no-any-return]
        return self

    @property
    def heading(self) -> Place:
        """Where this value's key stands, or the value itself in a list."""
        return (self.key.spelling or self.key).place if self.key else self.place

    def place_at(self, offset: int) -> Place:
        """Where the character so far into this scalar's text stands."""
        return self.spelling.span(offset).start if self.spelling else self.place

    @property
    def entries(self) -> "dict[str, Node]":
        """A mapping's children by key. Any other value has none."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> "list[Node]":
        """As a list, where one value stands for a list of one and nothing for an empty one."""
        if isinstance(self.value, list):
            return self.value
        return [] if self.value is None else [self]

    @property
    def children(self) -> "list[Node]":
        return self.value if isinstance(self.value, list) else list(self.entries.values())

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value


def refusal(place: Place, message: str, earlier: Iterable[Problem] = ()) -> DefinitionError:
    """For a problem after which nothing more can be checked."""
    return DefinitionError([*earlier, Problem(place, message)])


def check_size(source: str | bytes, file: str) -> None:
    if len(source) > limits.DEFINITION_BYTES:
        raise refusal(Place(file), f"the file is larger than {limits.DEFINITION_BYTES:,} bytes")


def read_source(path: Path) -> bytes:
    """A file's bytes, up to one more than the limit, so that a huge file is not read whole."""
    try:
        with path.open("rb") as file:
            return file.read(limits.DEFINITION_BYTES + 1)
    except OSError as error:
        raise refusal(Place(str(path)), f"cannot read the file: {error.strerror}") from None


def parse_document(source: str | bytes, file: str, problems: list[Problem]) -> Node:
    """The one document in `source`. Faults that leave it readable are added to `problems`."""
    check_size(source, file)
    text = source if isinstance(source, str) else _decoded(source, file)
    text = text.removeprefix("\ufeff")
    masked = _SURROGATE_ESCAPE.sub(lambda found: _MASK + found[1] if found[1] else found[0], text)
    encoded = masked.encode(errors="surrogatepass")
    try:
        return _TreeBuilder(text, yaml.parse(encoded, yaml.CBaseLoader), file, problems).document()
    except yaml.MarkedYAMLError as error:
        fault = YamlSyntaxError([*problems, _syntax_problem(error, file, text)])
        # A block's context is where it began, which may be far above the fault.
        opened = None if "block" in (error.context or "block") else error.context_mark
        fault.line = (mark.line if (mark := opened or error.problem_mark) else 0) + 1
        raise fault from None
    except ReaderError as error:
        raise _not_text(file, encoded[: error.position], error.reason) from None


def _decoded(source: bytes, file: str) -> str:
    try:
        # JSON has the same rule as YAML for telling UTF-8 from UTF-16.
        return source.decode(json.detect_encoding(source))
    except UnicodeDecodeError as error:
        raise _not_text(file, source[: error.start], error.reason) from None


def _not_text(file: str, before: bytes, reason: str) -> DefinitionError:
    place = Place(file, before.count(b"\n") + 1)
    return refusal(place, f"this is not UTF-8 text ({reason}); save as UTF-8")


def _syntax_problem(error: yaml.MarkedYAMLError, file: str, text: str) -> Problem:
    mark = error.problem_mark or error.context_mark
    if mark is None:
        return Problem(Place(file), f"this is not valid YAML: {error.problem}")
    message, found = f"this is not valid YAML: {error.problem}", text[mark.index : mark.index + 1]
    if found == "\t":
        message = "a tab cannot indent YAML; use spaces"
    elif found == "`":
        message = "YAML cannot start with a backtick; remove any ``` lines around pasted text"
    elif error.context in ("while scanning an anchor", "while scanning an alias"):
        message = "quote text that starts with * or &; an anchor has only A-Z, a-z, 0-9, - and _"
    elif "nesting" in message:
        message = _TOO_DEEP
    elif line := _no_break_space(text, mark.line):
        message = "a no-break space cannot indent YAML or follow a colon; type a plain space"
        return Problem(Place(file, line), message)
    elif error.context and ("flow" in error.context or error.problem == "found unexpected ':'"):
        message += "; inside { } or [ ], quote text that holds , [ ] { } or ends in :"
    return Problem(Place(file, mark.line + 1, mark.column + 1), message)


def _no_break_space(text: str, line: int) -> int | None:
    """The number of the last line, up to the faulty one, where a no-break space acts as syntax."""
    lines = enumerate(LINE_BREAK.split(text)[: line + 1], 1)
    pattern = re.compile(r" *(?:-|(?:- +)?[\w.]+:)?\xa0")
    return max((number for number, written in lines if pattern.match(written)), default=None)


class _TreeBuilder:
    def __init__(
        self, text: str, stream: Iterator[Any], file: str, problems: list[Problem]
    ) -> None:
        self._text, self._stream = text, stream
        self._line_starts = [0, *(found.end() for found in LINE_BREAK.finditer(text))]
        self._file = file
        self._problems = problems
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Node:
        found: list[Node] = []
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                if event.version not in (None, (1, 2)):
                    raise refusal(Place(self._file), "only YAML 1.2 is read; remove the %YAML line")
                node = self._node(next(self._stream), 1)
                found += [node] if node.value is not None else []
            if len(found) > 1:
                raise refusal(found[1].place, "a second document starts here; a file holds one")
        if not found:
            raise refusal(Place(self._file), "the file is empty")
        return found[0]

    def _node(self, event: Any, depth: int) -> Node:
        place = self._place(event)
        if isinstance(event, events.AliasEvent):
            return self._alias(str(event.anchor), place, depth)
        values_before, deepest_before, self._deepest = self._values, self._deepest, 0
        self._count(place, 1, depth)
        if event.tag is not None:
            message = f"YAML reads {quoted(str(event.tag))} as a tag; to negate, write 'not'"
            self._problems.append(Problem(place, message))
        if isinstance(event, events.ScalarEvent):
            node = self._scalar(event, place)
        elif isinstance(event, events.SequenceStartEvent):
            node = Node([self._node(item, depth + 1) for item in self._items()], place)
        else:
            node = Node(self._mapping(depth + 1), place)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _scalar(self, event: Any, place: Place) -> Node:
        if _MASK in event.value:
            event.value = _unmasked(event.value, event.style, place)
        if event.style:
            node = Node(event.value, place._replace(column=place.column + (event.style in "'\"")))
        else:
            node = Node(plain_scalar(event.value), place)
        if event.tag is None:
            raw = self._text[event.start_mark.index : event.end_mark.index]
            node.spelling = Spelling(event.value, raw, event.style or "", place)
        return node

    def _alias(self, anchor: str, place: Place, depth: int) -> Node:
        if anchor not in self._anchors:
            raise refusal(
                place,
                f"the anchor {quoted(anchor)} is not defined;"
                " an alias must come after the whole value that it refers to",
            )
        node, values, height = self._anchors[anchor]
        self._count(place, values, depth + height)
        return replace(node)

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self._items():
            if not isinstance(event, events.ScalarEvent):
                message = "a key must be plain text; quote text that starts with {"
                raise refusal(self._place(event), message)
            written = self._node(event, depth)
            key, child = event.value, self._node(value := next(self._stream), depth)
            if isinstance(value, events.ScalarEvent) and not value.style:
                self._check_comment(key, value)
            child.key = written
            sources = child.value if isinstance(child.value, list) else [child]
            if key == "<<" and all(isinstance(source.value, dict) for source in sources):
                for source in sources:
                    merged = source.value | merged
            elif key in own:
                message = f"the key {quoted(key)} is already on line {own[key].heading.line}"
                self._problems.append(Problem(child.heading, message))
            else:
                own[key] = child
        return merged | own

    def _check_comment(self, key: str, plain: Any) -> None:
        """Reports unquoted text that a `#` seems to have cut short."""
        comment = _CUT_NOTE if key == "note" else _CUT_TEMPLATE
        if plain.value and comment.match(self._text, plain.end_mark.index):
            message = "YAML reads the rest of this line, from #, as a comment; quote the text"
            self._problems.append(Problem(self._place(plain), f"{message}, or put a space after #"))

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _count(self, place: Place, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > limits.NESTING:
            raise refusal(place, _TOO_DEEP)
        if self._values > limits.DEFINITION_VALUES:
            limit = limits.DEFINITION_VALUES
            raise refusal(place, f"with aliases expanded, the file holds over {limit:,} values")

    def _place(self, event: Any) -> Place:
        """The parser's own line numbers also count U+2028 and its like, which editors do not."""
        line = bisect(self._line_starts, index := event.start_mark.index)
        return Place(self._file, line, index - self._line_starts[line - 1] + 1)


def _unmasked(text: str, style: str | None, place: Place) -> str:
    if style != '"':
        return _MASKED.sub(r"\\u\1", text)
    text = _MASKED.sub(lambda found: chr(int(found[1], 16)), text)
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise refusal(
            place,
            f"{quoted(text)} has half of a Unicode surrogate pair; write the character itself",
        ) from None


def plain_scalar(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text
