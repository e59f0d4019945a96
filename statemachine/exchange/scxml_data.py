"""SCXML's data model: typed variables where all that writes them can be read, and else the host's.

The host's variables are the keys of one `context`, which its functions take and give back.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from statemachine import limits
from statemachine.errors import quoted
from statemachine.exchange.conversion import CONTEXT, Conversion
from statemachine.exchange.ecmascript import (
    EVENT_NAME,
    Translation,
    Value,
    event_fields,
    shared_kind,
)
from statemachine.exchange.scxml_events import SCALARS, Events
from statemachine.exchange.writing import expression_name
from statemachine.exchange.xml_tree import Element

_WORD = re.compile(r"(?<![\w$])[\w$]+")
_IN = re.compile(r"\bIn\(\s*['\"]?([^'\"()\s]+)")
_CHANGES = re.compile(r"\+\+|--|(?<![=!<>])=(?![=>])")
_STATEMENTS = ("script", "foreach")


class DataModel:
    def __init__(
        self, root: Element, conversion: Conversion, find_state: Callable[[str], str]
    ) -> None:
        self._root, self._conversion, self._find_state = root, conversion, find_state
        self.events = Events(root, conversion)
        self._language = root.get("datamodel")
        self._is_foreign = self._language.lower() not in ("", "null", "ecmascript", "javascript")
        self._data: dict[str, Element] = {}
        for data in root.walk("data"):
            if self._data.setdefault(data.get("id"), data) is not data:
                conversion.refuse(data, f"{quoted(data.get('id'))} is declared twice")
        self._names = conversion.names.assign({key: expression_name(key) for key in self._data})
        self._context = conversion.names.fresh("context")
        self._variables = {key: Value(name, "none") for key, name in self._names.items()}
        self.writes: dict[str, list[Element]] = defaultdict(list)
        for write in root.walk("data", "assign"):
            self.writes[write.get("id") or write.get("location")].append(write)
        self._infer_variables(lambda write: self._declared_field)
        self._infer_fields()
        self._give_to_host()

    def value(self, element: Element, code: str) -> Value:
        """Raises ValueError if the code has no translation."""
        translation = self._translation(code, self._reader(element))
        if translation.assumes_defined:
            self._conversion.lose(element, "an undefined variable counts as 0 or '' in this")
        return translation.value

    def call(self, element: Element, name: str, code: str, returns: str, why: object) -> str:
        """A host function in place of the code. It is given whatever the code mentions."""
        args = {"context": (CONTEXT, self._context)}
        for word in _WORD.findall(code):
            if variable := self._variables.get(word):
                args[variable.text] = _type(variable), variable.text
        for field in event_fields(code):
            value = self.events.read(field, element)
            args[field if field == EVENT_NAME else f"event_{field}"] = _type(value), value.text
        for key in _IN.findall(code):
            with suppress(ValueError):
                state = self._find_state(key)
                args[f"in_{state}"] = "bool", f"active({state!r})"
        return self._conversion.call(element, name, args, returns, code, str(why))

    def statement(self, element: Element, name: str, code: str, why: object) -> str:
        return f"{self._context} = {self.call(element, name, code, CONTEXT, why)}"

    def assignment(self, write: Element) -> str:
        key, code = write.get("id") or write.get("location"), _written(write)
        if key in self._variables:
            return f"{self._names[key]} = {self.value(write, code).text}"
        why = f"{quoted(key)} is kept in the context"
        return self.statement(write, f"set_{key}", f"{key} = {code}", why)

    def kind_of(self, code: str) -> str:
        with suppress(ValueError):
            value = self._translation(code, _unknown_field).value
            return _type(value._replace(kind=shared_kind(value.kind, "none")))
        return "json"

    def first_values(self) -> tuple[dict[str, Any], dict[str, Any], list[Any]]:
        """The typed `vars`, the first context, and actions for what has to be worked out."""
        declared: dict[str, Any] = {}
        context: dict[str, Any] = {}
        start = []
        for key, data in self._data.items():
            variable, first = self._variables.get(key), self._constant(data)
            if self._root.get("binding") == "late" and data.parent not in self._root.children:
                self._conversion.lose(data, "this is set at the start, and not on entry")
            if not first:
                start.append(self.assignment(data))
            if variable is None:
                context[key] = first[0] if first else None
                continue
            if variable.text != key:
                message = f"{quoted(key)} is named '{variable.text}' here"
                self._conversion.lose(data, message)
            declared[variable.text] = _type(variable)
            if first and first[0] is not None:
                declared[variable.text] = {"type": _type(variable), "initial": first[0]}
        return declared, context, start

    def other_variables(self, context: dict[str, Any]) -> dict[str, Any]:
        """Those that only the whole document shows to be needed."""
        if not (self._conversion.functions or context):
            return self.events.variables()
        return {self._context: {"type": CONTEXT, "initial": context}, **self.events.variables()}

    def _constant(self, data: Element) -> tuple[Any, ...]:
        with suppress(ValueError):
            return self._translation(_written(data), _unknown_field).value.constant
        with suppress(ValueError, RecursionError):
            if data.get("id") not in self._variables:
                return (json.loads(_written(data), parse_constant=int),)
        return ()

    def _declared_field(self, field: str) -> Value:
        kind = self.events.kinds.get(field, "json")
        return Value(f"event.{field}", kind) if kind in SCALARS else _unknown_field(field)

    def _reader(self, element: Element) -> Callable[[str], Value]:
        def read(field: str) -> Value:
            value = self.events.read(field, element)
            return value if value.kind in SCALARS else _unknown_field(field)

        return read

    def _translation(self, code: str, field: Callable[[str], Value]) -> Translation:
        # Of another language, only what means the same in all of them is read.
        if self._is_foreign and not re.fullmatch(
            r"-?[\d.]+|'[^'\\]*'|\"[^\"\\]*\"|true|false|undefined|(In\([^()]*\)|[!&|() ])+", code
        ):
            raise ValueError(f"the data model is {quoted(self._language)}")
        return Translation(code, self._variables, self._find_state, field)

    def _infer_variables(self, reader: Callable[[Element], Callable[[str], Value]]) -> set[str]:
        """A variable has the type of all that is written to it. Gives those that have none."""
        untyped: set[str] = set()
        for _ in range(limits.NESTING):
            before, untyped = dict(self._variables), set()
            for key in before:
                for write in self.writes[key]:
                    try:
                        new = self._translation(_written(write), reader(write)).value
                        old = self._variables[key]
                        optional = old.optional or new.optional or new.constant == (None,)
                        kind = shared_kind(old.kind, new.kind)
                        self._variables[key] = old._replace(kind=kind, optional=optional)
                    except ValueError:
                        untyped.add(key)
            if before == self._variables:
                break
        return untyped

    def _infer_fields(self) -> None:
        """A field has the type that all its uses admit. If they admit any, it stays `json`."""
        uses: dict[str, list[Element]] = defaultdict(list)
        for element in self._root.walk("transition", "if", "elseif", "assign", "param"):
            sent = [element.get("name")] if element.tag == "param" else []
            for field in {*event_fields(element.get("cond") or element.get("expr")), *sent}:
                uses[field].append(element)
        for field in uses.keys() - self.events.kinds.keys():
            fitting = [
                kind
                for kind in ("float", "str", "bool")
                if all(self._admits(use, field, kind) for use in uses[field])
            ]
            if 0 < len(fitting) < 3:
                self.events.kinds[field] = fitting[0]
            elif fitting and all(use.get("cond") for use in uses[field]):
                self.events.kinds[field] = "bool"

    def _admits(self, use: Element, field: str, kind: str) -> bool:
        def read(name: str) -> Value:
            return Value(f"event.{name}", self.events.kinds.get(name, kind), optional=True)

        try:
            code = use.get("cond") or use.get("expr") or use.get("location")
            value = self._translation(code, read).value
            if use.tag == "assign" and use.get("location") in self._variables:
                shared_kind(self._variables[use.get("location")].kind, value.kind)
            if use.tag == "param" and use.get("name") == field:
                shared_kind(kind, value.kind)
        except ValueError:
            return False
        return True

    def _give_to_host(self) -> None:
        """Takes out each variable that code without a translation may change."""
        changed: set[str] = set(self._data if self._is_foreign else ())
        for element in self._root.walk():
            if element.tag == "script" and element.get("src"):
                changed |= self._data.keys()
            elif element.tag in _STATEMENTS or ":" in element.tag:
                changed.update(_WORD.findall(element.markup()))
            elif element.tag == "assign" and element.get("location") not in self._data:
                changed.update(_WORD.findall(element.get("location"))[:1])
            for code in (element.get("cond"), element.get("expr")):
                if _CHANGES.search(re.sub(r"'[^']*'|\"[^\"]*\"", "", code)):
                    changed.update(_WORD.findall(code))
        for _ in range(limits.NESTING):
            self._variables = {k: v for k, v in self._variables.items() if k not in changed}
            changed = self._infer_variables(self._reader)
            # One that is never set has no type of its own, and is declared as a number.
            unset = {
                k: v._replace(kind="int") for k, v in self._variables.items() if v.kind == "none"
            }
            self._variables |= unset
            if not (changed or unset):
                return
        self._variables = {}


def _written(write: Element) -> str:
    """The code of what a <data> or an <assign> writes."""
    if write.get("src"):
        return f"the content of {write.get('src')}"
    return write.get("expr") or text_as_code(write) or "undefined"


def text_as_code(element: Element) -> str:
    """The text in an element is JSON if it can be, and else a string."""
    text = element.text.strip()
    is_code = text.startswith(("{", "[")) or re.fullmatch(r"-?[\d.]+|true|false|null|\".*\"|", text)
    return text if is_code else json.dumps(" ".join(text.split()), ensure_ascii=False)


def _type(value: Value) -> str:
    return f"{value.kind}?" if value.optional else value.kind


def _unknown_field(field: str) -> Value:
    raise ValueError(f"the event's {quoted(field)} has no one type")
