"""An SCXML document to a definition that behaves as the W3C algorithm says it should."""

from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import Any

from statemachine.definition.checking.declarations import check_event_name
from statemachine.definition.loader import load_text
from statemachine.definition.model import Definition
from statemachine.definition.yaml.document import Node, parse_document
from statemachine.errors import DefinitionError, quoted, suggestion
from statemachine.review.exchange.scxml_content import LOG, Content
from statemachine.review.exchange.scxml_subset import foreign_attributes, refusals
from statemachine.review.exchange.writing import (
    REASONS,
    Imported,
    Names,
    filled,
    one_or_all,
    state_name,
    to_yaml,
)
from statemachine.review.exchange.xml_tree import Element, parse_xml

_STATES = ("state", "parallel", "final", "history")
_HINTS = 20


def import_scxml(source: bytes, file: str) -> Imported:
    """Raises DefinitionError, with each fault placed in the SCXML file."""
    root = parse_xml(source, file)
    if problems := refusals(root):
        raise DefinitionError(problems)
    chart = _Chart(root)
    document = chart.document()
    if chart.content.problems:
        raise DefinitionError(chart.content.problems)
    text = to_yaml(document)
    losses = sorted({*chart.content.losses, *foreign_attributes(root)})
    return Imported(_loaded(text, document, root), text, [str(loss) for loss in losses])


class _From(dict[str, Any]):
    """A part of the definition that knows the element it came from."""

    def __init__(self, element: Element, **keys: Any) -> None:
        super().__init__(filled(**keys))
        self.element = element


class _Chart:
    def __init__(self, root: Element) -> None:
        self._root, self._misses = root, count()
        states, names = list(root.walk(*_STATES)), Names()
        self._by_id = {state.get("id"): state for state in reversed(states) if state.get("id")}
        given = names.assign({key: state_name(key) for key in reversed(self._by_id)})
        self._names = {item: given.get(item.get("id")) or names.fresh(item.tag) for item in states}
        # A renamed state finishes under its new name, which the old descriptors must still take.
        self._renamed: dict[str, list[str]] = defaultdict(list)
        for key, name in given.items():
            words = key.split(".")
            for length in range(len(words) * (key != name)):
                self._renamed[".".join(["done.state", *words[: length + 1]])].append(name)
        self.content = Content(root, lambda key: self._names[self._find(key)])

    def document(self) -> dict[str, Any]:
        root = self._root
        variables, start = self.content.declarations()
        body = self._body(root)
        if "states" not in body:
            self.content.problems.append(root.problem("it holds no state"))
        elif start:
            body["initial"] = {"to": body.get("initial", next(iter(body["states"]))), "do": start}
        return _From(
            root,
            machine=state_name(root.get("name") or Path(root.place.file).stem),
            undeclared_events="accept",
            **REASONS,
            outputs=LOG if any(root.walk("log")) else None,
            vars=variables,
            **{key: body.get(key) for key in ("initial", "transitions", "states")},
        )

    def _find(self, key: str) -> Element:
        if key not in self._by_id:
            # A hint for each of thousands of faults would take minutes.
            hint = suggestion(key, self._by_id) if next(self._misses) < _HINTS else ""
            raise ValueError(f"no state has the id {quoted(key)}{hint}")
        return self._by_id[key]

    def _targets(self, element: Element, attribute: str) -> list[Element]:
        with self.content.at(element):
            return [self._find(key) for key in element.get(attribute).split()]
        return []

    def _to(self, targets: list[Element]) -> str | list[str]:
        return one_or_all(self._names[target] for target in targets)

    def _state(self, element: Element) -> dict[str, Any]:
        key, name = element.get("id"), self._names[element]
        if key and self._by_id[key] is not element:
            line = self._by_id[key].place.line
            self.content.problems.append(
                element.problem(f"{quoted(key)} is already on line {line}")
            )
        elif key and name != state_name(key):
            self.content.losses.append(element.problem(f"{quoted(key)} is named '{name}' here"))
        if element.tag == "history":
            kind = "deep_history" if element.get("type") == "deep" else "history"
            return _From(element, type=kind, default=element.children and self._default(element))
        is_plain = element.tag != "final" and not element.named(*_STATES)
        kind = "" if is_plain or element.tag == "state" else element.tag
        return _From(element, type=kind, **self._body(element))

    def _body(self, element: Element) -> dict[str, Any]:
        def actions(tag: str) -> list[Any]:
            blocks = element.named(tag)
            return self.content.actions([item for block in blocks for item in block.children])

        initials = [self._default(initial) for initial in element.named("initial")]
        if element.get("initial"):
            initials.append(self._to(self._targets(element, "initial")))
        if len(initials) > 1:
            self.content.problems.append(element.problem("it has more than one initial"))
        if initials and isinstance(initials[0], list):
            initials[0] = {"to": initials[0]}
        return filled(
            initial=initials and initials[0],
            entry=actions("onentry"),
            exit=actions("onexit"),
            transitions=[self._transition(item, element) for item in element.named("transition")],
            states={self._names[child]: self._state(child) for child in element.named(*_STATES)},
        )

    def _default(self, holder: Element) -> Any:
        """The one transition of an <initial> or a <history>."""
        match holder.children:
            case [only] if only.get("target") and not only.get("event") and not only.get("cond"):
                to, do = (
                    self._to(self._targets(only, "target")),
                    self.content.actions(only.children),
                )
                return to if isinstance(to, str) and not do else _From(only, to=to, do=do)
        message = "it needs one <transition>, with a target and with no event or cond"
        self.content.problems.append(holder.problem(message))
        return None

    def _transition(self, element: Element, source: Element) -> dict[str, Any]:
        targets, on = self._targets(element, "target"), []
        with self.content.at(element):
            on = [item for word in element.get("event").split() for item in self._patterns(word)]
        # SCXML keeps the source only for an internal transition of a compound state. The two
        # kinds differ only if the targets can lie inside it, as those of any history may.
        keeps_source = element.get("type") == "internal" and source.tag == "state"
        may_descend = any(item.is_inside(source) or item.tag == "history" for item in targets)
        is_parent = source is not self._root and any(c.tag in _STATES for c in source.children)
        return _From(
            element,
            on=one_or_all(on),
            when=self.content.guard(element) or ("" if on or targets else "true"),
            to=self._to(targets),
            reenter=may_descend and not keeps_source and is_parent,
            do=self.content.actions(element.children),
        )

    def _patterns(self, descriptor: str) -> list[str]:
        prefix = descriptor.removesuffix(".*").removesuffix(".")
        if prefix in ("", "*"):
            return ["*"]
        renamed = [f"done.state.{name}" for name in self._renamed.get(prefix, ())]
        key = prefix.removeprefix("done.state.")
        if renamed and key in self._by_id and self._names[self._by_id[key]] != key:
            return renamed
        return [f"{check_event_name(prefix)}.*", *renamed]


def _loaded(text: str, document: dict[str, Any], root: Element) -> Definition:
    """The checker's faults are moved from the YAML, which nobody has seen, to their elements."""
    try:
        return load_text(text, root.place.file)
    except DefinitionError as error:
        problems = error.problems
    origins: dict[int, Element] = {}

    def trace(value: Any, node: Node, element: Element) -> None:
        element = value.element if isinstance(value, _From) else element
        origins[node.heading.line] = element
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                trace(item, node[key], element)

    try:
        trace(document, parse_document(text, root.place.file, []), root)
    except DefinitionError:
        raise DefinitionError([root.problem(f"as YAML, {problems[0].message}")]) from None
    raise DefinitionError(origins.get(p.place.line, root).problem(p.message) for p in problems)
