"""Finds the documents that a document invokes, each of which becomes a machine of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from os.path import isfile
from pathlib import Path

from statemachine import limits
from statemachine.definition.yaml.document import read_source
from statemachine.exchange.writing import Names, state_name
from statemachine.exchange.xml_tree import Element, parse_xml

# The event that brings a child its parameters, and the output that brings back its <donedata>.
START, RESULT = "invoked", "done_data"
_TYPE = re.compile(r"|scxml|http://www\.w3\.org/TR/scxml/?", re.IGNORECASE)


@dataclass
class Family:
    """The YAML of every invoked machine, by the name of its file, which starts with `stem`."""

    stem: str
    files: dict[str, str] = field(default_factory=dict)
    count: int = 0

    def invoked(self, root: Element, above: list[Element]) -> Iterator[tuple[Element, Element]]:
        """Each <invoke> whose document is at hand, with that document. It is given an id."""
        invokes = list(root.walk("invoke"))
        ids, used = Names(invoke.get("id") for invoke in invokes), set[str]()
        for invoke in invokes:
            assert invoke.parent is not None
            key = invoke.get("id") or ids.fresh(state_name(invoke.parent.get("id") or "child"))
            fits = len(above) < limits.INVOKE_DEPTH - 1 and self.count < limits.INVOKED_MACHINES
            is_legal = key not in used and re.fullmatch(r"[\w-]{1,64}", key)
            if fits and is_legal and (document := _document(invoke, [*above, root])):
                invoke.attributes["id"] = key
                used.add(key)
                self.count += 1
                yield invoke, document


def _document(invoke: Element, callers: list[Element]) -> Element | None:
    if invoke.get("typeexpr") or not _TYPE.fullmatch(invoke.get("type")):
        return None
    for content in invoke.named("content"):
        return content.document
    folder = Path(invoke.place.file).parent.resolve()
    name = invoke.get("src").removeprefix("file:")
    path = (folder / name).resolve()
    # A document from elsewhere must not have just any file read. Path.is_file raises on long names.
    is_beside = path.is_relative_to(folder) and isfile(path)  # noqa: PTH113
    if not is_beside or any(Path(caller.place.file).resolve() == path for caller in callers):
        return None
    return parse_xml(read_source(path), str(Path(invoke.place.file).parent / name))
