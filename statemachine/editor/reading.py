"""One load of a machine with an editor listening, carried as far as its faults allow."""

import re
from collections.abc import Callable, Iterator
from contextvars import copy_context
from pathlib import Path

from statemachine.definition.checking.report import Report
from statemachine.definition.listener import listener
from statemachine.definition.loader import InvokedFiles, build_definition
from statemachine.definition.model import Definition
from statemachine.definition.variants.extending import expand_variant
from statemachine.definition.yaml.document import Node, YamlSyntaxError, parse_document
from statemachine.editor.files import Files
from statemachine.editor.mentions import MentionRecorder
from statemachine.errors import DefinitionError, Problem

_MOST_LINES = 4
_CLOSERS = {"(": ")", "[": "]", "{": "}", "'": "'", '"': '"', "if": " else None"}
_TOKEN = re.compile(r"""[][(){}'"]|\b(?:if|else)\b(?!:)""")


class Reading:
    """`root` is the file's own tree, and `sources` holds it and each file that it extends."""

    def __init__(self, files: Files, file: str) -> None:
        self._files, self.file = files, file
        self.sources = {file: files.text(file)}
        self.recorder = MentionRecorder()
        self.problems: list[Problem] = []
        self.root: Node | None = None
        self.definition: Definition | None = None

    @classmethod
    def of(cls, files: Files, file: str) -> "Reading":
        reading = cls(files, file)
        try:
            root: Node | None = parse_document(files.read(file), file, reading.problems)
        except DefinitionError as error:
            reading.problems += error.problems
            is_recoverable = isinstance(error, YamlSyntaxError)
            root = parsed(recovered(files.lines(file), file), file) if is_recoverable else None
        if root:
            reading.check(root)
        return reading

    def check(self, root: Node, prepare: Callable[[Node], None] = lambda whole: None) -> None:
        """`prepare` may change the whole machine's tree before it is checked."""
        self.root = root
        try:
            copy_context().run(self._listen, root, prepare)
        except DefinitionError as error:
            self.problems += error.problems

    def is_current(self, files: Files) -> bool:
        """Never true of a load that failed, since a file that it missed may be there now."""
        unchanged = (files.text(file) == text for file, text in self.sources.items())
        return self.definition is not None and all(unchanged)

    def _listen(self, root: Node, prepare: Callable[[Node], None]) -> None:
        listener.set(self.recorder)
        whole = expand_variant(root, self.problems, self._read)
        prepare(whole)
        children = InvokedFiles(self.file, self._read)
        self.definition = build_definition(whole, Report(self.problems), children)
        self.recorder.finish(self.definition)

    def _read(self, path: Path) -> str | bytes:
        self.sources[str(path)] = self._files.text(path)
        return self._files.read(path)


def parsed(lines: list[str], file: str) -> Node | None:
    try:
        return parse_document("\n".join(lines), file, [])
    except DefinitionError:
        return None


def recovered(lines: list[str], file: str) -> list[str]:
    """Makes YAML of a half-written file by emptying the few lines that stop the parser."""
    fault = _fault(lines, file)
    for _ in range(_MOST_LINES):
        if fault is None:
            break
        tries = ([*lines[:n], "", *lines[n + 1 :]] for n in _suspects(lines, fault))
        outcomes = [(_fault(attempt, file), attempt) for attempt in tries]
        fault, lines = max(outcomes, key=lambda pair: len(lines) if pair[0] is None else pair[0])
    return lines


def _fault(lines: list[str], file: str) -> int | None:
    try:
        parse_document("\n".join(lines), file, [])
    except YamlSyntaxError as error:
        return min(error.line, len(lines)) - 1
    except DefinitionError:
        pass
    return None


def _suspects(lines: list[str], fault: int) -> Iterator[int]:
    """A key with no colon is noticed on the line after it, and an open quote at the next quote."""
    above = [n for n in range(fault) if lines[n].strip()[:1] not in ("", "#")]
    yield from [n for n in above if closers(lines[n]).endswith(("'", '"'))][-1:]
    yield from (n for n in above[-1:] if ":" not in lines[n])
    yield fault
    yield from (n for n in above[-1:] if ":" in lines[n])


def closers(start: str) -> str:
    """What would finish the brackets, quotes and conditionals that the start of a line opens."""
    opened: list[str] = []
    for found in _TOKEN.finditer(start):
        token = found[0]
        closed = [i for i, opener in enumerate(opened) if token in _CLOSERS[opener].split()]
        is_apostrophe = token == "'" and start[: found.start()][-1:].isalnum()
        if closed:
            del opened[closed[-1] :]
        elif token in _CLOSERS and not is_apostrophe:
            opened.append(token)
    return "".join(_CLOSERS[opener] for opener in reversed(opened))
