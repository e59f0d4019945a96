"""An editor for tests and the benchmark: pygls's client, talking to `statemachine lsp` on stdio."""

import asyncio
import re
import sys
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

CURSOR = "‸"
_BYTES = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Editor:
    def __init__(self, folder, encoding="utf-16"):
        self.folder, self.texts, self.messages, self.registered = folder, {}, [], []
        self._codec, self._width = _BYTES[encoding]
        self._loop, self._version = asyncio.new_event_loop(), 0
        self._published, self._news = {}, asyncio.Event()
        self.client = client = LanguageClient("tests", "1")
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._take(params))
        client.feature(types.WINDOW_SHOW_MESSAGE)(lambda shown: self.messages.append(shown.message))
        client.feature(types.CLIENT_REGISTER_CAPABILITY)(
            lambda params: self.registered.extend(params.registrations)
        )
        self._run(client.start_io(sys.executable, "-m", "statemachine", "lsp", "--stdio"))
        watching = types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
        capabilities = types.ClientCapabilities(
            general=types.GeneralClientCapabilities(position_encodings=[encoding]),
            workspace=types.WorkspaceClientCapabilities(did_change_watched_files=watching),
        )
        self.ask("initialize", types.InitializeParams(capabilities, root_uri=folder.as_uri()))
        client.initialized(types.InitializedParams())

    @property
    def process(self):
        return self.client._server

    def quit(self):
        self.ask("shutdown", None)
        self.client.exit(None)
        self._run(self.client.stop())
        self._loop.close()

    def ask(self, method, params):
        async def answer():
            return await self.client.protocol.send_request_async(method, params)

        return self._run(answer())

    def write(self, path, text):
        """Opens the file or changes it, unsaved. Gives what a request at the cursor needs."""
        uri, whole = path.as_uri(), text.replace(CURSOR, "")
        self._version += 1
        self._published.pop(uri, None)
        if path in self.texts:
            document = types.VersionedTextDocumentIdentifier(self._version, uri)
            change = types.TextDocumentContentChangeWholeDocument(whole)
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, [change])
            )
        else:
            item = types.TextDocumentItem(uri, "yaml", self._version, whole)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.texts[path] = whole
        lines = re.split(r"\r\n?|\n", text.partition(CURSOR)[0])
        position = types.Position(len(lines) - 1, len(lines[-1].encode(self._codec)) // self._width)
        return {"text_document": types.TextDocumentIdentifier(uri), "position": position}

    def close(self, path):
        del self.texts[path]
        document = types.TextDocumentIdentifier(path.as_uri())
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(document))

    def diagnostics(self, path):
        """Waits for the next to be published."""

        async def published():
            while path.as_uri() not in self._published:
                self._news.clear()
                await self._news.wait()
            return list(self._published.pop(path.as_uri()).diagnostics)

        return self._run(published())

    def complete(self, path, text):
        items = self.ask(
            "textDocument/completion", types.CompletionParams(**self.write(path, text))
        )
        return {item.label: item for item in items or ()}

    def hover(self, path, text):
        found = self.ask("textDocument/hover", types.HoverParams(**self.write(path, text)))
        return found and found.contents.value

    def definition(self, path, text):
        params = types.DefinitionParams(**self.write(path, text))
        return [self.shown(item) for item in self.ask("textDocument/definition", params)]

    def references(self, path, text, declarations=True):
        context = types.ReferenceContext(declarations)
        params = types.ReferenceParams(context=context, **self.write(path, text))
        return [self.shown(item) for item in self.ask("textDocument/references", params)]

    def rename(self, path, text, name):
        """The new text of each file that changes."""
        params = types.RenameParams(new_name=name, **self.write(path, text))
        changes = self.ask("textDocument/rename", params).changes
        paths = {Path(to_fs_path(uri)): edits for uri, edits in changes.items()}
        return {file: self.edited(file, edits) for file, edits in paths.items()}

    def edited(self, path, edits):
        text = self._text(path)
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            start, end = self._offsets(text, edit.range)
            text = text[:start] + edit.new_text + text[end:]
        return text

    def marked(self, path, range_):
        text = self._text(path)
        return text[slice(*self._offsets(text, range_))]

    def shown(self, location):
        """As `FILE: LINE`, with «» round the range."""
        path, range_ = Path(to_fs_path(location.uri)), location.range
        text = self.edited(path, [types.TextEdit(range_, f"«{self.marked(path, range_)}»")])
        return f"{path.name}: " + re.split(r"\r\n?|\n", text)[range_.start.line].strip()

    def _text(self, path):
        return self.texts[path] if path in self.texts else path.read_bytes().decode("utf-8-sig")

    def _offsets(self, text, range_):
        starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]
        for position in (range_.start, range_.end):
            rest = text[starts[position.line] :].encode(self._codec)
            before = rest[: position.character * self._width].decode(self._codec)
            yield starts[position.line] + len(before)

    def _take(self, params):
        self._published[params.uri] = params
        self._news.set()

    def _run(self, awaitable):
        return self._loop.run_until_complete(asyncio.wait_for(awaitable, 120))
