"""Error recovery: makes YAML of a half-written file, leaving every sound line where it is."""

import re
from collections.abc import Iterator

from statemachine.definition.yaml.document import Node, YamlSyntaxError, parse_document
from statemachine.errors import DefinitionError

_MOST_LINES = 4
_CLOSERS = {"(": ")", "[": "]", "{": "}", "'": "'", '"': '"', "if": " else None"}
_TOKEN = re.compile(r"""[][(){}'"]|\b(?:if|else)\b(?!:)""")


def parsed(lines: list[str], file: str) -> Node | None:
    try:
        return parse_document("\n".join(lines), file, [])
    except DefinitionError:
        return None


def recovered(lines: list[str], file: str) -> list[str]:
    """With the few lines emptied that stop the parser."""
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
