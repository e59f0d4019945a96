"""A file's sections and what they declare, with states inside states."""

from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.spelling import Span
from statemachine.editor.index import Index
from statemachine.editor.keys import routes
from statemachine.editor.mentions import Written


class Heading(NamedTuple):
    """`kind` is a symbol's, or "section"."""

    name: str
    kind: str
    detail: str
    span: Span
    whole: Span
    inside: "list[Heading]"


def outline(index: Index) -> list[Heading]:
    if (root := index.readings[0].root) is None:
        return []
    return [
        _heading(index, written, node, "section", "")
        for node in root.entries.values()
        if node.children and (written := Written.whole(node.key)) and written.text.strip()
    ]


def _declared_in(index: Index, parent: Node) -> Iterator[Heading]:
    # What an alias brings in is listed where it is written.
    for node in (node for node in parent.children if node.heading >= parent.heading):
        written = Written.whole(node.key or node)
        last = written and written.part(written.text.rfind(".") + 1)
        declared = [
            entity
            for part in filter(None, (written, last))
            for entity, role in index.roles.get(index.span(part), {}).items()
            if role == "declares"
        ]
        if written and declared:
            description = declared[0].description
            detail = description.signature if description else ""
            yield _heading(index, written, node, declared[0].symbol.kind, detail)
        else:
            yield from _declared_in(index, node)


def _heading(index: Index, written: Written, node: Node, kind: str, detail: str) -> Heading:
    span = written.spelling.span()
    scalars = [part for _, item in routes(node) for part in (item, item.key) if part]
    spellings = [written.spelling, *(part.spelling for part in scalars if part.spelling)]
    last = max((item for item in spellings if item.raw), key=lambda spelling: spelling.place)
    whole = Span(span.start, last.span().end)
    return Heading(written.text, kind, detail, span, whole, list(_declared_in(index, node)))
