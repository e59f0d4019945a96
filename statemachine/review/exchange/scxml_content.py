"""SCXML's data model and executable content to variables, guards and actions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from statemachine import limits
from statemachine.definition.checking.declarations import check_event_name
from statemachine.errors import Problem, quoted, suggestion
from statemachine.review.exchange.ecmascript import Translation, Value, shared_kind, truth
from statemachine.review.exchange.writing import Names, expression_name, filled
from statemachine.review.exchange.xml_tree import Element
from statemachine.times import format_duration, parse_duration

LOG = {"log": {"label": "str?", "value": "str?"}}
Actions = list[Any]


class Content:
    def __init__(self, root: Element, find_state: Callable[[str], str]) -> None:
        self.problems: list[Problem] = []
        self.losses: list[Problem] = []
        self._root, self._find_state = root, find_state
        self._data: dict[str, Element] = {}
        for data in root.walk("data"):
            if self._data.setdefault(data.get("id"), data) is not data:
                self.problems.append(data.problem(f"{quoted(data.get('id'))} is declared twice"))
        self._names = Names().assign({name: expression_name(name) for name in self._data})
        self._variables = {key: Value(name, "none") for key, name in self._names.items()}
        self._writes: dict[str, list[Element]] = defaultdict(list)
        for write in root.walk("data", "assign"):
            self._writes[write.get("id") or write.get("location")].append(write)
        self._infer_types()
        self._send_ids = {send.get("id") for send in root.walk("send")} - {""}
        self._anonymous = Names(self._send_ids).fresh("anonymous")

    @contextmanager
    def at(self, element: Element) -> Iterator[None]:
        """A ValueError in the block is a problem with the element."""
        try:
            yield
        except ValueError as error:
            self.problems.append(element.problem(str(error)))

    def declarations(self) -> tuple[dict[str, Any], Actions]:
        """The `vars`, and the actions for first values that have to be worked out."""
        declared: dict[str, Any] = {}
        start: Actions = []
        for key, data in self._data.items():
            variable = self._variables[key]
            kind = "int" if variable.kind == "none" else variable.kind
            declared[variable.text] = type_ = kind + "?" * variable.optional
            if variable.text != key:
                self.losses.append(data.problem(f"{quoted(key)} is named '{variable.text}' here"))
            with self.at(data):
                if self._root.get("binding") == "late" and data not in self._top_data():
                    raise ValueError("late binding is not supported; move this to the top")
                first = self._value(data, "expr") if data.get("expr") else None
                if first and not first.constant:
                    start.append(self._assignment(key, first))
                elif first and first.kind != "none":
                    declared[variable.text] = {"type": type_, "initial": first.constant[0]}
        return declared, start

    def guard(self, element: Element) -> str:
        with self.at(element):
            return truth(self._value(element, "cond")).text if element.get("cond") else ""
        return "false"

    def actions(self, elements: list[Element]) -> Actions:
        handlers = {
            "assign": self._assign, "cancel": self._cancel, "if": self._if, "log": self._log,
            "raise": self._raise, "send": self._send,
        }  # fmt: skip
        actions = []
        for element in elements:
            with self.at(element):
                actions += handlers[element.tag](element)
        return actions

    def _top_data(self) -> list[Element]:
        return [data for model in self._root.named("datamodel") for data in model.children]

    def _infer_types(self) -> None:
        """A variable has the type of all that is written to it, which may read other variables."""
        for _ in range(limits.NESTING):
            before = dict(self._variables)
            for key in self._data:
                for write in self._writes[key]:
                    # What cannot be read is reported when its action is written.
                    with suppress(ValueError):
                        self._widen(key, write.get("expr") or "undefined")
            if before == self._variables:
                return

    def _widen(self, key: str, expression: str) -> None:
        old, new = self._variables[key], self._translation(expression).value
        optional = old.optional or new.optional or new.constant == (None,)
        self._variables[key] = old._replace(kind=shared_kind(old.kind, new.kind), optional=optional)

    def _translation(self, expression: str) -> Translation:
        return Translation(expression, self._variables, self._find_state)

    def _value(self, element: Element, attribute: str) -> Value:
        try:
            translation = self._translation(element.get(attribute))
        except ValueError as error:
            raise ValueError(f"in {attribute}={quoted(element.get(attribute))}, {error}") from None
        if translation.assumes_defined:
            self.losses.append(element.problem("an undefined variable counts as 0 or '' in this"))
        return translation.value

    def _assign(self, element: Element) -> Actions:
        key = element.get("location")
        if key not in self._variables:
            hint = suggestion(key, self._variables)
            raise ValueError(f"{quoted(key)} is not declared by a <data>{hint}")
        return [self._assignment(key, self._value(element, "expr"))]

    def _assignment(self, key: str, value: Value) -> str:
        try:
            shared_kind(self._variables[key].kind, value.kind)
        except ValueError as error:
            raise ValueError(f"{quoted(key)} must keep one type: {error}") from None
        return f"{self._names[key]} = {value.text}"

    def _raise(self, element: Element) -> Actions:
        return [{"raise": check_event_name(element.get("event"))}]

    def _send(self, element: Element) -> Actions:
        def send(event: str, delay: str) -> Actions:
            if not event:
                raise ValueError("'event' is missing")
            wait = parse_duration(delay or 0)
            if element.get("target") and wait:
                raise ValueError("an event for #_internal cannot have a delay")
            if element.get("target"):
                return [{"raise": check_event_name(event)}]
            # Here `cancel` also finds an event by its name, which in SCXML it must not.
            name = element.get("id") or (event in self._send_ids and self._anonymous)
            return [
                filled(send=check_event_name(event), after=wait and format_duration(wait), id=name)
            ]

        return self._cases(
            element, "event", lambda event: self._cases(element, "delay", lambda d: send(event, d))
        )

    def _cancel(self, element: Element) -> Actions:
        def cancel(name: str) -> Actions:
            if name in self._send_ids:
                return [{"cancel": name}]
            self.losses.append(element.problem(f"left out, as nothing is sent as {quoted(name)}"))
            return []

        return self._cases(element, "sendid", cancel)

    def _cases(self, element: Element, name: str, build: Callable[[str], Actions]) -> Actions:
        """Actions for an attribute, or for each text that its `…expr` twin can give."""
        twin = f"{name}expr"
        if not element.get(twin):
            return build(element.get(name))
        if element.get(name):
            raise ValueError(f"write '{name}' or '{twin}', not both")
        value = self._value(element, twin)
        cases = [self._value(write, "expr") for write in self._writes.get(element.get(twin), [])]
        if value.kind == "str" and value.constant:
            return build(value.constant[0])
        if value.kind != "str" or not cases or not all(case.constant for case in cases):
            raise ValueError(
                f"'{twin}' must be quoted text, or a variable that is only set to such"
            )
        if len(distinct := dict.fromkeys(cases)) > 8:
            raise ValueError(f"'{twin}' can have more than 8 values")
        return [
            {"if": f"{value.text} == {case.text}", "do": build(case.constant[0] or "")}
            for case in distinct
        ]

    def _if(self, element: Element) -> Actions:
        branches: list[tuple[Element, list[Element]]] = [(element, [])]
        for child in element.children:
            if child.tag not in ("elseif", "else"):
                branches[-1][1].append(child)
            elif branches[-1][0].tag == "else":
                raise ValueError(f"<{child.tag}> follows its <else>")
            else:
                branches.append((child, []))
        rest: Actions = []
        for head, body in reversed(branches):
            do = self.actions(body)
            if head.tag != "else":
                do = [{"if": self.guard(head), **filled(do=do, **{"else": rest})}]
            rest = do
        if _depth(rest) > limits.NESTING:
            raise ValueError(f"its branches nest deeper than {limits.NESTING} levels")
        return rest

    def _log(self, element: Element) -> Actions:
        text = _plain(element.get("expr"))
        try:
            value = self._value(element, "expr") if text else None
        except ValueError as error:
            self.losses.append(element.problem(f"logs the expression as text: {error}"))
        else:
            if value and value.constant and value.kind == "str":
                text = _plain(value.constant[0])
            elif value:
                text = f"{{{value.text}}}"
        return [filled(emit="log", data=filled(label=_plain(element.get("label")), value=text))]


def _plain(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _depth(actions: Actions) -> int:
    depth = 0
    while actions:
        keyed = (action for action in actions if isinstance(action, dict))
        actions = [
            item for action in keyed for key in ("do", "else") for item in action.get(key, ())
        ]
        depth += 2
    return depth
