"""Checks a document's elements and attributes, and tidies away what editors and drafts add."""

import re

from statemachine.errors import quoted, suggestion
from statemachine.exchange.conversion import Conversion
from statemachine.exchange.xml_tree import FIELDS, SCXML, Element

_CONTENT = "raise send cancel assign if log script foreach"
_STATE = "onentry onexit transition state parallel history datamodel invoke"
# For each element: its attributes, with ! on those it needs, and the elements that it may hold.
# One with None holds code or data, which is kept as text.
_SUBSET = {
    "scxml": (
        "initial name version datamodel binding",
        "state parallel final datamodel initial transition script",
    ),
    "state": ("id initial", f"{_STATE} initial final"),
    "parallel": ("id", _STATE),
    "final": ("id", "onentry onexit donedata"),
    "history": ("id type", "transition"),
    "initial": ("id", "transition"),
    "transition": ("event cond target type", _CONTENT),
    "onentry": ("", _CONTENT),
    "onexit": ("", _CONTENT),
    "datamodel": ("", "data"),
    "data": ("id! expr src", None),
    "raise": ("event!", ""),
    "send": (
        "event eventexpr delay delayexpr id idlocation target targetexpr type typeexpr namelist",
        "param content",
    ),
    "cancel": ("sendid sendidexpr", ""),
    "assign": ("location! expr", None),
    "if": ("cond!", f"{_CONTENT} elseif else"),
    "elseif": ("cond!", ""),
    "else": ("", ""),
    "log": ("label expr", ""),
    "script": ("src", None),
    "foreach": ("array! item! index", None),
    "invoke": (
        "id idlocation type typeexpr src srcexpr namelist autoforward",
        "param content finalize",
    ),
    "finalize": ("", None),
    "donedata": ("", "param content"),
    "param": ("name! expr location", ""),
    "content": ("expr", None),
}
_CHOICES = {
    ("scxml", "binding"): ("early", "late"),
    ("history", "type"): ("shallow", "deep"),
    ("transition", "type"): ("external", "internal"),
}
# Names from the standard's drafts, which Apache Commons SCXML kept in use.
_DRAFT_NAMES = {
    ("scxml", "initialstate"): "initial",
    ("data", "name"): "id",
    ("assign", "name"): "location",
    ("send", "sendid"): "id",
    ("cancel", "sendId"): "sendid",
    ("send", "targettype"): "type",
    ("invoke", "targettype"): "type",
}
_EDITORS = re.compile(r"^(qt|viz|editor):|:(editorinfo|metadata|layout)$")


def tidy(root: Element, conversion: Conversion) -> None:
    if root.tag == "scxml":
        _tidy(root, conversion)
    else:
        conversion.refuse(root, f"the document must be an <scxml> in the namespace {SCXML}")


def _tidy(element: Element, conversion: Conversion) -> None:
    _modernize(element)
    _standardize(element, conversion)
    _drop_ineffective_parts(element, conversion)
    attributes, children = _SUBSET[element.tag]
    known = attributes.replace("!", "").split()
    for name in re.findall(r"(\w+)!", attributes):
        if not element.get(name):
            conversion.refuse(element, f"'{name}' is missing")
    for name in list(element.attributes):
        choices, value = _CHOICES.get((element.tag, name)), element.get(name)
        if name not in known and name != FIELDS:
            conversion.unknown(element, name, () if ":" in name else known)
            del element.attributes[name]
        elif choices and value.lower() in choices:
            element.attributes[name] = value.lower()
        elif choices and value:
            hint = suggestion("", choices)
            conversion.refuse(element, f"{name}={quoted(value)} is not supported{hint}")
    if children is None:
        element.seal()
        return
    if element.text.strip():
        conversion.lose(element, f"the text {quoted(element.text.strip())} is left out")
    written, element.children = element.children, []
    for child in written:
        if child.tag in children.split():
            _tidy(child, conversion)
        elif child.tag == "invoke" and children.startswith(_CONTENT):
            # Some interpreters take an <invoke> among actions for a call, as a <script> is.
            child = Element("script", {}, child.place, element, text=child.markup())
        elif ":" not in child.tag:
            where = f" inside <{element.tag}>" if child.tag in _SUBSET else ""
            conversion.refuse(child, f"this element is not supported{where}")
        elif children.startswith(_CONTENT) and not _EDITORS.search(child.tag):
            # Among actions, an element of another namespace is an action of the host's.
            child.seal()
        else:
            conversion.lose(child, f"every <{child.tag}> is left out", once=True)
            continue
        element.children.append(child)


def _drop_ineffective_parts(element: Element, conversion: Conversion) -> None:
    """The standard forbids these, but people write them, and they can have no effect."""
    ineffective = []
    if element.tag == "parallel":
        ineffective = element.named("initial")
        if element.attributes.pop("initial", ""):
            conversion.lose(element, "its 'initial' is left out: all regions are entered")
    elif element.tag == "final" and element.parent and element.parent.tag == "scxml":
        ineffective = element.named("transition")
    elif element.tag == "state" and not element.named("state", "parallel", "final"):
        ineffective = element.named("history")
    is_initial = element.tag == "transition" and element.parent and element.parent.tag == "initial"
    if is_initial and element.attributes.pop("event", ""):
        conversion.lose(element, "its 'event' is left out: it is taken on entry")
    for child in ineffective:
        conversion.lose(child, f"left out, as it has no effect in this <{element.tag}>")
        element.children.remove(child)


def _standardize(element: Element, conversion: Conversion) -> None:
    """Some interpreters allow these, and the standard has another way to say each."""
    if element.tag == "raise" and element.get("delay"):
        conversion.lose(element, "it has a delay, so it is read as a <send>")
        element.tag = "send"
    elif element.tag == "initial":
        for move in element.named("transition")[:1]:
            for block in reversed(element.named("onentry")):
                conversion.lose(block, "this runs first in the initial <transition>")
                element.children.remove(block)
                move.children[:0] = block.children
                for action in block.children:
                    action.parent = move


def _modernize(element: Element) -> None:
    attributes = element.attributes
    for (tag, old), new in _DRAFT_NAMES.items():
        if tag == element.tag and old in attributes and new not in attributes:
            attributes[new] = attributes.pop(old)
    if element.tag == "state" and attributes.pop("final", "") == "true":
        element.tag = "final"
