"""The mentions of a machine and its relatives, joined up by where they are written."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.spelling import Span
from statemachine.editor.descriptions import Description
from statemachine.editor.files import Files
from statemachine.editor.mentions import Symbol, Written
from statemachine.editor.reading import Reading
from statemachine.errors import Place


class Entity(NamedTuple):
    """A symbol of one machine. Two variants may each have their own of the same name."""

    reading: Reading
    symbol: Symbol

    @property
    def description(self) -> Description | None:
        return self.reading.recorder.descriptions.get(self.symbol)


class Index:
    """`readings` has each variant before the machine that it extends."""

    def __init__(self, readings: list[Reading]) -> None:
        self.readings = readings
        self.roles: dict[Span, dict[Entity, str]] = defaultdict(dict)
        self._spans: dict[Entity, set[Span]] = defaultdict(set)
        self._links: dict[Entity, set[Entity]] = defaultdict(set)
        self._real = cache(os.path.realpath)
        for reading in readings:
            for written, symbol, role in reading.recorder.mentions:
                self._add(self.span(written), Entity(reading, symbol), role)
            for one, other in reading.recorder.links:
                self._links[Entity(reading, one)].add(Entity(reading, other))
                self._links[Entity(reading, other)].add(Entity(reading, one))
        for reading in reversed(readings):
            for own, originals in reading.recorder.repeated:
                self._add_repeat(own, originals)

    def span(self, written: Written) -> Span:
        return self._located(written.spelling.span(written.start, written.end))

    def at(self, place: Place) -> Span | None:
        """The shortest mention that the cursor touches."""
        place = place._replace(file=self._real(place.file))
        touched = (span for span in self.roles if span.start <= place <= span.end)
        return min(touched, key=lambda span: span.end.column - span.start.column, default=None)

    def declarations(self, span: Span) -> list[Span]:
        """A variant's declaration comes with the one that it changes. With none, gives the uses."""
        found = {place for entity in self.roles[span] for place in self._declared(entity)}
        kinds = {entity.symbol.kind for entity in self.roles[span]}
        changed = [e for place in found for e in self.roles[place] if e.symbol.kind in kinds]
        found.update(place for entity in changed for place in self._declared(entity))
        return sorted(found or self.namesakes(span)[0])

    def namesakes(self, span: Span) -> tuple[set[Span], set[Entity]]:
        """All that would have to be renamed with this mention, and what that text stands for."""
        spans: set[Span] = set()
        entities: set[Entity] = set()
        waiting = self._spelt(span)
        while waiting:
            entities.add(entity := waiting.pop())
            waiting |= self._links[entity]
            for other in self._spans[entity] - spans:
                if self.roles[other][entity] != "covers":
                    spans.add(other)
                    waiting |= self._spelt(other)
            waiting -= entities
        return spans, entities

    def references(self, span: Span) -> list[Span]:
        """A wildcard refers to each event that it takes."""
        entities = self.namesakes(span)[1] or self.roles[span]
        return sorted({other for entity in entities for other in self._spans[entity]})

    def meaning(self) -> set[tuple[int, ...]]:
        """Which mentions stand for one thing. It is the same whatever the things are called."""
        numbers = {span: number for number, span in enumerate(sorted(self.roles))}
        return {
            tuple(sorted(numbers[span] for span in spans))
            for entity, spans in self._spans.items()
            if spans and entity.symbol.kind != "builtin"
        }

    def _declared(self, entity: Entity) -> Iterator[Span]:
        return (span for span in self._spans[entity] if self.roles[span][entity] == "declares")

    def _spelt(self, span: Span) -> set[Entity]:
        return {entity for entity, role in self.roles[span].items() if role != "covers"}

    def _add(self, span: Span, entity: Entity, role: str) -> None:
        self.roles[span].setdefault(entity, role)
        self._spans[entity].add(span)

    def _add_repeat(self, own: Node, originals: list[Node]) -> None:
        """Gives `own` the originals' mentions, by matching characters from the end backwards."""
        theirs: list[Span | None] = []
        for original in originals:
            theirs += [None, *self._characters(original)]
        pairs = zip(reversed(theirs), reversed(self._characters(own)), strict=False)
        matched = [(old, new) for old, new in pairs if old]
        starts = {old.start: new.start for old, new in matched}
        ends = {old.end: new.end for old, new in matched}
        for span in [span for span in self.roles if span.start in starts and span.end in ends]:
            for entity, role in list(self.roles[span].items()):
                copy = Span(starts[span.start], ends[span.end])
                self._add(copy, entity, "covers" if role == "covers" else "uses")

    def _characters(self, node: Node) -> list[Span]:
        return list(map(self._located, node.spelling.characters)) if node.spelling else []

    def _located(self, span: Span) -> Span:
        file = self._real(span.start.file)
        return Span(Place(file, *span.start[1:]), Place(file, *span.end[1:]))


class Indexer:
    """Keeps each reading for as long as its files stay as they are."""

    def __init__(self) -> None:
        self._readings: dict[str, Reading] = {}

    def index(self, files: Files, file: str, words: Collection[str] = ()) -> Index:
        """Of the file, what it extends, and each dependant of those that holds one of `words`."""
        family = self._lineage(files, file)
        for dependant in files.dependants(words):
            lineage = self._lineage(files, dependant)
            if lineage.keys() & family.keys():
                family = lineage | family
        return Index(sorted(family.values(), key=lambda reading: -len(reading.sources)))

    def _lineage(self, files: Files, file: str) -> dict[str, Reading]:
        own = self._reading(files, file)
        bases = {os.path.realpath(base): self._reading(files, base) for base in [*own.sources][1:]}
        return bases | {os.path.realpath(file): own}

    def _reading(self, files: Files, file: str) -> Reading:
        if file not in self._readings or not self._readings[file].is_current(files):
            self._readings[file] = Reading.of(files, file)
        return self._readings[file]
