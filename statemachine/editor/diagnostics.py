"""What `check` would print for a file, placed in that file."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from statemachine.analysis.lint.linter import lint
from statemachine.definition.loader import load_text
from statemachine.definition.yaml.spelling import Span
from statemachine.editor.files import Files
from statemachine.errors import DefinitionError, Place

# A name, a quoted text, or else the rest of the line.
_MARKED = re.compile(r"""\w[\w.*-]*|'[^']*'|"[^"]*"|.*?(?=\s+#|\s*$)""")


class Diagnostic(NamedTuple):
    """A warning has a `kind`. One that lies in an extended file has its `origin` there."""

    span: Span
    message: str
    kind: str | None
    origin: Span | None


def diagnose(files: Files, file: str) -> tuple[list[Diagnostic], set[str]]:
    """The diagnostics, and the files that this one extends or invokes."""
    bases = set()

    def read(path: Path) -> str | bytes:
        bases.add(os.path.realpath(path))
        return files.read(path)

    found: list[tuple[Place, str, str | None]]
    try:
        warnings = lint(load_text(files.read(file), file, read))
        found = [(warning.place, warning.message, warning.kind) for warning in warnings]
    except DefinitionError as error:
        found = [(problem.place, problem.message, None) for problem in error.problems]
    lines = {name: files.lines(name) for name in {file, *(place.file for place, *_ in found)}}
    extends = _extends(file, lines[file])
    diagnostics = []
    for place, message, kind in found:
        span = _marked(place, lines[place.file])
        if place.file == file:
            diagnostics.append(Diagnostic(span, message, kind, None))
        else:
            where = f"{Path(place.file).name}:{place.line}"
            diagnostics.append(Diagnostic(extends, f"{where}: {message}", kind, span))
    return diagnostics, bases


def _marked(place: Place, lines: list[str]) -> Span:
    place = place._replace(line=min(place.line, len(lines)))
    found = _MARKED.match(lines[place.line - 1][place.column - 1 :])
    return Span(place, place._replace(column=place.column + (found.end() if found else 0)))


def _extends(file: str, lines: list[str]) -> Span:
    numbers = (n for n, line in enumerate(lines, 1) if re.match(r"""["']?extends\b""", line))
    line = next(numbers, 1)
    return Span(Place(file, line), Place(file, line, len(lines[line - 1]) + 1))
