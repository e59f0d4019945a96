"""What to say about the name or the key under the cursor."""

import re

from statemachine.definition.yaml.spelling import Span
from statemachine.editor.files import Files
from statemachine.editor.index import Index
from statemachine.editor.keys import keys_at, routes
from statemachine.errors import Place

_MOST_MEANINGS = 12
# A comment that ends a line, unless the # may be inside quotes.
_COMMENT = re.compile(r"""(?:[^"'#]|"[^"]*"|'[^']*')*\s#\s+(.*\S)""")


def hover(files: Files, index: Index, place: Place) -> tuple[Span, str] | None:
    span = index.at(place)
    if span is None:
        return _about_key(index, place)
    described = [entity for entity in index.roles[span] if entity.description]
    nearest = [entity.description for entity in described if entity.reading is described[0].reading]
    shown = list(dict.fromkeys(filter(None, nearest)))
    if not shown:
        return None
    if len(shown) == 1 and not shown[0].words:
        shown = [shown[0]._replace(words=_comment(files, index, span))]
    texts = [f"{signature}\n{words}".strip() for signature, words in shown[:_MOST_MEANINGS]]
    if len(shown) > _MOST_MEANINGS:
        texts.append("…")
    return span, "\n\n".join(texts)


def _comment(files: Files, index: Index, span: Span) -> str:
    """A declaration in short form has no room for a description, and often has a comment."""
    for declared in index.declarations(span):
        line = files.lines(declared.start.file)[declared.start.line - 1]
        is_first = not line[: declared.start.column - 1].strip(" \"'")
        if is_first and (found := _COMMENT.match(line)):
            return found[1]
    return ""


def _about_key(index: Index, place: Place) -> tuple[Span, str] | None:
    if (root := index.readings[0].root) is None:
        return None
    for route, node in routes(root):
        if node.key and node.key.spelling and node.heading.line == place.line:
            span = node.key.spelling.span()
            words = keys_at(root, route[:-1]).get(str(route[-1]))
            if words and span.start.column <= place.column <= span.end.column:
                return span, words
    return None
