"""The server's answer to each request about one file."""

from lsprotocol import types

from statemachine.editor.completion import complete
from statemachine.editor.hover import hover
from statemachine.editor.index import Index, Indexer
from statemachine.editor.outline import outline
from statemachine.editor.protocol import Translator
from statemachine.editor.renaming import renamable, rename


class Answers:
    """`note` is left for the designer to read. A rename that is refused raises InputError."""

    def __init__(self, translator: Translator, indexer: Indexer) -> None:
        self._translator, self._indexer = translator, indexer
        self._files, self._file, self._place = translator.files, translator.file, translator.place
        self.note = ""

    def completion(self, params: types.CompletionParams) -> list[types.CompletionItem]:
        place = self._place(params.position)
        return [self._translator.completion(item, place) for item in complete(self._files, place)]

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        if not (found := hover(self._files, self._index(), self._place(params.position))):
            return None
        # A description is plain text, which Markdown would change.
        content = types.MarkupContent(types.MarkupKind.PlainText, found[1])
        return types.Hover(content, self._translator.range(found[0]))

    def definition(self, params: types.DefinitionParams) -> list[types.Location]:
        index = self._index()
        span = index.at(self._place(params.position))
        return list(map(self._translator.location, index.declarations(span))) if span else []

    def references(self, params: types.ReferenceParams) -> list[types.Location]:
        if not (span := self._index().at(self._place(params.position))):
            return []
        index = self._index(self._files.text_at(span))
        return [
            self._translator.location(other)
            for other in index.references(span)
            if params.context.include_declaration or "declares" not in index.roles[other].values()
        ]

    def outline(self, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
        return list(map(self._translator.symbol, outline(self._index())))

    def prepare_rename(self, params: types.PrepareRenameParams) -> types.Range:
        span, _ = renamable(self._files, self._index(), self._place(params.position))
        return self._translator.range(span)

    def rename(self, params: types.RenameParams) -> types.WorkspaceEdit:
        place = self._place(params.position)
        spans, self.note = rename(self._files, self._indexer, place, params.new_name)
        return self._translator.edit(spans, params.new_name)

    def _index(self, *words: str) -> Index:
        return self._indexer.index(self._files, self._file, words)
