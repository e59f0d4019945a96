"""Finds envelopes in what a role wrote: data, JSON, YAML, or either of those amid prose."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from statemachine import limits
from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.delegation.loose import describe_faults, word
from statemachine.definition.document import parse_document
from statemachine.errors import DefinitionError, InputError, Problem, quoted

LONGEST_TEXT = 1_000_000
# YAML is read a thousand times more slowly than JSON.
_LONGEST_YAML = limits.TEXT_LENGTH
_MOST_ATTEMPTS = 100

_FENCE = re.compile(r"[ \t>]*(?:`{3,}|~{3,})")
_VERDICT_KEY = re.compile(r"""\b(?:verdict|role_output)["']?[ \t]*:""", re.IGNORECASE)
_OBJECT = re.compile(r'\{\s*"')
_FIRST_KEY = re.compile(rf"([ \t]*)(?:role_output|{'|'.join(RoleOutput.model_fields)}):(?:\s|$)")
_KEY = re.compile(r"[\w\"']+:(?:\s|$)|- |#")


def read_envelope(written: object) -> RoleOutput:
    """The one envelope in data or text. Raises InputError, which names each faulty field."""
    if isinstance(written, RoleOutput):
        return written
    found = parsed(written) if isinstance(written, str) else [written]
    # A role may quote the template that it was given before it fills it in.
    filled = [data for data in found if not _is_template(data)] or found[:1]
    first, *others = map(validated, filled)
    if any(other != first for other in others):
        raise InputError(f"there are {len(filled)} different envelopes; hand back one")
    return first


def validated(data: object) -> RoleOutput:
    inner = _unwrapped(data)
    if isinstance(inner, str):
        inner = _unwrapped(only(parsed(inner)))
    if inner is None or inner == {}:
        raise InputError("there is no role_output: role and verdict are missing")
    if not isinstance(inner, dict):
        raise InputError(f"role_output must be keys and values, not {quoted(inner)}")
    try:
        return RoleOutput.model_validate(inner)
    except ValidationError as error:
        raise InputError(describe_faults(error)) from None


def only(found: list[Any]) -> Any:
    if len(found) > 1:
        raise InputError(f"there are {len(found)} envelopes; hand back one")
    return found[0]


def parsed(text: str) -> list[Any]:
    """The whole text if it is JSON, or else each part that looks like an envelope. Never empty."""
    if len(text) > LONGEST_TEXT:
        raise InputError(f"the text is longer than {LONGEST_TEXT:,} characters")
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return [_JSON.decode(text)]
    except InputError:
        raise
    except (ValueError, RecursionError):
        parts = [part for part in _parts(text) if _VERDICT_KEY.search(part[1])]
    if len(parts) > _MOST_ATTEMPTS:
        raise InputError(f"there are more than {_MOST_ATTEMPTS} envelopes in one text")
    found = [data for part in parts for data in _read_part(*part, len(text))]
    if not found:
        begins = f" in {quoted(text.strip())}" if text.strip() else ""
        raise InputError(f"there is no role_output{begins}: role and verdict are missing")
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if data.setdefault(key, value) != value and key in ("verdict", "role_output"):
            raise InputError(f"{key} is given twice")
    return data


# Models leave real line breaks inside strings.
_JSON = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def _unwrapped(data: object) -> object:
    if isinstance(data, dict):
        for key, inner in data.items():
            if word(str(key)) == "role_output":
                return inner
    return data


def _field(data: object, name: str) -> object:
    items = data.items() if isinstance(data, dict) else ()
    return next((value for key, value in items if word(str(key)) == name), None)


def _is_template(data: object) -> bool:
    return "|" in str(_field(_unwrapped(data), "verdict"))


def _is_envelope(data: object) -> bool:
    if isinstance(data, list):
        return any(isinstance(item, dict) and _is_envelope(item) for item in data)
    return _unwrapped(data) is not data or _field(data, "verdict") is not None


def _parts(text: str) -> Iterator[tuple[int, str, bool]]:
    """The fenced blocks and the prose between them, each with the number of lines before it."""
    lines, start, fenced = text.split("\n"), 0, False
    for number, line in enumerate(lines):
        # A fence inside a YAML block of text is indented, and belongs to that text.
        if _FENCE.match(line) and not _is_within(line, lines[start - 1] if fenced else ""):
            yield start, "\n".join(lines[start:number]), fenced
            start, fenced = number + 1, not fenced
    yield start, "\n".join(lines[start:]), fenced


def _is_within(line: str, opening: str) -> bool:
    return _indent(line) > _indent(opening) + (1 if opening else 3)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _read_part(offset: int, part: str, fenced: bool, whole: int) -> list[Any]:
    """A broken envelope is an error, lest a sound one beside it be taken for the answer."""
    if found := [data for data in _json_objects(part) if _is_envelope(data)]:
        return found
    blocks = list(_yaml_blocks(part))
    if not blocks and (brace := part.find("{")) >= 0 and _VERDICT_KEY.search(part, brace):
        # YAML takes JSON with trailing commas or single quotes.
        blocks = [(part.count("\n", 0, brace), part[brace : part.rfind("}") + 1] or part[brace:])]
    if blocks and whole > _LONGEST_YAML:
        raise InputError(f"text that is not JSON is read up to {_LONGEST_YAML:,} characters")
    found = [_yaml(block, offset + skipped) for skipped, block in blocks]
    # A line of prose such as `verdict: go` is no envelope, unless there is more to it.
    return [data for data in found if _is_envelope(data) and (fenced or _says_more(data))]


def _says_more(data: Any) -> bool:
    return len(data) > 1 or _field(data, "verdict") is None


def _json_objects(text: str) -> Iterator[Any]:
    position = failures = 0
    while (opening := _OBJECT.search(text, position)) and failures < _MOST_ATTEMPTS:
        try:
            data, position = _JSON.raw_decode(text, opening.start())
            yield data
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            position, failures = max(opening.end(), getattr(error, "pos", 0)), failures + 1
            if _VERDICT_KEY.search(text, opening.start(), position):
                return


def _yaml_blocks(text: str) -> Iterator[tuple[int, str]]:
    """Each run of lines that starts at one of the envelope's keys and goes on as YAML does."""
    lines, start = text.split("\n"), 0
    while start < len(lines):
        end = start + 1
        if first := _FIRST_KEY.match(lines[start].lower().replace("- ", "  ", 1)):
            margin = _indent(lines[start]) if lines[start].lstrip()[0] == "-" else len(first[1])
            while end < len(lines) and _continues(lines[end], margin):
                end += 1
            if _VERDICT_KEY.search(block := "\n".join(lines[start:end])):
                yield start, textwrap.dedent(block)
        start = end


def _continues(line: str, margin: int) -> bool:
    if not line.strip() or _indent(line) > margin:
        return True
    return _indent(line) == margin and bool(_KEY.match(line, margin) or _LABEL.match(line, margin))


_LABEL = re.compile(r"(?i)(?:key findings|open questions|next artifact|schema version|task id):")


def _yaml(text: str, offset: int) -> Any:
    problems: list[Problem] = []
    try:
        data = parse_document(text, "", problems).plain()
    except DefinitionError as error:
        problems = list(error.problems)
    if problems:
        raise InputError(f"line {problems[0].place.line + offset}: {problems[0].message}")
    return data
