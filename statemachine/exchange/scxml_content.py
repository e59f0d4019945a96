"""SCXML's executable content to guards and actions."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from statemachine import limits
from statemachine.errors import quoted
from statemachine.exchange.conversion import Conversion, plain
from statemachine.exchange.ecmascript import EVENT_NAME, Value, shared_kind, truth
from statemachine.exchange.scxml_data import DataModel, text_as_code
from statemachine.exchange.scxml_events import Events
from statemachine.exchange.writing import Names, event_name, field_name, filled
from statemachine.exchange.xml_tree import Element
from statemachine.times import format_duration, parse_duration

Actions = list[Any]
# The event that brings a child its parameters, and the output that brings back its <donedata>.
START, RESULT = "invoked", "done_data"
_OWN_TYPES = ("", "scxml", "http://www.w3.org/TR/scxml/#SCXMLEventProcessor")
_COUNTED_DELAY = re.compile(r"(.+)\+\s*(['\"])(m?s)\2", re.DOTALL)
_MOST_CASES = 8


class Content:
    def __init__(
        self, root: Element, conversion: Conversion, find_state: Callable[[str], str]
    ) -> None:
        self._conversion, self._lose = conversion, conversion.lose
        self._ids = Names(item.get("id") for item in root.walk("send", "invoke"))
        self._anonymous = self._ids.fresh("anonymous")
        for element in list(root.walk("send")):
            self._store_id(element)
        self.data = DataModel(root, conversion, find_state)
        self._send_ids = {
            send.get("id") for send in root.walk("send") if self._is_cancellable(send)
        } - {""}
        # The events of the machines that this one can send to, by their target.
        self.relatives: dict[str, Events] = {}
        # What it sends to its parent, each of which is an output.
        self.messages: list[str] = []

    def guard(self, element: Element) -> str:
        if not (code := element.get("cond")):
            return ""
        try:
            return truth(self.data.value(element, code)).text
        except ValueError as error:
            return self.data.call(element, _named("is", code), code, "bool", error)

    def actions(self, elements: list[Element]) -> Actions:
        handlers: dict[str, Callable[[Element], Actions]] = {
            "assign": lambda element: [self.data.assignment(element)],
            "cancel": self._cancel, "if": self._if, "log": self._log, "raise": self._send,
            "send": self._send, "donedata": self._done,
        }  # fmt: skip
        actions = []
        for element in elements:
            with self._conversion.at(element):
                actions += handlers.get(element.tag, self._code)(element)
        return actions

    def invocation(self, element: Element) -> tuple[Any, Any]:
        assert element.parent is not None
        key = element.get("id") or self._ids.fresh(element.parent.get("id") or "invoked")
        self.check_invoke(element)
        if element.get("type").lower().endswith(("scxml", "scxml/")) or element.named("content"):
            self._lose(
                element, "to be imported too, its SCXML must be in or beside this file, with -o"
            )
        if any(content.text.strip() for content in element.named("content")):
            self._lose(element, "its <content> is left out")
            element.children = [child for child in element.children if child.tag != "content"]
        return self._conversion.invocation(
            element,
            event_name(key),
            src=self._text(element, "src"),
            type=self._text(element, "type"),
            data=self._payload(element),
        )

    def check_invoke(self, element: Element) -> None:
        unkept = [name for name in ("idlocation", "autoforward") if element.get(name)]
        for name in unkept + [child.tag for child in element.named("finalize")]:
            if element.get(name) != "false":
                self._lose(element, f"its '{name}' is left out")

    def message(self, element: Element, event: str, receiver: Events) -> dict[str, str]:
        """The data of an event, in the types that its receiver has for the fields."""
        data = {
            field_name(name): self._template(*value, receiver.write(field_name(name), event))
            for name, value in self.fields(element).items()
        }
        # Another agent's event gets its name on arrival.
        if receiver.reads_names and receiver.write(EVENT_NAME, event):
            is_child = receiver not in (self.data.events, self.relatives.get("#_parent"))
            data |= {} if is_child else {EVENT_NAME: event}
        return data

    def _is_cancellable(self, send: Element) -> bool:
        """Whether `cancel` can find it. What is left to the host is the host's to cancel."""
        if send.get("target") or send.get("targetexpr") or send.get("typeexpr"):
            return False
        with suppress(ValueError):
            return send.get("type") in _OWN_TYPES and bool(self._cases(send, "event", list))
        return False

    def _store_id(self, send: Element) -> None:
        """Gives a <send> with an `idlocation` an id, and an <assign> that stores it."""
        if send.parent and (location := send.get("idlocation")):
            key = send.attributes["id"] = self._ids.fresh("sent")
            store = Element("assign", {"location": location, "expr": repr(key)}, send.place)
            store.parent = send.parent
            send.parent.children.insert(send.parent.children.index(send), store)
            self._lose(send, f"all that this sends has the one id '{key}'")

    def _code(self, element: Element) -> Actions:
        is_inline = element.tag == "script" and not element.get("src")
        if not (code := element.text.strip() if is_inline else element.markup()):
            return []
        if element.tag != "script" and re.search(r"<(raise|send|cancel)\b", element.text):
            self._lose(element, "a function cannot raise, send or cancel, as this does inside")
        return [self.data.statement(element, element.tag.rpartition(":")[2], code, "")]

    def _template(self, element: Element, code: str, kind: str) -> str:
        """For the value of the code, where one of that type is wanted."""
        try:
            value = self.data.value(element, code)
            if shared_kind(value.kind, "none" if kind == "json" else kind) != kind != "json":
                raise ValueError(f"{kind} is wanted, and this is {value.kind}")
        except ValueError as error:
            return f"{{{self.data.call(element, _named('get', code), code, f'{kind}?', error)}}}"
        return _as_template(value)

    def _text(self, element: Element, name: str) -> str:
        code = element.get(f"{name}expr")
        return self._template(element, code, "str") if code else plain(element.get(name))

    def fields(self, element: Element) -> dict[str, tuple[Element, str]]:
        """The code of each value that goes along. A <content> is the one field `data`."""
        fields = {name: (element, name) for name in element.get("namelist").split()}
        for param in element.named("param"):
            fields[param.get("name")] = param, param.get("expr") or param.get("location")
        for content in element.named("content"):
            fields["data"] = content, content.get("expr") or text_as_code(content)
        return {name: (part, code or "undefined") for name, (part, code) in fields.items()}

    def _payload(self, element: Element) -> Any:
        data = {name: self._template(*v, "json") for name, v in self.fields(element).items()}
        return data["data"] if element.named("content") else data

    def _done(self, element: Element) -> Actions:
        final = element.parent
        if "#_parent" in self.relatives and final and final.parent and final.parent.tag == "scxml":
            return self._send_to_relative(element, "#_parent", RESULT)
        self._lose(element, "this becomes the output 'done', and the done event has no data")
        return [self._conversion.emit("done", data=self._payload(element))]

    def _send(self, element: Element) -> Actions:
        target, type_ = self._text(element, "target"), self._text(element, "type")
        if target in ("", "#_internal") and type_ in _OWN_TYPES:
            if not (element.get("event") or element.get("eventexpr")):
                raise ValueError("'event' is missing")
            is_raised = bool(target) or element.tag == "raise"
            actions = self._cases(element, "event", lambda e: self._own(element, e, is_raised))
            if actions:
                return actions
        is_delayed = element.get("delay") or element.get("delayexpr")
        can_send = type_ in _OWN_TYPES and not (is_delayed and target == "#_parent")
        if target in self.relatives and element.get("event") and can_send:
            return self._send_to_relative(element, target, event_name(element.get("event")))
        self._lose(element, "the host must deliver this, which becomes the output 'send'")
        event, data = self._text(element, "event"), self._payload(element)
        wait = self._delay(element)
        after = wait and (wait if element.get("delay") else f"{{{wait}}}")
        emit = self._conversion.emit
        return [emit("send", event=event, target=target, type=type_, after=after, data=data)]

    def _send_to_relative(self, element: Element, target: str, event: str) -> Actions:
        receiver = self.relatives[target]
        data = self.message(element, event, receiver)
        if target == "#_parent":
            self.messages.append(event)
            return [filled(emit=event, data=data)]
        receiver.expect(event)
        after, to = self._delay(element), f"./{target.removeprefix('#_')}"
        return [filled(send=event, to=to, after=after, data=data)]

    def _own(self, element: Element, written: str, is_raised: bool) -> Actions:
        """An event that the machine gives itself."""
        if not written:
            return []
        event = self._conversion.event(element, written)
        data = self.message(element, event, self.data.events)
        if is_raised:
            if self._delay(element):
                raise ValueError("an event for #_internal cannot have a delay")
            return [filled(**{"raise": event}, data=data)]
        # Here `cancel` also finds an event by its name, which in SCXML it must not.
        name = element.get("id") or (event in self._send_ids and self._anonymous)

        def send(after: str) -> Actions:
            return [filled(send=event, after=after, id=name, data=data)]

        known = self._cases(element, "delay", lambda delay: send(self._wait(element, delay)))
        return known or send(self._delay(element))

    def _wait(self, element: Element, delay: str) -> str:
        if re.fullmatch(r"[\d.]*[1-9][\d.]*", delay):
            self._lose(element, f"the delay {quoted(delay)} has no unit, and is read as ms")
            delay += "ms"
        wait = parse_duration(delay or 0)
        if not wait and re.search("[1-9]", delay):
            self._lose(element, f"the delay {quoted(delay)} becomes 1ms, the shortest there is")
            wait = 1
        return format_duration(wait) if wait else ""

    def _delay(self, element: Element) -> str:
        if not (code := element.get("delayexpr")):
            return self._wait(element, element.get("delay"))
        counted = _COUNTED_DELAY.fullmatch(code)
        count, unit = (counted[1], counted[3]) if counted else (code, "ms")
        with suppress(ValueError):
            # The unit belongs to all of the count only if no operator there binds less than `+`.
            if not re.search(r"[?|&]", re.sub(r"\(.*\)", "", count)):
                return f"1{unit} * ({self.data.value(element, count).number})"
        why = "it gives the delay in seconds"
        return self.data.call(element, _named("delay", code), code, "duration", why)

    def _cancel(self, element: Element) -> Actions:
        if element.get("sendid") in self._send_ids:
            return [{"cancel": element.get("sendid")}]
        if not element.get("sendidexpr"):
            key = quoted(element.get("sendid"))
            self._lose(element, f"left out, as the machine sends itself nothing as {key}")
            return []
        name = self._text(element, "sendid")
        if name in self._send_ids:
            return [{"cancel": name}]
        ids = sorted(self._send_ids) if name.endswith("}") else []
        return [{"if": f"{name[1:-1]} == {key!r}", "do": [{"cancel": key}]} for key in ids]

    def _cases(self, element: Element, name: str, build: Callable[[str], Actions]) -> Actions:
        """Actions for an attribute, or for each text that its `…expr` twin can give, if known."""
        if not (code := element.get(f"{name}expr")):
            return build(element.get(name))
        if element.get(name):
            raise ValueError(f"write '{name}' or '{name}expr', not both")
        try:
            value = self.data.value(element, code)
            writes = self.data.writes.get(code, [])
            cases = {self.data.value(w, w.get("expr") or "undefined"): None for w in writes}
        except ValueError:
            return []
        if value.kind == "str" and value.constant:
            return build(value.constant[0])
        if value.kind != "str" or len(cases) > _MOST_CASES or any(w.text.strip() for w in writes):
            return []
        if not all(case.constant for case in cases):
            return []
        return [
            {"if": f"{value.text} == {case.text}", "do": build(case.constant[0] or "")}
            for case in cases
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
        text = plain(element.get("expr")[: limits.EXPRESSION_LENGTH // 2])
        try:
            text = text and _as_template(self.data.value(element, element.get("expr")))
        except ValueError as error:
            self._lose(element, f"logs the expression as text: {error}")
        return [self._conversion.emit("log", label=plain(element.get("label")), value=text)]


def _as_template(value: Value) -> str:
    is_text = value.constant and value.kind == "str"
    return plain(value.constant[0]) if is_text else f"{{{value.text}}}"


def _named(verb: str, code: str) -> str:
    """A name for a function, from the first words of its code."""
    words = re.findall(r"[A-Za-z]\w*", re.sub(r"_event(\.data(?=\.))?", "", code[:200]))
    return "_".join([verb, *(words[:3] or ["event"])])


def _depth(actions: Actions) -> int:
    depth = 0
    while actions:
        keyed = (action for action in actions if isinstance(action, dict))
        actions = [
            item for action in keyed for key in ("do", "else") for item in action.get(key, ())
        ]
        depth += 2
    return depth
