"""The answer to each request about one file, in the Language Server Protocol's terms."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import Workspace

from statemachine.definition.yaml.spelling import Span
from statemachine.editor.completion import complete
from statemachine.editor.diagnostics import Diagnostic
from statemachine.editor.files import Files
from statemachine.editor.hover import hover
from statemachine.editor.index import Index, Indexer
from statemachine.editor.outline import Heading, outline
from statemachine.editor.renaming import renamable, rename
from statemachine.errors import InputError, Place

# The protocol's outlines and completions have separate lists of icons, which share these names.
_ICONS = {
    "section": "Module", "key": "Property", "name": "Variable", "state": "Class", "event": "Event",
    "output": "Event", "type": "Struct", "field": "Field", "word": "EnumMember",
    "property": "Interface", "builtin": "Function", "task": "Method",
}  # fmt: skip


class Answers:
    """For the editor's files as they stand at one moment, seen from the document at `uri`.

    One path may be open several times, as a file and as a commit's version of it in a diff view.
    So a document sees only the open documents whose URIs differ from its own in the path alone.
    """

    def __init__(self, workspace: Workspace, uri: str, indexer: Indexer) -> None:
        self._workspace, self._is_on_disk = workspace, uri.startswith("file:")
        self._indexer = indexer
        # What the designer should be told after a rename.
        self.note = ""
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

    def completion(self, params: types.CompletionParams) -> list[types.CompletionItem]:
        place, items = self._place(params.position), []
        for item in complete(self.files, place):
            typed = Span(place._replace(column=max(1, place.column - item.typed)), place)
            items.append(
                types.CompletionItem(
                    item.label,
                    kind=types.CompletionItemKind[_ICONS.get(item.kind, "Constant")],
                    detail=item.description.signature or None,
                    documentation=item.description.words or None,
                    text_edit=types.TextEdit(self._range(typed), item.text),
                )
            )
        return items

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        if not (found := hover(self.files, self._index(), self._place(params.position))):
            return None
        # A description is plain text, which Markdown would change.
        content = types.MarkupContent(types.MarkupKind.PlainText, found[1])
        return types.Hover(content, self._range(found[0]))

    def definition(self, params: types.DefinitionParams) -> list[types.Location]:
        index = self._index()
        span = index.at(self._place(params.position))
        return list(map(self._location, index.declarations(span))) if span else []

    def references(self, params: types.ReferenceParams) -> list[types.Location]:
        if not (span := self._index().at(self._place(params.position))):
            return []
        index = self._index(self.files.text_at(span))
        return [
            self._location(other)
            for other in index.references(span)
            if params.context.include_declaration or "declares" not in index.roles[other].values()
        ]

    def outline(self, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
        return list(map(self._symbol, outline(self._index())))

    def prepare_rename(self, params: types.PrepareRenameParams) -> types.Range:
        span, _ = renamable(self.files, self._index(), self._place(params.position))
        return self._range(span)

    def rename(self, params: types.RenameParams) -> types.WorkspaceEdit:
        """Raises InputError if the rename is refused."""
        new, changes = params.new_name, dict[str, list[types.TextEdit]]()
        spans, self.note = rename(self.files, self._indexer, self._place(params.position), new)
        for location in map(self._location, spans):
            if location.uri.startswith("file:") and not self._is_on_disk:
                raise InputError("this name is also written in a file on disk; rename it there")
            changes.setdefault(location.uri, []).append(types.TextEdit(location.range, new))
        return types.WorkspaceEdit(changes)

    def diagnostic(self, found: Diagnostic) -> types.Diagnostic:
        severity = types.DiagnosticSeverity
        origins = [self._location(found.origin)] if found.origin else []
        return types.Diagnostic(
            self._range(found.span),
            found.message,
            severity.Warning if found.kind else severity.Error,
            code=found.kind,
            source="statemachine",
            related_information=[types.DiagnosticRelatedInformation(at, "here") for at in origins],
        )

    def _index(self, *words: str) -> Index:
        return self._indexer.index(self.files, self.file, words)

    def _place(self, position: types.Position) -> Place:
        codec = self._workspace.position_codec
        ours = codec.position_from_client_units(self._lines(self.file), position)
        return Place(self.file, ours.line + 1, ours.character + 1)

    def _range(self, span: Span) -> types.Range:
        codec, lines = self._workspace.position_codec, self._lines(span.start.file)
        positions = (types.Position(place.line - 1, place.column - 1) for place in span)
        return types.Range(*(codec.position_to_client_units(lines, item) for item in positions))

    def _location(self, span: Span) -> types.Location:
        real = os.path.realpath(span.start.file)
        return types.Location(self._uris.get(real) or Path(real).as_uri(), self._range(span))

    def _symbol(self, heading: Heading) -> types.DocumentSymbol:
        return types.DocumentSymbol(
            heading.name,
            types.SymbolKind[_ICONS.get(heading.kind, "Constant")],
            self._range(heading.whole),
            self._range(heading.span),
            heading.detail or None,
            children=list(map(self._symbol, heading.inside)),
        )


def _without_path(uri: str) -> SplitResult:
    return urlsplit(uri)._replace(path="")
