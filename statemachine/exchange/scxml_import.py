"""An SCXML document to a definition that behaves as the W3C algorithm says it should."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from os.path import isfile
from pathlib import Path
from typing import Any

from statemachine import limits
from statemachine.definition.model import matches
from statemachine.definition.yaml.document import read_source
from statemachine.errors import quoted, suggestion
from statemachine.exchange.conversion import Conversion, Part
from statemachine.exchange.scxml_content import RESULT, START, Content
from statemachine.exchange.scxml_events import prefix_of
from statemachine.exchange.scxml_subset import tidy
from statemachine.exchange.writing import (
    Imported,
    Names,
    event_name,
    field_name,
    filled,
    one_or_all,
    state_name,
)
from statemachine.exchange.xml_tree import FIELDS, Element, parse_xml

_STATES = ("state", "parallel", "final", "history")
_HINTS = 20
_SCXML_TYPE = re.compile(r"|scxml|http://www\.w3\.org/TR/scxml/?", re.IGNORECASE)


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
    if invoke.get("typeexpr") or not _SCXML_TYPE.fullmatch(invoke.get("type")):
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


def import_scxml(source: bytes, file: str, family: Family | None = None) -> Imported:
    """Raises DefinitionError, with each fault placed in the SCXML file.

    With a `family` to hold them, the SCXML documents that it invokes are imported too.
    """
    chart = _Chart(parse_xml(source, file), family, [], family.stem if family else "")
    chart.translate()
    return chart.imported()


class _Chart:
    def __init__(
        self,
        root: Element,
        family: Family | None,
        above: list[Element],
        stem: str,
        given: dict[str, str] | None = None,
    ) -> None:
        """`given` has the type of each value that its parent passes."""
        conversion = self._conversion = Conversion()
        self._root, self._family, self._stem, self._misses = root, family, stem, count()
        tidy(root, conversion)
        conversion.raise_problems()
        self._given = [data for data in root.walk("data") if data.get("id") in (given or ())]
        for data in self._given:
            name = field_name(data.get("id"))
            data.attributes = {"id": data.get("id"), "expr": f"_event.data.{name}", "event": START}
        types = (f" {START}.{field_name(key)}:{kind}" for key, kind in (given or {}).items())
        root.attributes[FIELDS] = root.get(FIELDS) + "".join(types)
        invoked = list(family.invoked(root, above)) if family else []
        states, names = list(root.walk(*_STATES)), Names()
        self._by_id = {state.get("id"): state for state in reversed(states) if state.get("id")}
        named = names.assign({key: state_name(key) for key in reversed(self._by_id)})
        self._names = {item: named.get(item.get("id")) or names.fresh(item.tag) for item in states}
        # A renamed state finishes under its new name, which the old descriptors must still take.
        self._renamed: dict[str, list[str]] = defaultdict(list)
        for key, name in named.items():
            if key == name:
                continue
            words = key.split(".")
            for length in range(len(words)):
                self._renamed[".".join(["done.state", *words[: length + 1]])].append(name)
        self.content = Content(root, conversion, lambda key: self._names[self._find(key)])
        self._unstarted = names.fresh("unstarted")
        self._children = {
            invoke: self._child(invoke, document, [*above, root]) for invoke, document in invoked
        }

    def translate(self) -> None:
        """Relatives declare one another's events here, so none is finished until all are done."""
        root = self._root
        self._variables, self._context, start = self.content.data.first_values()
        start += self.content.actions(root.named("script"))
        body = self._top = self._body(root)
        if "states" not in body:
            self._conversion.refuse(root, "it holds no state")
        elif start:
            first = body.get("initial", next(iter(body["states"])))
            first = first if isinstance(first, dict) else {"to": first}
            body["initial"] = {"to": first["to"], "do": start + first.get("do", [])}
            if self._given:
                waiting = {"transitions": [{"on": START, **body.pop("initial")}]}
                body["states"] = {self._unstarted: waiting, **body["states"]}
        for child in self._children.values():
            child.translate()

    def imported(self) -> Imported:
        root, data, conversion = self._root, self.content.data, self._conversion
        losses, unheard = [], []
        for invoke, child in self._children.items():
            key, outputs = invoke.get("id"), child._conversion.outputs
            unheard += [f"{key}.{name}" for name in outputs if name not in child.content.messages]
            outputs |= {name: data.events.fields_of(name) for name in child.content.messages}
            conversion.children[key], text, theirs = child.imported()
            losses += theirs
            assert self._family is not None
            self._family.files[f"{child._stem}.yaml"] = text
        own = conversion.finish(
            root,
            root.get("name") or Path(root.place.file).stem,
            undeclared_events="adapt",
            vars=self._variables | data.other_variables(self._context),
            ignore=unheard and [{"on": unheard}],
            **data.events.sections(),
            **{key: self._top.get(key) for key in ("initial", "transitions", "states")},
        )
        return own._replace(losses=list(dict.fromkeys(own.losses + losses)))

    def _child(self, invoke: Element, document: Element, above: list[Element]) -> "_Chart":
        key, data = invoke.get("id"), self.content.data
        invoke.children = [item for item in invoke.children if item.tag != "content"]
        given = {name: data.kind_of(v[1]) for name, v in self.content.fields(invoke).items()}
        child = _Chart(document, self._family, above, f"{self._stem}.{key}", given)
        child.content.relatives["#_parent"] = data.events
        self.content.relatives[f"#_{key}"] = child.content.data.events
        sends = [send for send in document.walk("send") if send.get("target") == "#_parent"]
        names = [event_name(send.get("event")) for send in sends if send.get("event")]
        data.events.adopt(key, [*names, RESULT] if any(document.walk("donedata")) else names)
        self._conversion.lose(invoke, f"this machine is written to {child._stem}.yaml")
        return child

    def _invoke(self, element: Element) -> dict[str, Any]:
        child = self._children[element]
        self.content.check_invoke(element)
        events = child.content.data.events
        data = self.content.message(element, START, events) if child._given else {}
        start: Any = data and {"event": START, "data": data}
        return Part(element, id=element.get("id"), machine=f"{child._stem}.yaml", start=start)

    def _find(self, key: str) -> Element:
        if key not in self._by_id:
            # A hint for each of thousands of faults would take minutes.
            hint = suggestion(key, self._by_id) if next(self._misses) < _HINTS else ""
            raise ValueError(f"no state has the id {quoted(key)}{hint}")
        return self._by_id[key]

    def _targets(self, element: Element, attribute: str) -> list[Element]:
        written = element.get(attribute)
        keys = written.split()
        if written in self._by_id and not all(key in self._by_id for key in keys):
            # The standard allows no space in an id, but some interpreters do.
            keys = [written]
        with self._conversion.at(element):
            return [self._find(key) for key in keys]
        return []

    def _to(self, targets: list[Element]) -> str | list[str]:
        return one_or_all(self._names[target] for target in targets)

    def _state(self, element: Element) -> dict[str, Any]:
        key, name = element.get("id"), self._names[element]
        if key and self._by_id[key] is not element:
            line = self._by_id[key].place.line
            self._conversion.refuse(element, f"{quoted(key)} is already on line {line}")
        elif key and name != state_name(key):
            self._conversion.lose(element, f"{quoted(key)} is named '{name}' here")
        if element.tag == "history":
            kind = "deep_history" if element.get("type") == "deep" else "history"
            return Part(element, type=kind, default=element.children and self._default(element))
        is_plain = element.tag != "final" and not element.named(*_STATES)
        kind = "" if is_plain or element.tag == "state" else element.tag
        return Part(element, type=kind, **self._body(element))

    def _body(self, element: Element) -> dict[str, Any]:
        def actions(tag: str) -> list[Any]:
            blocks = element.named(tag)
            return self.content.actions([item for block in blocks for item in block.children])

        initials = [self._default(initial) for initial in element.named("initial")]
        if element.get("initial"):
            initials.append(self._to(self._targets(element, "initial")))
        if len(initials) > 1:
            self._conversion.refuse(element, "it has more than one initial")
        if initials and isinstance(initials[0], list):
            initials[0] = {"to": initials[0]}
        entry, exit_ = actions("onentry"), actions("onexit")
        if element.tag == "final" and element.parent is self._root:
            # SCXML leaves this state as the machine ends, and an agent stays in it.
            entry, exit_ = entry + exit_, []
        entry += self.content.actions(element.named("donedata"))
        invokes = element.named("invoke")
        invoked = [self.content.invocation(item) for item in invokes if item not in self._children]
        return filled(
            initial=initials and initials[0],
            entry=entry + [start for start, _ in invoked],
            exit=exit_ + [stop for _, stop in invoked],
            invoke=[self._invoke(item) for item in invokes if item in self._children],
            transitions=[self._transition(item, element) for item in element.named("transition")],
            states={self._names[child]: self._state(child) for child in element.named(*_STATES)},
        )

    def _default(self, holder: Element) -> Any:
        """The one transition of an <initial> or a <history>."""
        match holder.children:
            case [only] if only.get("target") and not only.get("event") and not only.get("cond"):
                targets, do = self._targets(only, "target"), self.content.actions(only.children)
                if holder.tag == "history" and targets == [holder.parent] and not do:
                    # With no default, a history enters its parent's initial state.
                    return None
                to = self._to(targets)
                return to if isinstance(to, str) and not do else Part(only, to=to, do=do)
        message = "it needs one <transition>, with a target and with no event or cond"
        self._conversion.refuse(holder, message)
        return None

    def _transition(self, element: Element, source: Element) -> dict[str, Any]:
        targets, words = self._targets(element, "target"), element.get("event").split()
        on = [item for word in words for item in self._patterns(element, word)]
        # SCXML keeps the source only for an internal transition of a compound state. The two
        # kinds differ only if the targets can lie inside it, as those of any history may.
        keeps_source = element.get("type") == "internal" and source.tag == "state"
        may_descend = any(item.is_inside(source) or item.tag == "history" for item in targets)
        is_parent = source is not self._root and any(c.tag in _STATES for c in source.children)
        return Part(
            element,
            on=one_or_all(on),
            when=self.content.guard(element) or ("" if on or targets else "true"),
            to=self._to(targets),
            reenter=may_descend and not keeps_source and is_parent,
            do=self.content.actions(element.children),
        )

    def _patterns(self, element: Element, descriptor: str) -> list[str]:
        if (prefix := prefix_of(descriptor)) == "*":
            return ["*"]
        if prefix in ("error", "error.execution", "error.communication"):
            message = "code that fails here fails the step, and raises no error event"
            self._conversion.lose(element, message, once=True)
        renamed = [f"done.state.{name}" for name in self._renamed.get(prefix, ())]
        key = prefix.removeprefix("done.state.")
        if renamed and key in self._by_id and self._names[self._by_id[key]] != key:
            return renamed
        pattern = f"{self._conversion.event(element, prefix)}.*"
        heard = self.content.data.events.heard
        return [pattern, *renamed, *(key for key in heard if matches((pattern,), heard[key]))]
