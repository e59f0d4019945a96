"""XML to elements that remember where they were written. No entity is ever declared or expanded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

from statemachine import limits
from statemachine.definition.yaml.document import check_size, refusal
from statemachine.errors import Place

SCXML = "http://www.w3.org/2005/07/scxml"
# Our export lists each event's fields in this attribute, since SCXML has no place for their types.
OURS, FIELDS = "urn:agent-statemachine", "sm:fields"
# XML wants its declaration first, but people put a licence or a blank line above it.
_LATE_DECLARATION = re.compile(rb"\A((?:\s|<!--.*?-->)++)(<\?xml\s[^>\n]*>)", re.DOTALL)


@dataclass(eq=False)
class Element:
    """A name from a namespace other than SCXML's keeps its prefix, as in `qt:editorinfo`."""

    tag: str
    attributes: dict[str, str]
    place: Place
    parent: "Element | None" = None
    children: "list[Element]" = field(default_factory=list)
    text: str = ""
    # The <scxml> that it held before it was sealed.
    document: "Element | None" = None

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "").strip()

    def named(self, *tags: str) -> "list[Element]":
        return [child for child in self.children if child.tag in tags]

    def walk(self, *tags: str) -> "Iterator[Element]":
        """This element and all below it that have one of these tags, or any, in document order."""
        if self.tag in tags or not tags:
            yield self
        for child in self.children:
            yield from child.walk(*tags)

    def seal(self) -> None:
        """Turns what it holds into text, so that none of it is taken for a part of the chart."""
        for document in self.named("scxml")[:1]:
            self.document, document.parent = document, None
        self.text, self.children = self._inside(), []

    def markup(self) -> str:
        """The element, written out for a person to read."""
        pairs = (f" {name}={quoteattr(value)}" for name, value in self.attributes.items())
        start, inside = f"<{self.tag}{''.join(pairs)}", self._inside()
        return f"{start}>{inside}</{self.tag}>" if inside else f"{start}/>"

    def _inside(self) -> str:
        return self.text.strip() + "".join(child.markup() for child in self.children)

    def is_inside(self, other: "Element") -> bool:
        return self.parent is not None and (self.parent is other or self.parent.is_inside(other))


def parse_xml(source: bytes, file: str) -> Element:
    check_size(source, file)
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.namespace_prefixes = parser.buffer_text = True
    opened = [Element("", {}, Place(file))]

    def here() -> Place:
        return Place(file, parser.CurrentLineNumber, parser.CurrentColumnNumber + 1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(opened) > limits.NESTING:
            raise refusal(here(), f"nesting goes deeper than {limits.NESTING} levels")
        named = {_name(key): value for key, value in attributes.items()}
        opened.append(Element(_name(tag), named, here(), opened[-1]))
        opened[-2].children.append(opened[-1])

    def text(characters: str) -> None:
        opened[-1].text += characters

    def doctype(*_: object) -> None:
        raise refusal(here(), "<!DOCTYPE> is refused, because it can declare entities; remove it")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: opened.pop()
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, doctype
    try:
        parser.Parse(_LATE_DECLARATION.sub(rb"\2\1", source), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        cause = str(error).partition(": line")[0]
        raise refusal(here(), f"this is not well-formed XML: {cause}") from None
    return opened[0].children[0]


def _name(expanded: str) -> str:
    match expanded.split(" "):
        case [namespace, local, *prefix]:
            prefix = ["sm"] if namespace == OURS else prefix
            return local if namespace == SCXML else f"{(*prefix, namespace)[0]}:{local}"
    return expanded
