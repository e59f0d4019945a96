"""One load of a machine with an editor listening, carried as far as its faults allow."""

from collections.abc import Callable
from contextvars import copy_context
from pathlib import Path

from statemachine.definition.checking.report import Report
from statemachine.definition.listener import listener
from statemachine.definition.loader import InvokedFiles, build_definition
from statemachine.definition.model import Definition
from statemachine.definition.variants.extending import expand_variant
from statemachine.definition.yaml.document import Node, YamlSyntaxError, parse_document
from statemachine.editor.files import Files
from statemachine.editor.mentions import Recorder
from statemachine.editor.recovery import parsed, recovered
from statemachine.errors import DefinitionError, Problem


class Reading:
    """`root` is the file's own tree, and `sources` holds it and each file that it extends."""

    def __init__(self, files: Files, file: str) -> None:
        self._files, self.file = files, file
        self.sources = {file: files.text(file)}
        self.recorder = Recorder()
        self.problems: list[Problem] = []
        self.root: Node | None = None
        self.definition: Definition | None = None

    @classmethod
    def of(cls, files: Files, file: str) -> "Reading":
        reading = cls(files, file)
        try:
            root: Node | None = parse_document(files.read(file), file, reading.problems)
        except DefinitionError as error:
            reading.problems += error.problems
            is_recoverable = isinstance(error, YamlSyntaxError)
            root = parsed(recovered(files.lines(file), file), file) if is_recoverable else None
        if root:
            reading.check(root)
        return reading

    def check(self, root: Node, prepare: Callable[[Node], None] = lambda whole: None) -> None:
        """`prepare` may change the whole machine's tree before it is checked."""
        self.root = root
        try:
            copy_context().run(self._listen, root, prepare)
        except DefinitionError as error:
            self.problems += error.problems

    def is_current(self, files: Files) -> bool:
        """Never true of a load that failed, since a file that it missed may be there now."""
        unchanged = (files.text(file) == text for file, text in self.sources.items())
        return self.definition is not None and all(unchanged)

    def _listen(self, root: Node, prepare: Callable[[Node], None]) -> None:
        listener.set(self.recorder)
        whole = expand_variant(root, self.problems, self._read)
        prepare(whole)
        children = InvokedFiles(self.file, self._read)
        self.definition = build_definition(whole, Report(self.problems), children)
        self.recorder.finish(self.definition)

    def _read(self, path: Path) -> str | bytes:
        self.sources[str(path)] = self._files.text(path)
        return self._files.read(path)
