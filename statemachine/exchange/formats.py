"""Names the formats that people try to import and that we do not read."""

import re
from codecs import BOM_UTF8

from statemachine.definition.yaml.document import refusal
from statemachine.errors import Place

# The line that marks each, which may come after comments or inside a Markdown page.
_MARKS = {
    "a Mermaid diagram": rb"stateDiagram(-v2)?\s*$|(flowchart|graph) +(TB|TD|BT|LR|RL)\b",
    "a PlantUML diagram": rb"@startuml\b",
    "a Graphviz diagram": rb"(strict +)?digraph\b",
    "already a machine's YAML": rb"(machine|extends): ",
}


def refuse_unread_format(source: bytes, file: str) -> None:
    """Raises DefinitionError if the file is in a known format other than XML and JSON."""
    source = source.removeprefix(BOM_UTF8)
    if source.lstrip().startswith((b"<", b"{")):
        return
    for name, mark in _MARKS.items():
        if found := re.search(rb"^[ \t]*(?:%s)" % mark, source, re.MULTILINE):
            place = Place(file, source.count(b"\n", 0, found.start()) + 1)
            raise refusal(place, f"this is {name}; only SCXML and XState's JSON can be imported")
