"""Renames a name in every file that writes it, but only if the machines then mean the same."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from statemachine.analysis.lint.linter import lint
from statemachine.definition.yaml.locations import SHIPPED
from statemachine.definition.yaml.spelling import Span
from statemachine.editor.files import Files
from statemachine.editor.index import Entity, Index, Indexer
from statemachine.editor.reading import Reading
from statemachine.errors import InputError, Place, Problem, quoted


class Renaming(NamedTuple):
    """`note` says what else the designer may have to change."""

    spans: list[Span]
    note: str


def renamable(files: Files, index: Index, place: Place) -> tuple[Span, str]:
    """The name at the cursor. Raises InputError."""
    span = index.at(place)
    spans, entities = index.namesakes(span) if span else ((), set())
    if not span or not spans or not any(map(_is_user_defined, entities)):
        raise InputError("there is no name of yours here to rename")
    name = files.text_at(span)
    shipped = {other.start.file for other in spans if _is_shipped(other.start.file)}
    if shipped and not _is_shipped(place.file):
        raise InputError(f"{quoted(name)} belongs to the shipped {Path(min(shipped)).name}")
    return span, name


def rename(files: Files, indexer: Indexer, place: Place, new: str) -> Renaming:
    """Raises InputError, saying why not."""
    span, old = renamable(files, indexer.index(files, place.file), place)
    if not re.fullmatch(r"[\w.:-]+", new):
        raise InputError(f"{quoted(new)} cannot be a name")
    before = indexer.index(files, place.file, (old, new))
    if problem := _first_problem(before):
        raise InputError(f"an error could hide a use of {quoted(old)}, so mend it first: {problem}")
    spans, entities = before.namesakes(span)
    _refuse_plain_text(before, entities, old)
    changed = files.changed(rewritten(files, dict.fromkeys(spans, new)))
    after = Index([Reading.of(changed, reading.file) for reading in before.readings])
    refusal = f"{quoted(old)} cannot become {quoted(new)}"
    if problem := _first_problem(after):
        raise InputError(f"{refusal}: {problem.message}")
    if after.meaning() != before.meaning() or _warnings(after) != _warnings(before):
        raise InputError(f"{refusal}: that name is taken, or a wildcard would take other events")
    return Renaming(sorted(spans), _note(entities, old))


def _first_problem(index: Index) -> Problem | None:
    return next((problem for reading in index.readings for problem in reading.problems), None)


def _is_user_defined(entity: Entity) -> bool:
    return entity.symbol.kind != "type" or entity.description is not None


def _is_shipped(file: str) -> bool:
    return Path(os.path.realpath(file)).parent == SHIPPED.resolve()


def _refuse_plain_text(index: Index, entities: set[Entity], old: str) -> None:
    """If the enum is compared as plain text, text equal to the word may or may not mean it."""
    for reading, symbol in entities:
        if symbol.kind == "word" and symbol.owner in reading.recorder.enums_as_text:
            for written in reading.recorder.plain_text:
                if written.text == old and (span := index.span(written)) not in index.roles:
                    doubt = f"the text at {span.start} may or may not mean it"
                    raise InputError(f"{quoted(old)} is also used as plain text, and {doubt}")


def rewritten(files: Files, names: dict[Span, str]) -> dict[str, str]:
    """The text of each file that changes when these names are written in."""
    lines = {file: files.lines(file) for file in {span.start.file for span in names}}
    for (start, end), new in sorted(names.items(), reverse=True):
        rows = lines[start.file]
        head, tail = rows[start.line - 1][: start.column - 1], rows[end.line - 1][end.column - 1 :]
        rows[start.line - 1 : end.line] = [head + new + tail]
    return {file: "\n".join(rows) for file, rows in lines.items()}


def _warnings(index: Index) -> list[list[str]]:
    definitions = filter(None, (reading.definition for reading in index.readings))
    return [sorted(warning.kind for warning in lint(definition)) for definition in definitions]


def _note(entities: set[Entity], old: str) -> str:
    is_seen = is_stored = False
    for reading, (kind, name, _) in entities:
        is_let = reading.definition and kind == "name" and name in reading.definition.lets
        is_variable = reading.definition and kind == "name" and name in reading.definition.variables
        is_seen |= kind not in ("type", "rule", "id", "property") and not is_let
        is_stored |= kind == "state" or bool(is_variable)
    notes = {
        f"Hosts and scenario files that use {quoted(old)} need the new name too.": is_seen,
        "For stored agents, add it under 'renamed'.": is_stored,
    }
    return " ".join(note for note, applies in notes.items() if applies)
