"""XState's guards, actions and delays. JSON holds only their names, so they are the host's."""

from typing import Any

from statemachine.definition.yaml.document import Node
from statemachine.errors import quoted
from statemachine.exchange.conversion import CONTEXT, Conversion
from statemachine.exchange.writing import Names, expression_name, filled
from statemachine.exchange.xstate_tree import part, text
from statemachine.times import format_duration, parse_duration

Actions = list[Any]


class Content:
    def __init__(self, root: Node, conversion: Conversion) -> None:
        self._root, self._conversion = root, conversion
        self.events: dict[str, Any] = {}
        self._params: dict[str, Any] = {}
        self._constants: dict[str, str] = {}
        self._with_params = {text(node, "type") for node in _named(root) if _params_of(node)}
        self._sent = {text(_setting(node, "id")) for node in _named(root) if _is_delayed(node)}
        self._anonymous = Names(self._sent).fresh("anonymous")
        # Whether the machine gives itself an event that `record` does not see.
        self.raises = False
        for name in ("context", "payload"):
            conversion.names.fresh(name)

    def event(self, node: Node, name: str) -> str:
        event = self._conversion.event(node, name)
        self.events[event] = {}
        return event

    def guard(self, node: Node) -> str:
        return self._call(node, "guard", "bool") if node.value else ""

    def actions(self, node: Node) -> Actions:
        actions = []
        for item in node.items:
            with self._conversion.at(item):
                actions += self._action(item)
        return actions

    def delay(self, node: Node) -> str:
        try:
            milliseconds = float(str(node.value))
        except ValueError:
            return self._call(node, "delay, in seconds, of", "duration")
        return format_duration(parse_duration(milliseconds / 1000) or int(milliseconds > 0))

    def constant(self, name: str, value: object) -> str:
        """An expression cannot spell out an object, so a parameter holds it."""
        if repr(value) not in self._constants:
            key = self._constants[repr(value)] = self._conversion.names.fresh(expression_name(name))
            self._params[key] = {"type": "json", "default": value}
        return self._constants[repr(value)]

    def sections(self) -> dict[str, Any]:
        written = part(self._root, "context")
        context = written.plain() if written.entries else {}
        if written.value and not written.entries:
            self._conversion.lose(written, "this context is no object, and is left out")
        variables: dict[str, Any] = {"context": {"type": CONTEXT, "initial": context}}
        has_code = bool(self._conversion.functions)
        return {
            "params": self._params,
            "vars": variables | {"payload": "json?"} if has_code else context and variables,
            "events": self.events and {"*": {"payload": "json?"}, **self.events},
            # Entry, exit and `always` have no event here, but XState gives them the latest.
            "record": has_code and self.events and [{"on": "*", "do": ["payload = event.payload"]}],
        }

    def _action(self, node: Node) -> Actions:
        if _is_raise(node):
            return [self._raise(node)]
        key = _setting(node, "sendId", "id").value
        if part(node, "type").value == "xstate.cancel" and key and isinstance(key, str):
            return self._cancel(node, key)
        if node.value is None:
            # This is what JSON.stringify leaves of a function in a list.
            node = Node("xstate.inline", node.place)
        return [f"context = {self._call(node, 'action', CONTEXT)}"]

    def _cancel(self, node: Node, key: str) -> Actions:
        if key not in self._sent:
            message = f"left out, as no delayed raise has the id {quoted(key)}"
            self._conversion.lose(node, message)
            return []
        message = f"if several {quoted(key)} are pending, this cancels all; XState does not"
        self._conversion.lose(node, message, once=True)
        return [{"cancel": key}]

    def _raise(self, node: Node) -> dict[str, Any]:
        written, delay = _setting(node, "event"), _setting(node, "delay")
        event = self.event(written, text(written, "type") if written.entries else text(written))
        has_more = len(written.entries) > 1
        data = has_more and {"payload": f"{{{self.constant(f'{event}_payload', written.plain())}}}"}
        if delay.value is not None:
            # Here `cancel` also finds an event by its name, which in XState it does not.
            key = text(_setting(node, "id")) or (event in self._sent and self._anonymous)
            return filled(send=event, after=self.delay(delay), id=key, data=data)
        self.raises = True
        if has_more:
            self._conversion.lose(node, "a raised event's fields are left out")
        return {"raise": event}

    def _call(self, node: Node, what: str, returns: str) -> str:
        name = text(node, "name", "type") if _is_old_guard(node) else _name_of(node)
        args = {"context": (CONTEXT, "context"), "payload": ("json?", "payload")}
        if name in self._with_params:
            params = _params_of(node)
            args["params"] = "json?", self.constant(f"{name}_params", params) if params else "None"
        description = f"The {what} {quoted(name, 200)}."
        if name.startswith("xstate.") and not _params_of(node):
            # These are inline code, which differs from place to place.
            description = f"The {what} {name} at line {node.place.line}:{node.place.column}."
        wanted = name.removeprefix("xstate.")
        return self._conversion.call(node, wanted, args, returns, description)


def _name_of(node: Node) -> str:
    if not (name := text(node, "type") if isinstance(node.value, dict) else text(node)):
        raise ValueError(f"{quoted(node.plain())} needs a name, as its 'type'")
    return name


def _is_old_guard(node: Node) -> bool:
    return bool(part(node, "type").value == "xstate.guard")


def _is_raise(node: Node) -> bool:
    event = _setting(node, "event")
    is_named = isinstance(part(event, "type").value or event.value, str)
    is_plain_id = isinstance(_setting(node, "id").value, str | None)
    return part(node, "type").value == "xstate.raise" and is_named and is_plain_id


def _is_delayed(node: Node) -> bool:
    return _is_raise(node) and _setting(node, "delay").value is not None


def _setting(node: Node, *keys: str) -> Node:
    """Stately writes a built-in action's settings under `params`, and XState 4 beside `type`."""
    return part(node.entries.get("params", node), *keys)


def _params_of(node: Node) -> Any:
    if "params" in node.entries:
        return node["params"].plain()
    return {k: v.plain() for k, v in node.entries.items() if k != "type" and v.value != {}}


def _named(node: Node, key: str = "") -> list[Node]:
    """Every guard and action that is written as an object."""
    if key in ("guard", "cond", "actions", "entry", "exit", "onEntry", "onExit"):
        found = [item for item in node.items if isinstance(part(item, "type").value, str)]
        if found and not any("on" in item.entries for item in found):
            return found
    pairs = node.entries.items() or (("", child) for child in node.children)
    return [item for inner, child in pairs for item in _named(child, inner)]
