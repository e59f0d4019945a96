"""The parser's events, remembered for each top-level key, since an edit changes only one."""

import re
from collections.abc import Generator, Iterator
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

_TOP_KEY = re.compile(r"^(?=\w+:\s)", re.MULTILINE)
_OPENING = [events.StreamStartEvent, events.DocumentStartEvent, events.MappingStartEvent]


def parse(source: str | bytes) -> Iterator[Any]:
    """Events carry their positions, so the round-trip parser's comments would only cost time."""
    yield from YAML(typ="safe", pure=True).parse(source)


class Sections:
    """Raises YAMLError unless the text is a block mapping whose keys can be parsed apart."""

    def __init__(self, source: str) -> None:
        head, *rest = _TOP_KEY.split(source)
        self._texts = [head + "".join(rest[:1]), *rest[1:]]
        # Positions in the latest event count from this line.
        self.first_line = 0

    def __iter__(self) -> Iterator[Any]:
        for number, text in enumerate(self._texts):
            stream = iter(known) if (known := _remembered(text)) else _remembering(text, known)
            opening = [event for _, event in zip(_OPENING, stream, strict=False)]
            if [*map(type, opening)] != _OPENING or opening[-1].flow_style:
                raise YAMLError
            if opening[-1].start_mark.column:
                raise YAMLError
            yield from opening if number == 0 else ()
            closing = yield from _entries(stream)
            document_end, stream_end, *more = stream
            if more or document_end.explicit:
                raise YAMLError
            self.first_line += stream_end.start_mark.line
        yield closing


def _entries(stream: Iterator[Any]) -> Generator[Any, None, Any]:
    """The events inside a mapping. It returns the one that closes it."""
    depth = 0
    for event in stream:
        depth += isinstance(event, events.CollectionStartEvent)
        depth -= isinstance(event, events.CollectionEndEvent)
        if depth < 0:
            return event
        yield event
    raise YAMLError


@lru_cache(maxsize=64)
def _remembered(text: str) -> list[Any]:
    return []


def _remembering(text: str, memory: list[Any]) -> Iterator[Any]:
    """Lazy, so that input past a limit is refused before the rest is parsed."""
    found = []
    for event in parse(text):
        found.append(event)
        yield event
    memory[:] = found
