"""The parser's events, remembered for each top-level key.

Parsing is most of a load, and the same text comes again and again: an edit changes one section,
and each variant reads the machine that it extends.

The text is cut before each line that starts with a letter. Only the parser decides whether a cut is
sound: unless every piece is a whole mapping by itself, the text is parsed in one piece.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from io import StringIO
from itertools import islice, pairwise
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from statemachine import limits

# The parser checks version directives and escapes with plain Python errors.
PARSER_ERRORS = (YAMLError, AssertionError, ValueError, OverflowError)

_LONGEST_REMEMBERED = 100_000
_OPENING = [events.StreamStartEvent, events.DocumentStartEvent, events.MappingStartEvent]

# How many lines of the file come before a section, and its events, whose lines count from there.
Section = tuple[int, Iterable[Any]]


def parse_sections(source: str | bytes) -> list[Section]:
    """Text that is faulty, or cannot be parsed in parts, is one section that is parsed lazily."""
    if len(source) <= _LONGEST_REMEMBERED:
        with suppress(*PARSER_ERRORS):
            return list(_sections(source if isinstance(source, str) else source.decode()))
    return [(0, _parse(source))]


def _sections(source: str) -> Iterator[Section]:
    lines, lines_before = list(StringIO(source, newline="")), 0
    keys = [number for number, line in enumerate(lines) if line[0].isalpha()]
    for start, end in pairwise([0, *keys[1:], len(lines)]):
        *found, closing, _, stream_end = _block_mapping("".join(lines[start:end]))
        yield lines_before, found[len(_OPENING) :] if start else found
        lines_before += stream_end.start_mark.line
    yield 0, [closing]


@lru_cache(maxsize=64)
def _block_mapping(text: str) -> list[Any]:
    """Raises YAMLError unless the text is a mapping at the margin that more keys could follow."""
    stream = _parse(text)
    found = list(islice(stream, len(_OPENING)))
    if list(map(type, found)) != _OPENING or found[-1].flow_style or found[-1].start_mark.column:
        raise YAMLError
    depth = 1
    # Deep nesting is slow to parse, and will be refused anyway.
    while 0 < depth <= limits.NESTING:
        found.append(event := next(stream))
        depth += isinstance(event, events.CollectionStartEvent)
        depth -= isinstance(event, events.CollectionEndEvent)
    document_end, following = islice(stream, 2)
    if depth or document_end.explicit or not isinstance(following, events.StreamEndEvent):
        raise YAMLError
    return [*found, document_end, following]


def _parse(source: str | bytes) -> Iterator[Any]:
    """Events carry their positions, so the round-trip parser's comments would only cost time."""
    yield from YAML(typ="safe", pure=True).parse(source)
