"""One import under way: its faults, its losses, and what it leaves for the host to do."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from statemachine.definition.checking.report import Report
from statemachine.definition.loader import build_definition
from statemachine.definition.model import Definition
from statemachine.definition.yaml.document import Node, parse_document
from statemachine.errors import DefinitionError, Problem, quoted
from statemachine.exchange.writing import (
    REASONS,
    Imported,
    Names,
    event_name,
    expression_name,
    filled,
    to_yaml,
)
from statemachine.exchange.xml_tree import Element

# The part of the source that something came from: of XML, or of JSON.
Origin = Element | Node
# Each argument's name, with its type and the expression that gives it.
Arguments = Mapping[str, tuple[str, str]]
CONTEXT = "map[str, json]"
_OUTPUTS = {
    "log": {"label": "str?", "value": "str?"},
    "send": {
        "event": "str?", "target": "str?", "type": "str?", "after": "duration?", "data": "json?",
    },
    "invoke": {"id": "str", "src": "str?", "type": "str?", "data": "json?"},
    "cancel_invoke": {"id": "str"},
    "done": {"data": "json?"},
}  # fmt: skip


class Part(dict[str, Any]):
    """A part of the definition that knows where it came from."""

    def __init__(self, origin: Origin, **keys: Any) -> None:
        super().__init__(filled(**keys))
        self.origin = origin


class Conversion:
    def __init__(self) -> None:
        self._problems: list[Problem] = []
        self._losses: list[Problem] = []
        # Variables, parameters and functions share one set of names.
        self.names = Names()
        self.functions: dict[str, Any] = {}
        # The invoked machines, by id.
        self.children: dict[str, Definition] = {}
        self._called: dict[object, str] = {}
        self.outputs: dict[str, Any] = {}
        self._events: dict[str, str] = {}
        self._event_names = Names()
        self._said: set[str] = set()

    @contextmanager
    def at(self, origin: Origin) -> Iterator[None]:
        """A ValueError in the block is a problem with that part of the source."""
        try:
            yield
        except ValueError as error:
            self.refuse(origin, str(error))

    def refuse(self, origin: Origin, message: str) -> None:
        self._problems.append(problem(origin, message))

    def raise_problems(self) -> None:
        if self._problems:
            raise DefinitionError(self._problems)

    def lose(self, origin: Origin, message: str, *, once: bool = False) -> None:
        if not (once and message in self._said):
            self._said.add(message)
            self._losses.append(problem(origin, message))

    def unknown(self, origin: Origin, key: str, known: Collection[str]) -> None:
        """A key that looks like a slip is refused. Any other is some tool's own."""
        if close := get_close_matches(key[:100].lower(), known, 1, cutoff=0.75):
            self.refuse(origin, f"{quoted(key)} is not supported; did you mean '{close[0]}'?")
        else:
            self.lose(origin, f"every {quoted(key)} is left out", once=True)

    def reserve_events(self, names: Collection[str]) -> None:
        """Keeps these from being handed to an event that has to be renamed."""
        self._event_names = Names(names)

    def event(self, origin: Origin, name: str) -> str:
        if event_name(name) == name:
            return name
        if name not in self._events:
            self._events[name] = self._event_names.fresh(event_name(name))
            self.lose(origin, f"the event {quoted(name)} is named '{self._events[name]}' here")
        return self._events[name]

    def call(
        self, origin: Origin, name: str, args: Arguments, returns: str, code: str, why: str = ""
    ) -> str:
        """A call of the host function that stands for `code`, which is declared on first use."""
        types = {key: type_ for key, (type_, _) in args.items()}
        key = (name, code, returns, *types.items())
        if key not in self._called:
            new = self._called[key] = self.names.fresh(expression_name(name[:60]))
            self.functions[new] = filled(args=types, returns=returns, description=code)
            task = f"write the host function {new}({', '.join(args)}) -> {returns}"
            self.lose(origin, f"{task}{why and ': '}{why}")
        return f"{self._called[key]}({', '.join(text for _, text in args.values())})"

    def emit(self, output: str, **data: Any) -> dict[str, Any]:
        self.outputs[output] = _OUTPUTS[output]
        return filled(emit=output, data=filled(**data))

    def invocation(self, origin: Origin, key: str, **data: Any) -> tuple[Any, Any]:
        """The actions for entry and for exit of a state that has the host run something."""
        self.lose(
            origin,
            f"the host must run '{key}': start it on the output 'invoke', stop it on"
            f" 'cancel_invoke', and send 'done.invoke.{key}' when it ends",
        )
        return self.emit("invoke", id=key, **data), self.emit("cancel_invoke", id=key)

    def finish(self, origin: Origin, name: str, **sections: Any) -> Imported:
        """Raises DefinitionError, with each fault placed in the source."""
        self.raise_problems()
        document = Part(
            origin,
            machine=re.sub(r"\W", "_", name) or "_",
            description=sections.pop("description", ""),
            undeclared_events=sections.pop("undeclared_events", "accept"),
            **REASONS,
            outputs=self.outputs,
            functions=self.functions,
            **sections,
        )
        text, file = to_yaml(document), origin.place.file
        faults: list[Problem] = []
        try:
            root = parse_document(text, file, faults)
        except DefinitionError as error:
            message = f"as YAML, {error.problems[0].message}"
            raise DefinitionError([problem(origin, message)]) from None
        definition = build_definition(root, Report(faults), lambda key, _: self.children[key])
        if faults:
            raise DefinitionError(_traced(faults, root, document))
        return Imported(definition, text, [str(loss) for loss in sorted(set(self._losses))])


def problem(origin: Origin, message: str) -> Problem:
    if isinstance(origin, Element):
        return Problem(origin.place, f"<{origin.tag}>: {message}")
    return Problem(origin.heading, message)


def plain(text: str) -> str:
    """A template that gives this text."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", text)


def _traced(faults: list[Problem], root: Node, document: Part) -> list[Problem]:
    """The checker's faults, moved from the YAML, which nobody has seen, to the source."""
    origins: dict[int, Origin] = {}

    def trace(value: Any, node: Node, origin: Origin) -> None:
        origin = value.origin if isinstance(value, Part) else origin
        origins[node.heading.line] = origin
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                trace(item, node[key], origin)

    trace(document, root, document.origin)
    return [problem(origins.get(p.place.line, document.origin), p.message) for p in faults]
