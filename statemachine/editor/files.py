"""Files as the designer sees them: an open one as it stands in the editor, others as saved."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from statemachine.definition.yaml.document import read_source
from statemachine.definition.yaml.locations import shipped_names
from statemachine.definition.yaml.shape import MachineShape
from statemachine.definition.yaml.spelling import LINE_BREAK, Span
from statemachine.errors import DefinitionError

_TOP_ENTRY = re.compile(r"""(?:^|\r)["']?([\w.-]+)["']? *: *["']?([^\s#"']*)""", re.MULTILINE)


class Files:
    """A file goes by its real path, whichever way an editor or an `extends` spells it."""

    def __init__(self, unsaved: Mapping[str, str], folders: Iterable[str] = ()) -> None:
        self._unsaved = {os.path.realpath(file): text for file, text in unsaved.items()}
        self._folders = list(folders)

    def changed(self, texts: Mapping[str, str]) -> "Files":
        return Files({**self._unsaved, **texts}, self._folders)

    def read(self, file: str | Path) -> str | bytes:
        text = self._unsaved.get(os.path.realpath(file))
        return read_source(Path(file)) if text is None else text

    def text(self, file: str | Path) -> str:
        """Empty for a file that cannot be read."""
        try:
            source = self.read(file)
        except DefinitionError:
            return ""
        return source if isinstance(source, str) else source.decode("utf-8-sig", "replace")

    def lines(self, file: str) -> list[str]:
        return LINE_BREAK.split(self.text(file))

    def text_at(self, span: Span) -> str:
        line = self.lines(span.start.file)[span.start.line - 1]
        return line[span.start.column - 1 : span.end.column - 1]

    def dependants(self, words: Collection[str]) -> Iterator[str]:
        """The open or saved files that extend or invoke a machine, and hold one of these words."""
        if not words:
            return
        for file in dict.fromkeys([*self._unsaved, *self._saved()]):
            text = self.text(file)
            depends = "extends" in top_entries(text) or ("invoke" in text and is_machine(text))
            if depends and any(word in text for word in words):
                yield file

    def _saved(self) -> Iterator[str]:
        for top in self._folders:
            for folder, inner, names in os.walk(top):
                is_ours = "pyvenv.cfg" not in names
                inner[:] = [n for n in inner if is_ours and n[0] != "." and n != "node_modules"]
                paths = (Path(folder, name) for name in names if name.endswith((".yaml", ".yml")))
                yield from (os.path.realpath(path) for path in paths if os.path.isfile(path))  # noqa: PTH113


def top_entries(text: str) -> dict[str, str]:
    """Each key at the margin, with the first word after it. The text need not be valid YAML."""
    return dict(_TOP_ENTRY.findall(text))


def is_machine(text: str) -> bool:
    """An editor shows us all its YAML, and other programs have `machine` and `extends` keys too."""
    entries = top_entries(text)
    base = entries.get("extends", "")
    if "scenarios" in entries:
        return False
    if entries.get("machine") or base in shipped_names() or base.endswith((".yaml", ".yml")):
        return True
    is_all_ours = entries.keys() <= {"extends", "drop", *MachineShape.model_fields}
    return is_all_ours and bool(entries.keys() & {"extends", "states"})
