"""Our places and answers in the Language Server Protocol's terms."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import Workspace

from statemachine.definition.yaml.spelling import Span
from statemachine.editor.completion import Completion
from statemachine.editor.diagnostics import Diagnostic
from statemachine.editor.files import Files
from statemachine.editor.outline import Heading
from statemachine.errors import InputError, Place

# The protocol's outlines and completions have separate lists of icons, which share these names.
_ICONS = {
    "section": "Module", "key": "Property", "name": "Variable", "state": "Class", "event": "Event",
    "output": "Event", "type": "Struct", "field": "Field", "word": "EnumMember",
    "property": "Interface", "builtin": "Function", "task": "Method",
}  # fmt: skip


class Translator:
    """For the editor's files as they stand at one moment, seen from the document at `uri`.

    One path may be open several times, as a file and as a commit's version of it in a diff view.
    So a document sees only the open documents whose URIs differ from its own in the path alone.
    """

    def __init__(self, workspace: Workspace, uri: str) -> None:
        self._workspace, self._is_on_disk = workspace, uri.startswith("file:")
        self.file = workspace.get_text_document(uri).path
        opened = workspace.text_documents.values()
        documents = [item for item in opened if _without_path(item.uri) == _without_path(uri)]
        folders = [to_fs_path(folder.uri) for folder in workspace.folders.values()]
        beside = [str(Path(item.path).parent) for item in documents]
        searched = list(filter(None, folders or [workspace.root_path])) or beside
        texts = {item.path: item.source for item in documents}
        self.files = Files(texts, searched if self._is_on_disk else ())
        self._uris = {os.path.realpath(item.path): item.uri for item in documents}
        # pygls would also end a line at a form feed or U+2028, which editors do not.
        self._lines = cache(lambda file: [f"{line}\n" for line in self.files.lines(file)])

    def uri(self, file: str) -> str:
        real = os.path.realpath(file)
        return self._uris.get(real) or Path(real).as_uri()

    def place(self, position: types.Position) -> Place:
        codec = self._workspace.position_codec
        ours = codec.position_from_client_units(self._lines(self.file), position)
        return Place(self.file, ours.line + 1, ours.character + 1)

    def range(self, span: Span) -> types.Range:
        codec, lines = self._workspace.position_codec, self._lines(span.start.file)
        positions = (types.Position(place.line - 1, place.column - 1) for place in span)
        return types.Range(*(codec.position_to_client_units(lines, item) for item in positions))

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri(span.start.file), self.range(span))

    def diagnostic(self, found: Diagnostic) -> types.Diagnostic:
        severity = types.DiagnosticSeverity
        origins = [self.location(found.origin)] if found.origin else []
        return types.Diagnostic(
            self.range(found.span),
            found.message,
            severity.Warning if found.kind else severity.Error,
            code=found.kind,
            source="statemachine",
            related_information=[types.DiagnosticRelatedInformation(at, "here") for at in origins],
        )

    def completion(self, item: Completion, place: Place) -> types.CompletionItem:
        typed = Span(place._replace(column=max(1, place.column - item.typed)), place)
        return types.CompletionItem(
            item.label,
            kind=types.CompletionItemKind[_ICONS.get(item.kind, "Constant")],
            detail=item.description.signature or None,
            documentation=item.description.words or None,
            text_edit=types.TextEdit(self.range(typed), item.text),
        )

    def symbol(self, heading: Heading) -> types.DocumentSymbol:
        return types.DocumentSymbol(
            heading.name,
            types.SymbolKind[_ICONS.get(heading.kind, "Constant")],
            self.range(heading.whole),
            self.range(heading.span),
            heading.detail or None,
            children=list(map(self.symbol, heading.inside)),
        )

    def edit(self, spans: list[Span], text: str) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = {}
        for location in map(self.location, spans):
            if location.uri.startswith("file:") and not self._is_on_disk:
                raise InputError("this name is also written in a file on disk; rename it there")
            changes.setdefault(location.uri, []).append(types.TextEdit(location.range, text))
        return types.WorkspaceEdit(changes)


def _without_path(uri: str) -> SplitResult:
    return urlsplit(uri)._replace(path="")
