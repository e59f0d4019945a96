"""Finds envelopes in what a role wrote: data, JSON, YAML, or either of those amid prose."""

import json
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from statemachine import limits
from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.delegation.loose import read_as, word
from statemachine.definition.yaml.document import parse_document
from statemachine.errors import DefinitionError, InputError, Problem, quoted

LONGEST_TEXT = 1_000_000
# YAML is slow to read, and a hook that checks an envelope holds up its agent.
_LONGEST_YAML = limits.TEXT_LENGTH
_COST_OF_A_BLOCK = 100
_MOST_ENVELOPES = 1_000

_FENCE = re.compile(r"[ \t]*(?:`{3,}|~{3,})[\w ]*$")
_AROUND_JSON = re.compile(r"\A```(?:json)?\n|\n```\Z")
_ENVELOPE_KEY = re.compile(r"""\b(?:verdict|role|role_output)["']?[ \t]{0,9}:""", re.IGNORECASE)
_OBJECT = re.compile(r"""\{\s{0,200}["']?\w[\w ]{0,80}["']?\s{0,9}:""")
# An open string runs to the end of the text, so that no quote is scanned from twice.
_BRACE_OR_STRING = re.compile(r'[{}]|"(?:[^"\\]|\\.)*+"?', re.DOTALL)
# A bare `role` is too common in code to make a broken object worth an error.
_ENVELOPE_FIELD = re.compile(r"""(?:verdict|role_output|["']role)["']? {0,9}:""", re.IGNORECASE)
_FIRST_KEY = re.compile(rf"([ \t]*)(- )?(?:role_output|{'|'.join(RoleOutput.model_fields)}) ?:")
_KEY = re.compile(r"(?:[\w\"'-]+ ?){1,8}+:(?:\s|$)|- |#")
_ENVELOPE_LINE = re.compile(r"^[ \t-]*+(?:role|role_output|verdict) ?:", re.MULTILINE)
_LABEL = re.compile(r"^[ \t-]*+(role|verdict|role_output) ?:", re.IGNORECASE | re.MULTILINE)
# YAML would take the rest of `Fix #12 first` for a comment, so the sign is hidden from it.
_NUMBER_SIGN, _KEPT_SIGN = re.compile(r"(?<=\S )#(?=\d)"), "\U0010fffd"


def read_envelope(written: object) -> RoleOutput:
    """Finds and validates a role's envelope in data or in text, such as a model's reply.

    Raises InputError, which names each invalid field, or if there are several different envelopes.
    """
    if isinstance(written, RoleOutput):
        return written
    found = parsed(written) if isinstance(written, str) else [written]
    first, *others = map(validated, found)
    if any(other != first for other in others):
        raise InputError(f"there are {len(found)} different envelopes; hand back one")
    return first


def valid_envelope(written: object) -> RoleOutput | None:
    try:
        return read_envelope(written)
    except InputError:
        return None


def validated(data: object) -> RoleOutput:
    inner = _unwrapped(data)
    if isinstance(inner, str):
        if len(found := parsed(inner)) > 1:
            raise InputError(f"there are {len(found)} envelopes; hand back one")
        inner = _unwrapped(found[0])
    if inner is None or inner == {}:
        raise InputError("there is no role_output: role and verdict are missing")
    if not isinstance(inner, dict):
        raise InputError(f"role_output must be keys and values, not {quoted(inner)}")
    return read_as(RoleOutput, inner)


def parsed(text: str) -> list[Any]:
    """The whole text if it is JSON, fenced or not, or else each envelope in it. Never empty."""
    if len(text) > LONGEST_TEXT:
        raise InputError(f"the text is longer than {LONGEST_TEXT:,} characters")
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return [_JSON.decode(_AROUND_JSON.sub("", text.strip()))]
    except InputError:
        raise
    except (ValueError, RecursionError):
        found = _Search(text).envelopes()
    # A role may quote the template that it was given before it fills it in.
    found = [data for data in found if not _is_template(data)] or found[:1]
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
                # One slip of indentation puts an escalation here, where it must still be heard.
                beside = (
                    isinstance(inner, dict)
                    and not _field(inner, "escalation")
                    and _field(data, "escalation")
                )
                return inner | {"escalation": beside} if beside else inner
    return data


def _field(data: object, name: str) -> object:
    items = data.items() if isinstance(data, dict) else ()
    return next((value for key, value in items if word(str(key)) == name), None)


def _is_template(data: object) -> bool:
    verdict = _field(_unwrapped(data), "verdict")
    return isinstance(verdict, str) and "|" in verdict


def _is_envelope(data: object) -> bool:
    if isinstance(data, list):
        return any(isinstance(item, dict) and _is_envelope(item) for item in data)
    keys = {word(str(key)) for key in data} if isinstance(data, dict) else set()
    # A chat message or a packet has a role too, but none of an envelope's other fields.
    has_more = len(keys & RoleOutput.model_fields.keys()) > 1
    return bool(keys & {"role_output", "verdict"}) or ("role" in keys and has_more)


