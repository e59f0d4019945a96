"""The server: which open files are machines, when each is checked, and who answers a request."""

import asyncio
import os
from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from statemachine.editor.answers import Answers
from statemachine.editor.diagnostics import diagnose
from statemachine.editor.files import is_machine, top_entries
from statemachine.editor.index import Indexer
from statemachine.errors import InputError

# Long enough to read the edits that came during the last check, so that only the newest is checked.
_PAUSE_SECONDS = 0.02

Answer = Callable[[Answers, Any], object]
_ANSWERS: dict[str, Answer] = {
    types.TEXT_DOCUMENT_COMPLETION: Answers.completion,
    types.TEXT_DOCUMENT_HOVER: Answers.hover,
    types.TEXT_DOCUMENT_DEFINITION: Answers.definition,
    types.TEXT_DOCUMENT_REFERENCES: Answers.references,
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: Answers.outline,
    types.TEXT_DOCUMENT_PREPARE_RENAME: Answers.prepare_rename,
    types.TEXT_DOCUMENT_RENAME: Answers.rename,
}
_OPTIONS = {types.TEXT_DOCUMENT_COMPLETION: types.CompletionOptions(trigger_characters=[".", "'"])}


class Server(LanguageServer):
    def __init__(self) -> None:
        whole_texts = types.TextDocumentSyncKind.Full
        super().__init__("statemachine", version("agent-statemachine"), whole_texts)
        self._indexer = Indexer()
        # Each open machine, with the files that it reads. Once here, it stays until it is closed.
        self._machines: dict[str, set[str]] = {}
        self._waiting: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        # The protocol asks for 1 unless the editor has sent `shutdown`.
        self.exit_status = 1
        handlers: dict[str, Callable[[Any], object]] = {
            types.INITIALIZED: lambda _: self._watch_files(),
            types.SHUTDOWN: lambda _: setattr(self, "exit_status", 0),
            types.EXIT: lambda _: self._drop_checks(),
            types.TEXT_DOCUMENT_DID_OPEN: lambda params: self._changed(params.text_document.uri),
            types.TEXT_DOCUMENT_DID_CHANGE: lambda params: self._changed(params.text_document.uri),
            types.TEXT_DOCUMENT_DID_CLOSE: lambda params: self._closed(params.text_document.uri),
            types.TEXT_DOCUMENT_DID_SAVE: lambda _: self._check_soon(self._machines),
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES: lambda _: self._check_soon(self._machines),
            **{method: self._answering(answer) for method, answer in _ANSWERS.items()},
        }
        for method, handler in handlers.items():
            self.feature(method, _OPTIONS.get(method))(handler)

    def _answering(self, answer: Answer) -> Callable[[Any], object]:
        def handler(params: Any) -> object:
            uri = params.text_document.uri
            # The first key of a new file is worth completing too.
            if not self._serves(uri) and (answer != Answers.completion or not self._is_new(uri)):
                return None
            answers = Answers(self.workspace, uri, self._indexer)
            try:
                result = answer(answers, params)
            except InputError as error:
                raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed) from None
            if answers.note:
                self.window_show_message(
                    types.ShowMessageParams(types.MessageType.Info, answers.note)
                )
            return result

        return handler

    def _serves(self, uri: str) -> bool:
        document = self.workspace.text_documents.get(unquote(uri))
        if document and uri not in self._machines and is_machine(document.source):
            self._machines[uri] = set()
        return uri in self._machines

    def _is_new(self, uri: str) -> bool:
        return not top_entries(self.workspace.get_text_document(uri).source)

    def _watch_files(self) -> None:
        """Asks to be told of changes on disk, since an extended file may not be open."""
        workspace = self.client_capabilities.workspace
        watching = workspace and workspace.did_change_watched_files
        if watching and watching.dynamic_registration:
            watchers = [types.FileSystemWatcher("**/*.{yaml,yml}")]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            wish = types.Registration("yaml", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self.client_register_capability(types.RegistrationParams([wish]))

    def _changed(self, uri: str) -> None:
        self._check_soon([uri, *self._variants_of(uri)])

    def _closed(self, uri: str) -> None:
        if self._machines.pop(uri, None) is not None:
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self._check_soon(self._variants_of(uri))

    def _variants_of(self, uri: str) -> list[str]:
        file = os.path.realpath(self.workspace.get_text_document(uri).path)
        return [other for other, bases in self._machines.items() if file in bases]

    def _check_soon(self, uris: Iterable[str]) -> None:
        """These go ahead of any that are waiting."""
        self._waiting = list(dict.fromkeys([*uris, *self._waiting]))
        if self._timer:
            self._timer.cancel()
        if self._waiting:
            self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._check_next)

    def _drop_checks(self) -> None:
        """A check after `exit` writes to a closed stream, which pygls reports by writing again."""
        self._waiting.clear()
        self._check_soon(())

    def _check_next(self) -> None:
        uri = self._waiting.pop(0)
        try:
            if self._serves(uri):
                answers = Answers(self.workspace, uri, self._indexer)
                found, self._machines[uri] = diagnose(answers.files, answers.file)
                params = types.PublishDiagnosticsParams(
                    uri,
                    list(map(answers.diagnostic, found)),
                    self.workspace.get_text_document(uri).version,
                )
                self.text_document_publish_diagnostics(params)
        finally:
            self._check_soon(())
