"""Where each character of a scalar stands in its file, through quotes, escapes and folding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from statemachine.errors import Place

LINE_BREAK = re.compile(r"\r\n?|\n")
_ANCHOR = r"(?:&\S*\s+(?:#[^\r\n]*\s+)*)?"
_OPENING = {"'": "'", '"': '"', ">": r"[^\r\n]*", "|": r"[^\r\n]*"}
_CHARACTER = {
    "'": r"''|\S",
    '"': r"\\u[dD][89abAB]..\\u....|\\x..|\\u....|\\U........|\\[\s\S]|\S",
}
_ESCAPED_SPACE = re.compile(r"\\[\stnrvfNLP_]")


class Span(NamedTuple):
    """A stretch of one file. `end` is just past it."""

    start: Place
    end: Place


# Every scalar has one, and a frozen dataclass takes three times as long to make.
@dataclass(eq=False)
class Spelling:
    """A scalar that reads as `text`, and is written as `raw` from `place` on."""

    text: str
    raw: str
    style: str
    place: Place

    def span(self, start: int = 0, end: int | None = None) -> Span:
        """Where `text[start:end]` is written, without any spaces around it."""
        first, last = _visible(self.text[:start]), _visible(self.text[:end])
        if inside := self.characters[first:last]:
            return Span(inside[0].start, inside[-1].end)
        place = self.characters[:first][-1].end if self.characters[:first] else self.place
        return Span(place, place)

    @cached_property
    def characters(self) -> list[Span]:
        """Each one of `text` but its spaces, which are all that folding and indenting change."""
        line, margin, spans = self.place.line, self.place.column, []
        breaks = [found.end() for found in LINE_BREAK.finditer(self.raw)]
        for start, end in self._written():
            while breaks and breaks[0] <= start:
                line, margin = line + 1, 1 - breaks.pop(0)
            file = self.place.file
            spans.append(Span(Place(file, line, margin + start), Place(file, line, margin + end)))
        return spans[: _visible(self.text)]

    def _written(self) -> Iterator[tuple[int, int]]:
        opening = re.match(_ANCHOR + _OPENING.get(self.style, ""), self.raw)
        character = re.compile(_CHARACTER.get(self.style, r"\S"))
        for found in character.finditer(self.raw, opening.end() if opening else 0):
            is_code = len(found[0]) in (4, 6, 10) and chr(int(found[0][2:], 16)).isspace()
            if not is_code and not _ESCAPED_SPACE.fullmatch(found[0]):
                yield found.span()


def _visible(text: str) -> int:
    return sum(map(len, text.split()))
