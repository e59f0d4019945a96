"""What may be typed at the cursor.

The file is loaded with a word there that means nothing. To suggest a fix for it, the checker lists
what could have stood in its place, and that list is the answer. Keys come from the schema.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextvars import copy_context
from typing import NamedTuple

from statemachine.definition.datatypes import Field
from statemachine.definition.yaml.document import Node
from statemachine.editor.descriptions import Description, describe
from statemachine.editor.files import Files
from statemachine.editor.keys import Route, keys_at, routes, steps, supply_required
from statemachine.editor.reading import Reading, closers, parsed, recovered
from statemachine.errors import Place, offers

_CURSOR = "zq_cursor_qz"
_MAY_BE_KEY = re.compile(r" *(- +)*[\w.-]*")


class Completion(NamedTuple):
    """`text` replaces the `typed` characters before the cursor. `kind` is a symbol's, or "key"."""

    label: str
    text: str
    typed: int
    kind: str
    description: Description


def complete(files: Files, place: Place) -> list[Completion]:
    lines, row = files.lines(place.file), place.line - 1
    before, after = lines[row][: place.column - 1], lines[row][place.column - 1 :]
    found = _complete_line(files, place, lines, before, after)
    if found is None:
        others = recovered([*lines[:row], "", *lines[row + 1 :]], place.file)
        found = _complete_line(files, place, others, before, after)
    return list({item.label: item for item in reversed(found or ())}.values())[::-1]


def _complete_line(
    files: Files, place: Place, lines: list[str], before: str, after: str
) -> list[Completion] | None:
    """None if no way of finishing the line makes YAML of the file."""
    as_key = [":"] if _MAY_BE_KEY.fullmatch(before) and not after.strip() else []
    found: list[Completion] | None = None
    for ending in dict.fromkeys([*as_key, after, closers(before)]):
        line = before + _CURSOR + ending
        if root := parsed([*lines[: place.line - 1], line, *lines[place.line :]], place.file):
            has_colon = bool(re.match(r"""[\w.-]*["']? *:""", after))
            new = list(_at_cursor(Reading(files, place.file), root, "" if has_colon else ": "))
            found = (found or []) + new
            # A line that starts with a word may be a key or an action.
            if new and ending not in as_key:
                break
    return found


def _at_cursor(reading: Reading, root: Node, colon: str) -> Iterator[Completion]:
    if (cursor := _cursor(root)) is None:
        return
    route, parent = cursor
    is_key = _CURSOR in str(route[-1])
    if is_key and (keys := keys_at(root, route[:-1])):
        typed = str(route[-1]).index(_CURSOR)
        for key in (key for key in keys if key not in parent.entries):
            yield Completion(key, key + colon, typed, "key", Description("", keys[key]))
        return
    offered: list[tuple[str, Collection[str]]] = []
    context = copy_context()
    context.run(offers.set, offered)
    context.run(reading.check, root, _make_checkable)
    for word, known in (offer for offer in offered if _CURSOR in offer[0]):
        for label, kind, description in _described(reading, known):
            text = label + colon if is_key else label
            yield Completion(label, text, word.index(_CURSOR), kind, description)


def _cursor(root: Node) -> tuple[Route, Node] | None:
    """The route to the key or value that holds the cursor, and what that is in."""
    for route, parent in routes(root):
        for step, node in steps(parent):
            if _CURSOR in str(step) or (isinstance(node.value, str) and _CURSOR in node.value):
                return (*route, step), parent
    return None


def _make_checkable(whole: Node) -> None:
    supply_required(whole, (_cursor(whole) or [("",)])[0])


def _described(reading: Reading, known: Collection[str]) -> Iterator[tuple[str, str, Description]]:
    labels = [label for label in known if _CURSOR not in label]
    kind, descriptions = _namespace(reading, set(labels))
    for label in labels:
        meaning = known[label] if isinstance(known, Mapping) else None
        if isinstance(meaning, Field):
            yield label, "field", describe("field", label, meaning)
        elif label in descriptions:
            yield label, kind, descriptions[label]
        else:
            yield label, "builtin", Description(meaning if isinstance(meaning, str) else "")


def _namespace(reading: Reading, labels: set[str]) -> tuple[str, dict[str, Description]]:
    """The declared names that these were drawn from, since one word may be a state and a field."""
    spaces: dict[tuple[str, str], dict[str, Description]] = defaultdict(dict)
    for (kind, name, owner), description in reading.recorder.descriptions.items():
        short = name if kind != "state" or name in labels else name.rpartition(".")[2]
        if kind != "builtin":
            spaces[kind, "" if kind == "field" else owner][short] = description
    shared = {key: len(labels & names.keys()) for key, names in spaces.items()}
    best = max(spaces, key=lambda key: (shared[key], -len(spaces[key])), default=None)
    return (best[0], spaces[best]) if best and shared[best] else ("", {})
