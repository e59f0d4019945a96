"""The part of SCXML that can be imported: each element's attributes and children."""

from collections.abc import Iterator

from statemachine.errors import Problem, quoted, suggestion
from statemachine.review.exchange.xml_tree import SCXML, Element

_CONTENT = "raise send cancel assign if log"
_STATE = "onentry onexit transition state parallel history datamodel"
# For each element: its attributes, with ! on those it needs, and the elements that it may hold.
_SUBSET = {
    "scxml": (
        "initial name version datamodel binding",
        "state parallel final datamodel initial transition",
    ),
    "state": ("id initial", f"{_STATE} initial final"),
    "parallel": ("id", _STATE),
    "final": ("id", "onentry onexit"),
    "history": ("id type", "transition"),
    "initial": ("id", "transition"),
    "transition": ("event cond target type", _CONTENT),
    "onentry": ("", _CONTENT),
    "onexit": ("", _CONTENT),
    "datamodel": ("", "data"),
    "data": ("id! expr", ""),
    "raise": ("event!", ""),
    "send": ("event eventexpr delay delayexpr id target type", ""),
    "cancel": ("sendid sendidexpr", ""),
    "assign": ("location! expr!", ""),
    "if": ("cond!", f"{_CONTENT} elseif else"),
    "elseif": ("cond!", ""),
    "else": ("", ""),
    "log": ("label expr", ""),
}
_CHOICES = {
    ("scxml", "datamodel"): ("ecmascript", "null"),
    ("scxml", "binding"): ("early", "late"),
    ("history", "type"): ("shallow", "deep"),
    ("transition", "type"): ("external", "internal"),
    ("send", "target"): ("#_internal",),
    ("send", "type"): ("scxml", "http://www.w3.org/TR/scxml/#SCXMLEventProcessor"),
}


def refusals(root: Element) -> list[Problem]:
    if root.tag != "scxml":
        return [root.problem(f"the document must be an <scxml> in the namespace {SCXML}")]
    return list(_refusals(root))


def foreign_attributes(root: Element) -> list[Problem]:
    """The first use of each attribute from another namespace, such as an editor's layout."""
    first: dict[str, Element] = {}
    for element in root.walk(*_SUBSET):
        for name in element.attributes:
            if ":" in name:
                first.setdefault(name, element)
    return [item.problem(f"every {quoted(name)} is left out") for name, item in first.items()]


def _refusals(element: Element) -> Iterator[Problem]:
    attributes, children = (names.split() for names in _SUBSET[element.tag])
    known = [name.rstrip("!") for name in attributes]
    for name in attributes:
        if name.endswith("!") and not element.get(name[:-1]):
            yield element.problem(f"'{name[:-1]}' is missing")
    for name in element.attributes:
        choices, value = _CHOICES.get((element.tag, name)), element.get(name)
        if name not in known and ":" not in name:
            yield element.problem(f"{quoted(name)} is not supported{suggestion(name, known)}")
        elif choices and value not in choices:
            yield element.problem(
                f"{name}={quoted(value)} is not supported{suggestion('', choices)}"
            )
    if element.has_text:
        yield element.problem("text inside it is not supported")
    for child in element.children:
        if child.tag in children:
            yield from _refusals(child)
        else:
            where = f" inside <{element.tag}>" if child.tag in _SUBSET else ""
            yield child.problem(f"this element is not supported{where}")