class _Search:
    """A broken envelope is an error, lest a sound one beside it be taken for the whole answer."""

    def __init__(self, text: str) -> None:
        # Text that was copied from a chat has spaces that do not break, which YAML refuses.
        self._text, self._yaml_read = text.replace("\xa0", " "), 0
        self._found: list[Any] = []
        # Lines such as `Verdict: go` may be only prose, so they count if there is nothing else.
        self._doubtful: list[tuple[int, str]] = []

    def envelopes(self) -> list[Any]:
        for first, lines in _parts(self._text.split("\n")):
            if _ENVELOPE_KEY.search("\n".join(lines)):
                self._take_objects(first, self._take_blocks(first, lines))
        for first, block in [] if self._found else self._doubtful[:1]:
            self._keep(self._yaml(block, first))
        return self._found

    def _keep(self, data: object) -> None:
        if _is_envelope(data):
            self._found.append(data)
        if len(self._found) > _MOST_ENVELOPES:
            raise InputError(f"there are more than {_MOST_ENVELOPES:,} envelopes in one text")

    def _take_blocks(self, first: int, lines: list[str]) -> str:
        """Reads YAML, and gives the text without it: JSON that it quotes is not an envelope."""
        rest, cut_off = list(lines), []
        for start, end in _yaml_blocks(lines):
            block = textwrap.dedent("\n".join(lines[start:end]))
            labels = {label.lower() for label in _LABEL.findall(block)}
            if _ENVELOPE_LINE.search(block) or len(labels) > 1:
                self._keep(self._yaml(block, first + start))
                rest[start:end] = [""] * (end - start)
            elif _ENVELOPE_KEY.search(block):
                self._doubtful.append((first + start, block))
            elif _FIRST_KEY.match(block):
                cut_off.append(first + start + 1)
        # To drop these quietly might be to drop an escalation.
        if cut_off and rest != lines:
            raise InputError(f"line {cut_off[0]}: other text cuts this off from its envelope")
        return "\n".join(rest)

    def _take_objects(self, first: int, text: str) -> None:
        position = 0
        while opening := _OBJECT.search(text, position):
            first += text.count("\n", position, opening.start())
            position = _object_end(text, opening.start())
            if _ENVELOPE_FIELD.search(source := text[opening.start() : position]):
                self._keep(self._object(source, first))
            first += source.count("\n")

    def _object(self, source: str, first: int) -> Any:
        try:
            return _JSON.decode(source)
        except json.JSONDecodeError as error:
            # YAML takes JSON with trailing commas or single quotes.
            with suppress(InputError):
                return self._yaml(source, first)
            raise InputError(f"line {first + error.lineno}: not JSON ({error.msg})") from None
        except InputError:
            raise
        except (ValueError, RecursionError):
            raise InputError("the text nests too deeply, or holds too long a number") from None

    def _yaml(self, source: str, first: int) -> Any:
        self._yaml_read += len(source) + _COST_OF_A_BLOCK
        if self._yaml_read > _LONGEST_YAML:
            raise InputError(f"YAML is read up to {_LONGEST_YAML:,} characters; use JSON")
        problems: list[Problem] = []
        try:
            data = parse_document(_NUMBER_SIGN.sub(_KEPT_SIGN, source), "", problems).plain()
        except DefinitionError as error:
            problems = list(error.problems)
        if problems:
            raise InputError(f"line {first + problems[0].place.line}: {problems[0].message}")
        return json.loads(json.dumps(data, ensure_ascii=False).replace(_KEPT_SIGN, "#"))


def _parts(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The fenced blocks and the prose between them, each with the number of lines before it."""
    start, margin = 0, None
    for number, line in enumerate(lines):
        # A fence that is indented further belongs to a block of text inside the YAML.
        if _FENCE.match(line) and _indent(line) <= (3 if margin is None else margin):
            yield start, lines[start:number]
            start, margin = number + 1, _indent(line) if margin is None else None
    yield start, lines[start:]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _object_end(text: str, start: int) -> int:
    depth = 0
    for token in _BRACE_OR_STRING.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return len(text)


def _yaml_blocks(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Each run of lines that starts at one of the envelope's keys and goes on as YAML does."""
    start = 0
    while start < len(lines):
        end = start + 1
        if first := _FIRST_KEY.match(lines[start].lower()):
            while end < len(lines) and _continues(lines[end], len(first[1])):
                end += 1
            yield start, end
        start = end


def _continues(line: str, margin: int) -> bool:
    if not line.strip() or line.lstrip().startswith("#") or _indent(line) > margin:
        return True
    return _indent(line) == margin and bool(_KEY.match(line, margin))
